//! `tightfit doctor`: what can run here, and how to mend the rest.

use std::env;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tightfit_model::{Api, Bytes};
use tightfit_protocol::gauge::NOT_INSTALLED;

use crate::device_code::opencl_compiler;
use crate::host::{host, memory_file};
use crate::judge::INSTALL_POCL;
use crate::outcome::Verdict;
use crate::run::guard::{self, Level};
use crate::run::{self, FinishedRun, Plan, Program, Streams};
use crate::target::{Place, SettledDevice, Target, catalogue};
use crate::trace::Playback;

const INSTALL_GPU_DRIVER: &str =
    "install the vendor's driver; in a container, pass the card in (docker run --gpus all)";

const RUNTIMES: [&str; 3] = ["libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"];

/// The report, and whether anything can run.
pub fn examine() -> Result<(String, bool)> {
    let gauge = memory_file::memory_file("gauge", tightfit_shims::GAUGE)?;
    let gauge = memory_file::hand_down(&gauge)?;
    let mut text = String::new();
    let mut works = Vec::new();
    for on in [Place::Gpu, Place::Cpu, Place::Dry] {
        for (api, label) in [(Api::OpenCl, "OpenCL"), (Api::Cuda, "CUDA")] {
            match try_api(&gauge, api, on) {
                Ok(doubt) => {
                    works.push(on);
                    let answer = doubt.map_or("yes".into(), |why| format!("maybe  {why}"));
                    writeln!(text, "{on:<4} {label:<7} {answer}")?;
                }
                Err(why) => writeln!(text, "{on:<4} {label:<7} no   {why}")?,
            }
        }
    }
    text += &guards(&gauge);
    if host().opencl_driver(Place::Cpu).is_some() && opencl_compiler().is_none() {
        text += "\nThe stack frames of OpenCL kernels are unknown here: apt-get install clang\n";
    }
    if works.contains(&Place::Gpu) {
        text += &stand_ins(largest_card(&gauge)?);
    }
    if works.contains(&Place::Cpu) {
        text += "\nOn the CPU this host stands in for every device, for programs whose buffers fit in its own memory. CUDA kernels need PTX.\n";
    }
    if works.contains(&Place::Dry) {
        text += "\nIn a dry run this host stands in for every device, at full size; `tightfit devices` lists them.\n";
    }
    Ok((text, !works.is_empty()))
}

/// An error says why the API does not work in this place, and `Some` why that is not certain.
fn try_api(gauge: &Path, api: Api, on: Place) -> Result<Option<String>, String> {
    let (has_driver, command) = match api {
        Api::Cuda => (on != Place::Gpu || host().cuda_driver.is_some(), "try-cuda"),
        _ => (host().opencl_driver(on).is_some(), "try-opencl"),
    };
    match (has_driver, on) {
        (true, _) => try_out(vec![gauge.into(), command.into()], on)?,
        (false, Place::Gpu) => {
            return Err(format!("no GPU with a driver for it: {INSTALL_GPU_DRIVER}"));
        }
        (false, _) => return Err(format!("PoCL is not installed: {INSTALL_POCL}")),
    }
    if (api, on) == (Api::Cuda, Place::Gpu) { try_a_runtime(gauge) } else { Ok(None) }
}

/// What keeps a dry run off the user's files, and off the network.
fn guards(gauge: &Path) -> String {
    let files = match guard::level() {
        Level::View => "view      a dry run sees your files, and its writes are thrown away".into(),
        Level::Landlock(why) => format!(
            "Landlock  a dry run's writes are refused outside its private folders and `--keep-writes`; throwing them away instead needs namespaces ({why})"
        ),
        Level::Nothing(why) => format!(
            "none      a dry run or a search needs `--keep-writes /`, and then really writes; there is no Landlock, and no view ({why})"
        ),
    };
    let closes = |finished: FinishedRun| {
        let ending = || -> Result<_> {
            let mut playback = Playback::open(&finished.trace)?;
            while playback.step()?.is_some() {}
            Ok(playback.ending().cloned())
        };
        ending().ok().flatten().is_some_and(|ending| !ending.guard.unmonitored)
    };
    let network = match perform(vec![gauge.into(), "try-cuda".into()], Place::Dry).is_ok_and(closes)
    {
        true => "seccomp   a dry run that has read made-up results cannot reach other machines",
        false => {
            "none      system calls cannot be monitored here, so a dry run can upload made-up results"
        }
    };
    format!("\nguard on files        {files}\nguard on the network  {network}\n")
}

