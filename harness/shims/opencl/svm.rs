//! Shared virtual memory, which is taken when it is allocated.

use tightfit_client::sys;
use tightfit_model::{Bytes, Note, Request};

use crate::abi::{self, ClStatus, Data, Events, FreeCallback, Id};
use crate::command::skip;
use crate::driver as real;
use crate::objects::session;
use crate::vendor;

const ALLOCATE: &str = "clSVMAlloc";

/// The three access flags. The others ask for the fine-grained kinds, which the device does not
/// offer.
const COARSE_FLAGS: u64 = 7;

pub unsafe fn allocate(context: Id, flags: u64, size: usize, alignment: u32) -> Result<Id, i32> {
    if size == 0
        || flags & !COARSE_FLAGS != 0 && vendor::is_spoofing()
        || alignment != 0 && !alignment.is_power_of_two()
    {
        return Err(abi::INVALID_VALUE);
    }
    let mut first = session()?;
    let Some(&on_device) = first.objects().device_contexts(context).first() else {
        first.note(ALLOCATE, Note::UnseenObject);
        return Err(abi::INVALID_VALUE);
    };
    let (id, bytes) = (first.new_handle(), Bytes(size as u64));
    first.request(
        ALLOCATE,
        Request::AllocateShared { context: on_device.context, id, size: bytes },
    )?;
    drop(first);
    let pointer = if vendor::is_dry() {
        sys::untouched_memory(size).unwrap_or(0)
    } else {
        real::clSVMAlloc(context, flags, size, alignment)
    };
    if pointer == 0 {
        session()?.note(ALLOCATE, Note::HostRefused { code: abi::ALLOCATION_FAILURE, size: bytes });
        session()?.withdraw(ALLOCATE, Request::Free { id });
    } else {
        let mut session = session()?;
        session.objects().shared.insert(pointer, (id, size));
        if vendor::is_dry() {
            session.objects().dry.add_shared(pointer, id, size);
        }
    }
    Ok(pointer)
}

unsafe fn forget(call: &'static str, pointer: Id) {
    if let Ok(mut session) = session()
        && let Some((id, size)) = session.objects().shared.remove(&pointer)
    {
        session.tell(call, Request::Free { id });
        if vendor::is_dry() {
            session.objects().dry.remove_shared(pointer);
            sys::munmap(pointer as Data, size);
        }
    }
}

pub unsafe fn free(context: Id, pointer: Id) {
    forget("clSVMFree", pointer);
    if !vendor::is_dry() {
        real::clSVMFree(context, pointer);
    }
}

/// With a callback, the program frees each pointer itself.
pub unsafe fn enqueue_free(
    queue: Id,
    count: u32,
    pointers: *const Id,
    callback: Option<FreeCallback>,
    data: Data,
    events: Events,
) -> ClStatus {
    if callback.is_none() {
        for &pointer in abi::items(pointers, count) {
            forget("clEnqueueSVMFree", pointer);
        }
    }
    if !vendor::is_dry() {
        return real::clEnqueueSVMFree(queue, count, pointers, callback, data, events);
    }
    if let Some(callback) = callback {
        callback(queue, count, pointers, data);
    }
    skip(queue, 0, events)
}
