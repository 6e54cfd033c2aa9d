//! The figures of one case that the gate compares. The baseline holds them as they are here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tightfit_model::Bytes;

use crate::judge::explain;
use crate::outcome::{DeviceUse, RanOn, Verdict};
use crate::run::Finished;
use crate::text::size::Size;

/// Keeps a case to a screenful.
const MOST_LABELS: usize = 16;
const THE_REST: &str = "everything smaller";

/// Raise it with each release that moves a figure of the catalogue or of the drivers' rules.
const MODEL: u32 = 2;

fn first_model() -> u32 {
    1
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Measured {
    pub verdict: Verdict,
    pub ran_on: RanOn,
    #[serde(default = "first_model")]
    pub model: u32,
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
}

impl Measured {
    pub fn of(finished: &Finished) -> Result<Self> {
        let outcome = &finished.outcome;
        let mut at_peak: Vec<_> =
            outcome.devices.iter().map(|device| device.at_peak.clone()).collect();
        // A replayed trace's own peak is another device's, so a replay has only the kinds.
        if outcome.ran_on != RanOn::Replay {
            at_peak.iter_mut().for_each(BTreeMap::clear);
            for group in explain::at_peak(&finished.trace)? {
                let labels = &mut at_peak[group.device.position()];
                *labels.entry(group.label.to_string()).or_default() += group.bytes.0;
            }
        }
        let devices = outcome
            .devices
            .iter()
            .zip(at_peak)
            .map(|(device, held)| Figures::new(device, held))
            .collect();
        Ok(Self { verdict: outcome.verdict, ran_on: outcome.ran_on, model: MODEL, devices })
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
        for (own, other) in self.devices.iter_mut().zip(&other.devices) {
            if other.reserved.0 > own.reserved.0 {
                own.reserved = other.reserved;
                own.at_peak.clone_from(&other.at_peak);
            }
            own.live.0 = own.live.0.max(other.live.0);
            own.headroom.0 = own.headroom.0.min(other.headroom.0);
        }
    }

    /// The devices that the program took memory on.
    pub fn used(&self) -> impl Iterator<Item = &Figures> {
        self.devices.iter().filter(|device| device.reserved.0 > Bytes::ZERO)
    }
}

impl Figures {
    /// `reserved`, less what the labels that start in these ways hold.
    pub fn reserved_but(&self, labels: &[&str]) -> Bytes {
        let left_out =
            self.at_peak.iter().filter(|(label, _)| labels.iter().any(|it| label.starts_with(it)));
        self.reserved.0 - left_out.map(|(_, size)| size.0).sum()
    }

    fn new(device: &DeviceUse, at_peak: BTreeMap<String, u64>) -> Self {
        let mut largest = Vec::from_iter(at_peak);
        largest.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let rest: u64 = largest.iter().skip(MOST_LABELS).map(|(_, bytes)| bytes).sum();
        largest.truncate(MOST_LABELS);
        largest.extend((rest > 0).then(|| (THE_REST.into(), rest)));
        let size = |bytes| Size(Bytes(bytes));
        Self {
            name: device.name.clone(),
            memory: size(device.memory_bytes),
            reserved: size(device.peak_bytes),
            live: size(device.peak_live_bytes),
            headroom: size(device.headroom_bytes),
            at_peak: largest.into_iter().map(|(label, bytes)| (label, size(bytes))).collect(),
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
