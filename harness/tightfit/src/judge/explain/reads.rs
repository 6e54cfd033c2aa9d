//! What each process read about the device, and what it did next.

use std::collections::BTreeMap;

use signal_hook::consts::SIGABRT;
use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Capability, DeviceIndex, Event, Note, ProcessId, Query};

use crate::judge::policy::is_work;
use crate::outcome::{Cause, CauseKind};
use crate::trace::{Playback, ProcessStatus, Step};

/// A size that is a multiple of this is more likely a constant in the program than a share of the
/// card.
const ROUND: Bytes = Bytes::mib(256);

/// By the system's process id, since a process may read through NVML and allocate through CUDA.
#[derive(Default)]
pub struct Reads(BTreeMap<u32, ProcessReads>);

#[derive(Default)]
struct ProcessReads {
    /// The last read, if the process has neither allocated nor launched since.
    pending: Option<Read>,
    has_worked: bool,
    read_total: bool,
    read_free: bool,
    share: Option<Share>,
}

struct Read {
    process: ProcessId,
    query: Query,
    call: String,
    /// A read does not say which device it was of, so these are of the fullest.
    device: DeviceIndex,
    free: Bytes,
    held_by_others: Bytes,
    spare_in_pools: Bytes,
}

/// An allocation of half the device or more that is a whole percentage of a figure just read.
pub struct Share {
    pub size: Bytes,
    pub percent: u64,
    pub of: &'static str,
}

impl Reads {
    pub fn follow(&mut self, playback: &Playback, step: &Step) {
        let process = step.record.process;
        let Some(member) = playback.members.get(&process) else {
            return;
        };
        let reader = self.0.entry(member.pid).or_default();
        match step.record.event {
            Event::Note { site, note: Note::Read { query } } if can_fall_short(playback, query) => {
                let call = &playback.site(process, site).call;
                reader.read_total |= query == Query::TotalMemory;
                reader.read_free |= query == Query::FreeMemory;
                // `cuMemGetInfo` gives both the free and the total memory, and programs call it for
                // the first.
                let same_call = |read: &Read| read.query == Query::FreeMemory && read.call == *call;
                if query == Query::FreeMemory || !reader.pending.as_ref().is_some_and(same_call) {
                    reader.pending = Read::now(playback, process, query, call);
                }
            }
            Event::Request { ref request, .. } if is_work(request) => {
                reader.has_worked = true;
                if let Some(read) = reader.pending.take() {
                    reader.share = read.share(playback, request.size()).or(reader.share.take());
                }
            }
            _ => {}
        }
    }

    fn of(&self, playback: &Playback, process: ProcessId) -> Option<&ProcessReads> {
        self.0.get(&playback.members[&process].pid)
    }

    pub fn share(&self, playback: &Playback, process: ProcessId) -> Option<&Share> {
        self.of(playback, process)?.share.as_ref()
    }

    pub fn only_total(&self, playback: &Playback, process: ProcessId) -> bool {
        self.of(playback, process).is_some_and(|reader| reader.read_total && !reader.read_free)
    }

    /// After the last step of a run that failed with nothing refused.
    pub fn gave_up(&self, playback: &Playback) -> Option<Cause> {
        // In a replay on another machine, the figures that the program read were not this
        // machine's.
        if playback.target != playback.header.target {
            return None;
        }
        self.0.values().find_map(|reader| {
            let read = reader.pending.as_ref()?;
            let by_choice = match playback.status(read.process)? {
                ProcessStatus::Exited(code) => code != 0,
                status => status == ProcessStatus::Killed(SIGABRT),
            };
            // Programs also log these figures at the end of their work, with plenty left.
            let device = &playback.target.devices[read.device.position()].device;
            let plausible = !reader.has_worked
                || read.query == Query::SharedMemory
                || read.query == Query::FreeMemory
                    && (read.free * 2 < device.memory || read.held_by_others > Bytes::ZERO);
            let ample = playback.header.controls.ample.as_ref();
            let is_disproved = matches!(read.query, Query::TotalMemory | Query::FreeMemory)
                && ample.is_some_and(|ample| ample.fails_alike);
            (by_choice && plausible && !is_disproved).then(|| read.cause(playback))
        })
    }
}

fn lacking(playback: &Playback) -> Vec<String> {
    let lacked = |capability: &Capability| {
        playback.target.devices.iter().any(|settled| !settled.device.has(*capability))
    };
    let asked_about = [Capability::Pools, Capability::Managed, Capability::Vmm];
    asked_about.into_iter().filter(lacked).map(|capability| capability.to_string()).collect()
}

fn can_fall_short(playback: &Playback, query: Query) -> bool {
    match query {
        Query::TotalMemory | Query::FreeMemory | Query::SharedMemory => true,
        Query::Capability => !lacking(playback).is_empty(),
        _ => false,
    }
}

impl Read {
    fn now(playback: &Playback, process: ProcessId, query: Query, call: &str) -> Option<Self> {
        let (machine, devices) = (&playback.machine, &playback.target.devices);
        let free =
            |device: DeviceIndex| devices[device.position()].device.free(machine.used(device));
        let device = DeviceIndex::all(devices.len()).min_by_key(|&device| free(device))?;
        let (mut own, mut spare_in_pools) = (Bytes::ZERO, Bytes::ZERO);
        for (id, model) in machine.processes() {
            if playback.members[&id].pid == playback.members[&process].pid {
                let (reserved, used) = model.pooled(device);
                own += model.usage(device).total();
                spare_in_pools += reserved - used;
            }
        }
        let (call, free, held_by_others) = (call.into(), free(device), machine.used(device) - own);
        Some(Self { process, query, call, device, free, held_by_others, spare_in_pools })
    }

    fn share(&self, playback: &Playback, size: Bytes) -> Option<Share> {
        let total = playback.target.devices[self.device.position()].device.memory;
        let figures: &[_] = match self.query {
            _ if size * 2 < total || size.round_down(ROUND) == size => &[],
            Query::FreeMemory => &[(self.free, "what was free"), (total, "the device's size")],
            Query::TotalMemory => &[(total, "the device's size")],
            _ => &[],
        };
        figures.iter().find_map(|&(figure, of)| {
            let near = |percent: &u64| ((figure * *percent).0 / 100).abs_diff(size.0) <= PAGE.0;
            (50..=100).find(near).map(|percent| Share { size, percent, of })
        })
    }

    fn cause(&self, playback: &Playback) -> Cause {
        let device = &playback.target.devices[self.device.position()].device;
        let (what, bytes) = match self.query {
            Query::FreeMemory => {
                (format!("size ({} free of {})", self.free, device.memory), self.free)
            }
            Query::SharedMemory => ("limit on shared memory".into(), Bytes::ZERO),
            Query::Capability => {
                (format!("capabilities (no {})", lacking(playback).join(", no ")), Bytes::ZERO)
            }
            _ => (format!("size ({})", device.memory), device.memory),
        };
        let program = &playback.members[&self.process].program;
        let mut detail =
            format!("after {} it took no more memory, and failed; see its own message", self.call);
        let holders =
            [("others held", self.held_by_others), ("its pools kept", self.spare_in_pools)];
        for (holder, size) in holders {
            if self.query == Query::FreeMemory && size > Bytes::ZERO {
                detail = format!("{holder} {size}; {detail}");
            }
        }
        let text = format!("{program} read the card's {what} and gave up");
        Cause::new(CauseKind::GaveUp, bytes, text).with(detail)
    }
}
