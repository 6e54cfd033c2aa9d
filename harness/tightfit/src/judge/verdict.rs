//! The verdict, and what its reader must know. Every way not to vouch for a pass is in here.

use tightfit_model::layout::{DEFAULT_FRAME, PAGE};
use tightfit_model::{Api, Bytes, Device, Kind, Query, Reason, names_kernel};

use super::ends::Ends;
use super::tally::{Stop, Tally};
use super::wording::INSTALL_POCL;
use crate::outcome::note::{Code, Notes, Weight};
use crate::outcome::{DeviceUse, Verdict};
use crate::target::{Basis, Place, Target};
use crate::trace::{Ending, Status};

impl Tally {
    pub(super) fn judge(&self) -> (Verdict, Notes) {
        let mut notes = self.notes.clone();
        let verdict = match (&self.stop, self.playback.ending()) {
            (Some(Stop::NewRefusal(reason)), _) => {
                let text = "replay stops at this refusal; a live run would show whether the \
                    program recovers";
                notes.add(Code::ReplayStopped, text);
                Verdict::refused(reason.is_unsupported())
            }
            (Some(Stop::NoCuda), _) => {
                notes.add(Code::NoCuda, "the program uses CUDA, which this device does not have");
                Verdict::Unsupported
            }
            (Some(Stop::Unknowable(why)), _) => {
                notes.add(Code::ReplayDiverged, why);
                Verdict::Inconclusive
            }
            (None, None) => Verdict::Inconclusive,
            (None, Some(ending)) => self.judge_whole_run(ending, &mut notes),
        };
        if verdict.is_pass() {
            self.doubt_the_pass(&mut notes);
        }
        let doubted = verdict.is_pass() && notes.any_of(Weight::Doubts);
        if verdict != Verdict::Failed {
            notes.remove(Code::Unanswered);
        }
        let voided = notes.any_of(Weight::Voids) || notes.any_of(Weight::Excuses);
        let verdict = if doubted || voided { Verdict::Inconclusive } else { verdict };
        // A refusal before the cut stands.
        if self.playback.ending().is_none() {
            let text = "the trace is truncated: this is only what happened up to the cut";
            notes.add(Code::Truncated, text);
        }
        self.add_general_notes(verdict, &mut notes);
        (verdict, notes)
    }

    /// Whether the run would pass, as far as it got, but for its check of skipped kernels' results.
    pub(super) fn only_wrong_results(&self, verdict: Verdict, notes: &Notes) -> bool {
        let (Verdict::Failed, 0, Some(ending)) = (verdict, self.refusals, self.playback.ending())
        else {
            return false;
        };
        let (members, mut notes) = (&self.playback.members, notes.clone());
        self.doubt_the_pass(&mut notes);
        let read_back = |pid| self.read_back.iter().any(|it| members[it].pid == pid);
        // This is how the system ends a process when the host's memory runs out.
        let killed = |status| matches!(status, Some(Status::Killed(9) | Status::Exited(137)));
        let died_otherwise = members.iter().any(|(&process, member)| {
            let status = self.playback.status(process);
            let failed = status.is_none_or(|status| status != Status::Exited(0));
            killed(status) || failed && member.service.is_none() && !read_back(member.pid)
        });
        !self.read_back.is_empty()
            && notes.obstacles().next().is_none()
            && !died_otherwise
            && ending.command.is_some()
            && !killed(ending.command)
            && !ending.services.iter().any(|status| status.is_failure())
    }

