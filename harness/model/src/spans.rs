//! Free stretches of an address range, handed out by best fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Debug, Default)]
pub(crate) struct Spans {
    end_by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl Spans {
    /// The shortest free span that holds `length`; the lowest of equals.
    pub fn best_fit(&self, length: u64) -> Option<Range<u64>> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        Some(start..start + found)
    }

    /// Takes `length` from the front of a span that `best_fit` returned.
    pub fn take(&mut self, span: Range<u64>, length: u64) {
        self.remove(span.clone());
        self.insert(span.start + length..span.end);
    }

    /// Removes the free spans that touch `freed`, and returns all three as one.
    /// The caller inserts the result, or drops it.
    pub fn join(&mut self, freed: Range<u64>) -> Range<u64> {
        let mut joined = freed.clone();
        if let Some(&end) = self.end_by_start.get(&freed.end) {
            self.remove(freed.end..end);
            joined.end = end;
        }
        let before = self.end_by_start.range(..freed.start).next_back();
        if let Some((&start, _)) = before.filter(|&(_, &end)| end == freed.start) {
            self.remove(start..freed.start);
            joined.start = start;
        }
        joined
    }

    pub fn insert(&mut self, span: Range<u64>) {
        if !span.is_empty() {
            self.end_by_start.insert(span.start, span.end);
            self.by_length.insert((span.end - span.start, span.start));
        }
    }

    fn remove(&mut self, span: Range<u64>) {
        self.end_by_start.remove(&span.start);
        self.by_length.remove(&(span.end - span.start, span.start));
    }
}
