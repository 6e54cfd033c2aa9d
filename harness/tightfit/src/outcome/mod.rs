//! The result of a run, as plain data.

mod explanation;
pub mod note;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

pub use explanation::{Allocation, Cause, CauseKind, Explanation, FatalRefusal, LastRefusal};
use note::{NoteCode, Notes};
use serde::{Deserialize, Serialize};
use tightfit_model::layout::PAGE;
use tightfit_model::{Api, Bytes, Caller, Kind, Query, Reason};
pub use verdict::Verdict;

use crate::target::Place;
use crate::trace::ProcessStatus;
use crate::trace::controls::WorkerPeaks;

/// Its JSON form is part of the command line's contract: fields are added, never changed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub ran_on: RanOn,
    /// Where a replayed trace was recorded.
    pub recorded_on: Option<Place>,
    /// The most that the run's processes held on any one device, contexts and stacks included.
    pub peak_bytes: u64,
    /// The least that could still be taken, at any time and on any device.
    pub headroom_bytes: u64,
    #[serde(flatten)]
    pub need: Need,
    /// Whether a driver at one end of the known range gives another verdict.
    #[serde(default)]
    pub marginal: bool,
    /// `None` where the host's own driver answered.
    #[serde(default)]
    pub range: Option<Range>,
    #[serde(flatten)]
    pub notes: Notes,
    /// The first that was not a probe, if there was one.
    pub refusal: Option<RefusalReport>,
    pub refusals: u64,
    #[serde(flatten)]
    pub explanation: Explanation,
    pub devices: Vec<DeviceUse>,
    /// How the command ended.
    pub command: Option<ProcessStatus>,
    /// The most that one process had of each. Neither comes out of the device's memory.
    pub managed_bytes: u64,
    pub pinned_bytes: u64,
    /// On a GPU: the most by which the card's real use passed the model's.
    pub unmodelled_bytes: Option<i64>,
    pub truncated: bool,
    /// What the program read about the device, and may have sized its work from.
    #[serde(skip)]
    pub reads: BTreeSet<Query>,
    #[serde(skip)]
    pub apis: Vec<Api>,
    /// The number of the refusal that the program did not get past.
    #[serde(skip)]
    pub fatal_refusal: Option<u64>,
    /// Every refusal was a probe's.
    #[serde(skip)]
    pub only_probed: bool,
    #[serde(skip)]
    pub read_unknown_bytes: bool,
    /// For each device.
    #[serde(skip)]
    pub worker_peaks: Vec<WorkerPeaks>,
    /// Workers with the same job may draw on one pool of the program's, which hides what each needs.
    #[serde(skip)]
    pub workers_may_share: bool,
}

/// What the whole run needs, where it ran out. Each size is of the device that refused it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Need {
    /// Its peak with ample memory.
    pub needs_bytes: Option<u64>,
    /// The peak with ample memory, even if that run did not reach its end.
    pub needs_at_least_bytes: Option<u64>,
    /// What the device can give the run, beside its neighbours.
    pub available_bytes: Option<u64>,
    /// The program asks for more on a larger card, so it has no fixed need.
    pub sizes_itself: bool,
}

