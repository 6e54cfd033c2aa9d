//! Scenarios: a program, the device to run it as if on, and what must happen.

mod each;
mod expect;
pub(crate) mod file;
mod find;
mod load;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use expect::Expect;
pub use find::{Found, find};
pub use load::load;

use crate::host::host;
use crate::judge;
use crate::render::Pin;
use crate::run::{self, Finished, Plan, Program};
use crate::target::Place;

/// One run that a scenario, or the command line, asks for.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub plan: Plan,
    /// In order of preference. None means a GPU, else the CPU for OpenCL and dry for CUDA.
    pub choices: Vec<Choice>,
    pub built_by: Option<String>,
    pub expect: Expect,
    pub pin: Pin,
    /// The report and the assumptions, to print beside the outcome.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Live(Place),
    Trace(PathBuf),
}

impl Case {
    /// The first choice that this machine can do, or why it can do none.
    pub fn choose(&self) -> Result<Choice, String> {
        let usual = [Place::Gpu, Place::Cpu, Place::Dry].map(Choice::Live);
        let mut reasons = Vec::new();
        for choice in if self.choices.is_empty() { &usual } else { self.choices.as_slice() } {
            let lack = match choice {
                Choice::Live(on) => host().lacks(*on).or_else(|| self.unbuilt()),
                Choice::Trace(_) if self.plan.fault.is_some() => {
                    Some("a fault needs a live run".into())
                }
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

    pub fn mark_traces(&self) {
        for choice in &self.choices {
            if let Choice::Trace(path) = choice {
                crate::text::files::mark_input(path);
            }
        }
    }

    fn unbuilt(&self) -> Option<String> {
        let (built_by, program) = (self.built_by.as_ref()?, &self.plan.program);
        let found = exists(program, &self.plan.program_folders);
        (!found).then(|| format!("{} is not built ({built_by})", program.command[0].display()))
    }

    pub fn perform(&self, choice: &Choice) -> Result<Finished> {
        match choice {
            Choice::Live(Place::Cpu) if self.choices.is_empty() => {
                run::run(&Plan { cuda_runs_dry: true, ..self.plan.clone() }, Place::Cpu)
            }
            Choice::Live(on) => run::run(&self.plan, *on),
            Choice::Trace(path) => {
                let outcome = judge::replay(path, |target| {
                    target.clone_from(&self.plan.target);
                    Ok(())
                })?;
                Ok(Finished::replayed(outcome, path.clone()))
            }
        }
    }
}

fn exists(program: &Program, first: &[PathBuf]) -> bool {
    let name = Path::new(&program.command[0]);
    if name.components().count() > 1 {
        return program.folder.clone().unwrap_or_default().join(name).is_file();
    }
    let path =
        program.env.get("PATH").map(Into::into).or_else(|| env::var_os("PATH")).unwrap_or_default();
    first.iter().cloned().chain(env::split_paths(&path)).any(|folder| folder.join(name).is_file())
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
