//! The flags of the commands that try one program on each of several cards.

use std::collections::HashSet;

use anyhow::Result;
use clap::Args;
use tightfit_model::Bytes;

use super::subject::Subject;
use crate::scenario::Case;
use crate::target::{SettledDevice, catalogue};
use crate::text::size::Size;

#[derive(Args, Clone)]
pub struct Cards {
    #[command(flatten)]
    pub subject: Subject,
    /// Add the devices of these families, as `tightfit devices` lists them
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    family: Vec<String>,
}

impl Cards {
    pub fn are_named(&self) -> bool {
        !self.subject.machine.device.is_empty() || !self.family.is_empty()
    }

    /// In the order given, and each once.
    pub fn devices(&self) -> Result<Vec<SettledDevice>> {
        let flags = &self.subject.machine;
        let named = flags.device.iter().map(SettledDevice::named);
        let mut chosen = named.collect::<Result<Vec<_>>>()?;
        if !self.are_named() {
            chosen = catalogue::all();
        }
        for typed in &self.family {
            chosen.extend(catalogue::family(typed)?);
        }
        let mut devices = Vec::new();
        for settled in chosen {
            let settled = settled.with(flags.changes())?;
            if !devices.contains(&settled) {
                devices.push(settled);
            }
        }
        Ok(devices)
    }

    /// Cases that differ only in their devices are merged into one.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut subject = self.subject.clone();
        (subject.machine.device, subject.machine.held) = (Vec::new(), None);
        if subject.scenario.is_none() {
            // A command needs some device to become a case.
            subject.machine.memory = Some(Size(Bytes::gib(1)));
        }
        let (mut cases, mut seen) = (subject.cases()?, HashSet::new());
        cases.retain(|case| seen.insert(case.plan.programs()));
        Ok(cases)
    }
}
