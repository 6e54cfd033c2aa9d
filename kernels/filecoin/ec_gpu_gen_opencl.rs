//! Today's ec-gpu-gen on OpenCL.

mod ec_gpu_gen;

use ::ec_gpu_gen::SourceBuilder;
use ::ec_gpu_gen::rust_gpu_tools::{Program, opencl};
use anyhow::Context;
use blstrs::{Fp, G1Affine, Scalar};
use tightfit_kernels::job::{self, Operation};
use tightfit_kernels::upstream_log;

fn main() -> anyhow::Result<()> {
    ec_gpu_gen::main(|device, operation| {
        // Only the kernel in use, since compiling is most of a small run's time.
        let source = match operation {
            Operation::Fft => SourceBuilder::new().add_fft::<Scalar>(),
            Operation::Multiexp => SourceBuilder::new().add_multiexp::<G1Affine, Fp>(),
        };
        let device = device.opencl_device().context("not an OpenCL device")?;
        let program = opencl::Program::from_opencl(device, &source.build_64_bit_limbs())?;
        Ok(Program::Opencl(program))
    })
}
