//! Starting and ending contexts, their limits and their streams.

use std::sync::PoisonError;

use tightfit_cuda_abi::{
    Code, LARGEST_FRAME, LIMIT_HEAP, LIMIT_PRINTF, LIMIT_STACK, Ordinal, Ptr, Raw,
};
use tightfit_model::{Bytes, Note, Request};

use crate::context::{current, is_active};
use crate::hook::{Call, HookError, HookResult, is_spoofing};
use crate::state::{ContextInfo, CudaSession, Owner, session};
use crate::{device, host_usage, launch, launch_cache, module};

/// The two limits of the device runtime, which reserve memory for launches from the device.
const LIMITS_NOT_MODELLED: [u32; 2] = [3, 4];

pub fn create(call: &Call, out: Ptr<Raw>, ordinal: Ordinal) -> HookResult {
    let device = device::index(ordinal)?;
    let mut before = session()?;
    let context = ContextInfo { id: before.new_handle(), device, ordinal };
    before.request(call.name, Request::CreateContext { context: context.id, device })?;
    drop(before);
    let created = module::load_eager_libraries(call, context)
        .and_then(|()| Ok(call.forward_granted(device::target(device).context)?));
    let mut after = session()?;
    if created.is_err() {
        after.note(call.name, Note::Withdrawn);
        end(call, &mut after, context);
        return created;
    }
    // The driver reused the handle, so the old context has ended.
    if let Some(old) = after.objects().contexts.living.insert(out.get()?, context) {
        end(call, &mut after, old);
    }
    drop(after);
    host_usage::start(out.get()?, context);
    Ok(())
}

pub fn destroy(call: &Call, raw: Raw) -> HookResult {
    let context = session()?.objects().contexts.living.get(&raw).copied();
    call.forward()?;
    if let Some(context) = context {
        end(call, &mut session()?, context);
    }
    Ok(())
}

fn end(call: &Call, session: &mut CudaSession, context: ContextInfo) {
    session.tell(call.name, Request::DestroyContext { context: context.id });
    let objects = session.objects();
    let contexts = &mut objects.contexts;
    contexts.living.retain(|_, living| *living != context);
    contexts.primaries.retain(|_, raw| contexts.living.contains_key(raw));
    contexts.streams.retain(|_, owner| *owner != context);
    objects.held.retain(|_, held| held.owner != Owner::Context(context.id));
    objects.modules.forget_context(context);
    objects.kernels.forget(|function| function.context == Some(context));
}

/// Serialises the start and end of primary contexts, so that racing threads share one charge.
fn one_at_a_time(work: impl FnOnce() -> HookResult) -> HookResult {
    let lock = session()?.objects().primary_lock.clone();
    let _guard = lock.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

fn primary(ordinal: Ordinal) -> Result<Option<ContextInfo>, Code> {
    let mut session = session()?;
    let contexts = &session.objects().contexts;
    Ok(contexts.primaries.get(&ordinal).and_then(|raw| contexts.living.get(raw)).copied())
}

pub fn retain(call: &Call, out: Ptr<Raw>, ordinal: Ordinal) -> HookResult {
    one_at_a_time(|| {
        if primary(ordinal)?.is_some() {
            return Ok(call.forward_granted(Bytes::ZERO)?);
        }
        create(call, out, ordinal)?;
        session()?.objects().contexts.primaries.insert(ordinal, out.get()?);
        Ok(())
    })
}

pub fn release(call: &Call, ordinal: Ordinal, resets: bool) -> HookResult {
    one_at_a_time(|| {
        call.forward()?;
        if (resets || is_active(ordinal) == Ok(false))
            && let Some(context) = primary(ordinal)?
        {
            end(call, &mut session()?, context);
        }
        Ok(())
    })
}

pub fn set_limit(call: &Call, which: u32, value: u64) -> HookResult {
    let size = Bytes(value);
    match which {
        LIMIT_STACK if value <= LARGEST_FRAME as u64 => {
            let (mut session, context) = current(call)?;
            let before = session.model().stack_limit(context.id).unwrap_or_default();
            launch::set_stack_limit(call, &mut session, context, size)?;
            drop(session);
            let status = call.forward_granted(size);
            if status.is_err() {
                call.note(Note::Withdrawn);
                launch::set_stack_limit(call, &mut self::session()?, context, before)?;
            }
            Ok(status?)
        }
        LIMIT_PRINTF => {
            let (mut session, context) = current(call)?;
            let limit = |size| Request::SetPrintfLimit { context: context.id, size };
            let before = session.model().printf_limit(context.id).unwrap_or_default();
            session.request(call.name, limit(size))?;
            drop(session);
            let status = call.forward_granted(size);
            if status.is_err() {
                self::session()?.withdraw(call.name, limit(before));
            }
            Ok(status?)
        }
        LIMIT_HEAP => {
            let (_, context) = current(call)?;
            call.forward_granted(size)?;
            let mut session = session()?;
            session.tell(call.name, Request::SetHeapLimit { context: context.id, size });
            session.objects().contexts.sized_heaps.push(context.id);
            Ok(())
        }
        _ if which == LIMIT_STACK || LIMITS_NOT_MODELLED.contains(&which) => {
            Err(HookError::Unaccounted)
        }
        _ => Ok(call.forward()?),
    }
}

pub fn limit(call: &Call, value: Ptr<u64>, which: u32) -> HookResult {
    call.forward()?;
    if which == LIMIT_STACK && is_spoofing() {
        let (session, context) = current(call)?;
        value.set(session.model().stack_limit(context.id).unwrap_or_default().0)?;
    }
    Ok(())
}

pub fn create_stream(call: &Call, out: Ptr<Raw>) -> HookResult {
    let (mut before, context) = current(call)?;
    before.request(call.name, Request::CreateStream { context: context.id })?;
    drop(before);
    let status = call.forward_granted(Bytes::ZERO);
    let mut after = session()?;
    match status {
        Ok(()) => _ = after.objects().contexts.streams.insert(out.get()?, context),
        Err(_) => after.withdraw(call.name, Request::DestroyStream { context: context.id }),
    }
    Ok(status?)
}

pub fn destroy_stream(call: &Call, stream: Raw) -> HookResult {
    let owner = session()?.objects().contexts.streams.remove(&stream);
    let status = call.forward();
    if let Some(context) = owner {
        let mut session = session()?;
        if status.is_ok() {
            session.tell(call.name, Request::DestroyStream { context: context.id });
            launch_cache::forget_all();
        } else {
            session.objects().contexts.streams.insert(stream, context);
        }
    }
    Ok(status?)
}
