//! Which context a call is made in.

use tightfit_cuda_abi::{Code, Ordinal, Raw, STREAM_PER_THREAD, ask};
use tightfit_model::Request;

use crate::hook::{Call, HookError, HookResult};
use crate::state::{ContextInfo, CudaSession, session};
use crate::{device, driver};

#[inline(always)]
pub fn current(call: &Call) -> HookResult<(CudaSession, ContextInfo)> {
    of_stream(call, 0)
}

/// The context in which work on a stream is done.
#[inline(always)]
pub fn of_stream(call: &Call, stream: Raw) -> HookResult<(CudaSession, ContextInfo)> {
    let raw = driver::current_context();
    let mut session = session()?;
    let contexts = &session.objects().contexts;
    let created = if stream > STREAM_PER_THREAD { contexts.streams.get(&stream) } else { None };
    match created.or_else(|| contexts.living.get(&raw)) {
        Some(&context) => Ok((session, context)),
        None => {
            drop(session);
            adopt(call, raw)
        }
    }
}

/// Charges a context that we did not see created. NVIDIA's runtime can make one through a private
/// table.
#[cold]
fn adopt(call: &Call, raw: Raw) -> HookResult<(CudaSession, ContextInfo)> {
    let ordinal = ask(driver::cuCtxGetDevice).or(Err(HookError::Unaccounted))?;
    let (device, active) = (device::index(ordinal)?, is_active(ordinal)?);
    let mut session = session()?;
    if let Some(&context) = session.objects().contexts.living.get(&raw) {
        return Ok((session, context));
    }
    let context = ContextInfo { id: session.new_handle(), device, ordinal };
    let request = Request::CreateContext { context: context.id, device };
    session.request_in_passing(call.site(), request)?;
    let contexts = &mut session.objects().contexts;
    contexts.living.insert(raw, context);
    if active {
        contexts.primaries.entry(ordinal).or_insert(raw);
    }
    Ok((session, context))
}

pub fn is_active(ordinal: Ordinal) -> Result<bool, Code> {
    Ok(ask(|active| driver::cuDevicePrimaryCtxGetState(ordinal, (&mut 0).into(), active))? != 0)
}

/// Whether work on this stream goes into a graph, where it takes nothing yet.
#[inline]
pub fn is_capturing(stream: Raw) -> bool {
    stream > tightfit_cuda_abi::STREAM_LEGACY
        && ask(|status| driver::cuStreamIsCapturing(stream, status)).is_ok_and(|status| status != 0)
}
