//! `tightfit sweep`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::jobs::Jobs;
use super::search::{SearchResult, each_case};
use super::subject::Subject;
use crate::commands::sweep;

#[derive(Args)]
#[command(mut_arg("timeout", |flag| flag.help(
    "When a run counts as a hang [default: ten times the run with no fault, and at least 10s]"
)))]
pub struct SweepFlags {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    jobs: Jobs,
    /// Refuse every allocation and launch, and not only the first at each call site
    #[arg(long)]
    every: bool,
    /// Write each fault and its result there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl SweepFlags {
    pub fn execute(self) -> Result<Exit> {
        let cases = self.subject.cases()?;
        let searches =
            each_case("sweep", &self.subject, self.jobs, cases, &[&self.json], |repeater| {
                let sweep = sweep::sweep(repeater, self.every)?;
                let verdicts = sweep.trials.iter().map(|trial| trial.result.verdict());
                let worst = verdicts.map(|verdict| Exit::of(verdict.is_success(), verdict)).max();
                // A sweep that refused nothing has shown nothing.
                let exit = worst.unwrap_or(Exit::from(&sweep.baseline).max(Exit::Inconclusive));
                Ok(SearchResult { text: sweep::report(&sweep)?, exit, value: sweep })
            })?;
        searches.write(self.json.as_deref())
    }
}
