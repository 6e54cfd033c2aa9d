//! Plain, pitched, managed and pinned memory.

use tightfit_cuda_abi::{Address, Code, OUT_OF_MEMORY, Ptr};
use tightfit_model::{Bytes, Capability, Kind, Note, Request, Space, layout};

use crate::context::Context;
use crate::hook::{Call, Outcome, Stop, on_gpu};
use crate::objects::{Key, Owner, Session, give_back, need, remember, session, take};
use crate::{context, pool, real_use};

/// Memory that the current context takes at once. `key` reads the driver's answer.
pub fn allocate_as(
    call: &Call,
    kind: Kind,
    size: Bytes,
    key: impl FnOnce() -> Result<Key, Code>,
) -> Outcome {
    if size == Bytes::ZERO {
        return Ok(call.forward()?);
    }
    let (session, context) = context::current(call)?;
    let (mut session, id) =
        take(call, session, |id| Request::Allocate { context: context.id, id, size, kind })?;
    remember(call, &mut session, key()?, id, Owner::Context(context.id));
    if size > layout::PAGE {
        real_use::sample(call, session, context);
    }
    Ok(())
}

pub fn allocate(call: &Call, out: Ptr<Address>, size: u64) -> Outcome {
    allocate_as(call, Kind::Buffers, Bytes(size), || out.get().map(Key::Memory))
}

pub fn allocate_pitched(
    call: &Call,
    out: Ptr<Address>,
    width: u64,
    height: u64,
    element: u32,
) -> Outcome {
    if !matches!(element, 4 | 8 | 16) {
        return Err(Stop::Unaccounted);
    }
    allocate(call, out, (layout::pitch(Bytes(width)) * height).0)
}

/// Unlike the stream-ordered free, this one waits, so a pool can release at once.
pub fn free(call: &Call, address: Address) -> Outcome {
    if let Some((mut session, Owner::Pool(device))) = give_back(call, Key::Memory(address))? {
        pool::settle(call, &mut session, device);
    }
    Ok(())
}

/// Memory that is counted, and does not come out of the device's.
pub fn reserve(
    call: &Call,
    (session, context): (Session, Context),
    owner: Owner,
    space: Space,
    size: Bytes,
    address: impl FnOnce() -> Result<Address, Code>,
) -> Outcome {
    let (device, context) = (context.device, (owner != Owner::Process).then_some(context.id));
    let (mut session, id) =
        take(call, session, |id| Request::Reserve { device, context, id, size, space })?;
    remember(call, &mut session, Key::Memory(address()?), id, owner);
    Ok(())
}

pub fn pin(call: &Call, size: u64, address: impl FnOnce() -> Result<Address, Code>) -> Outcome {
    if size == 0 {
        return Ok(call.forward()?);
    }
    let current = context::current(call)?;
    let owner = Owner::Context(current.1.id);
    reserve(call, current, owner, Space::Pinned, Bytes(size), address)
}

pub fn manage(call: &Call, out: Ptr<Address>, size: u64) -> Outcome {
    if size == 0 {
        return Ok(call.forward()?);
    }
    let (_, context) = context::current(call)?;
    let owner = Owner::Context(context.id);
    reserve_managed(call, context, owner, out, Bytes(size))
}

/// Asking a real card for more managed memory than it has free can hang it, so we do not.
pub fn reserve_managed(
    call: &Call,
    context: Context,
    owner: Owner,
    out: Ptr<Address>,
    size: Bytes,
) -> Outcome {
    need(call, context.device, Capability::Managed, size)?;
    let host_free = if on_gpu() { real_use::host_memory()?.0 } else { Bytes::MAX };
    let mut session = session()?;
    if session.model().reserved(Space::Managed) + size > host_free {
        session.note(call.name, Note::HostRefused { code: OUT_OF_MEMORY, size });
        return Err(OUT_OF_MEMORY.into());
    }
    reserve(call, (session, context), owner, Space::Managed, size, || out.get())
}
