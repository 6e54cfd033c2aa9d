//! A pass is earned: each way in which a program could once pass without fitting, or fail for our sake.

mod agreement;
mod cuda_limits;
mod endings;
mod fillers;
mod inputs;
mod opencl_limits;
mod probes;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
mod threads;

use support::{Project, Ran, build_c};

/// A project that can run `limits` and `results`.
fn project() -> Project {
    build_c("limits", &["-ldl"]);
    build_c("results", &["-ldl"]);
    Project::new()
}

fn dry(device: &str, command: &str) -> Ran {
    project().run(&format!("--on dry --device {device} -- {command}"))
}
