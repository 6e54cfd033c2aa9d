//! Whether the memory that is not charged could change a pass.

use std::collections::BTreeMap;

use tightfit_model::{Bytes, Capability, DeviceIndex, Event, Machine, Request, Space, Uncharged};

use crate::outcome::Range;
use crate::outcome::note::{NoteCode, Notes};
use crate::trace::Step;

/// The range of a context's size already covers this much, so a smaller bound is ignored.
const NEGLIGIBLE: Bytes = Bytes::mib(20);

/// A bound that fits still gets a note if it is more than the free memory divided by this.
const NOTABLE_PART: u64 = 20;

/// One device at one moment.
#[derive(Clone, Copy)]
struct Moment {
    bound: Bytes,
    /// The kind with the largest part of it.
    mostly: Uncharged,
    room: Bytes,
}

impl Moment {
    fn spare(&self) -> i128 {
        i128::from(self.room.0) - i128::from(self.bound.0)
    }
}

#[derive(Default)]
pub(super) struct UnchargedBounds {
    /// False until the run has uncharged memory. Most runs have none, and skip the work at each
    /// step.
    is_in_use: bool,
    /// For each device, the moment at which the free memory exceeded the bound by the least.
    tightest: BTreeMap<DeviceIndex, Moment>,
    /// The most managed memory that all processes had together while it did not fit.
    managed_excess: Option<Bytes>,
}

impl UnchargedBounds {
    pub fn follow(&mut self, machine: &Machine, step: &Step) {
        let Event::Request { request, .. } = &step.record.event else { return };
        self.is_in_use |= matches!(
            request,
            Request::Count { .. } | Request::Reserve { space: Space::Managed, .. }
        );
        if !self.is_in_use {
            return;
        }
        let (devices, mut for_managed) = (&machine.target().devices, Bytes::ZERO);
        for (index, device) in DeviceIndex::all(devices.len()).zip(devices) {
            let of = |what| machine.processes().map(|(_, it)| it.bound(index, what)).sum::<Bytes>();
            let bounds = Uncharged::ALL.map(|what| (of(what), what));
            let (bound, room) =
                (bounds.iter().map(|it| it.0).sum(), device.room(machine.used(index)));
            if bound > NEGLIGIBLE
                && let Some(&(_, mostly)) = bounds.iter().max_by_key(|it| it.0)
            {
                let now = Moment { bound, mostly, room };
                let tightest = self.tightest.entry(index).or_insert(now);
                if now.spare() < tightest.spare() {
                    *tightest = now;
                }
            }
            // What is evicted goes to the host, which is taken to have as much to spare as the card has.
            let can_evict = device.has(Capability::ConcurrentManaged);
            for_managed += room + if can_evict { device.memory } else { Bytes::ZERO };
        }
        let managed = machine.processes().map(|(_, it)| it.reserved(Space::Managed)).sum();
        if managed > for_managed {
            self.managed_excess = self.managed_excess.max(Some(managed));
        }
    }

    /// For a run that would otherwise pass.
    pub fn add_notes(&self, notes: &mut Notes) {
        for &Moment { bound, mostly, room } in self.tightest.values() {
            let mend = match mostly {
                Uncharged::Spills => {
                    "; put ptxas on the PATH, build for this card, or state the frames"
                }
                _ => "",
            };
            let text =
                format!("{mostly} may take up to {bound} that is not charged, and {room} is free");
            if bound > room {
                notes.add(NoteCode::Uncharged, text + mend);
            } else if bound * NOTABLE_PART > room {
                notes.add(NoteCode::Uncertain, text + mend);
            }
        }
        if let Some(size) = self.managed_excess {
            let text = format!(
                "{size} of managed memory may not fit: under Windows and before Pascal the card must hold it all, and otherwise the host must hold the rest"
            );
            notes.add(NoteCode::Uncharged, text);
        }
    }

    pub fn widen(&self, mut range: Range) -> Range {
        let most = self.tightest.values().map(|moment| moment.bound.0).max().unwrap_or(0);
        range.peak_bytes[1] = range.peak_bytes[1].saturating_add(most);
        range.headroom_bytes[0] = range.headroom_bytes[0].saturating_sub(most);
        range
    }
}
