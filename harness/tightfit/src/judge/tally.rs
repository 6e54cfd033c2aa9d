//! One pass over a trace, keeping what the outcome needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tightfit_model::layout::{DEFAULT_FRAME, PAGE};
use tightfit_model::{
    Answer, Api, Bytes, DeviceIndex, Event, FrameSource, Handle, Kind, Note, ProcessId, Query,
    Reason, Request, Space, Vendor,
};

use super::ends::Ends;
use super::peaks::Peaks;
use super::probe::Streak;
use super::wording;
use crate::outcome::note::{Code, Notes};
use crate::outcome::{DeviceUse, Outcome, RanOn, Refusal, Verdict};
use crate::target::Place;
use crate::trace::call_stack::kernel_name;
use crate::trace::{Playback, Step};

/// Why a pass over the trace ended before the trace did.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stop {
    /// On replay: a refusal that the recording did not have.
    NewRefusal(Reason),
    /// The trace cannot say what would have happened next.
    Unknowable(String),
    NoCuda,
}

pub(super) struct Tally {
    pub playback: Playback,
    pub replaying: bool,
    pub stop: Option<Stop>,
    pub first: Option<Refusal>,
    pub refusals: u64,
    /// Each refused process, with the number of its last refusal and whether that was for a capability.
    pub refused: BTreeMap<ProcessId, (u64, bool)>,
    pub notes: Notes,
    /// Set once the program has read what a skipped kernel would have written: whether it has
    /// asked for memory since.
    pub asked_after_reading_back: Option<bool>,
    /// The processes that read such results.
    pub read_back: BTreeSet<ProcessId>,
    pub reads: BTreeSet<Query>,
    /// Each neighbour that arrived, or left.
    pub moves: BTreeSet<(usize, bool)>,
    /// The kernels that were launched with a frame from the scenario.
    pub stated: BTreeSet<String>,
    /// Whether any process took memory for itself or launched a kernel.
    pub did_work: bool,
    streaks: BTreeMap<ProcessId, Streak>,
    /// The refusals that were probes, by number, and the first of them.
    probes: BTreeSet<u64>,
    first_probe: Option<Refusal>,
    /// What `refused` had for each process before its last refusal.
    refused_before: BTreeMap<ProcessId, Option<(u64, bool)>>,
    had_unanswered: bool,
    made_cuda_context: bool,
    peaks: Peaks,
    /// A run on the host's own driver has none.
    pub ends: Option<Ends>,
    spaces: [Bytes; 2],
    unmodelled: Option<i64>,
}

impl Tally {
    pub fn new(playback: Playback, replaying: bool) -> Self {
        let peaks = Peaks::new(&playback.machine);
        Self {
            ends: (replaying || !playback.header.uncapped).then(|| Ends::new(&playback.target)),
            playback,
            replaying,
            stop: None,
            first: None,
            refusals: 0,
            refused: BTreeMap::new(),
            notes: Notes::default(),
            asked_after_reading_back: None,
            read_back: BTreeSet::new(),
            reads: BTreeSet::new(),
            moves: BTreeSet::new(),
            stated: BTreeSet::new(),
            did_work: false,
            streaks: BTreeMap::new(),
            probes: BTreeSet::new(),
            first_probe: None,
            refused_before: BTreeMap::new(),
            had_unanswered: false,
            made_cuda_context: false,
            peaks,
            spaces: Default::default(),
            unmodelled: None,
        }
    }

    pub fn run(mut self) -> Result<Outcome> {
        // Read to the end even after a stop, so that a damaged file is noticed.
        while let Some(step) = self.playback.step()? {
            if self.stop.is_none() {
                self.count(step);
            }
        }
        Ok(self.outcome())
    }

