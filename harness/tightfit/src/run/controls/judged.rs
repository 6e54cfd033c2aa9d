//! A dry run with its outcome, ready to be compared with another.

use std::collections::BTreeSet;

use anyhow::Result;
use tightfit_model::Bytes;
use tightfit_model::layout::PAGE;

use crate::judge;
use crate::judge::work::Work;
use crate::outcome::note::NoteCode;
use crate::outcome::{Outcome, Verdict};
use crate::run::Plan;
use crate::run::recorded::RecordedRun;
use crate::target::{AMPLE, Place, Target};

/// About how many live allocations a control with ample memory is given room for.
const MOST_PIECES: u64 = 100_000;

pub(super) struct JudgedRun {
    pub recorded: RecordedRun,
    pub outcome: Outcome,
    pub work: Work,
}

impl std::fmt::Debug for JudgedRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.outcome.fmt(f)
    }
}

impl JudgedRun {
    pub fn of(recorded: RecordedRun, outcome: Outcome) -> Result<Self> {
        let work = Work::of(&recorded.trace, &outcome, recorded.ledger.launches.clone())?;
        Ok(Self { recorded, outcome, work })
    }

    pub fn judged(recorded: RecordedRun) -> Result<Self> {
        let outcome = judge::unexplained(&recorded.trace)?;
        Self::of(recorded, outcome)
    }

    pub fn record(plan: &Plan, on: Place) -> Result<Self> {
        Self::judged(crate::run::record(plan, on, &|_| false)?)
    }

    pub fn kernels_read(&self) -> BTreeSet<Option<String>> {
        self.work.reads.iter().map(|read| read.kernel.clone()).collect()
    }

    pub fn target(&self) -> &Target {
        &self.recorded.header.target
    }

    pub fn filler(&self) -> u32 {
        self.recorded.header.controls.filler
    }

    pub fn has_the_cards_of(&self, other: &Self) -> bool {
        self.outcome.device_names() == other.outcome.device_names()
    }

    /// The memory for the control. A program that fills the card with small pieces gets less than
    /// usual, since filling 1 TiB so would take too long.
    pub fn ample_memory(&self) -> Bytes {
        let card = self.outcome.devices.iter().map(|it| it.memory_bytes).max().unwrap_or(0);
        let pieces = self.work.most_pieces();
        if pieces < MOST_PIECES / 100 || self.outcome.peak_bytes < card / 2 {
            return AMPLE;
        }
        AMPLE.min(Bytes(card * (MOST_PIECES / pieces).max(2)).round_up(PAGE))
    }

    pub fn died_for_memory(&self) -> bool {
        self.outcome.verdict == Verdict::OutOfMemory && !self.work.succeeded
    }

    /// Whether it did something whose memory tightfit cannot count, so that its peak proves nothing.
    pub fn has_uncounted_memory(&self) -> bool {
        use NoteCode::{
            Bypassed, MissingFunction, Uncharged, Unmodelled, UnreadableImage, VendorRuntime,
        };
        let codes =
            [MissingFunction, VendorRuntime, UnreadableImage, Bypassed, Unmodelled, Uncharged];
        codes.into_iter().any(|code| self.outcome.notes.has(code))
    }

    /// Whether this control, which took another path, gives the verdict in place of the first run.
    pub fn is_worse_than(&self, first: &Self) -> bool {
        match self.work.succeeded {
            // More requests may still add up to less. And a control never turns a failure into a pass.
            true => {
                first.work.succeeded
                    && (self.work.was_refused()
                        || self.has_uncounted_memory()
                        || self.outcome.headroom_bytes <= first.outcome.headroom_bytes)
            }
            false => first.work.succeeded || self.work.was_refused(),
        }
    }

    pub fn wants_ample(&self) -> bool {
        let was_struck = self.recorded.header.fault.is_some() && self.work.was_refused();
        self.outcome.verdict != Verdict::Unsupported
            && (self.work.ran_short() || self.work.read_the_size || was_struck)
    }
}
