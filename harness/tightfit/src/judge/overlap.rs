//! The most that a program's threads could hold at once, whatever their timing.
//!
//! Locks and joins are not in a trace, so every thread is taken to reach its own peak at one moment.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tightfit_model::layout::PAGE;
use tightfit_model::{
    Bytes, DeviceIndex, Event, Handle, Machine, Note, Process, ProcessId, Request,
};

use crate::trace::Step;
use crate::trace::controls::{Controls, Kept};

/// The worst case on one device.
#[derive(Clone, Copy, Default)]
pub(super) struct Bound {
    /// How much more could be live at once than was. `None` if only one thread used the device.
    pub more: Option<Bytes>,
    /// Workers that do the same job kept memory, as when they draw on one pool.
    pub has_a_shared_pool: bool,
    /// The most that one worker kept.
    pub most_kept: Bytes,
    pub all_kept: Bytes,
}

pub(super) struct Overlap {
    /// For each device, what is known of a worker's need of a pool. There is nothing for a program
    /// that sizes its pool from the card, since that would not take a second one.
    in_turn: Vec<Option<Kept>>,
    processes: BTreeMap<ProcessId, Threads>,
    bounds: Vec<Bound>,
}

struct Threads {
    current: u32,
    /// It has not succeeded, so a worker may have been stopped before it showed its job.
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
    workers: BTreeMap<u32, Worker>,
    pieces: HashMap<Handle, (u32, Bytes)>,
}

#[derive(Default)]
struct Worker {
    held: Bytes,
    most: Bytes,
    /// What it held after its last request.
    kept: Bytes,
    first_kernels: BTreeSet<u64>,
}

impl Overlap {
    pub fn new(devices: usize, controls: &Controls) -> Self {
        let sizes_itself = controls.ample.as_ref().is_some_and(|ample| ample.sizes_itself);
        let kept = |device| controls.kept_in_turn.get(device).copied().unwrap_or_default();
        Self {
            in_turn: (0..devices).map(|device| (!sizes_itself).then(|| kept(device))).collect(),
            processes: BTreeMap::new(),
            bounds: vec![Bound::default(); devices],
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
    pub fn bounds(&self) -> Vec<Bound> {
        let mut bounds = self.bounds.clone();
        for (position, bound) in bounds.iter_mut().enumerate() {
            let mut together = None;
            for threads in self.processes.values() {
                let own =
                    threads.devices[position].bound(self.in_turn[position], threads.is_cut_short);
                together = own.more.map(|more| more + together.unwrap_or_default()).or(together);
                bound.has_a_shared_pool |= own.has_a_shared_pool;
                bound.most_kept = bound.most_kept.max(own.most_kept);
                bound.all_kept = bound.all_kept.max(own.all_kept);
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
        self.most_by_main = self.most_by_main.max(live - self.held_by_workers);
    }

    /// What a worker takes from a pool that another has grown is not seen, so each is charged the
    /// most that any worker with its job kept. Workers that overlap also grow the pool for each
    /// other, but none needs more than they all kept when they took turns.
    fn bound(&self, in_turn: Option<Kept>, is_cut_short: bool) -> Bound {
        let mut jobs = BTreeMap::<_, (usize, Bytes)>::new();
        for worker in self.workers.values() {
            let (count, most_kept) = jobs.entry(&worker.first_kernels).or_default();
            (*count, *most_kept) = (*count + 1, worker.kept.max(*most_kept));
        }
        let (mut bound, mut users) = (Bound::default(), usize::from(self.main_has_allocated));
        let mut worst = self.most_by_main;
        for worker in self.workers.values() {
            let (mut peers, mut pool) = (0, Bytes::ZERO);
            let was_stopped = is_cut_short && worker.kept > Bytes::ZERO;
            for (_, &(count, kept)) in
                jobs.iter().filter(|it| was_stopped || are_alike(&worker.first_kernels, it.0))
            {
                (peers, pool) = (peers + count, pool.max(kept));
            }
            bound.most_kept = bound.most_kept.max(pool);
            bound.all_kept += worker.kept;
            let mut needs = worker.most;
            if let Some(kept) = in_turn.filter(|_| peers > 1 && pool >= PAGE) {
                bound.has_a_shared_pool = true;
                let alone = pool.0.max(kept.most_by_one).min(kept.by_all.unwrap_or(u64::MAX));
                needs = needs - worker.kept + Bytes(alone);
            }
            users += usize::from(needs > Bytes::ZERO);
            worst += needs;
        }
        Bound { more: (users > 1).then_some(worst - self.most_live), ..bound }
    }
}

/// The first worker may also launch kernels that set something up once.
fn are_alike(one: &BTreeSet<u64>, other: &BTreeSet<u64>) -> bool {
    one.intersection(other).count() * 2 > one.len().min(other.len())
}
