//! What passes, and when a replay is valid. Every command takes its answer from here.

use tightfit_model::identity::{self, Order};
use tightfit_model::layout::DEFAULT_FRAME;
use tightfit_model::{Bytes, Device, Query, Request, Space};

use super::facts::{Facts, Stop};
use super::refusals::CountedRefusal;
use super::{doubts, guard, remarks, wording};
use crate::outcome::note::{NoteCode, Notes, Weight};
use crate::outcome::{Outcome, RanOn, Verdict};
use crate::target::Target;
use crate::trace::controls::{Dependence, LeftOut};
use crate::trace::{Ending, ProcessStatus};

pub(super) struct Decision {
    pub verdict: Verdict,
    /// The refusal that an `out-of-memory` or `unsupported` verdict rests on.
    pub fatal: Option<CountedRefusal>,
    pub notes: Notes,
}

impl Outcome {
    pub fn passes(&self) -> bool {
        self.verdict.is_success() && !self.notes.has(NoteCode::WorkLeftOut)
    }

    /// The user accepts a program that succeeds without what it was refused.
    pub fn allow_recovery(&mut self) {
        if !self.notes.has(NoteCode::WorkLeftOut) {
            return;
        }
        self.notes.remove(NoteCode::WorkLeftOut);
        if self.verdict != Verdict::Inconclusive && !self.verdict.is_success() {
            let is_doubted = self.notes.obstacles().next().is_some();
            self.verdict = if is_doubted { Verdict::Inconclusive } else { Verdict::Recovered };
            (self.explanation.fatal, self.explanation.last_refusal) = (None, None);
        }
    }

    /// The replayed trace is of another build, command or input than today's.
    pub fn mark_stale(&mut self, why: &str) {
        self.notes.add(NoteCode::Stale, why);
        self.verdict = Verdict::Inconclusive;
    }

    /// The program succeeded without using the device, and would do the same on a larger card. A
    /// test that needs no GPU passes in this way.
    pub fn uses_no_gpu(&self) -> bool {
        // Only a dry run has the control that shows what the program does on a larger card.
        let is_checked = self.recorded_on.map_or(self.ran_on, Into::into) == RanOn::Dry;
        self.made_no_device_call()
            || self.notes.is_only_obstacle(NoteCode::NoDeviceUse)
                && (is_checked || !self.read_the_size())
    }

    /// The program failed after it read unknown bytes, and there is no other reason to doubt the
    /// run.
    pub fn fails_only_on_unknown_bytes(&self) -> bool {
        self.verdict == Verdict::Inconclusive
            && self.notes.is_only_obstacle(NoteCode::SkippedResults)
    }
}

pub(super) fn decide(facts: &Facts) -> Decision {
    let mut notes = facts.notes.clone();
    let last = facts.refusals.last.values().max().copied();
    let (verdict, fatal) = match (&facts.stop, facts.playback.ending()) {
        (Some(Stop::NewRefusal(reason)), _) => {
            let text =
                "replay stops at this refusal; a live run would show whether the program recovers";
            notes.add(NoteCode::ReplayStopped, text);
            (Verdict::refused(reason.is_unsupported()), last)
        }
        (Some(Stop::NoCuda), _) => {
            notes.add(NoteCode::NoCuda, "the program uses CUDA, which this device does not have");
            (Verdict::Unsupported, None)
        }
        (Some(Stop::Unknowable(why)), _) => {
            notes.add(NoteCode::ReplayDiverged, why);
            (Verdict::Inconclusive, None)
        }
        (None, None) => (Verdict::Inconclusive, None),
        (None, Some(ending)) => of_whole_run(facts, ending, &mut notes),
    };
    if let Some(ending) = facts.playback.ending() {
        guard::add_notes(&ending.guard, verdict, &mut notes);
    }
    if verdict != Verdict::Failed {
        notes.remove(NoteCode::Unanswered);
        notes.remove(NoteCode::Undefined);
        notes.remove(NoteCode::HostLacksCode);
    }
    let is_void = notes.any_of(Weight::Voids) || notes.any_of(Weight::Excuses);
    let is_doubted = verdict.is_success() && notes.any_of(Weight::Doubts);
    let verdict = if is_void || is_doubted { Verdict::Inconclusive } else { verdict };
    // This comes after the verdict, since a refusal in a truncated trace is still a real one.
    if facts.playback.ending().is_none() {
        let text = "the trace is truncated: this is only what happened up to the cut";
        notes.add(NoteCode::Truncated, text);
    }
    remarks::add(facts, verdict, &mut notes);
    Decision { verdict, fatal: fatal.filter(|_| verdict != Verdict::Inconclusive), notes }
}

