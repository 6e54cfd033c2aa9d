//! The two memory queries. Both give the free figure of `cuMemGetInfo`.

use tightfit_model::{Bytes, Capability, Partition};

use crate::abi::*;
use crate::devices::spoofed;
use crate::hook::{NvmlCall, SpoofResult};

struct MemoryFigures {
    total: Bytes,
    free: Bytes,
    /// What processes and neighbours hold. What is neither used nor free is the driver's reserve.
    used: Bytes,
}

fn figures(call: NvmlCall, handle: DeviceHandle) -> SpoofResult<MemoryFigures> {
    let spoofed = spoofed(call, handle)?;
    spoofed.need(call, Capability::NvmlMemory)?;
    let (device, used) = (spoofed.device, call.session()?.used(spoofed.index));
    let total = match (spoofed.is_slice, device.partition) {
        (false, _) => device.total,
        (true, Partition::Vgpu) => device.memory - device.driver_use,
        (true, _) => device.memory,
    };
    Ok(MemoryFigures { total, free: device.free(used), used })
}

hooks! {
    nvmlDeviceGetMemoryInfo(handle: DeviceHandle, memory: Out<MemoryV1>)
        reads [TotalMemory, FreeMemory] needs NvmlMemory => |call| {
        let MemoryFigures { total, free, .. } = figures(call, handle)?;
        // This version counts the reserve as used.
        memory.put(MemoryV1 { total: total.0, free: free.0, used: (total - free).0 })
    };

    nvmlDeviceGetMemoryInfo_v2(handle: DeviceHandle, memory: Out<MemoryV2>)
        reads [TotalMemory, FreeMemory] needs NvmlMemory => |call| {
        let version = memory.version(2)?;
        let MemoryFigures { total, free, used } = figures(call, handle)?;
        let reserved = (total - free - used).0;
        memory.put(MemoryV2 { version, total: total.0, reserved, free: free.0, used: used.0 })
    };
}
