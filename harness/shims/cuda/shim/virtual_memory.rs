//! Virtual memory. It needs no context, and lives until it is both released and unmapped.

use tightfit_cuda_abi::{Address, LOCATION_DEVICE, Placement, Ptr, Raw, ask};
use tightfit_model::{Bytes, Capability, Request, Space};

use crate::hook::{self, Call, HookError, HookResult, on_gpu};
use crate::objects::{give_back, need_at, remember, take};
use crate::state::{AllocationKey, Owner, session};
use crate::{device, driver, uncharged};

pub fn granularity(call: &Call, placement: Placement) -> HookResult {
    need_at(call, placement, Capability::Vmm, Bytes::ZERO)?;
    Ok(call.forward_granted(Bytes::ZERO)?)
}

pub fn reserve(call: &Call, out: Ptr<Address>, size: u64) -> HookResult {
    let device = device::index(ask(driver::cuCtxGetDevice).unwrap_or(0))?;
    let (size, space) = (Bytes(size), Space::Address);
    let (mut session, id) =
        take(call, session()?, |id| Request::Reserve { device, context: None, id, size, space })?;
    remember(call, &mut session, AllocationKey::Reservation(out.get()?), id, Owner::Process);
    Ok(())
}

pub fn unreserve(call: &Call, address: Address) -> HookResult {
    give_back(call, AllocationKey::Reservation(address)).map(drop)
}

pub fn create(call: &Call, out: Ptr<Raw>, size: u64, placement: Placement) -> HookResult {
    let size = Bytes(size);
    let on_device = placement.location.kind == LOCATION_DEVICE;
    let device = need_at(call, placement, Capability::Vmm, size)?;
    if size == Bytes::ZERO || on_device && size.round_down(device::target(device).page()) != size {
        return Err(HookError::Unaccounted);
    }
    let (mut session, id) = take(call, session()?, |id| match on_device {
        true => Request::CreatePhysical { device, id, size },
        false => Request::Reserve { device, context: None, id, size, space: Space::Pinned },
    })?;
    session.objects().physical.handles.entry(out.get()?).or_default().push(id);
    Ok(())
}

pub fn release(call: &Call, raw: Raw) -> HookResult {
    let mut before = session()?;
    let handles = &mut before.objects().physical.handles;
    let id = handles.get_mut(&raw).and_then(Vec::pop);
    if handles.get(&raw).is_some_and(Vec::is_empty) {
        handles.remove(&raw);
    }
    drop(before);
    let status = call.forward();
    if let Some(id) = id {
        let mut after = session()?;
        if status.is_ok() {
            after.tell(call.name, Request::Free { id });
            uncharged::count_if_exported(call, &mut after, id);
        } else {
            after.objects().physical.handles.entry(raw).or_default().push(id);
        }
    }
    Ok(status?)
}

pub fn retain(call: &Call, out: Ptr<Raw>, address: Address) -> HookResult {
    call.forward()?;
    let mut session = session()?;
    let physical = &mut session.objects().physical;
    let mapping = physical.mappings.range(..=address).next_back();
    if let Some((_, &(_, id))) = mapping.filter(|(_, (end, _))| address < *end) {
        physical.handles.entry(out.get()?).or_default().push(id);
        session.tell(call.name, Request::Retain { id });
    }
    Ok(())
}

pub fn map(call: &Call, address: Address, size: usize, raw: Raw) -> HookResult {
    call.forward_granted(Bytes(size as u64))?;
    let mut session = session()?;
    let physical = &mut session.objects().physical;
    if let Some(&id) = physical.handles.get(&raw).and_then(|ids| ids.last()) {
        physical.mappings.insert(address, (address.saturating_add(size), id));
        session.tell(call.name, Request::Retain { id });
    }
    Ok(())
}

/// One call can end several mappings.
pub fn unmap(call: &Call, address: Address, size: usize) -> HookResult {
    let range = address..address.saturating_add(size);
    let ended: Vec<_> =
        session()?.objects().physical.mappings.extract_if(range, |_, _| true).collect();
    let status = call.forward();
    let mut session = session()?;
    if let Err(code) = status {
        session.objects().physical.mappings.extend(ended);
        return Err(code.into());
    }
    for (_, (_, id)) in ended {
        session.tell(call.name, Request::Free { id });
        uncharged::count_if_exported(call, &mut session, id);
    }
    Ok(())
}

pub fn export(call: &Call, raw: Raw) -> HookResult {
    call.forward()?;
    let mut session = session()?;
    let id = session.objects().physical.handles.get(&raw).and_then(|ids| ids.last().copied());
    if let Some(exported) = id.and_then(|id| session.model().allocation(id)) {
        session.objects().physical.exported.insert(exported.id, exported);
    }
    Ok(())
}

/// The dry driver imports only memory that one of the run's processes has been charged for. A real
/// driver imports from anywhere, so there the call is not modelled.
pub fn import(call: &Call) -> HookResult {
    if on_gpu() { hook::unmodelled(call) } else { Ok(call.forward()?) }
}
