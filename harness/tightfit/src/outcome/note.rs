//! What the reader of a verdict must know. A note's code decides what it does to the verdict.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Note {
    pub code: NoteCode,
    pub text: String,
}

/// Each is a word of the JSON outcome, so none is ever renamed. The list in `docs/formats.md` is
/// generated from these descriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NoteCode {
    /// The program cannot run in this place.
    CannotRun,
    /// A function needs a real GPU.
    MissingFunction,
    /// NVIDIA's own library needs a GPU.
    VendorRuntime,
    /// A module's image is unreadable.
    UnreadableImage,
    /// The host's card refused first.
    HostRefused,
    /// The host's OpenCL compiler failed.
    HostCompiler,
    /// The run was interrupted.
    Interrupted,
    /// Some requests were not recorded.
    Incomplete,
    /// The trace is cut short.
    Truncated,
    /// The ballast ended early.
    BallastLost,
    /// A replay got another answer.
    ReplayDiverged,
    /// The program read a figure that differs here.
    NeedsLiveRun,
    /// The program failed after reading skipped results.
    SkippedResults,
    /// A size depends on skipped results.
    UnknownSize,
    /// The trace is of another build.
    Stale,
    /// tightfit failed inside the program.
    Panic,

    /// No device call was seen.
    NoDeviceCall,
    /// The program went on without CUDA.
    NoCudaDevice,
    /// A process bypassed the shim.
    Bypassed,
    /// A call's memory is not modelled.
    Unmodelled,
    /// The host's card also refused.
    HostRefusedLater,
    /// A scenario's event never happened.
    NeverHappened,
    /// The program only queried the device.
    NoDeviceUse,
    /// A process failed or was stopped.
    Unfinished,
    /// The program skipped work on this card.
    CardTooSmall,
    /// A control ended too early.
    Unrepeatable,
    /// Uncharged memory may not fit.
    Uncharged,
    /// A kernel faulted on the CPU.
    KernelFault,

    /// tightfit did not answer a query.
    Unanswered,
    /// The guard refused a write.
    RefusedWrite,
    /// The guard refused a connection.
    RefusedNetwork,
    /// The host's card could not load code.
    HostLacksCode,

    /// The program skipped work after a refusal.
    WorkLeftOut,

    /// The figures are from a control.
    Control,
    /// A kernel's result is undefined.
    Undefined,
    /// The replay stopped at a refusal.
    ReplayStopped,
    /// The program might act differently here.
    ReadTheDevice,
    /// The device has no CUDA.
    NoCuda,
    /// A service failed.
    Process,
    /// Some device code is uncounted or estimated.
    ModuleCode,
    /// A frame is estimated.
    Frame,
    /// A frame is unknown.
    UnknownFrame,
    /// The program read the host's figure.
    HostFigure,
    /// Only the free memory is the target's.
    Ballast,
    /// A figure is uncertain.
    Uncertain,
    /// Another driver or timing could change the verdict.
    Marginal,
    /// Windows may page instead.
    Paging,
    /// Managed memory would be evicted.
    Managed,
    /// A search's answer needs care.
    Search,
    /// Writes were thrown away or refused.
    DiscardedWrites,
    /// The program used the network, or could.
    Network,
    /// The figures are the worst case.
    WorstCase,
    /// The peak is a framework's reservation.
    Reservation,
    /// PyTorch's small tensors were not computed.
    Unattached,
    /// The kernels were built with `-G`.
    DebugBuild,
    /// The CPU may have been too slow.
    SlowKernels,
    /// Any other note.
    // A code from a later release is read as this one.
    #[serde(other)]
    Other,
}

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// The run says nothing of the target, whether it passed or failed.
    Voids,
    /// A failure stands, but a pass cannot be vouched for.
    Doubts,
    /// A pass stands, but a failure with nothing refused may be ours.
    Excuses,
    /// The program succeeded, and that is no pass unless the user accepts it.
    Fails,
    Informs,
}

