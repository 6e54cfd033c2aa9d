//! Taking and giving back: ask the rules, call the driver, and withdraw what the driver refuses.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tightfit_cuda_abi::Placement;
use tightfit_model::{Bytes, Capability, DeviceIndex, Handle, Request};

use crate::hook::{Call, HookResult};
use crate::state::{AllocationInfo, AllocationKey, CudaSession, Owner, session};
use crate::{device, driver};

/// Requires a capability. Success is recorded once too, for a replay on a device that lacks it.
pub fn need(call: &Call, device: DeviceIndex, capability: Capability, size: Bytes) -> HookResult {
    let mut session = session()?;
    if !session.objects().needed.contains(&(device, capability)) {
        session.request(call.name, Request::Need { device, capability, size })?;
        session.objects().needed.push((device, capability));
    }
    Ok(())
}

/// As `need`, for memory that may be exported. Programs try a kind of handle, and carry on if the
/// machine lacks it. So if the host has the capability itself, its refusal is only a feature test's
/// answer.
pub fn need_at(
    call: &Call,
    placement: Placement,
    capability: Capability,
    size: Bytes,
) -> HookResult<DeviceIndex> {
    const VMM_SUPPORTED: u32 = 102;
    const POOLS_SUPPORTED: u32 = 115;
    let device = device::index_at(placement.location)?;
    need(call, device, capability, size)?;
    if placement.handle_types != 0 {
        let which = if capability == Capability::Vmm { VMM_SUPPORTED } else { POOLS_SUPPORTED };
        let host = driver::host_attribute(which, device::ordinal_at(placement.location));
        call.is_feature_test.set(host.is_ok_and(|has| has != 0));
    }
    Ok(device)
}

/// Asks the rules and then the driver. If the driver refuses, the rules' grant is withdrawn.
#[inline(always)]
pub fn take(
    call: &Call,
    mut session: CudaSession,
    request: impl Fn(Handle) -> Request,
) -> HookResult<(CudaSession, Handle)> {
    let id = session.new_handle();
    session.request(call.name, request(id))?;
    drop(session);
    match call.forward() {
        Ok(()) => Ok((self::session()?, id)),
        Err(code) => withdraw(call, id, request(id)).and(Err(code.into())),
    }
}

/// Notes the driver's refusal of what the rules granted, and takes the grant back.
#[cold]
fn withdraw(call: &Call, id: Handle, request: Request) -> HookResult {
    let size = session()?.model().settled(request).size();
    let _ = call.forward_granted(size);
    session()?.withdraw(call.name, Request::Free { id });
    Ok(())
}

/// How many allocations have been remembered. It changes only under the session's lock.
static REMEMBERED: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn remember(
    call: &Call,
    session: &mut CudaSession,
    key: AllocationKey,
    id: Handle,
    owner: Owner,
) {
    let number = REMEMBERED.load(Relaxed);
    REMEMBERED.store(number + 1, Relaxed);
    // The driver reused the address or handle, so it has freed the old allocation.
    if let Some(old) = session.objects().held.insert(key, AllocationInfo { id, owner, number }) {
        session.tell(call.name, Request::Free { id: old.id });
        if let Owner::Pool(device) = old.owner {
            unsettle(device);
        }
    }
}

/// Forwards a free, and tells the rules if they know the allocation.
#[inline(always)]
pub fn give_back(call: &Call, key: AllocationKey) -> HookResult<Option<(CudaSession, Owner)>> {
    let before = REMEMBERED.load(Relaxed);
    call.forward()?;
    let mut session = session()?;
    let all = &mut session.objects().held;
    let Some(held) = all.remove(&key) else { return Ok(None) };
    // A newer record is another thread's, which got the same address as soon as it was free.
    if held.number >= before {
        all.insert(key, held);
        return Ok(None);
    }
    session.tell(call.name, Request::Free { id: held.id });
    Ok(Some((session, held.owner)))
}

/// One bit for each device whose pools may release memory at the next synchronisation.
pub static UNSETTLED: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn unsettle(device: DeviceIndex) {
    if UNSETTLED.load(Relaxed) & 1 << device.0 == 0 {
        UNSETTLED.fetch_or(1 << device.0, Relaxed);
    }
}

pub fn settle(call: &Call, session: &mut CudaSession, device: DeviceIndex) {
    UNSETTLED.fetch_and(!(1 << device.0), Relaxed);
    let (reserved, used) = session.model().pooled(device);
    if reserved > used {
        session.tell(call.name, Request::Synchronize { device });
    }
}
