//! Contexts, their limits and their streams.

use std::sync::PoisonError;

use tightfit_cuda_abi::{
    Code, LARGEST_FRAME, LIMIT_HEAP, LIMIT_STACK, Ordinal, Ptr, Raw, STREAM_PER_THREAD, ask,
};
use tightfit_model::{Bytes, DeviceIndex, Handle, HandleMap, Request};

use crate::hook::{Call, Outcome, Stop, posing};
use crate::objects::{Owner, Session, session};
use crate::{device, driver, launch, module, real_use};

/// The two limits of the device runtime, which reserve memory for launches from the device.
const LIMITS_NOT_MODELLED: [u32; 2] = [3, 4];

#[derive(Clone, Copy, PartialEq)]
pub struct Context {
    pub id: Handle,
    pub device: DeviceIndex,
    pub ordinal: Ordinal,
}

#[derive(Default)]
pub struct Contexts {
    pub living: HandleMap<Raw, Context>,
    primaries: HandleMap<Ordinal, Raw>,
    streams: HandleMap<Raw, Context>,
}

/// The driver's handle for this thread's context, or 0.
#[inline]
pub fn current_raw() -> Raw {
    ask(driver::cuCtxGetCurrent).unwrap_or(0)
}

#[inline]
pub fn current(call: &Call) -> Outcome<(Session, Context)> {
    of_stream(call, 0)
}

/// The context in which work on a stream is done.
#[inline]
pub fn of_stream(call: &Call, stream: Raw) -> Outcome<(Session, Context)> {
    let raw = current_raw();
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

/// Charges a context that began out of our sight, as the runtime's can through a private table.
#[cold]
fn adopt(call: &Call, raw: Raw) -> Outcome<(Session, Context)> {
    let ordinal = ask(driver::cuCtxGetDevice).or(Err(Stop::Unaccounted))?;
    let (device, active) = (device::index(ordinal)?, is_active(ordinal)?);
    let mut session = session()?;
    if let Some(&context) = session.objects().contexts.living.get(&raw) {
        return Ok((session, context));
    }
    let context = Context { id: session.new_handle(), device, ordinal };
    let request = Request::CreateContext { context: context.id, device };
    session.request_in_passing(call.site(), request)?;
    let contexts = &mut session.objects().contexts;
    contexts.living.insert(raw, context);
    if active {
        contexts.primaries.entry(ordinal).or_insert(raw);
    }
    Ok((session, context))
}

fn is_active(ordinal: Ordinal) -> Result<bool, Code> {
    Ok(ask(|active| driver::cuDevicePrimaryCtxGetState(ordinal, (&mut 0).into(), active))? != 0)
}

pub fn create(call: &Call, out: Ptr<Raw>, ordinal: Ordinal) -> Outcome {
    let device = device::index(ordinal)?;
    let mut before = session()?;
    let context = Context { id: before.new_handle(), device, ordinal };
    before.request(call.name, Request::CreateContext { context: context.id, device })?;
    drop(before);
    let created = module::load_eager_libraries(call, context)
        .and_then(|()| Ok(call.forward_granted(device::target(device).context)?));
    let mut after = session()?;
    created.inspect_err(|_| end(call, &mut after, context))?;
    // The driver reused the handle, so the old context has ended.
    if let Some(old) = after.objects().contexts.living.insert(out.get()?, context) {
        end(call, &mut after, old);
    }
    drop(after);
    real_use::start(out.get()?, context);
    Ok(())
}

pub fn destroy(call: &Call, raw: Raw) -> Outcome {
    let context = session()?.objects().contexts.living.get(&raw).copied();
    call.forward()?;
    if let Some(context) = context {
        end(call, &mut session()?, context);
    }
    Ok(())
}

fn end(call: &Call, session: &mut Session, context: Context) {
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

/// Threads that start together must share one charge, so they take turns.
fn in_turn(work: impl FnOnce() -> Outcome) -> Outcome {
    let turns = session()?.objects().primary_turn.clone();
    let _turn = turns.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

fn primary(ordinal: Ordinal) -> Result<Option<Context>, Code> {
    let mut session = session()?;
    let contexts = &session.objects().contexts;
    Ok(contexts.primaries.get(&ordinal).and_then(|raw| contexts.living.get(raw)).copied())
}

pub fn retain(call: &Call, out: Ptr<Raw>, ordinal: Ordinal) -> Outcome {
    in_turn(|| {
        if primary(ordinal)?.is_some() {
            return Ok(call.forward_granted(Bytes::ZERO)?);
        }
        create(call, out, ordinal)?;
        session()?.objects().contexts.primaries.insert(ordinal, out.get()?);
        Ok(())
    })
}

pub fn release(call: &Call, ordinal: Ordinal, resets: bool) -> Outcome {
    in_turn(|| {
        call.forward()?;
        if (resets || is_active(ordinal) == Ok(false))
            && let Some(context) = primary(ordinal)?
        {
            end(call, &mut session()?, context);
        }
        Ok(())
    })
}

pub fn set_limit(call: &Call, which: u32, value: u64) -> Outcome {
    let size = Bytes(value);
    match which {
        LIMIT_STACK if value <= LARGEST_FRAME as u64 => {
            let (mut session, context) = current(call)?;
            let before = session.model().stack_limit(context.id).unwrap_or_default();
            launch::set_stack_limit(call, &mut session, context, size)?;
            drop(session);
            call.forward_granted(size).or_else(|code| {
                launch::set_stack_limit(call, &mut self::session()?, context, before)?;
                Err(code.into())
            })
        }
        LIMIT_HEAP => {
            let (_, context) = current(call)?;
            call.forward_granted(size)?;
            session()?.tell(call.name, Request::SetHeapLimit { context: context.id, size });
            Ok(())
        }
        _ if which == LIMIT_STACK || LIMITS_NOT_MODELLED.contains(&which) => Err(Stop::Unaccounted),
        _ => Ok(call.forward()?),
    }
}

pub fn limit(call: &Call, value: Ptr<u64>, which: u32) -> Outcome {
    call.forward()?;
    if which == LIMIT_STACK && posing() {
        let (session, context) = current(call)?;
        value.set(session.model().stack_limit(context.id).unwrap_or_default().0)?;
    }
    Ok(())
}

pub fn create_stream(call: &Call, out: Ptr<Raw>) -> Outcome {
    let (mut before, context) = current(call)?;
    before.request(call.name, Request::CreateStream { context: context.id })?;
    drop(before);
    let status = call.forward_granted(Bytes::ZERO);
    let mut after = session()?;
    status
        .inspect_err(|_| after.tell(call.name, Request::DestroyStream { context: context.id }))?;
    after.objects().contexts.streams.insert(out.get()?, context);
    Ok(())
}

pub fn destroy_stream(call: &Call, stream: Raw) -> Outcome {
    let owner = session()?.objects().contexts.streams.remove(&stream);
    let status = call.forward();
    if let Some(context) = owner {
        let mut session = session()?;
        status.inspect_err(|_| _ = session.objects().contexts.streams.insert(stream, context))?;
        session.tell(call.name, Request::DestroyStream { context: context.id });
        launch::forget_shortcuts();
    }
    Ok(status?)
}

/// Whether work on this stream goes into a graph, where it takes nothing yet.
#[inline]
pub fn is_capturing(stream: Raw) -> bool {
    stream > tightfit_cuda_abi::STREAM_LEGACY
        && ask(|status| driver::cuStreamIsCapturing(stream, status)).is_ok_and(|status| status != 0)
}
