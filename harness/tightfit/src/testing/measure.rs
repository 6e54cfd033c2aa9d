//! The figures of one case that the gate compares. The baseline holds them as they are here.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tightfit_model::{Bytes, Kind};

use super::conditions::{self, Conditions};
use crate::judge::explain::{self, Group};
use crate::outcome::{DeviceUse, Outcome, RanOn, Verdict};
use crate::run::Plan;
use crate::text::size::Size;

/// Keeps a case to a screenful.
const MOST_LABELS: usize = 16;
pub const MOST_PARTS: usize = 8;
const THE_REST: &str = "everything smaller";

/// Raise it with each release that moves a figure of the catalogue or of the drivers' rules.
const MODEL: u32 = 3;

fn first_model() -> u32 {
    1
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Measurement {
    pub verdict: Verdict,
    /// The figures are only of the run up to where it failed its check of a skipped kernel's
    /// results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    pub ran_on: RanOn,
    #[serde(default = "first_model")]
    pub model: u32,
    /// `None`, here and below, where an earlier release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub managed: Option<Size>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    pub devices: Vec<Figures>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    pub name: String,
    pub memory: Size,
    pub reserved: Size,
    pub live: Size,
    pub headroom: Size,
    /// What made up `reserved`. It explains a growth.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub at_peak: BTreeMap<String, Size>,
    /// The sizes under a label that several lines share. They tell which of those grew.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, Vec<Size>>,
    /// What the program's own calls held when the most was live, if that differs from `at_peak`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub at_live_peak: BTreeMap<String, Size>,
    /// The memory held over the run, in MiB with spaces between. It is only drawn.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub timeline: String,
}

/// What one call site in today's build held at a device's peak. Lines move, so no baseline has
/// these.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PeakSite {
    pub label: String,
    #[serde(rename = "frames")]
    pub callers: Vec<String>,
    pub size: Size,
    /// The size is from the peak of the live bytes, and not from that of the reserved bytes.
    #[serde(default)]
    pub is_at_live_peak: bool,
}

impl Measurement {
    /// Also gives each device's largest call sites.
    pub fn of(outcome: &Outcome, trace: &Path, plan: &Plan) -> Result<(Self, Vec<Vec<PeakSite>>)> {
        let on = (outcome.ran_on == RanOn::Replay).then_some(&plan.target);
        let (mut devices, mut peak_sites) = (Vec::new(), Vec::new());
        for (device, profile) in outcome.devices.iter().zip(explain::at_peak(trace, on)?) {
            let sites = |groups: &[Group], is_at_live_peak: bool| {
                let site = |it: &Group| PeakSite {
                    label: it.label.to_string(),
                    callers: it.callers.clone(),
                    size: Size(it.bytes),
                    is_at_live_peak,
                };
                let wanted = groups.iter().filter(|it| !is_at_live_peak || it.label.call.is_some());
                Vec::from_iter(wanted.map(site))
            };
            let (mut own, mut live) =
                (sites(&profile.groups, false), sites(&profile.live_groups, true));
            let mut figures = Figures::new(device, &own, &profile.steps.stretches);
            let at_live_peak = Figures::new(device, &live, &[]).at_peak;
            if at_live_peak.iter().any(|(label, size)| figures.at_peak.get(label) != Some(size)) {
                figures.at_live_peak = at_live_peak;
            }
            devices.push(figures);
            own.truncate(MOST_LABELS * MOST_PARTS);
            live.truncate(MOST_LABELS * MOST_PARTS);
            own.append(&mut live);
            peak_sites.push(own);
        }
        let measured = Self {
            verdict: outcome.verdict,
            partial: false,
            ran_on: outcome.ran_on,
            model: MODEL,
            managed: Some(Size(Bytes(outcome.managed_bytes))),
            conditions: Some(conditions::of(plan)),
            devices,
        };
        Ok((measured, peak_sites))
    }

    pub fn has_the_devices_of(&self, other: &Self) -> bool {
        // No model has moved a card's memory by more than this.
        let leeway = if self.model == other.model { 0 } else { Bytes::mib(256).0 };
        let same = |(a, b): (&Figures, &Figures)| {
            a.name == b.name && a.memory.0.0.abs_diff(b.memory.0.0) <= leeway
        };
        self.devices.len() == other.devices.len()
            && self.devices.iter().zip(&other.devices).all(same)
    }

