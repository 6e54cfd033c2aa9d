//! What the harness and the programs that it embeds agree on: a run's files and their layouts, the
//! lines that the tools print, and the libraries that stand in for a vendor's.
//!
//! The crate is compiled into the shims without Cargo, so it uses `std` alone.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used)]

pub mod device_code;
pub mod files;
pub mod gauge;
pub mod guard;
pub mod ledger;
pub mod libraries;
pub mod supervisor;
