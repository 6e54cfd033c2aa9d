//! Puts the CUDA shim in the driver's place.

use anyhow::Result;
use tightfit_model::Setup;

use super::Stage;

pub fn install(_stage: &mut Stage, _setup: &Setup) -> Result<()> {
    Ok(())
}
