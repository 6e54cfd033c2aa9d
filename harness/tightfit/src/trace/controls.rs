//! What a run's controls found. A control is a further dry run that checks the first.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Controls {
    /// What unknown bytes read as in this trace. If it is not zero, the trace is of a control that
    /// asked for more than the first run did.
    pub filler: u32,
    /// The trace is of the control in which each unknown count with a known bound took that bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub took_bounds: bool,
    /// Why the verdict depends on unknown bytes, if it does.
    pub dependence: Option<Dependence>,
    pub ample: Option<AmpleFindings>,
    /// A control ended before the read or the request that it was meant to check.
    pub unrepeatable: bool,
    /// For each device, the workers' peaks in the control in which threads took turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_turn: Vec<WorkerPeaks>,
    /// A control did the same work with the least memory in the range, so a pass is not marginal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passes_when_tight: bool,
}

/// The most bytes that a process's workers, which are its threads but the main one, held on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct WorkerPeaks {
    /// The largest peak of one worker.
    pub largest: u64,
    /// The sum of the workers' peaks.
    pub sum: u64,
    /// The most that they held at one time. `None` if the control may have stopped early.
    pub at_once: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependence {
    /// One filler alone made the program ask for more, after this read.
    Size(UnknownRead),
    /// The program does not fit, or fails, when this count takes its bound.
    Bound(UnknownRead),
    /// With one filler the program took memory without end, and with another it ended and fitted.
    Ending,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct UnknownRead {
    pub call: String,
    /// The skipped kernel or library call that could have written the bytes.
    pub kernel: Option<String>,
    /// The innermost of the program's own functions.
    pub place: Option<String>,
}

/// How a run compares with the control that had ample memory.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct AmpleFindings {
    /// The control's peak on each device. There are none if the program sizes itself from the card.
    pub peaks: Vec<u64>,
    /// The control succeeded, and none of its sizes came from unknown bytes.
    pub is_whole: bool,
    pub sizes_itself: bool,
    /// The numbers of the run's probes: the refusals that the control also met, and went on after.
    #[serde(rename = "measuring")]
    pub probe_refusals: BTreeSet<u64>,
    pub left_out: Option<LeftOut>,
    /// The run went on launching kernels after its first refusal.
    pub carried_on: bool,
    pub succeeded: bool,
    /// The run failed, and the control went on to take memory that the run never asked for.
    pub got_further: bool,
    /// The control did the same work, and failed in the same way.
    pub fails_alike: bool,
}

/// Work that the control did and the run did not, with nothing else on the device in its place.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOut {
    /// A library call has no `kernel`.
    Launches {
        kernel: Option<String>,
        made: u64,
        of: u64,
    },
    Memory {
        bytes: u64,
    },
}
