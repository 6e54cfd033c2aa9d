//! The host's threads, and which block each runs next.
//!
//! Blocks start in order, so a block can always wait for an earlier one. A block that seems to be
//! waiting goes into a queue, from which any worker may take it. One thread can therefore finish
//! any grid, and helper threads start only if there is enough work. None outlives the launch.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::block::{Resources, ThreadBlock};
use super::grid::Grid;
use super::memory::Regions;
use super::warp::Pause;
use crate::address::WORKSPACE;
use crate::{Error, KernelFault, UndefinedResult};

/// A few times what it costs to start a thread.
const WORTH_A_HELPER: Duration = Duration::from_micros(150);
/// About as many instructions as run in [`WORTH_A_HELPER`].
const OPS_WORTH_A_HELPER: u64 = 50_000;
const BETWEEN_ASKING_TO_STOP: Duration = Duration::from_millis(2);
/// How long blocks may wait before another is started, in case they are waiting for that one.
const BEFORE_STARTING_MORE: Duration = Duration::from_millis(1);
const BEFORE_SLEEPING: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How long before [`crate::Host::waiting`] is called: if all blocks are idle, and if some only
/// poll.
const BEFORE_REPORTING_WAIT: [Duration; 2] =
    [Duration::from_millis(10), Duration::from_millis(500)];
/// A block is queued when its `wait_score` reaches this, even if it seems to be working. Each round
/// with a pause adds to the score, and adds more if the block polls.
const YIELD_THRESHOLD: u32 = 4096;

struct WorkerTeam<'a> {
    grid: &'a Grid<'a>,
    most_workers: usize,
    /// How many blocks may be in the queue before no more are started.
    most_resident: usize,
    started: AtomicU64,
    queue: Mutex<VecDeque<ThreadBlock<'a>>>,
    workers: AtomicUsize,
    /// How many workers have neither ended nor found only idle blocks.
    busy: AtomicUsize,
    has_failed: AtomicBool,
    outcome: Mutex<Result<UndefinedResult, Error>>,
}

struct BlockWorker<'s, 'e, 'a> {
    team: &'e WorkerTeam<'a>,
    scope: &'s Scope<'s, 'e>,
    resources: Resources<'a>,
    last_helper: Instant,
    last_asked: Instant,
    last_block_ended: Instant,
    /// When this worker began to find only idle blocks, and how many it has tried since.
    idle: Option<(Instant, usize)>,
}

pub fn run<'a>(grid: &'a Grid<'a>) -> Result<UndefinedResult, Error> {
    let launch = grid.launch;
    let threads = if launch.threads == 0 { cores() } else { launch.threads };
    let in_multiprocessor = (2048 / grid.threads_in_block).min(32) as usize;
    let team = WorkerTeam {
        grid,
        most_workers: (threads as u64).min(grid.blocks) as usize,
        most_resident: launch.multiprocessors.max(1) as usize * in_multiprocessor,
        started: AtomicU64::new(0),
        queue: Mutex::default(),
        workers: AtomicUsize::new(1),
        busy: AtomicUsize::new(0),
        has_failed: AtomicBool::new(false),
        outcome: Mutex::new(Ok(UndefinedResult::default())),
    };
    let ops_in_block = (grid.program.code(grid.kernel)?.ops.len() * grid.threads.len()) as u64;
    let helpers = ops_in_block.saturating_mul(grid.blocks) / OPS_WORTH_A_HELPER;
    thread::scope(|scope| {
        for _ in 0..helpers.min(team.most_workers as u64) {
            team.start_helper(scope);
        }
        team.work(scope);
    });
    team.outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Cached, because asking the system takes longer than a small launch.
fn cores() -> usize {
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Relaxed) == 0 {
        CORES.store(thread::available_parallelism().map_or(1, NonZero::get), Relaxed);
    }
    CORES.load(Relaxed)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the other workers if this one panics, since they may be waiting for its block.
struct StopOnPanic<'t>(&'t AtomicBool);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), Relaxed);
    }
}

impl<'a> WorkerTeam<'a> {
    fn start_helper<'s, 'e>(&'e self, scope: &'s Scope<'s, 'e>) {
        let one_more = |workers| (workers < self.most_workers).then_some(workers + 1);
        if self.workers.try_update(Relaxed, Relaxed, one_more).is_ok() {
            // If the system has no thread to spare, the others do the work.
            let _ = thread::Builder::new()
                .name("tightfit-ptx".to_owned())
                .spawn_scoped(scope, || self.work(scope));
        }
    }

    fn work<'s, 'e>(&'e self, scope: &'s Scope<'s, 'e>) {
        let (_guard, now) = (StopOnPanic(&self.has_failed), Instant::now());
        let resources = Resources {
            regions: Regions::new(self.grid.host, self.grid.workspace.region(WORKSPACE, true)),
            frames: Default::default(),
            locals: Vec::new(),
            undefined: UndefinedResult::default(),
        };
        let mut worker = BlockWorker {
            team: self,
            scope,
            resources,
            last_helper: now,
            last_asked: now,
            last_block_ended: now,
            idle: None,
        };
        self.busy.fetch_add(1, Relaxed);
        let result = worker.run();
        self.busy.fetch_sub(usize::from(worker.idle.is_none()), Relaxed);
        self.has_failed.fetch_or(result.is_err(), Relaxed);
        let mut outcome = lock(&self.outcome);
        match (&mut *outcome, result) {
            (Ok(all), Ok(())) => {
                all.absent_lane_reads += worker.resources.undefined.absent_lane_reads;
                all.unmet_lanes += worker.resources.undefined.unmet_lanes;
            }
            (Ok(_), Err(error)) => *outcome = Err(error),
            (Err(_), _) => {}
        }
    }

