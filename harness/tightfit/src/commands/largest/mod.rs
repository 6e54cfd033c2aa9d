//! The largest value of a program's parameter that each card takes.
//!
//! The largest card runs first, at both ends of the range and in the middle. Later values are guessed
//! from what the runs so far needed, and the search bisects when guesses miss. Each card also tries
//! any value at which the first card's run contradicts its answer.

mod page;
mod report;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
pub use page::page;
pub use report::{as_markdown, for_terminal};
use serde::Serialize;

use super::matrix::largest_first;
use super::repeat::{Repeater, side_by_side};
use crate::outcome::{DeviceUse, Outcome, Verdict};
use crate::scenario::Case;
use crate::target::Target;

/// A card's search bisects at every other step once this many guesses have missed.
const GUESSES: usize = 5;
/// Two cards need the same for one value, to within this share.
const ALIKE: f64 = 0.1;

#[derive(Serialize)]
pub struct Largest {
    pub name: String,
    pub low: u64,
    pub high: u64,
    pub rows: Vec<CardRow>,
}

#[derive(Serialize)]
pub struct CardRow {
    pub device: String,
    pub memory_bytes: u64,
    /// The largest value whose pass is not marginal.
    pub largest: Option<u64>,
    /// No value below it was seen to fail.
    pub monotonic: bool,
    /// In the order of their values. Each was a live run.
    pub runs: Vec<ValueRun>,
}

#[derive(Clone, Serialize)]
pub struct ValueRun {
    pub value: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl ValueRun {
    pub fn passes(&self) -> bool {
        self.outcome.passes() && !self.outcome.marginal
    }

    /// What the whole run took or would take, if that is known.
    pub fn needs(&self) -> Option<u64> {
        let taken = self.took_all_it_needs().then(|| self.outcome.peak_bytes - self.idle_cache());
        taken.or(self.outcome.need.needs_bytes)
    }

    fn took_all_it_needs(&self) -> bool {
        self.outcome.verdict == Verdict::Fits || self.outcome.has_a_cache() && self.outcome.passes()
    }

    fn idle_cache(&self) -> u64 {
        let needed = self.outcome.devices.iter().map(DeviceUse::without_idle_cache).max();
        self.outcome.peak_bytes.saturating_sub(needed.unwrap_or(0))
    }

    /// The size of card that it needs with a usual driver.
    fn least_memory(&self) -> Option<f64> {
        let Outcome { need, devices, headroom_bytes, .. } = &self.outcome;
        let memory = devices.first()?.memory_bytes as f64;
        if self.took_all_it_needs() {
            return Some(memory - (headroom_bytes + self.idle_cache()) as f64);
        }
        Some(memory + need.needs_bytes? as f64 - need.available_bytes? as f64)
    }

    /// How much must be left for a pass not to be marginal.
    fn margin(&self) -> Option<f64> {
        let range = self.outcome.range.filter(|_| self.passes())?;
        Some((self.outcome.headroom_bytes - range.headroom_bytes[0]) as f64)
    }
}

impl CardRow {
    pub fn answer(&self) -> Option<&ValueRun> {
        self.runs.iter().rfind(|run| run.passes())
    }

    /// The run that shows why the next value will not do.
    pub fn next(&self) -> Option<&ValueRun> {
        self.runs.iter().find(|run| Some(run.value) > self.largest)
    }

    /// Whether a larger value may pass for all that we know.
    pub fn is_in_doubt(&self) -> bool {
        self.next().is_some_and(|run| run.outcome.verdict == Verdict::Inconclusive)
    }
}

/// What each value that has been run needs on some card. It is infinite if more would not help.
type Curve = BTreeMap<u64, f64>;

struct ValueSearch<'a, F> {
    repeater: &'a Repeater<'a>,
    values: RangeInclusive<u64>,
    case_for: F,
}

