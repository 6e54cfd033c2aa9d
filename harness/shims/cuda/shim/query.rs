//! What the program may read about a device.

use tightfit_cuda_abi::{self as cuda_abi, NO_DEVICE, Ordinal, Ptr, Text, TextBuffer, attribute};
use tightfit_model::{Bytes, Device, DeviceIndex, Note, Query, identity};

use crate::device::{self, index, target, visible, wanted};
use crate::hook::{Call, HookResult, is_spoofing, on_gpu};
use crate::state::session;
use crate::{architecture, attributes, context, driver, version};

pub fn start(call: &Call) -> HookResult {
    drop(session()?);
    let status = call.forward();
    if wanted().is_empty() {
        return Err(status.err().unwrap_or(NO_DEVICE).into());
    }
    match status {
        // A bad argument, or a child that was forked too late, fails on the target as well.
        Err(cuda_abi::INVALID_VALUE | cuda_abi::NOT_INITIALIZED) => {}
        Err(NO_DEVICE) if hides_every_gpu() => {}
        Err(code) => call.note(Note::DriverDidNotStart { code }),
        Ok(()) => {
            for note in device::notes_at_start()? {
                call.note(note);
            }
            version::start(call)?;
        }
    }
    Ok(status?)
}

/// Whether the program hid every GPU on purpose, with an empty list, `-1` or a word.
fn hides_every_gpu() -> bool {
    std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| {
        !list.starts_with(|first: char| first.is_ascii_digit()) && !list.contains("GPU-")
    })
}

/// Forwards a call that is hooked only so that a scenario can name it.
pub fn unchanged(call: &Call) -> HookResult {
    Ok(call.forward()?)
}

/// On a GPU a card keeps its UUID and PCI address, because NVIDIA's runtime checks them.
fn makes_up_identity() -> bool {
    is_spoofing() && !on_gpu()
}

/// Lets the driver check the call and answer it, then puts the target's answer in its place.
fn spoof(
    call: &Call,
    ordinal: Ordinal,
    query: Option<Query>,
    answer: impl FnOnce(DeviceIndex, &Device) -> cuda_abi::Status,
) -> HookResult {
    let device = index(ordinal)?;
    call.forward()?;
    if let Some(query) = query {
        call.note(Note::Read { query });
    }
    Ok(if is_spoofing() { answer(device, target(device)) } else { Ok(()) }?)
}

pub fn name(call: &Call, name: TextBuffer, length: i32, ordinal: Ordinal) -> HookResult {
    // SAFETY: the program gave this length.
    let answer = |_, target: &Device| unsafe { name.fill(length, &target.api_name) };
    spoof(call, ordinal, Some(Query::Name), answer)
}

pub fn uuid(call: &Call, uuid: Ptr<[u8; 16]>, ordinal: Ordinal) -> HookResult {
    if !makes_up_identity() {
        return unchanged(call);
    }
    spoof(call, ordinal, None, |device, _| uuid.set(identity::uuid(device)))
}

pub fn bus_id(call: &Call, text: TextBuffer, length: i32, ordinal: Ordinal) -> HookResult {
    if !makes_up_identity() {
        return unchanged(call);
    }
    spoof(call, ordinal, None, |device, _| {
        // SAFETY: the program gave this length.
        unsafe { text.fill(length, &cuda_abi::bus_id(identity::pci_bus(device))) }
    })
}

pub fn at_bus_id(call: &Call, out: Ptr<Ordinal>, text: Text) -> HookResult {
    if !makes_up_identity() {
        return unchanged(call);
    }
    Ok(out.set(cuda_abi::at_bus_id(visible()?, text)?)?)
}

/// A size as the 64-bit or the 32-bit interface gives it. The 32-bit one saturates.
fn saturated<T: TryFrom<u64> + From<u32>>(size: Bytes) -> T {
    size.0.try_into().unwrap_or(u32::MAX.into())
}

