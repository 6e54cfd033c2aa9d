//! The memory that NVIDIA's libraries take for themselves, which their stand-ins ask for here.

use std::sync::Mutex;

use tightfit_client::guard;
use tightfit_cuda_abi::{Code, INVALID_CONTEXT, Ptr, Raw, Status, UNKNOWN};
use tightfit_model::{Handle, LibraryPart, Request};

use crate::state::session;

/// The contexts that have cuBLAS's code.
static WITH_CODE: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

fn answer(body: impl FnOnce() -> Status) -> Code {
    guard(Err(UNKNOWN), body).err().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_take_library(call: Ptr<&'static str>, context: Raw, part: LibraryPart, out: Ptr<u64>) -> Code {
    answer(|| {
        let mut session = session()?;
        let context = session.objects().contexts.living.get(&context).ok_or(INVALID_CONTEXT)?.id;
        let (id, mut with_code) = (session.new_handle(), WITH_CODE.lock().map_err(|_| UNKNOWN)?);
        let is_code = part == LibraryPart::CublasCode;
        if !is_code || !with_code.contains(&context) {
            session.request(call.get()?, Request::UseLibrary { context, id, part })?;
            with_code.extend(is_code.then_some(context));
        }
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
