//! Controls: further dry runs that check the first. `docs/model.md` says what each one settles.

mod ample;
mod cache;
mod fillers;
mod head_start;
mod judged;
mod tight;

use std::io::{self, IsTerminal};
use std::sync::PoisonError;
use std::thread;
use std::time::Duration;

use anyhow::Result;
pub use cache::SharedControls;
use cache::{ControlCache, ControlScope};
use fillers::{FILLERS, FillerEffect};
pub(super) use head_start::HeadStart;
use judged::JudgedRun;
use tightfit_model::Bytes;

use super::recorded::RecordedRun;
use super::{Plan, Streams};
use crate::host::interrupt::interrupted;
use crate::judge;
use crate::outcome::note::NoteCode;
use crate::outcome::{RanOn, Verdict};
use crate::target::{AMPLE, Place};
use crate::trace::controls::{Controls, Dependence, UnknownRead, WorkerPeaks};

/// A filler can keep a loop from ending, so a control may take only this many times as long as a
/// short first run.
const PATIENCE: u32 = 4;
/// Added to that limit. The longer one is for a run that died of a refusal, since most of its work
/// may have been ahead of it.
const GRACE: Duration = Duration::from_secs(5);
const GRACE_AFTER_DEATH: Duration = Duration::from_secs(30);

/// A control of text generation may run to the longest output even though the first run did not.
const PATIENCE_WITH_CHOICES: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
struct Control {
    is_ample: bool,
    filler: u32,
}

/// Runs the controls that the first run needs. Gives the run to judge, with their findings in its
/// header.
pub(super) fn check(
    plan: &Plan,
    on: Place,
    first: RecordedRun,
    head_start: Option<HeadStart>,
) -> Result<RecordedRun> {
    let head_start = head_start.filter(HeadStart::has_begun);
    // A run with real results has real effects, so only a search may repeat it.
    if on == Place::Gpu || first.ending.timed_out {
        return Ok(first);
    }
    let outcome = judge::unexplained(&first.trace)?;
    let is_dry = outcome.ran_on == RanOn::Dry;
    let is_in_doubt = first.ledger.read_unknown
        || first.ledger.refused
        || outcome.read_the_size()
        || outcome.workers_may_share
        || tight::is_wanted(plan, &outcome);
    let is_void = outcome.verdict == Verdict::Inconclusive
        && !outcome.notes.has(NoteCode::SkippedResults)
        && !outcome.left_the_device_unused();
    if !is_in_doubt || is_void || !is_dry && plan.search.is_none() {
        return Ok(first);
    }
    let first = JudgedRun::of(first, outcome)?;
    let grace = if first.died_for_memory() { GRACE_AFTER_DEATH } else { GRACE };
    let took = first.recorded.took;
    let limit = (took * PATIENCE).min(took * 2 + GRACE_AFTER_DEATH) + grace;
    let limit = if first.work.read_a_choice { limit * PATIENCE_WITH_CHOICES } else { limit };
    let (own, on) = (SharedControls::new(usize::MAX), if is_dry { on } else { Place::Dry });
    let search = plan.search.as_deref().unwrap_or(&own);
    let mut cache = search.cache.lock().unwrap_or_else(PoisonError::into_inner);
    let mut checker = Checker {
        plan,
        on,
        ample: first.ample_memory(),
        limit: plan.timeout.map_or(limit, |own| own.min(limit)),
        // Services would want the same port or socket.
        at_once: search.jobs > 1 && plan.services.is_empty() && plan.exclusive.is_empty(),
        cache: &mut cache,
        ahead: Vec::new(),
        head_start: head_start.filter(|_| first.wants_ample() && first.ample_memory() == AMPLE),
        takes_bounds: false,
    };
    let (in_ptx, limit) = (first.work.in_ptx.clone(), checker.limit);
    let mut checked = checker.check(first)?;
    if let Some(Dependence::Size(UnknownRead { kernel: Some(kernel), .. })) =
        &checked.header.controls.dependence
        && in_ptx.contains(kernel)
        && let Some(mut computed) = with_single_threads_computed(plan, on, limit, kernel)?
    {
        computed.output = std::mem::take(&mut checked.output);
        checked = computed;
    }
    checked.ending.interrupted |= interrupted();
    Ok(checked)
}

