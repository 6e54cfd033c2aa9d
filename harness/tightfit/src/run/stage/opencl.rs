//! Makes the OpenCL shim the only vendor driver that an ICD loader can find.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use tightfit_model::{Place, Setup};
use tightfit_protocol::libraries::OPENCL;

use super::Stage;

pub fn install(stage: &mut Stage, setup: &Setup) -> Result<()> {
    let shim = stage.add(&OPENCL)?;
    let vendors = stage.make_folder("vendors")?;
    fs::write(vendors.join("tightfit.icd"), [shim.as_os_str().as_bytes(), b"\n"].concat())?;
    // NVIDIA's loader appends the file's name with no slash between.
    stage.set("OCL_ICD_VENDORS", vendors.join(""));
    // Not just emptied: newer ocl-icd loaders overrun a buffer on an empty list.
    stage.unset("OCL_ICD_FILENAMES");
    if setup.place != Place::Gpu {
        stage.set("POCL_DEVICES", vec!["pthread"; setup.target.devices.len()].join(" "));
    }
    Ok(())
}
