//! Who holds a device's memory: the run's processes and the scenario's neighbours. All of them are
//! compute processes, and the host's own are not shown.

use std::collections::BTreeMap;
use std::fs;

use tightfit_model::{Bytes, Capability};

use crate::abi::*;
use crate::devices::{cards, spoofed};
use crate::hook::{NvmlCall, SpoofResult};
use crate::mig;

/// Past Linux's largest id, so a program that signals a neighbour reaches no real process.
const FIRST_NEIGHBOUR_PID: u32 = (1 << 22) + 1;

const NO_INSTANCE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum ProcessList {
    Compute,
    /// Graphics or MPS.
    Other,
}

pub fn processes(
    call: NvmlCall,
    handle: DeviceHandle,
    list: ProcessList,
) -> SpoofResult<Vec<ProcessInfoV2>> {
    let spoofed = spoofed(call, handle)?;
    spoofed.need(call, Capability::NvmlProcesses)?;
    let mut held = BTreeMap::<u32, Bytes>::new();
    if list == ProcessList::Compute {
        let mut session = call.session()?;
        let neighbours = (FIRST_NEIGHBOUR_PID..).zip(session.neighbours(spoofed.index));
        for (pid, size) in session.holders(spoofed.index).into_iter().chain(neighbours) {
            *held.entry(pid).or_default() += size;
        }
    }
    let instance = spoofed.slice().map_or(NO_INSTANCE, |_| mig::INSTANCE);
    let info = |(pid, Bytes(used))| ProcessInfoV2 {
        pid,
        used,
        gpu_instance: instance,
        compute_instance: instance,
    };
    Ok(held.into_iter().map(info).filter(|info| info.used > 0).collect())
}

/// Fills the array if it has room, and sets the count either way.
pub fn put_list<T>(
    found: Vec<ProcessInfoV2>,
    convert: impl Fn(ProcessInfoV2) -> T,
    count: Out<u32>,
    array: Out<T>,
) -> Result<(), NvmlReturn> {
    let capacity = count.get()?;
    count.put(found.len() as u32)?;
    array.put_all(capacity, &found.into_iter().map(convert).collect::<Vec<_>>())
}

pub fn process_name(call: NvmlCall, pid: u32) -> Option<String> {
    if let Some(position) = pid.checked_sub(FIRST_NEIGHBOUR_PID) {
        return Some(call.run.setup.target.neighbours.get(position as usize)?.name.clone());
    }
    let _errno = tightfit_client::sys::KeepErrno::default();
    let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(command.split(|&byte| byte == 0).next()?).into_owned())
}

fn first_version(ProcessInfoV2 { pid, used, .. }: ProcessInfoV2) -> ProcessInfo {
    ProcessInfo { pid, used }
}

pub fn detail(info: ProcessInfoV2) -> ProcessDetail {
    ProcessDetail { info, protected: 0 }
}

hooks! {
    nvmlDeviceGetComputeRunningProcesses
        (handle: DeviceHandle, count: Out<u32>, array: Out<ProcessInfo>) needs NvmlProcesses
        => |call| put_list(processes(call, handle, ProcessList::Compute)?, first_version, count, array);

    nvmlDeviceGetComputeRunningProcesses_v2 | nvmlDeviceGetComputeRunningProcesses_v3
        (handle: DeviceHandle, count: Out<u32>, array: Out<ProcessInfoV2>) needs NvmlProcesses
        => |call| put_list(processes(call, handle, ProcessList::Compute)?, |info| info, count, array);

    nvmlDeviceGetGraphicsRunningProcesses | nvmlDeviceGetMPSComputeRunningProcesses
        | nvmlDeviceGetGraphicsRunningProcesses_v2 | nvmlDeviceGetMPSComputeRunningProcesses_v2
        | nvmlDeviceGetGraphicsRunningProcesses_v3 | nvmlDeviceGetMPSComputeRunningProcesses_v3
        (handle: DeviceHandle, count: Out<u32>, array: Out<()>) needs NvmlProcesses
        => |call| put_list(processes(call, handle, ProcessList::Other)?, drop, count, array);

    nvmlDeviceGetRunningProcessDetailList(handle: DeviceHandle, list: Out<ProcessDetailList>)
        needs NvmlProcesses => |call| {
        list.version(1)?;
        let asked = list.get()?;
        let kind = if asked.mode == 0 { ProcessList::Compute } else { ProcessList::Other };
        let found: Vec<_> = processes(call, handle, kind)?.into_iter().map(detail).collect();
        list.put(ProcessDetailList { count: found.len() as u32, ..asked })?;
        asked.details.put_all(asked.count, &found)
    };

    nvmlSystemGetProcessName(pid: u32, text: Out<u8>, capacity: u32) => |call| {
        let _ = cards(call)?;
        let name = process_name(call, pid).ok_or(NOT_FOUND)?;
        // Unlike NVML's other strings, this one is cut to fit.
        let room = capacity.checked_sub(1).ok_or(INVALID_ARGUMENT)?;
        text.put_text(capacity, &name[..name.floor_char_boundary(room as usize)])
    };
}
