//! The same requests on the drivers at each end of the known range, and on a smaller namesake.

use tightfit_model::{Bytes, Device, DeviceIndex, Event, Machine, Reason};

use super::peaks::Peaks;
use crate::outcome::{DeviceUse, Range, Verdict};
use crate::target::{End, SettledDevice, Target};
use crate::trace::Step;

struct Other {
    machine: Machine,
    peaks: Peaks,
    /// The most by which it fell short of a request that the run's own device granted.
    shortfall: Option<Bytes>,
}

impl Other {
    fn new(target: &Target, device: impl Fn(&SettledDevice) -> Device) -> Self {
        let machine = Machine::new(target.for_model_with(device));
        Self { peaks: Peaks::new(&machine), machine, shortfall: None }
    }

    fn follow(&mut self, step: &Step) {
        if let Err(refusal) = self.machine.apply(&step.record) {
            self.shortfall = self.shortfall.max(Some(refusal.shortfall));
        }
        self.peaks.follow(&self.machine, step);
    }

    /// The peak and the headroom.
    fn figures(&self) -> [u64; 2] {
        let [peak, headroom] = DeviceUse::overall(&self.peaks.devices(&self.machine));
        [peak, if self.shortfall.is_some() { 0 } else { headroom }]
    }
}

pub(super) struct Ends {
    low: Other,
    high: Other,
    namesake: Option<Other>,
    /// For each refusal of the run's, whether the low driver would have had room.
    spared: Vec<bool>,
}

impl Ends {
    pub fn new(target: &Target) -> Self {
        let smaller = |settled: &SettledDevice| Device {
            memory: settled.spec.namesake_memory.map_or(settled.device.memory, |size| size.0),
            ..settled.device.clone()
        };
        let is_shared = target.devices.iter().any(|it| it.spec.namesake_memory.is_some());
        Self {
            low: Other::new(target, |settled| settled.at(End::Low)),
            high: Other::new(target, |settled| settled.at(End::High)),
            namesake: is_shared.then(|| Other::new(target, smaller)),
            spared: Vec::new(),
        }
    }

    /// `own` is the run's machine, after the step.
    pub fn follow(&mut self, own: &Machine, step: &Step) {
        let room = |machine: &Machine, device: DeviceIndex| {
            machine.target().devices[device.position()].room(machine.used(device))
        };
        // The program went on without what it was refused, so the others must too.
        if let Some(refusal) = &step.refusal {
            let more = room(&self.low.machine, refusal.device) - room(own, refusal.device);
            self.spared
                .push(matches!(refusal.reason, Reason::Memory(_)) && refusal.shortfall <= more);
        } else if !matches!(step.record.event, Event::Site { .. }) {
            [&mut self.low, &mut self.high]
                .into_iter()
                .chain(&mut self.namesake)
                .for_each(|it| it.follow(step));
        }
    }

    pub fn range(&self, own: [u64; 2]) -> Range {
        let ([low_peak, most], [high_peak, least]) = (self.low.figures(), self.high.figures());
        Range {
            peak_bytes: [low_peak.min(own[0]), high_peak.max(own[0])],
            headroom_bytes: [least.min(own[1]), most.max(own[1])],
        }
    }

    pub fn namesake_refuses(&self) -> bool {
        self.namesake.as_ref().is_some_and(|it| it.shortfall.is_some())
    }

    /// How one end would change the verdict. `is_probe` takes a refusal's number.
    pub fn change(&self, verdict: Verdict, is_probe: impl Fn(u64) -> bool) -> Option<String> {
        let spared: Vec<bool> = (1..)
            .zip(&self.spared)
            .filter(|(number, _)| !is_probe(*number))
            .map(|(_, it)| *it)
            .collect();
        let granted = "another driver may leave enough for what was refused here";
        match (verdict, self.high.shortfall) {
            (Verdict::OutOfMemory, _) => (spared.last() == Some(&true)).then(|| granted.into()),
            // A probe meets the limit wherever that is.
            (Verdict::Recovered, _) if spared.is_empty() => None,
            (Verdict::Fits | Verdict::Recovered | Verdict::Unsupported, Some(shortfall)) => {
                Some(format!("another driver may leave {shortfall} too little for these requests"))
            }
            (Verdict::Recovered, None) => spared.iter().all(|&it| it).then(|| granted.into()),
            _ => None,
        }
    }
}
