//! The shim's record of the driver's objects, and the reserve, call, roll back that keeps it true.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tightfit_client::Client;
use tightfit_cuda_abi::{Address, Code, NO_DEVICE, Raw};
use tightfit_model::{Api, Bytes, Capability, DeviceIndex, Handle, HandleMap, Request};

use crate::hook::{Call, Outcome};
use crate::{context, graph, launch, module, pool, real_use, virtual_memory};

// SAFETY: this is the library's only client.
pub static CLIENT: Client<Objects> = unsafe { Client::new(Api::Cuda) };

pub type Session = tightfit_client::Session<Objects>;

#[derive(Default)]
pub struct Objects {
    pub contexts: context::Contexts,
    pub pools: pool::Pools,
    pub physical: virtual_memory::Physical,
    pub modules: module::Modules,
    pub kernels: launch::Kernels,
    pub graphs: graph::Graphs,
    pub samples: real_use::Samples,
    pub held: HandleMap<Key, Held>,
    /// Held around the driver's call while a primary context starts or ends.
    pub primary_turn: Arc<Mutex<()>>,
    needed: Vec<(DeviceIndex, Capability)>,
}

/// What the program names an allocation by. Host and device memory share one address space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Memory(Address),
    Array(Raw),
    Reservation(Address),
}

#[derive(Clone, Copy)]
pub struct Held {
    pub id: Handle,
    pub owner: Owner,
    number: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Context(Handle),
    Pool(DeviceIndex),
    Process,
}

/// Outside a run there is no device.
#[inline]
pub fn session() -> Result<Session, Code> {
    CLIENT.lock().ok_or(NO_DEVICE)
}

/// Asks for a capability. That the target has it is recorded once, for a replay on one that has not.
pub fn need(call: &Call, device: DeviceIndex, capability: Capability, size: Bytes) -> Outcome {
    let mut session = session()?;
    if !session.objects().needed.contains(&(device, capability)) {
        session.request(call.name, Request::Need { device, capability, size })?;
        session.objects().needed.push((device, capability));
    }
    Ok(())
}

/// Puts a request to the rules and then to the driver, and frees it again if the driver refuses.
#[inline]
pub fn take(
    call: &Call,
    mut session: Session,
    request: impl FnOnce(Handle) -> Request,
) -> Outcome<(Session, Handle)> {
    let id = session.new_handle();
    let request = request(id);
    let size = request.size();
    session.request(call.name, request)?;
    drop(session);
    let status = call.forward_granted(size);
    let mut session = self::session()?;
    status.inspect_err(|_| session.tell(call.name, Request::Free { id }))?;
    Ok((session, id))
}

/// How many allocations have been remembered. It changes only under the session's lock.
static REMEMBERED: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn remember(call: &Call, session: &mut Session, key: Key, id: Handle, owner: Owner) {
    let number = REMEMBERED.load(Relaxed);
    REMEMBERED.store(number + 1, Relaxed);
    // The driver reused the name, so it has freed the old one.
    if let Some(old) = session.objects().held.insert(key, Held { id, owner, number }) {
        session.tell(call.name, Request::Free { id: old.id });
        if let Owner::Pool(device) = old.owner {
            pool::unsettle(device);
        }
    }
}

/// Forwards a free, and tells the rules if it was of something that they know.
#[inline]
pub fn give_back(call: &Call, key: Key) -> Outcome<Option<(Session, Owner)>> {
    let before = REMEMBERED.load(Relaxed);
    call.forward()?;
    let mut session = session()?;
    let held = match session.objects().held.entry(key) {
        // A later one is another thread's, which was given the name as soon as it was free.
        Entry::Occupied(entry) if entry.get().number < before => entry.remove(),
        _ => return Ok(None),
    };
    session.tell(call.name, Request::Free { id: held.id });
    Ok(Some((session, held.owner)))
}
