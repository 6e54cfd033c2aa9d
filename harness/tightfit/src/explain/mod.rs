//! From a trace to the cause of its failure.

#![allow(dead_code, unused_imports)]

mod holdings;
mod peak;

pub use peak::{Group, Label, at_peak};
