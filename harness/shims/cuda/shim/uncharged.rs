//! Counts the things whose size the rules do not know, so that the rules can bound them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use tightfit_client::run;
use tightfit_cuda_abi::{Address, Raw};
use tightfit_model::module_code::Entry;
use tightfit_model::{
    Bytes, DeviceIndex, DeviceRuntime, FrameSource, Handle, Note, Request, Uncharged,
};

use crate::context;
use crate::hook::{Call, HookResult, on_gpu};
use crate::state::{AllocationKey, ContextInfo, CudaSession, session};

/// Events and nodes are counted in steps, since programs make them by the million.
const EVENT_STEP: i64 = 16 << 10;
const NODE_STEP: u64 = 1 << 10;

static EVENTS: AtomicI64 = AtomicI64::new(0);
/// How many events may exist before the rules must be told again.
static EVENTS_COUNTED: AtomicI64 = AtomicI64::new(EVENT_STEP);

/// Set once the program forbids a pool to reuse one stream's freed memory in another stream.
static KEEPS_STREAMS_APART: AtomicBool = AtomicBool::new(false);

fn count(
    call: &Call,
    session: &mut CudaSession,
    device: DeviceIndex,
    what: Uncharged,
    amount: u64,
) {
    if session.model().counted(device, what) != amount {
        let _ = session.request_in_passing(call.site(), Request::Count { device, what, amount });
    }
}

/// Counts and notes what a kernel's charge leaves out. `id` is the model's handle for the kernel.
pub fn of_kernel(
    call: &Call,
    session: &mut CudaSession,
    entry: &Entry,
    id: Handle,
    context: ContextInfo,
) {
    let (device, model) = (context.device, session.model());
    let Some(kernel) = model.kernel(id).and_then(|it| entry.kernel(&it.name)) else { return };
    let frame = model.frame(id, device);
    let most = model.counted(device, Uncharged::Spills);
    if let Some((frame, FrameSource::Ptx)) = frame.filter(|_| kernel.spills > Bytes::ZERO) {
        count(call, session, device, Uncharged::Spills, most.max((frame + kernel.spills).0));
    }
    if kernel.launched_frame.is_some() {
        count(call, session, device, Uncharged::DeviceLaunches, 1);
    }
    if entry.is_debug {
        session.note(call.name, Note::DebugBuild);
    }
    let is_skipped = !on_gpu() && run().is_some_and(|run| !run.setup.computes_cuda);
    let has_sized_its_heap = session.objects().contexts.sized_heaps.contains(&context.id);
    if kernel.runtime == DeviceRuntime::Malloc && is_skipped && !has_sized_its_heap {
        session.note(call.name, Note::UncheckedHeap { kernel: kernel.name.clone() });
    }
}

/// Counts a new event, and returns whether the count that the rules have still covers it.
#[inline]
pub fn add_event() -> bool {
    EVENTS.fetch_add(1, Relaxed) < EVENTS_COUNTED.load(Relaxed)
}

#[inline]
pub fn remove_event() -> bool {
    EVENTS.fetch_sub(1, Relaxed);
    true
}

pub fn create_event(call: &Call) -> HookResult {
    if let Err(code) = call.forward() {
        remove_event();
        return Err(code.into());
    }
    let (mut session, context) = context::current(call)?;
    let most = EVENTS.load(Relaxed) + EVENT_STEP;
    let most = EVENTS_COUNTED.fetch_max(most, Relaxed).max(most);
    count(call, &mut session, context.device, Uncharged::Events, most as u64);
    Ok(())
}

pub fn change_nodes(call: &Call, session: &mut CudaSession, device: DeviceIndex, by: i64) {
    let nodes = session.objects().graphs.nodes.entry(device).or_default();
    *nodes = nodes.saturating_add_signed(by);
    let amount = *nodes / NODE_STEP * NODE_STEP;
    count(call, session, device, Uncharged::GraphNodes, amount);
}

pub fn keep_streams_apart() {
    KEEPS_STREAMS_APART.store(true, Relaxed);
}

#[inline]
pub fn streams_are_apart() -> bool {
    KEEPS_STREAMS_APART.load(Relaxed)
}

/// The pools' idle memory is already charged, so only the caches beyond that are counted.
fn count_caches(call: &Call, session: &mut CudaSession, device: DeviceIndex) {
    let caches = session.objects().pools.caches.iter().filter(|((on, _), _)| *on == device);
    let cached: Bytes = caches.map(|(_, &size)| size).sum();
    let (reserved, used) = session.model().pooled(device);
    count(call, session, device, Uncharged::StreamCaches, (cached - (reserved - used)).0);
}

/// Call it before a free on a stream.
#[cold]
pub fn cache(address: Address, stream: Raw) -> HookResult {
    let mut session = session()?;
    let id = session.objects().held.get(&AllocationKey::Memory(address)).map(|held| held.id);
    if let Some(freed) = id.and_then(|id| session.model().allocation(id)) {
        *session.objects().pools.caches.entry((freed.device, stream)).or_default() += freed.size;
    }
    Ok(())
}

/// Call it after an allocation on a stream, which can reuse only what that stream has freed.
#[cold]
pub fn reuse(
    call: &Call,
    session: &mut CudaSession,
    device: DeviceIndex,
    stream: Raw,
    size: Bytes,
) {
    session.objects().pools.caches.entry((device, stream)).and_modify(|cached| *cached -= size);
    count_caches(call, session, device);
}

/// Call it after the host has waited for one stream or for all. Any stream may then reuse what they
/// freed.
#[cold]
pub fn release_caches(call: &Call, stream: Option<Raw>) -> HookResult {
    let (mut session, ContextInfo { device, .. }) = context::of_stream(call, stream.unwrap_or(0))?;
    let is_released = |&(on, own): &_| on == device && stream.is_none_or(|stream| stream == own);
    session.objects().pools.caches.retain(|key, _| !is_released(key));
    count_caches(call, &mut session, device);
    Ok(())
}

/// Call it after a free of physical memory, which another process may keep alive if it was
/// exported.
pub fn count_if_exported(call: &Call, session: &mut CudaSession, id: Handle) {
    if session.model().allocation(id).is_none()
        && let Some(freed) = session.objects().physical.exported.remove(&id)
    {
        let amount = session.model().counted(freed.device, Uncharged::Exported) + freed.size.0;
        count(call, session, freed.device, Uncharged::Exported, amount);
    }
}
