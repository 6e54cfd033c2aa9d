//! Cargo and libtest: scenarios as tests, and what tests leave for the gate.

pub mod conditions;
pub mod handback;
pub mod measure;
mod name;
pub mod results;
mod snapshot_file;
pub mod trials;

pub use name::{TAKE_A_VALUE, TestProcess, matches};
