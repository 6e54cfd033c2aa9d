//! Programs. The harness compiles their source for NVIDIA's cards too, which shows what the
//! driver beneath cannot: stack frames, program-scope data, and what the target would take.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use tightfit_client::{ApiCall, device_code, sys};
use tightfit_model::{Bytes, DeviceRuntime, Limit, Note, Request};
use tightfit_protocol::device_code::OPENCL_MAGIC;

use crate::abi::{self, ClStatus, Id};
use crate::objects::{ClProgram, DeviceContext, ObjectKind, OpenClSession, session};
use crate::{driver as real, identity, vendor};

const SOURCE: u32 = 0x1164;
const LOG: u32 = 0x1183;

pub fn add(context: Id, program: Id) -> Result<Id, i32> {
    session()?.objects().add(program, Some(context), ObjectKind::Program(ClProgram::default()));
    Ok(program)
}

fn record(session: &mut OpenClSession, program: Id) -> Option<&mut ClProgram> {
    match session.objects().get(program)? {
        ObjectKind::Program(program) => Some(program),
        _ => None,
    }
}

pub unsafe fn build(
    call: &'static str,
    program: Id,
    options: *const c_char,
    forward: impl FnOnce(*const c_char) -> ClStatus,
) -> ClStatus {
    let source = abi::ask_text(|reply| real::clGetProgramInfo(program, SOURCE, reply));
    let folder = std::env::current_dir().unwrap_or_default();
    let given = sys::bytes_at(options);
    let parts = [folder.as_os_str().as_bytes(), given, source.as_bytes()].join(&0);
    let compile = || device_code::describe_bytes(&[&OPENCL_MAGIC[..], &parts].concat());
    let code = (!source.is_empty()).then(compile).flatten().map(Arc::new);

    let mut first = session()?;
    if code.as_ref().is_some_and(|code| code.needs_doubles) {
        let context = first.objects().parent(program).unwrap_or_default();
        for on_device in first.objects().device_contexts(context).to_vec() {
            first.request(
                call,
                Request::Check { device: on_device.index, limit: Limit::Doubles, amount: 1 },
            )?;
        }
    }
    if let Some(program) = record(&mut first, program) {
        program.code.clone_from(&code);
    }
    drop(first);
    if identity::host_is_nvidia() {
        return forward(options);
    }
    // A program that sees an NVIDIA device passes NVIDIA's options, which PoCL would reject.
    let given = String::from_utf8_lossy(given);
    let mut kept: Vec<&str> =
        given.split(' ').filter(|option| !option.starts_with("-cl-nv-")).collect();
    if !source.is_empty() {
        kept.push("-cl-kernel-arg-info");
    }
    let built = forward(CString::new(kept.join(" ").trim()).unwrap_or_default().as_ptr());
    let log = |&device: &Id| {
        abi::ask_text(|reply| real::clGetProgramBuildInfo(program, device, LOG, reply))
    };
    // Only the compiler's log can tell that it failed on a vendor's assembly or built-in functions.
    let failed_on_vendor_code = || {
        let logs: String = vendor::vendor().iter().flat_map(|it| &it.devices).map(log).collect();
        ["asm", "amdgcn"].iter().any(|word| logs.contains(word))
    };
    let failed = matches!(built, Err(abi::BUILD_FAILURE | abi::COMPILE_FAILURE));
    if failed && vendor::is_spoofing() && (code.is_some() || failed_on_vendor_code()) {
        session()?.note(call, Note::HostCompilerRejected);
    }
    built
}

pub fn frame(program: Id, kernel: &str) -> Result<Option<Bytes>, i32> {
    let code = record(&mut session()?, program).and_then(|program| program.code.clone());
    Ok(code.and_then(|code| Some(code.entries.first()?.kernel(kernel)?.frame)))
}

/// Takes the program-scope variables of a kernel's program, at its first launch on a device.
pub fn load(
    session: &mut OpenClSession,
    call: ApiCall,
    on_device: DeviceContext,
    kernel: Id,
) -> ClStatus {
    let owner = session.objects().parent(kernel).unwrap_or_default();
    let waiting =
        record(session, owner).filter(|it| it.loaded.iter().all(|it| it.0 != on_device.index));
    let size = |program: &mut ClProgram| {
        program.code.as_ref()?.entries.first().map(|entry| entry.globals_size - entry.constants)
    };
    let Some(globals) = waiting.and_then(size).filter(|&size| size > Bytes::ZERO) else {
        return Ok(());
    };
    let (id, code, runtime) = (session.new_handle(), Bytes::ZERO, DeviceRuntime::None);
    session.request_in_passing(
        call,
        Request::LoadModule { context: on_device.context, id, globals, code, runtime },
    )?;
    if let Some(program) = record(session, owner) {
        program.loaded.push((on_device.index, id));
    }
    Ok(())
}
