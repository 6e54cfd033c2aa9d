//! `tightfit sweep`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Exit;
use super::search::{Answer, each_case};
use super::subject::Subject;
use crate::plan::Fault;
use crate::search::sweep::{self, Reaction, Trial};
use crate::size::Timeout;

const FRAMES_SHOWN: usize = 3;

#[derive(Args)]
#[command(mut_arg("timeout", |flag| flag.help(
    "When a run counts as a hang [default: ten times the run with no fault, and at least 10s]"
)))]
pub struct Sweep {
    #[command(flatten)]
    subject: Subject,
    /// Refuse every allocation and launch, and not only the first at each call site
    #[arg(long)]
    every: bool,
    /// Write each fault and its result there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Sweep {
    pub fn execute(self) -> Result<Exit> {
        let cases = self.subject.cases()?;
        let answers = each_case("sweep", &self.subject, cases, &[&self.json], |runner| {
            let sweep = sweep::sweep(runner, self.every)?;
            let worst = sweep.trials.iter().map(|trial| trial.result.verdict().into()).max();
            // A sweep that refused nothing has shown nothing.
            let exit = worst.unwrap_or(Exit::from(sweep.baseline.verdict).max(Exit::Inconclusive));
            Ok(Answer { text: report(&sweep)?, exit, value: sweep })
        })?;
        answers.write(self.json.as_deref())
    }
}

fn report(sweep: &sweep::Sweep) -> Result<String> {
    let baseline = &sweep.baseline;
    if !baseline.verdict.is_pass() {
        let said = sweep.last_words.as_ref().map(|words| format!("  it said   {words}\n"));
        return Ok(format!(
            "{baseline}{}tightfit: a sweep needs a program that passes with no fault\n",
            said.unwrap_or_default()
        ));
    }
    let mut text = format!(
        "tightfit: {} faults on {} ({}), among {} allocations and launches at {} call sites\n",
        sweep.trials.len(),
        baseline.device_names(),
        baseline.ran_on,
        sweep.requests,
        sweep.call_sites
    );
    let mut trials: Vec<&Trial> = sweep.trials.iter().collect();
    trials.sort_by_key(|trial| trial.result);
    for group in trials.chunk_by(|a, b| a.result == b.result) {
        let result = group[0].result;
        writeln!(text, "\n{result}: {}", group.len())?;
        for trial in group {
            let kernel = trial.kernel.as_ref().map(|kernel| format!("({kernel:?})"));
            let lasting = if trial.fault.from_then_on { " and all after it" } else { "" };
            let call = trial.call.as_deref().unwrap_or("request");
            writeln!(
                text,
                "  {:>4}  {call}{}{lasting}",
                trial.ordinal,
                kernel.unwrap_or_default()
            )?;
            writeln!(text, "        {}", trial.detail)?;
            if !result.verdict().is_pass() {
                for frame in trial.stack.iter().take(FRAMES_SHOWN) {
                    writeln!(text, "        from {frame}")?;
                }
                writeln!(text, "        {}", scenario_line(&trial.fault))?;
            }
        }
    }
    let has = |reaction| sweep.trials.iter().any(|trial| trial.result == reaction);
    if let Some(limit) = sweep.time_limit.filter(|_| has(Reaction::Hang)) {
        writeln!(
            text,
            "\nA hang is a run past {}. A slow fallback needs a longer --timeout.",
            Timeout(limit)
        )?;
    }
    if let Some(why) = sweep.unchecked_because.filter(|_| has(Reaction::Recovered)) {
        writeln!(text, "\nThe results after a recovery are unchecked, since {why}.")?;
    }
    Ok(text)
}

/// The kernel is quoted as JSON, which YAML reads as the same text.
fn scenario_line(fault: &Fault) -> String {
    let keys = [
        fault.call.as_ref().map(|call| format!("call: {call}")),
        fault.kernel.as_ref().map(|kernel| format!("kernel: {}", json!(kernel))),
        fault.nth.map(|nth| format!("nth: {nth}")),
        fault.from_then_on.then(|| "from_then_on: true".into()),
    ];
    format!("fault: {{{}}}", keys.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
