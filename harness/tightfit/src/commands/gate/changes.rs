//! How a case differs from its entry in the baseline, in words.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tightfit_model::{Bytes, Kind};

use crate::outcome::Verdict;
use crate::testing::conditions::FIGURE;
use crate::testing::measure::{Figures, MOST_PARTS, Measurement, PeakSite};
use crate::testing::results::RunResult;

const MOST_CULPRITS: usize = 5;
const MOST_SITES: usize = 3;
const MOST_CALLERS: usize = 3;

pub fn change(old: Bytes, new: Bytes) -> String {
    format!("{old} to {new} ({})", signed(old, new))
}

pub fn signed(old: Bytes, new: Bytes) -> String {
    if new < old { format!("-{}", old - new) } else { format!("+{}", new - old) }
}

/// For `--update`, which lists what it changes.
pub fn differences(old: &Measurement, new: &Measurement) -> String {
    let mut all = Vec::new();
    if (old.verdict, old.partial) != (new.verdict, new.partial) {
        all.push(format!("`{}` became `{}`", old.describe_verdict(), new.describe_verdict()));
    }
    if !new.has_the_devices_of(old) {
        all.push(format!("{} became {}", old.describe_devices(), new.describe_devices()));
    }
    all.extend(conditions(old, new));
    let sizes = old.devices.iter().zip(&new.devices).flat_map(|(old, new)| {
        [("reserved", old.reserved, new.reserved), ("live", old.live, new.live)]
    });
    let managed = old.managed.zip(new.managed).map(|(old, new)| ("managed", old, new));
    for (what, old, new) in sizes.chain(managed).filter(|(_, old, new)| old != new) {
        all.push(format!("{what} {}", change(old.0, new.0)));
    }
    if old.model != new.model {
        all.push(format!("model {} to {}", old.model, new.model));
    }
    if all.is_empty() { "details only".into() } else { all.join(", ") }
}

/// The conditions that have changed, in words.
pub fn conditions(old: &Measurement, new: &Measurement) -> Vec<String> {
    let (Some(was), Some(now)) = (&old.conditions, &new.conditions) else { return Vec::new() };
    let names: BTreeSet<_> = was.keys().chain(now.keys()).collect();
    let describe = |name: &String| match (was.get(name), now.get(name)) {
        // A new version of the model may change a device's estimated figures, but never a true or
        // false.
        (was, now)
            if old.model != new.model
                && name.starts_with(FIGURE)
                && was.or(now).is_some_and(|it| it.parse::<bool>().is_err()) =>
        {
            None
        }
        (Some(was), Some(now)) => (was != now).then(|| format!("`{name}: {was}` became `{now}`")),
        (Some(was), None) => Some(format!("`{name}: {was}` is gone")),
        (None, now) => Some(format!("`{name}: {}` is new", now?)),
    };
    names.into_iter().filter_map(describe).collect()
}

/// The device that a run died for want of room on, and how much more it needed to go on.
pub fn shortfall(ran: &RunResult) -> Option<(usize, Bytes)> {
    let refusal = ran.outcome.refusal.as_ref()?;
    let (short, asked) = (refusal.shortfall_bytes, refusal.requested_bytes);
    // If plenty was free, a limit caused the refusal, and its shortfall says nothing of the card's
    // memory.
    let about_room = asked + Bytes::mib(32).0 > refusal.free_bytes;
    (ran.measured.verdict == Verdict::OutOfMemory && short > 0 && about_room)
        .then_some((refusal.device as usize, Bytes(short)))
}

/// Why the verdict is not `fits`.
pub fn cause(ran: &RunResult) -> Vec<String> {
    let (outcome, mut lines) = (&ran.outcome, Vec::new());
    let (refusal, explanation) = outcome.headline();
    if let Some(need) = outcome.describe_need() {
        lines.push(format!("it needs {need}"));
    }
    if let Some(refusal) = refusal {
        let (call, code, wanted) = (refusal.signature(), &refusal.code_name, &refusal.wanted);
        let sizes = [refusal.requested_bytes, refusal.free_bytes, refusal.shortfall_bytes];
        let asked = match sizes.map(Bytes) {
            [Bytes::ZERO, ..] => format!("for {wanted}"),
            [asked, free, Bytes::ZERO] => format!("{asked} for {wanted}, with {free} free"),
            [asked, free, short] => {
                format!("{asked} for {wanted}, with {free} free: {short} short")
            }
        };
        lines.push(format!("{call} got {code}: it asked {asked}"));
        let stack = &explanation.call_stack;
        if !stack.is_empty() {
            lines.push(format!("  in {}", stack[..stack.len().min(MOST_CALLERS)].join(" < ")));
        }
    }
    if let Some(cause) = &explanation.cause {
        lines.push(format!("cause: {}", cause.text));
    }
    if let Some(status) = outcome.command.filter(|status| status.is_failure()) {
        lines.push(format!("the program {status}"));
    }
    lines
}

/// What holds more at the peak than it did, by how much more, and the lines that take it.
///
/// A pool may take all that is left on its way to a refusal, which is no growth of the program's.
pub fn culprits(
    old: &Figures,
    new: &Figures,
    peak_sites: &[PeakSite],
    refused: bool,
) -> Vec<String> {
    let mut grown: Vec<(Bytes, &String, String)> = Vec::new();
    for (label, now) in
        new.at_peak.iter().filter(|(label, _)| !refused || *label != Kind::Pools.name())
    {
        match old.at_peak.get(label) {
            None => grown.push((now.0, label, format!("{}, not in the baseline", now.0))),
            Some(was) if was.0 < now.0 => grown.push((now.0 - was.0, label, change(was.0, now.0))),
            Some(_) => {}
        }
    }
    grown.sort_by_key(|&(more, ..)| Reverse(more));
    let mut lines = Vec::new();
    for (_, label, text) in grown.into_iter().take(MOST_CULPRITS) {
        lines.push(format!("{label}: {text}"));
        // A call site that holds exactly as much as one did in the baseline has not grown.
        let (mut before, mut changed) = (old.parts_of(label), Vec::new());
        for site in peak_sites.iter().filter(|site| site.label == *label).take(MOST_PARTS) {
            if let Some(same) = before.iter().position(|&size| size == site.size) {
                before.swap_remove(same);
            } else if !site.callers.is_empty() {
                changed.push(format!("  {} in {}", site.size.0, site.callers.join(" < ")));
            }
        }
        lines.extend(changed.into_iter().take(MOST_SITES));
    }
    lines
}