/// For a kernel whose result decides a size. If it runs as one thread, a dry run may be able to
/// compute it. That run, with controls of its own, is then the one to judge.
fn with_single_threads_computed(
    plan: &Plan,
    on: Place,
    limit: Duration,
    kernel: &str,
) -> Result<Option<RecordedRun>> {
    if plan.computes_lone_threads {
        return Ok(None);
    }
    let timeout = Some(limit + GRACE_AFTER_DEATH);
    let plan = Plan { computes_lone_threads: true, timeout, search: None, ..plan_from(plan) };
    let run = JudgedRun::record(&plan, on)?;
    let is_computed = !run.kernels_read().contains(&Some(kernel.to_owned()));
    match is_computed && (run.work.succeeded || run.died_for_memory()) {
        true => check(&plan, on, run.recorded, None).map(Some),
        false => Ok(None),
    }
}

struct Checker<'a> {
    plan: &'a Plan,
    on: Place,
    ample: Bytes,
    limit: Duration,
    at_once: bool,
    cache: &'a mut ControlCache,
    /// Controls that were run side by side, before they were asked for.
    ahead: Vec<(Control, JudgedRun)>,
    head_start: Option<HeadStart>,
    /// Set for the control that takes the bounds, and for those that then check it.
    takes_bounds: bool,
}

