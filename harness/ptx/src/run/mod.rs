//! Runs a grid.
//!
//! Each host thread (`worker`) takes one `block` at a time, and gives its warps turns. A `warp`
//! keeps a `frame` for each call, and in each frame a list of paths: lanes that are at the same
//! instruction. `execute` runs the path with the lowest address. Nothing needs a stack of the
//! host's, so any lane can wait for any other.

mod access;
mod arithmetic;
mod block;
mod calls;
mod collective;
mod execute;
mod frame;
mod grid;
mod memory;
mod printf;
mod service;
mod step;
mod waiting;
mod warp;
mod worker;

pub use grid::launch;

use crate::Fault;

/// A fault, and the lane of the running warp that caused it.
pub struct LaneFault {
    pub fault: Fault,
    pub lane: usize,
}

/// It is boxed so that success is cheap.
type LaneResult<T = ()> = Result<T, Box<LaneFault>>;

impl Fault {
    #[cold]
    fn in_lane(self, lane: usize) -> Box<LaneFault> {
        Box::new(LaneFault { fault: self, lane })
    }
}

#[inline(always)]
fn first_lane(mask: u32) -> usize {
    mask.trailing_zeros() as usize % 32
}

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}
