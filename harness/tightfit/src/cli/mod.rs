//! The command line: a thin layer over the library.

mod calibrate;
mod cards;
mod devices;
mod exit;
mod explain;
mod fit;
mod gate;
mod jobs;
mod largest;
mod matrix;
mod new;
mod outputs;
mod progress;
mod record;
mod replay;
mod run;
mod runner;
mod search;
mod static_runtime;
mod subject;
mod sweep;
mod test;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use exit::Exit;
use serde::Serialize;

use crate::commands::doctor;
use crate::scenario;
use crate::text::{files, quote};

/// Runs an unmodified CUDA or OpenCL program as if on a smaller GPU, and says whether it fits.
#[derive(Parser)]
#[command(name = "tightfit", version, after_help = EXIT_CODES)]
struct Invocation {
    #[command(subcommand)]
    command: Command,
    /// Say each step that tightfit takes, on standard error
    #[arg(long, global = true)]
    verbose: bool,
}

const EXIT_CODES: &str =
    "Exit codes: 0 a pass, 1 a failure, 125 inconclusive, 2 bad usage or input.";

#[derive(Subcommand)]
enum Command {
    /// Run a command, or a scenario, as if on a device
    Run(run::RunFlags),
    /// Run scenarios as tests, against their snapshots
    Test(test::Test),
    /// Replay a recorded trace's requests on another device
    Replay(replay::Replay),
    /// Say why a recorded run failed, or what held the memory at its peak
    Explain(explain::Explain),
    /// Run a command on this machine's card as it is, and keep what a bug report needs
    Record(record::Record),
    /// Measure this machine's card, and write its device file
    Calibrate(calibrate::Calibrate),
    /// Write a scenario from a pasted listing or report, or for this machine
    New(new::New),
    /// Find the smallest memory in which a program succeeds on the device
    Fit(fit::FitFlags),
    /// Give a program's verdict and headroom on many devices
    Matrix(matrix::Matrix),
    /// Find the largest size, batch or other number that each card takes
    Largest(largest::LargestFlags),
    /// Refuse each allocation and launch in turn, and group what the program does
    Sweep(sweep::SweepFlags),
    /// Compare scenarios, or tests' results, with a committed baseline
    Gate(gate::Gate),
    /// Run a program as if on a device, as Cargo's target runner or a container's entry point
    Runner(runner::Runner),
    /// Print a folder with a libcudart_static.a that lets a stripped program run with no GPU
    StaticRuntime(static_runtime::StaticRuntime),
    /// List the catalogue
    Devices(devices::Devices),
    /// Say what can run on this machine, and how to mend the rest
    Doctor,
    /// Print the JSON schema of scenario files
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn command_line() -> ExitCode {
    let matches = Invocation::command().try_get_matches().unwrap_or_else(|error| {
        outputs::remove_stale_if_only_a_device_is_unknown(Invocation::command());
        error.exit()
    });
    let line = Invocation::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if line.verbose {
        crate::text::log::start();
    }
    let exit = match line.command {
        Command::Test(test) => return conclude(test.execute()),
        Command::Runner(runner) => return conclude(runner.execute()),
        Command::Gate(gate) => gate.execute(),
        Command::Run(run) => run.execute(),
        Command::Replay(replay) => replay.execute(),
        Command::Explain(explain) => explain.execute(),
        Command::Record(record) => record.execute(),
        Command::Calibrate(calibrate) => calibrate.execute(),
        Command::New(new) => new.execute(),
        Command::Fit(fit) => fit.execute(),
        Command::Matrix(matrix) => matrix.execute(),
        Command::Largest(largest) => largest.execute(),
        Command::Sweep(sweep) => sweep.execute(),
        Command::Devices(devices) => devices.execute(),
        Command::StaticRuntime(archive) => archive.execute(),
        Command::Doctor => doctor::examine().and_then(|(report, works)| {
            print(&report).map(|pass| if works { pass } else { Exit::Fail })
        }),
        Command::Schema => print(&scenario::schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Invocation::command(), "tightfit", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    };
    if exit.is_err() {
        outputs::remove_stale(&matches);
    }
    conclude(exit.map(Into::into))
}

fn conclude(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        say(format_args!("error: {error:#}\n"));
        Exit::BadInput.into()
    })
}

/// To standard error, which leaves standard output to the program. A closed stream is no failure.
fn say(text: impl Display) {
    let _ = io::stderr().write_all(quote::inert(&text.to_string()).as_bytes());
}

fn report(text: &str) -> Result<Exit> {
    print(&quote::inert(text))
}

/// A command's whole result. A reader that stops early, like `head`, is no failure.
fn print(text: &str) -> Result<Exit> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Pass),
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::write_whole(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}
