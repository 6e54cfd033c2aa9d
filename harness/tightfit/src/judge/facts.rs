//! One pass over a trace, which gathers the facts that the verdict is decided from.

use std::collections::BTreeSet;

use anyhow::Result;
use tightfit_model::layout::{DEFAULT_FRAME, PAGE};
use tightfit_model::{
    Answer, Api, Bytes, DeviceIndex, Event, FrameSource, Handle, Kind, Note, ProcessId, Query,
    Reason, Request, Site, Space, Vendor,
};

use super::driver_range::DriverRange;
use super::frameworks::Frameworks;
use super::overlap::{Overlap, OverlapBound};
use super::peaks::Peaks;
use super::refusals::Refusals;
use super::uncharged::UnchargedBounds;
use super::{policy, wording};
use crate::outcome::note::{NoteCode, Notes};
use crate::outcome::{DeviceUse, WorstOverlap};
use crate::target::Place;
use crate::trace::call_stack::{self, kernel_name};
use crate::trace::controls::{AmpleFindings, Controls, UnknownRead};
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

pub(super) struct Facts {
    pub playback: Playback,
    pub replaying: bool,
    pub stop: Option<Stop>,
    pub refusals: Refusals,
    /// The notes that follow from one event alone.
    pub notes: Notes,
    /// The first read of each kernel's unknown bytes. `readers` are the processes that made such a
    /// read.
    pub unknown_reads: Vec<UnknownRead>,
    pub readers: BTreeSet<ProcessId>,
    /// The program took memory after reading unknown bytes, in an old trace that no control
    /// checked.
    pub has_unchecked_sizes: bool,
    pub reads: BTreeSet<Query>,
    /// The queries that we did not answer, and whether the program took memory after the first.
    pub unanswered: Vec<String>,
    pub outlived_unanswered: bool,
    /// Each neighbour that arrived, or left.
    pub moves: BTreeSet<(usize, bool)>,
    /// The kernels that were launched with a frame from the scenario.
    pub stated: BTreeSet<String>,
    /// For each large frame that was not read from the target's own code, how it is known.
    pub estimated_frames: Vec<String>,
    /// Whether any process took memory for itself or launched a kernel.
    pub did_work: bool,
    /// The most that one process had of each.
    pub managed: Bytes,
    pub pinned: Bytes,
    pub unmodelled: Option<i64>,
    /// `None` for a run in which the host's own driver answered.
    pub driver_range: Option<DriverRange>,
    pub frameworks: Frameworks,
    pub used_cudnn: bool,
    pub bounds: UnchargedBounds,
    /// Why `--on cpu` could not compute the run's results, if it could not.
    pub obstacle_to_the_cpu: Option<&'static str>,
    read_without_controls: bool,
    made_cuda_context: bool,
    peaks: Peaks,
    overlap: Overlap,
}

pub(super) fn unknown_read(site: &Site, kernel: Option<String>) -> UnknownRead {
    let place = call_stack::own_callers(&site.stack).next().map(call_stack::describe);
    UnknownRead { call: site.call.clone(), kernel, place }
}

impl Facts {
    pub fn gather(playback: Playback, replaying: bool) -> Result<Self> {
        let mut facts = Self {
            overlap: Overlap::new(playback.target.devices.len(), &playback.header.controls),
            driver_range: (replaying || !playback.header.uncapped)
                .then(|| DriverRange::new(&playback.target)),
            peaks: Peaks::new(&playback.machine),
            playback,
            replaying,
            stop: None,
            refusals: Refusals::default(),
            notes: Notes::default(),
            unknown_reads: Vec::new(),
            readers: BTreeSet::new(),
            has_unchecked_sizes: false,
            reads: BTreeSet::new(),
            unanswered: Vec::new(),
            outlived_unanswered: false,
            moves: BTreeSet::new(),
            stated: BTreeSet::new(),
            estimated_frames: Vec::new(),
            did_work: false,
            managed: Bytes::ZERO,
            pinned: Bytes::ZERO,
            unmodelled: None,
            frameworks: Frameworks::default(),
            used_cudnn: false,
            bounds: UnchargedBounds::default(),
            obstacle_to_the_cpu: None,
            read_without_controls: false,
            made_cuda_context: false,
        };
        // Read to the end even after a stop, so that a damaged file is noticed.
        while let Some(step) = facts.playback.step()? {
            if facts.stop.is_none() {
                facts.count(step);
            }
        }
        Ok(facts)
    }

