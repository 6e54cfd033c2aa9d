//! The two memory queries. Both give the free figure of `cuMemGetInfo`.

use tightfit_model::{Bytes, Capability, Partition};

use crate::abi::*;
use crate::devices::posed;
use crate::hook::{Answer, Call};

struct Figures {
    total: Bytes,
    free: Bytes,
    /// What processes and neighbours hold. What is neither used nor free is the driver's reserve.
    used: Bytes,
}

fn figures(call: Call, handle: DeviceHandle) -> Answer<Figures> {
    let posed = posed(call, handle)?;
    posed.need(call, Capability::NvmlMemory)?;
    let (device, used) = (posed.device, call.session()?.used(posed.index));
    let total = match (posed.is_slice, device.partition) {
        (false, _) => device.total,
        (true, Partition::Vgpu) => device.memory - device.driver_use,
        (true, _) => device.memory,
    };
    Ok(Figures { total, free: device.free(used), used })
}

hooks! {
    nvmlDeviceGetMemoryInfo(handle: DeviceHandle, memory: Out<Memory>)
        reads [TotalMemory, FreeMemory] needs NvmlMemory => |call| {
        let Figures { total, free, .. } = figures(call, handle)?;
        // This version counts the reserve as used.
        memory.put(Memory { total: total.0, free: free.0, used: (total - free).0 })
    };

    nvmlDeviceGetMemoryInfo_v2(handle: DeviceHandle, memory: Out<MemoryV2>)
        reads [TotalMemory, FreeMemory] needs NvmlMemory => |call| {
        let version = memory.version(2)?;
        let Figures { total, free, used } = figures(call, handle)?;
        let reserved = (total - free - used).0;
        memory.put(MemoryV2 { version, total: total.0, reserved, free: free.0, used: used.0 })
    };
}
