//! Which of the target's devices an ordinal means.

use tightfit_client::fork::Once;
use tightfit_client::run;
use tightfit_cuda_abi::{self as cuda_abi, Code, LOCATION_DEVICE, Location, Ordinal, ask};
use tightfit_model::identity::Order;
use tightfit_model::{Device, DeviceIndex, Note, Query, identity};
use tightfit_protocol::gauge::uuid_text;

use crate::driver;
use crate::hook::{is_spoofing, on_gpu};

fn devices() -> &'static [Device] {
    run().map_or(&[], |run| &run.setup.target.devices)
}

pub fn target(device: DeviceIndex) -> &'static Device {
    &devices()[device.position()]
}

/// The target's NVIDIA devices, in its own order.
pub fn all() -> Vec<DeviceIndex> {
    identity::ordered(devices(), Order::Bus)
}

/// The devices to offer. On a GPU the real driver applies `CUDA_VISIBLE_DEVICES`, so we do not.
fn offered() -> identity::VisibleDevices {
    match on_gpu() {
        true => identity::visible(devices(), None, cuda_abi::order()),
        false => cuda_abi::visible(devices()),
    }
}

/// The devices that the process should see.
pub fn wanted() -> Vec<DeviceIndex> {
    offered().devices
}

fn host_cards() -> &'static [String] {
    run().map_or(&[], |run| &run.setup.host_cards)
}

/// The target's device that the harness assigned to the host's card at this ordinal.
fn given_to(ordinal: Ordinal) -> Option<DeviceIndex> {
    if host_cards().is_empty() {
        return wanted().get(ordinal as usize).copied();
    }
    let uuid = ask(|uuid| driver::cuDeviceGetUuid_v2(uuid, ordinal))
        .or_else(|_| ask(|uuid| driver::cuDeviceGetUuid(uuid, ordinal)));
    let uuid = uuid_text(uuid.ok()?);
    all().get(host_cards().iter().position(|card| *card == uuid)?).copied()
}

/// The target's device at each ordinal, fixed once the driver has started. We cannot hide a card,
/// so a card with no device assigned is spoofed as the last device.
pub fn visible() -> Result<&'static [DeviceIndex], Code> {
    static VISIBLE: Once<Vec<DeviceIndex>> = Once::new();
    let count = ask(driver::cuDeviceGetCount)?;
    Ok(VISIBLE.get_or_init(|| {
        (0..count).filter_map(|ordinal| given_to(ordinal).or(all().last().copied())).collect()
    }))
}

/// The notes about the devices that a process sees when it starts.
pub fn notes_at_start() -> Result<Vec<Note>, Code> {
    let mut notes = vec![Note::Read { query: Query::DeviceOrder }];
    if let Some(note) = mismatch()? {
        notes.push(note);
    }
    let offered = offered();
    if offered.hidden > 0 {
        notes.push(Note::HiddenByMig { count: offered.hidden as u32 });
    }
    // The host's cards were assigned before the program started, in the order that applied then.
    let shown = visible()?;
    if shown != offered.devices
        && on_gpu()
        && shown == identity::ordered(devices(), Order::FastestFirst)
    {
        notes.push(Note::HostOrder);
    }
    Ok(notes)
}

/// A note if the driver shows fewer or more cards than the target has.
fn mismatch() -> Result<Option<Note>, Code> {
    let (count, wanted) = (ask(driver::cuDeviceGetCount)?, wanted().len() as u32);
    let unassigned = (0..count).filter(|&ordinal| given_to(ordinal).is_none()).count() as u32;
    let shown = if host_cards().is_empty() { count as u32 } else { host_cards().len() as u32 };
    if shown < wanted {
        return Ok(Some(Note::TooFewDevices { wanted, shown }));
    }
    Ok((unassigned > 0 && is_spoofing())
        .then_some(Note::MoreDevices { wanted, shown: wanted + unassigned }))
}

/// Fails as the driver would before `cuInit`, or for an ordinal that names nothing.
pub fn index(ordinal: Ordinal) -> Result<DeviceIndex, Code> {
    cuda_abi::pick(visible()?, ordinal)
}

/// The device that memory lies on. For host memory it is the first, whose capabilities then apply.
pub fn ordinal_at(location: Location) -> Ordinal {
    if location.kind == LOCATION_DEVICE { location.id } else { 0 }
}

pub fn index_at(location: Location) -> Result<DeviceIndex, Code> {
    index(ordinal_at(location))
}
