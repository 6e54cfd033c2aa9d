//! A pass is earned: each way in which a program could once pass without fitting, or fail for our sake.

mod agreement;
mod cuda_limits;
mod endings;
mod inputs;
mod opencl_limits;
mod probes;
#[path = "../support/mod.rs"]
mod support;

use support::{Project, Ran, build_c};

/// A project that can run `limits`.
fn project() -> Project {
    build_c("limits", &["-ldl"]);
    Project::new()
}

fn dry(device: &str, command: &str) -> Ran {
    project().run(&format!("--on dry --device {device} -- {command}"))
}