/// One row for each machine, in the same order.
pub fn search(
    repeater: &Repeater,
    machines: &[Target],
    values: RangeInclusive<u64>,
    case_for: impl Fn(u64) -> Result<Case> + Sync,
) -> Result<Vec<CardRow>> {
    let (low, high, order) = (*values.start(), *values.end(), largest_first(machines));
    let search = ValueSearch { repeater, values, case_for };
    // The largest card goes first, and what it shows guides the others.
    let mut spread = vec![low, low.midpoint(high), high];
    spread.dedup();
    let (first, rest) = (&machines[order[0]], &order[1..]);
    let runs = side_by_side(repeater.jobs, &spread, |&value| search.run(first, value))?;
    let first = search.card(first, runs, &Curve::new(), 0.0)?;
    let (curve, margin) = (curve_of(&first.runs), first.answer().and_then(ValueRun::margin));
    let rest = side_by_side(repeater.jobs, rest, |&at| {
        search.card(&machines[at], Vec::new(), &curve, margin.unwrap_or(0.0))
    })?;
    let mut rows = Vec::from_iter(order.into_iter().zip([first].into_iter().chain(rest)));
    rows.sort_by_key(|&(position, _)| position);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

fn curve_of(runs: &[ValueRun]) -> Curve {
    runs.iter().map(|run| (run.value, run.least_memory().unwrap_or(f64::INFINITY))).collect()
}

impl<F: Fn(u64) -> Result<Case>> ValueSearch<'_, F> {
    fn run(&self, machine: &Target, value: u64) -> Result<ValueRun> {
        self.repeater.watcher.step(&format!("{value} on {}", machine.devices[0].device.name));
        let varied = (self.case_for)(value)?.plan;
        let finished = self.repeater.perform(|plan| {
            (plan.program, plan.services) = (varied.program, varied.services);
            plan.target = machine.clone();
        })?;
        Ok(ValueRun { value, outcome: finished.outcome })
    }

    fn card(
        &self,
        machine: &Target,
        mut runs: Vec<ValueRun>,
        others: &Curve,
        others_margin: f64,
    ) -> Result<CardRow> {
        let (device, given) = (&machine.devices[0].device, runs.len());
        let memory = |runs: &[ValueRun]| {
            device.memory.0 as f64
                - runs.iter().rev().find_map(ValueRun::margin).unwrap_or(others_margin)
        };
        while let Some(value) = self.choose(&runs, others, memory(&runs), runs.len() - given) {
            runs.push(self.run(machine, value)?);
            runs.sort_by_key(|run| run.value);
        }
        let largest = runs.iter().rfind(|run| run.passes()).map(|run| run.value);
        Ok(CardRow {
            device: device.name.clone(),
            memory_bytes: device.memory.0,
            largest,
            monotonic: runs.iter().all(|run| run.passes() || Some(run.value) > largest),
            runs,
        })
    }

    /// The value to run next, until a pass and a failure lie side by side.
    fn choose(&self, runs: &[ValueRun], others: &Curve, memory: f64, made: usize) -> Option<u64> {
        let passed = runs.iter().rfind(|run| run.passes()).map(|run| run.value);
        let failed = runs.iter().map(|run| run.value).find(|&value| Some(value) > passed);
        let low = passed.map_or(Some(*self.values.start()), |value| value.checked_add(1));
        let high = failed.map_or(Some(*self.values.end()), |value| value.checked_sub(1));
        let Some((low, high)) = low.zip(high).filter(|(low, high)| low <= high) else {
            // The boundary is found. Now try any value that another card's runs suggest passes
            // above it, or fails below it.
            let surprises = |&(&value, &needs): &(&u64, &f64)| {
                (needs * (1.0 + ALIKE) <= memory && Some(value) > passed
                    || needs * (1.0 - ALIKE) > memory && Some(value) < passed)
                    && runs.iter().all(|it| it.value != value)
            };
            return others.iter().rfind(surprises).map(|(&value, _)| value);
        };
        if runs.iter().any(|run| run.outcome.verdict == Verdict::Unsupported) && passed.is_none() {
            return Some(low);
        }
        let guess = guess(&on_this_card(others, curve_of(runs)), memory);
        let guess = guess.filter(|_| made < GUESSES || made % 2 == 1);
        Some(guess.map_or(low.midpoint(high), |guess| guess.clamp(low, high)))
    }
}

/// Cards differ in their contexts and stacks, so the other cards' curve is shifted to meet this
/// card's runs.
fn on_this_card(others: &Curve, own: Curve) -> Curve {
    let shifts = own.iter().filter_map(|(&value, needs)| Some(needs - at(others, value)?));
    let shift = shifts.rev().find(|shift| shift.is_finite()).unwrap_or(0.0);
    others.iter().map(|(&value, needs)| (value, needs + shift)).chain(own).collect()
}

/// The curve's height at a value, on a straight line between its points.
fn at(curve: &Curve, value: u64) -> Option<f64> {
    let ((&a, below), (&b, above)) =
        curve.range(..=value).next_back().zip(curve.range(value..).next())?;
    Some(below + (above - below) * (value - a) as f64 / (b - a).max(1) as f64)
}

/// The last value before the curve passes `memory`, on the line through its two nearest points.
fn guess(curve: &Curve, memory: f64) -> Option<u64> {
    let points = Vec::from_iter(curve.iter().filter(|(_, needs)| needs.is_finite()));
    let above = points.iter().rposition(|(_, needs)| **needs <= memory).map_or(0, |last| last + 1);
    let second = above.max(1).min(points.len().checked_sub(1)?);
    let ((&a, below), (&b, above)) = (points[second.checked_sub(1)?], points[second]);
    let value = a as f64 + (memory - below) / (above - below) * (b - a) as f64;
    (above > below).then_some(value as u64)
}
