//! What the rules need from the ledger, which holds each process's total on each device. The live
//! ledger is explained in `shims/client/src/ledger.rs`.

use crate::device::{Capability, Device};
use crate::refusal::{Reason, Refusal, Ruling};
use crate::units::{Bytes, DeviceIndex};
use crate::usage::{Kind, Usage};

/// One process's view of the shared totals.
///
/// Once either method is called, no other process may change the totals until the request that
/// called it has been answered.
pub trait Ledger {
    /// What neighbours and the run's other living processes hold on the device.
    fn held_by_others(&mut self, device: DeviceIndex) -> Bytes;

    /// States this process's new total on the device.
    fn publish(&mut self, device: DeviceIndex, total: Bytes);
}

/// A process's share of one device. Every byte is taken and given back through here.
pub(crate) struct Account<'a> {
    pub index: DeviceIndex,
    pub device: &'a Device,
    pub usage: &'a mut Usage,
    pub ledger: &'a mut dyn Ledger,
}

impl Account<'_> {
    fn used(&mut self) -> Bytes {
        self.ledger.held_by_others(self.index) + self.usage.total()
    }

    pub fn room(&mut self) -> Bytes {
        self.device.room(self.used()).min(self.device.allowance(self.usage.total()))
    }

    /// In exclusive mode a device has one context, whichever process made it.
    pub fn need_vacancy(&mut self) -> Ruling {
        if self.device.exclusive
            && self.ledger.held_by_others(self.index) + self.usage[Kind::Context] > Bytes::ZERO
        {
            return Err(self.refuse(Reason::Exclusive, Bytes::ZERO, Bytes::ZERO));
        }
        Ok(())
    }

    /// Takes `cost` for a request of `requested` bytes, or takes nothing.
    pub fn take(&mut self, kind: Kind, cost: Bytes, requested: Bytes) -> Ruling {
        if cost == Bytes::ZERO {
            return Ok(());
        }
        let room = self.room();
        if cost > room {
            let is_at_its_limit = room == self.device.allowance(self.usage.total());
            let reason = if is_at_its_limit { Reason::ProcessLimit } else { Reason::Memory(kind) };
            return Err(self.refuse(reason, requested, cost - room));
        }
        self.usage[kind] += cost;
        self.ledger.publish(self.index, self.usage.total());
        Ok(())
    }

    #[inline]
    pub fn need(&mut self, capability: Capability, size: Bytes) -> Ruling {
        match self.device.has(capability) {
            true => Ok(()),
            false => Err(self.refuse(Reason::Lacks(capability), size, Bytes::ZERO)),
        }
    }

    pub fn give_back(&mut self, kind: Kind, size: Bytes) {
        if size > Bytes::ZERO {
            self.usage[kind] -= size;
            self.ledger.publish(self.index, self.usage.total());
        }
    }

    /// Changes `held` to `wanted`. To grow, only the difference must be free.
    pub fn resize(&mut self, kind: Kind, held: &mut Bytes, wanted: Bytes) -> Ruling {
        self.take(kind, wanted - *held, wanted - *held)?;
        self.give_back(kind, *held - wanted);
        *held = wanted;
        Ok(())
    }

    #[cold]
    pub fn refuse(&mut self, reason: Reason, requested: Bytes, shortfall: Bytes) -> Box<Refusal> {
        Box::new(Refusal {
            reason,
            device: self.index,
            requested,
            shortfall,
            free: self.device.free_for(self.usage.total(), self.used()),
            own: *self.usage,
        })
    }
}
