//! The memory that NVIDIA's libraries take for themselves, which their stand-ins ask for here.

use std::sync::Mutex;

use tightfit_client::guard;
use tightfit_cuda_abi::{Code, INVALID_CONTEXT, Ptr, Raw, Status, UNKNOWN};
use tightfit_model::LibraryPart::{CublasCode, CudnnWorkspace, CufftCode};
use tightfit_model::{Bytes, Handle, Kind, LibraryPart, Request};

use crate::state::session;

/// The parts that a context takes only once, and has taken.
static TAKEN: Mutex<Vec<(Handle, LibraryPart)>> = Mutex::new(Vec::new());

/// By cuBLAS's guide, a list such as `:4096:2:16:8`: each size in KiB, and how many of it.
fn configured_workspaces() -> Option<Bytes> {
    let setting = std::env::var("CUBLAS_WORKSPACE_CONFIG").ok()?;
    let numbers: Option<Vec<u64>> =
        setting.strip_prefix(':')?.split(':').map(|it| it.parse().ok()).collect();
    numbers?.chunks(2).map(|pair| Some(Bytes::kib(1) * pair[0] * *pair.get(1)?)).sum()
}

fn answer(body: impl FnOnce() -> Status) -> Code {
    guard(Err(UNKNOWN), body).err().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_take_library(
    call: Ptr<&'static str>,
    context: Raw,
    part: LibraryPart,
    out: Ptr<u64>,
) -> Code {
    answer(|| {
        let mut session = session()?;
        let context = session.objects().contexts.living.get(&context).ok_or(INVALID_CONTEXT)?.id;
        let (id, mut taken) = (session.new_handle(), TAKEN.lock().map_err(|_| UNKNOWN)?);
        let is_once = matches!(part, CublasCode | CudnnWorkspace | CufftCode);
        if !is_once || !taken.contains(&(context, part)) {
            let request =
                match configured_workspaces().filter(|_| part == LibraryPart::CublasHandle) {
                    Some(size) => Request::Allocate {
                        context,
                        id,
                        size: size.max(Bytes(1)),
                        kind: Kind::Libraries,
                    },
                    None => Request::UseLibrary { context, id, part },
                };
            session.request(call.get()?, request)?;
            taken.extend(is_once.then_some((context, part)));
        }
        out.set(id.0)
    })
}

/// Refused if the libraries of that version of CUDA have no code for the context's device.
#[unsafe(no_mangle)]
extern "C" fn tightfit_need_library(call: Ptr<&'static str>, context: Raw, cuda: u32) -> Code {
    answer(|| {
        let mut session = session()?;
        let device = session.objects().contexts.living.get(&context).ok_or(INVALID_CONTEXT)?.device;
        session.request(call.get()?, Request::NeedLibrary { device, cuda })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_need_floats(call: Ptr<&'static str>, context: Raw, bits: u32) -> Code {
    answer(|| {
        let mut session = session()?;
        let device = session.objects().contexts.living.get(&context).ok_or(INVALID_CONTEXT)?.device;
        session.request(call.get()?, Request::NeedFloats { device, bits })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_take_workspace(
    call: Ptr<&'static str>,
    context: Raw,
    size: u64,
    out: Ptr<u64>,
) -> Code {
    answer(|| {
        let mut session = session()?;
        let context = session.objects().contexts.living.get(&context).ok_or(INVALID_CONTEXT)?.id;
        let (id, size) = (session.new_handle(), Bytes(size));
        session
            .request(call.get()?, Request::Allocate { context, id, size, kind: Kind::Libraries })?;
        out.set(id.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_give_back_library(call: Ptr<&'static str>, id: u64) -> Code {
    answer(|| {
        session()?.tell(call.get()?, Request::Free { id: Handle(id) });
        Ok(())
    })
}
