//! `tightfit fit`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tightfit_model::Bytes;

use super::Exit;
use super::search::{Answer, each_case};
use super::subject::Subject;
use crate::device::Profile;
use crate::outcome::{Outcome, Verdict};
use crate::search::fit::{self, Sample};
use crate::size::Size;

#[derive(Args)]
#[command(mut_arg("memory", |flag| flag.help("Where the search starts, in place of the device's own memory")))]
pub struct Fit {
    #[command(flatten)]
    subject: Subject,
    /// Write the outcome at the minimum there as JSON, with `minimum_bytes`
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Serialize)]
struct Found {
    #[serde(flatten)]
    outcome: Outcome,
    minimum_bytes: Option<u64>,
    /// No size that was tried above the minimum failed.
    monotonic: bool,
    runs: Vec<Run>,
}

#[derive(Serialize)]
struct Run {
    memory_bytes: u64,
    verdict: Verdict,
    peak_bytes: u64,
}

impl Fit {
    pub fn execute(self) -> Result<Exit> {
        let cases = self.subject.cases()?;
        let answers = each_case("fit", &self.subject, cases, &[&self.json], |runner| {
            let devices = runner.case.plan.setting.devices.clone();
            let fit = fit::search(runner)?;
            let mut outcome = fit.main_run().outcome.clone();
            fit.caveats()
                .into_iter()
                .for_each(|text| outcome.notes.add(crate::outcome::note::Code::Search, text));
            let exit = match (fit.minimum(), outcome.verdict) {
                (Some(_), _) => Exit::Pass,
                _ if outcome.verdict == Verdict::Fits => Exit::Inconclusive,
                _ if fit.runs.values().any(|run| run.outcome.verdict == Verdict::Inconclusive) => {
                    Exit::Inconclusive
                }
                _ => Exit::Fail,
            };
            let run = |(size, run): (&Bytes, &Sample)| Run {
                memory_bytes: size.0,
                verdict: run.outcome.verdict,
                peak_bytes: run.outcome.peak_bytes,
            };
            let text = match fit.minimum() {
                Some(minimum) => found(&fit, minimum, &outcome, &devices)?,
                None => not_found(&fit)?,
            };
            let value = Found {
                outcome,
                minimum_bytes: fit.minimum().map(|size| size.0),
                monotonic: fit.relapses().is_empty(),
                runs: fit.runs.iter().map(run).collect(),
            };
            Ok(Answer { text, exit, value })
        })?;
        answers.write(self.json.as_deref())
    }
}

fn found(fit: &fit::Fit, minimum: Bytes, outcome: &Outcome, devices: &[Profile]) -> Result<String> {
    let mut text = format!(
        "tightfit: needs {} on {} ({}; {} runs)\n",
        Size(minimum),
        outcome.device_names(),
        outcome.ran_on,
        fit.runs.len()
    );
    writeln!(
        text,
        "  passes    in {}, with a peak of {}",
        Size(minimum),
        Bytes(outcome.peak_bytes)
    )?;
    if let Some((size, run)) = fit.below() {
        writeln!(text, "  fails     in {}: {}", Size(size), summary(run))?;
    }
    for Profile { device, .. } in devices {
        let (name, memory) = (&device.name, device.memory);
        match memory >= minimum {
            true => writeln!(text, "  device    {name} has {memory}: {} more", memory - minimum)?,
            false => {
                writeln!(text, "  device    {name} has {memory}: {} too little", minimum - memory)?
            }
        }
    }
    outcome.notes.iter().try_for_each(|note| writeln!(text, "  caveat    {}", note.text))?;
    Ok(text)
}

fn not_found(fit: &fit::Fit) -> Result<String> {
    let mut text = String::from("tightfit: found no size in which it fits with nothing refused\n");
    for (&size, run) in &fit.runs {
        writeln!(text, "  in {:>11}  {}", size, summary(run))?;
    }
    let largest = fit.runs.values().next_back().unwrap_or(fit.main_run());
    Ok(text + &largest.outcome.to_string())
}

fn summary(Sample { outcome, last_words, .. }: &Sample) -> String {
    match (&outcome.refusal, outcome.verdict, last_words) {
        (Some(refusal), verdict, _) => {
            format!("{verdict}, refused {} for {}", refusal.signature(), refusal.wanted)
        }
        (None, Verdict::Fits, _) => "it did not use the device".into(),
        (None, Verdict::Failed, Some(words)) => format!("failed with nothing refused: {words}"),
        (None, verdict, _) => verdict.to_string(),
    }
}
