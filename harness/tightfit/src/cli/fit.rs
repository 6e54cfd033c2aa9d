//! `tightfit fit`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::jobs::Jobs;
use super::search::{SearchResult, each_case};
use super::subject::Subject;
use crate::commands::fit;

#[derive(Args)]
#[command(mut_arg("memory", |flag| flag.help("Where the search starts, in place of the device's own memory")))]
pub struct FitFlags {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    jobs: Jobs,
    /// Write the outcome at the minimum there as JSON, with `minimum_bytes`
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl FitFlags {
    pub fn execute(self) -> Result<Exit> {
        let mut cases = self.subject.cases()?;
        // What a scenario expects on its own card says nothing of the least that the program needs.
        for case in &mut cases {
            case.expect = Default::default();
        }
        let searches =
            each_case("fit", &self.subject, self.jobs, cases, &[&self.json], |repeater| {
                let devices = repeater.case.plan.target.devices.clone();
                let fit = fit::search(repeater)?;
                let (text, verdict, value) = fit.report(&devices)?;
                Ok(SearchResult { text, exit: Exit::of(verdict.is_success(), verdict), value })
            })?;
        searches.write(self.json.as_deref())
    }
}
