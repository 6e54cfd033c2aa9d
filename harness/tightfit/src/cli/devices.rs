//! `tightfit devices`.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{Exit, print};
use crate::commands::devices::{as_json, sourced, table};
use crate::target::{DeviceName, SettledDevice, catalogue};

#[derive(Args)]
pub struct Devices {
    /// Show every figure of these devices, with its source
    #[arg(value_name = "NAME|FILE")]
    names: Vec<DeviceName>,
    /// Print every figure and its source as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn execute(self) -> Result<Exit> {
        let named = self.names.iter().map(SettledDevice::named);
        let settled_devices =
            if self.names.is_empty() { catalogue::all() } else { named.collect::<Result<_>>()? };
        let text = if self.json {
            format!("{:#}\n", settled_devices.iter().map(as_json).collect::<Value>())
        } else if self.names.is_empty() {
            table(&settled_devices)?
        } else {
            settled_devices.iter().map(sourced).collect::<Result<Vec<_>>>()?.join("\n")
        };
        if self.json { print(&text) } else { super::report(&text) }
    }
}
