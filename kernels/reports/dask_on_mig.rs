//! <https://github.com/rapidsai/dask-cuda/issues/583>: in a container, NVML will not describe the
//! card that a slice is on.

use anyhow::{Context, Result};
use nvml_wrapper::Nvml;

use crate::driver;

#[derive(clap::Args)]
pub struct Options {
    /// Ask the slice's own handle, in place of its parent's
    #[arg(long)]
    ask_slice: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let nvml = Nvml::init()?;
    let parent = nvml.device_by_index(0)?;
    let device = if options.ask_slice { parent.mig_device_by_index(0)? } else { parent };
    let memory = device.memory_info().context("nvmlDeviceGetMemoryInfo")?;
    println!("total memory: {} MiB", memory.total >> 20);
    driver::Context::open()?.allocate(driver::MIB)?.free()
}
