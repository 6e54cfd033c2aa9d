//! Scenarios: a program, the device to run it as if on, and what must happen.

mod each;
mod expect;
pub(crate) mod file;
mod find;
mod load;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use each::fill;
pub use expect::Expect;
pub use find::{FoundScenario, find};
pub use load::{load, load_with};

use crate::host::host;
use crate::judge;
use crate::outcome::note::NoteCode;
use crate::outcome::{Outcome, RanOn, Verdict};
use crate::render::Pin;
use crate::run::guard::{self, Level};
use crate::run::origin::{self, Freshness};
use crate::run::{self, FinishedRun, Plan};

use crate::target::Place;
use crate::trace::Playback;

/// One run that a scenario, or the command line, asks for.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    /// The scenario's, as it was named.
    pub file: Option<PathBuf>,
    pub plan: Plan,
    /// In order of preference. None means a GPU, else the CPU for OpenCL and dry for CUDA.
    pub choices: Vec<Choice>,
    /// Why its trace cannot be its own, where cases that run different commands name the same one.
    pub shared_trace: Option<String>,
    pub built_by: Option<String>,
    pub expect: Expect,
    /// The user accepts a recovery that leaves out work, whatever the scenario expects.
    pub allows_recovery: bool,
    pub pin: Pin,
    /// The report and the assumptions, to print beside the outcome.
    pub background: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Live(Place),
    Trace(PathBuf),
}

impl Case {
    /// The first choice that this machine can do, or why it can do none.
    pub fn choose(&self) -> Result<Choice, String> {
        // Unasked, the CPU runs only OpenCL's kernels, and CUDA runs dry beside it.
        let has_pocl = host().opencl_driver(Place::Cpu).is_some();
        let usual = [Place::Gpu, if has_pocl { Place::Cpu } else { Place::Dry }].map(Choice::Live);
        let mut reasons = Vec::new();
        for choice in if self.choices.is_empty() { &usual } else { self.choices.as_slice() } {
            let lack = match choice {
                Choice::Live(Place::Cpu) if !has_pocl && origin::uses_opencl_alone(&self.plan) => {
                    Some(format!("PoCL is not installed ({})", crate::judge::INSTALL_POCL))
                }
                Choice::Live(on) => host().lacks(*on).or_else(|| self.unbuilt()),
                Choice::Trace(_) if self.plan.fault.is_some() => {
                    Some("a fault needs a live run".into())
                }
                Choice::Trace(_) if self.shared_trace.is_some() => self.shared_trace.clone(),
                Choice::Trace(path) => (!path.exists()).then(|| {
                    format!(
                        "{} has not been recorded",
                        path.file_name().unwrap_or_default().display()
                    )
                }),
            };
            match lack {
                None => return Ok(choice.clone()),
                Some(reason) => reasons.push(reason),
            }
        }
        reasons.dedup();
        Err(reasons.join(", and "))
    }

    pub fn trace(&self) -> Option<&Path> {
        self.choices.iter().find_map(|choice| match choice {
            Choice::Trace(path) => Some(path.as_path()),
            Choice::Live(_) => None,
        })
    }

    /// Whether the trace that is replayed still speaks for the program, in whole sentences.
    pub fn freshness(&self, choice: &Choice) -> Freshness {
        let Choice::Trace(path) = choice else { return Freshness::Fresh };
        let (origin, user) = Playback::open(path).map_or((None, None), |mut playback| {
            while playback.members.is_empty() && matches!(playback.step(), Ok(Some(_))) {}
            (playback.header.origin, playback.members.into_values().next().map(|it| it.program))
        });
        let name = path.file_name().unwrap_or_default().display();
        let file = self.file.clone().unwrap_or_default().display().to_string();
        let again =
            format!("record it again with `tightfit run {} --record`", shell_words::quote(&file));
        let prefers_live = self.choices.first() != Some(choice);
        match origin::freshness(origin.as_ref(), user.as_deref(), &self.plan) {
            Freshness::Unknown(_) if let Some(why) = self.unbuilt().filter(|_| prefers_live) => {
                Freshness::Unbuilt(format!(
                    "{why}, so {name} was replayed, and may be of another build"
                ))
            }
            Freshness::Unknown(why) => {
                Freshness::Unknown(format!("{name} may be of another build: {why}"))
            }
            Freshness::Stale(what) => {
                Freshness::Stale(format!("{name} was recorded from {what}; {again}"))
            }
            other => other,
        }
    }

