//! Turns a trace into an outcome. The outcome depends on nothing but the trace.

mod doubts;
pub mod driver_range;
pub mod explain;
mod facts;
mod frameworks;
mod guard;
pub mod need;
mod overlap;
mod peaks;
pub mod policy;
mod refusals;
mod remarks;
mod uncharged;
mod wording;
pub mod work;

use std::path::Path;

use anyhow::Result;
use explain::explain;
use facts::Facts;
use policy::Decision;
pub use wording::{INSTALL_POCL, describe};

use crate::outcome::note::NoteCode;
use crate::outcome::{DeviceUse, Explanation, Need, Outcome, RanOn, RefusalReport, Verdict};
use crate::target::Target;
use crate::trace::Playback;

/// The outcome of the run that recorded the trace.
pub fn of_trace(trace: &Path) -> Result<Outcome> {
    let outcome = unexplained(trace)?;
    let mut explanation = explain(&outcome, || Playback::open(trace))?;
    // A real driver does not say why it refuses. If the model refuses the same call, use its
    // reason.
    if let Some(real) = outcome.refusal.as_ref().filter(|refusal| refusal.reason.is_none()) {
        let modelled = replay(trace, None)?;
        let same = |it: &RefusalReport| {
            (&it.call, it.code, &it.stack) == (&real.call, real.code, &real.stack)
        };
        if modelled.refusal.as_ref().is_some_and(same) {
            explanation = modelled.explanation;
        }
    }
    Ok(Outcome { explanation, ..outcome })
}

/// As [`of_trace`], without the second pass that finds the cause.
pub fn unexplained(trace: &Path) -> Result<Outcome> {
    conclude(trace, Facts::gather(Playback::open(trace)?, false)?)
}

/// The outcome of the recorded requests on another machine, or with `None` on the recording's own.
pub fn replay(trace: &Path, on: Option<&Target>) -> Result<Outcome> {
    let outcome = conclude(trace, Facts::gather(Playback::open_on(trace, on)?, true)?)?;
    Ok(Outcome { explanation: explain(&outcome, || Playback::open_on(trace, on))?, ..outcome })
}

fn conclude(trace: &Path, facts: Facts) -> Result<Outcome> {
    let Decision { verdict, fatal, mut notes } = policy::decide(&facts);
    let need = match verdict {
        Verdict::OutOfMemory | Verdict::Failed | Verdict::Recovered => {
            need::of(trace, &facts, fatal)?
        }
        _ => Need::default(),
    };
    // JAX and TensorFlow reserve most of any card, but still have a fixed need, which a note gives.
    let reserves = facts.devices().iter().any(|it| it.without_idle_pool().is_some());
    let sizes_itself = !reserves && facts.ample().is_some_and(|ample| ample.sizes_itself);
    let so_far =
        if notes.is_only_obstacle(NoteCode::SkippedResults) { Verdict::Fits } else { verdict };
    let devices = facts.devices();
    let passes_when_tight =
        facts.controls().passes_when_tight && facts.playback.target == facts.playback.header.target;
    let change = facts.driver_range.as_ref().and_then(|drivers| match (so_far, fatal) {
        (Verdict::OutOfMemory, Some(fatal)) => drivers.could_spare(fatal, need.needs_bytes),
        _ if passes_when_tight => None,
        (Verdict::Recovered, _) if facts.refusals.first.is_none() => None,
        _ => drivers.could_refuse(so_far, &devices),
    });
    if let Some(text) = &change {
        notes.add(NoteCode::Marginal, format!("this is marginal: {text}"));
    }
    let recorded_on = facts.place();
    let [peak_bytes, headroom_bytes] = DeviceUse::overall(&devices);
    let is_refused_within = verdict == Verdict::OutOfMemory && fatal.is_none();
    let cause = facts.frameworks.cause(&devices).filter(|_| is_refused_within);
    let (ending, overlap) = (facts.playback.ending(), facts.overlap_bounds());
    Ok(Outcome {
        verdict,
        ran_on: if facts.replaying { RanOn::Replay } else { recorded_on.into() },
        recorded_on: facts.replaying.then_some(recorded_on),
        peak_bytes,
        headroom_bytes,
        need: Need { sizes_itself, ..need },
        marginal: change.is_some(),
        range: facts
            .driver_range
            .as_ref()
            .map(|drivers| facts.bounds.widen(drivers.range(&devices))),
        notes,
        refusals: facts.refusals.count,
        fatal_refusal: fatal.map(|fatal| fatal.number),
        only_probed: facts.refusals.count > 0 && facts.refusals.first.is_none(),
        read_unknown_bytes: !facts.unknown_reads.is_empty(),
        worker_peaks: overlap.iter().map(|bound| bound.peaks).collect(),
        workers_may_share: overlap.iter().any(|bound| bound.workers_may_share),
        explanation: Explanation { cause, ..Explanation::default() },
        devices,
        command: ending.and_then(|ending| ending.command).filter(|_| facts.stop.is_none()),
        managed_bytes: facts.managed.0,
        pinned_bytes: facts.pinned.0,
        unmodelled_bytes: facts.unmodelled.filter(|_| !facts.replaying),
        truncated: ending.is_none(),
        apis: facts.playback.members.values().map(|member| member.api).collect(),
        reads: facts.reads,
        refusal: facts.refusals.first.or(facts.refusals.first_probe),
    })
}
