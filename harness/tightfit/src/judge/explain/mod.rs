//! From a trace to the cause of its failure. `docs/explain.md` says when each cause is named.

mod cause;
mod holdings;
mod page;
mod peak;
mod reads;
mod shortage;
mod timeline;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
pub use cause::Cause;
use holdings::{Holding, Holdings};
pub use page::page;
pub use peak::{allocations_at_peak, at_peak};
use reads::Reads;
use serde::{Deserialize, Serialize};
use shortage::Shortage;
use tightfit_model::{Event, Kind, Note, Site};

use crate::outcome::{Outcome, RanOn, Verdict};
use crate::trace::{Playback, Step, frames};

const MOST_ALLOCATIONS: usize = 10;

/// Part of the JSON outcome.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Explanation {
    /// Of the first refusal, or of a failure with none. `None` where the trace shows no cause.
    pub cause: Option<Cause>,
    pub other_causes: Vec<Cause>,
    /// Where the program made the first refused call, innermost first.
    pub call_stack: Vec<String>,
    /// The largest that were live then.
    pub allocations: Vec<Allocation>,
    /// Only in a run that failed, and only if it has another kind of cause than the first.
    pub last_refusal: Option<LastRefusal>,
}

/// The live memory that one place in a program took.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Allocation {
    pub program: String,
    pub kind: String,
    /// `None` for what no call accounts for: contexts, rounding, a pool's spare memory.
    pub call: Option<String>,
    pub count: u64,
    pub bytes: u64,
    pub call_stack: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LastRefusal {
    pub call: String,
    pub cause: Cause,
}

/// `open` starts the playback that gave the outcome. A run with nothing to explain does not call it.
pub fn explain(outcome: &Outcome, open: impl FnOnce() -> Result<Playback>) -> Result<Explanation> {
    let mut explanation = Explanation::default();
    let may_have_given_up = outcome.verdict == Verdict::Failed && !outcome.reads.is_empty();
    if outcome.refusals == 0 && !may_have_given_up {
        return Ok(explanation);
    }
    let last = match outcome.verdict {
        Verdict::OutOfMemory | Verdict::Unsupported => outcome.refusals,
        _ => outcome.refusals.min(1),
    };
    let (mut holdings, mut reads, mut refusals) = (Holdings::new(open()?), Reads::default(), 0);
    let host_decides = holdings.playback.header.uncapped && outcome.ran_on != RanOn::Replay;
    while let Some(step) = holdings.step()? {
        reads.follow(&holdings.playback, &step);
        let site = match step.record.event {
            Event::Request { site, .. } if step.refusal.is_some() => site,
            Event::Note { site, note: Note::HostRefused { .. } } if host_decides => site,
            _ => continue,
        };
        refusals += 1;
        let site = holdings.playback.site(step.record.process, site);
        if refusals == 1 {
            explanation = of_refusal(&holdings, &reads, &step, site);
        } else if refusals == last {
            let first = explanation.cause.as_ref().map(|cause| cause.kind);
            let cause = of_refusal(&holdings, &reads, &step, site).cause;
            explanation.last_refusal = cause
                .filter(|cause| Some(cause.kind) != first)
                .map(|cause| LastRefusal { call: signature(site), cause });
        }
        if refusals == last {
            return Ok(explanation);
        }
    }
    explanation.cause = reads.gave_up(&holdings.playback);
    Ok(explanation)
}

fn of_refusal(holdings: &Holdings, reads: &Reads, step: &Step, site: &Site) -> Explanation {
    let call_stack = call_stack(site);
    let (Some(refusal), Event::Request { request, .. }) = (&step.refusal, &step.record.event)
    else {
        // The host's driver does not say why.
        return Explanation { call_stack, ..Explanation::default() };
    };
    let process = step.record.process;
    let mut live = holdings.live(refusal.device, Some((process, &refusal.own)));
    let shortage = Shortage { holdings, reads, process, request, site, refusal, live: &live };
    let mut causes = Cause::of_limit(refusal, shortage.device())
        .map_or_else(|| shortage.causes(), |cause| vec![cause])
        .into_iter();
    live.retain(|holding| holding.site.is_some() && holding.kind != Kind::Stacks);
    let mut allocations = by_place(&holdings.playback, &live);
    allocations.truncate(MOST_ALLOCATIONS);
    let (cause, other_causes) = (causes.next(), causes.collect());
    Explanation { cause, other_causes, call_stack, allocations, last_refusal: None }
}

/// Largest first.
fn by_place(playback: &Playback, live: &[Holding]) -> Vec<Allocation> {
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
    frames::own_frames(&site.stack).map(frames::describe).collect()
}

fn signature(site: &Site) -> String {
    frames::signature(&site.call, site.kernel.as_deref())
}
