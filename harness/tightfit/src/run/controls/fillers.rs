//! The controls in which unknown bytes are not zeros. They show whether a size depends on those bytes.

use anyhow::Result;

use super::cache::ControlScope;
use super::judged::JudgedRun;
use super::{Checker, Control};
use crate::trace::controls::UnknownRead;

/// A count of 1 is the least that takes memory. The other word is large as an integer, ordinary as
/// a float, and true in every byte.
pub(super) const FILLERS: [u32; 2] = [1, 0x3f3f_3f3f];

/// What the other fillers did, beside a run with zeros.
#[derive(Clone, Debug)]
pub(super) enum FillerEffect {
    /// They asked for no more. Holds the least peak of those that succeeded.
    NoMore(Option<u64>),
    /// The results choose a code path, but no size: both asked for the same and more than zeros did,
    /// or one took memory that cannot be counted. Holds the filler whose run may give the verdict.
    Path(u32),
    Size(UnknownRead),
    Unrepeatable,
}

impl Checker<'_> {
    pub(super) fn fillers(&mut self, zeros: &JudgedRun, is_ample: bool) -> Result<FillerEffect> {
        if let Some(known) = self.cache.finding(zeros, self.plan) {
            return Ok(known);
        }
        let [small, large] = FILLERS.map(|filler| Control { is_ample, filler });
        self.run_ahead(&[small, large])?;
        let runs = [self.control(small)?, self.control(large)?];
        let finding = self.compare_fillers(zeros, &runs, is_ample)?;
        self.cache.findings.push((ControlScope::of(zeros, self.plan), finding.clone()));
        self.ahead.extend([small, large].into_iter().zip(runs));
        Ok(finding)
    }

    fn compare_fillers(
        &self,
        zeros: &JudgedRun,
        runs: &[JudgedRun; 2],
        is_ample: bool,
    ) -> Result<FillerEffect> {
        let [small, large] = [&runs[0].work, &runs[1].work];
        if small.reads.is_empty() || large.reads.is_empty() {
            return Ok(FillerEffect::Unrepeatable);
        }
        let uncounted = runs.iter().zip(FILLERS).find(|(run, _)| run.has_uncounted_memory());
        let uncounted = uncounted.filter(|_| !zeros.has_uncounted_memory()).map(|(_, it)| it);
        let alike = !small.asks_more_than(large) && !large.asks_more_than(small);
        if alike && small.asks_more_than(&zeros.work) {
            return Ok(FillerEffect::Path(uncounted.unwrap_or(FILLERS[0])));
        }
        for (run, filler) in runs.iter().zip(FILLERS) {
            if !run.work.asks_more_than(&zeros.work) {
                continue;
            }
            if let Some(read) = run.work.read_before_a_new_size(&zeros.work) {
                return Ok(FillerEffect::Size(read.clone()));
            }
            // More pieces of one size can come from the timing of threads, which seldom repeats.
            let is_sure = run.work.was_refused() && !zeros.work.was_refused();
            if is_sure || self.run(Control { is_ample, filler })?.work.asks_more_than(&zeros.work) {
                return Ok(FillerEffect::Size(run.work.reads.last().cloned().unwrap_or_default()));
            }
        }
        if let Some(filler) = uncounted {
            return Ok(FillerEffect::Path(filler));
        }
        let successes = runs.iter().filter(|run| run.work.succeeded);
        Ok(FillerEffect::NoMore(successes.map(|run| run.outcome.peak_bytes).min()))
    }
}
