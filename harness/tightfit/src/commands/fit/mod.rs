//! The smallest memory in which a program succeeds on the device.
//!
//! The size doubles until the program passes, up to 1 TiB. That run's peak gives the next guess, and
//! a pass with a failure one page below it ends the search. If guesses miss, the search bisects. A
//! program that reads the device's size is then tried at other sizes too, since it may fail at a
//! larger one.

mod report;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Reason};

use super::repeat::{Repeater, last_words, side_by_side};
use crate::judge;
use crate::outcome::note::NoteCode;
use crate::outcome::{Outcome, Verdict};
use crate::run::SharedControls;
use crate::target::{AMPLE, DeviceSpec, Target};
use crate::text::size::Size;

/// The search bisects once this many guesses have missed.
const GUESSES: usize = 2;

pub struct Fit {
    /// By the memory that CUDA and OpenCL reported. Never empty.
    pub runs: BTreeMap<Bytes, Sample>,
    /// Where the search started: the device's own memory, in whole pages.
    pub start: Bytes,
    /// The least memory in which nothing is refused, other than a probe.
    pub unrefused: Option<Bytes>,
}

pub struct Sample {
    pub outcome: Outcome,
    pub last_words: Option<String>,
    /// For a pass: the least memory in which the very same requests would fit.
    suffices: Option<Bytes>,
}

impl Sample {
    pub fn passes(&self) -> bool {
        self.outcome.passes()
    }

    /// The run passes after a refusal that was not a probe's.
    pub fn retried(&self) -> bool {
        self.passes() && self.outcome.refusals > 0 && !self.outcome.only_probed
    }

    /// Whether another size could change the result.
    fn depends_on_size(&self) -> bool {
        match (self.outcome.verdict, self.outcome.refusal.as_ref().and_then(|first| first.reason)) {
            // A program that leaves a small device unused may use a larger one.
            _ if self.found_the_card_too_small() => self.outcome.read_the_size(),
            (Verdict::Inconclusive, _) | (Verdict::Timeout, None) => false,
            (_, Some(Reason::Memory(_) | Reason::LargestBuffer)) => true,
            (_, Some(_)) => false,
            (_, None) => self.outcome.read_the_size(),
        }
    }

    fn found_the_card_too_small(&self) -> bool {
        self.outcome.left_the_device_unused() || self.outcome.notes.has(NoteCode::CardTooSmall)
    }
}

impl Fit {
    pub fn minimum(&self) -> Option<Bytes> {
        self.runs.iter().find(|(_, run)| run.passes()).map(|(&size, _)| size)
    }

    /// The run at the minimum, or else the first.
    pub fn main_run(&self) -> &Sample {
        &self.runs[&self.minimum().unwrap_or(self.start)]
    }

    /// The largest size tried below the minimum, which did not pass.
    pub fn below(&self) -> Option<(Bytes, &Sample)> {
        self.runs.range(..self.minimum()?).next_back().map(|(&size, run)| (size, run))
    }

    /// The sizes above the minimum at which the program fails all the same.
    pub fn failures_above_minimum(&self) -> Vec<Bytes> {
        let above = self.runs.iter().skip_while(|(_, run)| !run.passes());
        let failed = above.filter(|(_, run)| {
            !run.passes()
                && (run.outcome.verdict != Verdict::Inconclusive || run.found_the_card_too_small())
        });
        failed.map(|(&size, _)| size).collect()
    }

    pub fn read_the_size(&self) -> bool {
        self.runs.values().any(|run| run.outcome.read_the_size())
    }

    /// Whether the program was seen to ask for more or less as the size changed.
    fn adapts(&self) -> bool {
        let mut peaks = self
            .runs
            .values()
            .filter(|run| run.passes() && !run.retried())
            .map(|run| run.outcome.peak_bytes);
        peaks.next().is_none_or(|first| peaks.any(|peak| peak != first))
    }

    /// If runs that got the same answers from the device needed different amounts: the least and
    /// the most.
    fn disagreement(&self) -> Option<(Bytes, Bytes)> {
        let least = self.runs.values().filter(|run| run.suffices.is_some());
        let least = least.min_by_key(|run| run.suffices).filter(|_| !self.read_the_size())?;
        // Either a pass that needs more than the least run, or a refusal in a size that the least
        // run fits.
        let needed_more = self.runs.iter().filter(|&(&size, run)| match run.suffices {
            Some(suffices) => Some(suffices - PAGE) > least.suffices,
            None => run.outcome.verdict == Verdict::OutOfMemory && Some(size) >= least.suffices,
        });
        let needed = |run: &Sample| {
            let shortfall = run.outcome.refusal.as_ref().map(|it| it.shortfall_bytes);
            Bytes(run.outcome.peak_bytes + shortfall.unwrap_or(0))
        };
        Some((needed(least), needed_more.map(|(_, run)| needed(run)).max()?))
    }

