//! `--ballast`, a check that uses no model: the host's card is really filled, and its own driver
//! refuses.

use std::io::{BufRead, BufReader};
use std::process::Child;

use anyhow::{Context, Result, bail, ensure};
use tightfit_model::{Bytes, Device};
use tightfit_protocol::gauge::Figure;

use crate::host::HostCard;
use crate::host::gauge::{self, Reading, Readings};
use crate::run::Plan;
use crate::target::{DeviceSpec, Target};
use crate::text::size::Size;

/// How far what is left free may be from the target: the last page, and the last few MiB of a card.
const TOLERANCE: Bytes = Bytes::mib(6);

/// Holds the memory until it is dropped, or until this process ends.
pub struct Ballast(Child);

impl Ballast {
    /// Fills the host's card until it has as much free as the plan's device. Also gives the plan to
    /// run meanwhile, which models no limits.
    pub fn fill(plan: &Plan) -> Result<(Self, Plan)> {
        let (target, wanted) = free_on_target(plan)?;
        let card = HostCard::find()?;
        if let Some(why) = card.why_not_to_fill() {
            bail!("--ballast will not fill this card: {why}");
        }
        let host = card.calibrate_gently()?.settled;
        let ballast = Self(hold(wanted, &target.name)?);
        // The outcome's figures then have the host's geometry, as the run does.
        let name = Some(format!("{} with ballast", host.device.name));
        let memory = Some(Size(wanted + host.device.driver_use));
        let devices = vec![host.with(DeviceSpec { name, memory, ..DeviceSpec::default() })?];
        let target = Target { devices, ..Target::default() };
        let mut plan = Plan { target, uncapped: true, ..plan.clone() };
        plan.confine_to(&card);
        Ok((ballast, plan))
    }

    /// Whether the memory was held until now. If not, the program had the whole card.
    pub fn release(mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Ballast {
    /// The next run must find the card empty.
    fn drop(&mut self) {
        // `wait` first closes the holder's input, which makes it exit.
        let _ = self.0.wait();
    }
}

fn free_on_target(plan: &Plan) -> Result<(&Device, Bytes)> {
    let Target { devices, neighbours, .. } = &plan.target;
    let [settled] = devices.as_slice() else {
        bail!("--ballast fills one card, and the run has {}", devices.len());
    };
    let moves = neighbours
        .iter()
        .any(|neighbour| neighbour.arrives.is_some() || neighbour.leaves.is_some());
    ensure!(!moves, "--ballast cannot stand for a neighbour that arrives or leaves");
    ensure!(plan.fault.is_none(), "--ballast refuses nothing itself, so it cannot inject a fault");
    Ok((
        &settled.device,
        settled.device.free(neighbours.iter().map(|neighbour| neighbour.holds.0).sum()),
    ))
}

fn hold(wanted: Bytes, target: &str) -> Result<Child> {
    let mut holder = gauge::start(&["leave", &wanted.0.to_string()])?;
    let mut line = String::new();
    BufReader::new(holder.stdout.as_mut().context("the gauge has no output")?)
        .read_line(&mut line)?;
    match Readings(line).size(Figure::Free) {
        Some(free) if wanted.0.abs_diff(free.0) <= TOLERANCE.0 => Ok(holder),
        free => {
            Reading::from(holder.wait_with_output()?).whole()?;
            let free = free.unwrap_or_default();
            bail!(
                "--ballast can leave {free} free on this card, and {target} has {wanted}; it needs a larger card than the target"
            )
        }
    }
}
