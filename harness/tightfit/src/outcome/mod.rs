//! What a run came to: a pure function of its trace.

pub mod note;
mod peaks;
mod refusal;
mod report;
mod snapshot;
mod tally;
mod verdict;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use note::Notes;
pub use report::describe_peak;
use serde::{Deserialize, Serialize};
pub use snapshot::Pin;
use tally::Tally;
use tightfit_model::{Query, Reason, StackFrame};
pub use verdict::{Verdict, describe};

use crate::explain::{Explanation, explain};
use crate::plan::{On, Setting};
use crate::trace::{Playback, Status};

/// Its JSON form is part of the command line's contract: fields are added, never changed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub ran_on: RanOn,
    /// Where a replayed trace was recorded.
    pub recorded_on: Option<On>,
    /// The most that the run's processes held on any one device, contexts and stacks included.
    pub peak_bytes: u64,
    /// The least that could still be taken, at any time and on any device.
    pub headroom_bytes: u64,
    #[serde(flatten)]
    pub notes: Notes,
    /// The first.
    pub refusal: Option<Refusal>,
    pub refusals: u64,
    #[serde(flatten)]
    pub explanation: Explanation,
    pub devices: Vec<DeviceUse>,
    /// How the command ended.
    pub command: Option<Status>,
    /// The most that one process had of each. Neither comes out of the device's memory.
    pub managed_bytes: u64,
    pub pinned_bytes: u64,
    /// On a GPU: the most by which the card's real use passed the model's.
    pub unmodelled_bytes: Option<i64>,
    pub truncated: bool,
    /// What the program read about the device, and may have sized its work from.
    #[serde(skip)]
    pub reads: BTreeSet<Query>,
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
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Refusal {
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
    /// `None` when the host's own driver refused.
    #[serde(skip)]
    pub reason: Option<Reason>,
    #[serde(skip)]
    pub stack: Vec<StackFrame>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Holder {
    /// A kind of memory, or `neighbour`.
    pub kind: String,
    /// The neighbour's name or the other program's. `None` for the refused process itself.
    pub owner: Option<String>,
    pub bytes: u64,
}

/// The outcome of the run that recorded the trace.
pub fn of_trace(trace: &Path) -> Result<Outcome> {
    let outcome = Tally::new(Playback::open(trace)?, false).run()?;
    let mut explanation = explain(&outcome, || Playback::open(trace))?;
    // A real driver does not say why it refuses. The model can, where it refuses the same.
    if let Some(real) = outcome.refusal.as_ref().filter(|refusal| refusal.reason.is_none()) {
        let modelled = replay(trace, |_| Ok(()))?;
        let same =
            |it: &Refusal| (&it.call, it.code, &it.stack) == (&real.call, real.code, &real.stack);
        if modelled.refusal.as_ref().is_some_and(same) {
            explanation = modelled.explanation;
        }
    }
    Ok(Outcome { explanation, ..outcome })
}

/// The outcome that the recorded requests meet on the machine that `change` makes of their own.
pub fn replay(trace: &Path, change: impl FnOnce(&mut Setting) -> Result<()>) -> Result<Outcome> {
    let mut playback = Playback::open(trace)?;
    let mut setting = playback.setting.clone();
    change(&mut setting)?;
    setting.check()?;
    playback.move_to(setting.clone());
    let outcome = Tally::new(playback, true).run()?;
    let again = || {
        let mut playback = Playback::open(trace)?;
        playback.move_to(setting);
        Ok(playback)
    };
    Ok(Outcome { explanation: explain(&outcome, again)?, ..outcome })
}

impl From<On> for RanOn {
    fn from(on: On) -> Self {
        match on {
            On::Gpu => Self::Gpu,
            On::Cpu => Self::Cpu,
            On::Dry => Self::Dry,
        }
    }
}
