//! Access to another device's memory. The target must have it, and so must the driver beneath.

use tightfit_cuda_abi::{Ordinal, PEER_ACCESS_UNSUPPORTED, Ptr, Raw};
use tightfit_model::{Bytes, Note, Query, Request};

use crate::context;
use crate::device::{index, target};
use crate::hook::{Call, HookResult, is_spoofing};

/// `CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED`.
pub const ACCESS: u32 = 2;

/// If the target's devices are not peers, every attribute of their link is 0.
pub fn attribute(
    call: &Call,
    value: Ptr<i32>,
    which: u32,
    from: Ordinal,
    to: Ordinal,
) -> HookResult {
    call.forward()?;
    if from == to {
        return Ok(());
    }
    call.note(Note::Read { query: Query::PeerAccess });
    match (is_spoofing(), target(index(from)?).reaches(target(index(to)?))) {
        (true, false) => value.set(0)?,
        (true, true) if which == ACCESS && value.get()? == 0 => {
            call.note(Note::HostLacksPeerAccess)
        }
        _ => {}
    }
    Ok(())
}

pub fn enable(call: &Call, peer: Raw) -> HookResult {
    let (mut session, own) = context::current(call)?;
    let peer = session.objects().contexts.living.get(&peer).map(|context| context.device);
    let Some(peer) = peer.filter(|&peer| peer != own.device) else {
        drop(session);
        return Ok(call.forward()?);
    };
    session.request(call.name, Request::NeedPeer { device: own.device, peer })?;
    drop(session);
    let status = call.forward_granted(Bytes::ZERO);
    if let Err(code @ PEER_ACCESS_UNSUPPORTED) = status {
        call.note(Note::HostRefused { code, size: Bytes::ZERO });
    }
    Ok(status?)
}
