//! What the Filecoin programs share. Empty unless the `workloads` feature is on.
#![cfg(feature = "workloads")]

pub mod job;
pub mod upstream_log;
