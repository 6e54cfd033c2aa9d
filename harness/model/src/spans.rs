//! Free stretches of an address range, handed out by best fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Debug, Default)]
pub(crate) struct Spans {
    /// The span inserted last stays out of the trees, because it is usually the next one used.
    latest: Range<u64>,
    end_by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl Spans {
    /// The shortest free span that holds `length`. Among equals, the one at the lowest address.
    #[inline]
    pub fn best_fit(&self, length: u64) -> Option<Range<u64>> {
        let latest = (self.latest.end - self.latest.start, self.latest.start);
        let latest = Some(latest).filter(|&(found, _)| found >= length.max(1));
        let longest = self.by_length.last().filter(|&&(found, _)| found >= length);
        let stored = longest.and_then(|_| self.by_length.range((length, 0)..).next().copied());
        let (found, start) = latest.into_iter().chain(stored).min()?;
        Some(start..start + found)
    }

    /// Takes `length` from the front of a span that `best_fit` returned.
    #[inline]
    pub fn take(&mut self, span: Range<u64>, length: u64) {
        self.remove(span.clone());
        self.insert(span.start + length..span.end);
    }

    /// Removes the free spans that touch `freed`, and returns all three as one.
    /// The caller inserts the result, or drops it.
    #[inline]
    pub fn join(&mut self, freed: Range<u64>) -> Range<u64> {
        let latest = Some(self.latest.clone()).filter(|latest| !latest.is_empty());
        let after = latest
            .clone()
            .filter(|span| span.start == freed.end)
            .or_else(|| self.end_by_start.get(&freed.end).map(|&end| freed.end..end));
        let before = latest.filter(|span| span.end == freed.start).or_else(|| {
            let (&start, &end) = self.end_by_start.range(..freed.start).next_back()?;
            (end == freed.start).then_some(start..end)
        });
        let mut joined = freed;
        if let Some(after) = after {
            joined.end = after.end;
            self.remove(after);
        }
        if let Some(before) = before {
            joined.start = before.start;
            self.remove(before);
        }
        joined
    }

    #[inline]
    pub fn insert(&mut self, span: Range<u64>) {
        if span.is_empty() {
            return;
        }
        let older = std::mem::replace(&mut self.latest, span);
        if !older.is_empty() {
            self.end_by_start.insert(older.start, older.end);
            self.by_length.insert((older.end - older.start, older.start));
        }
    }

    #[inline]
    fn remove(&mut self, span: Range<u64>) {
        if span == self.latest {
            self.latest = 0..0;
        } else {
            self.end_by_start.remove(&span.start);
            self.by_length.remove(&(span.end - span.start, span.start));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same answer from a plain map of which units are free.
    fn best_fit(free: &[bool], length: u64) -> Option<Range<u64>> {
        let mut start = 0;
        let runs = free.chunk_by(PartialEq::eq).filter_map(|run| {
            let span = start..start + run.len() as u64;
            start = span.end;
            (run[0] && span.end - span.start >= length).then_some(span)
        });
        runs.min_by_key(|span| span.end - span.start)
    }

    #[test]
    fn every_fit_is_the_best_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut spans, mut free, mut taken) = (Spans::default(), [true; 200], Vec::new());
        spans.insert(0..200);
        for _ in 0..20_000 {
            let length = random.u64(1..20);
            assert_eq!(spans.best_fit(length), best_fit(&free, length));
            if let Some(span) = spans.best_fit(length).filter(|_| random.bool()) {
                free[span.start as usize..][..length as usize].fill(false);
                taken.push(span.start..span.start + length);
                spans.take(span, length);
            } else if !taken.is_empty() && random.u8(..4) > 0 {
                let freed = taken.swap_remove(random.usize(..taken.len()));
                free[freed.start as usize..freed.end as usize].fill(true);
                let joined = spans.join(freed);
                spans.insert(joined);
            }
        }
    }
}
