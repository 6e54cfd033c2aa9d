//! `tightfit gate`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::progress::Progress;
use super::{Exit, say};
use crate::commands::gate::{self, Baseline};
use crate::host::interrupt::interrupted;
use crate::scenario::Case;
use crate::text::files;

#[derive(Args)]
pub struct Gate {
    /// The committed baseline
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// Write today's figures into the baseline, and keep its tolerance, floor and waivers
    #[arg(long)]
    update: bool,
    /// Write JUnit XML there
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a summary for a pull request there
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Scenarios to run, or results that tests left in TIGHTFIT_RESULTS; files or folders
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
}

impl Gate {
    pub fn execute(self) -> Result<Exit> {
        let outputs = || self.junit.iter().chain(&self.markdown);
        for path in outputs() {
            files::check_writable(path)?;
            let whole =
                |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
            anyhow::ensure!(
                whole(path) != whole(&self.baseline),
                "{} is the baseline; write the report elsewhere",
                path.display()
            );
        }
        let update = self.update.then(|| gate::update(&self.baseline)).transpose()?;
        let mut baseline = match &update {
            Some(update) => update.baseline.clone(),
            None => Baseline::read(&self.baseline)?,
        };
        let mut gathered = gate::gather(&self.paths, &self.baseline)?;
        gathered.cases.iter().for_each(Case::mark_traces);
        files::check_outputs([&self.junit, &self.markdown])?;
        gathered.results.extend(gate::run_all(gathered.cases, &Progress::new("gate")));
        if interrupted() {
            say("tightfit: interrupted, so nothing was compared or written\n");
            return Ok(Exit::Inconclusive);
        }
        let results = gate::merge(gathered.results);
        let (name, mut updated) = (self.baseline.display(), None);
        match update.map(|update| update.write(&results)).transpose()? {
            Some(Some((written, dropped))) => {
                dropped.iter().for_each(|case| say(format_args!("tightfit: dropped {case:?}\n")));
                baseline = written;
                updated = Some(format!("tightfit: wrote {name}\n"));
            }
            Some(None) => {
                say(format_args!("tightfit: no case gave figures, so {name} was not written\n"))
            }
            None => {}
        }
        let comparison = gate::compare(&baseline, &results);
        let report = format!("{comparison}{}", updated.as_deref().unwrap_or_default());
        match outputs().any(|path| path == Path::new("-")) {
            true => say(report),
            false => drop(super::report(&report)?),
        }
        if let Some(path) = &self.junit {
            files::write_whole(path, comparison.junit()?.as_bytes())?;
        }
        if let Some(path) = &self.markdown {
            files::write_whole(path, comparison.markdown().as_bytes())?;
        }
        let passes = if self.update { updated.is_some() } else { comparison.passes() };
        Ok(if passes { Exit::Pass } else { Exit::Fail })
    }
}
