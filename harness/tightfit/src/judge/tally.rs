//! One pass over a trace, keeping what the outcome needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tightfit_model::layout::{DEFAULT_FRAME, PAGE};
use tightfit_model::{
    Answer, Api, Bytes, DeviceIndex, Event, FrameSource, Handle, Kind, Note, ProcessId, Query,
    Reason, Request, Space, Vendor,
};

use super::peaks::Peaks;
use super::wording;
use crate::outcome::note::{Code, Notes};
use crate::outcome::{DeviceUse, Outcome, RanOn, Refusal};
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
    refusals: u64,
    /// Each refused process, with the number of its last refusal and whether that was for a capability.
    pub refused: BTreeMap<ProcessId, (u64, bool)>,
    pub notes: Notes,
    /// Set once the program has read what a skipped kernel would have written: whether it has
    /// asked for memory since.
    pub asked_after_reading_back: Option<bool>,
    pub reads: BTreeSet<Query>,
    /// Each neighbour that arrived, or left.
    pub moves: BTreeSet<(usize, bool)>,
    /// The kernels that were launched with a frame from the scenario.
    pub stated: BTreeSet<String>,
    made_cuda_context: bool,
    peaks: Peaks,
    spaces: [Bytes; 2],
    unmodelled: Option<i64>,
}

impl Tally {
    pub fn new(playback: Playback, replaying: bool) -> Self {
        let peaks = Peaks::new(&playback.machine);
        Self {
            playback,
            replaying,
            stop: None,
            first: None,
            refusals: 0,
            refused: BTreeMap::new(),
            notes: Notes::default(),
            asked_after_reading_back: None,
            reads: BTreeSet::new(),
            moves: BTreeSet::new(),
            stated: BTreeSet::new(),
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

    fn count(&mut self, Step { record, refusal }: Step) {
        let process = record.process;
        match record.event {
            Event::Start { api: Api::Cuda, .. } if self.replaying && !self.is_nvidia() => {
                self.stop = Some(Stop::NoCuda)
            }
            Event::Request { site, request, answer } => {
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
                self.asked_after_reading_back.iter_mut().for_each(|asked| *asked |= asks);
                self.peaks.watch(&self.playback.machine, asks);
            }
            Event::Note { site, note } => self.count_note(process, site, note),
            Event::Gone { .. } => self.peaks.watch(&self.playback.machine, false),
            Event::Neighbour { position, present } => {
                self.moves.insert((position as usize, present));
                self.peaks.watch(&self.playback.machine, false);
            }
            _ => {}
        }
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
            FrameSource::Unknown => {
                let text =
                    "some kernels' stack frames could not be read, and are taken to be small";
                return self.notes.add(Code::Frame, text);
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
            Note::ReadSkippedResults => _ = self.asked_after_reading_back.get_or_insert(false),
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
        self.refused.insert(process, (self.refusals, refusal.reason.is_unsupported()));
        if let Some(&Request::Launch { kernel, .. }) = request {
            self.check_frame(process, kernel, refusal.device);
        }
        if self.first.is_none() {
            self.first = Some(Refusal::describe(&self.playback, process, site, refusal));
        }
    }

    pub fn devices(&self) -> Vec<DeviceUse> {
        self.peaks.devices(&self.playback.target)
    }

    pub fn managed(&self) -> Bytes {
        self.spaces[0]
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
        let (verdict, notes) = self.judge();
        let (devices, recorded_on) = (self.devices(), self.place());
        let busy = devices.iter().filter(|device| {
            device.peak_bytes > 0 || devices.iter().all(|other| other.peak_bytes == 0)
        });
        Outcome {
            verdict,
            ran_on: if self.replaying { RanOn::Replay } else { recorded_on.into() },
            recorded_on: self.replaying.then_some(recorded_on),
            peak_bytes: devices.iter().map(|device| device.peak_bytes).max().unwrap_or(0),
            headroom_bytes: busy.map(|device| device.headroom_bytes).min().unwrap_or(0),
            notes,
            refusal: self.first,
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
        }
    }
}
