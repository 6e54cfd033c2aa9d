//! <https://github.com/AcademySoftwareFoundation/openvdb/issues/2255>: a vGPU has no memory pools.

use anyhow::Result;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;

use crate::driver::{Context, MIB};

#[derive(clap::Args)]
pub struct Options {
    /// Use a plain allocation where the attribute says that there are no pools, as the fix does
    #[arg(long)]
    fall_back: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    let supported = context.device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
    println!("memory pools supported: {supported}");
    if options.fall_back && supported == 0 {
        context.allocate(MIB)?.free()
    } else {
        context.allocate_async(MIB)?.free()
    }
}
