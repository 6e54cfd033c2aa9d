//! How many of a kernel's blocks an SM runs at once. The rules are the model's.

use tightfit_cuda_abi::{INVALID_VALUE, Ptr, Raw, SharedSizer};
use tightfit_model::occupancy::fullest_block;
use tightfit_model::{Bytes, Device};

use crate::code::{DryFunction, device_in_use, given};
use crate::{initialised, require};

fn blocks_per_sm(
    function: &DryFunction,
    device: &Device,
    threads: u32,
    dynamic_shared: u64,
) -> u32 {
    if dynamic_shared > function.most_dynamic_shared().into() {
        return 0;
    }
    let shared = function.code.static_shared_memory + Bytes(dynamic_shared);
    device.blocks_per_sm(function.block, threads, shared)
}

exports! {
    after initialised;

    cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    (blocks: Ptr<u32>, function: Raw, threads: i32, shared: u64) {
        require(threads > 0, INVALID_VALUE)?;
        blocks.set(blocks_per_sm(given(function)?, device_in_use()?, threads as u32, shared))
    }

    cuOccupancyAvailableDynamicSMemPerBlock(out: Ptr<u64>, function: Raw, blocks: u32, threads: i32) {
        let (function, device) = (given(function)?, device_in_use()?);
        require(threads > 0, INVALID_VALUE)?;
        let most = blocks_per_sm(function, device, threads as u32, 0);
        require((1..=most).contains(&blocks), INVALID_VALUE)?;
        let left = device.shared_for_each_of(blocks) - function.code.static_shared_memory;
        out.set(left.0.min(function.most_dynamic_shared().into()))
    }

    cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags
    (grid: Ptr<u32>, block: Ptr<u32>, function: Raw, sizer: SharedSizer, shared: u64, limit: i32) {
        let (function, device) = (given(function)?, device_in_use()?);
        let most = function.block.most_threads();
        let limit = if limit > 0 { most.min(limit as u32) } else { most };
        let (threads, blocks) = fullest_block(limit, |threads| {
            blocks_per_sm(function, device, threads, sizer.map_or(shared, |it| it(threads as i32)))
        });
        block.set(threads)?;
        grid.set(blocks * device.sm_count)
    }
}
