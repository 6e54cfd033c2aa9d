//! Stream-ordered pools. Their queries are answered from the rules, so that timing never decides.

use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{
    Address, LOCATION_DEVICE, Location, Ordinal, POOL_RELEASE_THRESHOLD, Placement, Ptr, Raw, ask,
};
use tightfit_model::{Bytes, Capability, DeviceIndex, Kind, RecentMap, Request, Space};

use crate::hook::{Call, HookError, HookResult, is_spoofing};
use crate::objects::{UNSETTLED, give_back, need, need_at, remember, settle, take, unsettle};
use crate::state::{AllocationKey, ContextInfo, CudaSession, Owner, PoolInfo, PoolMeter, session};
use crate::{context, device, driver, host_usage, memory, uncharged};

const ALLOCATION_PINNED: u32 = 1;
const ALLOCATION_MANAGED: u32 = 2;

impl PoolMeter {
    pub fn create(
        call: &Call,
        session: &mut CudaSession,
        device: DeviceIndex,
        kind: Kind,
        limit: Option<Bytes>,
    ) -> Self {
        let id = session.new_handle();
        session.tell(call.name, Request::CreatePool { device, pool: id, kind, limit });
        Self { id, device, most_reserved: Bytes::ZERO, most_used: Bytes::ZERO }
    }

    /// This meter, with its high-water marks raised to what the pool holds now.
    #[inline]
    pub fn updated(self, session: &CudaSession) -> Self {
        let state = session.model().pool(self.id).unwrap_or_default();
        let most_reserved = self.most_reserved.max(state.reserved);
        Self { most_reserved, most_used: self.most_used.max(state.used), ..self }
    }
}

pub fn at(location: Location, allocation_type: u32) -> Placement {
    Placement { allocation_type, handle_types: 0, location }
}

pub fn on_device(id: Ordinal) -> Placement {
    at(Location { kind: LOCATION_DEVICE, id }, ALLOCATION_PINNED)
}

fn learn(call: &Call, raw: Raw, placement: Placement, limit: usize) -> HookResult {
    let device = device::index_at(placement.location)?;
    let mut session = session()?;
    if !session.objects().pools.known.contains_key(&raw) {
        let limit = (limit > 0).then_some(Bytes(limit as u64));
        let pool = match (placement.allocation_type, placement.location.kind) {
            (ALLOCATION_MANAGED, _) => PoolInfo::Elsewhere(Space::Managed),
            (_, LOCATION_DEVICE) => {
                let meter = PoolMeter::create(call, &mut session, device, Kind::Pools, limit);
                let addresses = Request::ReservePoolAddresses { pool: meter.id };
                if let Err(code) = session.request(call.name, addresses) {
                    session.tell(call.name, Request::DestroyPool { pool: meter.id });
                    return Err(code.into());
                }
                PoolInfo::Device(meter)
            }
            _ => PoolInfo::Elsewhere(Space::Pinned),
        };
        session.objects().pools.known.insert(raw, pool);
    }
    Ok(())
}

/// Hooks a call that creates a pool or returns an existing one.
pub fn obtain(call: &Call, out: Ptr<Raw>, placement: Placement, limit: usize) -> HookResult {
    let device = need_at(call, placement, Capability::Pools, Bytes::ZERO)?;
    if placement.handle_types != 0 {
        need(call, device, Capability::PoolExport, Bytes::ZERO)?;
    }
    call.forward_granted(Bytes::ZERO)?;
    let raw = out.get()?;
    let learned = learn(call, raw, placement, limit);
    if learned.is_err() {
        // A device's default pool cannot be destroyed, and the driver just says so.
        let _ = driver::cuMemPoolDestroy(raw);
        out.offer(0);
    }
    learned
}

pub fn choose(call: &Call) -> HookResult {
    call.forward()?;
    session()?.objects().pools.current = RecentMap::default();
    Ok(())
}

#[cold]
fn find_current(call: &Call, context: ContextInfo, size: Bytes) -> HookResult<Raw> {
    need(call, context.device, Capability::Pools, size)?;
    let raw = ask(|out| driver::cuDeviceGetMemPool(out, context.ordinal));
    let raw = raw.or(Err(HookError::Unaccounted))?;
    learn(call, raw, on_device(context.ordinal), 0)?;
    session()?.objects().pools.current.insert(context.ordinal, raw);
    Ok(raw)
}

pub fn allocate(
    call: &Call,
    out: Ptr<Address>,
    size: u64,
    pool: Option<Raw>,
    stream: Raw,
) -> HookResult {
    let (size, stream) = (Bytes(size), call.stream(stream));
    let later = size == Bytes::ZERO || context::is_capturing(stream);
    let (mut session, context) = context::of_stream(call, stream)?;
    if later {
        drop(session);
        need(call, context.device, Capability::Pools, size)?;
        return Ok(call.forward_granted(size)?);
    }
    let raw = match pool.or(session.objects().pools.current.get(&context.ordinal).copied()) {
        Some(raw) => raw,
        None => {
            drop(session);
            let raw = find_current(call, context, size)?;
            session = self::session()?;
            raw
        }
    };
    let meter = match *session.objects().pools.known.get(&raw).ok_or(HookError::Unaccounted)? {
        PoolInfo::Device(meter) => meter,
        PoolInfo::Elsewhere(Space::Managed) => {
            drop(session);
            return memory::reserve_managed(call, context, Owner::Process, out, size);
        }
        PoolInfo::Elsewhere(space) => {
            let current = (session, context);
            return memory::reserve(call, current, Owner::Process, space, size, || out.get());
        }
    };
    let taken = take(call, session, |id| Request::PoolAllocate { pool: meter.id, id, size });
    if taken.is_err() {
        // A refused request leaves idle chunks behind.
        unsettle(meter.device);
    }
    let (mut session, id) = taken?;
    remember(call, &mut session, AllocationKey::Memory(out.get()?), id, Owner::Pool(meter.device));
    if uncharged::streams_are_apart() {
        uncharged::reuse(call, &mut session, meter.device, stream, size);
    }
    let state = session.model().pool(meter.id).unwrap_or_default();
    if state.used > meter.most_used || state.reserved > meter.most_reserved {
        change(&mut session, raw, |_, _| {});
    }
    Ok(())
}