    /// The verdict that the run has if no note stands against it.
    fn judge_whole_run(&self, ending: &Ending, notes: &mut Notes) -> Verdict {
        if ending.interrupted {
            notes.add(Code::Interrupted, "the run was interrupted");
        }
        if ending.incomplete {
            notes.add(Code::Incomplete, "part of the run could not be recorded; is the disk full, or was tightfit's keeper process killed?");
        }
        match ending.ballast_held {
            Some(true) => notes.add(
                Code::Ballast,
                "with ballast only the free memory is the target's; the card's total, geometry \
                and capabilities are the host's",
            ),
            Some(false) => notes
                .add(Code::BallastLost, "the process that held the ballast ended during the run"),
            None => {}
        }
        self.add_doubts(ending, notes);
        if notes.any_of(Weight::Voids) {
            return Verdict::Inconclusive;
        }
        if ending.command.is_none() {
            let last = ending.services.len();
            let text = format!("service {last} never became ready, so the command was not run");
            notes.add(Code::Process, text);
        }
        if ending.timed_out {
            return Verdict::Timeout;
        }
        for (position, status) in
            ending.services.iter().enumerate().filter(|(_, status)| status.is_failure())
        {
            notes.add(Code::Process, format!("service {} {status}", position + 1));
        }
        let mut refused_and_failed = None;
        for (&process, member) in &self.playback.members {
            let (status, refusal) = (self.playback.status(process), self.refused.get(&process));
            if status.is_none_or(Status::is_failure) {
                refused_and_failed = refused_and_failed.max(refusal);
            }
            let remark = match status {
                _ if ending.command != Some(Status::Exited(0)) => continue,
                _ if member.api == Api::Nvml && refusal.is_none() => continue,
                None => "ended without calling `exit`, as when a signal kills it".into(),
                Some(Status::Stopped) if member.service.is_none() => {
                    "was still running when the command ended, and was stopped".into()
                }
                Some(status) if status.is_failure() => {
                    format!("{status}, though the command succeeded")
                }
                _ => continue,
            };
            notes.add(Code::Unfinished, format!("{} {remark}", member.program));
        }
        let failed = ending.command != Some(Status::Exited(0))
            || ending.services.iter().any(|status| status.is_failure());
        // The last refusal is the one that the program did not get past.
        match refused_and_failed.or(self.refused.values().max().filter(|_| failed)) {
            Some(&(_, for_a_capability)) => Verdict::refused(for_a_capability),
            None if failed => Verdict::Failed,
            None if self.refusals == 0 => Verdict::Fits,
            None => Verdict::Recovered,
        }
    }

    fn add_doubts(&self, ending: &Ending, notes: &mut Notes) {
        for program in &ending.bypassed {
            let text = format!(
                "{program} reached a driver without the shim; did its parent clear the environment?"
            );
            notes.add(Code::Bypassed, text);
        }
        if ending.escaped {
            notes.add(
                Code::Bypassed,
                "a program was started as another user, who cannot reach the run's shims",
            );
        }
        let header = &self.playback.header;
        if self.playback.members.is_empty() {
            let hint = match header.ran_on {
                Place::Cpu if !header.cuda_ran_dry => {
                    "; `cpu` serves only OpenCL, so try `--on dry` for a CUDA program".into()
                }
                Place::Dry if !header.had_opencl_driver => {
                    format!("; an OpenCL program needs PoCL ({INSTALL_POCL})")
                }
                _ => String::new(),
            };
            notes.add(Code::NoDeviceCall, format!("no device call was seen{hint}"));
        }
        let tried_cuda = self.playback.members.values().any(|member| member.api == Api::Cuda);
        if tried_cuda
            && !self.is_nvidia()
            && self.devices().iter().all(|device| device.peak_bytes == 0)
        {
            let text = "the program found no CUDA device here, and went on without one";
            notes.add(Code::NoCudaDevice, text);
        }
        if header.fault.is_some() && self.refusals == 0 {
            let text = "the fault never struck: no allocation or launch matched it";
            notes.add(Code::NeverHappened, text);
        }
        // A misspelt name must not quietly make the machine roomier.
        let target = &self.playback.target;
        for (position, neighbour) in target.neighbours.iter().enumerate() {
            for (trigger, present, verb) in
                [(&neighbour.arrives, true, "arrived"), (&neighbour.leaves, false, "left")]
            {
                if trigger.is_some() && !self.moves.contains(&(position, present)) {
                    let name = &neighbour.name;
                    let why = if self.replaying {
                        "it did not in the recording"
                    } else {
                        "no call matched its event"
                    };
                    let text = format!("`{name}` never {verb}: {why}");
                    notes.add(Code::NeverHappened, text);
                }
            }
        }
        let launched =
            |written: &str| self.stated.iter().any(|symbol| names_kernel(written, symbol));
        for kernel in target.frames.keys().filter(|kernel| !launched(kernel)) {
            let text = format!(
                "the scenario states a frame for `{kernel}`, and no kernel of that name was launched"
            );
            notes.add(Code::NeverHappened, text);
        }
    }

