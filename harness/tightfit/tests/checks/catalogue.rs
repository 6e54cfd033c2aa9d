//! The catalogue against `readings/devices.csv`.

use serde_json::Value;

use crate::read;
use crate::support::{MIB, Project};

/// Each column of the readings, and the catalogue's name for it.
const FIGURES: [(&str, &str); 11] = [
    ("api_name", "api_name"),
    ("total_mib", "total"),
    ("cuda_total_bytes", "memory"),
    ("opencl_global_bytes", "memory"),
    ("opencl_max_alloc_bytes", "largest_buffer"),
    ("sm_count", "sm_count"),
    ("compute_capability", "compute_capability"),
    ("max_threads_per_sm", "threads_per_sm"),
    ("memory_pools", "pools"),
    ("managed_memory", "managed"),
    ("virtual_memory", "vmm"),
];

/// These are from old drivers. The catalogue has the later readings of `measurements.tsv`.
const SUPERSEDED: [(&str, &str); 7] = [
    ("GTX 1070", "total_mib"),
    ("GTX 1080 Ti", "total_mib"),
    ("RTX 2080 Ti", "total_mib"),
    ("RTX 3060", "cuda_total_bytes"),
    ("RTX 3080", "opencl_global_bytes"),
    ("RTX 3080", "opencl_max_alloc_bytes"),
    ("T4", "cuda_total_bytes"),
];

fn bytes(size: &str) -> u64 {
    let (count, unit) = size.split_once(' ').unwrap();
    let steps = ["B", "KiB", "MiB", "GiB"].iter().position(|known| *known == unit).unwrap();
    count.parse::<u64>().unwrap() << (10 * steps)
}

/// A figure of the catalogue, as the readings would write it in this column.
fn as_cell(column: &str, figure: &Value) -> String {
    match figure {
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::String(size) if column.ends_with("_mib") => (bytes(size) / MIB).to_string(),
        Value::String(size) if column.ends_with("_bytes") => bytes(size).to_string(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn has_every_figure_of_the_public_readings() {
    let listed = Project::new().tightfit("devices --json");
    let devices: Vec<Value> = serde_json::from_str(&listed.exits(0).stdout).unwrap();
    let table = read("readings/devices.csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    let (header, rows) = rows.split_first().unwrap();
    assert!(!rows.is_empty());
    for row in rows {
        let agrees = |device: &Value| {
            FIGURES.iter().all(|&(column, key)| {
                let cell = row[header.iter().position(|name| *name == column).unwrap()];
                cell.is_empty()
                    || SUPERSEDED.contains(&(row[0], column))
                    || cell == as_cell(column, &device["figures"][key]["value"])
            })
        };
        assert!(devices.iter().any(agrees), "no card in the catalogue has the figures {row:?}");
    }
}
