//! Commands that use memory objects. An object's first use takes its memory. A dry run then
//! simulates the command instead of running it.

use tightfit_client::ApiCall;
use tightfit_model::{Bytes, Note, Request};

use crate::abi::{self, ClStatus, Events, Id};
use crate::driver as real;
use crate::dry::DryCommand;
use crate::objects::{self, DeviceContext, ObjectKind, OpenClSession, session};
use crate::vendor;

const MIGRATE_TO_HOST: u64 = 1;

#[derive(Clone, Copy)]
pub enum MemoryUse {
    Whole(Id),
    /// The command touches this offset and size. The whole object is taken all the same.
    Range(Id, usize, usize),
}

impl MemoryUse {
    fn id(self) -> Id {
        let (Self::Whole(id) | Self::Range(id, ..)) = self;
        id
    }
}

pub fn is_shortage(code: i32) -> bool {
    matches!(
        code,
        abi::ALLOCATION_FAILURE
            | abi::INVALID_IMAGE_SIZE
            | abi::OUT_OF_RESOURCES
            | abi::OUT_OF_HOST_MEMORY
            | abi::INVALID_BUFFER_SIZE
    )
}

/// Passes on the host driver's result, and records a failure that was for lack of memory.
pub fn check_host<'a, T>(
    call: impl Into<ApiCall<'a>>,
    size: Bytes,
    result: Result<T, i32>,
) -> Result<T, i32> {
    if let Err(code) = result
        && is_shortage(code)
        && let Ok(mut session) = session()
    {
        session.note(call, Note::HostRefused { code, size });
    }
    result
}

pub fn device_of_queue(session: &mut OpenClSession, queue: Id) -> Option<DeviceContext> {
    match session.objects().get(queue)? {
        ObjectKind::Queue(on_device) => Some(*on_device),
        _ => None,
    }
}

/// Takes the objects that are not yet on the queue's device, in order, up to the first refusal.
/// Returns the size of the last one taken.
pub unsafe fn take(
    session: &mut OpenClSession,
    call: ApiCall,
    on_device: DeviceContext,
    events: Events,
    ids: impl IntoIterator<Item = Id>,
) -> Result<Bytes, i32> {
    let (device, mut taken) = (1 << on_device.index.0, Bytes::ZERO);
    let user_events = &mut session.objects().user_events;
    for event in abi::items(events.wait_for, events.count) {
        user_events.entry(*event).and_modify(|is_awaited| *is_awaited = true);
    }
    let waits = user_events.values().any(|&is_awaited| is_awaited);
    for id in ids {
        if waits && session.objects().retain(id) {
            session.objects().awaited.push(id);
        }
        let Some(memory) =
            session.objects().memory(id).filter(|memory| memory.used_on & device == 0).cloned()
        else {
            continue;
        };
        session.request(
            call,
            Request::UseBuffer {
                context: on_device.context,
                id: memory.buffer,
                offset: memory.offset,
                size: if memory.image.is_some() && !memory.is_view {
                    Bytes::MAX
                } else {
                    memory.charged
                },
            },
        )?;
        taken = memory.charged;
        if let Some(code) = memory.stand_in.filter(|&code| code != 0) {
            session.note(call, Note::HostRefused { code, size: taken });
            return Err(abi::ALLOCATION_FAILURE);
        }
        if let Some(memory) = session.objects().memory(id) {
            memory.used_on |= device;
        }
    }
    Ok(taken)
}

pub fn add_user_event(event: Id) -> Result<Id, i32> {
    session()?.objects().user_events.insert(event, false);
    Ok(event)
}

pub unsafe fn set_user_event(event: Id, status: i32) -> ClStatus {
    real::clSetUserEventStatus(event, status)?;
    let mut session = session()?;
    let objects = session.objects();
    objects.user_events.remove(&event);
    if objects.user_events.values().all(|&is_awaited| !is_awaited) {
        for id in std::mem::take(&mut objects.awaited) {
            objects::release(&mut session, "clSetUserEventStatus", id);
        }
    }
    Ok(())
}

unsafe fn prepare(
    call: &'static str,
    queue: Id,
    uses: &[MemoryUse],
    events: Events,
) -> Result<Bytes, i32> {
    let mut session = session()?;
    for &used in uses {
        match (session.objects().memory(used.id()), used) {
            (Some(memory), MemoryUse::Range(_, offset, size))
                if offset.saturating_add(size) > memory.size =>
            {
                return Err(abi::INVALID_VALUE);
            }
            (None, _) if vendor::is_dry() => return Err(abi::INVALID_MEM_OBJECT),
            _ => {}
        }
    }
    match device_of_queue(&mut session, queue) {
        Some(on_device) => {
            take(&mut session, call.into(), on_device, events, uses.iter().map(|used| used.id()))
        }
        None => Ok(Bytes::ZERO),
    }
}

/// Enqueues a marker in place of a skipped command, so that its events behave as usual.
pub unsafe fn skip(queue: Id, blocking: u32, events: Events) -> ClStatus {
    if events.count > 0 || !events.made.is_null() {
        real::clEnqueueMarkerWithWaitList(queue, events)?;
    }
    match blocking {
        0 => Ok(()),
        _ if !events.made.is_null() => real::clWaitForEvents(1, events.made),
        _ if events.count > 0 => real::clWaitForEvents(events.count, events.wait_for),
        _ => Ok(()),
    }
}

pub unsafe fn transfer<T>(
    call: &'static str,
    queue: Id,
    uses: &[MemoryUse],
    blocking: u32,
    events: Events,
    simulate: impl FnOnce(&mut DryCommand) -> Result<T, i32>,
    forward: impl FnOnce() -> Result<T, i32>,
) -> Result<T, i32> {
    let taken = prepare(call, queue, uses, events)?;
    if !vendor::is_dry() {
        return check_host(call, taken, forward());
    }
    // A blocking command waits first, because another thread may still be producing its data.
    skip(queue, blocking, events)?;
    let mut session = session()?;
    let is_deferred = blocking == 0 && session.objects().user_events.values().any(|&it| it);
    let done = simulate(&mut DryCommand { session: &mut session, call, is_deferred });
    drop(session);
    check_host(call, Bytes::ZERO, done)
}

pub fn migrated(ids: &[Id], flags: u64) -> Vec<MemoryUse> {
    if flags & MIGRATE_TO_HOST != 0 {
        return Vec::new();
    }
    ids.iter().map(|&id| MemoryUse::Whole(id)).collect()
}

pub unsafe fn unmap(queue: Id, id: Id, mapped: Id, events: Events) -> ClStatus {
    if !vendor::is_dry() {
        return real::clEnqueueUnmapMemObject(queue, id, mapped, events);
    }
    let call = "clEnqueueUnmapMemObject";
    DryCommand { session: &mut session()?, call, is_deferred: false }.unmap(mapped);
    skip(queue, 0, events)
}
