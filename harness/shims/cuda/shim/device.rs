//! Which of the target's devices an ordinal means.

use std::sync::OnceLock;

use tightfit_client::run;
use tightfit_cuda_abi::{self as cuda_abi, Code, Ordinal, ask};
use tightfit_model::{Device, DeviceIndex, identity};

use crate::driver;
use crate::hook::{on_gpu, posing};

fn devices() -> &'static [Device] {
    run().map_or(&[], |run| &run.setup.target.devices)
}

pub fn target(device: DeviceIndex) -> &'static Device {
    &devices()[device.position()]
}

/// The devices that the process should see. On a GPU, a `CUDA_VISIBLE_DEVICES` that does not fit
/// the target is there to choose among the host's cards, which then take the targets in order.
pub fn wanted() -> identity::Visible {
    let mut visible = cuda_abi::visible(devices());
    if on_gpu() && !visible.understood {
        visible.devices = identity::visible(devices(), None).devices;
    }
    visible
}

/// The target's device at each ordinal, fixed once the driver has started.
pub fn visible() -> Result<&'static [DeviceIndex], Code> {
    static VISIBLE: OnceLock<Vec<DeviceIndex>> = OnceLock::new();
    let count = ask(driver::cuDeviceGetCount)? as usize;
    Ok(VISIBLE.get_or_init(|| {
        let mut devices = wanted().devices;
        match devices.last() {
            // The host's driver is to answer, so none of its cards is hidden.
            Some(&last) if !posing() => devices.resize(count, last),
            _ => devices.truncate(count),
        }
        devices
    }))
}

/// Fails as the driver would before `cuInit`, or for an ordinal that names nothing.
pub fn index(ordinal: Ordinal) -> Result<DeviceIndex, Code> {
    cuda_abi::pick(visible()?, ordinal)
}

pub fn host_attribute(which: u32, ordinal: Ordinal) -> Result<u32, Code> {
    Ok(ask(|value| driver::cuDeviceGetAttribute(value, which, ordinal))? as u32)
}