    pub fn describe_devices(&self) -> String {
        let describe = |device: &Figures| format!("{} with {}", device.name, device.memory);
        self.devices.iter().map(describe).collect::<Vec<_>>().join(" + ")
    }

    /// Takes the worse of each figure from another run on the same devices.
    pub fn widen(&mut self, other: &Self) {
        self.partial |= other.partial;
        self.managed = [self.managed, other.managed].into_iter().flatten().max_by_key(|it| it.0);
        for (own, other) in self.devices.iter_mut().zip(&other.devices) {
            if other.reserved.0 > own.reserved.0 {
                own.reserved = other.reserved;
                own.at_peak.clone_from(&other.at_peak);
                own.parts.clone_from(&other.parts);
                own.timeline.clone_from(&other.timeline);
            }
            if other.live.0 > own.live.0 {
                own.live = other.live;
                own.at_live_peak.clone_from(&other.at_live_peak);
            }
            own.headroom.0 = own.headroom.0.min(other.headroom.0);
        }
    }

    /// The devices that the program took memory on.
    pub fn used(&self) -> impl Iterator<Item = &Figures> {
        self.devices.iter().filter(|device| device.reserved.0 > Bytes::ZERO)
    }
}

impl Figures {
    /// `reserved`, less the memory of these kinds. Each label starts with its kind.
    pub fn reserved_but(&self, kinds: &[Kind]) -> Bytes {
        let left_out = self
            .at_peak
            .iter()
            .filter(|(label, _)| kinds.iter().any(|it| label.starts_with(it.name())));
        self.reserved.0 - left_out.map(|(_, size)| size.0).sum()
    }

    /// A copy whose `at_peak` is from the peak of the live bytes.
    pub fn when_most_was_live(&self) -> Self {
        match self.at_live_peak.is_empty() {
            true => self.clone(),
            false => {
                Self { at_peak: self.at_live_peak.clone(), parts: BTreeMap::new(), ..self.clone() }
            }
        }
    }

    /// The sizes of the call sites under a label.
    pub fn parts_of(&self, label: &str) -> Vec<Size> {
        let whole = || self.at_peak.get(label).into_iter().copied().collect();
        self.parts.get(label).cloned().unwrap_or_else(whole)
    }

    fn new(device: &DeviceUse, peak_sites: &[PeakSite], steps: &[Bytes]) -> Self {
        let mut parts: BTreeMap<String, Vec<Size>> = BTreeMap::new();
        for site in peak_sites {
            parts.entry(site.label.clone()).or_default().push(site.size);
        }
        let sum = |sizes: &[Size]| sizes.iter().map(|size| size.0.0).sum::<u64>();
        let mut largest =
            Vec::from_iter(parts.iter().map(|(label, sizes)| (label.clone(), sum(sizes))));
        largest.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let rest: u64 = largest.iter().skip(MOST_LABELS).map(|(_, bytes)| bytes).sum();
        largest.truncate(MOST_LABELS);
        if rest > 0 {
            largest.push((THE_REST.into(), rest));
        }
        parts.retain(|label, sizes| {
            sizes.len() > 1 && largest.iter().any(|(kept, _)| kept == label)
        });
        for sizes in parts.values_mut() {
            sizes.truncate(MOST_PARTS);
        }
        let steps = steps.iter().map(|held| held.0.div_ceil(Bytes::mib(1).0).to_string());
        let size = |bytes| Size(Bytes(bytes));
        // With several threads, the peak that a run happens to reach would not repeat.
        let (reserved, live) = match device.worst_overlap {
            Some(worst) => (worst.peak_bytes, worst.live_bytes),
            None => (device.peak_bytes, device.peak_live_bytes),
        };
        Self {
            name: device.name.clone(),
            memory: size(device.memory_bytes),
            reserved: size(reserved),
            live: size(live),
            headroom: size(device.headroom_bytes.saturating_sub(reserved - device.peak_bytes)),
            at_peak: largest.into_iter().map(|(label, bytes)| (label, size(bytes))).collect(),
            parts,
            at_live_peak: BTreeMap::new(),
            timeline: steps.collect::<Vec<_>>().join(" "),
        }
    }
}

/// Larger is worse. Failures that share a rank are different, and neither is better.
pub fn rank(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Fits => 0,
        Verdict::Recovered => 1,
        Verdict::OutOfMemory | Verdict::Unsupported | Verdict::Failed | Verdict::Timeout => 2,
        Verdict::Inconclusive => 3,
    }
}
