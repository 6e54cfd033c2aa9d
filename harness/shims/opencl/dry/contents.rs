//! What a buffer's bytes can hold in a dry run. Only what the host has uploaded costs memory.

use std::sync::Arc;

use tightfit_client::pieces::Suffix;
use tightfit_client::upload::{self, Upload};

/// What a range holds, from its first byte on.
#[derive(Clone)]
pub enum ClContent {
    /// An upload, from this offset.
    Bytes(Arc<Upload>, usize),
    /// A pattern over and over, from this offset in it.
    Pattern(Arc<[u8]>, usize),
    /// The bytes at this address, in the host's memory that the buffer is made of.
    InPlace(usize),
    /// Unknown bytes, with the kernel that could have written them. `None` is an upload that was
    /// not kept.
    Unknown(Option<Arc<str>>),
}

/// A size, and what that many bytes hold.
pub type ClPiece = (usize, ClContent);

impl ClContent {
    pub fn zeros() -> Self {
        Self::Pattern([0].into(), 0)
    }

    pub fn of_upload(bytes: &[u8]) -> Self {
        if !upload::may_look_at(bytes.len()) {
            return Self::Unknown(None);
        }
        match upload::repeated_word(bytes) {
            Some(word) => Self::Pattern(word.into(), 0),
            None => {
                Upload::keep(bytes).map_or(Self::Unknown(None), |it| Self::Bytes(Arc::new(it), 0))
            }
        }
    }
}

impl Suffix for ClContent {
    fn after(&self, count: usize) -> Self {
        let mut content = self.clone();
        match &mut content {
            Self::Bytes(_, at) | Self::Pattern(_, at) | Self::InPlace(at) => *at += count,
            Self::Unknown(_) => {}
        }
        content
    }
}
