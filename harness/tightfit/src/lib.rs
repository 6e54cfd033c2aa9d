//! Runs an unmodified CUDA or OpenCL program as if on a smaller GPU, and says whether it fits.
//!
//! The library's one job is to turn a folder of scenarios into trials for `cargo test`: see
//! [`Scenarios`]. Everything else is the `tightfit` command.

#![cfg_attr(not(fuzzing), forbid(unsafe_code))]

mod card;
mod cli;
mod device;
mod device_code;
mod explain;
mod files;
#[cfg(fuzzing)]
mod fuzz;
mod gate;
mod host;
mod listing;
mod outcome;
mod plan;
mod quote;
mod run;
mod runner;
mod scenario;
mod search;
mod size;
mod stage;
mod suggest;
mod trace;
mod trials;
mod yaml;

#[doc(hidden)]
pub use cli::command_line;
pub use trials::Scenarios;