    /// What the reader of the minimum must know.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.main_run().retried() {
            let unrefused =
                self.unrefused.map_or("that was so in every size tried".into(), |size| {
                    format!("nothing is refused from {} up", Size(size))
                });
            notes.push(format!(
                "the minimum needs retries: the program is refused, and recovers; {unrefused}"
            ));
        }
        let failures_above_minimum: Vec<String> =
            self.failures_above_minimum().iter().map(|&size| Size(size).to_string()).collect();
        if !failures_above_minimum.is_empty() {
            notes.push(format!(
                "passing is not monotonic: with more memory than the minimum, it fails in {}",
                failures_above_minimum.join(", ")
            ));
        }
        if let Some((least, most)) = self.disagreement() {
            notes.push(format!(
                "the runs disagree: with the same answers from the device, one peaked at {least} and another at {most} or more, so the minimum is partly luck"
            ));
        }
        if self.read_the_size() {
            notes.push(format!(
                "the program reads the device's memory, so it may act otherwise between the {} sizes that were tried",
                self.runs.len()
            ));
        }
        if let Some((size, run @ Sample { outcome, .. })) = self.below()
            && outcome.refusal.is_none()
            && !run.found_the_card_too_small()
            && matches!(outcome.verdict, Verdict::Timeout | Verdict::Inconclusive)
        {
            notes.push(format!(
                "the run in {} ended as `{}` with nothing refused, so the minimum may be lower",
                Size(size),
                outcome.verdict
            ));
        }
        notes
    }
}

pub fn search(repeater: Repeater) -> Result<Fit> {
    let target = repeater.case.plan.target.clone();
    let own = target.devices.iter().map(|settled| settled.device.memory).max().unwrap_or_default();
    let fit = Fit { runs: BTreeMap::new(), start: own.round_down(PAGE).max(PAGE), unrefused: None };
    let mut search = SizeSearch { repeater, target, fit, shares_controls: true };
    search.find()?;
    if search.shared_controls_misled()? {
        search.fit.runs.retain(|_, run| !run.passes());
        search.find()?;
    }
    Ok(search.fit)
}

struct SizeSearch<'a> {
    repeater: Repeater<'a>,
    target: Target,
    fit: Fit,
    shares_controls: bool,
}

