//! A run whose programs have ended, and the trace that is made of its journals.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tightfit_protocol::ledger::Summary;

use super::output::Stream;
use super::stage::Stage;
use super::symbols::Symbols;
use super::{FinishedRun, Plan, merge, origin};
use crate::host::memory_file::{memory_file, path_of};
use crate::judge;
use crate::trace::controls::Controls;
use crate::trace::{Ending, Header};

pub(super) struct RecordedRun {
    pub stage: Stage,
    pub header: Header,
    pub ending: Ending,
    pub ledger: Summary,
    pub output: Vec<[Stream; 2]>,
    pub took: Duration,
    pub trace: PathBuf,
    /// Holds the trace if the disk could not.
    pub in_memory: Option<File>,
}

impl RecordedRun {
    pub fn write_trace(&mut self, symbols: impl Fn() -> Symbols) -> Result<()> {
        let merge_into = |trace: &Path| {
            let (folder, ending) = (self.stage.folder(), self.ending.clone());
            merge::merge_journals(folder, &self.header, ending, symbols(), trace)
        };
        // A full disk must not cost the verdict.
        if merge_into(&self.trace).is_err() {
            let file = memory_file("trace", &[])?;
            merge_into(&path_of(&file))?;
            (self.trace, self.in_memory) = (path_of(&file), Some(file));
        }
        Ok(())
    }

    /// Judges the run. The trace is first written again if it now needs function names or the
    /// controls' findings.
    pub fn finish(mut self, plan: &Plan) -> Result<FinishedRun> {
        let names_a_read = self.header.controls.dependence.is_some()
            || self.ledger.read_unknown && (self.ending.has_failed() || self.ending.timed_out);
        if plan.symbols || plan.record_sites || self.ledger.refused || names_a_read {
            self.header.origin = origin::of(plan, &self.stage);
            let folder = plan.program.folder.clone().unwrap_or_default();
            let run = self.stage.folder().to_owned();
            self.write_trace(|| Symbols::of_program_in(folder.clone(), run.clone()))?;
        } else if self.header.controls != Controls::default() || self.ending.interrupted {
            self.write_trace(Symbols::none)?;
        }
        Ok(FinishedRun {
            outcome: judge::of_trace(&self.trace)?,
            output: self.output,
            trace: self.trace,
            trace_holder: Some((self.stage, self.in_memory)),
        })
    }
}
