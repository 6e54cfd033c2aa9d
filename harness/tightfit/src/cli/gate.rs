//! `tightfit gate`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::jobs::Jobs;
use super::progress::Progress;
use super::subject::GuardFlags;
use super::{Exit, say};
use crate::commands::gate::{self, Baseline};
use crate::host::interrupt::interrupted;
use crate::testing::results::State;
use crate::text::files;

#[derive(Args)]
pub struct Gate {
    /// The committed baseline
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// Write today's figures into the baseline, and keep its tolerance, floor and waivers
    #[arg(long)]
    update: bool,
    /// With --update, also drop the cases that have no result, or that no longer use a GPU
    #[arg(long, requires = "update")]
    prune: bool,
    /// Pass a program that succeeds without what it was refused, as by a fall back to the CPU
    #[arg(long)]
    allow_recovered: bool,
    /// Write JUnit XML there
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a summary for a pull request there
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write a page there: tests by cards, and each one's memory before and after
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    guard: GuardFlags,
    #[command(flatten)]
    jobs: Jobs,
    /// Scenarios to run, or results that tests left in TIGHTFIT_RESULTS; files or folders
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
}

impl Gate {
    pub fn execute(self) -> Result<Exit> {
        let outputs = || self.junit.iter().chain(&self.markdown).chain(&self.html);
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
        // A fault in the file shows before any case is run.
        let baseline = match self.update {
            true => gate::read_for_update(&self.baseline)?.1,
            false => Baseline::read(&self.baseline)?,
        };
        let mut gathered = gate::gather(&self.paths, &self.baseline)?;
        for case in &mut gathered.cases {
            self.guard.apply(&mut case.plan);
            case.mark_inputs();
            case.mark_traces();
        }
        files::check_outputs([&self.junit, &self.markdown, &self.html])?;
        for path in outputs() {
            files::remove_stale_report(path);
        }
        let ran = gate::run_all(&gathered.cases, self.jobs.count(), &Progress::new("gate"));
        if interrupted() {
            say("tightfit: interrupted, so nothing was compared or written\n");
            return Ok(Exit::Inconclusive);
        }
        let (mut results, earlier) = gate::of_the_latest(&gathered.folders, gathered.results);
        results.extend(ran?);
        for result in &mut results {
            if let (State::Ran(ran), true) = (&mut result.state, self.allow_recovered) {
                ran.allow_recovery();
            }
        }
        let results = gate::merge(results);
        let update =
            self.update.then(|| gate::update(&self.baseline, &results, self.prune)).transpose()?;
        let baseline = update.as_ref().map_or(&baseline, |update| &update.baseline);
        let comparison = gate::compare(baseline, &results, earlier, self.update_command());
        // While a shard is missing, the run is not over.
        if comparison.is_complete() {
            for folder in &gathered.folders {
                folder.mark_as_judged();
            }
        }
        let (mut report, name) = (comparison.to_string(), self.baseline.display());
        if let Some(update) = &update {
            report.extend(update.changes.iter().map(|change| format!("tightfit: {change}\n")));
            report += &match update.written {
                true => format!("tightfit: wrote {name}\n"),
                false => format!("tightfit: no case gave figures, so {name} was not written\n"),
            };
        }
        if outputs().any(|path| path == Path::new("-")) {
            say(report);
        } else {
            super::report(&report)?;
        }
        if let Some(path) = &self.junit {
            files::write_whole(path, comparison.junit()?.as_bytes())?;
        }
        if let Some(path) = &self.markdown {
            files::write_whole(path, comparison.markdown().as_bytes())?;
        }
        if let Some(path) = &self.html {
            files::write_whole(path, comparison.html().as_bytes())?;
        }
        let passes = update.map_or(comparison.passes(), |it| it.written && !it.withheld_a_refusal);
        Ok(if passes { Exit::Pass } else { Exit::Fail })
    }

    fn update_command(&self) -> String {
        let quoted = |path: &PathBuf| shell_words::quote(&path.display().to_string()).into_owned();
        let paths: Vec<String> = self.paths.iter().map(quoted).collect();
        let allow = if self.allow_recovered { " --allow-recovered" } else { "" };
        let (baseline, paths) = (quoted(&self.baseline), paths.join(" "));
        format!("tightfit gate --baseline {baseline} --update{allow} {paths}")
    }
}