impl SizeSearch<'_> {
    fn find(&mut self) -> Result<()> {
        self.climb()?;
        self.narrow()?;
        // Only a program that looks at the size can pass below a failure, or fail above a pass.
        let first = &self.fit.runs[&self.fit.start];
        if self.fit.read_the_size() && (first.passes() || first.depends_on_size()) {
            self.sample_other_sizes()?;
        }
        self.fit.unrefused = self.least_without_retries()?;
        Ok(())
    }

    /// The runs so far shared the first run's controls. A program that sees the size may act on
    /// unknown bytes only near the minimum, so this runs the minimum again with controls of its
    /// own. Says whether that run failed.
    fn shared_controls_misled(&mut self) -> Result<bool> {
        let Some(minimum) = self.fit.minimum().filter(|&size| size != self.fit.start) else {
            return Ok(false);
        };
        let Sample { outcome, .. } = self.fit.main_run();
        if !outcome.read_unknown_bytes || !outcome.read_the_size() && outcome.refusals == 0 {
            return Ok(false);
        }
        self.shares_controls = false;
        self.fit.runs.remove(&minimum);
        Ok(!self.sample(minimum)?.passes())
    }

    /// Doubles the memory until the program passes, or more cannot help.
    fn climb(&mut self) -> Result<()> {
        let mut size = self.fit.start;
        loop {
            let run = self.sample(size)?;
            if run.passes() || !run.depends_on_size() || size >= AMPLE {
                return Ok(());
            }
            let shortfall = run.outcome.refusal.as_ref().map_or(0, |first| first.shortfall_bytes);
            size = ((size + Bytes(shortfall).min(AMPLE)) * 2).round_up(PAGE).min(AMPLE);
        }
    }

    /// Brings the lowest pass and the failure below it to one page apart.
    fn narrow(&mut self) -> Result<()> {
        let mut guesses = 0;
        while let Some(high) = self.fit.minimum() {
            let low = self.fit.below().map_or(Bytes::ZERO, |(size, _)| size);
            if high - low <= PAGE {
                break;
            }
            let guess = self.fit.runs[&high].suffices.filter(|_| guesses < GUESSES);
            guesses += 1;
            let next =
                guess.map_or(middle(low, high), |guess| guess.clamp(low + PAGE, high - PAGE));
            self.sample(next)?;
        }
        Ok(())
    }

    /// Samples other sizes: a few of them, or more once the program is seen to adapt.
    fn sample_other_sizes(&mut self) -> Result<()> {
        loop {
            let (minimum, adapted) = (self.fit.minimum(), self.fit.adapts());
            let parts = if adapted { 8 } else { 4 };
            self.sample_all(spread(Bytes::ZERO, minimum.unwrap_or(self.fit.start), parts))?;
            self.narrow()?;
            if (minimum, adapted) == (self.fit.minimum(), self.fit.adapts()) {
                break;
            }
        }
        if let Some(minimum) = self.fit.minimum().filter(|_| self.fit.adapts()) {
            self.sample_all(spread(minimum, self.fit.start, 8))?;
        }
        Ok(())
    }

    fn sample(&mut self, size: Bytes) -> Result<&Sample> {
        self.sample_all([size].into_iter())?;
        Ok(&self.fit.runs[&size])
    }

    fn sample_all(&mut self, sizes: impl Iterator<Item = Bytes>) -> Result<()> {
        let mut sizes: Vec<_> = sizes.filter(|size| !self.fit.runs.contains_key(size)).collect();
        sizes.dedup();
        let runs = side_by_side(self.repeater.jobs, &sizes, |&size| self.run(size))?;
        for (size, (run, took)) in sizes.into_iter().zip(runs) {
            if run.passes() && self.fit.minimum().is_none() {
                self.repeater.limit_time_by_run(took);
            }
            self.fit.runs.insert(size, run);
        }
        Ok(())
    }

    fn run(&self, size: Bytes) -> Result<(Sample, Duration)> {
        self.repeater.watcher.step(&Size(size).to_string());
        let (target, started) = (self.resized(size)?, Instant::now());
        let finished = self.repeater.perform(|plan| {
            (plan.target, plan.ignores_the_range) = (target, true);
            if !self.shares_controls {
                plan.search = Some(Arc::new(SharedControls::new(self.repeater.jobs)));
            }
        })?;
        let (took, outcome, trace) = (started.elapsed(), &finished.outcome, &finished.trace);
        let fits = outcome.verdict == Verdict::Fits;
        let run = Sample {
            outcome: outcome.clone(),
            last_words: last_words(&finished),
            suffices: fits.then(|| self.least_for(trace, size, outcome)).transpose()?,
        };
        Ok((run, took))
    }

    /// The least memory in which the program passes with nothing refused, other than a probe.
    fn least_without_retries(&mut self) -> Result<Option<Bytes>> {
        if !self.fit.main_run().retried() {
            return Ok(self.fit.minimum());
        }
        let is_clean = |run: &Sample| run.passes() && !run.retried();
        if !self.fit.runs.values().any(is_clean) {
            self.sample(AMPLE)?;
        }
        Ok(self.fit.runs.values().find_map(|run| run.suffices))
    }

    /// The peak usually gives the answer. Replay corrects it where the driver would give idle
    /// pools back, or where the largest buffer shrinks with the device.
    fn least_for(&self, trace: &Path, size: Bytes, outcome: &Outcome) -> Result<Bytes> {
        let by_peak = (size - Bytes(outcome.headroom_bytes)).round_up(PAGE);
        let mut guesses = [by_peak, by_peak - PAGE].into_iter();
        let (mut low, mut high) = (Bytes::ZERO, size);
        while high - low > PAGE {
            let next =
                guesses.find(|&guess| low < guess && guess < high).unwrap_or(middle(low, high));
            let replayed = judge::replay(trace, Some(&self.resized(next)?))?;
            if replayed.refusals == 0 { high = next } else { low = next }
        }
        Ok(high)
    }

    fn resized(&self, size: Bytes) -> Result<Target> {
        let mut target = self.target.clone();
        target.change_devices(&DeviceSpec { memory: Some(Size(size)), ..DeviceSpec::default() })?;
        Ok(target)
    }
}

fn middle(low: Bytes, high: Bytes) -> Bytes {
    Bytes(low.0.midpoint(high.0)).round_down(PAGE)
}

/// The sizes that cut a span into equal parts.
fn spread(low: Bytes, high: Bytes, parts: u64) -> impl Iterator<Item = Bytes> {
    let cut = move |part| (low + Bytes((high - low).0 / parts * part)).round_down(PAGE);
    (1..parts).map(cut).filter(move |&size| size > low)
}
