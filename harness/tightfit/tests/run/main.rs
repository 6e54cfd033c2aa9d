//! `tightfit run`: verdicts, processes that misbehave, and machines that do.

#[path = "../support/mod.rs"]
mod support;

mod devices;
mod ending;
mod machine;
mod sharing;
mod verdicts;
