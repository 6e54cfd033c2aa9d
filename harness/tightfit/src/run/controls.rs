//! Controls: further dry runs that check the first. `docs/model.md` says what each one settles.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tightfit_model::Bytes;
use tightfit_model::layout::PAGE;

use super::head_start::HeadStart;
use super::recorded::RecordedRun;
use super::{Plan, Program, Streams};
use crate::host::interrupt::interrupted;
use crate::judge::policy::differing_answer;
use crate::judge::work::Work;
use crate::judge::{self, need};
use crate::outcome::note::Code;
use crate::outcome::{Outcome, RanOn, Verdict};
use crate::target::{AMPLE, Place, Target};
use crate::trace::controls::{
    AmpleFindings, Controls, Dependence, LeftOut, UnknownRead, WorkerPeaks,
};

/// A count of 1 is the least that takes memory. The other word is large as an integer, ordinary as
/// a float, and true in every byte.
const FILLERS: [u32; 2] = [1, 0x3f3f_3f3f];

/// A filler can keep a loop from ending, so a control may take this many times as long as a short run,
const PATIENCE: u32 = 4;
/// and this much more. A run that died of a refusal may have had most of its work ahead of it.
const GRACE: Duration = Duration::from_secs(5);
const GRACE_AFTER_DEATH: Duration = Duration::from_secs(30);

/// A control of a program that generates may run to its longest output where the first run did not.
const PATIENCE_WITH_CHOICES: u32 = 10;

/// About how many live allocations a control with ample memory is given room for.
const MOST_PIECES: u64 = 100_000;

/// What the runs of one search share, so that it makes each control once.
#[derive(Debug)]
pub struct SharedControls {
    jobs: usize,
    known: Mutex<Known>,
}

impl SharedControls {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, known: Mutex::default() }
    }
}

#[derive(Debug, Default)]
struct Known {
    findings: Vec<(Scope, FillerEffect)>,
    in_turn: Vec<(Scope, Vec<WorkerPeaks>)>,
    /// Each with the programs that it ran.
    ample: Vec<(Vec<Program>, JudgedRun)>,
}

/// The run that a control was made for.
#[derive(Debug)]
struct Scope {
    /// `largest` varies them.
    programs: Vec<Program>,
    cards: String,
    target: Target,
    kernels_read: BTreeSet<Option<String>>,
}

impl Scope {
    fn of(run: &JudgedRun, plan: &Plan) -> Self {
        let (cards, target) = (run.outcome.device_names(), run.target().clone());
        Self { programs: plan.programs(), cards, target, kernels_read: run.kernels_read() }
    }

    /// A program that can tell two cards apart may act on unknown bytes on one of them only. The
    /// sizes of one card do share a control, and `fit` checks its answer apart.
    fn covers(&self, run: &JudgedRun, plan: &Plan) -> bool {
        let looks_alike = || {
            let reads = run.outcome.reads.iter().copied();
            !run.work.was_refused() && differing_answer(reads, &self.target, run.target()).is_none()
        };
        self.programs == plan.programs()
            && run.kernels_read().is_subset(&self.kernels_read)
            && (self.cards == run.outcome.device_names() || looks_alike())
    }
}

/// What the other fillers did, beside a run with zeros.
#[derive(Clone, Debug)]
enum FillerEffect {
    /// They asked for no more. With the least peak of one that succeeded.
    NoMore(Option<u64>),
    /// Both asked for the same, which is more: the results choose a path, and no size.
    Path,
    Size(UnknownRead),
    Unrepeatable,
}

#[derive(Clone, Copy, PartialEq)]
struct Control {
    is_ample: bool,
    filler: u32,
}

struct JudgedRun {
    recorded: RecordedRun,
    outcome: Outcome,
    work: Work,
}

impl std::fmt::Debug for JudgedRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.outcome.fmt(f)
    }
}

impl JudgedRun {
    fn of(recorded: RecordedRun, outcome: Outcome) -> Result<Self> {
        let work = Work::of(&recorded.trace, &outcome, recorded.ledger.launches.clone())?;
        Ok(Self { recorded, outcome, work })
    }

    fn judged(recorded: RecordedRun) -> Result<Self> {
        let outcome = judge::unexplained(&recorded.trace)?;
        Self::of(recorded, outcome)
    }

    fn record(plan: &Plan, on: Place) -> Result<Self> {
        Self::judged(crate::run::record(plan, on, &|_| false)?)
    }

    fn kernels_read(&self) -> BTreeSet<Option<String>> {
        self.work.reads.iter().map(|read| read.kernel.clone()).collect()
    }

    fn target(&self) -> &Target {
        &self.recorded.header.target
    }

    fn filler(&self) -> u32 {
        self.recorded.header.controls.filler
    }

