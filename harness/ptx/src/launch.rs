//! What the caller gives a launch, and what it gets back.

use crate::Region;

/// What a launch needs from its caller. Any of the launch's host threads may call these methods.
pub trait Host: Sync {
    /// The region that holds `address`. The engine caches it until the launch ends.
    fn region(&self, address: u64) -> Option<Region<'_>>;

    /// Implements a kernel's `malloc`. Returns an address that is a multiple of 16, or zero.
    fn malloc(&self, _size: u64) -> u64 {
        0
    }

    /// Implements a kernel's `free`. Returns whether the address came from `malloc`.
    fn free(&self, _address: u64) -> bool {
        false
    }

    /// Receives the text of one `printf`.
    fn print(&self, _text: &[u8]) {}

    /// Polled every few milliseconds.
    fn should_stop(&self) -> bool {
        false
    }

    /// Called repeatedly while the kernel seems to be waiting for a write from outside the launch.
    fn waiting(&self) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// Laid out as [`crate::LinkedProgram::parameters`] says.
    pub parameters: &'a [u8],
    /// The address of each of [`crate::LinkedProgram::variables`].
    pub variables: &'a [u64],
    /// Whether all blocks are resident at once, and may synchronise.
    pub cooperative: bool,
    /// The value of `%nsmid`. It also limits how many waiting blocks can be resident.
    pub multiprocessors: u32,
    /// The most host threads to use. Zero means one for each core.
    pub threads: usize,
    /// The widest host vectors to use. Results do not depend on this.
    pub vector_bits: u32,
}

impl Default for Launch<'_> {
    fn default() -> Self {
        Self {
            grid: [1; 3],
            block: [1; 3],
            dynamic_shared: 0,
            parameters: &[],
            variables: &[],
            cooperative: false,
            multiprocessors: 1,
            threads: 0,
            vector_bits: 512,
        }
    }
}

/// Counts of undefined behaviour that the launch continued through. A GPU may behave differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UndefinedResult {
    /// Shuffles that read from a lane which did not take part. They got zero.
    pub absent_lane_reads: u64,
    /// Warp-wide instructions that ran without some lanes of their mask, which could never arrive.
    pub unmet_lanes: u64,
}
