//! `tightfit doctor`: what can run here, and how to mend the rest.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use tightfit_model::{Bytes, Vendor};

use super::{Exit, print};
use crate::device::{DeviceName, Profile, catalogue};
use crate::host::{INSTALL_POCL, host};
use crate::outcome::Verdict;
use crate::plan::{On, Plan, Program, Setting, Streams};
use crate::{run, stage};

const INSTALL_GPU_DRIVER: &str =
    "install the vendor's driver; in a container, pass the card in (docker run --gpus all)";

pub fn execute() -> Result<Exit> {
    let probe = stage::memory_file("probe", tightfit_shims::PROBE)?;
    let probe = stage::path_of(&probe);
    let mut text = String::new();
    let mut works = Vec::new();
    for on in [On::Gpu, On::Cpu, On::Dry] {
        for (api, label) in [("opencl", "OpenCL"), ("cuda", "CUDA")]
            .into_iter()
            .filter(|&(api, _)| (on, api) != (On::Cpu, "cuda"))
        {
            let has_driver = if api == "cuda" {
                on == On::Dry || host().cuda_driver.is_some()
            } else {
                host().opencl_driver(on).is_some()
            };
            let state = match (has_driver, on) {
                (true, _) => try_out(&probe, api, on),
                (false, On::Gpu) => {
                    Err(format!("no GPU with a driver for it: {INSTALL_GPU_DRIVER}"))
                }
                (false, _) => Err(format!("PoCL is not installed: {INSTALL_POCL}")),
            };
            works.extend(state.is_ok().then_some(on));
            writeln!(
                text,
                "{on:<4} {label:<7} {}",
                state.map_or_else(|why| format!("no   {why}"), |()| "yes".into())
            )?;
        }
    }
    let profiles = catalogue::all();
    if works.contains(&On::Gpu) {
        text += &stand_ins(&profiles, largest_card(&probe)?);
    }
    if works.contains(&On::Cpu) {
        text += "\nOn the CPU this host stands in for every device, for OpenCL programs whose buffers fit in its own memory.\n";
    }
    if works.contains(&On::Dry) {
        writeln!(
            text,
            "\nDry, it stands in for all {} devices at full size:\n{}",
            profiles.len(),
            list(profiles.iter())
        )?;
    }
    print(&text)?;
    Ok(if works.is_empty() { Exit::Fail } else { Exit::Pass })
}

/// Runs a small program through the whole product.
fn try_out(probe: &std::path::Path, api: &str, on: On) -> Result<(), String> {
    let attempt = || -> Result<_> {
        let plan = Plan {
            setting: Setting {
                devices: vec![Profile::named(&DeviceName::Catalogue("t4"))?],
                ..Setting::default()
            },
            program: Program { command: vec![probe.into(), api.into()], ..Program::default() },
            timeout: Some(Duration::from_secs(120)),
            streams: Streams::Captured,
            ..Plan::default()
        };
        run::run(&plan, on)
    };
    let finished = attempt().map_err(|error| format!("{error:#}"))?;
    let said = finished.output.first().map(|[_, stderr]| stderr.tail()).unwrap_or_default();
    match finished.outcome.verdict {
        Verdict::Fits => Ok(()),
        verdict => Err(said
            .lines()
            .last()
            .map(str::to_owned)
            .or(finished.outcome.notes.obstacles().next().map(|note| note.text.clone()))
            .unwrap_or(verdict.to_string())),
    }
}

/// The name and memory of the host's largest card, as its own driver gives them.
fn largest_card(probe: &std::path::Path) -> Result<(String, Bytes)> {
    let api = if host().cuda_driver.is_some() { "cuda" } else { "opencl" };
    let output = std::process::Command::new(probe).arg(api).output()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let cards = listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(size, name)| Some((Bytes(size.parse().ok()?), name)));
    let (memory, name) = cards.max().context("the host's driver lists no device")?;
    Ok((name.to_owned(), memory))
}

fn stand_ins(profiles: &[Profile], (name, memory): (String, Bytes)) -> String {
    let (smaller, larger): (Vec<_>, Vec<_>) =
        profiles.iter().partition(|profile| profile.device.memory <= memory);
    let mut text = format!(
        "\nOn its {name} ({memory}) this host stands in for:\n{}\n",
        list(smaller.iter().copied())
    );
    if smaller.iter().any(|profile| profile.device.vendor != Vendor::Nvidia) {
        text += "AMD's and Intel's devices serve OpenCL programs only.\n";
    }
    if !larger.is_empty() {
        text += &format!(
            "These are larger, so a run that fills them is inconclusive; use `--on dry` or `replay`:\n{}\n",
            list(larger.into_iter())
        );
    }
    text
}

fn list<'a>(profiles: impl Iterator<Item = &'a Profile>) -> String {
    let names: Vec<&str> = profiles.map(|profile| profile.device.name.as_str()).collect();
    names.chunks(6).map(|row| format!("  {}", row.join("  "))).collect::<Vec<_>>().join("\n")
}
