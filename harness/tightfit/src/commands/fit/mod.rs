//! The smallest memory in which a program succeeds on the device.

mod report;
mod retries;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Query, Reason};

use super::repeat::{Repeater, last_words, side_by_side};
use crate::judge;
use crate::outcome::{Outcome, Verdict};
use crate::target::{DeviceSpec, Target};
use crate::text::size::Size;
use retries::Effort;

const CEILING: Bytes = Bytes::gib(1024);
/// A program that takes this much when it can, in equal pieces, is measuring the memory.
const GREEDY: Bytes = Bytes::gib(128);
/// The search bisects once this many guesses have missed.
const GUESSES: usize = 2;

pub struct Fit {
    /// By the memory that CUDA and OpenCL reported. Never empty.
    pub runs: BTreeMap<Bytes, Sample>,
    /// Where the search started: the device's own memory, in whole pages.
    pub start: Bytes,
    /// The least memory in which nothing is refused, but for probes.
    pub unrefused: Option<Bytes>,
}

pub struct Sample {
    pub outcome: Outcome,
    pub last_words: Option<String>,
    /// It succeeded, and was refused only as it measured free memory.
    only_probed: bool,
    /// For a run that succeeded.
    effort: Option<Effort>,
    /// It got what it was refused by asking again, and that has come to count as a pass.
    pub retried: bool,
    /// For a pass: the least memory in which the very same requests would fit.
    suffices: Option<Bytes>,
}

impl Sample {
    pub fn passes(&self) -> bool {
        self.outcome.verdict == Verdict::Fits || self.only_probed || self.retried
    }

    fn read_the_size(&self) -> bool {
        [Query::TotalMemory, Query::FreeMemory]
            .iter()
            .any(|query| self.outcome.reads.contains(query))
    }

    /// Whether another size could change the result.
    fn depends_on_size(&self) -> bool {
        match (self.outcome.verdict, self.outcome.refusal.as_ref().and_then(|first| first.reason)) {
            // A program that turns its back on a small device may use a larger one.
            (Verdict::Inconclusive, _) if self.outcome.shunned_the_device() => self.read_the_size(),
            (Verdict::Inconclusive, _) | (Verdict::Timeout, None) => false,
            _ if self.outcome.only_wrong_results => false,
            (_, Some(Reason::Memory(_) | Reason::LargestBuffer)) => true,
            (_, Some(_)) => false,
            (_, None) => self.read_the_size(),
        }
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
    pub fn relapses(&self) -> Vec<Bytes> {
        let above = self.runs.iter().skip_while(|(_, run)| !run.passes());
        let failed = above.filter(|(_, run)| {
            !run.passes()
                && (run.outcome.verdict != Verdict::Inconclusive
                    || run.outcome.shunned_the_device())
        });
        failed.map(|(&size, _)| size).collect()
    }

    pub fn read_the_size(&self) -> bool {
        self.runs.values().any(Sample::read_the_size)
    }

    /// What the program did with all the memory there is, if it took more than any use explains.
    /// One run cannot tell a probe from equal buffers that are given up for the CPU; this can.
    fn greedy_effort(&self) -> Option<Effort> {
        self.runs.get(&CEILING).filter(|run| Bytes(run.outcome.peak_bytes) >= GREEDY)?.effort
    }

    /// Whether the program was seen to ask for more or less as the size changed.
    fn adapts(&self) -> bool {
        let mut peaks = self
            .runs
            .values()
            .filter(|run| run.passes() && !run.retried)
            .map(|run| run.outcome.peak_bytes);
        peaks.next().is_none_or(|first| peaks.any(|peak| peak != first))
    }

    /// What the reader of the minimum must know.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.main_run().retried {
            let unrefused =
                self.unrefused.map_or("that was so in every size tried".into(), |size| {
                    format!("nothing is refused from {} up", Size(size))
                });
            caveats.push(format!(
                "the minimum needs retries: the program is refused, and gets the memory when it asks again; {unrefused}"
            ));
        }
        let relapses: Vec<String> =
            self.relapses().iter().map(|&size| Size(size).to_string()).collect();
        if !relapses.is_empty() {
            caveats.push(format!(
                "passing is not monotonic: with more memory than the minimum, it fails in {}",
                relapses.join(", ")
            ));
        }
        if self.read_the_size() {
            caveats.push(format!(
                "the program reads the device's memory, so it may act otherwise between the {} sizes that were tried",
                self.runs.len()
            ));
        }
        if let Some((size, Sample { outcome, .. })) = self.below()
            && outcome.refusal.is_none()
            && !outcome.shunned_the_device()
            && matches!(outcome.verdict, Verdict::Timeout | Verdict::Inconclusive)
        {
            caveats.push(format!(
                "the run in {} ended as `{}` with nothing refused, so the minimum may be lower",
                Size(size),
                outcome.verdict
            ));
        }
        caveats
    }
}

