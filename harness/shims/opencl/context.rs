//! Contexts and queues, and every object's references.

use tightfit_model::{Bytes, Note, Request};

use crate::abi::{self, Data, Id, Status};
use crate::command::check_host;
use crate::driver as real;
use crate::objects::{self, Body, Seat, session};
use crate::{identity, vendor};

pub unsafe fn create(
    call: &'static str,
    properties: Data,
    devices: &[Id],
    notify: Data,
    data: Data,
) -> Result<Id, i32> {
    let mut seats = Vec::new();
    let mut reserve_and_create = || {
        let mut session = session()?;
        for &device in devices {
            let (index, _) = vendor::target(device).ok_or(abi::INVALID_DEVICE)?;
            if seats.iter().all(|seat: &Seat| seat.device != device) {
                let context = session.new_handle();
                session.request(call, Request::CreateContext { context, device: index })?;
                seats.push(Seat { device, index, context });
            }
        }
        if let Some(vendor) = vendor::vendor()
            .filter(|vendor| vendor.devices.len() < vendor.run.setup.target.devices.len())
        {
            let (wanted, shown) = (vendor.run.setup.target.devices.len(), vendor.devices.len());
            session.note(call, Note::TooFewDevices { wanted: wanted as u32, shown: shown as u32 });
        }
        drop(session);
        let count = devices.len() as u32;
        check_host(
            call,
            Bytes::ZERO,
            real::clCreateContext(properties, count, devices.as_ptr(), notify, data),
        )
    };
    if devices.is_empty() {
        return Err(abi::INVALID_VALUE);
    }
    let created = reserve_and_create();
    let mut session = session()?;
    match created {
        Ok(id) => session.objects().add(id, None, Body::Context(seats)),
        Err(_) => {
            for seat in seats {
                session.withdraw(call, Request::DestroyContext { context: seat.context });
            }
        }
    }
    created
}

pub unsafe fn create_from_type(
    properties: Data,
    kind: u64,
    notify: Data,
    data: Data,
) -> Result<Id, i32> {
    match identity::devices_of_type(kind)? {
        [] => Err(abi::DEVICE_NOT_FOUND),
        devices => create("clCreateContextFromType", properties, devices, notify, data),
    }
}

pub fn add_queue(context: Id, device: Id, queue: Id) -> Result<Id, i32> {
    let mut session = session()?;
    match session.objects().seats(context).iter().find(|seat| seat.device == device).copied() {
        Some(seat) => session.objects().add(queue, Some(context), Body::Queue(seat)),
        None => session.note("clCreateCommandQueue", Note::UnseenObject),
    }
    Ok(queue)
}

pub unsafe fn retain(id: Id, forward: unsafe fn(Id) -> Status) -> Status {
    forward(id)?;
    session()?.objects().retain(id);
    Ok(())
}

/// Our record is dropped first, because the driver may reuse the address at once in another thread.
pub unsafe fn release(call: &'static str, id: Id, forward: unsafe fn(Id) -> Status) -> Status {
    if let Ok(mut session) = session() {
        objects::release(&mut session, call, id);
    }
    forward(id)
}
