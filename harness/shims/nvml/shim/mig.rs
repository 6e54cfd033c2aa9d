//! A MIG device appears as a card of its own that has one slice.

use tightfit_model::{Bytes, Device, Partition};

use crate::abi::*;
use crate::devices::{SpoofedDevice, spoofed};
use crate::hook::{NvmlCall, SpoofError, SpoofResult};

/// The id of a card's only GPU instance, and of that instance's only compute instance.
pub const INSTANCE: u32 = 0;

fn slice(call: NvmlCall, handle: DeviceHandle) -> SpoofResult<SpoofedDevice> {
    Ok(Some(spoofed(call, handle)?).filter(|spoofed| spoofed.is_slice).ok_or(NOT_SUPPORTED)?)
}

/// The data centre architectures, whose whole cards answer that MIG is off.
fn can_be_partitioned(device: &Device) -> bool {
    let architecture = (device.compute_capability.major, device.compute_capability.minor);
    device.partition == Partition::Whole && matches!(architecture, (8 | 9, 0) | (10, _))
}

/// The 2 in `MIG 2g.20gb`.
fn slice_count(name: &str) -> Option<u32> {
    name.split_once(" MIG ")?.1.split_once('g')?.0.parse().ok()
}

hooks! {
    nvmlDeviceGetMigMode(handle: DeviceHandle, current: Out<u32>, pending: Out<u32>) => |call| {
        let spoofed = spoofed(call, handle)?;
        let enabled = spoofed.slice().is_some();
        if !enabled && !can_be_partitioned(spoofed.device) {
            return Err(NOT_SUPPORTED.into());
        }
        current.put(enabled.into()).and(pending.put(enabled.into()))
    };

    nvmlDeviceGetMaxMigDeviceCount(handle: DeviceHandle, count: Out<u32>)
        => |call| count.put(spoofed(call, handle)?.slice().is_some().into());

    nvmlDeviceGetMigDeviceHandleByIndex(card: DeviceHandle, number: u32, slice: Out<DeviceHandle>)
        => |call| {
        let found = spoofed(call, card)?.slice().ok_or(NOT_SUPPORTED)?;
        if number == 0 { slice.put(found.handle()) } else { Err(NOT_FOUND) }
    };

    nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle: DeviceHandle, card: Out<DeviceHandle>)
        => |call| card.put(slice(call, handle)?.card().handle());

    nvmlDeviceIsMigDeviceHandle(handle: DeviceHandle, answer: Out<u32>)
        => |call| answer.put(spoofed(call, handle)?.is_slice.into());

    nvmlDeviceGetGpuInstanceId | nvmlDeviceGetComputeInstanceId(handle: DeviceHandle, id: Out<u32>)
        => |call| {
        slice(call, handle)?;
        id.put(INSTANCE)
    };

    // BAR1 is not modelled, but `nvidia-smi` lists no slice unless this call succeeds.
    nvmlDeviceGetBAR1MemoryInfo(handle: DeviceHandle, memory: Out<MemoryV1>) => |call| {
        match spoofed(call, handle)?.is_slice {
            true => memory.put(MemoryV1 { total: 0, free: 0, used: 0 }),
            false => return Err(SpoofError::Forward),
        }
    };

    nvmlDeviceGetAttributes_v2(handle: DeviceHandle, attributes: Out<DeviceAttributes>)
        reads [SmCount, TotalMemory] => |call| {
        let device = slice(call, handle)?.device;
        let slices = slice_count(&device.api_name).unwrap_or(1);
        attributes.put(DeviceAttributes {
            sm_count: device.sm_count,
            engines: [slices, 0, 0, 0, 0],
            gpu_slices: slices,
            compute_slices: slices,
            memory_mib: device.memory.0 / Bytes::mib(1).0,
        })
    };
}
