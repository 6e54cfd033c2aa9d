//! Creating buffers. Where the host cannot or need not hold one, a tiny one stands in for it.

use std::ptr;

use tightfit_model::{Bytes, Handle, Kind, Note, Request};

use crate::abi::{
    self, ALLOC_HOST_PTR, COPY_HOST_PTR, ClStatus, Data, Id, InfoReply, Sizes, USE_HOST_PTR,
};
use crate::command::{check_host, is_shortage};
use crate::driver as real;
use crate::objects::{ClMemory, ObjectKind, session};
use crate::vendor;

/// Enough for an image of one pixel to be made over it.
const STAND_IN_SIZE: usize = 256;
pub const HOST_FLAGS: u64 = USE_HOST_PTR | ALLOC_HOST_PTR | COPY_HOST_PTR;

const LOCATION_HOST_NV: u64 = 1;

const REGION: u32 = 0x1220;
const SMALLEST_ALIGNMENT: usize = 128;

const FLAGS: u32 = 0x1101;
const SIZE: u32 = 0x1102;
const HOST_PTR: u32 = 0x1103;
const OFFSET: u32 = 0x1108;

pub unsafe fn create_buffer(
    call: &'static str,
    context: Id,
    flags: u64,
    size: usize,
    host: Data,
    create: impl Fn(u64, usize, Data) -> Result<Id, i32>,
) -> Result<Id, i32> {
    create_charged(call, context, flags, size, Bytes(size as u64), host, create)
}

/// NVIDIA's extension, by which a buffer can stay in the host's memory.
pub unsafe fn create_placed(
    context: Id,
    flags: u64,
    placement: u64,
    size: usize,
    host: Data,
) -> Result<Id, i32> {
    let platform = vendor::vendor().ok_or(abi::INVALID_OPERATION)?.platform;
    let charged = if placement & LOCATION_HOST_NV == 0 { Bytes(size as u64) } else { Bytes::ZERO };
    create_charged("clCreateBufferNV", context, flags, size, charged, host, |flags, size, host| {
        real::clCreateBufferNV(platform, context, flags, placement, size, host)
    })
}

unsafe fn create_charged(
    call: &'static str,
    context: Id,
    flags: u64,
    size: usize,
    charged: Bytes,
    host: Data,
    create: impl Fn(u64, usize, Data) -> Result<Id, i32>,
) -> Result<Id, i32> {
    if size == 0 {
        return Err(abi::INVALID_BUFFER_SIZE);
    }
    let memory = ClMemory::new(flags, size, host)?;
    let tiny = || create(flags & !HOST_FLAGS, STAND_IN_SIZE, ptr::null_mut());
    let request =
        |context, id| Request::CreateBuffer { context, id, size: charged, kind: Kind::Buffers };
    create_object(call, context, request, memory, host, || create(flags, size, host), tiny)
}

impl ClMemory {
    pub fn new(flags: u64, size: usize, host: Data) -> Result<Self, i32> {
        if flags & USE_HOST_PTR != 0 && flags & HOST_FLAGS != USE_HOST_PTR {
            return Err(abi::INVALID_VALUE);
        }
        if host.is_null() == (flags & (USE_HOST_PTR | COPY_HOST_PTR) != 0) {
            return Err(abi::INVALID_HOST_PTR);
        }
        Ok(Self {
            buffer: Handle::default(),
            is_view: false,
            offset: Bytes::ZERO,
            charged: Bytes(size as u64),
            size,
            flags,
            host: if flags & USE_HOST_PTR != 0 { host as Id } else { 0 },
            image: None,
            stand_in: None,
            used_on: 0,
        })
    }
}

