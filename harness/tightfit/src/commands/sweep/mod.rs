//! Refusing each allocation and launch in turn, to see what the program does about it.

mod reaction;
mod report;
mod requests;

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
pub use reaction::Reaction;
use reaction::{PANIC, UnfaultedRun};
pub use report::report;
use requests::Requests;
use serde::Serialize;

use super::repeat::{Repeater, in_order, last_words};
use crate::host::interrupt;
use crate::outcome::{Outcome, Verdict};
use crate::scenario::Choice;
use crate::target::Fault;
use crate::trace::call_stack;

#[derive(Serialize)]
pub struct Sweep {
    /// The run with no fault. Unless it passes, there are no trials.
    pub baseline: Outcome,
    #[serde(skip)]
    pub last_words: Option<String>,
    /// The allocations and launches in that run.
    pub requests: usize,
    pub call_sites: usize,
    /// Why the same output does not prove the same results, if it does not.
    pub unchecked_because: Option<&'static str>,
    #[serde(skip)]
    pub time_limit: Option<Duration>,
    pub trials: Vec<Trial>,
}

#[derive(Serialize)]
pub struct Trial {
    pub result: Reaction,
    pub detail: String,
    /// The request's number among all of the run's allocations and launches.
    pub ordinal: NonZeroU64,
    pub call: Option<String>,
    pub kernel: Option<String>,
    /// As a scenario gives it.
    pub fault: Fault,
    pub verdict: Verdict,
    /// The program's own callers at the refused call, innermost first.
    pub stack: Vec<String>,
    /// The first of them, without its line.
    pub function: Option<String>,
}

/// Refuses every request if `every`, and else the first at each call site. When it is interrupted
/// after the baseline, it gives the trials that were finished.
pub fn sweep(mut repeater: Repeater, every: bool) -> Result<Sweep> {
    ensure!(
        matches!(repeater.choice, Choice::Live(_)),
        "a sweep must run the program, and on this machine the scenario has only a trace"
    );
    let plan = &mut repeater.case.plan;
    (plan.fault, plan.record_sites) = (None, true);
    plan.look_for = [vec![PANIC.into()], vec![PANIC.into()]];
    repeater.watcher.step("with no fault");
    let started = Instant::now();
    let mut first = repeater.perform(|_| {})?;
    let mut second = None;
    if first.outcome.passes() {
        repeater.limit_time_by_run(started.elapsed());
        repeater.watcher.step("with no fault, again");
        match repeater.perform(|_| {})? {
            again if again.outcome.passes() => second = Some(again),
            again => first = again,
        }
    }
    let mut sweep = Sweep {
        baseline: first.outcome.clone(),
        last_words: last_words(&first),
        requests: 0,
        call_sites: 0,
        unchecked_because: None,
        time_limit: repeater.case.plan.timeout,
        trials: Vec::new(),
    };
    let Some(second) = second else {
        return Ok(sweep);
    };
    let baseline = UnfaultedRun::new(&first, &second)?;
    drop((first, second));
    sweep.requests = baseline.requests.made.len();
    sweep.call_sites = baseline.requests.sites.len();
    sweep.unchecked_because = baseline.why_unchecked();
    match try_each(&repeater, &baseline, every, &mut sweep.trials) {
        Err(error) if !interrupt::interrupted() => Err(error),
        _ => Ok(sweep),
    }
}

fn try_each(
    repeater: &Repeater,
    baseline: &UnfaultedRun,
    every: bool,
    trials: &mut Vec<Trial>,
) -> Result<()> {
    let faults = baseline.requests.faults(every);
    repeater.watcher.expect(faults.len());
    let try_one = |&(ordinal, ref once): &(NonZeroU64, Fault)| -> Result<_> {
        let name = once.kernel.as_ref().or(once.call.as_ref());
        repeater.watcher.step(name.map_or("", String::as_str));
        let (trial, asked_again) = attempt(repeater, baseline, ordinal, once.clone())?;
        let mut tried = vec![trial];
        // A lasting fault differs from a single one only if the program made another request.
        if asked_again {
            let lasting = Fault { nth: Some(ordinal), from_then_on: true, ..Fault::default() };
            tried.push(attempt(repeater, baseline, ordinal, lasting)?.0);
        }
        Ok(tried)
    };
    in_order(repeater.jobs, &faults, try_one, |tried| {
        trials.extend(tried?);
        Ok(())
    })
}

/// Also says whether the program made another request after the first that was refused.
fn attempt(
    repeater: &Repeater,
    baseline: &UnfaultedRun,
    ordinal: NonZeroU64,
    fault: Fault,
) -> Result<(Trial, bool)> {
    let mut run = repeater.perform(|plan| plan.fault = Some(fault.clone()))?;
    // A sweep judges what was left out by the program's output.
    run.outcome.allow_recovery();
    let requests = Requests::read(&run.trace)?;
    let struck = requests.struck();
    // Threads can race, so the site is the one that was really refused.
    let site = struck.map(|position| &requests.sites[requests.made[position].0]);
    let (result, detail) = match site {
        Some(site) => baseline.judge(&run, &requests, site),
        None => (Reaction::Inconclusive, "this run never made the request".into()),
    };
    let callers = site.map(|site| call_stack::past_allocator(&site.stack)).unwrap_or_default();
    let trial = Trial {
        result,
        detail,
        ordinal,
        call: site.map_or(fault.call.clone(), |site| Some(site.call.clone())),
        kernel: site.map_or(fault.kernel.clone(), |site| site.kernel.clone()),
        fault,
        verdict: run.outcome.verdict,
        function: callers.first().and_then(|caller| call_stack::function(caller)).map(Into::into),
        stack: callers.into_iter().map(call_stack::describe).collect(),
    };
    Ok((trial, struck.is_some_and(|position| position + 1 < requests.made.len())))
}