/// NVIDIA's runtimes: in a toolkit that the environment names, where the loader looks, and in the
/// toolkit's usual folder.
fn runtimes() -> Vec<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let named =
        toolkits.flat_map(|toolkit| ["lib64", "lib"].map(|it| Path::new(&toolkit).join(it)));
    let folders = named.chain([PathBuf::new(), "/usr/local/cuda/lib64".into()]);
    let all = folders.flat_map(|folder| RUNTIMES.map(|name| folder.join(name)));
    all.filter(|library| library.parent() == Some(Path::new("")) || library.exists()).collect()
}

/// Most programs use NVIDIA's runtime, which is stricter with a driver than the gauge is. `Some`
/// says why no runtime could be tried.
fn try_a_runtime(gauge: &Path) -> Result<Option<String>, String> {
    let mut why = "no libcudart was found; set CUDA_HOME to a toolkit".to_owned();
    for library in runtimes() {
        let Ok(bare) = Command::new(gauge).arg("try-runtime").arg(&library).output() else {
            continue;
        };
        let (name, said) = (library.display(), String::from_utf8_lossy(&bare.stderr));
        if bare.status.success() {
            let spoofed = try_out(
                vec![gauge.into(), "try-runtime".into(), library.clone().into()],
                Place::Gpu,
            );
            return spoofed.map(|()| None).map_err(|said| {
                format!("{name} works by itself, and not under tightfit: {said}; report this")
            });
        } else if bare.status.code() != Some(NOT_INSTALLED.into()) {
            why = format!("{name} fails even without tightfit ({}) {}", bare.status, said.trim());
        }
    }
    Ok(Some(format!(
        "the driver works, but a program on the CUDA runtime could not be tried: {why}"
    )))
}

/// Runs a small program through the whole product.
fn perform(command: Vec<OsString>, on: Place) -> Result<FinishedRun> {
    // Our own gauge harms no file, so it can run where there is no guard.
    let has_no_guard = matches!(guard::level(), Level::Nothing(_));
    let plan = Plan {
        target: Target {
            devices: vec![SettledDevice::named(&"t4".parse().map_err(anyhow::Error::msg)?)?],
            ..Target::default()
        },
        program: Program { command, ..Program::default() },
        timeout: Some(Duration::from_secs(120)),
        streams: Streams::Captured,
        kept_writes: if has_no_guard { vec!["/".into()] } else { Vec::new() },
        ..Plan::default()
    };
    run::run(&plan, on)
}

fn try_out(command: Vec<OsString>, on: Place) -> Result<(), String> {
    let finished = perform(command, on).map_err(|error| format!("{error:#}"))?;
    let said = finished.output.first().map(|[_, stderr]| stderr.tail()).unwrap_or_default();
    match finished.outcome.verdict {
        Verdict::Fits => Ok(()),
        // The gauge only lists the devices.
        _ if finished.outcome.left_the_device_unused()
            && finished.outcome.notes.obstacles().count() == 1 =>
        {
            Ok(())
        }
        verdict => Err(said
            .lines()
            .last()
            .map(str::to_owned)
            .or(finished.outcome.notes.obstacles().next().map(|note| note.text.clone()))
            .unwrap_or(verdict.to_string())),
    }
}

/// The name and memory of the host's largest card, as its own driver gives them.
fn largest_card(gauge: &Path) -> Result<(String, Bytes)> {
    let api = if host().cuda_driver.is_some() { "try-cuda" } else { "try-opencl" };
    let output = Command::new(gauge).arg(api).output()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let cards = listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(size, name)| Some((Bytes(size.parse().ok()?), name)));
    let (memory, name) = cards.max().context("the host's driver lists no device")?;
    Ok((name.to_owned(), memory))
}

fn stand_ins((name, memory): (String, Bytes)) -> String {
    let all = catalogue::all();
    let count = all.iter().filter(|settled| settled.device.memory <= memory).count();
    format!(
        "\nOn its {name} ({memory}) this host stands in for {count} of the {} listed devices. A run \
        that fills a larger one is inconclusive; use `--on dry` or `replay`.\n",
        all.len()
    )
}