impl Checker<'_> {
    fn check(&mut self, mut run: JudgedRun) -> Result<RecordedRun> {
        // If the run died for memory, the fillers are tried with ample memory, so that they cover
        // its whole work.
        let mut wanted = Vec::new();
        if run.wants_ample() && self.cache.ample_for(&run, self.plan).is_none() {
            wanted.push(Control { is_ample: true, filler: 0 });
        }
        let is_ample = run.died_for_memory() && run.wants_ample();
        if self.cache.finding(&run, self.plan).is_none() {
            wanted.extend(FILLERS.map(|filler| Control { is_ample, filler }));
        }
        self.run_ahead(&wanted)?;
        let (mut controls, zeros_succeeded) = (Controls::default(), run.work.succeeded);
        if !is_ample {
            match self.fillers(&run, false)? {
                FillerEffect::NoMore(_) => {}
                FillerEffect::Size(read) => controls.dependence = Some(Dependence::Size(read)),
                FillerEffect::Unrepeatable => controls.unrepeatable = true,
                FillerEffect::Path(filler) => {
                    let mut control = self.control(Control { is_ample: false, filler })?;
                    if control.is_worse_than(&run) {
                        control.recorded.output = std::mem::take(&mut run.recorded.output);
                        (run, controls.filler) = (control, filler);
                    }
                }
            }
        }
        if run.work.succeeded && controls.dependence.is_none() {
            run = self.at_the_bounds(run, &mut controls)?;
        }
        if run.wants_ample() {
            self.compare_with_ample(&run, &mut controls)?;
        }
        // The fillers may have run out of memory only because they keep a loop from ending.
        let is_whole = controls.ample.as_ref().is_some_and(|ample| ample.succeeded);
        if controls.filler != 0 && zeros_succeeded && run.died_for_memory() && !is_whole {
            controls.dependence = Some(Dependence::Ending);
        }
        if run.outcome.workers_may_share && !run.died_for_memory() {
            controls.in_turn = self.peaks_in_turn(&run)?;
        }
        if controls.dependence.is_none() && tight::is_wanted(self.plan, &run.outcome) {
            controls.passes_when_tight = self.passes_when_tight(&run)?;
        }
        run.recorded.header.controls = controls;
        Ok(run.recorded)
    }

    /// Threads that overlap split a pool's growth by chance. Taking turns shows what one needs.
    fn peaks_in_turn(&mut self, run: &JudgedRun) -> Result<Vec<WorkerPeaks>> {
        let mut known = self.cache.in_turn.iter();
        if let Some((_, found)) = known.find(|(scope, _)| scope.covers(run, self.plan)) {
            return Ok(found.clone());
        }
        self.say("with its threads taking turns");
        let (filler, timeout) = (run.filler(), Some(self.limit + GRACE_AFTER_DEATH));
        let plan = Plan { threads_take_turns: true, filler, timeout, ..plan_from(self.plan) };
        let control = JudgedRun::record(&plan, self.on)?;
        let mut found = control.outcome.worker_peaks;
        if control.recorded.ending.timed_out || control.work.succeeded != run.work.succeeded {
            for peaks in &mut found {
                peaks.at_once = None;
            }
        }
        self.cache.in_turn.push((ControlScope::of(run, self.plan), found.clone()));
        Ok(found)
    }

    /// Runs the program with each unknown count at its upper bound, as a mask's count is at most
    /// its length. If that passes, so does any count.
    fn at_the_bounds(
        &mut self,
        mut least: JudgedRun,
        controls: &mut Controls,
    ) -> Result<JudgedRun> {
        let Some(count) = least.work.bounded.clone() else { return Ok(least) };
        self.takes_bounds = true;
        let mut most = self.run(Control { is_ample: false, filler: least.filler() })?;
        if most.work.succeeded && most.work.asks_more_than(&least.work) {
            most.recorded.output = std::mem::take(&mut least.recorded.output);
            controls.took_bounds = true;
            self.ahead.clear();
            self.cache.ample.retain(|(programs, _)| *programs != self.plan.programs());
            return Ok(most);
        }
        self.takes_bounds = false;
        if !most.work.succeeded {
            controls.dependence = Some(Dependence::Bound(count));
        }
        Ok(least)
    }

    fn control(&mut self, control: Control) -> Result<JudgedRun> {
        match self.ahead.iter().position(|(other, _)| *other == control) {
            Some(at) => Ok(self.ahead.remove(at).1),
            None => self.run(control),
        }
    }

    fn run_ahead(&mut self, wanted: &[Control]) -> Result<()> {
        let is_new = |control: &&Control| self.ahead.iter().all(|(other, _)| other != *control);
        let wanted: Vec<Control> = wanted.iter().filter(is_new).copied().collect();
        self.announce(&wanted);
        let (head_start, this) = (self.head_start.take(), &*self);
        if head_start.is_none() && (!self.at_once || wanted.len() < 2) {
            return Ok(());
        }
        let runs = thread::scope(|scope| {
            let (mut head_start, mut threads) = (head_start, Vec::new());
            for &control in &wanted {
                let begun = head_start.take_if(|_| control.filler == 0);
                threads.push(scope.spawn(
                    move || match begun.and_then(|it| it.finish(this.limit)) {
                        Some(recorded) => JudgedRun::judged(recorded),
                        None => this.run(control),
                    },
                ));
            }
            let join =
                |thread: thread::ScopedJoinHandle<_>| thread.join().expect("a control panicked");
            threads.into_iter().map(join).collect::<Result<Vec<JudgedRun>>>()
        })?;
        // A control may have failed early because another held its port or lock. It is dropped
        // here, and run alone later.
        let runs = wanted.into_iter().zip(runs);
        self.ahead.extend(runs.filter(|(control, run)| got_far_enough(*control, run)));
        Ok(())
    }

    fn announce(&self, wanted: &[Control]) {
        self.say(match (wanted.iter().any(|it| it.filler == 0), wanted.len()) {
            (_, 0) => return,
            (true, 1) => "with ample memory",
            (true, _) => "with ample memory, and twice with other results of its kernels",
            (false, _) => "twice, with other results of its kernels",
        });
    }

    fn say(&self, how: &str) {
        if self.plan.streams != Streams::Captured && io::stderr().is_terminal() {
            eprintln!("tightfit: to check this run, running the program again {how}");
        }
    }

    fn run(&self, Control { is_ample, filler }: Control) -> Result<JudgedRun> {
        let mut plan = Plan { filler, timeout: Some(self.limit), ..plan_from(self.plan) };
        plan.takes_bounds = self.takes_bounds;
        if is_ample {
            (plan.target, plan.fault) = (plan.target.with_ample_memory(self.ample)?, None);
        }
        JudgedRun::record(&plan, self.on)
    }
}

/// The plan of a control, before the one thing that it changes.
fn plan_from(own: &Plan) -> Plan {
    let input = own.input.clone().or(own.input_copy.clone());
    Plan { is_control: true, streams: Streams::Captured, input, ..own.clone() }
}

/// Whether a control got as far as the read or the request that it is to check.
fn got_far_enough(control: Control, run: &JudgedRun) -> bool {
    match control {
        Control { filler: 0, .. } => run.work.read_the_size || run.outcome.peak_bytes > 0,
        _ => !run.work.reads.is_empty(),
    }
}
