//! `cuGetProcAddress`: which export a name means to a program built for some version of CUDA.

use std::ffi::CString;

use tightfit_cuda_abi::{INVALID_VALUE, Ptr, Raw, Status, Text, driver_export};

use crate::{NOT_FOUND, nothing, require};

const PER_THREAD_STREAM: u64 = 2;

/// Later toolkits of the same major version run on this driver, as on a real one.
const FIRST_TOO_NEW: i32 = 14000;

/// The 64-bit interface, which most `_v2` exports belong to.
const OLDEST: i32 = 3020;

/// The version of CUDA that added each export whose arguments changed, from `cudaTypedefs.h`.
const SINCE: &[(&str, i32)] = &[
    ("cuCtxCreate_v3", 11040),
    ("cuCtxCreate_v4", 12050),
    ("cuCtxGetDevice_v2", 13000),
    ("cuCtxSynchronize_v2", 13000),
    ("cuGetProcAddress_v2", 12000),
    ("cuGraphAddDependencies_v2", 12030),
    ("cuGraphAddKernelNode_v2", 12000),
    ("cuGraphExecKernelNodeSetParams_v2", 12000),
    ("cuGraphExecUpdate_v2", 12000),
    ("cuGraphGetEdges_v2", 12030),
    ("cuGraphKernelNodeGetParams_v2", 12000),
    ("cuGraphKernelNodeSetParams_v2", 12000),
    ("cuGraphNodeGetDependencies_v2", 12030),
    ("cuGraphNodeGetDependentNodes_v2", 12030),
    ("cuGraphRemoveDependencies_v2", 12030),
    ("cuLaunchHostFunc_v2", 13020),
    ("cuStreamBeginCapture_v2", 10010),
    ("cuStreamGetCaptureInfo_v2", 11030),
    ("cuStreamGetCaptureInfo_v3", 12030),
    ("cuStreamGetCtx_v2", 12050),
    ("cuStreamUpdateCaptureDependencies_v2", 12030),
];

fn find(name: &str, version: i32, flags: u64) -> Option<Raw> {
    let streams: &[_] = if flags == PER_THREAD_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    let since = |export: &str| SINCE.iter().find(|row| row.0 == export).map_or(OLDEST, |row| row.1);
    let versions = ["_v4", "_v3", "_v2", ""].map(|suffix| format!("{name}{suffix}"));
    let known = versions.iter().filter(|export| *export == name || since(export) <= version);
    known
        .flat_map(|export| streams.iter().map(move |stream| format!("{export}{stream}")))
        .filter_map(|export| Some(driver_export(&CString::new(export).ok()?) as Raw))
        .find(|&address| address != 0)
}

fn look_up(name: Text, out: Ptr<Raw>, version: i32, flags: u64) -> Status {
    require(version < FIRST_TOO_NEW, INVALID_VALUE)?;
    let name = name.string()?;
    let documented = name.starts_with("cu") && !name.contains('_');
    out.set(find(&name, version, flags).filter(|_| documented).unwrap_or(0))
}

exports! {
    after nothing;

    cuGetProcAddress(name: Text, out: Ptr<Raw>, version: i32, flags: u64) {
        look_up(name, out, version, flags)?;
        require(out.get()? != 0, NOT_FOUND)
    }

    cuGetProcAddress_v2(name: Text, out: Ptr<Raw>, version: i32, flags: u64, missing: Ptr<u32>) {
        look_up(name, out, version, flags)?;
        missing.offer(u32::from(out.get()? == 0));
        Ok(())
    }
}
