//! Why a device's memory ran short.
//!
//! Something is a cause only if the refused call would have passed without it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tightfit_model::layout::DEFAULT_FRAME;
use tightfit_model::{Bytes, Device, Kind, ProcessId, Reason, Refusal, Request, Site};

use super::holdings::{Holding, Holdings};
use super::reads::Reads;
use crate::outcome::{Cause, CauseKind, Holder};
use crate::trace::call_stack;

/// On a full device, even a small holder could be blamed. So a cause within the program must hold
/// at least the device's memory divided by this.
const NOTABLE_PART: u64 = 10;
/// Equal pieces from one call site count as growth once this many have a launch or a free between
/// them.
const FEWEST_PASSES: u64 = 4;
/// Repeated launches are not recorded, so this many equal pieces also count if the next is refused.
const FEWEST_REPEATS: u64 = 10;

pub struct Shortage<'a> {
    pub holdings: &'a Holdings,
    pub reads: &'a Reads,
    pub process: ProcessId,
    pub request: &'a Request,
    pub site: &'a Site,
    pub refusal: &'a Refusal,
    pub live: &'a [Holding],
    /// A framework's allocator stands between the program and the driver. Its equal pieces are the
    /// layers' activations, or mere segments, and no sign of a leak.
    pub has_a_cache: bool,
}

/// A cause, and how much the device would have had to spare without it.
type Suspect = (Cause, Bytes);