/// Updates a device pool's high-water marks, and then calls `edit` on its meter.
fn change(
    session: &mut CudaSession,
    raw: Raw,
    edit: impl FnOnce(&mut CudaSession, &mut PoolMeter),
) {
    if let Some(&PoolInfo::Device(meter)) = session.objects().pools.known.get(&raw) {
        let mut meter = meter.updated(session);
        edit(session, &mut meter);
        session.objects().pools.known.insert(raw, PoolInfo::Device(meter));
    }
}

pub fn free(call: &Call, address: Address, stream: Raw) -> HookResult {
    if context::is_capturing(call.stream(stream)) {
        return Ok(call.forward()?);
    }
    if uncharged::streams_are_apart() {
        uncharged::cache(address, call.stream(stream))?;
    }
    if let Some((_, Owner::Pool(device))) = give_back(call, AllocationKey::Memory(address))? {
        unsettle(device);
    }
    Ok(())
}

pub fn destroy(call: &Call, raw: Raw) -> HookResult {
    let pool = session()?.objects().pools.known.remove(&raw);
    let status = call.forward();
    let mut session = session()?;
    if let Err(code) = status {
        if let Some(pool) = pool {
            session.objects().pools.known.insert(raw, pool);
        }
        return Err(code.into());
    }
    session.objects().pools.current = RecentMap::default();
    if let Some(PoolInfo::Device(meter)) = pool {
        session.tell(call.name, Request::DestroyPool { pool: meter.id });
    }
    Ok(())
}

pub fn trim(call: &Call, raw: Raw, keep: u64) -> HookResult {
    call.forward()?;
    change(&mut session()?, raw, |session, meter| {
        session.tell(call.name, Request::TrimPool { pool: meter.id, keep: Bytes(keep) });
    });
    Ok(())
}

const REUSES_BY_WAITING: u32 = 3;
const RESERVED: u32 = 5;
const MOST_RESERVED: u32 = 6;
const USED: u32 = 7;
const MOST_USED: u32 = 8;

pub fn set_attribute(call: &Call, raw: Raw, which: u32, value: Ptr<u64>) -> HookResult {
    call.forward()?;
    change(&mut session()?, raw, |session, meter| match which {
        POOL_RELEASE_THRESHOLD => {
            let keep = Bytes(value.get().unwrap_or(0));
            session.tell(call.name, Request::SetPoolThreshold { pool: meter.id, keep });
            unsettle(meter.device);
        }
        // SAFETY: this attribute is an `int`.
        REUSES_BY_WAITING if unsafe { value.cast::<i32>() }.get() == Ok(0) => {
            uncharged::keep_streams_apart();
        }
        MOST_RESERVED => meter.most_reserved = Bytes::ZERO,
        MOST_USED => meter.most_used = Bytes::ZERO,
        _ => {}
    });
    Ok(())
}

pub fn attribute(call: &Call, raw: Raw, which: u32, value: Ptr<u64>) -> HookResult {
    call.forward()?;
    change(&mut session()?, raw, |session, meter| {
        let state = session.model().pool(meter.id).unwrap_or_default();
        let size = match which {
            POOL_RELEASE_THRESHOLD => state.threshold,
            RESERVED => state.reserved,
            MOST_RESERVED => meter.most_reserved,
            USED => state.used,
            MOST_USED => meter.most_used,
            _ => return,
        };
        if is_spoofing() {
            value.offer(size.0);
        }
    });
    Ok(())
}

pub fn synchronize(call: &Call, stream: Raw) -> HookResult {
    call.forward_granted(Bytes::ZERO)?;
    if UNSETTLED.load(Relaxed) != 0
        && let Ok((mut session, context)) = context::of_stream(call, stream)
    {
        settle(call, &mut session, context.device);
        host_usage::sample(call, session, context);
    }
    Ok(())
}

pub fn synchronize_stream(call: &Call, stream: Raw) -> HookResult {
    synchronize(call, stream)?;
    if uncharged::streams_are_apart() {
        uncharged::release_caches(call, Some(call.stream(stream)))?;
    }
    Ok(())
}

pub fn synchronize_context(call: &Call, raw: Raw) -> HookResult {
    if raw == 0 || raw == driver::current_context() {
        synchronize(call, 0)?;
        if uncharged::streams_are_apart() {
            uncharged::release_caches(call, None)?;
        }
        return Ok(());
    }
    call.forward_granted(Bytes::ZERO)?;
    let mut session = session()?;
    if let Some(&context) = session.objects().contexts.living.get(&raw) {
        settle(call, &mut session, context.device);
    }
    Ok(())
}
