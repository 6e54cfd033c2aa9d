//! The limit on shared memory. Libraries size it for the architecture that they read. On a GPU that
//! is the host's, so their requests do not show what they would ask of the target.

use tightfit_client::run;
use tightfit_cuda_abi::{
    FUNCTION_DYNAMIC_SHARED, FUNCTION_STATIC_SHARED, INVALID_VALUE, Ordinal, Raw, ask, attribute,
};
use tightfit_model::{Bytes, Note, Request};

use crate::hook::{Call, HookError, HookResult, on_gpu};
use crate::state::session;
use crate::{device, driver};

/// The shared memory that every card gives a block with no opting in.
const USUAL_SHARED: Bytes = Bytes::kib(48);

pub fn is_lenient() -> bool {
    on_gpu() && run().is_some_and(|run| !run.setup.strict_shared_memory)
}

/// Whether the host's card has another architecture, so that its kernels may exceed the target's
/// limits.
pub fn is_other_architecture(ordinal: Ordinal) -> bool {
    let target = || device::index(ordinal).map(|it| device::target(it).compute_capability);
    is_lenient() && driver::host_architecture(ordinal).is_ok_and(|host| target() != Ok(host))
}

/// The device's limit is checked when a kernel opts in. The driver then checks each launch itself.
pub fn set_attribute(
    call: &Call,
    raw: Raw,
    kernel_on: Option<Ordinal>,
    which: u32,
    value: i32,
) -> HookResult {
    let (FUNCTION_DYNAMIC_SHARED, Ok(dynamic)) = (which, u64::try_from(value)) else {
        return Ok(call.forward()?);
    };
    let owner = session()?.objects().kernels.context_of(raw).map(|context| context.ordinal);
    let ordinal = kernel_on.or(owner).or(ask(driver::cuCtxGetDevice).ok()).unwrap_or(0);
    let fixed = driver::function_attribute(FUNCTION_STATIC_SHARED, raw, kernel_on)
        .or_else(|_| driver::function_attribute(FUNCTION_STATIC_SHARED, raw, Some(ordinal)));
    let size = fixed.or(Err(HookError::Unaccounted))? + Bytes(dynamic);
    let device = device::index(ordinal)?;
    let host_has_it = size.0 <= driver::host_attribute(attribute::SHARED_OPT_IN, ordinal)?.into();
    let target_has_it = size <= device::target(device).shared_memory;
    // A replay may be on any architecture, so even a size that this target allows is only noted.
    let is_noted = is_lenient() && host_has_it && (target_has_it || is_other_architecture(ordinal));
    let mut session = session()?;
    let name = session.objects().kernels.functions.get(&raw).map(|function| function.name.clone());
    let site = tightfit_client::ApiCall { name: call.name, kernel: name.as_deref() };
    if !is_noted {
        session.request(site, Request::NeedSharedMemory { device, size })?;
    }
    drop(session);
    let status = call.forward();
    match status {
        Err(code @ INVALID_VALUE) if !host_has_it => call.note(Note::HostRefused { code, size }),
        Ok(()) if is_noted && (size > USUAL_SHARED || !target_has_it) => {
            let kernel = name.as_deref().unwrap_or("a kernel").to_owned();
            call.note(Note::HostSharedMemory { kernel, size });
        }
        _ => {}
    }
    Ok(status?)
}
