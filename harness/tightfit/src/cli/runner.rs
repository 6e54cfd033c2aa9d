//! `tightfit runner`: Cargo's target runner, and a container's entry point.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use signal_hook::low_level::emulate_default_handler;

use super::jobs::Jobs;
use super::subject::{GuardFlags, MachineFlags, Subject};
use super::{Exit, say};
use crate::commands::input;
use crate::commands::matrix::{self, Row};
use crate::commands::repeat::Repeater;
use crate::host::interrupt::interrupted;
use crate::host::memory_file;
use crate::outcome::{Outcome, Verdict};
use crate::run::Plan;
use crate::run::origin::{self, Disclosure};
use crate::scenario::{Case, Choice};
use crate::target::{DeviceName, Place, SettledDevice, Target, catalogue};
use crate::testing::results::{CaseResult, ResultFolder, RunResult};
use crate::testing::{TestProcess, handback, matches};
use crate::text::size::Timeout;
use crate::trace::ProcessStatus;

const THREADS_VARIABLE: &str = "RUST_TEST_THREADS";

#[derive(Args)]
pub struct Runner {
    #[command(flatten)]
    machine: MachineFlags,
    /// Judge the program on each of these in turn: names, families or device files
    #[arg(long, value_delimiter = ',', value_name = "LIST", conflicts_with = "device")]
    each_device: Vec<String>,
    /// Where the kernels run [default: gpu, else dry for CUDA and cpu for OpenCL]
    #[arg(long, ignore_case = true)]
    on: Option<Place>,
    /// Stop the program after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// Pass a program that succeeds without what it was refused, as by a fall back to the CPU
    #[arg(long)]
    allow_recovered: bool,
    /// The same for the tests with this name alone, in which `*` stands for any text; repeat it
    #[arg(long, value_name = "TEST")]
    allow_recovered_in: Vec<String>,
    /// Dry, pass a program that fails only after reading the results of a skipped kernel
    #[arg(long)]
    allow_wrong_results: bool,
    #[command(flatten)]
    guard: GuardFlags,
    #[command(flatten)]
    jobs: Jobs,
    /// The case's name for `gate` [default: the test's, else the program's]
    #[arg(long)]
    name: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// What passes, beyond `fits`.
#[derive(Clone, Copy)]
struct Allowances {
    recovery: bool,
    wrong_results: bool,
}

impl Runner {
    pub fn execute(self) -> Result<ExitCode> {
        let process = TestProcess::of(&self.command);
        let name = self.name.clone().unwrap_or(process.name);
        let (mut case, labels, machines) = self.machines()?;
        if process.lists {
            return list(case);
        }
        let names: Vec<String> = labels.iter().map(|label| format!("{name}@{label}")).collect();
        let (allowed, results) = (self.allowed(&name), ResultFolder::from_environment()?);
        results.prepare(&mut case.plan);
        // Tests in threads of one process would share the device, and race for its peak.
        if std::env::var_os(THREADS_VARIABLE).is_none() {
            case.plan.program.env.insert(THREADS_VARIABLE.into(), "1".into());
        }
        let input = if machines.len() > 1 { input::keep()? } else { input::keep_if_ready() };
        case.plan.input_copy = input.as_ref().map(memory_file::path_of);
        case.allows_recovery = allowed.recovery;
        // Each card's run must start from the same files.
        case.plan.discards_writes = machines.len() > 1;
        let offer = handback::Offer::make(&mut case.plan.program)?;
        case.plan.target = machines[matrix::largest_first(&machines)[0]].clone();
        let first = (case.choose())
            .map_err(|reason| anyhow!("{reason}; `tightfit doctor` says what can run here"))
            .and_then(|choice| Ok((case.perform(&choice)?, choice)));
        if offer.was_taken() {
            drop(first);
            return become_program(&self.command);
        }
        let origin = OnceCell::new();
        let record = |position: usize, outcome: &Outcome, trace: &Path| {
            results.record(|| {
                let plan = Plan { target: machines[position].clone(), ..case.plan.clone() };
                let ran = RunResult::new(outcome, trace, &plan).map(|ran| allowed.apply(ran));
                let mut result = CaseResult::ran(&names[position], ran);
                result.source.is_shared = process.is_a_doctest;
                if !process.is_a_doctest {
                    let origin = origin.get_or_init(|| origin::describe(&plan, Disclosure::Digest));
                    result.source.builds = origin.programs.clone();
                    result.source.command =
                        origin.command_digest.clone().filter(|_| !process.is_a_test);
                }
                result
            })
        };
        // Drop the runs, and so remove their folders, before `conclude`, which may end this process
        // by a signal.
        let ended = first.and_then(|(first, choice)| {
            // With no device call, the device has nothing to change.
            if machines.len() == 1 || first.outcome.made_no_device_call() || interrupted() {
                for it in 0..names.len() {
                    record(it, &first.outcome, &first.trace)?;
                }
                if !first.outcome.uses_no_gpu() {
                    say(&first.outcome);
                }
                return Ok(first.outcome);
            }
            let (jobs, mut case) = (self.jobs.for_repeating(&case, &choice), case.clone());
            case.plan.input = input.as_ref().map(memory_file::path_of);
            let repeater = Repeater::new(case, choice, jobs, &());
            let rows = matrix::judge_each(&repeater, &machines, Some(first))?;
            for (it, row) in rows.iter().enumerate() {
                record(it, &row.outcome, row.trace())?;
            }
            allowed.report(&rows)
        });
        match ended {
            Ok(outcome) => Ok(conclude(&outcome, &case, allowed)),
            Err(error) => {
                for name in &names {
                    results.record(|| CaseResult::error(name, &error))?;
                }
                if interrupted() { Ok(Exit::Inconclusive.into()) } else { Err(error) }
            }
        }
    }

