//! Memory that is shared with another device.

use std::collections::BTreeSet;
use std::ptr;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Code, INVALID_CONTEXT, INVALID_DEVICE, INVALID_VALUE, Ordinal, PEER_ACCESS_UNSUPPORTED, Ptr,
    Raw,
};

use crate::context::{self, Context, current};
use crate::device::device;
use crate::{initialised, lock, require};

const ALREADY_ENABLED: Code = 704;
const NOT_ENABLED: Code = 705;

/// Pairs of a context and a peer whose memory it may use.
static ENABLED: Mutex<BTreeSet<(Raw, Raw)>> = Mutex::new(BTreeSet::new());

fn handle(context: &Context) -> Raw {
    ptr::from_ref(context).addr()
}

/// Removes a destroyed context from every pair.
pub fn forget(context: &Context) {
    lock(&ENABLED).retain(|&(own, peer)| own != handle(context) && peer != handle(context));
}

exports! {
    after initialised;

    // The shim corrects this answer where the target's devices are not peers.
    cuDeviceCanAccessPeer(can: Ptr<i32>, from: Ordinal, to: Ordinal) {
        device(from).and(device(to))?;
        can.set((from != to).into())
    }

    cuDeviceGetP2PAttribute(value: Ptr<i32>, which: u32, from: Ordinal, to: Ordinal) {
        device(from).and(device(to))?;
        require(from != to, INVALID_DEVICE)?;
        // As over PCIe: the link's rank, access, atomics, arrays, and some atomics.
        let values = [0, 1, 0, 1, 0];
        value.set(*values.get((which as usize).wrapping_sub(1)).ok_or(INVALID_VALUE)?)
    }

    cuCtxEnablePeerAccess(peer: Raw, flags: u32) {
        let (own, other) = (current()?, context::given(peer)?.ok_or(INVALID_CONTEXT)?);
        require(flags == 0, INVALID_VALUE)?;
        require(handle(own) != peer, INVALID_CONTEXT)?;
        require(own.ordinal != other.ordinal, PEER_ACCESS_UNSUPPORTED)?;
        require(lock(&ENABLED).insert((handle(own), peer)), ALREADY_ENABLED)
    }

    cuCtxDisablePeerAccess(peer: Raw) {
        context::given(peer)?.ok_or(INVALID_CONTEXT)?;
        require(lock(&ENABLED).remove(&(handle(current()?), peer)), NOT_ENABLED)
    }
}
