//! Where a posed device sits. CUDA, NVML and OpenCL must agree, since programs match them up.

use crate::device::{Device, Vendor};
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

/// The devices that CUDA offers a process, in the order in which it numbers them.
#[derive(Debug, PartialEq, Eq)]
pub struct Visible {
    pub devices: Vec<DeviceIndex>,
    /// Whether every entry of the list named one of the target's devices.
    pub understood: bool,
}

/// Reads `CUDA_VISIBLE_DEVICES` as the driver does: positions or UUID prefixes, up to the first
/// entry that names nothing. A device that is named twice leaves none.
pub fn visible(devices: &[Device], list: Option<&str>) -> Visible {
    let nvidia = |index: &DeviceIndex| devices[index.position()].vendor == Vendor::Nvidia;
    let all: Vec<_> = DeviceIndex::all(devices.len()).filter(nvidia).collect();
    let Some(list) = list else {
        return Visible { devices: all, understood: true };
    };
    let find = |entry: &str| match entry.strip_prefix("GPU-").or(entry.strip_prefix("MIG-")) {
        Some(prefix) => {
            let prefix = prefix.replace('-', "").to_lowercase();
            let digits =
                |&index: &DeviceIndex| format!("{:032x}", u128::from_be_bytes(uuid(index)));
            let mut matching = all.iter().filter(|index| digits(index).starts_with(&prefix));
            matching.next().filter(|_| matching.next().is_none()).copied()
        }
        None => all.get(entry.parse::<usize>().ok()?).copied(),
    };
    let entries: Vec<_> = list.split_terminator(',').map(str::trim).collect();
    let mut devices: Vec<_> = entries.iter().map_while(|entry| find(entry)).collect();
    let understood = devices.len() == entries.len();
    if (1..devices.len()).any(|at| devices[..at].contains(&devices[at])) {
        devices.clear();
    }
    Visible { devices, understood }
}
