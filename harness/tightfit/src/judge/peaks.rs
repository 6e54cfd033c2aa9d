//! The most that a run held on each device, and the least that was left.

use tightfit_model::{Bytes, DeviceIndex, Machine, Usage};

use crate::outcome::DeviceUse;
use crate::target::Target;

#[derive(Clone, Copy)]
struct Peak {
    /// What everyone held when the peak was last looked at.
    used: Bytes,
    most_used: Bytes,
    usage: Usage,
    live: Bytes,
}

pub(super) struct Peaks(Vec<Peak>);

impl Peaks {
    pub fn new(machine: &Machine) -> Self {
        let start =
            |used| Peak { used, most_used: used, usage: Usage::default(), live: Bytes::ZERO };
        Self(
            DeviceIndex::all(machine.target().devices.len())
                .map(|device| start(machine.used(device)))
                .collect(),
        )
    }

    pub fn watch(&mut self, machine: &Machine, live_may_have_grown: bool) {
        for (device, peak) in DeviceIndex::all(self.0.len()).zip(&mut self.0) {
            let used = machine.used(device);
            if std::mem::replace(&mut peak.used, used) != used {
                peak.most_used = peak.most_used.max(used);
                if used - machine.neighbours(device).map(|(_, size)| size).sum()
                    > peak.usage.total()
                {
                    peak.usage = machine.usage(device);
                }
            }
            if live_may_have_grown {
                peak.live = peak
                    .live
                    .max(machine.processes().map(|(_, process)| process.live(device)).sum());
            }
        }
    }

    pub fn devices(&self, target: &Target) -> Vec<DeviceUse> {
        let devices = target.devices.iter().map(|settled| &settled.device).zip(&self.0);
        devices
            .map(|(device, peak)| DeviceUse {
                name: device.name.clone(),
                memory_bytes: device.memory.0,
                peak_bytes: peak.usage.total().0,
                peak_live_bytes: peak.live.0,
                headroom_bytes: device.room(peak.most_used).0,
                at_peak: peak
                    .usage
                    .held()
                    .map(|(kind, size)| (kind.name().into(), size.0))
                    .collect(),
            })
            .collect()
    }
}
