//! The current device, and the context that the runtime starts on it when a call first needs one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Code, INVALID_DEVICE, IpcHandle, NOT_FOUND, Ordinal, Ptr, Raw, Status, Text, ask, require,
};

use crate::call::RuntimeCall;
use crate::driver::*;
use crate::errors::{PEER_ACCESS_NOT_ENABLED, renamed};
use crate::{code, lock};

/// `cudaDeviceMapHost`, which is always in force.
const MAP_HOST: u32 = 8;

/// `cudaInitDeviceFlagsAreValid`.
const FLAGS_ARE_VALID: u32 = 1;

/// `cudaEnablePerThreadDefaultStream`.
const PER_THREAD_ENTRY: u64 = 2;

/// The primary contexts that the runtime has retained. It is locked only after `cuInit` has
/// succeeded, so never in a child that was forked while it was held.
static RETAINED: Mutex<BTreeMap<Ordinal, Raw>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CHOSEN: Cell<Ordinal> = const { Cell::new(0) };
}

/// Tells the driver which version the program was built for, in the way that NVIDIA's runtime does.
pub fn announce(major: usize) {
    let _ =
        ask(|out| cuGetProcAddress_v2(c"cuInit".into(), out, major as u32 * 1000, 0, Ptr::NULL));
}

pub fn start() -> Status {
    cuInit(0)
}

/// Makes sure that the thread has a context. A context that the program made current is left alone.
#[inline]
pub fn enter() -> Status {
    if ask(cuCtxGetDevice).is_err() {
        activate(CHOSEN.get())?;
    }
    code::load_eager_images()
}

#[cold]
fn activate(device: Ordinal) -> Status {
    cuCtxSetCurrent(retain(device)?)?;
    code::context_started();
    Ok(())
}

/// A reset leaves the primary context inactive, and it is then retained again.
fn retain(device: Ordinal) -> Result<Raw, Code> {
    let (_, active) = state(device)?;
    let known = lock(&RETAINED).get(&device).copied().filter(|_| active);
    let context = known.map_or_else(|| ask(|out| cuDevicePrimaryCtxRetain(out, device)), Ok)?;
    lock(&RETAINED).insert(device, context);
    Ok(context)
}

/// The primary context's flags, and whether it is active.
fn state(device: Ordinal) -> Result<(u32, bool), Code> {
    start()?;
    let mut flags = 0;
    let active = ask(|out| cuDevicePrimaryCtxGetState(device, (&mut flags).into(), out))?;
    Ok((flags, active != 0))
}

fn current() -> Result<Ordinal, Code> {
    ask(cuCtxGetDevice).or_else(|_| start().map(|()| CHOSEN.get()))
}

fn version(call: RuntimeCall) -> u32 {
    match call.major() {
        11 => 11080,
        12 => 12090,
        major => major as u32 * 1000,
    }
}

fn entry_point(
    call: RuntimeCall,
    name: Text,
    found: Ptr<Raw>,
    version: u32,
    flags: u64,
    why: Ptr<u32>,
) -> Status {
    let flags = if flags == 0 && call.binding().per_thread { PER_THREAD_ENTRY } else { flags };
    start()?;
    cuGetProcAddress_v2(name, found, version, flags, why)
        .map_err(renamed(NOT_FOUND, tightfit_cuda_abi::INVALID_VALUE))
}

functions! {
    cudaGetDevice(call, device: Ptr<Ordinal>) {
        device.set(current()?)
    }

    cudaSetDevice(call, device: Ordinal) {
        let (_, active) = state(device)?;
        CHOSEN.set(device);
        // Before CUDA 12, choosing a device does not start its context.
        if call.major() < 12 && !active {
            return cuCtxSetCurrent(0);
        }
        if let Err(code) = activate(device) {
            let _ = cuCtxSetCurrent(0);
            return Err(code);
        }
        code::load_eager_images()
    }

    cudaInitDevice(call, device: Ordinal, device_flags: u32, flags: u32) {
        start()?;
        if flags & FLAGS_ARE_VALID != 0 {
            cuDevicePrimaryCtxSetFlags_v2(device, device_flags & !MAP_HOST)?;
        }
        retain(device).map(drop)
    }

    cudaChooseDevice(call, device: Ptr<Ordinal>, wanted: Raw) {
        start()?;
        // The choice is only certain when there is no second device to compare.
        if ask(|out| cuDeviceGet(out, 1)).is_ok() {
            return Err(call.lacking());
        }
        device.set(0)
    }

    cudaSetDeviceFlags(call, flags: u32) {
        cuDevicePrimaryCtxSetFlags_v2(current()?, flags & !MAP_HOST)
    }

    cudaGetDeviceFlags(call, flags: Ptr<u32>) {
        flags.set(state(current()?)?.0 | MAP_HOST)
    }

    cudaDeviceReset | cudaThreadExit(call) {
        let device = current()?;
        CHOSEN.set(device);
        if state(device)?.1 { cuDevicePrimaryCtxReset_v2(device) } else { Ok(()) }
    }

    cudaDeviceEnablePeerAccess(call, peer: Ordinal, flags: u32) {
        require(peer != current()?, INVALID_DEVICE)?;
        enter()?;
        cuCtxEnablePeerAccess(retain(peer)?, flags)
    }

    cudaDeviceDisablePeerAccess(call, peer: Ordinal) {
        let (_, active) = state(peer)?;
        require(active, PEER_ACCESS_NOT_ENABLED)?;
        enter()?;
        cuCtxDisablePeerAccess(retain(peer)?)
    }

    cudaStreamCreate(call, stream: Ptr<Raw>) {
        enter()?;
        cuStreamCreate(stream, 0)
    }

    cudaEventCreate(call, event: Ptr<Raw>) {
        enter()?;
        cuEventCreate(event, 0)
    }

    cudaIpcOpenMemHandle(call, out: Ptr<Raw>, handle: IpcHandle, flags: u32) {
        enter()?;
        cuIpcOpenMemHandle_v2(out, handle, flags)
    }

    cudaIpcOpenEventHandle(call, out: Ptr<Raw>, handle: IpcHandle) {
        enter()?;
        cuIpcOpenEventHandle(out, handle)
    }

    cudaProfilerStart | cudaProfilerStop(call) {
        enter()
    }

    cudaRuntimeGetVersion(call, out: Ptr<u32>) {
        out.set(version(call))
    }

    cudaGetDriverEntryPoint(call, name: Text, found: Ptr<Raw>, flags: u64) {
        entry_point(call, name, found, version(call), flags, Ptr::NULL)
    }

    cudaGetDriverEntryPoint(call, name: Text, found: Ptr<Raw>, flags: u64, why: Ptr<u32>) {
        entry_point(call, name, found, version(call), flags, why)
    }

    cudaGetDriverEntryPointByVersion(call, name: Text, found: Ptr<Raw>, version: u32, flags: u64, why: Ptr<u32>) {
        entry_point(call, name, found, version, flags, why)
    }

    // The runtime's export tables are private to NVIDIA, so we serve none.
    cudaGetExportTable(call, table: Ptr<Raw>, id: Raw) {
        table.offer(0);
        Err(call.lacking())
    }
}
