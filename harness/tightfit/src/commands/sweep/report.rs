//! A sweep in words.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use serde_json::json;

use super::{Reaction, Sweep, Trial};
use crate::target::Fault;
use crate::text::size::Timeout;
use crate::trace::call_stack::signature;

const CALLERS_SHOWN: usize = 3;
/// For each result in each function. Such trials mostly have one cause.
const TRIALS_SHOWN: usize = 4;

pub fn report(sweep: &Sweep) -> Result<String> {
    let baseline = &sweep.baseline;
    if !baseline.passes() {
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
        let mut by_function: BTreeMap<_, Vec<&Trial>> = BTreeMap::new();
        for trial in group {
            by_function.entry(&trial.function).or_default().push(trial);
        }
        let mut by_function = Vec::from_iter(by_function);
        by_function.sort_by_key(|(_, trials)| trials[0].ordinal);
        for (function, trials) in by_function {
            let shown = if function.is_some() { TRIALS_SHOWN } else { usize::MAX };
            if let Some(function) = function {
                writeln!(text, "  in {function}: {}", trials.len())?;
            }
            for trial in trials.iter().take(shown) {
                write_trial(&mut text, trial)?;
            }
            if trials.len() > shown {
                writeln!(text, "        and {} more; --json has them all", trials.len() - shown)?;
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

fn write_trial(text: &mut String, trial: &Trial) -> Result<()> {
    let call = signature(trial.call.as_deref().unwrap_or("request"), trial.kernel.as_deref());
    let lasting = if trial.fault.from_then_on { " and all after it" } else { "" };
    writeln!(text, "  {:>4}  {call}{lasting}\n        {}", trial.ordinal, trial.detail)?;
    if !trial.result.verdict().is_success() {
        for caller in trial.stack.iter().take(CALLERS_SHOWN) {
            writeln!(text, "        from {caller}")?;
        }
        writeln!(text, "        {}", scenario_line(&trial.fault))?;
    }
    Ok(())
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