    /// Starts the next block, in the memory of `ended` if there is one.
    fn start_block(&self, ended: Option<ThreadBlock<'a>>) -> Option<ThreadBlock<'a>> {
        let one_more = |started| (started < self.grid.blocks).then_some(started + 1);
        let number = self.started.try_update(Relaxed, Relaxed, one_more).ok()?;
        let mut block = ended.unwrap_or_else(|| ThreadBlock::new(self.grid));
        block.start(self.grid.block_at(number), self.grid);
        Some(block)
    }

    fn has_work_left(&self) -> bool {
        self.started.load(Relaxed) < self.grid.blocks || !lock(&self.queue).is_empty()
    }
}

impl<'a> BlockWorker<'_, '_, 'a> {
    fn run(&mut self) -> Result<(), Error> {
        let team = self.team;
        let mut next = team.start_block(None).or_else(|| lock(&team.queue).pop_front());
        while let Some(mut block) = next {
            let pause = self.run_block(&mut block)?;
            next = match pause {
                _ if team.has_failed.load(Relaxed) => None,
                Some(pause) => self.exchange(block, pause),
                None => {
                    let waiting = lock(&team.queue).pop_front();
                    waiting.or_else(|| team.start_block(Some(block)))
                }
            };
        }
        Ok(())
    }

    /// Runs a block until it ends, or until it seems to be waiting for another block.
    fn run_block(&mut self, block: &mut ThreadBlock<'a>) -> Result<Option<Pause>, Error> {
        let mut wait_score = 0;
        loop {
            let (pause, has_moved) = block.round(self.team.grid, &mut self.resources)?;
            let is_idle = pause == Some(Pause::Idle) && !has_moved;
            if !is_idle && self.idle.take().is_some() {
                self.team.busy.fetch_add(1, Relaxed);
            }
            let now = self.do_periodic_work()?;
            if block.has_ended() {
                self.last_block_ended = now;
                return Ok(None);
            }
            wait_score += match pause {
                Some(Pause::Working) => 1,
                Some(_) => YIELD_THRESHOLD / 256,
                None => 0,
            };
            if is_idle || self.team.has_failed.load(Relaxed) {
                return Ok(Some(Pause::Idle));
            } else if wait_score >= YIELD_THRESHOLD {
                return Ok(pause.max(Some(Pause::Polling)));
            }
        }
    }

    /// Checks whether to stop, and starts a helper if one would be useful. Returns the current
    /// time.
    fn do_periodic_work(&mut self) -> Result<Instant, Error> {
        let (team, now) = (self.team, Instant::now());
        if now - self.last_asked > BETWEEN_ASKING_TO_STOP {
            self.last_asked = now;
            if team.grid.host.should_stop() {
                return Err(KernelFault::Stopped.into());
            }
        }
        if team.workers.load(Relaxed) < team.most_workers && now - self.last_helper > WORTH_A_HELPER
        {
            self.last_helper = now;
            if team.has_work_left() {
                team.start_helper(self.scope);
            }
        }
        Ok(now)
    }

    /// Queues a block that seems to be waiting, and returns the next to run, which may be the same
    /// one.
    fn exchange(&mut self, block: ThreadBlock<'a>, pause: Pause) -> Option<ThreadBlock<'a>> {
        let (team, waited) = (self.team, self.last_block_ended.elapsed());
        let queued = lock(&team.queue).len();
        let admits = team.grid.launch.cooperative
            || (waited > BEFORE_STARTING_MORE && queued + 1 < team.most_resident);
        let new = if admits { team.start_block(None) } else { None };
        let next = {
            let mut queue = lock(&team.queue);
            queue.push_back(block);
            new.or_else(|| queue.pop_front())
        };
        match pause {
            Pause::Idle => self.rest(queued),
            Pause::Polling if waited > BEFORE_REPORTING_WAIT[1] => team.grid.host.waiting(),
            _ => {}
        }
        next
    }

    /// Yields or sleeps, once every block in the queue has been found idle.
    fn rest(&mut self, queued: usize) {
        let team = self.team;
        let (since, tried) = self.idle.get_or_insert_with(|| {
            team.busy.fetch_sub(1, Relaxed);
            (Instant::now(), 0)
        });
        *tried += 1;
        if *tried <= queued {
            return;
        }
        *tried = 0;
        match since.elapsed() {
            idle if idle < BEFORE_SLEEPING => thread::yield_now(),
            idle => {
                if idle > BEFORE_REPORTING_WAIT[0] && team.busy.load(Relaxed) == 0 {
                    team.grid.host.waiting();
                }
                thread::sleep((idle / 8).min(LONGEST_SLEEP));
            }
        }
    }
}
