//! Which of the results in a folder are of the latest run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::testing::results::{CaseResult, Provenance, run_name};
use crate::text::files;

/// For each result in a folder that a gate has judged, the number of that gate.
const JUDGED: &str = ".judged";

type GateNumbers = BTreeMap<String, u64>;

/// The results that were found in one folder, by their files' names.
pub struct Folder {
    path: PathBuf,
    results: BTreeMap<String, CaseResult>,
    judged: GateNumbers,
}

impl Folder {
    pub fn new(path: &Path, results: BTreeMap<String, CaseResult>) -> Self {
        let judged =
            fs::read(path.join(JUDGED)).ok().and_then(|it| serde_json::from_slice(&it).ok());
        Self { path: path.to_owned(), results, judged: judged.unwrap_or_default() }
    }

    /// A result is of an earlier run if a gate judged it before a later one came, or if a later
    /// one is of another build of its program.
    fn latest(&self) -> Vec<CaseResult> {
        let gate_of = |file: &String| self.judged.get(file).copied().unwrap_or(u64::MAX);
        let last_gate = self.results.keys().map(gate_of).max();
        let fresh = self.results.iter().filter(|(file, _)| Some(gate_of(file)) == last_gate);
        let mut fresh = Vec::from_iter(fresh.map(|(_, result)| result.clone()));
        fresh.sort_by_key(|result| result.source.time_ms);
        let builds: BTreeMap<_, _> = fresh.iter().flat_map(|it| it.source.builds.clone()).collect();
        // The shards of a named run may each have built the program for themselves.
        let is_current = |source: &Provenance| {
            source.run.is_some() || source.builds.iter().all(|(name, build)| builds[name] == *build)
        };
        fresh.retain(|result| is_current(&result.source));
        fresh
    }

    /// Ends the run, so that whatever is written here from now on starts another.
    pub fn mark_as_judged(&self) {
        let number = self.judged.values().max().map_or(1, |last| last + 1);
        let of = |file: &String| (file.clone(), self.judged.get(file).copied().unwrap_or(number));
        let judged: GateNumbers = self.results.keys().map(of).collect();
        // In a folder that cannot be written, no later result can come either.
        if let (true, Ok(text)) = (judged != self.judged, serde_json::to_vec(&judged)) {
            let _ = files::write_whole(&self.path.join(JUDGED), text.as_slice());
        }
    }
}

/// The results that count, of those in the folders and those that were `named`, and how many do not.
pub fn of_the_latest(folders: &[Folder], mut named: Vec<CaseResult>) -> (Vec<CaseResult>, usize) {
    let all = named.len() + folders.iter().map(|folder| folder.results.len()).sum::<usize>();
    named.extend(folders.iter().flat_map(Folder::latest));
    let newest = named.iter().max_by_key(|result| result.source.time_ms);
    let run = run_name().or(newest.and_then(|result| result.source.run.clone()));
    if run.is_some() {
        named.retain(|result| result.source.run == run);
    }
    let left_out = all - named.len();
    (named, left_out)
}