    fn has_the_cards_of(&self, other: &Self) -> bool {
        self.outcome.device_names() == other.outcome.device_names()
    }

    /// A program that fills a card with small pieces may fill any card so, which would take long.
    fn ample_memory(&self) -> Bytes {
        let card = self.outcome.devices.iter().map(|it| it.memory_bytes).max().unwrap_or(0);
        let pieces = self.work.most_pieces();
        if pieces < MOST_PIECES / 100 || self.outcome.peak_bytes < card / 2 {
            return AMPLE;
        }
        AMPLE.min(Bytes(card * (MOST_PIECES / pieces).max(2)).round_up(PAGE))
    }

    fn died_for_memory(&self) -> bool {
        self.outcome.verdict == Verdict::OutOfMemory && !self.work.succeeded
    }

    fn wants_ample(&self) -> bool {
        let was_struck = self.recorded.header.fault.is_some() && self.work.was_refused();
        self.outcome.verdict != Verdict::Unsupported
            && (self.work.ran_short() || self.work.read_the_size || was_struck)
    }
}

impl Known {
    fn finding(&self, run: &JudgedRun, plan: &Plan) -> Option<FillerEffect> {
        if run.work.reads.is_empty() {
            return Some(FillerEffect::NoMore(None));
        }
        let found = self.findings.iter().find(|(scope, _)| scope.covers(run, plan));
        found.map(|(_, finding)| finding.clone())
    }

    /// The position of an ample control for this run: of its own cards, or else of their vendor's.
    fn ample_for(&self, run: &JudgedRun, plan: &Plan) -> Option<usize> {
        let vendor = |run: &JudgedRun| run.target().devices[0].device.vendor;
        let usable = self.ample.iter().enumerate().filter(|(_, (programs, ample))| {
            *programs == plan.programs()
                && (vendor(ample), ample.filler()) == (vendor(run), run.filler())
        });
        usable.min_by_key(|(_, (_, ample))| !ample.has_the_cards_of(run)).map(|(at, _)| at)
    }
}

/// Gives the run whose trace has the verdict, with what the controls found in its header.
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
        || outcome.workers_may_share;
    let is_void = outcome.verdict == Verdict::Inconclusive
        && !outcome.notes.has(Code::SkippedResults)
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
    let mut known = search.known.lock().unwrap_or_else(PoisonError::into_inner);
    let mut checker = Checker {
        plan,
        on,
        ample: first.ample_memory(),
        limit: plan.timeout.map_or(limit, |own| own.min(limit)),
        // Services would want the same port or socket.
        at_once: search.jobs > 1 && plan.services.is_empty() && plan.exclusive.is_empty(),
        known: &mut known,
        ahead: Vec::new(),
        head_start: head_start.filter(|_| first.wants_ample() && first.ample_memory() == AMPLE),
        takes_bounds: false,
    };
    let (in_ptx, limit) = (first.work.in_ptx.clone(), checker.limit);
    let mut checked = checker.check(first)?;
    if let Some(Dependence::Size(UnknownRead { kernel: Some(kernel), .. })) =
        &checked.header.controls.dependence
        && in_ptx.contains(kernel)
        && let Some(mut computed) = with_lone_threads(plan, on, limit, kernel)?
    {
        computed.output = std::mem::take(&mut checked.output);
        checked = computed;
    }
    checked.ending.interrupted |= interrupted();
    Ok(checked)
}

/// A size comes from this kernel. If it has one thread, a dry run may be able to compute it, and
/// that run, with controls of its own, then gives the verdict.
fn with_lone_threads(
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
    known: &'a mut Known,
    /// Controls that were run side by side, before they were asked for.
    ahead: Vec<(Control, JudgedRun)>,
    head_start: Option<HeadStart>,
    /// Set for the control that takes the bounds, and for those that then check it.
    takes_bounds: bool,
}

