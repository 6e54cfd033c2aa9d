//! Scenarios as libtest trials, each with an insta snapshot.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::results::{CaseResult, ResultFolder};
use super::snapshot_file;
use crate::host::interrupt;
use crate::outcome::RanOn;
use crate::render::Pin;
use crate::run::FinishedRun;
use crate::scenario::{self, Case, FoundScenario};
use crate::testing::handback;
use crate::text::quote;

/// The exit code for bad usage or input.
pub const BAD_INPUT: u8 = 2;

/// A folder of scenarios, as a test target with `harness = false`.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     tightfit::Scenarios::new("scenarios").main()
/// }
/// ```
///
/// A scenario can name the binaries and examples that Cargo built for the test by their bare names.
/// Snapshots go to `snapshots`, beside the folder. If `TIGHTFIT_RESULTS` names a folder, each trial
/// leaves a result there for `tightfit gate`.
#[derive(Debug)]
pub struct Scenarios {
    paths: Vec<PathBuf>,
}

impl Scenarios {
    /// Cargo runs a test in its package's folder, so a relative path starts there.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { paths: vec![folder.into()] }
    }

    /// Reads libtest's flags from the command line, and runs or lists the trials.
    pub fn main(self) -> ExitCode {
        if handback::take() {
            return ExitCode::FAILURE;
        }
        test(&self.paths, &Arguments::from_args()).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::from(BAD_INPUT)
        })
    }
}

pub(crate) fn test(paths: &[PathBuf], arguments: &Arguments) -> Result<ExitCode> {
    let (mut trials, results) = (Vec::new(), ResultFolder::from_environment()?);
    for path in paths {
        let found = scenario::find(path)?;
        ensure!(!found.is_empty(), "{} has no scenario: no file ends in .yaml", path.display());
        for found in found {
            trials.extend(trials_of(found, arguments, &results)?);
        }
    }
    Ok(libtest_mimic::run(arguments, trials).exit_code())
}

fn trials_of(
    found: FoundScenario,
    arguments: &Arguments,
    results: &ResultFolder,
) -> Result<Vec<Trial>> {
    match scenario::load(&found.path, &found.name) {
        Ok(cases) => {
            cases.into_iter().map(|case| trial(case, &found, arguments, results.clone())).collect()
        }
        // One bad file fails alone, and the others still run.
        Err(error) => {
            let results = results.clone();
            Ok(vec![Trial::test(found.name.clone(), move || {
                results.record(|| CaseResult::error(&found.name, &error)).map_err(failed)?;
                Err(failed(error))
            })])
        }
    }
}

fn trial(
    mut case: Case,
    found: &FoundScenario,
    arguments: &Arguments,
    results: ResultFolder,
) -> Result<Trial> {
    results.prepare(&mut case.plan);
    let (name, snapshots, choice) = (case.name.clone(), found.snapshots.clone(), case.choose());
    // Declare the live snapshot and the replay's. Which is checked, if either, depends on the
    // machine.
    for is_replay in [false, true].into_iter().filter(|_| case.pin != Pin::Nothing) {
        snapshot_file::declare(&snapshot_of(&case, &snapshots, is_replay))?;
    }
    let forced = arguments.ignored || arguments.include_ignored;
    // nextest learns of a skip only from the list, and never starts that trial. It lists twice, the
    // second time with `--ignored`. libtest's own output can give the reason.
    let listed_as_ignored = choice.is_err() && (arguments.list || forced);
    if let Err(reason) = &choice
        && arguments.list
        && arguments.ignored
    {
        results.record(|| CaseResult::skipped(&name, reason))?;
    }
    let trial = Trial::ignorable_test(name, move || match choice {
        Err(reason) => {
            results.record(|| CaseResult::skipped(&case.name, &reason)).map_err(failed)?;
            match forced {
                true => Err(format!("cannot run: {reason}").into()),
                false => Ok(Completion::ignored_with(reason)),
            }
        }
        Ok(_) if interrupt::interrupted() => Err("interrupted".into()),
        Ok(choice) => {
            let finished = case.perform(&choice);
            results
                .record(|| CaseResult::of_scenario(&case, &choice, &finished))
                .map_err(failed)?;
            check(&case, &finished.map_err(failed)?, &snapshots).map(|()| Completion::Completed)
        }
    });
    Ok(trial.with_ignored_flag(listed_as_ignored))
}

fn failed(error: anyhow::Error) -> Failed {
    quote::inert(&format!("{error:#}")).into()
}

fn check(case: &Case, finished: &FinishedRun, snapshots: &Path) -> Result<(), Failed> {
    let unmet = case.expect.unmet(finished);
    if !unmet.is_empty() {
        let mut message = format!("{}\n\n{}", unmet.join("\n"), finished.outcome);
        if let Some(hint) = case.home_hint(&finished.outcome) {
            message += &format!("{hint}\n");
        }
        for tail in finished
            .output
            .iter()
            .flatten()
            .map(|stream| stream.tail())
            .filter(|tail| !tail.is_empty())
        {
            message += &format!("\n--- the end of its output ---\n{tail}");
        }
        return Err(quote::inert(&message).into());
    }
    if case.pin == Pin::Nothing {
        return Ok(());
    }
    let text = finished.outcome.snapshot(case.pin, &case.expect.lines(finished));
    let file = snapshot_of(case, snapshots, finished.outcome.ran_on == RanOn::Replay);
    snapshot_file::check(&file, &text).map_err(failed)
}

/// A replay has no output and ends at its refusal, so it cannot share the live run's snapshot.
fn snapshot_of(case: &Case, snapshots: &Path, is_replay: bool) -> PathBuf {
    snapshots.join(format!("{}{}.snap", case.name, if is_replay { ".replay" } else { "" }))
}