    /// For a failure that the private home folder may explain.
    pub fn home_hint(&self, outcome: &Outcome) -> Option<&'static str> {
        let has_a_view = (outcome.ran_on == RanOn::Dry || self.choices.is_empty())
            && matches!(guard::level(), Level::View);
        let is_private = matches!(outcome.ran_on, RanOn::Cpu | RanOn::Dry)
            && !self.plan.keeps_home
            && !has_a_view;
        let is_unexplained = outcome.refusal.is_none()
            && matches!(outcome.verdict, Verdict::Failed | Verdict::Inconclusive)
            && outcome.command.is_some_and(|status| status.is_failure())
            && !outcome.notes.has(NoteCode::SkippedResults)
            && outcome.notes.obstacles().all(|note| note.code == NoteCode::NoDeviceCall);
        (is_private && is_unexplained && !self.plan.program.env.contains_key("HOME")).then_some(
            "the program had a private HOME, without your caches; if it needs them, add --keep-home, or `keep_home: true` to its scenario",
        )
    }

    /// Keeps our outputs from replacing the files that its commands name.
    pub fn mark_inputs(&self) {
        for service in &self.plan.services {
            service.program.mark_inputs();
        }
        self.plan.program.mark_inputs();
    }

    pub fn mark_traces(&self) {
        for choice in &self.choices {
            if let Choice::Trace(path) = choice {
                crate::text::files::mark_input(path);
            }
        }
    }

    fn unbuilt(&self) -> Option<String> {
        let (built_by, program) = (self.built_by.as_ref()?, &self.plan.program);
        let found =
            origin::locate(program.command[0].as_ref(), program, &self.plan.program_folders);
        found
            .is_none()
            .then(|| format!("{} is not built ({built_by})", program.command[0].display()))
    }

    pub fn perform(&self, choice: &Choice) -> Result<FinishedRun> {
        let mut finished = self.obtain(choice)?;
        self.amend(&mut finished.outcome, &self.freshness(choice));
        Ok(finished)
    }

    /// Applies what a trace does not know: whether it is still fresh, and what the user accepts.
    pub fn amend(&self, outcome: &mut Outcome, freshness: &Freshness) {
        match freshness {
            Freshness::Stale(why) => outcome.mark_stale(why),
            Freshness::Unbuilt(why) => outcome.notes.add(NoteCode::Uncertain, why),
            Freshness::Fresh | Freshness::Unknown(_) => {}
        }
        if self.allows_recovery || self.expect.verdict == Some(Verdict::Recovered) {
            outcome.allow_recovery();
        }
    }

    fn obtain(&self, choice: &Choice) -> Result<FinishedRun> {
        match choice {
            Choice::Live(Place::Cpu)
                if self.choices.is_empty() && !guard::must_run_for_real(&self.plan) =>
            {
                run::run(&Plan { cuda_runs_dry: true, ..self.plan.clone() }, Place::Cpu)
            }
            Choice::Live(on) => run::run(&self.plan, *on),
            Choice::Trace(path) => {
                let outcome = judge::replay(path, Some(&self.plan.target))?;
                Ok(FinishedRun::replayed(outcome, path.clone()))
            }
        }
    }
}

/// The folders where Cargo puts the binaries and examples that it built with this executable.
fn own_folders() -> Vec<PathBuf> {
    let executable = env::current_exe().unwrap_or_default();
    let profile =
        executable.ancestors().skip(1).take(2).find(|folder| folder.join("deps").is_dir());
    profile.map(|folder| vec![folder.to_owned(), folder.join("examples")]).unwrap_or_default()
}

/// The JSON schema of a scenario file.
pub fn schema() -> String {
    let schema = schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<file::ScenarioFile>();
    format!("{:#}\n", schema.to_value())
}
