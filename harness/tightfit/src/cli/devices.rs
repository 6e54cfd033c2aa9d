//! `tightfit devices`.

use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{Exit, print};
use crate::device::{Basis, DeviceName, Profile, catalogue};

#[derive(Args)]
pub struct Devices {
    /// Show every figure of these devices, with its source
    #[arg(value_name = "NAME|FILE")]
    names: Vec<DeviceName>,
    /// Print every figure and its source as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn execute(self) -> Result<Exit> {
        let named = self.names.iter().map(Profile::named);
        let profiles =
            if self.names.is_empty() { catalogue::all() } else { named.collect::<Result<_>>()? };
        let text = if self.json {
            format!("{:#}\n", profiles.iter().map(as_json).collect::<Value>())
        } else if self.names.is_empty() {
            table(&profiles)?
        } else {
            profiles.iter().map(sourced).collect::<Result<Vec<_>>>()?.join("\n")
        };
        print(&text)
    }
}

fn as_json(profile: &Profile) -> Value {
    let figure = |(key, value): (&str, Value)| {
        let (basis, source) = profile.source(key);
        (key.to_owned(), json!({"value": value, "basis": basis, "source": source}))
    };
    let device = &profile.device;
    json!({
        "name": device.name,
        "api_name": device.api_name,
        "family": profile.spec.family,
        "total_bytes": device.total.0,
        "memory_bytes": device.memory.0,
        "figures": profile.spec.figures().into_iter().map(figure).collect::<serde_json::Map<_, _>>(),
    })
}

fn table(profiles: &[Profile]) -> Result<String> {
    let mut text = format!(
        "{:<22}{:<12}{:>11}  {:>4}  {:<6}{:<19}{}\n",
        "name", "family", "memory", "SMs", "arch", "lacks", "driver's name"
    );
    for profile in profiles {
        let device = &profile.device;
        let mark = |figure| if profile.source(figure).0 == Basis::Estimated { '*' } else { ' ' };
        let has_cuda = device.compute_capability.major > 0;
        let architecture =
            if has_cuda { device.compute_capability.to_string() } else { "-".into() };
        let switches = [(device.pools, "pools"), (device.managed, "managed"), (device.vmm, "vmm")];
        let lacks: Vec<&str> =
            switches.into_iter().filter(|&(has, _)| !has).map(|(_, name)| name).collect();
        writeln!(
            text,
            "{:<22}{:<12}{:>11}{} {:>4}{} {architecture:<6}{:<19}{}",
            device.name,
            profile.spec.family.as_deref().unwrap_or_default(),
            device.memory,
            mark("memory"),
            device.sm_count,
            mark("sm_count"),
            if has_cuda { lacks.join(",") } else { "CUDA".into() },
            device.api_name,
        )?;
    }
    Ok(
        text + "\n* estimated. Memory is what CUDA and OpenCL report. `tightfit devices NAME` gives every figure's source.\n"
    )
}

fn sourced(profile: &Profile) -> Result<String> {
    let mut text = format!("{}\n", profile.device.name);
    for (key, value) in profile.spec.figures() {
        let (basis, source) = profile.source(key);
        let plain = |value: Value| value.as_str().map_or(value.to_string(), str::to_owned);
        writeln!(text, "  {key:<20}{:<24} {:<10} {source}", plain(value), plain(json!(basis)))?;
    }
    Ok(text)
}
