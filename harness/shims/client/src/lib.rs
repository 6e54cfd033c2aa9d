//! What every shim does inside the user's process: run the memory rules, keep the shared ledger
//! and write a journal.
//!
//! A shim keeps one static [`Client`], wraps each hook in [`guard`], and puts requests to the
//! [`Session`]. The crate is compiled into the shims without Cargo, so it uses `std` alone.

#![deny(clippy::unwrap_used)]

pub mod device_code;
mod journal;
mod ledger;
mod mapping;
pub mod network;
pub mod pages;
pub mod python;
mod run;
mod session;
mod sites;
pub mod sys;
pub mod threads;
pub mod upload;

use std::panic::{self, AssertUnwindSafe};

pub use run::{Run, own_path, run};
pub use session::{Client, Session};
pub use sites::{Call, calling_file, file_holding};

/// Runs a hook so that no panic crosses into the program. One that panics gives `fallback`, and
/// the run can no longer pass.
#[inline]
pub fn guard<T>(fallback: T, hook: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(hook)).unwrap_or_else(|_| {
        if let Some(run) = run() {
            run.ledger.mark_incomplete();
        }
        fallback
    })
}