    /// The ways in which a program can succeed without showing that it fits.
    fn doubt_the_pass(&self, notes: &mut Notes) {
        let read =
            |queries: Vec<Query>| queries.into_iter().map(describe).collect::<Vec<_>>().join(", ");
        if !self.did_work
            && self.refusals == 0
            && !notes.has(Code::NoDeviceCall)
            && !notes.has(Code::NoCudaDevice)
        {
            let looked = match read(self.reads.iter().copied().collect()) {
                all if all.is_empty() => "looked for a device".to_owned(),
                all => format!("read the device's {all}"),
            };
            let text = format!(
                "the program {looked}, and then neither took memory on it nor ran a kernel; it may have taken a CPU path"
            );
            notes.add(Code::NoDeviceUse, text);
        }
        if self.ends.as_ref().is_some_and(Ends::namesake_refuses) {
            let text = "a smaller card has this name too, and the run would not fit on that one; \
                name the card with its size";
            notes.add(Code::SharedName, text);
        }
        let on_windows = self
            .playback
            .target
            .devices
            .iter()
            .zip(self.devices())
            .filter(|(it, _)| it.is_on_windows());
        if on_windows.into_iter().any(|(_, device)| self.managed().0 > device.headroom_bytes) {
            notes.add(
                Code::Unmodelled,
                "under Windows, managed memory must fit on the card, and this may not",
            );
        }
        let lower = read(self.read_figures(std::cmp::Ordering::is_lt));
        if !lower.is_empty() {
            let text = format!(
                "the program read the device's {lower}, which this one has less of than the recording's, so it might give up here; run it live"
            );
            notes.add(Code::NeedsLiveRun, text);
        }
    }

    /// The figures that the program read which compare in this way with the recording's.
    fn read_figures(&self, wanted: fn(std::cmp::Ordering) -> bool) -> Vec<Query> {
        let (now, was) = (&self.playback.target, &self.playback.header.target);
        let differs = |query: &Query| {
            (0..now.devices.len().min(was.devices.len()))
                .any(|at| wanted(compare(*query, now, was, at)))
        };
        self.reads.iter().copied().filter(differs).collect()
    }