impl NoteCode {
    pub fn weight(self) -> Weight {
        use NoteCode::*;
        match self {
            CannotRun | MissingFunction | VendorRuntime | UnreadableImage | HostRefused
            | HostCompiler | Interrupted | Incomplete | Truncated | BallastLost
            | ReplayDiverged | NeedsLiveRun | SkippedResults | UnknownSize | Stale | Panic => {
                Weight::Voids
            }
            NoDeviceCall | NoCudaDevice | Bypassed | Unmodelled | HostRefusedLater
            | NeverHappened | NoDeviceUse | Unfinished | CardTooSmall | Unrepeatable
            | KernelFault | Uncharged => Weight::Doubts,
            Unanswered | RefusedWrite | RefusedNetwork | HostLacksCode => Weight::Excuses,
            WorkLeftOut => Weight::Fails,
            Control | ReplayStopped | ReadTheDevice | NoCuda | Process | ModuleCode | Frame
            | UnknownFrame | HostFigure | Ballast | Uncertain | Marginal | Paging | Managed
            | Search | Undefined | DiscardedWrites | Network | WorstCase | Reservation
            | Unattached | DebugBuild | SlowKernels | Other => Weight::Informs,
        }
    }
}

/// Each note once, in order of weight and then of arrival.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(from = "StoredNotes")]
pub struct Notes {
    notes: Vec<Note>,
}

/// A result that the first release stored has texts and no codes.
#[derive(Deserialize)]
struct StoredNotes {
    #[serde(default, rename = "caveats")]
    texts: Vec<String>,
    notes: Option<Vec<Note>>,
}

impl Notes {
    pub fn add(&mut self, code: NoteCode, text: impl Into<String>) {
        let note = Note { code, text: text.into() };
        if !self.notes.contains(&note) {
            let place = self.notes.partition_point(|other| other.code.weight() <= code.weight());
            self.notes.insert(place, note);
        }
    }

    pub fn remove(&mut self, code: NoteCode) {
        self.notes.retain(|note| note.code != code);
    }

    pub fn has(&self, code: NoteCode) -> bool {
        self.iter().any(|note| note.code == code)
    }

    pub fn any_of(&self, weight: Weight) -> bool {
        self.iter().any(|note| note.code.weight() == weight)
    }

    /// The notes that stand in the way of a pass.
    pub fn obstacles(&self) -> impl Iterator<Item = &Note> {
        self.iter().filter(|note| note.code.weight() != Weight::Informs)
    }

    /// Whether notes of this code, and no others, stand in the way of a pass.
    pub fn is_only_obstacle(&self, code: NoteCode) -> bool {
        self.has(code) && self.obstacles().all(|note| note.code == code)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter()
    }

    pub fn texts(&self) -> Vec<String> {
        self.iter().map(|note| note.text.clone()).collect()
    }
}

impl From<StoredNotes> for Notes {
    fn from(StoredNotes { texts, notes }: StoredNotes) -> Self {
        let uncoded = texts.into_iter().map(|text| Note { code: NoteCode::Other, text });
        Self { notes: notes.unwrap_or_else(|| uncoded.collect()) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::{env, fs};

    use super::*;

    fn list() -> String {
        let mut groups = BTreeMap::<Weight, String>::new();
        for variant in schemars::schema_for!(NoteCode).get("oneOf").unwrap().as_array().unwrap() {
            let weight = NoteCode::deserialize(&variant["const"]).unwrap().weight();
            let [code, text] = ["const", "description"].map(|key| variant[key].as_str().unwrap());
            *groups.entry(weight).or_default() += &format!("- `{code}`: {text}\n");
        }
        let heading = |weight| match weight {
            Weight::Voids => "These make a run `inconclusive`:",
            Weight::Doubts => "These make a pass `inconclusive`:",
            Weight::Excuses => "These make a failure with nothing refused `inconclusive`:",
            Weight::Fails => "This makes a recovery fail, unless you accept it:",
            Weight::Informs => "These leave the verdict as it is:",
        };
        groups
            .into_iter()
            .map(|(weight, list)| format!("\n{}\n\n{list}", heading(weight)))
            .collect()
    }

    #[test]
    fn the_manual_lists_every_code() {
        let [start, end] = ["<!-- note codes -->\n", "<!-- end of note codes -->"];
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/formats.md");
        let page = fs::read_to_string(path).unwrap();
        let (before, after) = (page.split_once(start).unwrap().0, page.split_once(end).unwrap().1);
        let current = format!("{before}{start}{}\n{end}{after}", list());
        match env::var_os("UPDATE_MANUAL") {
            Some(_) => fs::write(path, current).unwrap(),
            None => assert!(page == current, "run this test with UPDATE_MANUAL=1"),
        }
    }
}
