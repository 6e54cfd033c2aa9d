//! The identity and order of the spoofed devices. Programs match devices across CUDA, NVML and
//! OpenCL, so all three must agree.

use std::cmp::Reverse;

use crate::device::{Device, Partition, Vendor};
use crate::release::CudaVersion;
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

/// The first driver to show a process several MIG slices: 570, by NVIDIA's MIG user guide.
pub const SEVERAL_SLICES: CudaVersion = CudaVersion { major: 12, minor: 8 };

/// How CUDA numbers the cards. NVML always goes by the bus, which is the target's own order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    FastestFirst,
    Bus,
}

impl Order {
    pub const VARIABLE: &str = "CUDA_DEVICE_ORDER";

    pub fn named(value: Option<&str>) -> Self {
        if value == Some("PCI_BUS_ID") { Self::Bus } else { Self::FastestFirst }
    }
}

/// All the NVIDIA devices. NVIDIA does not publish how it finds the fastest, so cores times the
/// clock stands in for that.
pub fn ordered(devices: &[Device], order: Order) -> Vec<DeviceIndex> {
    let nvidia = |index: &DeviceIndex| devices[index.position()].vendor == Vendor::Nvidia;
    let mut all: Vec<_> = DeviceIndex::all(devices.len()).filter(nvidia).collect();
    if order == Order::FastestFirst {
        all.sort_by_key(|index| {
            let device = &devices[index.position()];
            Reverse(device.cores().saturating_mul(device.hardware.clock_mhz.into()))
        });
    }
    all
}

/// A machine has one driver, so the oldest that any of its devices states holds for all.
pub fn cuda_version(devices: &[Device]) -> Option<CudaVersion> {
    devices.iter().filter_map(|device| device.cuda_version).min()
}

/// The devices that CUDA offers a process, in the order in which it numbers them.
#[derive(Debug, PartialEq, Eq)]
pub struct VisibleDevices {
    pub devices: Vec<DeviceIndex>,
    /// Whether every entry of the list named one of the target's devices.
    pub understood: bool,
    /// How many more devices a driver would show if it could show several MIG slices.
    pub hidden: usize,
}

/// `list` is `CUDA_VISIBLE_DEVICES`. If it has a MIG slice, an older driver shows that slice alone.
pub fn visible(devices: &[Device], list: Option<&str>, order: Order) -> VisibleDevices {
    let all = ordered(devices, order);
    let (mut shown, understood) = list.map_or((all.clone(), true), |list| listed(&all, list));
    let wanted = shown.len();
    let is_slice = |index: &DeviceIndex| devices[index.position()].partition == Partition::Mig;
    if cuda_version(devices).is_some_and(|version| version < SEVERAL_SLICES)
        && let Some(slice) = shown.iter().copied().find(is_slice)
    {
        shown = vec![slice];
    }
    VisibleDevices { hidden: wanted - shown.len(), devices: shown, understood }
}

/// Reads the list as the driver does: positions or UUID prefixes, up to the first entry that names
/// nothing. If a device is named twice, no device is shown.
fn listed(all: &[DeviceIndex], list: &str) -> (Vec<DeviceIndex>, bool) {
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
    (devices, understood)
}
