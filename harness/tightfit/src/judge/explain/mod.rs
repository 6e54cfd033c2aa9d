//! Finds the cause of a failure in a trace. `docs/commands.md` lists the causes.

mod cause;
mod holdings;
mod peak;
mod reads;
mod shortage;
mod thinning;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use holdings::{Holding, Holdings};
pub use peak::{Group, allocations_at_peak, at_peak};
use reads::Reads;
use shortage::Shortage;
pub use thinning::Thinning;
use tightfit_model::{Bytes, Event, Kind, Note, Site};

use crate::outcome::{
    Allocation, Cause, CauseKind, Explanation, FatalRefusal, LastRefusal, Outcome, RanOn,
    RefusalReport, Verdict,
};
use crate::trace::{Playback, Step, call_stack};

const MOST_ALLOCATIONS: usize = 10;

/// `open` must play the trace as it was played for `outcome`. It is called only if there is
/// something to explain.
pub fn explain(outcome: &Outcome, open: impl FnOnce() -> Result<Playback>) -> Result<Explanation> {
    // A framework's own refusal is not in the requests, and is explained already.
    if outcome.explanation.cause.is_some() {
        return Ok(outcome.explanation.clone());
    }
    let mut explanation = Explanation::default();
    let may_have_given_up = outcome.verdict == Verdict::Failed && !outcome.reads.is_empty();
    let first = outcome.refusal.as_ref().map_or(0, |first| first.number);
    if let Some(probe) = outcome.refusal.as_ref().filter(|_| outcome.only_probed) {
        let text = "a probe: the program measures free memory, and meets this refusal on any card";
        let cause = Cause::new(CauseKind::Probe, Bytes(probe.requested_bytes), text.into());
        return Ok(Explanation { cause: Some(cause), ..explanation });
    }
    if first == 0 && !may_have_given_up {
        return Ok(explanation);
    }
    let last = outcome.fatal_refusal.unwrap_or(first);
    let (mut holdings, mut reads, mut refusals) = (Holdings::new(open()?), Reads::default(), 0);
    let host_decides = holdings.playback.header.uncapped && outcome.ran_on != RanOn::Replay;
    let has_a_cache = outcome.devices.iter().any(|it| it.framework.is_some());
    while let Some(step) = holdings.step()? {
        reads.follow(&holdings.playback, &step);
        let site = match step.record.event {
            Event::Request { site, .. } if step.refusal.is_some() => site,
            Event::Note { site, note: Note::HostRefused { .. } } if host_decides => site,
            _ => continue,
        };
        refusals += 1;
        let (process, number) = (step.record.process, site);
        let site = holdings.playback.site(process, number);
        if refusals == first {
            explanation = of_refusal(&holdings, &reads, &step, site, has_a_cache);
        } else if refusals == last {
            let first = explanation.cause.as_ref().map(|cause| cause.kind);
            let fatal = of_refusal(&holdings, &reads, &step, site, has_a_cache);
            let cause = fatal.cause.clone().filter(|cause| Some(cause.kind) != first);
            explanation.last_refusal =
                cause.map(|cause| LastRefusal { call: signature(site), cause });
            explanation.fatal = step.refusal.as_ref().map(|refusal| {
                let refusal =
                    RefusalReport::describe(&holdings.playback, process, number, refusal, last);
                Box::new(FatalRefusal { refusal, explanation: fatal })
            });
        }
        if refusals == last {
            return Ok(explanation);
        }
    }
    explanation.cause = reads.gave_up(&holdings.playback);
    Ok(explanation)
}

fn of_refusal(
    holdings: &Holdings,
    reads: &Reads,
    step: &Step,
    site: &Site,
    has_a_cache: bool,
) -> Explanation {
    let call_stack = call_stack(site);
    let (Some(refusal), Event::Request { request, .. }) = (&step.refusal, &step.record.event)
    else {
        // The host's driver does not say why.
        return Explanation { call_stack, ..Explanation::default() };
    };
    let process = step.record.process;
    let mut live = holdings.live(refusal.device, Some((process, &refusal.own)));
    let shortage =
        Shortage { holdings, reads, process, request, site, refusal, live: &live, has_a_cache };
    let mut causes = Cause::of_limit(refusal, shortage.device())
        .map_or_else(|| shortage.causes(), |cause| vec![cause])
        .into_iter();
    live.retain(|holding| holding.site.is_some() && holding.kind != Kind::Stacks);
    let mut allocations = by_site(&holdings.playback, &live);
    allocations.truncate(MOST_ALLOCATIONS);
    let (cause, other_causes) = (causes.next(), causes.collect());
    Explanation { cause, other_causes, call_stack, allocations, ..Explanation::default() }
}

/// Largest first.
fn by_site(playback: &Playback, live: &[Holding]) -> Vec<Allocation> {
    let mut places: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for holding in live {
        let site = holding.site.as_deref();
        let program = &playback.members[&holding.process].program;
        let stack = site.map(call_stack).unwrap_or_default();
        let place = (program, holding.kind, site.map(signature), stack);
        let (count, bytes) = places.entry(place).or_default();
        (*count, *bytes) = (*count + holding.count, bytes.saturating_add(holding.bytes.0));
    }
    let mut allocations = Vec::new();
    for ((program, kind, call, call_stack), (count, bytes)) in places {
        let (program, kind) = (program.clone(), kind.name().into());
        allocations.push(Allocation { program, kind, call, count, bytes, call_stack });
    }
    allocations.sort_by_key(|allocation| Reverse(allocation.bytes));
    allocations
}

fn call_stack(site: &Site) -> Vec<String> {
    call_stack::past_allocator(&site.stack).into_iter().map(call_stack::describe).collect()
}

pub fn signature(site: &Site) -> String {
    call_stack::signature(&site.call, site.kernel.as_deref())
}
