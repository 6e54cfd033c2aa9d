//! Puts the NVML shim in its library's place, over the host's on a GPU and over a dry one elsewhere.

use std::os::unix::fs::symlink;

use anyhow::Result;
use tightfit_model::Setup;
use tightfit_protocol::libraries::{NVML, NVML_DRIVER};

use super::Stage;

pub fn install(stage: &mut Stage, setup: &Setup) -> Result<()> {
    match &stage.gpu.nvml {
        Some(host) => symlink(host, stage.path_for(&NVML_DRIVER))?,
        // The machine is to be seen as it is, and it has no NVML.
        None if !setup.enforce => return Ok(()),
        None => drop(stage.add(&NVML_DRIVER)?),
    }
    Ok(symlink(NVML.soname, stage.add(&NVML)?.with_extension(""))?)
}