    pub fn controls(&self) -> &Controls {
        &self.playback.header.controls
    }

    /// A figure that the program read, and that differs on the machine that it is replayed on.
    pub fn differing_answer(&self) -> Option<Query> {
        let header = &self.playback.header;
        // On a GPU, a program reads the host's architecture whatever the target is.
        let is_the_targets =
            |query: &Query| header.ran_on != Place::Gpu || *query != Query::ComputeCapability;
        let reads = self.reads.iter().copied().filter(is_the_targets);
        policy::differing_answer(reads, &header.target, &self.playback.target)
    }

    pub fn ample(&self) -> Option<&AmpleFindings> {
        self.controls().ample.as_ref()
    }

    fn count(&mut self, step: Step) {
        let is_probe = matches!(step.record.event, Event::Request { answer: Answer::Refused, .. })
            && self
                .ample()
                .is_some_and(|it| it.probe_refusals.contains(&(self.refusals.count + 1)));
        self.peaks.follow(&self.playback.machine, &step);
        self.overlap.follow(&self.playback.machine, &step);
        if let Some(range) = &mut self.driver_range {
            range.follow(&self.playback.machine, &step, is_probe);
            self.bounds.follow(&self.playback.machine, &step);
        }
        let Step { record, refusal, stood_in } = step;
        let process = record.process;
        match record.event {
            Event::Start { api: Api::Cuda, .. } if self.replaying && !self.is_nvidia() => {
                self.stop = Some(Stop::NoCuda)
            }
            Event::Request { site, request, answer } => {
                if self.playback.machine.process(process).is_none() {
                    self.notes.add(
                        NoteCode::Incomplete,
                        "a living process was taken for dead, so its requests are lost",
                    );
                }
                if stood_in && refusal.is_none() {
                    self.note_foreign_code();
                }
                match (refusal, answer) {
                    (Some(refusal), _) => {
                        if answer == Answer::Granted {
                            self.diverge(Some(refusal.reason), process, site);
                        }
                        if let Request::Launch { kernel, .. } = request {
                            self.check_frame(process, kernel, refusal.device);
                        }
                        let at = (process, site);
                        self.refusals.add(&self.playback, at, Some(&request), &refusal, is_probe);
                    }
                    (None, Answer::Granted) => self.count_grant(process, &request),
                    (None, _) => self.diverge(None, process, site),
                }
                let asks = request.size() > Bytes::ZERO;
                self.outlived_unanswered |= asks && !self.unanswered.is_empty();
                self.has_unchecked_sizes |= asks && self.read_without_controls;
            }
            Event::Note { site, note } => self.count_note(process, site, note),
            Event::Neighbour { position, present } => {
                self.moves.insert((position as usize, present));
            }
            _ => {}
        }
    }

    /// A module with no code for the target was let through, as it may be meant for another card.
    fn note_foreign_code(&mut self) {
        let (code, meant) = match self.playback.header.ran_on {
            Place::Gpu => (NoteCode::ModuleCode, "the host's card"),
            _ => (NoteCode::Unmodelled, "the recording's device"),
        };
        let text = format!(
            "a module has no code for the target; it may have been made or chosen for {meant}, and is charged as it was there"
        );
        self.notes.add(code, text);
    }

    pub fn is_nvidia(&self) -> bool {
        self.playback.target.devices.iter().any(|settled| settled.device.vendor == Vendor::Nvidia)
    }