/// The least and the most, over the drivers' known range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Range {
    pub peak_bytes: [u64; 2],
    pub headroom_bytes: [u64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RanOn {
    Gpu,
    Cpu,
    Dry,
    Replay,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct DeviceUse {
    pub name: String,
    pub memory_bytes: u64,
    pub peak_bytes: u64,
    /// The most that the program itself had asked for at one time, before any rounding.
    pub peak_live_bytes: u64,
    pub headroom_bytes: u64,
    /// `peak_bytes`, by kind.
    pub at_peak: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework: Option<FrameworkUse>,
    /// `None` unless several threads took memory on the device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_overlap: Option<WorstOverlap>,
}

/// A device's peaks if every thread reaches its own at one moment. Timing does not change them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WorstOverlap {
    pub peak_bytes: u64,
    pub live_bytes: u64,
}

/// What a framework's own allocator held at its peak, or where it ran out.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FrameworkUse {
    pub name: String,
    pub parts: Vec<Part>,
    /// The most that was ever in use, which need not be at the peak.
    pub most_used_bytes: u64,
    /// The framework reserves a pool of a fixed size, and `parts` has only what it used of that.
    pub reserves: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Part {
    pub name: String,
    pub bytes: u64,
}

impl FrameworkUse {
    pub fn bytes(&self) -> u64 {
        self.parts.iter().fold(0, |sum, part| sum.saturating_add(part.bytes))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RefusalReport {
    pub call: String,
    pub code: i32,
    pub code_name: String,
    pub kernel: Option<String>,
    pub requested_bytes: u64,
    pub free_bytes: u64,
    /// How much more would have let the call through.
    pub shortfall_bytes: u64,
    /// What was asked for, in words.
    pub wanted: String,
    /// The device's position.
    pub device: u32,
    pub program: String,
    /// What held the device's memory then, largest first.
    pub holders: Vec<Holder>,
    /// Among the run's refusals, from 1.
    #[serde(skip)]
    pub number: u64,
    /// `None` when the host's own driver refused.
    #[serde(skip)]
    pub reason: Option<Reason>,
    #[serde(skip)]
    pub stack: Vec<Caller>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Holder {
    /// A kind of memory, or `neighbour`.
    pub kind: String,
    /// The neighbour's name or the other program's. `None` for the refused process itself.
    pub owner: Option<String>,
    pub bytes: u64,
}

impl Holder {
    pub const NEIGHBOUR: &str = "neighbour";

    pub fn is_a_neighbour(&self) -> bool {
        self.kind == Self::NEIGHBOUR
    }
}

impl DeviceUse {
    pub fn held_at_peak(&self, kind: Kind) -> Bytes {
        Bytes(self.at_peak.get(kind.name()).copied().unwrap_or(0))
    }

    /// How much higher the peak could be with other timing of the threads.
    pub fn more_with_overlap(&self) -> u64 {
        // Take the larger increase. That of the peak misses the driver's rounding, and that of the
        // live bytes misses the driver's overhead.
        self.worst_overlap.map_or(0, |worst| {
            let live = worst.live_bytes.saturating_sub(self.peak_live_bytes);
            worst.peak_bytes.saturating_sub(self.peak_bytes).max(live)
        })
    }

    /// The highest peak, and the least headroom of a device that was used.
    pub fn overall(devices: &[Self]) -> [u64; 2] {
        let peak = devices.iter().map(|device| device.peak_bytes).max().unwrap_or(0);
        let busy = devices.iter().filter(|device| device.peak_bytes > 0 || peak == 0);
        [peak, busy.map(|device| device.headroom_bytes).min().unwrap_or(0)]
    }
}

impl Outcome {
    /// The verdict, for a table.
    pub fn qualified_verdict(&self) -> String {
        self.qualify(self.verdict)
    }

    pub fn qualify(&self, verdict: impl std::fmt::Display) -> String {
        format!("{verdict}{}", if self.marginal { ", marginal" } else { "" })
    }

    pub fn more_with_overlap(&self) -> u64 {
        self.devices.iter().map(DeviceUse::more_with_overlap).max().unwrap_or(0)
    }

    /// What makes the range, in words that follow "as".
    pub fn what_varies(&self) -> &'static str {
        match self.more_with_overlap() >= PAGE.0 {
            true => "the driver and the timing of its threads vary",
            false => "the driver varies",
        }
    }

    pub fn read_the_size(&self) -> bool {
        self.reads.contains(&Query::TotalMemory) || self.reads.contains(&Query::FreeMemory)
    }

    /// The program succeeded after a look at the device, and did no work on it.
    pub fn left_the_device_unused(&self) -> bool {
        self.notes.has(NoteCode::NoDeviceUse)
    }

    /// The program succeeded, and the only doubt is that it made no device call.
    pub fn made_no_device_call(&self) -> bool {
        self.verdict == Verdict::Inconclusive && self.notes.is_only_obstacle(NoteCode::NoDeviceCall)
    }

    /// The refusal that a report is about: the one that the program did not get past, or the first.
    pub fn headline(&self) -> (Option<&RefusalReport>, &Explanation) {
        match &self.explanation.fatal {
            Some(fatal) => (Some(&fatal.refusal), &fatal.explanation),
            None => (self.refusal.as_ref(), &self.explanation),
        }
    }
}

impl From<Place> for RanOn {
    fn from(on: Place) -> Self {
        match on {
            Place::Gpu => Self::Gpu,
            Place::Cpu => Self::Cpu,
            Place::Dry => Self::Dry,
        }
    }
}
