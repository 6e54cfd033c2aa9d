//! Finding the scenarios and results under some paths, and merging results of one name.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::runs::Folder;
use crate::commands::repeat::{Watcher, side_by_side};
use crate::host::interrupt::interrupted;
use crate::run::origin::Freshness;
use crate::scenario::{self, Case};
use crate::testing::measure::rank;
use crate::testing::results::{CaseResult, ENDING, State};

#[derive(Default)]
pub struct Evidence {
    /// Still to be run.
    pub cases: Vec<Case>,
    /// The result files that were named, and those that were found in folders.
    pub results: Vec<CaseResult>,
    pub folders: Vec<Folder>,
}

/// The worst that was seen of one case.
pub struct MergedResult {
    pub state: State,
    /// How many results went into it.
    pub count: usize,
}

pub fn gather(paths: &[PathBuf], baseline: &Path) -> Result<Evidence> {
    let mut gathered = Evidence::default();
    let baseline = baseline.canonicalize().ok();
    let mut sources: BTreeMap<String, PathBuf> = BTreeMap::new();
    for path in paths {
        if path.is_file() && path.extension().is_some_and(|ending| ending == "json") {
            gathered.results.push(CaseResult::read(path)?);
            continue;
        }
        let mut scenarios = scenario::find(path)?;
        scenarios.retain(|found| found.path.canonicalize().ok() != baseline);
        let before = gathered.folders.len();
        if path.is_dir() {
            read_results(path, &mut gathered.folders)?;
        }
        ensure!(
            !scenarios.is_empty() || gathered.folders.len() > before,
            "{} has no scenario (*.yaml) and no result (*{ENDING})",
            path.display()
        );
        for found in scenarios {
            let whole = found.path.canonicalize()?;
            match sources.insert(found.name.clone(), whole.clone()) {
                None => gathered.cases.extend(scenario::load(&found.path, &found.name)?),
                Some(other) => ensure!(
                    other == whole,
                    "{} and {} are both named `{}`; rename one",
                    other.display(),
                    whole.display(),
                    found.name
                ),
            }
        }
    }
    Ok(gathered)
}

fn read_results(folder: &Path, folders: &mut Vec<Folder>) -> Result<()> {
    let mut results = BTreeMap::new();
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') {
            continue;
        } else if entry.path().is_dir() {
            read_results(&entry.path(), folders)?;
        } else if name.ends_with(ENDING) {
            results.insert(name, CaseResult::read(&entry.path())?);
        }
    }
    if !results.is_empty() {
        folders.push(Folder::new(folder, results));
    }
    Ok(())
}

/// A case that one shard skipped and another ran counts as run.
pub fn merge(mut results: Vec<CaseResult>) -> BTreeMap<String, MergedResult> {
    let mut commands = BTreeMap::new();
    for CaseResult { name, source, state, .. } in &mut results {
        if let Some(command) = source.command.clone()
            && *commands.entry(name.clone()).or_insert(command.clone()) != command
        {
            let text = "two commands have this name; give each its own with `runner --name`";
            *state = State::Error(text.into());
        }
    }
    results.sort_by_key(|result| std::cmp::Reverse(severity(result)));
    let mut merged: BTreeMap<String, MergedResult> = BTreeMap::new();
    for CaseResult { name, state, .. } in results {
        let Some(worst) = merged.get_mut(&name) else {
            merged.insert(name, MergedResult { state, count: 1 });
            continue;
        };
        if let (State::Ran(own), State::Ran(other)) = (&mut worst.state, &state) {
            worst.count += 1;
            if own.measured.has_the_devices_of(&other.measured) {
                let pairs = own.measured.devices.iter().zip(&other.measured.devices);
                for ((a, b), (mine, theirs)) in
                    pairs.zip(own.peak_sites.iter_mut().zip(&other.peak_sites))
                {
                    if b.reserved.0 > a.reserved.0 {
                        mine.clone_from(theirs);
                    }
                }
                if matches!(other.freshness, Freshness::Stale(_)) {
                    own.freshness = other.freshness.clone();
                }
                own.outcome.marginal |= other.outcome.marginal;
                own.measured.widen(&other.measured);
            } else {
                worst.state = State::Error(format!(
                    "two cases have this name: one on {}, and one on {}",
                    own.measured.describe_devices(),
                    other.measured.describe_devices()
                ));
            }
        }
    }
    merged
}

fn severity(result: &CaseResult) -> (u8, u8) {
    match &result.state {
        State::Skipped(_) => (0, 0),
        // Doctests share one name, and some use no GPU. Any other test that now uses none has
        // skipped itself, and another result of its name must not hide that.
        State::Ran(ran) if ran.is_cpu_only && result.source.is_shared => (1, 0),
        State::Ran(ran) => (2, rank(ran.measured.verdict) * 2 + u8::from(!ran.passes())),
        State::Error(_) => (3, 0),
    }
}

/// Side by side: a run on a GPU waits for its card's lock.
pub fn run_all(cases: &[Case], jobs: usize, progress: &dyn Watcher) -> Result<Vec<CaseResult>> {
    progress.expect(cases.len());
    side_by_side(jobs, cases, |case| {
        ensure!(!interrupted(), "interrupted");
        progress.step(&case.name);
        let mut case = case.clone();
        case.plan.name_functions();
        case.plan.discards_writes = true;
        Ok(match case.choose() {
            Ok(choice) => CaseResult::of_scenario(&case, &choice, &case.perform(&choice)),
            Err(reason) => CaseResult::skipped(&case.name, &reason),
        })
    })
}
