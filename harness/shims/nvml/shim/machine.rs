//! The driver's version, the compute mode and peer access, all as CUDA has them.

use tightfit_model::{CudaVersion, Place};

use crate::abi::*;
use crate::devices::spoofed;
use crate::hook::{NvmlCall, SpoofError, SpoofResult};

/// The version that the target states. With none, a GPU's own library answers.
fn version(call: NvmlCall) -> SpoofResult<CudaVersion> {
    match call.run.setup.target.cuda_version() {
        Some(stated) => Ok(stated),
        None if call.run.setup.place == Place::Gpu => Err(SpoofError::Forward),
        None => Ok(CudaVersion::NEWEST),
    }
}

/// `nvmlGpuP2PStatus_t`, for an `nvmlGpuP2PCapsIndex_t`.
fn peer_status(
    call: NvmlCall,
    one: DeviceHandle,
    other: DeviceHandle,
    about: u32,
) -> SpoofResult<u32> {
    const OK: u32 = 0;
    const UNSUPPORTED: u32 = 5;
    const NVLINK: u32 = 2;
    const ATOMICS: u32 = 3;
    let (one, other) = (spoofed(call, one)?, spoofed(call, other)?);
    if one.index != other.index && !one.device.reaches(other.device) {
        return Ok(UNSUPPORTED);
    }
    // The target does not say how its peers are joined, and a host's cards may not be peers.
    if matches!(about, NVLINK | ATOMICS) || one.host_card().is_some() {
        return Err(SpoofError::Forward);
    }
    Ok(OK)
}

hooks! {
    nvmlSystemGetDriverVersion(text: Out<u8>, capacity: u32) reads [DriverVersion]
        => |call| text.put_text(capacity, version(call)?.driver());

    nvmlSystemGetNVMLVersion(text: Out<u8>, capacity: u32) reads [DriverVersion] => |call| {
        let version = version(call)?;
        text.put_text(capacity, &format!("{}.{}", version.major, version.driver()))
    };

    nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2(number: Out<u32>)
        reads [DriverVersion] => |call| number.put(version(call)?.number());

    nvmlDeviceGetComputeMode(handle: DeviceHandle, mode: Out<u32>) reads [Capability] => |call| {
        const DEFAULT: u32 = 0;
        const EXCLUSIVE_PROCESS: u32 = 3;
        mode.put(if spoofed(call, handle)?.device.exclusive { EXCLUSIVE_PROCESS } else { DEFAULT })
    };

    nvmlDeviceGetDriverModel | nvmlDeviceGetDriverModel_v2
        (handle: DeviceHandle, current: Out<u32>, pending: Out<u32>) reads [Capability] => |call| {
        const WDDM: u32 = 0;
        if !spoofed(call, handle)?.device.windows {
            return Err(NOT_SUPPORTED.into());
        }
        // Either may be null, but not both.
        current.put(WDDM).or(pending.put(WDDM))
    };

    nvmlDeviceGetP2PStatus(one: DeviceHandle, other: DeviceHandle, about: u32, status: Out<u32>)
        reads [PeerAccess] => |call| status.put(peer_status(call, one, other, about)?);
}
