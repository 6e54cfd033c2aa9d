//! Puts the NVML shim in its library's place, over the host's on a GPU and over a dry one elsewhere.

use std::os::unix::fs::symlink;

use anyhow::Result;
use tightfit_client::files;
use tightfit_model::{Place, Setup};

use super::Stage;
use crate::host::nvidia_library;

const LIBRARY: &str = "libnvidia-ml.so.1";

/// The name by which the shim depends on what is beneath it.
const BENEATH: &str = "libtightfit-nvml-host.so";

pub fn install(stage: &mut Stage, setup: &Setup) -> Result<()> {
    let folder = stage.path(files::LIBRARIES);
    match (setup.place == Place::Gpu).then(|| nvidia_library(LIBRARY)).flatten() {
        Some(host) => symlink(host, folder.join(BENEATH))?,
        // The machine is to be seen as it is, and it has no NVML.
        None if !setup.enforce => return Ok(()),
        None => drop(stage.write_library(BENEATH, tightfit_shims::DRY_NVML)?),
    }
    stage.write_library(LIBRARY, tightfit_shims::NVML)?;
    symlink(LIBRARY, folder.join("libnvidia-ml.so"))?;
    Ok(())
}