    fn count(&mut self, step: Step) {
        self.peaks.follow(&self.playback.machine, &step);
        self.ends.iter_mut().for_each(|ends| ends.follow(&self.playback.machine, &step));
        let Step { record, refusal, stood_in } = step;
        let process = record.process;
        match record.event {
            Event::Start { api: Api::Cuda, .. } if self.replaying && !self.is_nvidia() => {
                self.stop = Some(Stop::NoCuda)
            }
            Event::Request { site, request, answer } => {
                if self.playback.machine.process(process).is_none() {
                    self.notes.add(
                        Code::Incomplete,
                        "a living process was taken for dead, so its requests are lost",
                    );
                }
                let may_probe = refusal.as_ref().is_some_and(|it| {
                    matches!(it.reason, Reason::Memory(_))
                        && self.playback.site(process, site).kernel.is_none()
                });
                let streak = self.streaks.entry(process).or_default();
                if let Some(number) =
                    streak.follow(&request, may_probe.then_some(self.refusals + 1))
                {
                    self.excuse_probe(process, number);
                }
                if stood_in && refusal.is_none() {
                    self.note_foreign_code();
                }
                match (refusal, answer) {
                    (Some(refusal), _) => {
                        if answer == Answer::Granted {
                            self.diverge(Some(refusal.reason), process, site);
                        }
                        self.count_refusal(process, site, Some(&request), &refusal);
                    }
                    (None, Answer::Granted) => self.count_grant(process, &request),
                    (None, _) => self.diverge(None, process, site),
                }
                let asks = request.size() > Bytes::ZERO;
                if asks && self.had_unanswered {
                    self.notes.remove(Code::Unanswered);
                }
                self.asked_after_reading_back.iter_mut().for_each(|asked| *asked |= asks);
            }
            Event::Note { site, note } => {
                if matches!(note, Note::Read { .. } | Note::Unanswered { .. }) {
                    self.go_on(process);
                }
                self.count_note(process, site, note);
            }
            Event::Start { .. } | Event::Exit { status: 0 } => self.go_on(process),
            Event::Gone { process } => drop(self.streaks.remove(&process)),
            Event::Neighbour { position, present } => {
                self.moves.insert((position as usize, present));
            }
            _ => {}
        }
    }

    /// The process has got past whatever its earlier calls met, under any API.
    fn go_on(&mut self, process: ProcessId) {
        let members = &self.playback.members;
        let pid = |process: &ProcessId| members.get(process).map(|member| member.pid);
        let own = self.streaks.iter_mut().filter(|(other, _)| pid(other) == pid(&process));
        let probes: Vec<_> = own.filter_map(|(&it, streak)| Some((it, streak.go_on()?))).collect();
        probes.into_iter().for_each(|(process, number)| self.excuse_probe(process, number));
    }

    fn excuse_probe(&mut self, process: ProcessId, number: u64) {
        self.probes.insert(number);
        if self.refused.get(&process).is_some_and(|last| last.0 == number) {
            self.refused.remove(&process);
            self.refused.extend(self.refused_before[&process].map(|before| (process, before)));
        }
        if let Some(probe) = self.first.take_if(|first| first.number == number) {
            self.first_probe.get_or_insert(probe);
        }
    }

    /// A module with no code for the target was let through, as it may be meant for another card.
    fn note_foreign_code(&mut self) {
        let (code, meant) = match self.playback.header.ran_on {
            Place::Gpu => (Code::ModuleCode, "the host's card"),
            _ => (Code::Unmodelled, "the recording's device"),
        };
        let text = format!(
            "a module has no code for the target; it may have been made or chosen for {meant}, and is charged as it was there"
        );
        self.notes.add(code, text);
    }

    pub fn is_nvidia(&self) -> bool {
        self.playback.target.devices.iter().any(|settled| settled.device.vendor == Vendor::Nvidia)
    }

    /// The model's answer is not the recorded one.
    fn diverge(&mut self, now: Option<Reason>, process: ProcessId, site: u32) {
        let call = &self.playback.site(process, site).call;
        self.stop = Some(match now {
            Some(reason) if self.replaying => Stop::NewRefusal(reason),
            None if self.replaying => Stop::Unknowable(format!(
                "the recording was refused at {call} and this device is not, so what the program does next is unknown; run it live"
            )),
            _ => Stop::Unknowable(format!(
                "today's rules answer {call} differently from those that the trace was recorded with"
            )),
        });
    }

