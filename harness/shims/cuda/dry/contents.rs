//! What device memory holds. Small copies are kept, large ones are not, and the rest is zeros.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use tightfit_cuda_abi::Address;

use crate::lock;

/// The largest copy that is kept, and how much is kept in all.
const SMALL: (usize, usize) = (4 << 20, 64 << 20);
/// A size or a count is kept even after small copies have filled their share.
const TINY: (usize, usize) = (4 << 10, 96 << 20);

/// The host's memory is written a page at a time, and only where it changes.
const PAGE: usize = 4096;

#[derive(Clone)]
pub enum Content {
    Bytes(Vec<u8>),
    /// The byte at an address is the one at its remainder by four.
    Pattern([u8; 4]),
    Dropped,
}

#[derive(Clone)]
struct Piece {
    size: usize,
    content: Content,
    /// The `era` in which it was written.
    era: u64,
}

pub struct Contents {
    pieces: BTreeMap<Address, Piece>,
    kept: usize,
    /// Moves on after a kernel was skipped, which may have written anywhere.
    era: u64,
}

static CONTENTS: Mutex<Contents> = Mutex::new(Contents::new());

/// A launch sets only this, so that it takes no lock.
pub static KERNEL_SKIPPED: AtomicBool = AtomicBool::new(false);

pub fn open() -> MutexGuard<'static, Contents> {
    let mut contents = lock(&CONTENTS);
    contents.era += u64::from(KERNEL_SKIPPED.swap(false, Relaxed));
    contents
}

pub fn forget(start: Address, size: usize) {
    lock(&CONTENTS).erase(start, size);
}

/// Leaves alone the pages that are right already, so that untouched memory stays untouched.
pub fn fill_host(bytes: &mut [u8], first: Address, pattern: [u8; 4]) {
    let page: [u8; PAGE] = std::array::from_fn(|at| pattern[(first + at) % 4]);
    for part in bytes.chunks_mut(PAGE).filter(|part| **part != page[..part.len()]) {
        part.copy_from_slice(&page[..part.len()]);
    }
}

impl Contents {
    const fn new() -> Self {
        Self { pieces: BTreeMap::new(), kept: 0, era: 0 }
    }

    pub fn any_kernel_skipped(&self) -> bool {
        self.era > 0
    }

    pub fn has_room_for(&self, size: usize) -> bool {
        [SMALL, TINY].iter().any(|&(largest, total)| size <= largest && self.kept + size <= total)
    }

    pub fn write(&mut self, start: Address, size: usize, content: Content) {
        self.erase(start, size);
        self.insert(start, Piece { size, content, era: self.era });
    }

    /// Returns whether a GPU would have given the same bytes.
    pub fn read(&self, start: Address, into: &mut [u8]) -> bool {
        let (mut done, mut known) = (0, 0);
        for (at, piece) in self.parts(start, into.len()) {
            fill_host(&mut into[done..at], 0, [0; 4]);
            done = at + piece.size;
            match &piece.content {
                Content::Bytes(bytes) => into[at..done].copy_from_slice(bytes),
                Content::Pattern(pattern) => fill_host(&mut into[at..done], start + at, *pattern),
                Content::Dropped => fill_host(&mut into[at..done], 0, [0; 4]),
            }
            if piece.era != self.era || matches!(piece.content, Content::Dropped) {
                known = usize::MAX;
            }
            known = known.saturating_add(piece.size);
        }
        fill_host(&mut into[done..], 0, [0; 4]);
        known == into.len() || known < into.len() && !self.any_kernel_skipped()
    }

    pub fn copy(&mut self, from: Address, to: Address, size: usize) {
        let parts: Vec<_> = self.parts(from, size).collect();
        self.erase(to, size);
        for (at, mut piece) in parts {
            match &mut piece.content {
                Content::Pattern(pattern) => pattern.rotate_right(to.wrapping_sub(from) % 4),
                Content::Bytes(_) if !self.has_room_for(piece.size) => {
                    piece.content = Content::Dropped
                }
                _ => {}
            }
            self.insert(to + at, piece);
        }
    }

    /// The pieces within a range, cut to it, each with its offset in the range.
    fn parts(&self, start: Address, size: usize) -> impl Iterator<Item = (usize, Piece)> {
        let first = self.pieces.range(..=start).next_back().map_or(start, |(&first, _)| first);
        self.pieces.range(first..start + size).filter_map(move |(&at, piece)| {
            let (from, end) = (at.max(start), (at + piece.size).min(start + size));
            let content = match &piece.content {
                _ if from >= end => return None,
                Content::Bytes(bytes) => Content::Bytes(bytes[from - at..end - at].to_vec()),
                other => other.clone(),
            };
            Some((from - start, Piece { size: end - from, content, era: piece.era }))
        })
    }

    fn insert(&mut self, start: Address, piece: Piece) {
        self.kept += piece.kept();
        self.pieces.insert(start, piece);
    }

    fn erase(&mut self, start: Address, size: usize) {
        let end = start.saturating_add(size);
        self.split(start);
        self.split(end);
        let gone = self.pieces.extract_if(start..end, |_, _| true);
        self.kept -= gone.map(|(_, piece)| piece.kept()).sum::<usize>();
    }

    fn split(&mut self, at: Address) {
        let before = self.pieces.range_mut(..at).next_back();
        let Some((&start, piece)) = before.filter(|(start, piece)| *start + piece.size > at) else {
            return;
        };
        let content = match &mut piece.content {
            Content::Bytes(bytes) => {
                let rest = bytes.split_off(at - start);
                bytes.shrink_to_fit();
                Content::Bytes(rest)
            }
            other => other.clone(),
        };
        let rest = Piece { size: start + piece.size - at, content, era: piece.era };
        piece.size = at - start;
        self.pieces.insert(at, rest);
    }
}

impl Piece {
    fn kept(&self) -> usize {
        if let Content::Bytes(_) = self.content { self.size } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_writes_read_back_as_from_plain_memory() {
        const SIZE: usize = 200;
        let mut state = 7_u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        let (mut contents, mut plain) = (Contents::new(), [0_u8; SIZE]);
        for _ in 0..5000 {
            let size = 1 + below(60);
            let (to, from) = (below(SIZE - size), below(SIZE - size));
            match below(4) {
                0 => {
                    plain[to..to + size].fill_with(|| below(256) as u8);
                    contents.write(to, size, Content::Bytes(plain[to..to + size].to_vec()));
                }
                1 => {
                    let pattern = [0; 4].map(|_: u8| below(256) as u8);
                    (to..to + size).for_each(|at| plain[at] = pattern[at % 4]);
                    contents.write(to, size, Content::Pattern(pattern));
                }
                2 => {
                    plain.copy_within(from..from + size, to);
                    contents.copy(from, to, size);
                }
                _ => {
                    plain[to..to + size].fill(0);
                    contents.erase(to, size);
                }
            }
            let mut read = [0xff; SIZE];
            assert!(contents.read(from, &mut read[from..]));
            assert_eq!(read[from..], plain[from..]);
        }
        contents.erase(0, SIZE);
        assert_eq!(contents.kept, 0);
    }
}