    /// The command as a case, and the machines to judge it on, each with the end of its case's name.
    fn machines(&self) -> Result<(Case, Vec<String>, Vec<Target>)> {
        let (mut flags, named) = (self.machine.clone(), self.each_device()?);
        if let Some(first) = named.first() {
            (flags.device, flags.held) = (vec![first.clone()], None);
        }
        let Self { on, timeout, .. } = *self;
        let command = self.command.clone();
        let subject = Subject {
            scenario: None,
            machine: flags,
            on,
            timeout,
            guard: self.guard.clone(),
            allow_recovered: false,
            varied: None,
            command,
        };
        let case = subject.cases()?.remove(0);
        if named.is_empty() {
            let target = case.plan.target.clone();
            return Ok((case, vec![describe(&self.machine)], vec![target]));
        }
        let (mut labels, mut devices) = (Vec::new(), Vec::new());
        for name in named {
            let device = SettledDevice::named(&name)?.with(self.machine.changes())?;
            let label = describe(&MachineFlags { device: vec![name], ..self.machine.clone() });
            match labels.iter().position(|other| *other == label) {
                Some(other) => ensure!(
                    devices[other] == device,
                    "two devices make the case `{label}`; rename a file"
                ),
                None => {
                    labels.push(label);
                    devices.push(device);
                }
            }
        }
        let machines = self.machine.one_for_each(&case.plan.target, &devices)?;
        Ok((case, labels, machines))
    }

    fn each_device(&self) -> Result<Vec<DeviceName>> {
        let mut names = Vec::new();
        for typed in &self.each_device {
            match DeviceName::typed(typed) {
                Ok(name) => names.push(name),
                Err(no_name) => {
                    let family = catalogue::family(typed)
                        .map_err(|no_family| anyhow!("--each-device: {no_name}\n{no_family}"))?;
                    names
                        .extend(family.into_iter().map(|it| DeviceName::Catalogue(it.spec.into())));
                }
            }
        }
        Ok(names)
    }

    fn allowed(&self, name: &str) -> Allowances {
        // A case's name is the test binary's, then the test's.
        let test = name.rsplit(' ').next().unwrap_or(name);
        let last = test.rsplit("::").next().unwrap_or(test);
        let is_named =
            |pattern: &String| [name, test, last].iter().any(|it| matches(pattern.trim(), it));
        Allowances {
            recovery: self.allow_recovered || self.allow_recovered_in.iter().any(is_named),
            wrong_results: self.allow_wrong_results,
        }
    }
}

impl Allowances {
    fn excuses(self, outcome: &Outcome) -> bool {
        self.wrong_results && outcome.fails_only_on_unknown_bytes()
    }

    fn exit(self, outcome: &Outcome) -> Exit {
        if self.excuses(outcome) || outcome.uses_no_gpu() { Exit::Pass } else { outcome.into() }
    }

    fn apply(self, mut ran: RunResult) -> RunResult {
        ran.is_cpu_only = ran.outcome.uses_no_gpu();
        if self.excuses(&ran.outcome) {
            (ran.measured.verdict, ran.measured.partial) = (Verdict::Fits, true);
        }
        ran
    }

    /// Prints every device's row, and in full the outcome that decides the exit code, which it gives.
    fn report(self, rows: &[Row]) -> Result<Outcome> {
        say(matrix::for_terminal(rows, self.wrong_results)?);
        let worst = rows.iter().rev().max_by_key(|row| self.exit(&row.outcome));
        let worst = &worst.context("no device was judged")?.outcome;
        if self.exit(worst) != Exit::Pass {
            say(worst);
        }
        Ok(worst.clone())
    }
}

/// A test binary may need the driver in order to load, or start CUDA before it reads its flags.
fn list(mut case: Case) -> Result<ExitCode> {
    let command = case.plan.program.command.clone();
    // The tests of a `Scenarios` target depend on what this machine has, so it lists them itself.
    let offer = handback::Offer::make(&mut case.plan.program)?;
    let choice = case.choose().unwrap_or(Choice::Live(Place::Dry));
    let status = case.perform(&choice)?.outcome.command;
    match status {
        _ if offer.was_taken() => become_program(&command),
        Some(ProcessStatus::Exited(code)) => Ok(ExitCode::from(code as u8)),
        _ => Ok(Exit::Fail.into()),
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

/// Exits as the program did, unless the program succeeded and the verdict is no pass.
fn conclude(outcome: &Outcome, case: &Case, allowed: Allowances) -> ExitCode {
    if outcome.uses_no_gpu() {
        return Exit::Pass.into();
    }
    if allowed.excuses(outcome) {
        say(
            "tightfit: this pass is partial: --allow-wrong-results lets the program fail after it reads a result, so what would follow was not run, and may not fit\n",
        );
        return Exit::Pass.into();
    } else if outcome.fails_only_on_unknown_bytes() {
        say(
            "tightfit: with --allow-wrong-results, the runner passes such a test and keeps its figures\n",
        );
    } else if let Some(hint) = case.home_hint(outcome) {
        say(format_args!("tightfit: {hint}\n"));
    }
    match (outcome.verdict, outcome.command) {
        (Verdict::Timeout, _) => Exit::Fail.into(),
        (_, Some(ProcessStatus::Exited(code @ 1..))) => ExitCode::from(code as u8),
        (_, Some(ProcessStatus::Killed(signal))) => {
            // A core of the runner's would replace the program's.
            let none = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
            let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
            // The kernel drops the signals that process 1 sends itself.
            if std::process::id() != 1 {
                let _ = emulate_default_handler(signal);
            }
            ExitCode::from(128 + signal as u8)
        }
        _ => Exit::from(outcome).into(),
    }
}
