//! `tightfit matrix`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::cards::Cards;
use super::jobs::Jobs;
use super::search::{SearchResult, each_case};
use crate::commands::matrix::{self, Table, as_markdown, for_terminal};
use crate::text::files;

#[derive(Args)]
#[command(mut_arg("device", |flag| flag.value_delimiter(',').help(
    "Names from `tightfit devices`, or device files, one row each [default: the whole catalogue]"
)))]
pub struct Matrix {
    #[command(flatten)]
    cards: Cards,
    #[command(flatten)]
    jobs: Jobs,
    /// Write each device's outcome there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a table of supported GPUs there
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl Matrix {
    pub fn execute(self) -> Result<Exit> {
        let (devices, cases) = (self.cards.devices()?, self.cards.cases()?);
        let outputs = [&self.json, &self.markdown];
        let searches =
            each_case("matrix", &self.cards.subject, self.jobs, cases, &outputs, |repeater| {
                let machines = self
                    .cards
                    .subject
                    .machine
                    .one_for_each(&repeater.case.plan.target, &devices)?;
                let rows = matrix::judge_each(&repeater, &machines, None)?;
                let exit = rows.iter().map(|row| Exit::from(&row.outcome)).max();
                Ok(SearchResult {
                    text: for_terminal(&rows, false)?,
                    exit: exit.unwrap_or(Exit::Pass),
                    value: Table { rows },
                })
            })?;
        if let Some(path) = self.markdown.as_ref().filter(|_| !searches.found.is_empty()) {
            files::write_whole(path, as_markdown(&searches.found)?.as_bytes())?;
        }
        searches.write(self.json.as_deref())
    }
}