    fn count_grant(&mut self, process: ProcessId, request: &Request) {
        let Some(model) = self.playback.machine.process(process) else {
            return;
        };
        self.did_work |= match *request {
            Request::Launch { .. } | Request::Reserve { space: Space::Managed, .. } => true,
            Request::Reserve { .. } | Request::LoadModule { .. } | Request::Need { .. } => false,
            Request::NeedSharedMemory { .. } => false,
            _ => request.size() > Bytes::ZERO,
        };
        match *request {
            Request::CreateContext { device, .. }
                if device.position() >= self.playback.target.devices.len() =>
            {
                self.stop = Some(Stop::Unknowable(format!(
                    "the recording used device {}, which this machine lacks",
                    device.0
                )));
            }
            Request::CreateContext { .. } => {
                self.made_cuda_context |= self.playback.members[&process].api == Api::Cuda;
            }
            Request::Reserve { .. } => {
                let now = [Space::Managed, Space::Pinned].map(|space| model.reserved(space));
                self.spaces = [0, 1].map(|position| self.spaces[position].max(now[position]));
            }
            Request::Launch { kernel, .. } => {
                if let Some(device) = model.device_of(request) {
                    self.check_frame(process, kernel, device);
                }
            }
            _ => {}
        }
    }

    fn check_frame(&mut self, process: ProcessId, kernel: Handle, device: DeviceIndex) {
        let model = self.playback.machine.process(process);
        let Some((name, (frame, source))) = model
            .and_then(|model| Some((&model.kernel(kernel)?.name, model.frame(kernel, device)?)))
        else {
            return;
        };
        if source == FrameSource::Stated && !self.stated.contains(name) {
            self.stated.insert(name.clone());
        }
        let how = match source {
            _ if self.playback.target.devices[device.position()].device.threads_per_sm == 0 => {
                return;
            }
            FrameSource::Unknown => {
                let text = "some kernels' stack frames are unknown, and are taken to be small; an \
                    OpenCL kernel's is read from its source, by clang";
                return self.notes.add(Code::UnknownFrame, text);
            }
            _ if frame <= DEFAULT_FRAME => return,
            FrameSource::Stated | FrameSource::Cubin => return,
            FrameSource::Host => "the host's; the target's may differ",
            FrameSource::Ptx => "read from PTX, which misses spills",
            FrameSource::OtherCubin => "another architecture's; the target's may differ",
            FrameSource::Source => "estimated from its source",
        };
        let text = format!("the stack frame of {} ({} bytes) is {how}", kernel_name(name), frame.0);
        self.notes.add(Code::Frame, text);
    }

    fn count_note(&mut self, process: ProcessId, site: u32, note: Note) {
        match note {
            Note::Read { query } => drop(self.reads.insert(query)),
            // A program that outlives one such refusal is not one to die of the next.
            Note::Unanswered { .. } if std::mem::replace(&mut self.had_unanswered, true) => {
                self.notes.remove(Code::Unanswered)
            }
            // A run on a GPU notes every opt-in, since it may be replayed on any device.
            Note::HostSharedMemory { size, .. }
                if self
                    .playback
                    .target
                    .devices
                    .iter()
                    .all(|it| size <= it.device.shared_memory) => {}
            Note::ReadSkippedResults => {
                self.asked_after_reading_back.get_or_insert(false);
                self.read_back.insert(process);
            }
            Note::RealUse { real, modelled, .. } => {
                self.unmodelled =
                    self.unmodelled.max(Some((real.0 as i64).saturating_sub(modelled.0 as i64)));
            }
            Note::HostRefused { code, size }
                if self.playback.header.uncapped && !self.replaying =>
            {
                self.count_real_refusal(process, site, code, size);
            }
            Note::HostRefused { code, .. } => {
                let call = &self.playback.site(process, site).call;
                let text = format!(
                    "the host's own device refused {call} with {code}, where the target would not have"
                );
                // After the model's own refusal, the program was on the target's path already.
                let first = self.first.is_none();
                self.notes
                    .add(if first { Code::HostRefused } else { Code::HostRefusedLater }, text);
            }
            _ => {
                let call = &self.playback.site(process, site).call;
                if let Some((code, text)) = wording::of_note(note, call) {
                    self.notes.add(code, text);
                }
            }
        }
    }

