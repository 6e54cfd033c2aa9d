//! The memory that NVIDIA's libraries take for themselves, which their stand-ins ask for here.

use std::sync::Mutex;

use tightfit_client::guard;
use tightfit_cuda_abi::{Code, INVALID_CONTEXT, Ptr, Raw, Status, UNKNOWN};
use tightfit_model::LibraryPart::{CublasCode, CublasHandle, CudnnWorkspace, CufftCode};
use tightfit_model::{Bytes, Handle, Kind, LibraryPart, Request};

use crate::state::{ContextInfo, CudaSession, session};

/// The parts that each context has taken, among those that are taken only once.
static TAKEN: Mutex<Vec<(Handle, LibraryPart)>> = Mutex::new(Vec::new());

/// The total of `CUBLAS_WORKSPACE_CONFIG`. By cuBLAS's guide it is a list such as `:4096:2:16:8`,
/// of sizes in KiB, each followed by a count.
fn configured_workspaces() -> Option<Bytes> {
    let setting = std::env::var("CUBLAS_WORKSPACE_CONFIG").ok()?;
    let numbers: Option<Vec<u64>> =
        setting.strip_prefix(':')?.split(':').map(|it| it.parse().ok()).collect();
    numbers?.chunks(2).map(|pair| Some(Bytes::kib(1) * pair[0] * *pair.get(1)?)).sum()
}

/// Exports functions that take the name of the library's call, and whose bodies hold the session.
macro_rules! exports {
    (|$session:ident, $call:ident| $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(call: Ptr<&'static str>, $($argument: $type),*) -> Code {
            let answer = || -> Status {
                let ($session, $call) = (&mut session()?, call.get()?);
                $body
            };
            guard(Err(UNKNOWN), answer).err().unwrap_or(0)
        }
    )*};
}

fn living(session: &mut CudaSession, raw: Raw) -> Result<ContextInfo, Code> {
    session.objects().contexts.living.get(&raw).copied().ok_or(INVALID_CONTEXT)
}

fn allocation(context: Handle, id: Handle, size: Bytes) -> Request {
    Request::Allocate { context, id, size, kind: Kind::Libraries }
}

exports! { |session, call|
    tightfit_take_library(context: Raw, part: LibraryPart, out: Ptr<u64>) {
        let (context, id) = (living(session, context)?.id, session.new_handle());
        let mut taken = TAKEN.lock().map_err(|_| UNKNOWN)?;
        if !taken.contains(&(context, part)) {
            let request = match (part, configured_workspaces()) {
                (CublasHandle, Some(size)) => allocation(context, id, size.max(Bytes(1))),
                _ => Request::UseLibrary { context, id, part },
            };
            session.request(call, request)?;
            if matches!(part, CublasCode | CudnnWorkspace | CufftCode) {
                taken.push((context, part));
            }
        }
        out.set(id.0)
    }

    // Refused if the libraries of that version of CUDA have no code for the context's device.
    tightfit_need_library(context: Raw, cuda: u32) {
        let device = living(session, context)?.device;
        session.request(call, Request::NeedLibrary { device, cuda })
    }

    tightfit_need_floats(context: Raw, bits: u32) {
        let device = living(session, context)?.device;
        session.request(call, Request::NeedFloats { device, bits })
    }

    tightfit_take_workspace(context: Raw, size: u64, out: Ptr<u64>) {
        let (context, id) = (living(session, context)?.id, session.new_handle());
        session.request(call, allocation(context, id, Bytes(size)))?;
        out.set(id.0)
    }

    tightfit_give_back_library(id: u64) {
        session.tell(call, Request::Free { id: Handle(id) });
        Ok(())
    }
}
