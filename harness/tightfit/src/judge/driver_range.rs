//! The same requests on the drivers at each end of the known range.

use std::path::Path;

use anyhow::Result;
use tightfit_model::{Bytes, DeviceIndex, Event, Machine, Note, Reason};

use super::peaks::Peaks;
use super::refusals::CountedRefusal;
use crate::outcome::{DeviceUse, Range, Verdict};
use crate::target::{AMPLE, End, SettledDevice, Target};
use crate::trace::{Playback, Step};

const ENOUGH: &str = "another driver may leave enough for what was refused here";

struct RangeEnd {
    machine: Machine,
    peaks: Peaks,
    /// The largest shortfall of a request that this driver refuses and the run's own driver
    /// granted.
    shortfall: Option<Bytes>,
}

impl RangeEnd {
    fn new(target: &Target, end: End) -> Self {
        let machine = Machine::new(target.for_model_with(|settled| settled.at(end)));
        Self { peaks: Peaks::new(&machine), machine, shortfall: None }
    }

    fn follow(&mut self, step: &Step) {
        if let Err(refusal) = self.machine.apply(&step.record) {
            self.shortfall = self.shortfall.max(Some(refusal.shortfall));
        }
        self.peaks.follow(&self.machine, step);
    }

    /// The peak and the headroom, if the threads of the run on `own` overlap as much as they can.
    fn figures(&self, own: &[DeviceUse]) -> [u64; 2] {
        let mut devices = self.peaks.devices(&self.machine);
        for (device, more) in devices.iter_mut().zip(own.iter().map(DeviceUse::more_with_overlap)) {
            device.peak_bytes += more;
            device.headroom_bytes = device.headroom_bytes.saturating_sub(more);
        }
        let [peak, headroom] = DeviceUse::overall(&devices);
        [peak, if self.shortfall.is_some() { 0 } else { headroom }]
    }
}

pub(super) struct DriverRange {
    low: RangeEnd,
    high: RangeEnd,
    /// For each of the run's refusals, the low driver's extra room, if that would have avoided it.
    spared: Vec<Option<Bytes>>,
    /// The low driver would also have refused a request, other than a probe's.
    always_refused: bool,
    /// The most by which a real library's workspace could be smaller, and larger, than one of ours.
    workspaces: [Bytes; 2],
}

impl DriverRange {
    pub fn new(target: &Target) -> Self {
        Self {
            low: RangeEnd::new(target, End::Low),
            high: RangeEnd::new(target, End::High),
            spared: Vec::new(),
            always_refused: false,
            workspaces: Default::default(),
        }
    }

    /// `own` is the run's machine, after the step.
    pub fn follow(&mut self, own: &Machine, step: &Step, is_probe: bool) {
        let room = |machine: &Machine, device: DeviceIndex| {
            machine.target().devices[device.position()].room(machine.used(device))
        };
        if let Event::Note { note: Note::Workspace { less, more }, .. } = step.record.event {
            self.workspaces = [self.workspaces[0].max(less), self.workspaces[1].max(more)];
        }
        // The program never got what was refused, so the other two drivers must not be charged for
        // it.
        if let Some(refusal) = &step.refusal {
            let more = room(&self.low.machine, refusal.device) - room(own, refusal.device)
                + self.workspaces[0];
            let is_spared =
                matches!(refusal.reason, Reason::Memory(_)) && refusal.shortfall <= more;
            self.spared.push(is_spared.then_some(more));
            self.always_refused |= !is_spared && !is_probe;
        } else if !matches!(step.record.event, Event::Site { .. }) {
            self.low.follow(step);
            self.high.follow(step);
        }
    }

    pub fn range(&self, devices: &[DeviceUse]) -> Range {
        let own = DeviceUse::overall(devices);
        let ([low_peak, most], [high_peak, least]) =
            (self.low.figures(&[]), self.high.figures(devices));
        let [less, more] = self.workspaces.map(|size| size.0);
        Range {
            peak_bytes: [
                low_peak.min(own[0]).saturating_sub(less),
                high_peak.max(own[0]).saturating_add(more),
            ],
            headroom_bytes: [
                least.min(own[1]).saturating_sub(more),
                most.max(own[1]).saturating_add(less),
            ],
        }
    }

    /// Whether the low driver could have given the whole run what it `needs`.
    pub fn could_spare(&self, fatal: CountedRefusal, needs: Option<u64>) -> Option<String> {
        let more = (*self.spared.get(fatal.number as usize - 1)?)?;
        (Bytes(needs?) <= fatal.available + more).then(|| ENOUGH.into())
    }

    /// For a run that had enough memory in the end: how another driver or timing could change its
    /// verdict.
    pub fn could_refuse(&self, verdict: Verdict, own: &[DeviceUse]) -> Option<String> {
        let high = self.high.peaks.devices(&self.high.machine);
        let mut more = own.iter().map(DeviceUse::more_with_overlap).zip(high);
        let too_much = more.find(|(more, device)| *more > device.headroom_bytes);
        match (verdict, self.high.shortfall) {
            (Verdict::Fits | Verdict::Recovered | Verdict::Unsupported, Some(shortfall)) => {
                Some(format!("another driver may leave {shortfall} too little for these requests"))
            }
            (Verdict::Fits | Verdict::Recovered, None)
                if self.workspaces[1].0 > self.high.figures(&[])[1] =>
            {
                let more = self.workspaces[1];
                Some(format!(
                    "a library's real workspace may be up to {more} larger than its estimate"
                ))
            }
            (Verdict::Recovered, None) if !self.always_refused => Some(ENOUGH.into()),
            (Verdict::Fits | Verdict::Recovered, None) => too_much.map(|(more, _)| {
                let more = Bytes(more);
                format!("several threads allocate, and with other timing they may hold {more} more at once")
            }),
            _ => None,
        }
    }
}

/// For each of the run's devices, the most room that another driver, a larger workspace and other
/// timing could together take from it.
pub fn most_lost(trace: &Path, own: &[DeviceUse]) -> Result<Vec<Bytes>> {
    let mut playback = Playback::open(trace)?;
    // With ample memory the high driver refuses nothing, so it is charged for all that the run held.
    let mut range = DriverRange::new(&playback.target.with_ample_memory(AMPLE)?);
    let mut most = vec![Bytes::ZERO; own.len()];
    while let Some(step) = playback.step()? {
        range.follow(&playback.machine, &step, false);
        for (device, most) in DeviceIndex::all(own.len()).zip(&mut most) {
            *most = (*most).max(range.high.machine.used(device) - playback.machine.used(device));
        }
    }
    let devices = playback.target.devices.iter().zip(own).zip(most);
    let lost = |((settled, own), most): ((&SettledDevice, &DeviceUse), Bytes)| {
        settled.margin()[0] + most + range.workspaces[1] + Bytes(own.more_with_overlap())
    };
    Ok(devices.map(lost).collect())
}
