//! Tells a probe from a shortage. A program that measures free memory takes pieces of one size until
//! it is refused, gives them all back unused, and goes on.

use std::collections::HashSet;

use tightfit_model::{Bytes, Handle, Request};

/// Fewer are a program's own buffers, such as a source and a destination.
const FEWEST_PIECES: usize = 4;

/// One process's latest run of equal allocations.
#[derive(Default)]
pub(super) struct Streak {
    size: Bytes,
    live: HashSet<Handle>,
    /// The number of the refusal that ended it.
    refusal: Option<u64>,
}

impl Streak {
    /// The process has done something other than free memory. Gives the number of the refusal that
    /// this shows to have been a probe's.
    pub fn go_on(&mut self) -> Option<u64> {
        self.refusal.take_if(|_| self.live.is_empty())
    }

    /// `refusal` is the request's number among the refusals, if it was refused for want of room
    /// and no kernel was to use it.
    /// Gives the number of an earlier one, once that has turned out to be a probe's.
    pub fn follow(&mut self, request: &Request, refusal: Option<u64>) -> Option<u64> {
        let piece = match *request {
            Request::Free { id } => {
                self.live.remove(&id);
                return None;
            }
            Request::Allocate { id, size, .. }
            | Request::CreateBuffer { id, size, .. }
            | Request::UseBuffer { id, size, .. }
            | Request::PoolAllocate { id, size, .. }
            | Request::AllocateShared { id, size, .. } => Some((id, size)),
            // Virtual memory comes in equal pieces that make one buffer, and go back if that fails.
            Request::Launch { .. }
            | Request::CreateContext { .. }
            | Request::CreatePhysical { .. } => None,
            _ => return None,
        };
        let (probe, ended) = (self.go_on(), self.refusal.take());
        if probe.or(ended).is_some() || piece.is_none_or(|(_, size)| size != self.size) {
            self.live.clear();
        }
        if let Some((id, size)) = piece {
            self.size = size;
            match refusal {
                None => drop(self.live.insert(id)),
                Some(_) => self.refusal = refusal.filter(|_| self.live.len() >= FEWEST_PIECES),
            }
        }
        probe
    }
}
