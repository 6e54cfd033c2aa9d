//! Runs a grid.
//!
//! Each host thread (`worker`) takes one `block` at a time, and gives its warps turns. A `warp`
//! keeps a `frame` for each call, and each frame has a list of *paths*: sets of lanes that are at
//! the same instruction. `execute` runs the path with the lowest address. No state is kept on the
//! host's stack, so any lane can be suspended to wait for any other.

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

use crate::KernelFault;

/// A fault, and the lane of the running warp that caused it.
pub struct LaneFault {
    pub fault: KernelFault,
    pub lane: usize,
}

/// The fault is boxed to keep the successful case small and cheap.
type LaneResult<T = ()> = Result<T, Box<LaneFault>>;

impl KernelFault {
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
