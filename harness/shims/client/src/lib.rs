//! What every shim does inside the user's process: run the memory rules, keep the shared ledger
//! and write a journal.
//!
//! A shim keeps one static [`Client`], wraps each hook in [`guard`], and makes its requests through
//! a [`Session`]. The crate is compiled into the shims without Cargo, so it uses `std` alone.

#![deny(clippy::unwrap_used)]

mod allocator;
pub mod device_code;
pub mod fork;
mod journal;
mod ledger;
mod mapping;
pub mod network;
pub mod pages;
mod panics;
pub mod pieces;
pub mod python;
mod run;
mod session;
mod sites;
pub mod sys;
pub mod threads;
pub mod upload;

pub use panics::{guard, record_panics_in};
pub use run::{Run, own_path, run};
pub use session::{Client, Session};
pub use sites::{ApiCall, calling_file, file_holding};

/// Runs as a shim loads, before any thread can be inside it.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        let _errno = sys::KeepErrno::default();
        guard((), || {
            panics::record_for_the_run();
            fork::hold(&sys::LOADED_FILES);
            session::watch_forks();
            python::find();
        });
    }
    on_load
};
