//! The machine's own NVIDIA card, as it really is: the first that CUDA shows.

use std::env;

use anyhow::{Result, bail};
use tightfit_model::Bytes;
use tightfit_protocol::gauge::Figure;

use super::gauge::{self, Readings};
use super::host;

/// NVML shows a few MiB as used on a card that has no process.
const IDLE_USE: Bytes = Bytes::mib(64);

pub struct HostCard(pub(super) Readings);

impl HostCard {
    /// Describes the card without taking any of its memory.
    pub fn find() -> Result<Self> {
        if host().cuda_driver.is_none() {
            bail!("this machine has no NVIDIA card; `tightfit doctor` says what can run here");
        }
        gauge::read("describe")?.whole().map(Self)
    }

    /// What other programs hold, if NVML reports it.
    pub fn held(&self) -> Option<Bytes> {
        self.0.size(Figure::Used)
    }

    /// Filling a card takes its memory from everyone else, so only an idle one may be filled.
    pub fn why_not_to_fill(&self) -> Option<String> {
        match (self.0.number(Figure::Processes), self.held()) {
            _ if self.0.is(Figure::Integrated) => Some("it shares its memory with the CPU".into()),
            (Some(count @ 1..), _) => Some(format!(
                "it is in use by {count} other process{}",
                if count == 1 { "" } else { "es" }
            )),
            // In a container, NVML lists no process from outside.
            (_, Some(held)) if held > IDLE_USE => Some(format!("other programs hold {held} of it")),
            (Some(0), Some(_)) => None,
            _ => Some("NVML does not say whether other programs are using it".into()),
        }
    }

    /// On a machine with several cards, the `CUDA_VISIBLE_DEVICES` that shows only this one.
    pub fn alone(&self) -> Option<String> {
        let visible = env::var("CUDA_VISIBLE_DEVICES").unwrap_or_else(|_| "0".into());
        let first = visible.split(',').next().map(str::to_owned);
        first.filter(|_| self.0.number(Figure::Cards) > Some(1))
    }
}
