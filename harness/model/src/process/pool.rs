//! A stream-ordered pool: one long address range, backed chunk by chunk.
//!
//! An idle chunk can back any part of the range, which is how the driver joins free chunks that
//! are not adjacent. Freed memory is reusable at once, whatever the stream, so timing never
//! decides.

use std::ops::Range;

use crate::constants::Constant;
use crate::ledger::Account;
use crate::refusal::{Reason, Ruling};
use crate::spans::Spans;
use crate::units::{Bytes, DeviceIndex};
use crate::usage::Kind;

const ADDRESS_RANGE: Range<u64> = 0..1 << 62;

/// What the pool queries report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolState {
    pub reserved: Bytes,
    pub used: Bytes,
    pub threshold: Bytes,
}

#[derive(Debug)]
pub(super) struct PoolAllocator {
    pub device: DeviceIndex,
    pub kind: Kind,
    pub state: PoolState,
    pub destroyed: bool,
    chunk: Bytes,
    pub limit: Option<Bytes>,
    /// The address space that the pool has reserved.
    pub addresses: Bytes,
    /// The chunks that hold any live byte.
    pub busy: Bytes,
    free: Spans,
}

fn whole_chunks(chunk: Bytes, span: Range<u64>) -> Bytes {
    Bytes(span.end).round_down(chunk) - Bytes(span.start).round_up(chunk)
}

impl PoolAllocator {
    pub fn new(device: DeviceIndex, chunk: Bytes, kind: Kind, limit: Option<Bytes>) -> Self {
        let mut free = Spans::default();
        free.insert(ADDRESS_RANGE);
        // Graph memory stays until it is trimmed.
        let threshold = if kind == Kind::Graphs { Bytes::MAX } else { Bytes::ZERO };
        let state = PoolState { threshold, ..PoolState::default() };
        let (addresses, busy) = (Bytes::ZERO, Bytes::ZERO);
        Self { device, chunk, kind, state, destroyed: false, limit, addresses, busy, free }
    }

    pub fn allocate(&mut self, account: &mut Account, size: Bytes) -> Ruling<Range<u64>> {
        let length = size.round_up(account.device.constants[Constant::Block]).0;
        let Some(span) = self.free.best_fit(length) else {
            let shortfall = size - account.room();
            return Err(account.refuse(Reason::Memory(self.kind), size, shortfall));
        };
        let taken = span.start..span.start + length;
        let busy = self.busy
            + (whole_chunks(self.chunk, span.clone())
                - whole_chunks(self.chunk, taken.end..span.end));
        if busy > self.state.reserved {
            self.grow(account, busy, size)?;
        }
        self.free.take(span, length);
        self.busy = busy;
        self.state.used += Bytes(length);
        Ok(taken)
    }

    fn grow(&mut self, account: &mut Account, wanted: Bytes, requested: Bytes) -> Ruling {
        if let Some(limit) =
            self.limit.map(|limit| limit.round_up(self.chunk)).filter(|&limit| wanted > limit)
        {
            return Err(account.refuse(Reason::PoolLimit, requested, wanted - limit));
        }
        if let Err(refusal) = account.take(self.kind, wanted - self.state.reserved, requested) {
            // The driver takes chunks until it runs out, and keeps them. It does not try if the
            // request is larger than the whole card.
            if requested <= account.device.memory {
                let got = self.state.reserved + account.room().round_down(self.chunk);
                account.resize(self.kind, &mut self.state.reserved, got)?;
            }
            return Err(refusal);
        }
        self.state.reserved = wanted;
        Ok(())
    }

    pub fn free(&mut self, taken: Range<u64>) {
        let span = self.free.join(taken.clone());
        let idle_before = whole_chunks(self.chunk, span.start..taken.start)
            + whole_chunks(self.chunk, taken.end..span.end);
        self.busy -= whole_chunks(self.chunk, span.clone()) - idle_before;
        self.state.used -= Bytes(taken.end - taken.start);
        self.free.insert(span);
    }

    /// Releases idle chunks, but keeps at least `keep` reserved.
    pub fn trim(&mut self, account: &mut Account, keep: Bytes) {
        let released = self.state.reserved - self.busy.max(keep.round_up(self.chunk));
        account.give_back(self.kind, released);
        self.state.reserved -= released;
    }
}
