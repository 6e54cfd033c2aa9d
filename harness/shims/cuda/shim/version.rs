//! The driver's version: what the program reads of it, and the code that is too new for it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use tightfit_client::run;
use tightfit_cuda_abi::{Ptr, Status, Text};
use tightfit_model::module_code::{Entry, ModuleCode};
use tightfit_model::{CudaVersion, DeviceIndex, Note, PtxVersion, Query, Request};

use crate::hook::{Call, HookResult, is_spoofing, on_gpu};
use crate::state::session;
use crate::{context, device};

/// `CU_JIT_INPUT_PTX`.
const INPUT_PTX: u32 = 1;

// Libraries query the driver as they load, even in processes that never use it. So what a program
// does before `cuInit` is only remembered here, and is recorded at that call.
static STARTED: AtomicBool = AtomicBool::new(false);
/// The version that the program has read, or 0.
static READ: AtomicU32 = AtomicU32::new(0);
/// The latest major version whose entry points the program has looked up.
static BUILT_FOR: AtomicU32 = AtomicU32::new(0);

/// NVIDIA's runtime checks the version against the driver's own, so on a GPU it stays the host's.
pub fn read(call: &Call, version: Ptr<u32>) -> HookResult {
    call.forward()?;
    READ.store(version.get()?, Relaxed);
    if STARTED.load(Relaxed) {
        note_read(call);
    }
    Ok(())
}

fn note_read(call: &Call) {
    let read = READ.load(Relaxed);
    if read == 0 {
        return;
    }
    call.note(Note::Read { query: Query::DriverVersion });
    let stated = run().and_then(|run| run.setup.target.cuda_version());
    if let Some(target) = stated.filter(|it| on_gpu() && is_spoofing() && it.number() != read) {
        call.note(Note::HostDriverVersion { target });
    }
}

/// A runtime or a set of bindings looks up entry points by the version of CUDA that it was built
/// for.
pub fn look_up(call: &Call, version: i32) -> Status {
    let major = CudaVersion::of_number(version.max(0) as u32).major;
    if BUILT_FOR.fetch_max(major, Relaxed) < major && STARTED.load(Relaxed) {
        return need_driver(call);
    }
    Ok(())
}

/// Called from `cuInit`, which is where a runtime that is too new for the driver fails.
pub fn start(call: &Call) -> Status {
    STARTED.store(true, Relaxed);
    note_read(call);
    need_driver(call)
}

fn need_driver(call: &Call) -> Status {
    let major = BUILT_FOR.load(Relaxed);
    let mut session = session()?;
    if major > session.objects().served_major
        && let Some(&device) = device::all().first()
    {
        let runtime = CudaVersion { major, minor: 0 };
        session.request(call.name, Request::NeedDriver { device, runtime })?;
        session.objects().served_major = major;
    }
    Ok(())
}

/// What a module's image needs of the driver's compiler, if it has PTX.
pub fn need_of(code: &ModuleCode, device: DeviceIndex) -> Option<Request> {
    let ptx = code.entries.iter().filter_map(|entry| entry.ptx_version).max()?;
    let versions = code.entries.iter().map(Entry::version).collect();
    Some(Request::NeedPtx { device, ptx, versions })
}

pub fn link_data(call: &Call, kind: u32, data: Ptr<u8>, size: usize) -> HookResult {
    // The version is the first directive, so only comments come before it.
    const HEAD: usize = 1 << 16;
    // SAFETY: the program gave that many bytes.
    link(call, kind, || Some(unsafe { data.each(size.min(HEAD)) }.flat_map(Ptr::get).collect()))
}

pub fn link_file(call: &Call, kind: u32, path: Text) -> HookResult {
    link(call, kind, || path.read_file())
}

/// A real linker compiles each input as it is added, and its output no longer shows the version.
fn link(call: &Call, kind: u32, input: impl FnOnce() -> Option<Vec<u8>>) -> HookResult {
    if kind == INPUT_PTX
        && let Some(ptx) = input().and_then(|text| PtxVersion::of_text(&text))
        && let Ok((mut session, context)) = context::current(call)
    {
        let request = Request::NeedPtx { device: context.device, ptx, versions: Vec::new() };
        session.request(call.name, request)?;
    }
    Ok(call.forward()?)
}
