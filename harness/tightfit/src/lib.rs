//! Runs an unmodified CUDA or OpenCL program as if on a smaller GPU, and says whether it fits.
//!
//! The library's one job is to turn a folder of scenarios into trials for `cargo test`: see
//! [`Scenarios`]. Everything else is the `tightfit` command.

#![cfg_attr(not(fuzzing), forbid(unsafe_code))]
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "commands use the rest")
)]

// Each folder imports only those above it, and `ci/checks/layers` reads the order from here.
mod text;

mod target;

mod device_code;

mod trace;

mod outcome;

mod judge;

mod render;

mod host;

mod run;

mod scenario;

mod testing;

#[cfg(feature = "cli")]
mod commands;

#[cfg(feature = "cli")]
mod cli;

#[cfg(fuzzing)]
mod fuzz;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::command_line;
pub use testing::trials::Scenarios;