pub fn search(repeater: Repeater) -> Result<Fit> {
    let target = repeater.case.plan.target.clone();
    let own = target.devices.iter().map(|settled| settled.device.memory).max().unwrap_or_default();
    let fit = Fit { runs: BTreeMap::new(), start: own.round_down(PAGE).max(PAGE), unrefused: None };
    let mut search = Search { repeater, target, fit, retries_count: false };
    search.climb()?;
    search.narrow()?;
    // Only a program that looks at the size can pass below a failure, or fail above a pass.
    let first = &search.fit.runs[&search.fit.start];
    if search.fit.read_the_size() && (first.passes() || first.depends_on_size()) {
        search.probe()?;
    }
    search.fit.unrefused = search.fit.minimum();
    search.retries_count = true;
    search.count_retries();
    search.narrow()?;
    Ok(search.fit)
}

struct Search<'a> {
    repeater: Repeater<'a>,
    target: Target,
    fit: Fit,
    /// Not before a run with no refusal has had its chance to show what the whole work is.
    retries_count: bool,
}

impl Search<'_> {
    /// Doubles the memory until the program passes, or more cannot help.
    fn climb(&mut self) -> Result<()> {
        let mut size = self.fit.start;
        loop {
            let run = self.sample(size)?;
            if run.passes() || !run.depends_on_size() || size >= CEILING {
                return Ok(());
            }
            let shortfall = run.outcome.refusal.as_ref().map_or(0, |first| first.shortfall_bytes);
            size = ((size + Bytes(shortfall).min(CEILING)) * 2).round_up(PAGE).min(CEILING);
        }
    }

    /// Brings the lowest pass and the failure below it to one page apart.
    fn narrow(&mut self) -> Result<()> {
        let mut guesses = 0..GUESSES;
        while let Some(high) = self.fit.minimum() {
            let low = self.fit.below().map_or(Bytes::ZERO, |(size, _)| size);
            if high - low <= PAGE {
                break;
            }
            let guess = guesses.next().and(self.fit.runs[&high].suffices);
            let next =
                guess.map_or(middle(low, high), |guess| guess.clamp(low + PAGE, high - PAGE));
            self.sample(next)?;
        }
        Ok(())
    }

    /// Samples other sizes: a few of them, or more once the program is seen to adapt.
    fn probe(&mut self) -> Result<()> {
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
        if self.fit.runs.values().any(|run| run.effort.is_some() && !run.outcome.probes.is_empty())
        {
            if !self.fit.runs.contains_key(&CEILING) {
                return self.sample_all([CEILING].into_iter());
            }
            self.count_probes();
        }
        if self.retries_count {
            self.count_retries();
        }
        Ok(())
    }

    fn run(&self, size: Bytes) -> Result<(Sample, Duration)> {
        self.repeater.watcher.step(&Size(size).to_string());
        let (target, started) = (self.resized(size)?, Instant::now());
        let finished = self.repeater.perform(|plan| plan.target = target)?;
        let (took, outcome, trace) = (started.elapsed(), &finished.outcome, &finished.trace);
        let fits = outcome.verdict == Verdict::Fits;
        let run = Sample {
            outcome: outcome.clone(),
            last_words: last_words(&finished),
            only_probed: false,
            effort: outcome.verdict.is_pass().then(|| Effort::of(trace, outcome)).transpose()?,
            retried: false,
            suffices: fits.then(|| self.least_for(trace, size, outcome)).transpose()?,
        };
        Ok((run, took))
    }

    fn count_retries(&mut self) {
        let whole = self.fit.unrefused.and_then(|size| self.fit.runs[&size].effort);
        let is_greedy = self.fit.greedy_effort().is_some();
        for run in self.fit.runs.values_mut().filter(|run| !run.passes()) {
            run.retried = (is_greedy || run.outcome.probes.is_empty())
                && run.effort.is_some_and(|effort| effort.did_the_work(whole));
        }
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
            let replayed = judge::replay(trace, |target| {
                *target = self.resized(next)?;
                Ok(())
            })?;
            if replayed.refusals == 0 { high = next } else { low = next }
        }
        Ok(high)
    }

    /// With too little memory for a few pieces, a probe is known by its likeness to a larger run's.
    fn count_probes(&mut self) {
        let Some(whole) = self.fit.greedy_effort() else { return };
        let mark = |it: &Outcome| {
            let first = it.refusal.as_ref()?;
            Some((it.refusals, first.call.clone(), first.requested_bytes))
        };
        let outcomes = self.fit.runs.values().map(|run| &run.outcome);
        let probed = outcomes.filter(|it| it.probes.len() as u64 == it.refusals);
        let marks: Vec<_> = probed.filter_map(mark).collect();
        for run in self.fit.runs.values_mut() {
            run.only_probed = run.effort.is_some_and(|effort| effort.launched_as_much_as(whole))
                && mark(&run.outcome).is_some_and(|mark| marks.contains(&mark));
        }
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
