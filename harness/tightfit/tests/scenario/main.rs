//! Scenario files, through `tightfit run` and `tightfit test`.

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod reading;
mod services;
mod trials;

/// A scenario's first lines: a dry card on which `cl take=600` fits once, and not twice.
const SMALL: &str = "device: {like: t4, memory: 1GiB}\non: dry\n";