/// The run's verdict before any note makes it inconclusive, and the refusal that it rests on.
fn of_whole_run(
    facts: &Facts,
    ending: &Ending,
    notes: &mut Notes,
) -> (Verdict, Option<CountedRefusal>) {
    doubts::of_any_run(facts, ending, notes);
    if notes.any_of(Weight::Voids) {
        return (Verdict::Inconclusive, None);
    }
    doubts::of_processes(facts, ending, notes);
    if ending.timed_out {
        blame_unknown_bytes(facts, "ran past its time limit", notes);
        return (Verdict::Timeout, None);
    }
    let has_failed = ending.has_failed();
    let died = |process| facts.playback.status(process).is_none_or(ProcessStatus::is_failure);
    let last = &facts.refusals.last;
    let of_the_dead = last.iter().filter(|(process, _)| died(**process)).map(|(_, it)| it).max();
    let fails_alike = facts.ample().is_some_and(|ample| ample.fails_alike);
    // The last refusal is the one that the program did not get past.
    match of_the_dead.or(last.values().max().filter(|_| has_failed)).filter(|_| !fails_alike) {
        Some(&refused) => {
            if let (Some(Dependence::Ending), Some(read)) =
                (&facts.controls().dependence, facts.unknown_reads.last())
            {
                notes.add(NoteCode::UnknownSize, wording::endless(read, facts.obstacle_to_the_cpu));
            }
            (Verdict::refused(refused.is_unsupported), Some(refused))
        }
        // A framework's allocator refuses by itself what its pool or its limit has no room for.
        None if has_failed && facts.frameworks.ran_out.is_some() && !fails_alike => {
            (Verdict::OutOfMemory, None)
        }
        None if has_failed => {
            blame_unknown_bytes(facts, "failed", notes);
            (Verdict::Failed, None)
        }
        None => of_success(facts, notes),
    }
}

/// A failure with nothing refused may be tightfit's doing, if the program read made-up bytes.
fn blame_unknown_bytes(facts: &Facts, ended: &str, notes: &mut Notes) {
    let ample = facts.ample().cloned().unwrap_or_default();
    let is_refused = !facts.refusals.last.is_empty() && !ample.fails_alike;
    // The control had the same filler, so if it succeeded then the card is to blame.
    let Some(read) = facts.unknown_reads.last().filter(|_| !is_refused && !ample.succeeded) else {
        return;
    };
    notes.add(
        NoteCode::SkippedResults,
        wording::ended_after(read, ended, facts.obstacle_to_the_cpu),
    );
    if ample.got_further {
        notes.add(
            NoteCode::CardTooSmall,
            "with ample memory the program gets further before it fails",
        );
    }
    doubts::of_a_failed_check(facts, notes);
}

