//! Result files: what a trial or a test process leaves for the gate.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{env, fs, process};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tightfit_model::{Api, Bytes};

use super::measure::{Measurement, PeakSite};
use crate::outcome::{Outcome, Verdict};
use crate::run::origin::{self, Disclosure, Freshness};
use crate::run::{FinishedRun, Plan};
use crate::scenario::{Case, Choice};
use crate::text::files;
use crate::text::yaml::Version;

/// Names the folder in which to leave result files.
pub const FOLDER_VARIABLE: &str = "TIGHTFIT_RESULTS";
const RUN_VARIABLE: &str = "TIGHTFIT_RUN";
pub const ENDING: &str = ".result.json";
const LARGEST_FILE: Bytes = Bytes::mib(16);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CaseResult {
    version: Version,
    pub name: String,
    #[serde(default)]
    pub source: Provenance,
    #[serde(flatten)]
    pub state: State,
}

/// The command, build and run that a result came from.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Provenance {
    /// A digest of the command, where nothing but the program's name made the case's name.
    pub command: Option<String>,
    /// The digest of each program that the command names.
    pub builds: BTreeMap<String, String>,
    pub run: Option<String>,
    /// When the result was made, since 1970.
    pub time_ms: u64,
    /// Other processes of the same run leave results of this name, as doctests do.
    pub is_shared: bool,
}

/// The name that the user gave to this run of the tests, which its shards share.
pub fn run_name() -> Option<String> {
    env::var(RUN_VARIABLE).ok().filter(|name| !name.is_empty())
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ran(Box<RunResult>),
    /// With the reason.
    Skipped(String),
    /// It could not be read or started.
    Error(String),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RunResult {
    /// The verdict that its scenario asks for.
    pub expected: Verdict,
    /// A test, and not a scenario, that succeeded without a device call.
    pub is_cpu_only: bool,
    #[serde(default)]
    pub uses_opencl: bool,
    pub measured: Measurement,
    /// For each device.
    #[serde(default, rename = "places")]
    pub peak_sites: Vec<Vec<PeakSite>>,
    /// Of the trace that was replayed.
    #[serde(default)]
    pub freshness: Freshness,
    pub outcome: Outcome,
}

impl RunResult {
    pub fn passes(&self) -> bool {
        self.outcome.passes() || self.measured.partial
    }

    pub fn allow_recovery(&mut self) {
        self.outcome.allow_recovery();
        if !self.measured.partial {
            self.measured.verdict = self.outcome.verdict;
        }
    }

    /// A run that is expected to fit. `plan` has the machine that the outcome is for.
    pub fn new(outcome: &Outcome, trace: &Path, plan: &Plan) -> Result<Self> {
        let (measured, peak_sites) = Measurement::of(outcome, trace, plan)?;
        Ok(Self {
            expected: Verdict::Fits,
            is_cpu_only: false,
            uses_opencl: outcome.apis.contains(&Api::OpenCl),
            measured,
            peak_sites,
            freshness: Freshness::Fresh,
            outcome: outcome.clone(),
        })
    }
}

impl CaseResult {
    pub fn ran(name: &str, ran: Result<RunResult>) -> Self {
        match ran {
            Ok(ran) => Self::new(name, State::Ran(Box::new(ran))),
            Err(error) => Self::error(name, &error),
        }
    }

    pub fn of_scenario(case: &Case, choice: &Choice, finished: &Result<FinishedRun>) -> Self {
        let ran = |FinishedRun { outcome, trace, .. }: &FinishedRun| {
            let (expected, freshness) =
                (case.expect.verdict.unwrap_or_default(), case.freshness(choice));
            Ok(RunResult { expected, freshness, ..RunResult::new(outcome, trace, &case.plan)? })
        };
        match finished {
            Ok(finished) => {
                let mut result = Self::ran(&case.name, ran(finished));
                result.source.builds = origin::describe(&case.plan, Disclosure::Digest).programs;
                result
            }
            Err(error) => Self::error(&case.name, error),
        }
    }

    pub fn skipped(name: &str, reason: &str) -> Self {
        Self::new(name, State::Skipped(reason.into()))
    }

    pub fn error(name: &str, error: &anyhow::Error) -> Self {
        Self::new(name, State::Error(format!("{error:#}")))
    }

    fn new(name: &str, state: State) -> Self {
        let time_ms = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64);
        let source = Provenance { run: run_name(), time_ms, ..Provenance::default() };
        Self { version: Version, name: name.into(), source, state }
    }

    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&files::read_text(path, LARGEST_FILE)?).with_context(|| {
            format!("{} is not a result file like those left in {FOLDER_VARIABLE}", path.display())
        })
    }
}

/// Leaves result files, if the environment asks for them.
#[derive(Clone, Debug)]
pub struct ResultFolder {
    folder: Option<PathBuf>,
}

impl ResultFolder {
    pub fn from_environment() -> Result<Self> {
        let Some(typed) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) else {
            return Ok(Self { folder: None });
        };
        let folder = starting_folder()?.join(typed);
        fs::create_dir_all(&folder).with_context(|| {
            format!("cannot make {}, which {FOLDER_VARIABLE} names", folder.display())
        })?;
        files::check_writable(&folder.join(ENDING))?;
        Ok(Self { folder: Some(folder) })
    }

    /// A result names the functions that hold memory, which takes the program's symbols.
    pub fn prepare(&self, plan: &mut Plan) {
        if self.folder.is_some() {
            plan.name_functions();
        }
    }

    /// No file replaces another, so a retry cannot hide a failure and shards can share a folder.
    pub fn record(&self, result: impl FnOnce() -> CaseResult) -> Result<()> {
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        let result = result();
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let stem: String = result.name.chars().take(100).map(plain).collect();
        let unique = RandomState::new().hash_one(process::id());
        let text = serde_json::to_string_pretty(&result)? + "\n";
        files::write_whole(&folder.join(format!("{stem}.{unique:016x}{ENDING}")), text.as_bytes())
    }
}

/// Cargo starts each test in its own package, which would scatter a workspace's results.
fn starting_folder() -> Result<PathBuf> {
    let here = env::current_dir().context("cannot read the working folder")?;
    let package = env::var_os("CARGO_MANIFEST_DIR").and_then(|path| fs::canonicalize(path).ok());
    let workspace = here.ancestors().find(|folder| folder.join("Cargo.lock").is_file());
    Ok(workspace.filter(|_| package.as_ref() == Some(&here)).unwrap_or(&here).to_owned())
}
