//! What `fit` found, in words and as JSON.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use tightfit_model::Bytes;

use super::{Fit, Sample};
use crate::outcome::note::NoteCode;
use crate::outcome::{Outcome, Verdict};
use crate::target::SettledDevice;
use crate::text::size::Size;

#[derive(Serialize)]
pub struct FitReport {
    #[serde(flatten)]
    outcome: Outcome,
    minimum_bytes: Option<u64>,
    /// At the minimum the program is refused, and asks again.
    needs_retries: bool,
    minimum_without_retries_bytes: Option<u64>,
    /// No size that was tried above the minimum failed.
    monotonic: bool,
    runs: Vec<RunSummary>,
}

#[derive(Serialize)]
struct RunSummary {
    memory_bytes: u64,
    verdict: Verdict,
    peak_bytes: u64,
}

impl Fit {
    /// The text, what the search as a whole comes to, and the JSON.
    pub fn report(&self, devices: &[SettledDevice]) -> Result<(String, Verdict, FitReport)> {
        let mut outcome = self.main_run().outcome.clone();
        // At its minimum every run is marginal. What matters is whether the device is near that.
        outcome.notes.remove(NoteCode::Marginal);
        let needs = self.minimum().and_then(|minimum| needs(minimum, &outcome));
        let is_near = |settled: &&SettledDevice| {
            let ([less, more], memory) = (settled.margin(), settled.device.memory);
            needs.is_some_and(|[least, most]| memory - less < most && memory + more >= least)
        };
        let near: Vec<_> = devices.iter().filter(is_near).collect();
        outcome.marginal = !near.is_empty();
        for SettledDevice { device, .. } in near {
            let (name, varies) = (&device.name, outcome.what_varies());
            let text = format!("this is marginal: on {name} it may or may not fit, as {varies}");
            outcome.notes.add(NoteCode::Marginal, text);
        }
        for text in self.notes() {
            outcome.notes.add(NoteCode::Search, text);
        }
        let verdict = match (self.minimum(), outcome.verdict) {
            (Some(_), _) => Verdict::Fits,
            _ if self.runs.values().any(|run| run.outcome.verdict == Verdict::Inconclusive) => {
                Verdict::Inconclusive
            }
            _ => Verdict::Failed,
        };
        let run = |(size, run): (&Bytes, &Sample)| RunSummary {
            memory_bytes: size.0,
            verdict: run.outcome.verdict,
            peak_bytes: run.outcome.peak_bytes,
        };
        let text = match self.minimum() {
            Some(minimum) => found(self, minimum, &outcome, devices)?,
            None => not_found(self)?,
        };
        let value = FitReport {
            outcome,
            minimum_bytes: self.minimum().map(|size| size.0),
            needs_retries: self.main_run().retried(),
            minimum_without_retries_bytes: self.unrefused.map(|size| size.0),
            monotonic: self.failures_above_minimum().is_empty(),
            runs: self.runs.iter().map(run).collect(),
        };
        Ok((text, verdict, value))
    }
}

/// The least and the most that the minimum may be, as the driver varies.
fn needs(minimum: Bytes, outcome: &Outcome) -> Option<[Bytes; 2]> {
    // At the minimum, the high end of the driver's range is refused before the peak. So the spread
    // is taken from the low end.
    let spread = Bytes(outcome.peak_bytes - outcome.range?.peak_bytes[0]);
    Some([minimum - spread, minimum + spread + Bytes(outcome.more_with_overlap())])
}

fn found(
    fit: &Fit,
    minimum: Bytes,
    outcome: &Outcome,
    devices: &[SettledDevice],
) -> Result<String> {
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
    if let Some([least, most]) = needs(minimum, outcome) {
        writeln!(text, "  range     from {least} to {most}, as {}", outcome.what_varies())?;
    }
    if let Some((size, run)) = fit.below() {
        writeln!(text, "  fails     in {}: {}", Size(size), summary(run))?;
    }
    for SettledDevice { device, .. } in devices {
        let (name, memory) = (&device.name, device.memory);
        match memory >= minimum {
            true => writeln!(text, "  device    {name} has {memory}: {} more", memory - minimum)?,
            false => {
                writeln!(text, "  device    {name} has {memory}: {} too little", minimum - memory)?
            }
        }
    }
    for note in outcome.notes.iter() {
        writeln!(text, "  note      {}", note.text)?;
    }
    Ok(text)
}

fn not_found(fit: &Fit) -> Result<String> {
    let mut text = String::from("tightfit: found no size in which it succeeds on the device\n");
    for (&size, run) in &fit.runs {
        writeln!(text, "  in {:>11}  {}", size, summary(run))?;
    }
    let largest = fit.runs.values().next_back().unwrap_or(fit.main_run());
    Ok(text + &largest.outcome.to_string())
}

fn summary(Sample { outcome, last_words, .. }: &Sample) -> String {
    match (outcome.headline().0, outcome.verdict, last_words) {
        (Some(refusal), Verdict::Recovered, _) => format!(
            "recovered without the memory, or with less work on the device; refused {} for {}",
            refusal.signature(),
            refusal.wanted
        ),
        (Some(refusal), verdict, _) => {
            format!("{verdict}, refused {} for {}", refusal.signature(), refusal.wanted)
        }
        (None, ..) if outcome.left_the_device_unused() => "it did not use the device".into(),
        (None, ..) if outcome.notes.has(NoteCode::CardTooSmall) => "it left out work".into(),
        (None, Verdict::Failed, Some(words)) => format!("failed with nothing refused: {words}"),
        (None, verdict, _) => verdict.to_string(),
    }
}
