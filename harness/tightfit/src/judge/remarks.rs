//! What the reader of a verdict should know, though it does not change the verdict.

use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Kind, Reason};

use super::facts::Facts;
use super::wording::describe;
use crate::outcome::note::{NoteCode, Notes};
use crate::outcome::{DeviceUse, Verdict};
use crate::target::Basis;

pub(super) fn add(facts: &Facts, verdict: Verdict, notes: &mut Notes) {
    let devices = facts.devices();
    // A compiler's spills seldom make a frame more than four times what its source shows.
    let is_roomy = |it: &DeviceUse| it.held_at_peak(Kind::Stacks).0 * 3 <= it.headroom_bytes;
    if verdict != Verdict::Fits || !devices.iter().all(is_roomy) {
        for text in &facts.estimated_frames {
            notes.add(NoteCode::Frame, text);
        }
    }
    if facts.has_unchecked_sizes && verdict.is_success() {
        let text = "the program took memory after it read a skipped kernel's results, and this \
            trace is too old to show whether a size depends on them; record it again";
        notes.add(NoteCode::Uncertain, text);
    }
    if facts.controls().filler != 0 {
        let text = "these figures are from a control, since the program takes another path when its \
            kernels' results are not zeros";
        notes.add(NoteCode::Control, text);
    }
    if facts.controls().took_bounds {
        let text = "this is the worst case: a size comes from a count that a dry run does not \
            have, such as a mask's, and these figures are from a control that took its bound";
        notes.add(NoteCode::WorstCase, text);
    }
    facts.frameworks.add_notes(&devices, verdict, notes);
    for (device, settled) in devices
        .iter()
        .zip(&facts.playback.target.devices)
        .filter(|(device, _)| device.peak_bytes > 0)
    {
        let (name, headroom) = (&device.name, Bytes(device.headroom_bytes));
        if settled.is_on_windows() && facts.refusals.count > 0 && verdict != Verdict::Unsupported {
            let text = "Windows may page to the host's memory instead of refusing, so there \
                    the program may only slow down";
            notes.add(NoteCode::Paging, text);
        }
        if settled.is_on_windows()
            && settled.device.pinned_limit.is_none()
            && facts.pinned > Bytes::gib(1)
        {
            let text = format!(
                "{} of the host's memory is pinned, and WSL2 limits that; the device's `pinned_limit` can state the limit",
                facts.pinned
            );
            notes.add(NoteCode::Uncertain, text);
        }
        let capability = settled.device.compute_capability;
        if facts.used_cudnn && (capability.major, capability.minor) < (7, 5) {
            let text = format!(
                "cuDNN 9.11 and later do not run on {name}, so this holds only for an earlier one"
            );
            notes.add(NoteCode::Uncertain, text);
        }
        if verdict == Verdict::Unsupported
            && settled.source("compute_capability").0 == Basis::Estimated
        {
            notes.add(
                NoteCode::Uncertain,
                format!("{name}'s compute capability ({capability}) is an estimate"),
            );
        }
        let stacks = device.held_at_peak(Kind::Stacks);
        let refused_stacks = facts.refusals.first.as_ref().and_then(|it| it.reason)
            == Some(Reason::Memory(Kind::Stacks));
        if settled.source("sm_count").0 == Basis::Estimated && (stacks > headroom || refused_stacks)
        {
            let count = settled.device.sm_count;
            let text = format!(
                "{name}'s SM count ({count}) is an estimate, and thread stacks grow with it"
            );
            notes.add(NoteCode::Uncertain, text);
        }
        if facts.managed > headroom.max(PAGE) {
            let size = facts.managed;
            let text = format!(
                "{size} of managed memory is not charged: it does not all fit, so the driver would move some to the host, which is slow"
            );
            notes.add(NoteCode::Managed, text);
        }
    }

    if let Some(query) = facts.differing_answer()
        && !notes.has(NoteCode::NeedsLiveRun)
    {
        let text = format!(
            "the program read the device's {}, and might have acted otherwise on this one",
            describe(query)
        );
        notes.add(NoteCode::ReadTheDevice, text);
    }
}
