//! <https://github.com/NVIDIA-NeMo/RL/pull/2203>: NVML has no figures for memory shared with the CPU.

use anyhow::{Context as _, Result};
use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;

use crate::driver::{Context, GIB};

#[derive(clap::Args)]
pub struct Options {
    /// Ask CUDA where NVML has no answer
    #[arg(long)]
    fall_back: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let nvml = Nvml::init()?;
    let device = nvml.device_by_index(0)?;
    println!("device: {}", device.name()?);
    let free = match device.memory_info() {
        Err(NvmlError::NotSupported) if options.fall_back => Context::open()?.free_memory()?,
        answer => answer.context("nvmlDeviceGetMemoryInfo")?.free.try_into()?,
    };
    println!("free memory: {} GiB", free / GIB);
    Ok(())
}
