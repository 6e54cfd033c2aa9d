//! One program on many devices: replayed where a recording can stand in, and live elsewhere.

mod stand_in;
mod table;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::repeat::{Repeater, last_words, side_by_side};
use crate::host::interrupt;
use crate::outcome::{Outcome, Verdict};
use crate::run::FinishedRun;
use crate::run::origin::Freshness;
use crate::scenario::Choice;
use crate::target::Target;
use stand_in::{Obstacle, Recording};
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
    #[serde(skip)]
    recording: Arc<Recording>,
}

impl Row {
    /// The trace that the outcome comes from.
    pub fn trace(&self) -> &Path {
        self.recording.trace()
    }

    fn live(machine: &Target, finished: FinishedRun, why: Option<Obstacle>) -> Result<Self> {
        Ok(Self {
            device: machine.devices[0].device.name.clone(),
            replayed_from: None,
            live_because: why.map(|obstacle| obstacle.to_string()),
            last_words: last_words(&finished)
                .filter(|_| finished.outcome.verdict == Verdict::Failed),
            recording: Arc::new(Recording::keep(&finished)?),
            outcome: finished.outcome,
        })
    }

    fn replayed(machine: &Target, outcome: Outcome, from: &Arc<Recording>) -> Self {
        Self {
            device: machine.devices[0].device.name.clone(),
            outcome,
            replayed_from: Some(from.device_name().to_owned()),
            live_because: None,
            last_words: None,
            recording: from.clone(),
        }
    }
}

/// A machine that has no row yet.
struct PendingMachine<'a> {
    position: usize,
    machine: &'a Target,
    /// What kept the nearest recording from standing in.
    nearest: Option<Obstacle>,
}

/// The order of the runs. The largest is the likeliest to pass, and a pass stands in for the most.
pub fn largest_first(machines: &[Target]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..machines.len()).collect();
    order.sort_by_key(|&position| Reverse(machines[position].devices[0].device.memory));
    order
}

/// One row for each machine, in the same order. `first` is a run on the largest, if there was one.
///
/// It goes in rounds, and what a round runs does not depend on `jobs`, so neither do the rows.
pub fn judge_each(
    repeater: &Repeater,
    machines: &[Target],
    first: Option<FinishedRun>,
) -> Result<Vec<Row>> {
    let Repeater { jobs, watcher, .. } = *repeater;
    watcher.expect(machines.len());
    let pending =
        |position| PendingMachine { position, machine: &machines[position], nearest: None };
    let mut pending: Vec<PendingMachine> =
        largest_first(machines).into_iter().map(pending).collect();
    let (mut rows, mut recordings, mut tried) = (BTreeMap::new(), Vec::new(), 0);
    if let Choice::Trace(path) = &repeater.choice {
        recordings.push(Arc::new(Recording::open(path)?));
    } else if let Some(finished) = first {
        let PendingMachine { position, machine, .. } = pending.remove(0);
        let row = Row::live(machine, finished, None)?;
        recordings.push(row.recording.clone());
        rows.insert(position, row);
    }
    let freshness = repeater.case.freshness(&repeater.choice);
    while !pending.is_empty() {
        let found = side_by_side(jobs, &pending, |it| {
            by_replay(repeater, it, &recordings[tried..], &freshness)
        })?;
        for (pending, found) in pending.iter_mut().zip(found) {
            match found {
                Ok(row) => drop(rows.insert(pending.position, row)),
                Err(nearest) => pending.nearest = nearest,
            }
        }
        pending.retain(|pending| !rows.contains_key(&pending.position));
        tried = recordings.len();
        let chosen = unlike_each_other(&pending, &recordings);
        let live =
            side_by_side(jobs, &chosen, |&&PendingMachine { position, machine, nearest }| {
                watcher.step(&machine.devices[0].device.name);
                let finished = repeater.perform(|plan| plan.target = machine.clone())?;
                Ok((position, Row::live(machine, finished, nearest)?))
            })?;
        recordings.extend(live.iter().map(|(_, row)| row.recording.clone()));
        rows.extend(live);
        pending.retain(|pending| !rows.contains_key(&pending.position));
    }
    Ok(rows.into_values().collect())
}

fn by_replay(
    repeater: &Repeater,
    &PendingMachine { machine, mut nearest, .. }: &PendingMachine,
    recordings: &[Arc<Recording>],
    freshness: &Freshness,
) -> Result<Result<Row, Option<Obstacle>>> {
    ensure!(!interrupt::interrupted(), "interrupted");
    for recording in recordings {
        let mut outcome = match (recording.stand_in(machine)?, &repeater.choice) {
            (Ok(outcome), _) => outcome,
            (Err(_), Choice::Trace(_)) => recording.replay(machine)?,
            (Err(obstacle), Choice::Live(_)) => {
                nearest = nearest.max(Some(obstacle));
                continue;
            }
        };
        repeater.case.amend(&mut outcome, freshness);
        repeater.watcher.step(&machine.devices[0].device.name);
        return Ok(Ok(Row::replayed(machine, outcome, recording)));
    }
    Ok(Err(nearest))
}

/// The machines to run live next: none of them is likely to stand in for another.
fn unlike_each_other<'a>(
    pending: &'a [PendingMachine],
    recordings: &[Arc<Recording>],
) -> Vec<&'a PendingMachine<'a>> {
    let mut chosen: Vec<&PendingMachine> = Vec::new();
    for next in pending {
        let vendor = |machine: &Target| machine.devices[0].device.vendor;
        let guides = recordings.iter().filter(|it| vendor(it.target()) == vendor(next.machine));
        let guide = guides.min_by_key(|recording| !recording.has_result());
        let is_alike = |other: &&PendingMachine| match guide {
            Some(guide) => guide.visible_difference(other.machine, next.machine).is_none(),
            None => vendor(other.machine) == vendor(next.machine),
        };
        if !chosen.iter().any(is_alike) {
            chosen.push(next);
        }
    }
    chosen
}
