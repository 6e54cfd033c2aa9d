//! A device's name, UUID, PCI address and architecture, and finding a device by them.

use tightfit_model::{ComputeCapability, Partition, identity};
use tightfit_protocol::gauge::uuid_text;

use crate::abi::*;
use crate::devices::{SpoofedDevice, find, leave_to_a_host, spoofed};
use crate::hook::{NvmlCall, SpoofError, SpoofResult};
use crate::host;

const NVIDIA_VENDOR_ID: u32 = 0x10de;

/// A slice's name is its card's name, then `MIG` and its profile. The card has only the first part.
fn name(spoofed: SpoofedDevice) -> &'static str {
    let name = spoofed.device.api_name.as_str();
    name.split_once(" MIG ").filter(|_| !spoofed.is_slice).map_or(name, |(card, _)| card)
}

/// On a GPU, a spoofed slice has the UUID of the host's card, as it does in CUDA.
fn uuid(call: NvmlCall, spoofed: SpoofedDevice) -> SpoofResult<String> {
    if !spoofed.is_slice {
        leave_to_a_host()?;
    }
    let hosts = call.run.setup.host_cards.get(spoofed.number as usize).cloned();
    let digits = hosts.unwrap_or_else(|| uuid_text(identity::uuid(spoofed.index)));
    Ok(format!("{}-{digits}", if spoofed.is_slice { "MIG" } else { "GPU" }))
}

fn by_uuid(call: NvmlCall, text: &str) -> SpoofResult<SpoofedDevice> {
    find(call, |spoofed| uuid(call, spoofed).is_ok_and(|uuid| uuid.eq_ignore_ascii_case(text)))
        .or_else(|code| leave_to_a_host().and(Err(code.into())))
}

fn by_versioned_uuid(call: NvmlCall, wanted: Out<Uuid>) -> SpoofResult<SpoofedDevice> {
    const ASCII: u32 = 1;
    const BINARY: u32 = 2;
    wanted.version(1)?;
    let Uuid { kind, value, .. } = wanted.get()?;
    match (kind, value.first_chunk()) {
        (ASCII, _) => by_uuid(call, &String::from_utf8_lossy(&value[..40])),
        (BINARY, Some(&bytes)) => by_uuid(call, &format!("GPU-{}", uuid_text(bytes))),
        _ => Err(INVALID_ARGUMENT.into()),
    }
}

/// Answers a query of the PCI address. On a GPU it is that of the host's card, for a slice too.
fn locate<T>(
    call: NvmlCall,
    handle: DeviceHandle,
    info: Out<T>,
    made_up: impl FnOnce(SpoofedDevice) -> Result<T, NvmlReturn>,
) -> Result<(), SpoofError> {
    type PciQuery<T> = unsafe extern "C" fn(DeviceHandle, Out<T>) -> NvmlReturn;
    let spoofed = spoofed(call, handle)?;
    let Some(card) = spoofed.host_card() else { return Ok(info.put(made_up(spoofed)?)?) };
    // SAFETY: the host's function of this name takes the same arguments.
    let code = host::call(&format!("{}\0", call.name), |function| unsafe {
        std::mem::transmute::<*mut std::ffi::c_void, PciQuery<T>>(function)(card, info)
    });
    if code == SUCCESS { Ok(()) } else { Err(code.into()) }
}

fn pci_address(spoofed: SpoofedDevice) -> PciAddress {
    let bus = identity::pci_bus(spoofed.index);
    PciAddress { domain: 0, bus, device: 0, device_id: NVIDIA_VENDOR_ID, subsystem_id: 0 }
}

fn bus_id<const N: usize>(spoofed: SpoofedDevice, domain: &str) -> [u8; N] {
    characters(&format!("{domain}:{:02X}:00.0", identity::pci_bus(spoofed.index)))
}

fn pci_info(spoofed: SpoofedDevice) -> PciInfo {
    PciInfo { legacy_bus_id: bus_id(spoofed, "0000"), address: pci_address(spoofed) }
}

