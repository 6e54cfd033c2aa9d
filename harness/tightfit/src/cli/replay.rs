//! `tightfit replay`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::subject::MachineFlags;
use super::{Exit, say, write_json};
use crate::judge;
use crate::text::files;
use crate::trace::Playback;

#[derive(Args)]
pub struct Replay {
    /// A trace from `run --trace` or `record`
    trace: PathBuf,
    #[command(flatten)]
    machine: MachineFlags,
    /// Pass a program that succeeds without what it was refused, as by a fall back to the CPU
    #[arg(long)]
    allow_recovered: bool,
    /// Write the outcome there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Replay {
    pub fn execute(mut self) -> Result<Exit> {
        let mut target = Playback::open(&self.trace)?.target;
        // One name stands for each of the recording's devices.
        if let [only] = self.machine.device.as_slice() {
            self.machine.device = vec![only.clone(); target.devices.len()];
        }
        self.machine.apply(&mut target)?;
        let mut outcome = judge::replay(&self.trace, Some(&target))?;
        if self.allow_recovered {
            outcome.allow_recovery();
        }
        files::mark_input(&self.trace);
        files::check_outputs([&self.json])?;
        say(&outcome);
        if let Some(path) = &self.json {
            write_json(path, &outcome)?;
        }
        Ok(Exit::from(&outcome))
    }
}
