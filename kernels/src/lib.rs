//! What the programs share. Empty unless the `workloads` feature is on.
#![cfg(feature = "workloads")]

pub mod cuda;
pub mod job;
pub mod upstream_log;
