//! Today's ec-gpu-gen on CUDA. All but the loading of the kernels is the OpenCL program's source.

#[path = "../../filecoin/ec_gpu_gen.rs"]
mod ec_gpu_gen;
#[path = "../../src/job.rs"]
mod job;
#[path = "../../src/upstream_log.rs"]
#[expect(dead_code, reason = "there is no fall back to look for")]
mod upstream_log;

use ::ec_gpu_gen::rust_gpu_tools::{Program, cuda};
use anyhow::Context;

fn main() -> anyhow::Result<()> {
    ec_gpu_gen::main(|device, _| {
        let device = device.cuda_device().context("not a CUDA device")?;
        let fatbin = include_bytes!(env!("_EC_GPU_CUDA_KERNEL_FATBIN"));
        Ok(Program::Cuda(cuda::Program::from_bytes(device, fatbin)?))
    })
}
