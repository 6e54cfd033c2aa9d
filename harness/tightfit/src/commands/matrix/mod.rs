//! One program on many devices: replayed where a recording can stand in, and live elsewhere.

mod stand_in;
mod table;

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::repeat::{Repeater, last_words};
use crate::host::interrupt;
use crate::outcome::{Outcome, Verdict, note};
use crate::run::Finished;
use crate::scenario::Choice;
use crate::target::Target;
use stand_in::Recording;
pub use table::{Table, as_markdown, for_terminal};

#[derive(Serialize)]
pub struct Row {
    pub device: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The device that the replayed trace was recorded as.
    pub replayed_from: Option<String>,
    /// Why no earlier recording could stand in.
    pub live_because: Option<String>,
    /// From a live run that failed with nothing refused.
    #[serde(skip)]
    pub last_words: Option<String>,
}

/// One row for each machine, in the same order.
pub fn survey(repeater: Repeater, machines: &[Target]) -> Result<Vec<Row>> {
    repeater.watcher.expect(machines.len());
    // The largest is the likeliest to pass, and a pass stands in for the most others.
    let mut order: Vec<_> = machines.iter().enumerate().collect();
    order.sort_by_key(|(_, machine)| Reverse(machine.devices[0].device.memory));
    let mut survey = Survey { repeater, recordings: Vec::new(), runs: Vec::new() };
    if let Choice::Trace(path) = &survey.repeater.choice {
        survey.recordings.push(Recording::open(path)?);
    }
    let mut rows = Vec::new();
    for (position, machine) in order {
        ensure!(!interrupt::interrupted(), "interrupted");
        rows.push((position, survey.row(machine)?));
    }
    rows.sort_by_key(|&(position, _)| position);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

struct Survey<'a> {
    repeater: Repeater<'a>,
    recordings: Vec<Recording>,
    /// These hold the recordings' files.
    runs: Vec<Finished>,
}

impl Survey<'_> {
    fn row(&mut self, machine: &Target) -> Result<Row> {
        let device = &machine.devices[0].device.name;
        self.repeater.watcher.step(device);
        let row = |outcome, from: Option<&Recording>| Row {
            device: device.clone(),
            outcome,
            replayed_from: from.map(|recording| recording.device_name().to_owned()),
            live_because: None,
            last_words: None,
        };
        let mut nearest = None;
        for recording in &self.recordings {
            match recording.stand_in(machine)? {
                Ok(outcome) => return Ok(row(outcome, Some(recording))),
                Err(obstacle) => nearest = nearest.max(Some(obstacle)),
            }
        }
        let obstacle = nearest.map(|obstacle| obstacle.to_string());
        if let (Choice::Trace(_), Some(obstacle)) = (&self.repeater.choice, &obstacle) {
            let recording = &self.recordings[0];
            return Ok(row(unconfirmed(recording.replay(machine)?, obstacle), Some(recording)));
        }
        self.repeater.case.plan.target = machine.clone();
        let finished = self.repeater.perform()?;
        let live = Row {
            live_because: obstacle,
            last_words: last_words(&finished)
                .filter(|_| finished.outcome.verdict == Verdict::Failed),
            ..row(finished.outcome.clone(), None)
        };
        self.recordings.push(Recording::open(&finished.trace)?);
        self.runs.push(finished);
        Ok(live)
    }
}

/// A row that needs a live run, where there is only a trace.
fn unconfirmed(mut outcome: Outcome, obstacle: &str) -> Outcome {
    let caveat = format!(
        "replay gives `{}`, which needs a live run to confirm: {obstacle}",
        outcome.verdict
    );
    outcome.notes.add(note::Code::NeedsLiveRun, caveat);
    outcome.verdict = Verdict::Inconclusive;
    outcome
}
