//! Where a posed device sits. CUDA, NVML and OpenCL must agree, since programs match them up.

use crate::units::DeviceIndex;

/// The same on every run, and different for each of a run's devices.
pub fn uuid(device: DeviceIndex) -> [u8; 16] {
    let mut uuid = *b"tightfit-device\0";
    uuid[15] = device.0 as u8;
    // Programs accept a unique prefix of a UUID, so the devices differ at the front too.
    uuid[0] = device.0 as u8;
    uuid
}

/// The PCI domain, device and function are all 0.
pub fn pci_bus(device: DeviceIndex) -> u32 {
    device.0 + 1
}
