//! A run's refusals: which were not probes, which were granted on a later try, and who held the
//! memory.

use std::collections::{BTreeMap, HashMap};
use std::mem::{Discriminant, discriminant};

use tightfit_model::{Api, Bytes, DeviceIndex, Handle, ProcessId, Reason, Refusal, Request};

use crate::outcome::{Holder, RefusalReport};
use crate::trace::Playback;

#[derive(Default)]
pub(super) struct Refusals {
    pub count: u64,
    /// The first refusal that was not a probe's, and the first that was.
    pub first: Option<RefusalReport>,
    pub first_probe: Option<RefusalReport>,
    /// Each process's last refusal that was not a probe's.
    pub last: BTreeMap<ProcessId, CountedRefusal>,
    /// For each thing that a process was refused and never granted, the first refusal.
    unmet: HashMap<(ProcessId, RequestKey), CountedRefusal>,
    /// How many refusals had come when a kernel was last launched for the first time.
    before_last_launch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CountedRefusal {
    /// Among the run's refusals, from 1.
    pub number: u64,
    pub is_unsupported: bool,
    pub is_for_room: bool,
    /// A CUDA kernel did not run. A program that checks no error after a launch never learns of
    /// that.
    pub is_of_a_launch: bool,
    pub device: DeviceIndex,
    /// What the device could give the run if the run held nothing.
    pub available: Bytes,
    pub shortfall: Bytes,
}

/// Whether more memory could have avoided a refusal.
pub(super) fn is_for_room(reason: Reason) -> bool {
    matches!(reason, Reason::Memory(_) | Reason::LargestBuffer | Reason::ProcessLimit)
}

/// What two requests have in common if they are the same request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RequestKey {
    /// Memory of this size from any call, since a program may fall back from a pool to
    /// `cuMemAlloc`.
    Memory(Bytes),
    Launch(Handle),
    Other(Discriminant<Request>, u64),
}

impl RequestKey {
    fn of(request: &Request) -> Self {
        let other = |amount: u64| Self::Other(discriminant(request), amount);
        match *request {
            Request::Launch { kernel, .. } => Self::Launch(kernel),
            Request::Allocate { size, .. }
            | Request::CreatePhysical { size, .. }
            | Request::PoolAllocate { size, .. }
            | Request::UseBuffer { size, .. }
            | Request::AllocateShared { size, .. } => Self::Memory(size),
            Request::Need { size, .. } if size > Bytes::ZERO => Self::Memory(size),
            Request::Need { capability, .. } => other(capability as u64),
            Request::SetStackLimit { frame: size, .. }
            | Request::SetHeapLimit { size, .. }
            | Request::SetPrintfLimit { size, .. } => other(size.0),
            Request::Check { amount, .. } | Request::CheckCooperative { blocks: amount, .. } => {
                other(amount)
            }
            Request::CheckLaunch { threads, resident, .. } => {
                other(resident << 16 | u64::from(threads))
            }
            _ => other(request.size().0),
        }
    }
}

impl Refusals {
    /// Call it just after the refused step. `request` is `None` if the host's own driver refused.
    pub fn add(
        &mut self,
        playback: &Playback,
        (process, site): (ProcessId, u32),
        request: Option<&Request>,
        refusal: &Refusal,
        is_probe: bool,
    ) {
        self.count += 1;
        let first = if is_probe { &mut self.first_probe } else { &mut self.first };
        first.get_or_insert_with(|| {
            RefusalReport::describe(playback, process, site, refusal, self.count)
        });
        if is_probe {
            return;
        }
        let (device, is_cuda) = (refusal.device, playback.members[&process].api == Api::Cuda);
        let held = playback.machine.neighbours(device).map(|(_, size)| size).sum();
        let figures = &playback.target.devices[device.position()].device;
        let refused = CountedRefusal {
            number: self.count,
            is_unsupported: refusal.reason.is_unsupported(),
            is_for_room: is_for_room(refusal.reason),
            is_of_a_launch: is_cuda && playback.site(process, site).kernel.is_some()
                || matches!(refusal.reason, Reason::NoCode(_) | Reason::NewerPtx { .. }),
            device,
            available: match refusal.reason {
                Reason::ProcessLimit => figures.allowance(Bytes::ZERO),
                _ => figures.room(held),
            },
            shortfall: refusal.shortfall,
        };
        self.last.insert(process, refused);
        let key = request.map_or(RequestKey::Memory(refusal.requested), RequestKey::of);
        if !refusal.reason.is_harmless() {
            self.unmet.entry((process, key)).or_insert(refused);
        }
    }

    pub fn grant(&mut self, process: ProcessId, request: &Request) {
        if let Request::Launch { .. } = request {
            self.before_last_launch = self.count;
        }
        // A granted `Need` only shows that the device has a capability. It gives the program no
        // memory.
        if !self.unmet.is_empty() && !matches!(request, Request::Need { .. }) {
            self.unmet.remove(&(process, RequestKey::of(request)));
        }
    }

    /// The first refused request that was not granted on a later try.
    pub fn first_unmet(&self) -> Option<CountedRefusal> {
        self.unmet.values().min().copied()
    }

    /// A launch that was refused, with no other kernel in its place.
    pub fn lost_launch(&self) -> Option<CountedRefusal> {
        let is_lost =
            |it: &&CountedRefusal| it.is_of_a_launch && it.number > self.before_last_launch;
        self.unmet.values().filter(is_lost).min().copied()
    }
}

impl RefusalReport {
    /// Just after the step that was refused.
    pub(super) fn describe(
        playback: &Playback,
        process: ProcessId,
        site: u32,
        refusal: &Refusal,
        number: u64,
    ) -> Self {
        let (site, member) = (playback.site(process, site), &playback.members[&process]);
        let (code, code_name) = refusal
            .reason
            .code(member.api, &playback.target.devices[refusal.device.position()].device);
        Self {
            call: site.call.clone(),
            code,
            code_name: code_name.into(),
            kernel: site.kernel.clone(),
            requested_bytes: refusal.requested.0,
            free_bytes: refusal.free.0,
            shortfall_bytes: refusal.shortfall.0,
            wanted: refusal.reason.to_string(),
            device: refusal.device.0,
            program: member.program.clone(),
            holders: holders(playback, process, refusal),
            number,
            reason: Some(refusal.reason),
            stack: site.stack.clone(),
        }
    }
}

fn holders(playback: &Playback, refused: ProcessId, refusal: &Refusal) -> Vec<Holder> {
    let (machine, members) = (&playback.machine, &playback.members);
    let mut sizes: BTreeMap<(Option<&str>, &str), Bytes> = BTreeMap::new();
    for (id, process) in machine.processes() {
        let usage = if id == refused { &refusal.own } else { process.usage(refusal.device) };
        let owner =
            (members[&id].pid != members[&refused].pid).then_some(members[&id].program.as_str());
        for (kind, size) in usage.held() {
            *sizes.entry((owner, kind.name())).or_default() += size;
        }
    }
    for (name, size) in machine.neighbours(refusal.device) {
        *sizes.entry((Some(name), Holder::NEIGHBOUR)).or_default() += size;
    }
    let holder = |((owner, kind), size): ((Option<&str>, &str), Bytes)| Holder {
        kind: kind.into(),
        owner: owner.map(Into::into),
        bytes: size.0,
    };
    let mut holders: Vec<Holder> = sizes.into_iter().map(holder).collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders
}
