//! `tightfit calibrate`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, say};
use crate::host::{HostCard, lock};
use crate::text::files;

#[derive(Args)]
pub struct Calibrate {
    /// Write the device file there, and not to standard output
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    out: PathBuf,
}

impl Calibrate {
    pub fn execute(self) -> Result<Exit> {
        files::check_writable(&self.out)?;
        let _lock = lock::first_card()?;
        let calibration = HostCard::find()?.calibrate()?;
        files::write_whole(&self.out, calibration.settled.file()?.as_bytes())?;
        for remark in &calibration.remarks {
            say(format_args!("tightfit: {remark}\n"));
        }
        Ok(Exit::Pass)
    }
}
