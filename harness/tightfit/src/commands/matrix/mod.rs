//! One program on many devices: replayed where a recording can stand in, and live elsewhere.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::recording::Recording;
use super::{Runner, last_words};
use crate::outcome::{Outcome, Verdict, note};
use crate::plan::Setting;
use crate::run::{Finished, interrupt};
use crate::scenario::Choice;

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
pub fn survey(runner: Runner, machines: &[Setting]) -> Result<Vec<Row>> {
    runner.watcher.expect(machines.len());
    // The largest is the likeliest to pass, and a pass stands in for the most others.
    let mut order: Vec<_> = machines.iter().enumerate().collect();
    order.sort_by_key(|(_, machine)| Reverse(machine.devices[0].device.memory));
    let mut survey = Survey { runner, recordings: Vec::new(), runs: Vec::new() };
    if let Choice::Trace(path) = &survey.runner.choice {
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
    runner: Runner<'a>,
    recordings: Vec<Recording>,
    /// These hold the recordings' files.
    runs: Vec<Finished>,
}

impl Survey<'_> {
    fn row(&mut self, machine: &Setting) -> Result<Row> {
        let device = &machine.devices[0].device.name;
        self.runner.watcher.step(device);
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
        if let (Choice::Trace(_), Some(obstacle)) = (&self.runner.choice, &obstacle) {
            let recording = &self.recordings[0];
            return Ok(row(unconfirmed(recording.replay(machine)?, obstacle), Some(recording)));
        }
        self.runner.case.plan.setting = machine.clone();
        let finished = self.runner.perform()?;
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
