//! What the reader of a verdict must know. A note's code decides what it does to the verdict.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Note {
    pub code: Code,
    pub text: String,
}

/// Each is a word of the JSON outcome, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    CannotRun,
    MissingFunction,
    VendorRuntime,
    UnreadableImage,
    HostRefused,
    HostCompiler,
    Interrupted,
    Incomplete,
    Truncated,
    BallastLost,
    ReplayDiverged,
    NeedsLiveRun,
    SkippedResults,
    UnknownSize,
    Stale,
    Panic,

    NoDeviceCall,
    NoCudaDevice,
    Bypassed,
    Unmodelled,
    HostRefusedLater,
    NeverHappened,
    NoDeviceUse,
    Unfinished,
    CardTooSmall,
    Unrepeatable,
    Uncharged,

    Unanswered,
    RefusedWrite,
    RefusedNetwork,
    #[expect(clippy::enum_variant_names, reason = "this code is a kernel's")]
    HostLacksCode,

    WorkLeftOut,

    Control,
    KernelFault,
    Undefined,
    ReplayStopped,
    ReadTheDevice,
    NoCuda,
    Process,
    #[expect(clippy::enum_variant_names, reason = "this code is a kernel's")]
    ModuleCode,
    Frame,
    UnknownFrame,
    HostFigure,
    Ballast,
    Uncertain,
    Marginal,
    Paging,
    Managed,
    Search,
    DiscardedWrites,
    Network,
    WorstCase,
    Reservation,
    Unattached,
    DebugBuild,
    SlowKernels,
    /// Also stands for a code from a later release.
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

impl Code {
    pub fn weight(self) -> Weight {
        use Code::*;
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
    pub fn add(&mut self, code: Code, text: impl Into<String>) {
        let note = Note { code, text: text.into() };
        if !self.notes.contains(&note) {
            let place = self.notes.partition_point(|other| other.code.weight() <= code.weight());
            self.notes.insert(place, note);
        }
    }

    pub fn remove(&mut self, code: Code) {
        self.notes.retain(|note| note.code != code);
    }

    pub fn has(&self, code: Code) -> bool {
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
    pub fn is_only_obstacle(&self, code: Code) -> bool {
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
        let uncoded = texts.into_iter().map(|text| Note { code: Code::Other, text });
        Self { notes: notes.unwrap_or_else(|| uncoded.collect()) }
    }
}
