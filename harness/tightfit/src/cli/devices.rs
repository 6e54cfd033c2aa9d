//! `tightfit devices`.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{Exit, print};
use crate::commands::devices::{as_json, mentions, sourced, table};
use crate::target::{DeviceName, SettledDevice, catalogue};

#[derive(Args)]
pub struct Devices {
    /// Show every figure of these devices, with its source
    #[arg(value_name = "NAME|FILE")]
    names: Vec<DeviceName>,
    /// List only these families
    #[arg(long, value_delimiter = ',', value_name = "LIST", conflicts_with = "names")]
    family: Vec<String>,
    /// List only the devices whose name, family or compute capability has this text
    #[arg(long, value_name = "TEXT", conflicts_with = "names")]
    filter: Option<String>,
    /// Print every figure and its source as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn execute(self) -> Result<Exit> {
        let named = self.names.iter().map(SettledDevice::named);
        let settled_devices =
            if self.names.is_empty() { self.listed()? } else { named.collect::<Result<_>>()? };
        let text = if self.json {
            format!("{:#}\n", settled_devices.iter().map(as_json).collect::<Value>())
        } else if self.names.is_empty() {
            table(&settled_devices)?
        } else {
            settled_devices.iter().map(sourced).collect::<Result<Vec<_>>>()?.join("\n")
        };
        if self.json { print(&text) } else { super::report(&text) }
    }

    fn listed(&self) -> Result<Vec<SettledDevice>> {
        let families = self.family.iter().map(|family| catalogue::family(family));
        let mut listed = families.collect::<Result<Vec<_>>>()?.concat();
        if self.family.is_empty() {
            listed = catalogue::all();
        }
        if let Some(text) = &self.filter {
            listed.retain(|settled| mentions(settled, text));
            anyhow::ensure!(!listed.is_empty(), "no listed device matches `{text}`");
        }
        Ok(listed)
    }
}
