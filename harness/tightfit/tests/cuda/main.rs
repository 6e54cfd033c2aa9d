//! C programs on the driver API, run under the real binary: dry, and over a stand-in for a GPU.

mod architecture;
mod computed;
mod contexts;
mod docs;
mod harmless;
mod host;
mod identity;
mod kernels;
mod memory;
mod program;
mod rules;
mod runtime;
#[path = "../support/mod.rs"]
mod support;
mod unknown;
mod ways_in;
