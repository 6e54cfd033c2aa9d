//! Scenarios as libtest trials, each with an insta snapshot.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, ensure};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::files;
use crate::gate::{CaseResult, Recorder};
use crate::outcome::{Pin, RanOn};
use crate::run::{Finished, interrupt};
use crate::runner::handback;
use crate::scenario::{self, Case, Found};

/// More than the lines that insta puts before a snapshot's text.
const SNAPSHOT_HEADER: usize = 1024;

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
        crate::cli::conclude(test(&self.paths, &Arguments::from_args()))
    }
}

pub(crate) fn test(paths: &[PathBuf], arguments: &Arguments) -> Result<ExitCode> {
    let (mut trials, recorder) = (Vec::new(), Recorder::from_environment()?);
    for path in paths {
        let found = scenario::find(path)?;
        ensure!(!found.is_empty(), "{} has no scenario: no file ends in .yaml", path.display());
        for found in found {
            trials.extend(trials_of(found, arguments, &recorder)?);
        }
    }
    Ok(libtest_mimic::run(arguments, trials).exit_code())
}

fn trials_of(found: Found, arguments: &Arguments, recorder: &Recorder) -> Result<Vec<Trial>> {
    match scenario::load(&found.path, &found.name) {
        Ok(cases) => {
            cases.into_iter().map(|case| trial(case, &found, arguments, recorder.clone())).collect()
        }
        // One bad file fails alone, and the others still run.
        Err(error) => {
            let recorder = recorder.clone();
            Ok(vec![Trial::test(found.name.clone(), move || {
                recorder.record(|| CaseResult::error(&found.name, &error)).map_err(failed)?;
                Err(failed(error))
            })])
        }
    }
}

fn trial(
    mut case: Case,
    found: &Found,
    arguments: &Arguments,
    recorder: Recorder,
) -> Result<Trial> {
    recorder.prepare(&mut case.plan);
    let (name, snapshots, choice) = (case.name.clone(), found.snapshots.clone(), case.choose());
    let forced = arguments.ignored || arguments.include_ignored;
    // nextest learns of a skip only from the list, and never starts that trial. It lists twice, the
    // second time with `--ignored`. libtest's own output can give the reason.
    let listed_as_ignored = choice.is_err() && (arguments.list || forced);
    if let Err(reason) = &choice
        && arguments.list
        && arguments.ignored
    {
        recorder.record(|| CaseResult::skipped(&name, reason))?;
    }
    let trial = Trial::ignorable_test(name, move || match choice {
        Err(reason) => {
            recorder.record(|| CaseResult::skipped(&case.name, &reason)).map_err(failed)?;
            match forced {
                true => Err(format!("cannot run: {reason}").into()),
                false => Ok(Completion::ignored_with(reason)),
            }
        }
        Ok(_) if interrupt::interrupted() => Err("interrupted".into()),
        Ok(choice) => {
            let (finished, expected) = (case.perform(&choice), Some(case.expect.verdict));
            recorder.record(|| CaseResult::ran(&case.name, expected, &finished)).map_err(failed)?;
            check(&case, &finished.map_err(failed)?, &snapshots).map(|()| Completion::Completed)
        }
    });
    Ok(trial.with_ignored_flag(listed_as_ignored))
}

fn failed(error: anyhow::Error) -> Failed {
    format!("{error:#}").into()
}

fn check(case: &Case, finished: &Finished, snapshots: &Path) -> Result<(), Failed> {
    let unmet = case.expect.unmet(finished);
    if !unmet.is_empty() {
        let mut message = format!("{}\n\n{}", unmet.join("\n"), finished.outcome);
        for tail in finished
            .output
            .iter()
            .flatten()
            .map(|stream| stream.tail())
            .filter(|tail| !tail.is_empty())
        {
            message += &format!("\n--- the end of its output ---\n{tail}");
        }
        return Err(message.into());
    }
    if case.pin == Pin::Nothing {
        return Ok(());
    }
    // A replay has no output and ends at its refusal, so it cannot share the live run's snapshot.
    let suffix = if finished.outcome.ran_on == RanOn::Replay { ".replay" } else { "" };
    let text = finished.outcome.snapshot(case.pin, &case.expect.lines(finished));
    assert_snapshot(snapshots, &format!("{}{suffix}", case.name), &text)
}

fn would_write(snapshot: &Path, text: &str) -> bool {
    let may_write = env::var_os("CI").is_none() || env::var_os("INSTA_UPDATE").is_some();
    may_write
        && !fs::read_to_string(snapshot)
            .is_ok_and(|stored| stored.replace('\r', "").ends_with(text))
}

fn assert_snapshot(snapshots: &Path, name: &str, text: &str) -> Result<(), Failed> {
    let file = snapshots.join(name);
    if would_write(&file.with_added_extension("snap"), text) {
        // insta writes in place, so a full disk would leave half a snapshot.
        files::check_room(&file, text.len() + SNAPSHOT_HEADER)
            .map_err(|error| format!("{error:#}; its snapshot would be:\n\n{text}"))?;
    }
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(files::folder_of(&file));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let stem = name.rsplit('/').next().unwrap_or(name);
    // The macro would run `cargo metadata` in the folder where tightfit was compiled.
    let compare = || {
        let value = (stem, text).into();
        insta::_macro_support::assert_snapshot(
            value,
            files::folder_of(snapshots),
            name,
            "scenarios",
            "tightfit",
            0,
            "",
        )
        .map_err(|error| format!("cannot read or write {}.snap: {error}", file.display()))
    };
    match panic::catch_unwind(AssertUnwindSafe(|| settings.bind(compare))) {
        Ok(result) => Ok(result?),
        Err(_) => Err(format!(
            "the outcome is not what {}.snap holds:\n\n{text}\nAccept it with `cargo insta review`, or run again with INSTA_UPDATE=always.",
            file.display()
        )
        .into()),
    }
}
