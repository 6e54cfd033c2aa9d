//! The lanes of a warp that cannot run, and the conditions that release them.

use super::calls::Calls;
use super::collective;
use super::frame::{LaneSet, Resumption, lanes_with};
use super::{first_lane, lanes};
use crate::UndefinedResult;
use crate::code::CollectiveOp;
use crate::raw::{PlainVector, Plane};

#[derive(Default)]
pub struct BlockedLanes<'a> {
    /// Lanes that were spinning, and are set aside so that others can run.
    parked: Vec<(Resumption<'a>, u32)>,
    at_collectives: Vec<PendingCollective<'a>>,
    /// The operands of each lane in `at_collectives`.
    operands: Option<Box<[Plane; 3]>>,
    at_barriers: Vec<(Resumption<'a>, u32, Arrival)>,
}

struct PendingCollective<'a> {
    then: Resumption<'a>,
    mask: u32,
    kind: CollectiveOp,
}

/// Threads that have arrived at a barrier.
#[derive(Clone, Copy, Default)]
pub struct Arrival {
    pub barrier: usize,
    /// How many threads the barrier is for, or zero for all.
    pub expected: u32,
    pub waits: bool,
    /// How many have their predicate true, and how many false.
    pub votes: [u32; 2],
}

impl<'a> BlockedLanes<'a> {
    pub fn park(&mut self, then: Resumption<'a>, mask: u32) {
        self.parked.push((then, mask));
    }

    /// Resumes the parked lanes, and returns whether there were any.
    pub fn unpark(&mut self, calls: &mut Calls<'a>) -> bool {
        let were_any = !self.parked.is_empty();
        for (then, mask) in self.parked.drain(..) {
            calls.resume::<PlainVector>(then, [], mask);
        }
        were_any
    }

    pub fn wait_for_lanes(
        &mut self,
        then: Resumption<'a>,
        mask: u32,
        kind: CollectiveOp,
        sources: collective::Sources,
    ) {
        let active = LaneSet::of::<PlainVector>(mask);
        for (source, kept) in
            sources.into_iter().zip(self.operands.get_or_insert_default().iter_mut())
        {
            active.copy::<PlainVector>(source, kept);
        }
        self.at_collectives.push(PendingCollective { then, mask, kind });
    }

    /// Runs each warp-wide instruction whose members have all exited or are waiting at the same
    /// kind of instruction with the same mask. They need not be at the very same instruction.
    /// Returns whether any ran.
    pub fn meet(
        &mut self,
        alive: u32,
        calls: &mut Calls<'a>,
        undefined: &mut UndefinedResult,
    ) -> bool {
        let Some(operands) = &self.operands else { return false };
        for &PendingCollective { mask, kind, .. } in &self.at_collectives {
            let (present, members) = (self.lanes_at(kind), &operands[0]);
            let has_met = |&lane: &usize| {
                let peers = present & lanes_with::<PlainVector>(members, members.0[lane]);
                members.0[lane] & alive & !peers == 0
            };
            if let Some(lane) = lanes(mask).find(has_met) {
                let peers = present & lanes_with::<PlainVector>(members, members.0[lane]);
                self.perform(kind, peers, calls, undefined);
                self.meet(alive, calls, undefined);
                return true;
            }
        }
        false
    }

    /// Runs one waiting instruction without its missing members. Returns whether there was one.
    pub fn release_unmet(
        &mut self,
        calls: &mut Calls<'a>,
        undefined: &mut UndefinedResult,
    ) -> bool {
        let Some(&PendingCollective { kind, .. }) = self.at_collectives.first() else {
            return false;
        };
        undefined.unmet_lanes += 1;
        self.perform(kind, self.lanes_at(kind), calls, undefined);
        true
    }

    fn lanes_at(&self, kind: CollectiveOp) -> u32 {
        self.at_collectives.iter().filter(|it| it.kind == kind).fold(0, |all, it| all | it.mask)
    }

    fn perform(
        &mut self,
        kind: CollectiveOp,
        mask: u32,
        calls: &mut Calls<'a>,
        undefined: &mut UndefinedResult,
    ) {
        let Some(operands) = &self.operands else { return };
        let results =
            collective::compute::<PlainVector>(kind, operands.each_ref(), mask, undefined);
        for meeting in self.at_collectives.iter_mut().filter(|it| it.mask & mask != 0) {
            calls.resume::<PlainVector>(meeting.then, &results, meeting.mask & mask);
            meeting.mask &= !mask;
        }
        self.at_collectives.retain(|meeting| meeting.mask != 0);
    }

    pub fn wait_for_barrier(&mut self, then: Resumption<'a>, mask: u32, arrival: Arrival) {
        self.at_barriers.push((then, mask, arrival));
    }

    /// A warp arrives as a whole, once none of its lanes can run. A `bar.arrive` goes before a
    /// `bar.sync`, because the waiting lanes may depend on it.
    pub fn arrival(&self) -> Option<Arrival> {
        let arrivals = || self.at_barriers.iter().map(|it| it.2);
        let mut all = Arrival { votes: [0; 2], ..arrivals().min_by_key(|it| it.waits)? };
        for arrival in arrivals().filter(|it| it.barrier == all.barrier) {
            all.votes = [all.votes[0] + arrival.votes[0], all.votes[1] + arrival.votes[1]];
            all.waits |= arrival.waits;
        }
        Some(all)
    }

    pub fn pass_barrier(&mut self, barrier: usize, votes: [u32; 2], calls: &mut Calls<'a>) {
        for (then, mask, _) in self.at_barriers.extract_if(.., |it| it.2.barrier == barrier) {
            match then.results {
                [] => calls.resume::<PlainVector>(then, [], mask),
                _ => {
                    calls.resume::<PlainVector>(then, &votes.map(|count| Plane([count; 32])), mask)
                }
            }
        }
    }

    /// Some lane that waits at a barrier, and its frame.
    pub fn any_at_barrier(&self) -> Option<(usize, usize)> {
        self.at_barriers.first().map(|(then, mask, _)| (first_lane(*mask), then.frame))
    }
}