pub fn total<T: Copy + TryFrom<u64> + From<u32>>(
    call: &Call,
    total: Ptr<T>,
    ordinal: Ordinal,
) -> HookResult {
    spoof(call, ordinal, Some(Query::TotalMemory), |_, target| total.set(saturated(target.memory)))
}

pub fn memory<T: Copy + TryFrom<u64> + From<u32>>(
    call: &Call,
    free: Ptr<T>,
    total: Ptr<T>,
) -> HookResult {
    call.forward()?;
    let (mut session, context) = context::current(call)?;
    for query in [Query::FreeMemory, Query::TotalMemory] {
        session.note(call.name, Note::Read { query });
    }
    if is_spoofing() {
        let target = target(context.device);
        let own = session.model().usage(context.device).total();
        free.offer(saturated(target.free_for(own, session.used(context.device))));
        total.offer(saturated(target.memory));
    }
    Ok(())
}

/// Compilers build for the architecture that they read, and the host must run the result. So the
/// program sees the host's architecture, and we note if the target's differs.
fn note_architecture(call: &Call, ordinal: Ordinal, target: &Device) -> cuda_abi::Status {
    let wanted = target.compute_capability;
    if driver::host_architecture(ordinal)? != wanted {
        call.note(Note::HostArchitecture { target: wanted });
    }
    Ok(())
}

pub fn compute_capability(call: &Call, ordinal: Ordinal) -> HookResult {
    spoof(call, ordinal, Some(Query::ComputeCapability), |_, target| {
        note_architecture(call, ordinal, target)
    })
}

/// The start of a `CUdevResource` that describes SMs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resource {
    header: [u32; 24],
    sm_count: u32,
}

pub fn resource(call: &Call, ordinal: Ordinal, resource: Ptr<Resource>, kind: u32) -> HookResult {
    const SMS: u32 = 1;
    if kind != SMS {
        return unchanged(call);
    }
    spoof(call, ordinal, Some(Query::SmCount), |_, target| {
        let host = resource.get()?;
        let sm_count = at_most(call, target.sm_count.into(), host.sm_count as i32) as u32;
        resource.set(Resource { sm_count, ..host })
    })
}

/// Caps a figure at the host's, because the host must run what the program sizes from it.
fn at_most(call: &Call, wanted: u64, host: i32) -> i32 {
    if wanted > host as u64 {
        call.note(Note::HostIsSmaller);
    }
    wanted.min(host as u64) as i32
}

pub fn attribute(call: &Call, value: Ptr<i32>, which: u32, ordinal: Ordinal) -> HookResult {
    let query = match which {
        attribute::SM_COUNT | attribute::THREADS_PER_SM => Some(Query::SmCount),
        attribute::MAJOR | attribute::MINOR => Some(Query::ComputeCapability),
        // Every target gets the host's figure here, so reading it reveals nothing about the target.
        attribute::SHARED_OPT_IN | attribute::SHARED_PER_SM if architecture::is_lenient() => None,
        attribute::SHARED_OPT_IN | attribute::SHARED_PER_SM => Some(Query::SharedMemory),
        _ => attributes::query(which),
    };
    spoof(call, ordinal, query, |device, target| {
        let host = value.get()?;
        let at_most = |wanted| at_most(call, wanted, host);
        value.set(match which {
            attribute::SM_COUNT => at_most(target.sm_count.into()),
            attribute::THREADS_PER_SM => at_most(target.threads_per_sm.into()),
            attribute::SHARED_OPT_IN | attribute::SHARED_PER_SM
                if architecture::is_other_architecture(ordinal) =>
            {
                host
            }
            attribute::SHARED_OPT_IN => at_most(target.shared_memory.0),
            attribute::SHARED_PER_SM => at_most(target.shared_per_sm().0),
            attribute::PCI_BUS if makes_up_identity() => identity::pci_bus(device) as i32,
            attribute::PCI_DEVICE | attribute::PCI_DOMAIN if makes_up_identity() => 0,
            attribute::MAJOR | attribute::MINOR => return note_architecture(call, ordinal, target),
            _ => attributes::answer(which, target, host),
        })
    })
}
