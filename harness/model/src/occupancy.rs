//! How many threads a kernel's block can have, and how many blocks an SM runs at once. The rules
//! are those of the toolkit's `cuda_occupancy.h`, with the default split of shared memory and
//! cache.

use crate::constants::Constant;
use crate::device::Device;
use crate::module_code::Version;
use crate::release::ComputeCapability;
use crate::units::Bytes;

pub const WARP: u32 = 32;
pub const THREADS_PER_BLOCK: u32 = 1024;

/// The registers of an SM, which is also the most that one block may use.
const REGISTERS: u32 = 64 << 10;
/// The unit in which a warp is given registers.
const REGISTER_UNIT: u32 = 256;
/// An SM's registers are split evenly among its schedulers. Only 6.0 has two.
const SCHEDULERS: u32 = 4;

wire_struct! {
    /// The limits that a kernel's code puts on its blocks. Traces store them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct BlockNeeds {
        /// The registers of each thread. They are unknown for PTX until it is compiled.
        pub registers: Option<u32>,
        /// The most threads that it was compiled for, as by `__launch_bounds__`.
        pub launch_bound: Option<u32>,
    }
}

impl BlockNeeds {
    /// The needs of the version that the target runs.
    pub fn choose(all: &[(Version, Self)], target: ComputeCapability) -> Self {
        let chosen = all.iter().max_by_key(|(version, _)| version.rank(target));
        chosen.map(|&(_, needs)| needs).unwrap_or_default()
    }

    /// How many warps have room in the registers of an SM with this many schedulers.
    fn warps(self, schedulers: u32) -> u32 {
        let per_warp = self.registers.unwrap_or(0).clamp(1, REGISTERS) * WARP;
        REGISTERS / schedulers / per_warp.next_multiple_of(REGISTER_UNIT) * schedulers
    }

    pub fn most_threads_by_registers(self) -> u32 {
        THREADS_PER_BLOCK.min(self.warps(SCHEDULERS) * WARP)
    }

    /// `CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK`.
    pub fn most_threads(self) -> u32 {
        self.most_threads_by_registers().min(self.launch_bound.unwrap_or(u32::MAX))
    }
}

impl Device {
    pub fn shared_per_sm(&self) -> Bytes {
        let one_block = self.shared_memory + self.constants[Constant::ReservedShared];
        one_block.max(self.constants[Constant::SharedPerSm])
    }

    fn shared_unit(&self) -> Bytes {
        Bytes(if self.compute_capability.major < 8 { 256 } else { 128 })
    }

    /// `shared` is a block's static and dynamic shared memory.
    pub fn blocks_per_sm(&self, needs: BlockNeeds, threads: u32, shared: Bytes) -> u32 {
        if threads > needs.most_threads_by_registers() || shared > self.shared_memory {
            return 0;
        }
        let schedulers = match self.compute_capability {
            ComputeCapability { major: 6, minor: 0 } => 2,
            _ => SCHEDULERS,
        };
        let warps = needs.warps(schedulers).min(self.threads_per_sm / WARP);
        let by_warps = warps / threads.max(1).div_ceil(WARP);
        let taken =
            (shared + self.constants[Constant::ReservedShared]).round_up(self.shared_unit());
        let by_memory = self.shared_per_sm().0 / taken.0.max(1);
        self.constants[Constant::BlocksPerSm].0.min(by_memory).min(by_warps.into()) as u32
    }

    /// How many such blocks the whole device runs at once.
    pub fn resident_blocks(&self, needs: BlockNeeds, threads: u32, shared: Bytes) -> u64 {
        u64::from(self.blocks_per_sm(needs, threads, shared)) * u64::from(self.sm_count)
    }

    /// The most shared memory that each of this many blocks on one SM can have.
    pub fn shared_for_each_of(&self, blocks: u32) -> Bytes {
        let share = Bytes(self.shared_per_sm().0 / u64::from(blocks.max(1)));
        share.round_down(self.shared_unit()) - self.constants[Constant::ReservedShared]
    }
}

/// The largest block, up to `limit`, among those that keep the most threads on an SM, and how many
/// such blocks fit. `blocks` gives that count for any size.
pub fn fullest_block(limit: u32, mut blocks: impl FnMut(u32) -> u32) -> (u32, u32) {
    let sizes = (1..=limit.div_ceil(WARP)).map(|warps| limit.min(warps * WARP));
    let choices = sizes.map(|threads| (threads, blocks(threads))).filter(|&(_, count)| count > 0);
    choices.max_by_key(|&(threads, count)| threads * count).unwrap_or_default()
}