    /// With no cap, the host's refusal is the result.
    fn count_real_refusal(&mut self, process: ProcessId, site: u32, code: i32, size: Bytes) {
        let (device, settled) = (DeviceIndex(0), &self.playback.target.devices[0]);
        let mut own = self
            .playback
            .machine
            .process(process)
            .map(|model| *model.usage(device))
            .unwrap_or_default();
        let api = self.playback.members[&process].api;
        let reason = Reason::from_code(api, code, &settled.device);
        // The model granted the request before the driver refused it.
        let granted = size.round_up(PAGE).min(own[Kind::Buffers]);
        own[Kind::Buffers] -= granted;
        let free = settled.device.free(self.playback.machine.used(device) - granted);
        let refusal = tightfit_model::Refusal {
            reason,
            device,
            requested: size,
            shortfall: size - free,
            free,
            own,
        };
        let first = self.first.is_none();
        self.count_refusal(process, site, None, &refusal);
        if let Some(described) = self.first.as_mut().filter(|_| first) {
            (described.code, described.reason) = (code, None);
        }
    }

    fn count_refusal(
        &mut self,
        process: ProcessId,
        site: u32,
        request: Option<&Request>,
        refusal: &tightfit_model::Refusal,
    ) {
        self.refusals += 1;
        let before = self.refused.insert(process, (self.refusals, refusal.reason.is_unsupported()));
        self.refused_before.insert(process, before);
        if let Some(&Request::Launch { kernel, .. }) = request {
            self.check_frame(process, kernel, refusal.device);
        }
        if self.first.is_none() {
            self.first =
                Some(Refusal::describe(&self.playback, process, site, refusal, self.refusals));
        }
    }

    pub fn devices(&self) -> Vec<DeviceUse> {
        self.peaks.on(self.playback.target.devices.iter().map(|settled| &settled.device))
    }

    pub fn managed(&self) -> Bytes {
        self.spaces[0]
    }

    pub fn pinned(&self) -> Bytes {
        self.spaces[1]
    }

    /// With no GPU and no place named, OpenCL runs on the CPU and CUDA runs dry, side by side.
    fn place(&self) -> Place {
        let used = |api| self.playback.members.values().any(|member| member.api == api);
        match self.playback.header.ran_on {
            Place::Cpu if used(Api::Cuda) && (self.made_cuda_context || !used(Api::OpenCl)) => {
                Place::Dry
            }
            place => place,
        }
    }

    fn outcome(self) -> Outcome {
        let (verdict, mut notes) = self.judge();
        let only_wrong_results = self.only_wrong_results(verdict, &notes);
        let so_far = if only_wrong_results { Verdict::Fits } else { verdict };
        let change =
            self.ends.as_ref().and_then(|ends| ends.change(so_far, |it| self.probes.contains(&it)));
        change
            .iter()
            .for_each(|text| notes.add(Code::Marginal, format!("this is marginal: {text}")));
        let (devices, recorded_on) = (self.devices(), self.place());
        let [peak_bytes, headroom_bytes] = DeviceUse::overall(&devices);
        Outcome {
            verdict,
            ran_on: if self.replaying { RanOn::Replay } else { recorded_on.into() },
            recorded_on: self.replaying.then_some(recorded_on),
            peak_bytes,
            headroom_bytes,
            marginal: change.is_some(),
            range: self.ends.as_ref().map(|ends| ends.range([peak_bytes, headroom_bytes])),
            notes,
            refusal: self.first.or(self.first_probe.filter(|_| verdict != Verdict::Failed)),
            probes: self.probes,
            only_wrong_results,
            refusals: self.refusals,
            explanation: Default::default(),
            devices,
            command: self
                .playback
                .ending()
                .and_then(|ending| ending.command)
                .filter(|_| self.stop.is_none()),
            managed_bytes: self.spaces[0].0,
            pinned_bytes: self.spaces[1].0,
            unmodelled_bytes: self.unmodelled.filter(|_| !self.replaying),
            truncated: self.playback.ending().is_none(),
            reads: self.reads,
            apis: self.playback.members.values().map(|member| member.api).collect(),
        }
    }
}
