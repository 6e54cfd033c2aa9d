//! What `fit`, `matrix` and `sweep` share: a search for each case, and where the results go.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::jobs::Jobs;
use super::progress::Progress;
use super::subject::Subject;
use super::{Exit, say, write_json};
use crate::commands::input;
use crate::commands::repeat::{CaseAnswer, Repeater, Watcher, in_order};
use crate::host::interrupt::interrupted;
use crate::host::memory_file;
use crate::scenario::{Case, Choice};
use crate::text::files;

/// One case's search.
pub struct SearchResult<T> {
    pub text: String,
    pub exit: Exit,
    pub value: T,
}

pub struct Searches<T> {
    pub exit: Exit,
    /// Empty after an interruption, so that no file is replaced by a part of the result.
    pub found: Vec<CaseAnswer<T>>,
    several: bool,
}

impl<T: Serialize> Searches<T> {
    /// One object, or a list of them for a scenario with several cases, as `run` writes.
    pub fn write(self, json: Option<&Path>) -> Result<Exit> {
        match (json, self.found.as_slice()) {
            (None, _) | (_, []) => {}
            (Some(path), [only]) if !self.several => write_json(path, only)?,
            (Some(path), all) => write_json(path, &all)?,
        }
        Ok(self.exit)
    }
}

/// Searches each case and prints its answer. `outputs` are the files that will be written.
pub fn each_case<T: Send>(
    command: &'static str,
    subject: &Subject,
    jobs: Jobs,
    cases: Vec<Case>,
    outputs: &[&Option<PathBuf>],
    search: impl Fn(Repeater) -> Result<SearchResult<T>> + Sync,
) -> Result<Searches<T>> {
    for case in &cases {
        case.mark_traces();
    }
    files::check_outputs(outputs.iter().copied())?;
    for path in outputs.iter().copied().flatten() {
        files::remove_stale_outcome(path);
        files::remove_stale_report(path);
    }
    let input = input::keep()?;
    let mut outputs = outputs.iter().filter_map(|path| path.as_deref());
    let stdout_is_taken = outputs.any(|path| ["-", "/dev/stdout"].map(Path::new).contains(&path));
    let mut searches = Searches { exit: Exit::Pass, found: Vec::new(), several: cases.len() > 1 };
    let mut ready = Vec::new();
    for mut case in cases {
        case.plan.input = input.as_ref().map(memory_file::path_of);
        match case.choose() {
            Ok(choice) => ready.push((case, choice)),
            Err(reason) if subject.scenario.is_some() => {
                say(format_args!("tightfit: skipped {}: {reason}\n", case.name));
                searches.exit = searches.exit.max(Exit::Inconclusive);
            }
            Err(reason) => bail!("{reason}; `tightfit doctor` says what can run here"),
        }
    }
    let count = ready.iter().map(|(case, choice)| jobs.for_repeating(case, choice)).min();
    let (count, progress) = (count.unwrap_or(1), Progress::new(command));
    // The cases go side by side, and share out what jobs are left.
    let cases_at_once = jobs.cases_at_once(count).min(ready.len());
    let (of_cases, of_runs): (&dyn Watcher, &dyn Watcher) =
        if ready.len() > 1 { (&progress, &()) } else { (&(), &progress) };
    of_cases.expect(ready.len());
    let work = |(case, choice): &(Case, Choice)| {
        of_cases.step(&case.name);
        let repeater = Repeater {
            keeps_timeout: subject.timeout.is_some(),
            ..Repeater::new(case.clone(), choice.clone(), count / cases_at_once, of_runs)
        };
        search(repeater).map(|searched| (case.name.clone(), searched))
    };
    let ended = in_order(cases_at_once, &ready, work, |answer| {
        let (name, SearchResult { text, exit, value }) = answer?;
        let text = if searches.several { format!("{name}\n{text}\n") } else { text };
        if stdout_is_taken {
            progress.aside(|| say(text));
        } else {
            progress.aside(|| super::report(&text))?;
        }
        searches.exit = searches.exit.max(exit);
        searches.found.push(CaseAnswer { case: name, value });
        Ok(())
    });
    drop(progress);
    if interrupted() {
        say(format_args!("tightfit: {command} was interrupted, and wrote no file\n"));
        return Ok(Searches { exit: Exit::Inconclusive, found: Vec::new(), ..searches });
    }
    ended.map(|()| searches)
}
