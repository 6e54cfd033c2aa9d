//! What becomes of the files that an earlier command wrote.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Arg, ArgMatches, Command, value_parser};

use super::say;
use crate::judge;
use crate::outcome::Verdict;
use crate::run::{FinishedRun, Program};
use crate::text::files;

/// Removes earlier outputs after a command has failed, so that they are not taken for its results.
pub fn remove_stale(matches: &ArgMatches) {
    let Some((_, flags)) = matches.subcommand() else { return };
    // The command may have failed before it came to its inputs.
    for flag in ["scenario", "baseline"] {
        if let Ok(Some(input)) = flags.try_get_one::<PathBuf>(flag) {
            files::mark_input(input);
        }
    }
    if let Ok(Some(words)) = flags.try_get_many::<OsString>("command") {
        Program { command: words.cloned().collect(), ..Program::default() }.mark_inputs();
    }
    if let Ok(Some(json)) = flags.try_get_one::<PathBuf>("json") {
        files::remove_stale_outcome(json);
    }
    for flag in ["html", "junit", "markdown"] {
        if let Ok(Some(report)) = flags.try_get_one::<PathBuf>(flag) {
            files::remove_stale_report(report);
        }
    }
}

/// An unknown device fails while the flags are parsed. Such a command was meant to run, so its
/// earlier outputs are removed too.
pub fn remove_stale_if_only_a_device_is_unknown(parser: Command) {
    let accept_any = |flag: Arg| match flag.get_id() == "device" {
        true => flag.value_parser(value_parser!(OsString)),
        false => flag,
    };
    if let Ok(matches) = parser.mut_subcommands(|it| it.mut_args(accept_any)).try_get_matches() {
        remove_stale(&matches);
    }
}

/// Writes the run's trace, unless a failed or inconclusive run would replace a trace with a real
/// verdict. `expected` is the verdict that a scenario asks for.
pub fn keep_trace(path: &Path, finished: &FinishedRun, expected: Option<Verdict>) -> Result<()> {
    let is_good = |verdict| match verdict {
        Verdict::Inconclusive | Verdict::Failed | Verdict::Timeout => expected == Some(verdict),
        _ => true,
    };
    let verdict = finished.outcome.verdict;
    let holds_a_good_one =
        || path.is_file() && judge::of_trace(path).is_ok_and(|old| is_good(old.verdict));
    if !is_good(verdict) && holds_a_good_one() {
        say(format_args!(
            "tightfit: {} keeps its earlier trace, since this run's verdict is `{verdict}`; remove the file to replace it\n",
            path.display()
        ));
        return Ok(());
    }
    files::write_whole(path, File::open(&finished.trace)?)
}