    /// Stops the pass, because the model's answer differs from the recorded one.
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
        self.refusals.grant(process, request);
        self.did_work |= policy::is_work(request);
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
            Request::UseLibrary { part, .. } => {
                self.used_cudnn |= part == tightfit_model::LibraryPart::CudnnHandle;
                self.obstacle_to_the_cpu = Some("NVIDIA's libraries compute nothing on the CPU");
            }
            Request::DescribeKernel { ref kernel, .. }
                if !matches!(kernel.frame_source, FrameSource::Ptx | FrameSource::Compiled)
                    && self.playback.members[&process].api == Api::Cuda =>
            {
                self.obstacle_to_the_cpu.get_or_insert("a kernel has no PTX to run on the CPU");
            }
            Request::Reserve { .. } => {
                self.managed = self.managed.max(model.reserved(Space::Managed));
                self.pinned = self.pinned.max(model.reserved(Space::Pinned));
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
                return self.notes.add(NoteCode::UnknownFrame, text);
            }
            _ if frame <= DEFAULT_FRAME => return,
            FrameSource::Stated | FrameSource::Cubin => return,
            FrameSource::Compiled if !self.replaying => return,
            FrameSource::Compiled => "from ptxas, for the recording's card",
            FrameSource::Host => "the host's; the target's may differ",
            FrameSource::Ptx => "read from PTX, which misses spills",
            FrameSource::OtherCubin => "another architecture's; the target's may differ",
            FrameSource::Source => "estimated from its source",
        };
        let text = format!("the stack frame of {} ({} bytes) is {how}", kernel_name(name), frame.0);
        if !self.estimated_frames.contains(&text) {
            self.estimated_frames.push(text);
        }
    }

    fn count_note(&mut self, process: ProcessId, site: u32, note: Note) {
        self.frameworks.follow(process, &note);
        match note {
            Note::Read { query } => drop(self.reads.insert(query)),
            Note::Unanswered { query } => self.unanswered.push(query),
            // A run on a GPU notes every request for extra shared memory, since it may be replayed
            // on any device. The note matters only if this device has less.
            Note::HostSharedMemory { size, .. }
                if self
                    .playback
                    .target
                    .devices
                    .iter()
                    .all(|it| size <= it.device.shared_memory) => {}
            Note::ReadSkippedResults => {
                self.read_without_controls = true;
                self.count_note(process, site, Note::ReadUnknown { kernel: None });
            }
            Note::ReadUnknown { kernel } => {
                self.unknown_reads.push(unknown_read(self.playback.site(process, site), kernel));
                self.readers.insert(process);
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
                let first = self.refusals.count == 0;
                self.notes.add(
                    if first { NoteCode::HostRefused } else { NoteCode::HostRefusedLater },
                    text,
                );
            }
            _ => {
                let call = &self.playback.site(process, site).call;
                if let Some((code, text)) = wording::of_note(note, call) {
                    self.notes.add(code, text);
                }
            }
        }
    }

    /// In a run that models no limits, the refusal by the host's own driver is the one to report.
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
        let is_first = self.refusals.count == 0;
        self.refusals.add(&self.playback, (process, site), None, &refusal, false);
        if let Some(described) = self.refusals.first.as_mut().filter(|_| is_first) {
            (described.code, described.reason) = (code, None);
        }
    }

    pub fn devices(&self) -> Vec<DeviceUse> {
        let mut devices = self.peaks.on(self.playback.target.devices.iter().map(|it| &it.device));
        for (position, (device, bound)) in devices.iter_mut().zip(self.overlap.bounds()).enumerate()
        {
            device.framework = self.frameworks.on(position);
            device.worst_overlap = bound.more.map(|more| {
                let live_bytes = device.peak_live_bytes + more.0;
                let peak = self.peaks.most_overhead(position) + Bytes(live_bytes).round_up(PAGE);
                WorstOverlap { peak_bytes: peak.0.max(device.peak_bytes), live_bytes }
            });
        }
        devices
    }

    /// For each device.
    pub fn overlap_bounds(&self) -> Vec<OverlapBound> {
        self.overlap.bounds()
    }

    /// With no GPU and no place named, OpenCL runs on the CPU and CUDA runs dry, side by side.
    pub fn place(&self) -> Place {
        let used = |api| self.playback.members.values().any(|member| member.api == api);
        match self.playback.header.ran_on {
            Place::Cpu if self.playback.header.computed_cuda => Place::Cpu,
            Place::Cpu if used(Api::Cuda) && (self.made_cuda_context || !used(Api::OpenCl)) => {
                Place::Dry
            }
            place => place,
        }
    }
}
