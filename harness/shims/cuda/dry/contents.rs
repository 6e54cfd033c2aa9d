//! What one buffer of a dry device holds: which bytes are known, and who could have written the
//! rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use tightfit_client::pieces::{PieceMap, Suffix};
use tightfit_client::upload::{Upload, may_look_at, repeated_word};
use tightfit_cuda_abi::Address;

use crate::kernel_name::{KernelName, LastWriter};

/// What a range holds, from its first byte on.
#[derive(Clone)]
pub enum Content {
    /// An upload, from this offset.
    Bytes(Arc<Upload>, usize),
    Pattern([u8; 4]),
    /// Unknown bytes, with the kernel or library call that could have written them.
    Unknown(Option<&'static KernelName>),
}

/// A size, and what that many bytes hold.
pub type Piece = (usize, Content);

#[derive(Default)]
pub struct Contents {
    pieces: PieceMap<Content>,
    /// If set, the bytes outside every piece are unknown, because of this writer. Otherwise they
    /// are zeros.
    rest: Option<Arc<LastWriter>>,
}

/// What a dry run knows about a region.
#[derive(Default)]
pub struct BufferState {
    /// Unused for memory that the host reads in place, whose bytes are real.
    pub contents: Contents,
    /// The targets of the pointers that were stored here. They are kept after the bytes become
    /// unknown, because a kernel seldom changes a table of pointers.
    pub links: BTreeSet<Address>,
    /// Shared with every buffer that a pointer to this one leads to.
    pub writer: Arc<LastWriter>,
    /// For memory that the host reads in place: the launches that reached it since the last wait.
    pub unwaited: u8,
    /// The process's count of page faults when this buffer's pages were last replaced.
    pub faults: Option<u64>,
}

impl Content {
    /// What a copy from the host leaves in a buffer. `None` if it is too large even to read.
    pub fn of_upload(bytes: &[u8]) -> Option<Self> {
        if !may_look_at(bytes.len()) {
            return None;
        }
        Some(match repeated_word(bytes) {
            Some(word) => Self::Pattern(word),
            None => Upload::keep(bytes).map_or(Self::Unknown(None), |it| Self::Bytes(it.into(), 0)),
        })
    }
}

impl Suffix for Content {
    fn after(&self, count: usize) -> Self {
        let mut content = self.clone();
        match &mut content {
            Self::Bytes(_, offset) => *offset += count,
            Self::Pattern(pattern) => pattern.rotate_left(count % 4),
            Self::Unknown(_) => {}
        }
        content
    }
}

impl Contents {
    /// The kernel that could have written the bytes that no copy has replaced since.
    pub fn writer(&self) -> Option<Arc<LastWriter>> {
        self.rest.clone()
    }

    /// Makes every byte unknown.
    pub fn make_unknown(&mut self, writer: &Arc<LastWriter>) {
        self.pieces.clear();
        if !self.rest.as_ref().is_some_and(|rest| Arc::ptr_eq(rest, writer)) {
            self.rest = Some(writer.clone());
        }
    }

    pub fn write(&mut self, start: Address, piece: Piece) {
        self.pieces.write(start, piece);
    }

    /// Adds the pieces that make up a range, in order.
    pub fn read(&self, start: Address, size: usize, found: &mut Vec<Piece>) {
        let rest = match &self.rest {
            Some(writer) => Content::Unknown(writer.get()),
            None => Content::Pattern([0; 4]),
        };
        self.pieces.read(start..start + size, &rest, found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    /// `None` is an unknown byte.
    fn spell(pieces: &[Piece]) -> Vec<Option<u8>> {
        let byte = |content: &Content, at: usize| match content {
            Content::Bytes(upload, offset) => Some(upload.bytes()[offset + at]),
            Content::Pattern(pattern) => Some(pattern[at % 4]),
            Content::Unknown(_) => None,
        };
        pieces.iter().flat_map(|(size, content)| (0..*size).map(|at| byte(content, at))).collect()
    }

    #[test]
    fn any_writes_read_back_as_from_plain_memory() {
        const SIZE: usize = 200;
        let mut state = 7_u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        let (mut contents, mut plain) = (Contents::default(), [Some(0); SIZE]);
        for _ in 0..5000 {
            let size = 1 + below(60);
            let (mut to, from) = (below(SIZE - size), below(SIZE - size));
            match below(31) {
                0..10 => {
                    let bytes: Vec<_> = (0..size).map(|_| below(256) as u8).collect();
                    for at in 0..size {
                        plain[to + at] = Some(bytes[at]);
                    }
                    contents.write(to, (size, Content::of_upload(&bytes).expect("it is small")));
                }
                10..20 => {
                    let pattern = [0; 4].map(|_: u8| below(256) as u8);
                    for at in 0..size {
                        plain[to + at] = Some(pattern[at % 4]);
                    }
                    contents.write(to, (size, Content::Pattern(pattern)));
                }
                20..30 => {
                    plain.copy_within(from..from + size, to);
                    let mut pieces = Vec::new();
                    contents.read(from, size, &mut pieces);
                    for piece in pieces {
                        to += piece.0;
                        contents.write(to - piece.0, piece);
                    }
                }
                _ => {
                    plain.fill(None);
                    contents.make_unknown(&Arc::default());
                }
            }
            let mut pieces = Vec::new();
            contents.read(from, SIZE - from, &mut pieces);
            assert_eq!(spell(&pieces), plain[from..]);
        }
    }
}
