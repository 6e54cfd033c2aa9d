//! <https://github.com/ggml-org/llama.cpp/issues/29142>: address space runs out, with memory to spare.

use anyhow::{Result, ensure};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;
use cudarc::driver::sys::cuMemAddressReserve;
use tightfit_kernels::cuda::checked;

use crate::driver::{Context, GIB};

const POOL: usize = 32 * GIB;

#[derive(clap::Args)]
pub struct Options {
    /// Serve an image too, whose encoder has a pool of its own
    #[arg(long)]
    image: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    let supported =
        context.device.attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED)?;
    ensure!(supported == 1, "the device has no virtual memory management");
    for request in ["text"].into_iter().chain(options.image.then_some("image")) {
        let mut address = 0;
        // SAFETY: the driver writes one address there, and nothing is mapped at it.
        let reserved = unsafe { cuMemAddressReserve(&mut address, POOL, 0, 0, 0) };
        checked("cuMemAddressReserve", reserved.result())?;
        println!("served the {request} request with {} GiB free", context.free_memory()? / GIB);
    }
    context.allocate(GIB)?.free()
}
