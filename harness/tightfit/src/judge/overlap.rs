//! The most that a program's threads could hold at once, whatever their timing.
//!
//! Locks and joins are not in a trace, so every thread is taken to reach its own peak at one moment.
//! A *worker* is any thread but the main one, and its *job* is the set of its first kernels.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tightfit_model::layout::PAGE;
use tightfit_model::{
    Bytes, DeviceIndex, Event, Handle, Machine, Note, Process, ProcessId, Request,
};

use crate::trace::Step;
use crate::trace::controls::{Controls, WorkerPeaks};

/// The worst case on one device.
#[derive(Clone, Copy, Default)]
pub(super) struct OverlapBound {
    /// How much more could be live at once than was. `None` if only one thread used the device.
    pub more: Option<Bytes>,
    pub workers_may_share: bool,
    /// Of the process in which each is largest.
    pub peaks: WorkerPeaks,
}

pub(super) struct Overlap {
    /// For each device, the peaks of the control in which threads took turns, or zeros if there was
    /// none. `None` for a program that sizes its pool from the card, which would not take a second.
    in_turn: Vec<Option<WorkerPeaks>>,
    processes: BTreeMap<ProcessId, Threads>,
    bounds: Vec<OverlapBound>,
}

struct Threads {
    current: u32,
    /// The process has not succeeded, so a worker may have been stopped before its first kernel.
    is_cut_short: bool,
    devices: Vec<Shares>,
}

/// What one process's threads hold on one device.
#[derive(Default)]
struct Shares {
    live: Bytes,
    most_live: Bytes,
    /// The main thread holds whatever the workers do not, so a program with no workers needs no list.
    most_by_main: Bytes,
    main_has_allocated: bool,
    held_by_workers: Bytes,
    most_by_workers: Bytes,
    workers: BTreeMap<u32, Worker>,
    pieces: HashMap<Handle, (u32, Bytes)>,
}

#[derive(Default)]
struct Worker {
    held: Bytes,
    most: Bytes,
    /// What the worker held after its last request, as in a pool that it left for others.
    kept: Bytes,
    first_kernels: BTreeSet<u64>,
}

impl Overlap {
    pub fn new(devices: usize, controls: &Controls) -> Self {
        let sizes_itself = controls.ample.as_ref().is_some_and(|ample| ample.sizes_itself);
        let peaks = |device| controls.in_turn.get(device).copied().unwrap_or_default();
        Self {
            in_turn: (0..devices).map(|device| (!sizes_itself).then(|| peaks(device))).collect(),
            processes: BTreeMap::new(),
            bounds: vec![OverlapBound::default(); devices],
        }
    }

    /// `machine` is after the step.
    pub fn follow(&mut self, machine: &Machine, step: &Step) {
        let process = step.record.process;
        match (&step.record.event, self.processes.get_mut(&process)) {
            (Event::Start { service, .. }, _) => {
                let devices = self.bounds.iter().map(|_| Shares::default()).collect();
                let is_cut_short = service.is_none();
                self.processes.insert(process, Threads { current: 0, is_cut_short, devices });
            }
            (Event::Exit { status: 0 }, Some(threads)) => threads.is_cut_short = false,
            (Event::Gone { process }, _) => {
                self.bounds = self.bounds();
                self.processes.remove(process);
            }
            (&Event::Thread { number }, Some(threads)) => threads.current = number,
            (&Event::Note { note: Note::EarlyLaunch { device, kernel }, .. }, Some(threads)) => {
                if let Some(shares) = threads.devices.get_mut(device.position()) {
                    shares.workers.entry(threads.current).or_default().first_kernels.insert(kernel);
                }
            }
            (Event::Request { request, .. }, Some(Threads { current, devices, .. })) => {
                let Some(model) = machine.process(process) else { return };
                for (device, shares) in DeviceIndex::all(devices.len()).zip(devices) {
                    shares.follow(*current, request, model, model.live(device));
                }
            }
            _ => {}
        }
    }

    /// For each device. Only processes that lived at the same time add up.
    pub fn bounds(&self) -> Vec<OverlapBound> {
        let mut bounds = self.bounds.clone();
        for (position, bound) in bounds.iter_mut().enumerate() {
            let mut together = None;
            for threads in self.processes.values() {
                let own =
                    threads.devices[position].bound(self.in_turn[position], threads.is_cut_short);
                together = own.more.map(|more| more + together.unwrap_or_default()).or(together);
                bound.workers_may_share |= own.workers_may_share;
                bound.peaks = WorkerPeaks {
                    largest: bound.peaks.largest.max(own.peaks.largest),
                    sum: bound.peaks.sum.max(own.peaks.sum),
                    at_once: bound.peaks.at_once.max(own.peaks.at_once),
                };
            }
            bound.more = bound.more.max(together);
        }
        bounds
    }
}

