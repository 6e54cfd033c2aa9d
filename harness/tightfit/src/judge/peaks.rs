//! The most that a run held on each device, and the least that was left.

use tightfit_model::{Bytes, Device, DeviceIndex, Event, Kind, Machine, Note, ProcessId, Usage};

use crate::outcome::DeviceUse;
use crate::trace::Step;

const OVERHEAD: [Kind; 4] = [Kind::Context, Kind::Stacks, Kind::Runtime, Kind::Libraries];

#[derive(Clone, Copy, Default)]
struct Peak {
    most_used: Bytes,
    /// Followed only where the device limits each process.
    most_by_one: Bytes,
    usage: Usage,
    live: Bytes,
    /// The most that the driver held beside the allocations that are counted in `live`.
    overhead: Bytes,
    /// The steps at which `usage` and `live` were reached, counted from 1.
    step: u64,
    live_step: u64,
}

pub(super) struct Peaks {
    peaks: Vec<Peak>,
    /// What everyone held on each device when it was last looked at.
    used: Vec<Bytes>,
    steps: u64,
    /// The peaks before the last request for memory. Its process withdraws it if the real driver
    /// fails.
    before: (Option<ProcessId>, Vec<Peak>),
}

impl Peaks {
    pub fn new(machine: &Machine) -> Self {
        let devices = DeviceIndex::all(machine.target().devices.len());
        let used: Vec<_> = devices.map(|device| machine.used(device)).collect();
        let peaks = used.iter().map(|&most_used| Peak { most_used, ..Peak::default() }).collect();
        Self { peaks, used, steps: 0, before: Default::default() }
    }

    pub fn follow(&mut self, machine: &Machine, step: &Step) {
        self.steps += 1;
        let process = Some(step.record.process);
        let asks = match &step.record.event {
            Event::Request { request, .. } => request.size() > Bytes::ZERO,
            Event::Note { note: Note::Withdrawn, .. } if self.before.0 == process => {
                return self.peaks.clone_from(&self.before.1);
            }
            Event::Gone { .. } | Event::Neighbour { .. } => false,
            _ => return,
        };
        let devices = DeviceIndex::all(self.peaks.len());
        if asks || devices.clone().zip(&self.used).any(|(it, &used)| machine.used(it) > used) {
            self.before.0 = process;
            self.before.1.clone_from(&self.peaks);
        }
        for ((device, peak), last) in devices.zip(&mut self.peaks).zip(&mut self.used) {
            let used = machine.used(device);
            if std::mem::replace(last, used) != used {
                peak.most_used = peak.most_used.max(used);
                if machine.target().devices[device.position()].process_limit.is_some() {
                    let held = machine.processes().map(|(_, it)| it.usage(device).total());
                    peak.most_by_one = held.fold(peak.most_by_one, Bytes::max);
                }
                let usage = machine.usage(device);
                peak.overhead = peak.overhead.max(OVERHEAD.map(|it| usage[it]).into_iter().sum());
                if usage.total() > peak.usage.total() {
                    (peak.usage, peak.step) = (usage, self.steps);
                }
            }
            if asks {
                let live = machine.processes().map(|(_, it)| it.live(device)).sum();
                if live > peak.live {
                    (peak.live, peak.live_step) = (live, self.steps);
                }
            }
        }
    }

    /// For each device, the steps at which the run held the most, and had the most live; 0 for never.
    pub fn steps(&self) -> Vec<[u64; 2]> {
        self.peaks.iter().map(|peak| [peak.step, peak.live_step]).collect()
    }

    pub fn most_overhead(&self, device: usize) -> Bytes {
        self.peaks[device].overhead
    }

    pub fn devices(&self, machine: &Machine) -> Vec<DeviceUse> {
        self.on(machine.target().devices.iter())
    }

    pub fn on<'a>(&self, devices: impl Iterator<Item = &'a Device>) -> Vec<DeviceUse> {
        let devices = devices.zip(&self.peaks);
        devices
            .map(|(device, peak)| DeviceUse {
                name: device.name.clone(),
                memory_bytes: device.memory.0,
                peak_bytes: peak.usage.total().0,
                peak_live_bytes: peak.live.0,
                headroom_bytes: device
                    .room(peak.most_used)
                    .min(device.allowance(peak.most_by_one))
                    .0,
                worst_overlap: None,
                framework: None,
                at_peak: peak
                    .usage
                    .held()
                    .map(|(kind, size)| (kind.name().into(), size.0))
                    .collect(),
            })
            .collect()
    }
}