/// The program exited with 0, which does not yet show that it did its work on the device.
fn of_success(facts: &Facts, notes: &mut Notes) -> (Verdict, Option<CountedRefusal>) {
    doubts::of_a_pass(facts, notes);
    doubts::of_the_controls(facts, notes);
    let (refusals, ample) = (&facts.refusals, facts.ample());
    let left_out = ample.and_then(|ample| ample.left_out.as_ref());
    let Some(first) = &refusals.first else {
        if let Some(work) = left_out {
            notes.add(NoteCode::CardTooSmall, wording::left_out_after_a_look(work));
        }
        return (if refusals.count == 0 { Verdict::Fits } else { Verdict::Recovered }, None);
    };
    let unmet = refusals.first_unmet();
    // After a retry, a caching allocator asks for other sizes than it does with ample memory. A
    // missing size is then no sign of missing work, though a missing launch is.
    let left_out = left_out.filter(|it| unmet.is_some() || matches!(it, LeftOut::Launches { .. }));
    if unmet.is_none() && left_out.is_none() {
        return (Verdict::Recovered, None);
    }
    notes.add(NoteCode::WorkLeftOut, wording::left_out_after_a_refusal(first, left_out));
    // A program that falls back to the CPU stops using the device. One that keeps launching
    // kernels, or loses a launch, has more likely ignored the error, which is no recovery.
    let carried_on_without_it = left_out.is_some() && ample.is_some_and(|ample| ample.carried_on);
    match refusals
        .lost_launch()
        .or(unmet.filter(|it| carried_on_without_it || it.is_for_room && !facts.did_work))
    {
        Some(lost) => (Verdict::refused(lost.is_unsupported), Some(lost)),
        None => (Verdict::Recovered, None),
    }
}

/// Whether a request shows that the program uses the device, and does not just prepare to.
pub(super) fn is_work(request: &Request) -> bool {
    match request {
        Request::Launch { .. } | Request::Reserve { space: Space::Managed, .. } => true,
        Request::Reserve { .. } | Request::LoadModule { .. } => false,
        Request::Need { .. } | Request::NeedSharedMemory { .. } => false,
        _ => request.size() > Bytes::ZERO,
    }
}

/// The first figure that a program read and that differs between the two machines.
///
/// A program learns of its device only from the driver's answers. Its recorded requests therefore
/// stand for a run on another machine only if every answer would be the same.
pub fn differing_answer(
    reads: impl IntoIterator<Item = Query>,
    was: &Target,
    now: &Target,
) -> Option<Query> {
    let devices = was.devices.len().min(now.devices.len());
    let differs = |query: &Query| (0..devices).any(|at| !answers_alike(*query, was, now, at));
    reads.into_iter().find(differs)
}

fn answers_alike(query: Query, was: &Target, now: &Target, at: usize) -> bool {
    let (a, b) = (&was.devices[at].device, &now.devices[at].device);
    let free = |target: &Target, device: &Device| {
        let neighbours = target.neighbours.iter().filter(|it| it.device as usize == at);
        let held = neighbours.map(|it| it.holds.0).sum();
        let own = device.context + device.stacks(DEFAULT_FRAME);
        device.free_for(own, own + held)
    };
    let geometry = |device: &Device| (device.sm_count, device.threads_per_sm);
    let switches = |it: &Device| (it.pools, it.managed, it.vmm, it.exclusive, it.windows);
    match query {
        Query::DriverVersion => was.for_model().cuda_version() == now.for_model().cuda_version(),
        // The requests name devices by their place in the target, which is not CUDA's number.
        Query::DeviceOrder => {
            let [was, now] = [was, now].map(|it| {
                identity::visible(&it.for_model().devices, None, Order::FastestFirst).devices
            });
            was.iter().zip(&now).all(|(was, now)| was == now)
        }
        Query::PeerAccess => (was.devices.iter().zip(&now.devices))
            .all(|(x, y)| a.reaches(&x.device) == b.reaches(&y.device)),
        Query::Hardware => a.hardware == b.hardware,
        Query::TotalMemory => (a.memory, a.largest_buffer) == (b.memory, b.largest_buffer),
        // What a kernel's stacks leave free depends on the geometry.
        Query::FreeMemory => (free(was, a), geometry(a)) == (free(now, b), geometry(b)),
        Query::Name => a.api_name == b.api_name,
        Query::SmCount => geometry(a) == geometry(b),
        Query::ComputeCapability => a.compute_capability == b.compute_capability,
        Query::Capability => switches(a) == switches(b),
        Query::SharedMemory => a.shared_memory == b.shared_memory,
    }
}
