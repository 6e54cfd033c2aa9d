//! `tightfit runner`: Cargo's target runner, and a container's entry point.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use signal_hook::low_level::emulate_default_handler;

use super::subject::{MachineFlags, Subject};
use super::{Exit, say};
use crate::outcome::{Outcome, Verdict};
use crate::target::Place;
use crate::testing::results::{CaseResult, ResultFolder};
use crate::testing::{TestProcess, handback};
use crate::text::size::Timeout;
use crate::trace::Status;

const THREADS_VARIABLE: &str = "RUST_TEST_THREADS";

#[derive(Args)]
pub struct Runner {
    #[command(flatten)]
    machine: MachineFlags,
    /// Where the kernels run [default: gpu, else cpu]
    #[arg(long, ignore_case = true)]
    on: Option<Place>,
    /// Stop the program after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// Pass a program that was refused memory and still succeeded
    #[arg(long)]
    allow_recovered: bool,
    /// The case's name for `gate` [default: the test's, else the program's]
    #[arg(long)]
    name: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Runner {
    pub fn execute(self) -> Result<ExitCode> {
        let Self { machine, on, timeout, allow_recovered, name, command } = self;
        let process = TestProcess::of(&command);
        let name = format!("{}@{}", name.unwrap_or(process.name), describe(&machine));
        let subject = Subject { scenario: None, machine, on, timeout, command };
        let mut case = subject.cases()?.remove(0);
        if process.lists {
            return become_program(&subject.command);
        }
        let results = ResultFolder::from_environment()?;
        results.prepare(&mut case.plan);
        // Tests in threads of one process would share the device, and race for its peak.
        if std::env::var_os(THREADS_VARIABLE).is_none() {
            case.plan.program.env.insert(THREADS_VARIABLE.into(), "1".into());
        }
        let offer = handback::Offer::make(&mut case.plan.program)?;
        let finished = (case.choose())
            .map_err(|reason| anyhow!("{reason}; `tightfit doctor` says what can run here"))
            .and_then(|choice| case.perform(&choice));
        if offer.was_taken() {
            drop(finished);
            return become_program(&subject.command);
        }
        results.record(|| CaseResult::ran(&name, None, &finished))?;
        // The run's folder goes now, since a signal may end this process.
        let outcome = finished.map(|finished| finished.outcome.clone())?;
        Ok(conclude(&outcome, allow_recovered))
    }
}

fn become_program(command: &[OsString]) -> Result<ExitCode> {
    Err(Command::new(&command[0]).args(&command[1..]).exec())
        .with_context(|| format!("cannot run `{}`", command[0].display()))
}

/// The flags that make the device, so that one test on two devices is two cases.
fn describe(machine: &MachineFlags) -> String {
    let file_name = |device: String| device.rsplit('/').next().unwrap_or_default().to_owned();
    let devices = machine.device.iter().map(|device| file_name(device.to_string()));
    let without = machine.without.iter().filter_map(ValueEnum::to_possible_value);
    let parts: [(&str, Vec<String>); 4] = [
        ("device", devices.collect()),
        ("memory", machine.memory.iter().map(ToString::to_string).collect()),
        ("held", machine.held.iter().map(ToString::to_string).collect()),
        ("without", without.map(|switch| switch.get_name().to_owned()).collect()),
    ];
    let given = parts.iter().filter(|(_, values)| !values.is_empty());
    let parts = given.map(|(key, values)| format!("{key}={}", values.join("+").replace(' ', "")));
    parts.collect::<Vec<_>>().join(",")
}

/// The program's own ending, unless that is a success which the verdict does not bear out.
fn conclude(outcome: &Outcome, allow_recovered: bool) -> ExitCode {
    if outcome.used_no_device() {
        return Exit::Pass.into();
    }
    say(outcome);
    match (outcome.verdict, outcome.command) {
        (Verdict::Timeout, _) => Exit::Fail.into(),
        (_, Some(Status::Exited(code @ 1..))) => ExitCode::from(code as u8),
        (_, Some(Status::Killed(signal))) => {
            // A core of the runner's would replace the program's.
            let none = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
            let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
            // The kernel drops the signals that process 1 sends itself.
            if std::process::id() != 1 {
                let _ = emulate_default_handler(signal);
            }
            ExitCode::from(128 + signal as u8)
        }
        (Verdict::Recovered, _) if !allow_recovered => {
            say("tightfit: a refusal fails the run, unless the runner has --allow-recovered\n");
            Exit::Fail.into()
        }
        (verdict, _) => Exit::from(verdict).into(),
    }
}
