//! `tightfit run`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;

use super::subject::Subject;
use super::{Exit, say, write_json};
use crate::commands::input;
use crate::host::memory_file;
use crate::outcome::Verdict;
use crate::run::Streams;
use crate::scenario::Choice;
use crate::target::Place;
use crate::text::files;

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    subject: Subject,
    /// Write the outcome there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Keep the trace there, for `replay` and `explain`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Keep each case's trace in the file that the scenario's `on` names for it
    #[arg(long, requires = "scenario")]
    record: bool,
    /// Write a page there, with the cause and memory over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a snapshot there for PyTorch's memory viewer, https://pytorch.org/memory_viz
    #[arg(long, value_name = "FILE")]
    torch_snapshot: Option<PathBuf>,
    /// Model nothing: really fill this machine's card until only the device's memory is left
    #[arg(long)]
    ballast: bool,
}

impl RunFlags {
    pub fn execute(self) -> Result<Exit> {
        let mut cases = self.subject.cases()?;
        let snapshot = &self.torch_snapshot;
        for (flag, path) in
            [("--trace", &self.trace), ("--html", &self.html), ("--torch-snapshot", snapshot)]
        {
            let count = cases.len();
            ensure!(
                count == 1 || path.is_none(),
                "{flag} needs one case, and the scenario has {count}"
            );
        }
        // A live run may record the trace that the scenario names. No other output may replace it.
        files::check_outputs_or_traces([&self.json, &self.trace, &self.html, snapshot])?;
        for case in &cases {
            case.mark_traces();
        }
        files::check_outputs([&self.json, &self.html, snapshot])?;
        if let Some(path) = &self.json {
            files::remove_stale_outcome(path);
        }
        if let Some(path) = &self.html {
            files::remove_stale_report(path);
        }
        let (several, mut outcomes, mut exit) = (cases.len() > 1, Vec::new(), Exit::Pass);
        let input = input::keep_if_ready();
        for case in &mut cases {
            case.plan.input_copy = input.as_ref().map(memory_file::path_of);
            if self.ballast {
                ensure!(
                    self.subject.on.is_none_or(|on| on == Place::Gpu),
                    "--ballast fills a real card, so it needs `--on gpu`"
                );
                (case.plan.ballast, case.choices) = (true, vec![Choice::Live(Place::Gpu)]);
            }
            let recorded = case.trace().filter(|_| self.record).map(Path::to_owned);
            if self.record {
                ensure!(
                    recorded.is_some(),
                    "--record needs a scenario with a trace in its `on`, and no --on"
                );
                if let Some(why) = &case.shared_trace {
                    bail!("{why}");
                }
                case.choices.retain(|choice| matches!(choice, Choice::Live(_)));
            }
            let choice = match case.choose() {
                Ok(choice) => choice,
                Err(reason) if self.subject.scenario.is_some() => {
                    say(format_args!("tightfit: skipped {}: {reason}\n", case.name));
                    exit = exit.max(Exit::Inconclusive);
                    continue;
                }
                Err(reason) => {
                    return Err(anyhow!("{reason}; `tightfit doctor` says what can run here"));
                }
            };
            case.plan.streams = if case.plan.look_for.iter().all(Vec::is_empty) {
                Streams::Inherited
            } else {
                Streams::Echoed
            };
            case.plan.symbols = self.record || self.trace.is_some() || self.html.is_some();
            case.plan.keeps_torch_snapshot = snapshot.is_some();
            if several {
                say(format_args!("tightfit: running {}\n", case.name));
            }
            let finished = case.perform(&choice)?;
            say(&finished.outcome);
            for line in &case.background {
                say(format_args!("  {line}\n"));
            }
            if let Some(hint) = case.home_hint(&finished.outcome) {
                say(format_args!("tightfit: {hint}\n"));
            }
            for path in self.trace.iter().chain(&recorded) {
                super::outputs::keep_trace(path, &finished, case.expect.verdict)?;
            }
            if let Some(path) = &self.html {
                super::explain::write_page(path, &finished.trace, &finished.outcome)?;
            }
            match (snapshot, finished.torch_snapshot()) {
                (Some(path), Some(made)) => files::write_whole(path, std::fs::File::open(made)?)?,
                (Some(_), None) => say(
                    "tightfit: no snapshot was written: it needs a dry run in which PyTorch uses the card\n",
                ),
                (None, _) => {}
            }
            let verdict = finished.outcome.verdict;
            exit = exit.max(if self.subject.scenario.is_none() {
                Exit::from(&finished.outcome)
            } else {
                let unmet = case.expect.unmet(&finished);
                for unmet in &unmet {
                    say(format_args!("tightfit: {unmet}\n"));
                }
                match (unmet.is_empty(), verdict) {
                    (true, _) => {
                        say("tightfit: the scenario's expectation holds\n");
                        Exit::Pass
                    }
                    (false, Verdict::Inconclusive) => Exit::Inconclusive,
                    (false, _) => Exit::Fail,
                }
            });
            outcomes.push(finished.outcome);
            if crate::host::interrupt::interrupted() {
                break;
            }
        }
        match (&self.json, outcomes.as_slice()) {
            (Some(path), _) if several => write_json(path, &outcomes)?,
            (Some(path), [outcome]) => write_json(path, outcome)?,
            _ => {}
        }
        Ok(exit)
    }
}
