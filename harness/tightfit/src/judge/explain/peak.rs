//! What was live when a run held the most.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use tightfit_model::{Answer, Bytes, DeviceIndex, Event, Kind};

use super::holdings::{Holding, Holdings};
use super::{Thinning, by_site};
use crate::judge::peaks::Peaks;
use crate::outcome::Allocation;
use crate::target::Target;
use crate::trace::{Playback, call_stack};

/// Enough to tell apart the functions that allocate through one helper.
const MOST_CALLERS: usize = 3;
const MOST_STEPS: usize = 32;

/// Names memory in words that survive a rebuild: no address, line number or hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub kind: Kind,
    /// `None` for what no call accounts for: contexts, rounding, a pool's spare memory.
    pub call: Option<String>,
    /// For thread stacks, the kernel whose frame they are sized for.
    pub kernel: Option<String>,
    /// The program's innermost function. A stripped program has none.
    pub function: Option<String>,
}

/// What one call site held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub label: Label,
    /// The innermost callers, with their files and lines.
    pub callers: Vec<String>,
    pub bytes: Bytes,
}

/// One device's memory over a run.
#[derive(Default)]
pub struct Profile {
    /// What was live at the peak, largest first. They add up to it.
    pub groups: Vec<Group>,
    /// What was live when the program's own allocations peaked, if that was at another time. It is
    /// so when a pool keeps memory that the program has freed.
    pub live_groups: Vec<Group>,
    /// The memory held over the run, as the highest value of each stretch.
    pub steps: Thinning<Bytes>,
    last: Bytes,
}

/// For each device of the recording's machine, or of the one that it is replayed `on`.
///
/// A passing run has function names only if its plan asked for `symbols`.
pub fn at_peak(trace: &Path, on: Option<&Target>) -> Result<Vec<Profile>> {
    let group = |_: &Playback, live: Vec<Holding>| {
        let mut sums: BTreeMap<_, Bytes> = BTreeMap::new();
        for holding in live {
            let callers = holding
                .site
                .iter()
                .flat_map(|site| call_stack::past_allocator(&site.stack).into_iter());
            let callers: Vec<_> = callers.take(MOST_CALLERS).map(call_stack::describe).collect();
            *sums.entry((Label::of(&holding), callers)).or_default() += holding.bytes;
        }
        let mut groups = Vec::from_iter(sums.into_iter().map(|((label, callers), bytes)| Group {
            label,
            callers,
            bytes,
        }));
        groups.sort_by_key(|group| Reverse(group.bytes));
        groups
    };
    let found = holdings_at_peak(trace, on, group)?;
    Ok(found
        .into_iter()
        .map(|([groups, live_groups], profile)| Profile { groups, live_groups, ..profile })
        .collect())
}

/// What was live at each device's peak, by whole call stack.
pub fn allocations_at_peak(trace: &Path) -> Result<Vec<Vec<Allocation>>> {
    let found = holdings_at_peak(trace, None, |playback, live| by_site(playback, &live))?;
    Ok(found.into_iter().map(|([allocations, _], _)| allocations).collect())
}

type AtBothPeaks<T> = ([Vec<T>; 2], Profile);

/// Two passes, since listing what is live at every new high would take quadratic time.
fn holdings_at_peak<T: Clone>(
    trace: &Path,
    on: Option<&Target>,
    sum_up: impl Fn(&Playback, Vec<Holding>) -> Vec<T>,
) -> Result<Vec<AtBothPeaks<T>>> {
    let open = || if on.is_some() { Playback::open_on(trace, on) } else { Playback::open(trace) };
    let mut playback = open()?;
    let devices = DeviceIndex::all(playback.target.devices.len());
    let mut profiles: Vec<_> = devices.clone().map(|_| Profile::default()).collect();
    let mut peaks = Peaks::new(&playback.machine);
    while let Some(step) = playback.step()? {
        peaks.follow(&playback.machine, &step);
        for (device, profile) in devices.clone().zip(&mut profiles) {
            profile.follow(playback.machine.usage(device).total());
        }
        // A replay ends where its answer is not the recorded one.
        if let Event::Request { answer, .. } = step.record.event
            && step.refusal.is_none() != (answer == Answer::Granted)
            && on.is_some()
        {
            break;
        }
    }
    let peaks = peaks.steps();
    let mut holdings = Holdings::new(open()?);
    let mut found = vec![[Vec::new(), Vec::new()]; peaks.len()];
    for step in 1..=peaks.as_flattened().iter().copied().max().unwrap_or(0) {
        holdings.step()?;
        for (device, (steps, found)) in devices.clone().zip(peaks.iter().zip(&mut found)) {
            if let Some(which) = steps.iter().position(|&it| it == step) {
                found[which] = sum_up(&holdings.playback, holdings.live(device, None));
            }
        }
    }
    Ok(found.into_iter().zip(profiles).collect())
}

impl Profile {
    fn follow(&mut self, held: Bytes) {
        if held != self.last {
            self.steps.add(held, MOST_STEPS, |a, b| *a.max(b));
            self.last = held;
        }
    }
}

impl Label {
    fn of(holding: &Holding) -> Self {
        let site = holding.site.as_ref();
        let innermost =
            site.and_then(|site| call_stack::past_allocator(&site.stack).into_iter().next());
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
        if let Some(call) = &self.call {
            write!(f, ": {call}")?;
        }
        if let Some(kernel) = &self.kernel {
            write!(f, "({kernel})")?;
        }
        if let Some(function) = &self.function {
            write!(f, " in {function}")?;
        }
        Ok(())
    }
}
