//! What was live when a run held the most.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use tightfit_model::{Bytes, DeviceIndex, Kind};

use super::by_place;
use super::holdings::{Holding, Holdings};
use crate::judge::peaks::Peaks;
use crate::outcome::Allocation;
use crate::trace::{Playback, call_stack};

/// Names memory in words that survive a rebuild: no address, line number or hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub kind: Kind,
    /// `None` for what no call accounts for: contexts, rounding, a pool's spare memory.
    pub call: Option<String>,
    /// For thread stacks, the kernel whose frame they are sized for.
    pub kernel: Option<String>,
    /// The program's innermost function. Small allocations and stripped programs have none.
    pub function: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub device: DeviceIndex,
    pub label: Label,
    pub count: u64,
    pub bytes: Bytes,
}

/// What was live at each device's peak, largest first. A device's groups add up to its peak.
///
/// A passing run has function names only if its plan asked for `symbols`.
pub fn at_peak(trace: &Path) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for (device, holdings) in (0..).map(DeviceIndex).zip(holdings_at_peak(trace, |_, live| live)?) {
        let mut sums: BTreeMap<Label, (u64, Bytes)> = BTreeMap::new();
        for holding in holdings {
            let (count, bytes) = sums.entry(Label::of(&holding)).or_default();
            (*count, *bytes) = (*count + holding.count, *bytes + holding.bytes);
        }
        let group = |(label, (count, bytes))| Group { device, label, count, bytes };
        groups.extend(sums.into_iter().map(group));
    }
    groups.sort_by_key(|group| Reverse(group.bytes));
    Ok(groups)
}

/// The same by whole call stack, for each device.
pub fn allocations_at_peak(trace: &Path) -> Result<Vec<Vec<Allocation>>> {
    holdings_at_peak(trace, |playback, live| by_place(playback, &live))
}

/// Two passes, since listing what is live at every new high would take quadratic time.
fn holdings_at_peak<T: Clone>(
    trace: &Path,
    sum_up: impl Fn(&Playback, Vec<Holding>) -> Vec<T>,
) -> Result<Vec<Vec<T>>> {
    let mut playback = Playback::open(trace)?;
    let devices = DeviceIndex::all(playback.target.devices.len());
    let mut peaks = Peaks::new(&playback.machine);
    while let Some(step) = playback.step()? {
        peaks.follow(&playback.machine, &step);
    }
    let peaks = peaks.steps();
    let mut holdings = Holdings::new(Playback::open(trace)?);
    let mut found = vec![Vec::new(); peaks.len()];
    for step in 1..=peaks.iter().copied().max().unwrap_or(0) {
        holdings.step()?;
        for device in devices.clone().filter(|device| peaks[device.position()] == step) {
            found[device.position()] = sum_up(&holdings.playback, holdings.live(device, None));
        }
    }
    Ok(found)
}

impl Label {
    fn of(holding: &Holding) -> Self {
        let site = holding.site.as_ref();
        let innermost = site.and_then(|site| call_stack::own_frames(&site.stack).next());
        Self {
            kind: holding.kind,
            call: site.map(|site| site.call.clone()),
            kernel: site.and_then(|site| site.kernel.as_deref()).map(call_stack::kernel_name),
            function: innermost.and_then(call_stack::function).map(Into::into),
        }
    }
}

/// `buffers: cuMemAlloc in prover::commit`, `stacks: cuLaunchKernel(eval_check) in main`.
impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.call.iter().try_for_each(|call| write!(f, ": {call}"))?;
        self.kernel.iter().try_for_each(|kernel| write!(f, "({kernel})"))?;
        self.function.iter().try_for_each(|function| write!(f, " in {function}"))
    }
}
