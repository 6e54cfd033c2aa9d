//! <https://github.com/pytorch/pytorch/issues/112377>: a second fault, met while an out-of-memory
//! message is written, hides the first.

use std::ffi::CStr;

use anyhow::{Context as _, Result};
use cudarc::driver::sys::cuDeviceGetPCIBusId;
use nvml_wrapper::Nvml;
use tightfit_kernels::cuda::checked;

use crate::driver::{Context, GIB};

const TENSOR: usize = 21 * GIB;

pub fn run() -> Result<()> {
    let context = Context::open()?;
    let Err(refusal) = context.allocate(TENSOR) else { return Ok(()) };
    let mut bus = [0u8; 32];
    // SAFETY: the driver writes no more than the length that it is given.
    let found =
        unsafe { cuDeviceGetPCIBusId(bus.as_mut_ptr().cast(), bus.len() as i32, context.device.0) };
    checked("cuDeviceGetPCIBusId", found.result())?;
    let nvml = Nvml::init()?;
    let device = nvml.device_by_pci_bus_id(CStr::from_bytes_until_nul(&bus)?.to_str()?)?;
    let processes = device
        .running_compute_processes()
        .context("internal assertion failed: the process list")?;
    Err(refusal.context(format!("out of memory; processes on the GPU: {}", processes.len())))
}
