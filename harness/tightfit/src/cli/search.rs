//! What `fit`, `matrix` and `sweep` share: a search for each case, and where the results go.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::progress::Progress;
use super::subject::Subject;
use super::{Exit, say, write_json};
use crate::commands::input;
use crate::commands::repeat::{Named, Repeater};
use crate::host::interrupt::interrupted;
use crate::host::memory_file;
use crate::scenario::Case;
use crate::text::files;

/// One case's search.
pub struct Searched<T> {
    pub text: String,
    pub exit: Exit,
    pub value: T,
}

pub struct Searches<T> {
    pub exit: Exit,
    /// Empty after an interruption, so that no file is replaced by a part of the result.
    pub found: Vec<Named<T>>,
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
pub fn each_case<T>(
    command: &'static str,
    subject: &Subject,
    cases: Vec<Case>,
    outputs: &[&Option<PathBuf>],
    mut search: impl FnMut(Repeater) -> Result<Searched<T>>,
) -> Result<Searches<T>> {
    cases.iter().for_each(Case::mark_traces);
    files::check_outputs(outputs.iter().copied())?;
    let input = input::keep()?;
    let mut outputs = outputs.iter().filter_map(|path| path.as_deref());
    let stdout_is_taken = outputs.any(|path| ["-", "/dev/stdout"].map(Path::new).contains(&path));
    let mut searches = Searches { exit: Exit::Pass, found: Vec::new(), several: cases.len() > 1 };
    for mut case in cases {
        case.plan.input = input.as_ref().map(memory_file::path_of);
        let name = case.name.clone();
        let choice = match case.choose() {
            Ok(choice) => choice,
            Err(reason) if subject.scenario.is_some() => {
                say(format_args!("tightfit: skipped {name}: {reason}\n"));
                searches.exit = searches.exit.max(Exit::Inconclusive);
                continue;
            }
            Err(reason) => bail!("{reason}; `tightfit doctor` says what can run here"),
        };
        let progress = Progress::new(command);
        let keeps_timeout = subject.timeout.is_some();
        let answer = search(Repeater { case, choice, keeps_timeout, watcher: &progress });
        drop(progress);
        match answer {
            Ok(Searched { text, exit, value }) => {
                let text = if searches.several { format!("{name}\n{text}\n") } else { text };
                if stdout_is_taken {
                    say(text)
                } else {
                    super::report(&text).map(drop)?
                }
                searches.exit = searches.exit.max(exit);
                searches.found.push(Named { case: name, value });
            }
            Err(error) if !interrupted() => return Err(error),
            Err(_) => {}
        }
        if interrupted() {
            say(format_args!("tightfit: {command} was interrupted, and wrote no file\n"));
            return Ok(Searches { exit: Exit::Inconclusive, found: Vec::new(), ..searches });
        }
    }
    Ok(searches)
}
