//! Devices as `tightfit devices` shows them.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};

use crate::target::{Basis, SettledDevice};
use crate::text::suggest::fold;

pub fn as_json(settled: &SettledDevice) -> Value {
    let figure = |(key, value): (&str, Value)| {
        let (basis, source) = settled.source(key);
        (key.to_owned(), json!({"value": value, "basis": basis, "source": source}))
    };
    let device = &settled.device;
    json!({
        "name": device.name,
        "api_name": device.api_name,
        "family": settled.spec.family,
        "total_bytes": device.total.0,
        "memory_bytes": device.memory.0,
        "figures": settled.spec.figures().into_iter().map(figure).collect::<serde_json::Map<_, _>>(),
    })
}

pub fn mentions(settled: &SettledDevice, text: &str) -> bool {
    let (device, family) = (&settled.device, settled.spec.family.as_deref().unwrap_or_default());
    device.compute_capability.to_string() == text.trim()
        || !text.trim().parse::<f64>().is_ok_and(|_| text.contains('.'))
            && [&device.name, &device.api_name, family]
                .iter()
                .any(|own| fold(own).contains(&fold(text)))
}

pub fn table(settled_devices: &[SettledDevice]) -> Result<String> {
    let mut text = format!(
        "{:<26}{:<13}{:>11}  {:>4}  {:<6}{:<19}{}\n",
        "name", "family", "memory", "SMs", "arch", "lacks", "driver's name"
    );
    for settled in settled_devices {
        let device = &settled.device;
        let mark = |figure| if settled.source(figure).0 == Basis::Estimated { '*' } else { ' ' };
        let has_cuda = device.compute_capability.major > 0;
        let architecture =
            if has_cuda { device.compute_capability.to_string() } else { "-".into() };
        let switches = [(device.pools, "pools"), (device.managed, "managed"), (device.vmm, "vmm")];
        let lacks: Vec<&str> =
            switches.into_iter().filter(|&(has, _)| !has).map(|(_, name)| name).collect();
        writeln!(
            text,
            "{:<26}{:<13}{:>11}{} {:>4}{} {architecture:<6}{:<19}{}",
            device.name,
            settled.spec.family.as_deref().unwrap_or_default(),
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

pub fn sourced(settled: &SettledDevice) -> Result<String> {
    let mut text = format!("{}\n", settled.device.name);
    for (key, value) in settled.spec.figures() {
        let (basis, source) = settled.source(key);
        let plain = |value: Value| value.as_str().map_or(value.to_string(), str::to_owned);
        writeln!(text, "  {key:<20}{:<24} {:<10} {source}", plain(value), plain(json!(basis)))?;
    }
    Ok(text)
}
