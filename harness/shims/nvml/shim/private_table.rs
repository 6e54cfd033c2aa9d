//! `nvidia-smi` gets handles and processes through an undocumented table of functions. It is given
//! a copy of the host's table with those entries replaced.
//!
//! The positions and the layout of a process are the same in `nvidia-smi` 535, where they were
//! observed, and in the mock of 580 in <https://github.com/NVIDIA/k8s-test-infra>.

use std::{ptr, slice};

use tightfit_client::fork::Once;

use crate::abi::*;
use crate::devices::handle_by_index;
use crate::hook::{SpoofError, SpoofResult, enter};
use crate::processes::{ProcessList, detail, process_name, processes, put_list};

const TABLE_ID: [u8; 16] = 0xc4fe3e6c_c98f_6c4e_a327_ee696e12f7c4_u128.to_be_bytes();

const HANDLE_BY_INDEX: usize = 81;
const COMPUTE_PROCESSES: usize = 213;
const OTHER_PROCESSES: [usize; 2] = [214, 215];

#[repr(C)]
struct NamedProcess {
    detail: ProcessDetail,
    name: [u8; 4096],
}

extern "C" fn handle(number: u32, handle: Out<DeviceHandle>) -> NvmlReturn {
    enter(
        "nvmlDeviceGetHandleByIndex_v2",
        &[],
        &[],
        // SAFETY: the declaration in `nvml.h`.
        || unsafe {
            forward!(nvmlDeviceGetHandleByIndex_v2(number: u32, handle: Out<DeviceHandle>))
        },
        |call| handle_by_index(call, number, handle),
    )
}

extern "C" fn list<const COMPUTE: bool>(
    handle: DeviceHandle,
    count: Out<u32>,
    array: Out<NamedProcess>,
) -> NvmlReturn {
    let (name, list) = match COMPUTE {
        true => ("nvmlDeviceGetComputeRunningProcesses_v3", ProcessList::Compute),
        false => ("nvmlDeviceGetGraphicsRunningProcesses_v3", ProcessList::Other),
    };
    enter(
        name,
        &[],
        &[],
        || NOT_SUPPORTED,
        |call| {
            let named = |info: ProcessInfoV2| NamedProcess {
                name: characters(&process_name(call, info.pid).unwrap_or_default()),
                detail: detail(info),
            };
            Ok(put_list(processes(call, handle, list)?, named, count, array)?)
        },
    )
}

fn spoofed_table() -> Option<Vec<usize>> {
    let mut host = ptr::null::<usize>();
    let (out, id) = (&raw mut host, TABLE_ID.as_ptr());
    // SAFETY: the call sets a pointer to the table, whose first word is its size in bytes.
    let mut table = unsafe {
        let code = forward!(nvmlInternalGetExportTable(out: *mut *const usize, id: *const u8));
        if code != SUCCESS || host.is_null() {
            return None;
        }
        slice::from_raw_parts(host, *host / size_of::<usize>()).to_vec()
    };
    let mut replace = |position: usize, function: *const ()| {
        if let Some(entry) = table.get_mut(position) {
            *entry = function as usize;
        }
    };
    replace(HANDLE_BY_INDEX, handle as _);
    replace(COMPUTE_PROCESSES, list::<true> as _);
    for position in OTHER_PROCESSES {
        replace(position, list::<false> as _);
    }
    Some(table)
}

fn table(id: [u8; 16]) -> SpoofResult<*const usize> {
    static TABLE: Once<Option<Vec<usize>>> = Once::new();
    let spoofed = (id == TABLE_ID).then(|| TABLE.get_or_init(spoofed_table).as_ref()).flatten();
    spoofed.map(Vec::as_ptr).ok_or(SpoofError::Forward)
}

hooks! {
    nvmlInternalGetExportTable(found: Out<*const usize>, id: Out<[u8; 16]>)
        => |_| found.put(table(id.get()?)?);
}
