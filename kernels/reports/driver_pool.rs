//! <https://github.com/QuantumSavory/QuantumClifford.jl/issues/164>: what the driver's pool keeps is
//! not reported free.

use anyhow::{Result, ensure};
use cudarc::driver::result::{device, mem_pool};
use cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use tightfit_kernels::cuda::checked;

use crate::driver::{Context, GIB, MIB};

const ARRAY: usize = 5 * GIB / 2;

#[derive(clap::Args)]
pub struct Options {
    /// Trim the pool before free memory is read
    #[arg(long)]
    trim: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    let mut threshold = u64::MAX;
    // SAFETY: the device and its pool are the driver's own, and this attribute is a `u64`.
    let pool = unsafe {
        let pool =
            checked("cuDeviceGetDefaultMemPool", device::get_default_mem_pool(context.device.0))?;
        let set = mem_pool::set_attribute(
            pool,
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut threshold).cast(),
        );
        checked("cuMemPoolSetAttribute", set)?;
        pool
    };
    context.allocate_async(ARRAY)?;
    context.allocate_async(ARRAY)?.free()?;
    context.synchronize()?;
    if options.trim {
        // SAFETY: the pool is the driver's own.
        checked("cuMemPoolTrimTo", unsafe { mem_pool::trim_to(pool, 0) })?;
    }
    let free = context.free_memory()?;
    ensure!(
        free >= ARRAY,
        "the next array needs {} MiB, and {} MiB are free",
        ARRAY / MIB,
        free / MIB
    );
    context.allocate(ARRAY).map(drop)
}