    fn add_general_notes(&self, verdict: Verdict, notes: &mut Notes) {
        let devices = self.devices();
        // A compiler's spills seldom make a frame more than four times what its source shows.
        let is_roomy = |it: &DeviceUse| {
            it.at_peak.get("stacks").is_none_or(|stacks| stacks * 3 < it.headroom_bytes)
        };
        if verdict == Verdict::Fits && devices.iter().all(is_roomy) {
            notes.remove(Code::Frame);
        }
        match self.asked_after_reading_back {
            Some(_) if matches!(verdict, Verdict::Failed | Verdict::Timeout) => notes.add(
                Code::SkippedResults,
                "the likely cause is that a dry run skips kernels: the program read their results \
                back, and those are zeros. Turn its check of the results off, or run it on a GPU",
            ),
            Some(true) if verdict.is_pass() => notes.add(
                Code::SkippedResults,
                "the program took memory after it read a skipped kernel's results as zeros, so a \
                size that depends on them would differ on a GPU",
            ),
            _ => {}
        }
        for (device, settled) in devices
            .iter()
            .zip(&self.playback.target.devices)
            .filter(|(device, _)| device.peak_bytes > 0)
        {
            let (name, headroom) = (&device.name, Bytes(device.headroom_bytes));
            if settled.is_on_windows() && self.refusals > 0 && verdict != Verdict::Unsupported {
                let text = "Windows may page to the host's memory instead of refusing, so there \
                    the program may only slow down";
                notes.add(Code::Paging, text);
            }
            if settled.is_on_windows()
                && settled.device.pinned_limit.is_none()
                && self.pinned() > Bytes::gib(1)
            {
                let text = format!(
                    "{} of the host's memory is pinned, and WSL2 limits that; the device's `pinned_limit` can say to what",
                    self.pinned()
                );
                notes.add(Code::Uncertain, text);
            }
            if verdict == Verdict::Unsupported
                && settled.source("compute_capability").0 == Basis::Estimated
            {
                let capability = settled.device.compute_capability;
                notes.add(
                    Code::Uncertain,
                    format!("{name}'s compute capability ({capability}) is an estimate"),
                );
            }
            let stacks = Bytes(device.at_peak.get("stacks").copied().unwrap_or(0));
            let refused_stacks =
                self.first.as_ref().and_then(|it| it.reason) == Some(Reason::Memory(Kind::Stacks));
            if settled.source("sm_count").0 == Basis::Estimated
                && (stacks > headroom || refused_stacks)
            {
                let count = settled.device.sm_count;
                let text = format!(
                    "{name}'s SM count ({count}) is an estimate, and thread stacks grow with it"
                );
                notes.add(Code::Uncertain, text);
            }
            if self.managed() > headroom.max(PAGE) {
                let size = self.managed();
                let text = format!(
                    "{size} of managed memory is not charged, since the driver can evict it, and it would have to"
                );
                notes.add(Code::Managed, text);
            }
        }
        let read: Vec<_> =
            self.read_figures(std::cmp::Ordering::is_ne).into_iter().map(describe).collect();
        if !read.is_empty() && !notes.has(Code::NeedsLiveRun) {
            let text = format!(
                "the program read the device's {}, and might have acted otherwise on this one",
                read.join(", ")
            );
            notes.add(Code::ReadTheDevice, text);
        }
    }
}

/// How one machine's answer to a query compares with another's. Only a figure that a program can
/// find too small is ever `Less`.
fn compare(query: Query, now: &Target, was: &Target, at: usize) -> std::cmp::Ordering {
    let (a, b) = (&now.devices[at].device, &was.devices[at].device);
    let free = |target: &Target, device: &Device| {
        let held =
            target.neighbours.iter().filter(|it| it.device as usize == at).map(|it| it.holds.0);
        device.free(device.context + device.stacks(DEFAULT_FRAME) + held.sum())
    };
    let differs = |differs: bool| differs.cmp(&false);
    match query {
        Query::TotalMemory => a.memory.cmp(&b.memory),
        Query::FreeMemory => free(now, a).cmp(&free(was, b)),
        Query::SharedMemory => a.shared_memory.cmp(&b.shared_memory),
        Query::Capability if b.pools && !a.pools || b.managed && !a.managed || b.vmm && !a.vmm => {
            std::cmp::Ordering::Less
        }
        Query::Capability => differs((a.pools, a.managed, a.vmm) != (b.pools, b.managed, b.vmm)),
        Query::Name => differs(a.api_name != b.api_name),
        Query::SmCount => differs((a.sm_count, a.threads_per_sm) != (b.sm_count, b.threads_per_sm)),
        Query::ComputeCapability => differs(a.compute_capability != b.compute_capability),
    }
}

pub fn describe(query: Query) -> &'static str {
    match query {
        Query::TotalMemory => "size",
        Query::FreeMemory => "free memory",
        Query::Name => "name",
        Query::SmCount => "SM count",
        Query::ComputeCapability => "compute capability",
        Query::Capability => "capabilities",
        Query::SharedMemory => "shared memory",
    }
}
