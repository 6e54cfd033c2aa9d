//! Plain, pitched, managed and pinned memory.

use tightfit_cuda_abi::{Address, Code, OUT_OF_MEMORY, Ordinal, Ptr};
use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Capability, Handle, Kind, Note, Request, Shape, Space};

use crate::hook::{Call, HookError, HookResult, is_spoofing, on_gpu};
use crate::objects::{give_back, need, remember, settle, take};
use crate::state::{AllocationKey, ContextInfo, CudaSession, Owner, session};
use crate::{context, device, host_usage};

/// Allocates memory in the current context. `key` reads the new address or handle after the call.
#[inline]
fn allocate_as(
    call: &Call,
    request: impl Fn(Handle, Handle) -> Request,
    key: impl FnOnce() -> Result<AllocationKey, Code>,
) -> HookResult {
    let (session, context) = context::current(call)?;
    let (mut session, id) = take(call, session, |id| request(context.id, id))?;
    remember(call, &mut session, key()?, id, Owner::Context(context.id));
    if on_gpu() && session.model().allocation(id).is_some_and(|taken| taken.size > PAGE) {
        host_usage::sample(call, session, context);
    }
    Ok(())
}

pub fn allocate(call: &Call, out: Ptr<Address>, size: u64) -> HookResult {
    if size == 0 {
        return Ok(call.forward()?);
    }
    let request =
        |context, id| Request::Allocate { context, id, size: Bytes(size), kind: Kind::Buffers };
    allocate_as(call, request, || out.get().map(AllocationKey::Memory))
}

pub fn allocate_shaped(
    call: &Call,
    shape: Shape,
    key: impl FnOnce() -> Result<AllocationKey, Code>,
) -> HookResult {
    allocate_as(call, |context, id| Request::AllocateShaped { context, id, shape }, key)
}

pub fn allocate_pitched(
    call: &Call,
    out: Ptr<Address>,
    width: u64,
    height: u64,
    element: u32,
) -> HookResult {
    if !matches!(element, 4 | 8 | 16) || width == 0 || height == 0 {
        return Err(HookError::Unaccounted);
    }
    allocate_shaped(call, Shape::Pitched { row: Bytes(width), rows: height }, || {
        out.get().map(AllocationKey::Memory)
    })
}

/// Unlike the stream-ordered free, this one waits for the device, so a pool can release at once.
pub fn free(call: &Call, address: Address) -> HookResult {
    if let Some((mut session, Owner::Pool(device))) =
        give_back(call, AllocationKey::Memory(address))?
    {
        settle(call, &mut session, device);
    }
    Ok(())
}

/// Reserves memory that is counted but is not the device's: pinned, managed, or address space.
pub fn reserve(
    call: &Call,
    (session, context): (CudaSession, ContextInfo),
    owner: Owner,
    space: Space,
    size: Bytes,
    address: impl FnOnce() -> Result<Address, Code>,
) -> HookResult {
    let (device, context) = (context.device, (owner != Owner::Process).then_some(context.id));
    let (mut session, id) =
        take(call, session, |id| Request::Reserve { device, context, id, size, space })?;
    remember(call, &mut session, AllocationKey::Memory(address()?), id, owner);
    Ok(())
}

pub fn pin(call: &Call, size: u64, address: impl FnOnce() -> Result<Address, Code>) -> HookResult {
    if size == 0 {
        return Ok(call.forward()?);
    }
    let current = context::current(call)?;
    let owner = Owner::Context(current.1.id);
    reserve(call, current, owner, Space::Pinned, Bytes(size), address)
}

pub fn manage(call: &Call, out: Ptr<Address>, size: u64) -> HookResult {
    if size == 0 {
        return Ok(call.forward()?);
    }
    let (_, context) = context::current(call)?;
    let owner = Owner::Context(context.id);
    reserve_managed(call, context, owner, out, Bytes(size))
}

/// A device whose managed memory does not move on demand also refuses to prefetch it.
pub fn prefetch(call: &Call) -> HookResult {
    let (_, context) = context::current(call)?;
    need(call, context.device, Capability::ConcurrentManaged, Bytes::ZERO)?;
    Ok(call.forward()?)
}

/// `about` is the device that the advice names, if it names one.
pub fn advise(call: &Call, advice: u32, about: Option<Ordinal>) -> HookResult {
    const SET_PREFERRED_LOCATION: u32 = 3;
    const SET_ACCESSED_BY: u32 = 5;
    if let (SET_PREFERRED_LOCATION | SET_ACCESSED_BY, Some(ordinal)) = (advice, about) {
        need(call, device::index(ordinal)?, Capability::ConcurrentManaged, Bytes::ZERO)?;
    }
    Ok(call.forward()?)
}

/// Asking a real card for more managed memory than it has free can hang it. A program that believes
/// the card is the target might do that, so we refuse it first.
pub fn reserve_managed(
    call: &Call,
    context: ContextInfo,
    owner: Owner,
    out: Ptr<Address>,
    size: Bytes,
) -> HookResult {
    need(call, context.device, Capability::Managed, size)?;
    let (free, used) = if on_gpu() && is_spoofing() {
        host_usage::host_memory()?
    } else {
        (Bytes::MAX, Bytes::ZERO)
    };
    let mut session = session()?;
    // `used` already includes the touched parts of earlier managed allocations.
    if size > free || session.model().reserved(Space::Managed) + size > free + used {
        session.note(call.name, Note::HostRefused { code: OUT_OF_MEMORY, size });
        return Err(OUT_OF_MEMORY.into());
    }
    reserve(call, (session, context), owner, Space::Managed, size, || out.get())
}
