//! Which device this is, and finding a device by that.

use tightfit_model::{ComputeCapability, Partition, identity};

use crate::abi::*;
use crate::devices::{Posed, find, posed};
use crate::hook::{Answer, Call, Unanswered};

const NVIDIA_VENDOR_ID: u32 = 0x10de;

/// CUDA calls a slice by its card's name, then `MIG` and its profile.
fn name(posed: Posed) -> &'static str {
    let name = posed.device.api_name.as_str();
    name.split_once(" MIG ").filter(|_| !posed.is_slice).map_or(name, |(card, _)| card)
}

fn uuid(posed: Posed) -> String {
    let mut text = String::from(if posed.is_slice { "MIG" } else { "GPU" });
    for (position, byte) in identity::uuid(posed.index).into_iter().enumerate() {
        let dash = if matches!(position, 0 | 4 | 6 | 8 | 10) { "-" } else { "" };
        text += &format!("{dash}{byte:02x}");
    }
    text
}

fn by_uuid(call: Call, text: &str) -> Result<Posed, Code> {
    find(call, |posed| uuid(posed).eq_ignore_ascii_case(text))
}

fn by_versioned_uuid(call: Call, wanted: Out<Uuid>) -> Result<Posed, Code> {
    const ASCII: u32 = 1;
    const BINARY: u32 = 2;
    wanted.version(1)?;
    let Uuid { kind, value, .. } = wanted.get()?;
    match kind {
        ASCII => by_uuid(call, &String::from_utf8_lossy(&value[..40])),
        BINARY => find(call, |posed| identity::uuid(posed.index) == value[..16]),
        _ => Err(INVALID_ARGUMENT),
    }
}

fn pci_address(posed: Posed) -> PciAddress {
    let bus = identity::pci_bus(posed.index);
    PciAddress { domain: 0, bus, device: 0, device_id: NVIDIA_VENDOR_ID, subsystem_id: 0 }
}

fn bus_id<const N: usize>(posed: Posed, domain: &str) -> [u8; N] {
    characters(&format!("{domain}:{:02X}:00.0", identity::pci_bus(posed.index)))
}

fn pci_info(posed: Posed) -> PciInfo {
    PciInfo { legacy_bus_id: bus_id(posed, "0000"), address: pci_address(posed) }
}

/// From `domain:bus:device.function` in hexadecimal, where the first and last may be left out.
fn by_bus_id(call: Call, text: &str) -> Result<Posed, Code> {
    let hexadecimal = |part| u32::from_str_radix(part, 16).or(Err(INVALID_ARGUMENT));
    let (place, function) = text.split_once('.').unwrap_or((text, "0"));
    let parts = place.split(':').map(hexadecimal).collect::<Result<Vec<_>, _>>()?;
    match (parts.as_slice(), hexadecimal(function)?) {
        (&[0, bus, 0] | &[bus, 0], 0) => find(call, |posed| identity::pci_bus(posed.index) == bus),
        ([_, _] | [_, _, _], _) => Err(NOT_FOUND),
        _ => Err(INVALID_ARGUMENT),
    }
}

/// On a GPU it is the host's, as in CUDA, because programs choose and compile kernels by it.
fn compute_capability(posed: Posed) -> Answer<ComputeCapability> {
    let Some(card) = posed.host_card() else { return Ok(posed.device.compute_capability) };
    let mut found = ComputeCapability::default();
    let (major, minor) = (&raw mut found.major, &raw mut found.minor);
    // SAFETY: the declaration in `nvml.h`.
    match unsafe {
        forward!(nvmlDeviceGetCudaComputeCapability(
            card: DeviceHandle, major: *mut u32, minor: *mut u32
        ))
    } {
        SUCCESS => Ok(found),
        code => Err(Unanswered::Error(code)),
    }
}

/// `nvmlDeviceArchitecture_t`.
fn architecture(ComputeCapability { major, minor }: ComputeCapability) -> u32 {
    match (major, minor) {
        (3, _) => 2,
        (5, _) => 3,
        (6, _) => 4,
        (7, ..5) => 5,
        (7, _) => 6,
        (8, ..9) => 7,
        (8, _) => 8,
        (9, _) => 9,
        (10..=12, _) => 10,
        _ => u32::MAX,
    }
}

/// The single-precision throughput of an SM, in the CUDA programming guide's table.
fn cores_per_sm(ComputeCapability { major, minor }: ComputeCapability) -> u32 {
    match (major, minor) {
        (3, _) => 192,
        (6 | 8, 0) | (7, _) => 64,
        _ => 128,
    }
}

hooks! {
    nvmlDeviceGetName(handle: DeviceHandle, text: Out<u8>, capacity: u32) reads [Name]
        => |call| text.put_text(capacity, name(posed(call, handle)?));

    nvmlDeviceGetUUID(handle: DeviceHandle, text: Out<u8>, capacity: u32)
        => |call| text.put_text(capacity, &uuid(posed(call, handle)?));

    nvmlDeviceGetHandleByUUID(text: Text, handle: Out<DeviceHandle>)
        => |call| handle.put(by_uuid(call, &text.get()?)?.handle());

    nvmlDeviceGetHandleByUUIDV(wanted: Out<Uuid>, handle: Out<DeviceHandle>)
        => |call| handle.put(by_versioned_uuid(call, wanted)?.handle());

    nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2(handle: DeviceHandle, info: Out<PciInfo>)
        => |call| info.put(pci_info(posed(call, handle)?));

    nvmlDeviceGetPciInfo_v3(handle: DeviceHandle, info: Out<PciInfoV3>) => |call| {
        let posed = posed(call, handle)?;
        info.put(PciInfoV3 { legacy: pci_info(posed), bus_id: bus_id(posed, "00000000") })
    };

    nvmlDeviceGetPciInfoExt(handle: DeviceHandle, info: Out<PciInfoExt>) => |call| {
        let (posed, version) = (posed(call, handle)?, info.version(1)?);
        let (address, bus_id) = (pci_address(posed), bus_id(posed, "00000000"));
        // The class of a 3D controller.
        info.put(PciInfoExt { version, address, base_class: 3, sub_class: 2, bus_id })
    };

    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2
        (text: Text, handle: Out<DeviceHandle>)
        => |call| handle.put(by_bus_id(call, &text.get()?)?.handle());

    nvmlDeviceGetCudaComputeCapability(handle: DeviceHandle, major: Out<u32>, minor: Out<u32>)
        reads [ComputeCapability] => |call| {
        let found = compute_capability(posed(call, handle)?)?;
        major.put(found.major).and(minor.put(found.minor))
    };

    nvmlDeviceGetArchitecture(handle: DeviceHandle, number: Out<u32>) reads [ComputeCapability]
        => |call| number.put(architecture(compute_capability(posed(call, handle)?)?));

    nvmlDeviceGetNumGpuCores(handle: DeviceHandle, count: Out<u32>) reads [SmCount] => |call| {
        let device = posed(call, handle)?.device;
        count.put(device.sm_count.saturating_mul(cores_per_sm(device.compute_capability)))
    };

    nvmlDeviceGetVirtualizationMode(handle: DeviceHandle, mode: Out<u32>) => |call| {
        const NONE: u32 = 0;
        const VGPU: u32 = 2;
        let is_virtual = posed(call, handle)?.device.partition == Partition::Vgpu;
        mode.put(if is_virtual { VGPU } else { NONE })
    };
}