impl Checker<'_> {
    fn check(&mut self, mut run: JudgedRun) -> Result<RecordedRun> {
        // The fillers of a run that died are tried on the whole of its work, and so on ample memory.
        let mut wanted = Vec::new();
        if run.wants_ample() && self.known.ample_for(&run, self.plan).is_none() {
            wanted.push(Control { is_ample: true, filler: 0 });
        }
        let is_ample = run.died_for_memory() && run.wants_ample();
        if self.known.finding(&run, self.plan).is_none() {
            wanted.extend(FILLERS.map(|filler| Control { is_ample, filler }));
        }
        self.run_ahead(&wanted)?;
        let (mut controls, zeros_succeeded) = (Controls::default(), run.work.succeeded);
        if !is_ample {
            match self.fillers(&run, false)? {
                FillerEffect::NoMore(_) => {}
                FillerEffect::Size(read) => controls.dependence = Some(Dependence::Size(read)),
                FillerEffect::Unrepeatable => controls.unrepeatable = true,
                FillerEffect::Path => {
                    let filler = FILLERS[0];
                    let mut control = self.control(Control { is_ample: false, filler })?;
                    // A control's success does not show that the first run's failure was ours.
                    if run.work.succeeded || control.work.was_refused() && !control.work.succeeded {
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
        // The path that both fillers took may be a loop that they keep from ending.
        let is_whole = controls.ample.as_ref().is_some_and(|ample| ample.succeeded);
        if controls.filler != 0 && zeros_succeeded && run.died_for_memory() && !is_whole {
            controls.dependence = Some(Dependence::Ending);
        }
        if run.outcome.workers_may_share && !run.died_for_memory() {
            controls.in_turn = self.peaks_in_turn(&run)?;
        }
        run.recorded.header.controls = controls;
        Ok(run.recorded)
    }

    /// Threads that overlap split a pool's growth by chance. Taking turns shows what one needs.
    fn peaks_in_turn(&mut self, run: &JudgedRun) -> Result<Vec<WorkerPeaks>> {
        let mut known = self.known.in_turn.iter();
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
        self.known.in_turn.push((Scope::of(run, self.plan), found.clone()));
        Ok(found)
    }

    /// A count with a known bound has been the least so far. A pass at the bound is a pass.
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
            self.known.ample.retain(|(programs, _)| *programs != self.plan.programs());
            return Ok(most);
        }
        self.takes_bounds = false;
        if !most.work.succeeded {
            controls.dependence = Some(Dependence::Bound(count));
        }
        Ok(least)
    }

    fn fillers(&mut self, zeros: &JudgedRun, is_ample: bool) -> Result<FillerEffect> {
        if let Some(known) = self.known.finding(zeros, self.plan) {
            return Ok(known);
        }
        let [small, large] = FILLERS.map(|filler| Control { is_ample, filler });
        self.run_ahead(&[small, large])?;
        let runs = [self.control(small)?, self.control(large)?];
        let finding = self.compare_fillers(zeros, &runs, is_ample)?;
        self.known.findings.push((Scope::of(zeros, self.plan), finding.clone()));
        self.ahead.extend([small, large].into_iter().zip(runs));
        Ok(finding)
    }

    fn compare_fillers(
        &self,
        zeros: &JudgedRun,
        runs: &[JudgedRun; 2],
        is_ample: bool,
    ) -> Result<FillerEffect> {
        let [small, large] = [&runs[0].work, &runs[1].work];
        if small.reads.is_empty() || large.reads.is_empty() {
            return Ok(FillerEffect::Unrepeatable);
        }
        let alike = !small.asks_more_than(large) && !large.asks_more_than(small);
        if alike && small.asks_more_than(&zeros.work) {
            return Ok(FillerEffect::Path);
        }
        for (run, filler) in runs.iter().zip(FILLERS) {
            if !run.work.asks_more_than(&zeros.work) {
                continue;
            }
            if let Some(read) = run.work.read_before_a_new_size(&zeros.work) {
                return Ok(FillerEffect::Size(read.clone()));
            }
            // More pieces of one size can come from the timing of threads, which seldom repeats.
            let is_sure = run.work.was_refused() && !zeros.work.was_refused();
            if is_sure || self.run(Control { is_ample, filler })?.work.asks_more_than(&zeros.work) {
                return Ok(FillerEffect::Size(run.work.reads.last().cloned().unwrap_or_default()));
            }
        }
        let successes = runs.iter().filter(|run| run.work.succeeded);
        Ok(FillerEffect::NoMore(successes.map(|run| run.outcome.peak_bytes).min()))
    }

    fn compare_with_ample(&mut self, run: &JudgedRun, controls: &mut Controls) -> Result<()> {
        let own = Control { is_ample: true, filler: run.filler() };
        let mut ample = match self.known.ample_for(run, self.plan) {
            Some(at) => self.known.ample.remove(at).1,
            None => self.control(own)?,
        };
        // A refusal may be excused only if it comes with all the memory that a program could want.
        let had_less = ample.outcome.devices.iter().any(|it| it.memory_bytes < AMPLE.0);
        if had_less && !run.work.probe_refusals(&ample.work).is_empty() {
            self.ample = AMPLE;
            ample = self.run(own)?;
        }
        let mut found = self.compare(run, &ample)?;
        // Another card may be given other kernels, whatever its memory.
        if found.left_out.is_some() && !ample.has_the_cards_of(run) {
            self.known.ample.push((self.plan.programs(), ample));
            ample = self.control(own)?;
            found = self.compare(run, &ample)?;
        }
        let finding = match run.died_for_memory() && run.filler() == 0 {
            true => Some(self.fillers(&ample, true)?),
            false => self.known.finding(&ample, self.plan),
        };
        found.is_whole &= ample.work.bounded.is_none() || self.takes_bounds;
        found.is_whole &= match finding {
            Some(FillerEffect::NoMore(_)) => true,
            Some(FillerEffect::Path) => run.filler() == FILLERS[0],
            _ => false,
        };
        if let Some(FillerEffect::NoMore(Some(peak))) = finding
            && run.died_for_memory()
            && !run.work.reads.is_empty()
            && !ample.work.succeeded
            && peak <= run.outcome.need.available_bytes.unwrap_or(0)
        {
            controls.dependence = Some(Dependence::Ending);
        }
        controls.unrepeatable |= !reached_the_doubt(own, &ample);
        controls.ample = Some(found);
        self.known.ample.push((self.plan.programs(), ample));
        Ok(())
    }

    fn compare(&self, run: &JudgedRun, ample: &JudgedRun) -> Result<AmpleFindings> {
        let (own, whole) = (&run.work, &ample.work);
        let fills_the_card = whole.succeeded
            && (whole.ran_short()
                || whole.read_the_size && ample.outcome.peak_bytes > ample.outcome.headroom_bytes);
        let adapts = fills_the_card || own.chose_its_sizes(whole);
        let in_pools = ample.outcome.devices.iter().map(|it| Some(it.without_idle_pool()?.0));
        let in_pools: Option<Vec<u64>> = in_pools.collect();
        let reserves = in_pools.is_some();
        let (peaks, is_whole) = match in_pools {
            _ if run.outcome.verdict == Verdict::Fits => (Vec::new(), false),
            Some(peaks) => (peaks, whole.succeeded),
            None if adapts => (Vec::new(), false),
            None => need::by_replay(&ample.recorded.trace, run.target())?,
        };
        let probe_refusals = own.probe_refusals(whole);
        let has_counted_refusal = run.outcome.refusals > probe_refusals.len() as u64;
        let (own_size, missing_size) = (own.largest_not_in(whole), whole.largest_not_in(own));
        let launches = own.launches_left_out(whole).filter(|_| own.succeeded);
        let is_left_out = match launches {
            None => false,
            Some(LeftOut::Launches { made: 0, .. }) => whole.succeeded || !adapts,
            Some(_) if has_counted_refusal => true,
            Some(_) if adapts || own_size.is_some() => false,
            Some(_) if missing_size.is_some() => true,
            // A loop that runs for a time never launches as often twice.
            Some(_) => {
                self.run(Control { is_ample: false, filler: run.filler() })?.work.launches_as(own)
            }
        };
        let has_a_replacement = own_size.is_some()
            || own.has_a_kernel_not_in(whole)
            || own.launch_count() > whole.launch_count();
        // On a small card, a probe may be refused its very first piece.
        let is_a_probes = |size| !has_counted_refusal && own.asked_for(size);
        let memory =
            missing_size.filter(|&it| own.succeeded && !has_a_replacement && !is_a_probes(it));
        Ok(AmpleFindings {
            peaks,
            is_whole,
            sizes_itself: !reserves && (fills_the_card || adapts && ample.has_the_cards_of(run)),
            probe_refusals,
            left_out: (launches.filter(|_| is_left_out))
                .or(memory.map(|size| LeftOut::Memory { bytes: size.0 })),
            carried_on: own.launch_count() > run.recorded.ledger.launches_before_refusal,
            got_further: !own.succeeded && !adapts && missing_size.is_some() && own_size.is_none(),
            succeeded: whole.succeeded,
            fails_alike: !own.succeeded
                && run.recorded.ending.command == ample.recorded.ending.command
                && own.launches_as(whole)
                && (own.launch_count() > 0 || missing_size.is_none())
                && !own.died_of_a_refusal()
                && !whole.died_of_a_refusal(),
        })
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
        // One that lost a port or a lock to another says nothing, and is made when it is asked for.
        let runs = wanted.into_iter().zip(runs);
        self.ahead.extend(runs.filter(|(control, run)| reached_the_doubt(*control, run)));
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

/// The plan of a control that differs in nothing that the program can see.
pub(super) fn plan_from(own: &Plan) -> Plan {
    let input = own.input.clone().or(own.input_copy.clone());
    Plan { is_control: true, streams: Streams::Captured, input, ..own.clone() }
}

/// Whether a control got as far as the read or the request that it is to check.
fn reached_the_doubt(control: Control, run: &JudgedRun) -> bool {
    match control {
        Control { filler: 0, .. } => run.work.read_the_size || run.outcome.peak_bytes > 0,
        _ => !run.work.reads.is_empty(),
    }
}