impl Shortage<'_> {
    pub fn device(&self) -> &Device {
        &self.holdings.playback.target.devices[self.refusal.device.position()].device
    }

    /// The largest first. Never empty.
    pub fn causes(&self) -> Vec<Cause> {
        let notable = |(_, spared): &Suspect| *spared * NOTABLE_PART >= self.device().memory;
        let stacks = self.stacks().filter(notable);
        let growth = self.growth().filter(|_| !self.has_a_cache);
        let own = [stacks.clone(), self.pool(), growth, self.preallocation()];
        let mut suspects: Vec<_> = own.into_iter().flatten().filter(notable).collect();
        suspects.extend(self.neighbours());
        suspects.retain(|(_, spared)| *spared >= self.refusal.shortfall);
        suspects.sort_by_key(|&(_, spared)| Reverse(spared));
        if suspects.is_empty() {
            // Large stacks are mentioned even if they are not the cause, since no call in the
            // program shows them.
            return [self.working_set()]
                .into_iter()
                .chain(stacks.map(|(cause, _)| cause))
                .collect();
        }
        suspects.into_iter().map(|(cause, _)| cause).collect()
    }

    fn is_own(&self, process: ProcessId) -> bool {
        let members = &self.holdings.playback.members;
        members[&process].pid == members[&self.process].pid
    }

    fn own(&self) -> impl Iterator<Item = &Holding> {
        self.live.iter().filter(|holding| self.is_own(holding.process))
    }

    fn room(&self) -> Bytes {
        self.refusal.free - self.device().unreachable
    }

    fn stacks(&self) -> Option<Suspect> {
        let granted = self.own().filter(|holding| holding.kind == Kind::Stacks);
        let granted =
            granted.filter_map(|it| Some((it.site.as_deref()?, it.size, it.count, "take")));
        let refused = self.refused_frame().map(|(site, frame)| (site, frame, 1, "need"));
        let (site, frame, contexts, verb) =
            granted.chain(refused).max_by_key(|&(_, frame, contexts, _)| frame * contexts)?;
        let device = self.device();
        let bytes = device.stacks(frame) * contexts;
        let kernel = site.kernel.as_deref().map(call_stack::kernel_name);
        let text = match &kernel {
            Some(kernel) => format!("the thread stacks of kernel {kernel} {verb} {bytes}"),
            None => format!("the thread stacks that {} set {verb} {bytes}", site.call),
        };
        let each = if contexts > 1 { format!(" x {contexts} contexts") } else { String::new() };
        let cause = Cause { kernel, ..Cause::new(CauseKind::Stacks, bytes, text) }.with(format!(
            "a frame of {} bytes x {} SMs x {} threads{each}, plus overhead, however few threads run",
            frame.0, device.sm_count, device.threads_per_sm
        ));
        Some((cause, bytes - device.stacks(DEFAULT_FRAME) * contexts))
    }

    /// A launch can be refused for stacks that an earlier kernel's frame set the size of.
    fn refused_frame(&self) -> Option<(&Site, Bytes)> {
        if self.refusal.reason != Reason::Memory(Kind::Stacks) {
            return None;
        }
        match *self.request {
            Request::SetStackLimit { frame, .. } => Some((self.site, frame)),
            Request::Launch { context, kernel } => {
                let model = self.holdings.playback.machine.process(self.process)?;
                let own = model.frame(kernel, self.refusal.device).map(|(it, _)| (self.site, it));
                let earlier = self.holdings.raise(self.process, context);
                own.into_iter().chain(earlier).max_by_key(|&(_, frame)| frame)
            }
            _ => None,
        }
    }

    fn pool(&self) -> Option<Suspect> {
        let model = self.holdings.playback.machine.process(self.process)?;
        let (device, own) = (self.refusal.device, &self.refusal.own);
        let (reserved, (_, used)) = (own[Kind::Pools] + own[Kind::Graphs], model.pooled(device));
        let (spare, scattered) = (reserved - used, model.pooled_busy(device) - used);
        // A pool's own request has already been offered its idle chunks.
        if spare + self.room() < self.refusal.requested {
            return None;
        }
        let cause = if scattered * 2 > spare {
            let text = format!(
                "fragmentation: {scattered} of a pool is free, in gaps between live blocks"
            );
            Cause::new(CauseKind::Fragmentation, scattered, text)
                .with(format!("the pools hold {reserved} for {used} in use"))
        } else {
            let trim = match own[Kind::Graphs] > own[Kind::Pools] {
                true => "cuDeviceGraphMemTrim",
                false => "cuMemPoolTrimTo",
            };
            let text = format!("a pool keeps {spare} that the program is not using");
            Cause::new(CauseKind::Pool, spare, text).with(format!(
                "the pools hold {reserved} for {used} in use; {trim} gives the rest back"
            ))
        };
        Some((cause, spare))
    }

    fn growth(&self) -> Option<Suspect> {
        self.own().filter(|holding| holding.kind != Kind::Stacks).find_map(|holding| {
            let Holding { size, count, bytes, passes, .. } = *holding;
            let site = holding.site.as_deref()?;
            // A small allocation has a call stack only when it is refused.
            let again = size == self.request.size()
                && site.call == self.site.call
                && (site.stack.is_empty() || site.stack == self.site.stack);
            let passes = match passes {
                // The pages of a pool are one request, and the pool keeps them for the next.
                _ if holding.kind == Kind::Virtual && passes * 2 <= count => return None,
                FEWEST_PASSES.. => passes,
                _ if again && count >= FEWEST_REPEATS => count,
                _ => return None,
            };
            let place = call_stack::past_allocator(&site.stack)
                .into_iter()
                .next()
                .map(call_stack::describe);
            let place = place.map(|place| format!(" in {place}")).unwrap_or_default();
            let text = format!(
                "growth on each pass: {count} pieces of {size} are still live, {bytes} in all"
            );
            let cause = Cause::new(CauseKind::Growth, bytes, text)
                .with(format!("each was taken by {}{place}, and not freed", site.call));
            // Without the growth, one pass's pieces would be live, or the refused one in their place.
            Some((cause, if again { bytes } else { bytes - Bytes(bytes.0 / passes) }))
        })
    }

    fn preallocation(&self) -> Option<Suspect> {
        let share = self.reads.share(&self.holdings.playback, self.process)?;
        self.own().find(|holding| holding.size == share.size)?;
        // Where the program needs more than any share would leave, the share is not to blame.
        if self.refusal.requested >= share.size {
            return None;
        }
        let text =
            format!("one allocation took {}% of {}: {}", share.percent, share.of, share.size);
        let cause = Cause::new(CauseKind::Preallocation, share.size, text).with(
            "the program asked for it just after reading that figure; the rest is too little",
        );
        Some((cause, share.size))
    }

    fn neighbours(&self) -> Option<Suspect> {
        let playback = &self.holdings.playback;
        let mut sizes: BTreeMap<String, Bytes> = BTreeMap::new();
        for (name, size) in playback.machine.neighbours(self.refusal.device) {
            let name = match name {
                Holder::NEIGHBOUR => "a neighbour".into(),
                name => format!("a neighbour ({name})"),
            };
            *sizes.entry(name).or_default() += size;
        }
        for holding in self.live.iter().filter(|holding| !self.is_own(holding.process)) {
            let name = format!("another process ({})", playback.members[&holding.process].program);
            *sizes.entry(name).or_default() += holding.bytes;
        }
        let bytes: Bytes = sizes.values().copied().sum();
        let (largest, _) = sizes.iter().max_by_key(|&(_, size)| size)?;
        let text = match sizes.len() {
            1 => format!("{largest} holds {bytes}"),
            count => format!("{largest} and {} more hold {bytes}", count - 1),
        };
        let detail = match self.reads.only_total(playback, self.process) {
            true => {
                "alone, this call would pass; the program read the device's size, not what is free"
            }
            false => "alone, this call would pass",
        };
        Some((Cause::new(CauseKind::Neighbour, bytes, text).with(detail), bytes))
    }

    fn working_set(&self) -> Cause {
        let (most, requested) = (self.device().room(Bytes::ZERO), self.refusal.requested);
        let held: Bytes = self.own().map(|holding| holding.bytes).sum();
        let (kind, bytes, need) = match requested > most {
            true => (CauseKind::TooLarge, requested, "this one request is for"),
            false => {
                let needed = held + self.room() + self.refusal.shortfall;
                (CauseKind::WorkingSet, needed, "at this call the program needs")
            }
        };
        Cause::new(kind, bytes, format!("{need} {bytes}, and the whole device can give {most}"))
    }
}