/// Asks the model, then the driver, and rolls back if the driver fails.
pub unsafe fn create_object(
    call: &'static str,
    context: Id,
    request: impl FnOnce(Handle, Handle) -> Request,
    mut memory: ClMemory,
    host: Data,
    whole: impl FnOnce() -> Result<Id, i32>,
    tiny: impl FnOnce() -> Result<Id, i32>,
) -> Result<Id, i32> {
    let mut first = session()?;
    let Some(&on_device) = first.objects().device_contexts(context).first() else {
        drop(first);
        let id = whole()?;
        session()?.note(call, Note::UnseenObject);
        return Ok(id);
    };
    memory.buffer = first.new_handle();
    let request = request(on_device.context, memory.buffer);
    memory.charged = first.model().settled(request.clone()).size();
    first.request(call, request)?;
    drop(first);
    let deferred = vendor::is_spoofing()
        && vendor::target(on_device.device)
            .is_some_and(|(_, device)| device.vendor.defers_buffers());
    let created = match if vendor::is_dry() { Err(0) } else { whole() } {
        // The target would create the buffer without memory, so use a stand-in. If the target then
        // refuses its first use, the host's refusal never matters.
        Err(code) if code == 0 || deferred && is_shortage(code) => {
            memory.stand_in = Some(code);
            tiny()
        }
        created => check_host(call, memory.charged, created),
    };
    let mut session = session()?;
    match created {
        Ok(id) => {
            if vendor::is_dry() {
                session.objects().dry.add(&memory, host);
            }
            session.objects().add(id, Some(context), ObjectKind::Memory(memory));
        }
        Err(_) => session.withdraw(call, Request::Free { id: memory.buffer }),
    }
    created
}

pub unsafe fn create_sub_buffer(
    parent: Id,
    flags: u64,
    kind: u32,
    region: Sizes,
) -> Result<Id, i32> {
    let whole = session()?.objects().memory(parent).cloned();
    let (Some(whole), &[origin, size]) =
        (whole, abi::items(region, if kind == REGION { 2 } else { 0 }))
    else {
        return real::clCreateSubBuffer(parent, flags, kind, region);
    };
    let id = match whole.stand_in {
        None => real::clCreateSubBuffer(parent, flags, kind, region)?,
        Some(_) if size == 0 => return Err(abi::INVALID_BUFFER_SIZE),
        Some(_) if origin.saturating_add(size) > whole.size => return Err(abi::INVALID_VALUE),
        Some(_) if !origin.is_multiple_of(SMALLEST_ALIGNMENT) => {
            return Err(abi::MISALIGNED_SUB_BUFFER);
        }
        Some(_) => real::clCreateSubBuffer(parent, flags, kind, [0, STAND_IN_SIZE].as_ptr())?,
    };
    let host = if whole.host == 0 { 0 } else { whole.host + origin };
    let (offset, charged) = (Bytes(origin as u64), Bytes(size as u64));
    let part = ClMemory { is_view: true, offset, charged, size, host, used_on: 0, ..whole };
    session()?.objects().add(id, Some(parent), ObjectKind::Memory(part));
    Ok(id)
}

/// A tiny stand-in reports the size, flags and pointer of the object that the program asked for.
pub unsafe fn info(id: Id, name: u32, reply: InfoReply) -> ClStatus {
    let stand_in =
        session()?.objects().memory(id).filter(|memory| memory.stand_in.is_some()).cloned();
    match (stand_in, name) {
        (Some(memory), FLAGS) => reply.value(
            abi::ask::<u64>(|reply| real::clGetMemObjectInfo(id, name, reply))?
                | memory.flags & HOST_FLAGS,
        ),
        (Some(memory), SIZE) => reply.value(memory.size),
        (Some(memory), HOST_PTR) => reply.value(memory.host),
        (Some(memory), OFFSET) if memory.image.is_none() => reply.value(memory.offset.0 as usize),
        _ => real::clGetMemObjectInfo(id, name, reply),
    }
}

pub fn of_unknown_size(call: &'static str, created: Result<Id, i32>) -> Result<Id, i32> {
    let id = created?;
    session()?.note(call, Note::Unmodelled);
    Ok(id)
}