impl Shares {
    fn follow(&mut self, thread: u32, request: &Request, model: &Process, live: Bytes) {
        let before = std::mem::replace(&mut self.live, live);
        if let Some(id) = request.allocation().filter(|_| live > before && thread != 0) {
            let (worker, size) = (self.workers.entry(thread).or_default(), live - before);
            worker.held += size;
            worker.most = worker.most.max(worker.held);
            self.held_by_workers += size;
            self.pieces.insert(id, (thread, size));
        } else if live < before && !self.pieces.is_empty() {
            let freed = match request {
                Request::Free { id } => Vec::from_iter(self.pieces.remove_entry(id)),
                _ => self.pieces.extract_if(|&id, _| model.allocation(id).is_none()).collect(),
            };
            for (_, (owner, size)) in freed {
                self.workers.entry(owner).or_default().held -= size;
                self.held_by_workers -= size;
            }
        }
        self.main_has_allocated |= thread == 0 && live > before && request.allocation().is_some();
        if let Some(worker) = self.workers.get_mut(&thread) {
            worker.kept = worker.held;
        }
        self.most_live = self.most_live.max(live);
        self.most_by_workers = self.most_by_workers.max(self.held_by_workers);
        self.most_by_main = self.most_by_main.max(live - self.held_by_workers);
    }

    /// Adds up what each thread needs alone.
    ///
    /// A worker makes no request for what it takes from a pool that another has grown. So a worker
    /// is charged the largest pool that any worker with its job left behind. The control in which
    /// threads take turns then corrects that in three ways:
    ///
    /// - Workers that overlap split the pool's growth, so each needs the control's largest peak.
    /// - They also grow the pool for each other, so none needs more than the control held at once.
    /// - If the last user frees the pool, none is left behind. In the control each worker then has a
    ///   pool of its own, so together they need the sum of the control's peaks.
    fn bound(&self, in_turn: Option<WorkerPeaks>, is_cut_short: bool) -> OverlapBound {
        let mut jobs = BTreeMap::<_, Peers>::new();
        for worker in self.workers.values() {
            let alone = Peers { count: 1, most_kept: worker.kept, most: worker.most };
            let peers = jobs.entry(&worker.first_kernels).or_default();
            *peers = peers.join(alone);
        }
        let (mut may_share, mut users) = (false, usize::from(self.main_has_allocated));
        let mut by_workers = Bytes::ZERO;
        for worker in self.workers.values() {
            let was_stopped = is_cut_short && worker.kept > Bytes::ZERO;
            let alike =
                jobs.iter().filter(|it| was_stopped || are_alike(&worker.first_kernels, it.0));
            let peers = alike.map(|(_, peers)| *peers).fold(Peers::default(), Peers::join);
            let mut needs = worker.most;
            if let Some(control) = in_turn.filter(|_| peers.count > 1) {
                may_share |= peers.most_kept >= PAGE || peers.most >= worker.most + PAGE;
                if peers.most_kept >= PAGE {
                    needs = (needs - worker.kept + peers.most_kept).max(Bytes(control.largest));
                    needs = control.at_once.map_or(needs, |most| needs.min(Bytes(most)));
                }
            }
            users += usize::from(needs > Bytes::ZERO);
            by_workers += needs;
        }
        if let Some(control) = in_turn.filter(|it| may_share && Bytes(it.sum) > by_workers) {
            (by_workers, users) = (Bytes(control.sum), users + 1);
        }
        let peaks = self.workers.values().map(|worker| worker.most.0);
        OverlapBound {
            more: (users > 1).then(|| self.most_by_main + by_workers - self.most_live),
            workers_may_share: may_share,
            peaks: WorkerPeaks {
                largest: peaks.clone().max().unwrap_or(0),
                sum: peaks.sum(),
                at_once: Some(self.most_by_workers.0),
            },
        }
    }
}

/// Some workers with the same job.
#[derive(Clone, Copy, Default)]
struct Peers {
    count: usize,
    most_kept: Bytes,
    most: Bytes,
}

impl Peers {
    fn join(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            most_kept: self.most_kept.max(other.most_kept),
            most: self.most.max(other.most),
        }
    }
}

/// Two jobs need not be equal, since the first worker may also launch kernels that set something up.
fn are_alike(one: &BTreeSet<u64>, other: &BTreeSet<u64>) -> bool {
    one.intersection(other).count() * 2 > one.len().min(other.len())
}
