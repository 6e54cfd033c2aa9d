//! Why a run failed, and what held the memory.

use serde::{Deserialize, Serialize};

use super::RefusalReport;

/// Part of the JSON outcome.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Explanation {
    /// Of the first refusal, or of a failure with none. `None` where the trace shows no cause.
    pub cause: Option<Cause>,
    pub other_causes: Vec<Cause>,
    /// Where the program made the first refused call, innermost first.
    pub call_stack: Vec<String>,
    /// The largest that were live then.
    pub allocations: Vec<Allocation>,
    /// Only in a run that failed, and only if it has another kind of cause than the first.
    pub last_refusal: Option<LastRefusal>,
    /// The refusal that the program did not get past, if that was not the first.
    pub fatal: Option<Box<FatalRefusal>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FatalRefusal {
    pub refusal: RefusalReport,
    #[serde(flatten)]
    pub explanation: Explanation,
}

/// The live memory that one place in a program took.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Allocation {
    pub program: String,
    pub kind: String,
    /// `None` for what no call accounts for: contexts, rounding, a pool's spare memory.
    pub call: Option<String>,
    pub count: u64,
    pub bytes: u64,
    pub call_stack: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LastRefusal {
    pub call: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub text: String,
    /// The arithmetic, or what to try.
    pub detail: Option<String>,
    pub kernel: Option<String>,
    /// The memory that the text speaks of.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CauseKind {
    Stacks,
    Pool,
    Fragmentation,
    Growth,
    Neighbour,
    Preallocation,
    TooLarge,
    WorkingSet,
    Capability,
    Limit,
    Fault,
    GaveUp,
    Probe,
    Allocator,
}
