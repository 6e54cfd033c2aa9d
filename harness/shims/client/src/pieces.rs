//! The contents of a dry buffer as a map of ranges, so that no size of buffer costs host memory.

use std::collections::BTreeMap;
use std::ops::Range;

/// A description of what some bytes hold, which can be cut anywhere.
pub trait Suffix: Clone {
    /// The same content without its first `count` bytes.
    fn after(&self, count: usize) -> Self;
}

/// Each piece is a size and its content, keyed by its start. Pieces never overlap.
pub struct PieceMap<C>(BTreeMap<usize, (usize, C)>);

impl<C> Default for PieceMap<C> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<C: Suffix> PieceMap<C> {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn write(&mut self, start: usize, piece: (usize, C)) {
        let end = start + piece.0;
        if start == end {
            return;
        }
        self.split(start);
        self.split(end);
        while let Some((&covered, _)) = self.0.range(start..end).next() {
            self.0.remove(&covered);
        }
        self.0.insert(start, piece);
    }

    /// Adds the pieces that make up a range to `found`, in order. Bytes in no piece hold `gap`.
    pub fn read(&self, range: Range<usize>, gap: &C, found: &mut Vec<(usize, C)>) {
        let Range { start, end } = range;
        let first = self.0.range(..=start).next_back().map_or(start, |(&first, _)| first);
        let mut done = start;
        for (&at, (size, content)) in self.0.range(first..end) {
            let (from, to) = (at.max(start), (at + size).min(end));
            if from < to {
                if done < from {
                    found.push((from - done, gap.clone()));
                }
                found.push((to - from, content.after(from - at)));
                done = to;
            }
        }
        if done < end {
            found.push((end - done, gap.clone()));
        }
    }

    fn split(&mut self, at: usize) {
        if let Some((&start, (size, content))) = self.0.range_mut(..at).next_back()
            && start + *size > at
        {
            let rest = (start + *size - at, content.after(at - start));
            *size = at - start;
            self.0.insert(at, rest);
        }
    }
}