/// From `domain:bus:device.function` in hexadecimal, where the first and last may be left out.
fn by_bus_id(call: NvmlCall, text: &str) -> Result<SpoofedDevice, NvmlReturn> {
    let hexadecimal = |part| u32::from_str_radix(part, 16).or(Err(INVALID_ARGUMENT));
    let (place, function) = text.split_once('.').unwrap_or((text, "0"));
    let parts = place.split(':').map(hexadecimal).collect::<Result<Vec<_>, _>>()?;
    match (parts.as_slice(), hexadecimal(function)?) {
        (&[0, bus, 0] | &[bus, 0], 0) => {
            find(call, |spoofed| identity::pci_bus(spoofed.index) == bus)
        }
        ([_, _] | [_, _, _], _) => Err(NOT_FOUND),
        _ => Err(INVALID_ARGUMENT),
    }
}

/// On a GPU this is the host's, as in CUDA, because programs choose and compile kernels by it.
fn compute_capability(spoofed: SpoofedDevice) -> SpoofResult<ComputeCapability> {
    let Some(card) = spoofed.host_card() else { return Ok(spoofed.device.compute_capability) };
    let mut found = ComputeCapability::default();
    let (major, minor) = (&raw mut found.major, &raw mut found.minor);
    // SAFETY: the declaration in `nvml.h`.
    match unsafe {
        forward!(nvmlDeviceGetCudaComputeCapability(
            card: DeviceHandle, major: *mut u32, minor: *mut u32
        ))
    } {
        SUCCESS => Ok(found),
        code => Err(SpoofError::Error(code)),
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

hooks! {
    nvmlDeviceGetName(handle: DeviceHandle, text: Out<u8>, capacity: u32) reads [Name]
        => |call| text.put_text(capacity, name(spoofed(call, handle)?));

    nvmlDeviceGetUUID(handle: DeviceHandle, text: Out<u8>, capacity: u32)
        => |call| text.put_text(capacity, &uuid(call, spoofed(call, handle)?)?);

    nvmlDeviceGetHandleByUUID(text: NvmlText, handle: Out<DeviceHandle>)
        => |call| handle.put(by_uuid(call, &text.get()?)?.handle());

    nvmlDeviceGetHandleByUUIDV(wanted: Out<Uuid>, handle: Out<DeviceHandle>)
        => |call| handle.put(by_versioned_uuid(call, wanted)?.handle());

    nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2(handle: DeviceHandle, info: Out<PciInfo>)
        => |call| locate(call, handle, info, |spoofed| Ok(pci_info(spoofed)));

    nvmlDeviceGetPciInfo_v3(handle: DeviceHandle, info: Out<PciInfoV3>)
        => |call| locate(call, handle, info, |spoofed| {
        Ok(PciInfoV3 { legacy: pci_info(spoofed), bus_id: bus_id(spoofed, "00000000") })
    });

    nvmlDeviceGetPciInfoExt(handle: DeviceHandle, info: Out<PciInfoExt>)
        => |call| locate(call, handle, info, |spoofed| {
        let (address, bus_id) = (pci_address(spoofed), bus_id(spoofed, "00000000"));
        // The class of a 3D controller.
        Ok(PciInfoExt { version: info.version(1)?, address, base_class: 3, sub_class: 2, bus_id })
    });

    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2
        (text: NvmlText, handle: Out<DeviceHandle>) => |call| {
        leave_to_a_host()?;
        handle.put(by_bus_id(call, &text.get()?)?.handle())
    };

    nvmlDeviceGetCudaComputeCapability(handle: DeviceHandle, major: Out<u32>, minor: Out<u32>)
        reads [ComputeCapability] => |call| {
        let found = compute_capability(spoofed(call, handle)?)?;
        major.put(found.major).and(minor.put(found.minor))
    };

    nvmlDeviceGetArchitecture(handle: DeviceHandle, number: Out<u32>) reads [ComputeCapability]
        => |call| number.put(architecture(compute_capability(spoofed(call, handle)?)?));

    nvmlDeviceGetNumGpuCores(handle: DeviceHandle, count: Out<u32>) reads [SmCount] => |call| {
        count.put(spoofed(call, handle)?.device.cores() as u32)
    };

    nvmlDeviceGetVirtualizationMode(handle: DeviceHandle, mode: Out<u32>) => |call| {
        const NONE: u32 = 0;
        const VGPU: u32 = 2;
        let is_virtual = spoofed(call, handle)?.device.partition == Partition::Vgpu;
        mode.put(if is_virtual { VGPU } else { NONE })
    };
}
