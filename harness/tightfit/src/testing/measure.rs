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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Measured {
    pub verdict: Verdict,
    pub ran_on: RanOn,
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
    /// What made up `reserved`. It explains a growth, and never decides.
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
        Ok(Self { verdict: outcome.verdict, ran_on: outcome.ran_on, devices })
    }

    pub fn has_the_devices_of(&self, other: &Self) -> bool {
        self.describe_devices() == other.describe_devices()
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
