//! Contexts and queues, and every object's references.

use tightfit_model::{Bytes, Note, Request};

use crate::abi::{self, ClStatus, Data, Id};
use crate::command::check_host;
use crate::driver as real;
use crate::objects::{self, DeviceContext, ObjectKind, session};
use crate::{identity, vendor};

pub unsafe fn create(
    call: &'static str,
    properties: Data,
    devices: &[Id],
    notify: Data,
    data: Data,
) -> Result<Id, i32> {
    let mut device_contexts = Vec::new();
    let mut reserve_and_create = || {
        let mut session = session()?;
        for &device in devices {
            let (index, _) = vendor::target(device).ok_or(abi::INVALID_DEVICE)?;
            if device_contexts.iter().all(|on_device: &DeviceContext| on_device.device != device) {
                let context = session.new_handle();
                session.request(call, Request::CreateContext { context, device: index })?;
                device_contexts.push(DeviceContext { device, index, context });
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
        Ok(id) => session.objects().add(id, None, ObjectKind::Context(device_contexts)),
        Err(_) => {
            for on_device in device_contexts {
                session.withdraw(call, Request::DestroyContext { context: on_device.context });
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
    match session
        .objects()
        .device_contexts(context)
        .iter()
        .find(|on_device| on_device.device == device)
        .copied()
    {
        Some(on_device) => {
            session.objects().add(queue, Some(context), ObjectKind::Queue(on_device))
        }
        None => session.note("clCreateCommandQueue", Note::UnseenObject),
    }
    Ok(queue)
}

pub unsafe fn retain(id: Id, forward: unsafe fn(Id) -> ClStatus) -> ClStatus {
    forward(id)?;
    session()?.objects().retain(id);
    Ok(())
}

/// Our record is dropped first, because the driver may reuse the address at once in another thread.
pub unsafe fn release(call: &'static str, id: Id, forward: unsafe fn(Id) -> ClStatus) -> ClStatus {
    if let Ok(mut session) = session() {
        objects::release(&mut session, call, id);
    }
    forward(id)
}
