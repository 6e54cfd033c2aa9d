//! `tightfit explain`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, say};
use crate::judge::{self, explain};
use crate::outcome::Outcome;
use crate::text::files;

#[derive(Args)]
pub struct Explain {
    /// A trace from `run --trace` or `record`
    trace: PathBuf,
    /// Also write a page there, with memory over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Explain {
    pub fn execute(self) -> Result<Exit> {
        files::mark_input(&self.trace);
        files::check_outputs([&self.html])?;
        let outcome = judge::of_trace(&self.trace)?;
        let mut text = outcome.to_string();
        if outcome.refusal.is_none() {
            for peak in explain::allocations_at_peak(&self.trace)? {
                text += &crate::render::describe_peak(&peak);
            }
        }
        if let Some(path) = &self.html {
            write_page(path, &self.trace, &outcome)?;
        }
        if self.html.as_deref() == Some(Path::new("-")) {
            say(text);
            return Ok(Exit::Pass);
        }
        super::report(&text)
    }
}

pub fn write_page(path: &Path, trace: &Path, outcome: &Outcome) -> Result<()> {
    files::write_whole(path, crate::render::page(trace, outcome)?.as_bytes())
}
