//! The order of work that can wait for the host.
//!
//! A call normally does its work before it returns, so that a run is repeatable. But a kernel on
//! the CPU may wait for a flag that the host sets after the launch, and a host function may wait
//! for a lock that its caller holds. So each of those is a *job* on a thread of its own. If the job
//! starts to wait, the call returns and *leaves* it running. Work that must follow a job that was
//! left is then left on a thread too.
//!
//! The engine says when a kernel waits. A host function is assumed to be waiting if it is slow.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use tightfit_client::{guard, sys};
use tightfit_cuda_abi::{OUT_OF_MEMORY, Raw, STREAM_LEGACY, Status, UNKNOWN};

use crate::context::Context;
use crate::work::StreamWork;
use crate::{computes, lock, new_handle, unknown};

/// With this many jobs left, a call waits as it would for a real driver's full queue.
const MOST_LEFT: usize = 1024;

/// How long a call waits for a host function before leaving it. After the first is left, the
/// shorter time applies, because a program may queue thousands that all wait.
const PATIENCE: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(1)];
static HAS_LEFT_THE_HOST: AtomicBool = AtomicBool::new(false);

/// A stream in its context, which together decide what new work must wait for.
#[derive(Clone, Copy)]
pub struct StreamQueue {
    pub stream: Raw,
    pub context: &'static Context,
    /// Whether the stream synchronises with the context's legacy stream.
    pub is_blocking: bool,
}

struct Job {
    stream_queue: StreamQueue,
    is_left: bool,
}

struct JobTable {
    jobs: BTreeMap<Raw, Job>,
    /// The jobs that each event was recorded after.
    events: BTreeMap<Raw, Vec<Raw>>,
}

static QUEUE: Mutex<JobTable> =
    Mutex::new(JobTable { jobs: BTreeMap::new(), events: BTreeMap::new() });
static CHANGED: Condvar = Condvar::new();

/// How many jobs were left running. It is usually zero, and then no call needs the lock.
static LEFT: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub fn is_empty() -> bool {
    LEFT.load(Relaxed) == 0
}

/// Whether work must go through the queue. Otherwise it can be done at once.
#[inline]
pub fn is_in_use() -> bool {
    computes() || !is_empty()
}

fn wait_until(is_done: impl Fn(&JobTable) -> bool) -> MutexGuard<'static, JobTable> {
    let waited = CHANGED.wait_while(lock(&QUEUE), |queue| !is_done(queue));
    waited.unwrap_or_else(PoisonError::into_inner)
}

pub fn wait_for(jobs: &[Raw]) {
    if !jobs.is_empty() {
        drop(wait_until(|queue| jobs.iter().all(|job| !queue.jobs.contains_key(job))));
    }
}

/// How every call that waits for the device ends: it waits for the jobs, then returns any fault.
#[inline]
pub fn finish_waiting(context: &Context, jobs: &[Raw], call: &'static str) -> Status {
    wait_for(jobs);
    unknown::refill_after_wait(call);
    context.report_fault()
}

/// Waits for all of a context's work.
#[inline]
pub fn synchronize(context: &Context, call: &'static str) -> Status {
    finish_waiting(
        context,
        &left_in(|stream_queue| std::ptr::eq(stream_queue.context, context)),
        call,
    )
}

/// The jobs that were left running in the chosen streams.
pub fn left_in(is_wanted: impl Fn(&StreamQueue) -> bool) -> Vec<Raw> {
    if is_empty() {
        return Vec::new();
    }
    let jobs = &lock(&QUEUE).jobs;
    jobs.iter()
        .filter(|(_, job)| job.is_left && is_wanted(&job.stream_queue))
        .map(|it| *it.0)
        .collect()
}

pub fn before_event(event: Raw) -> Vec<Raw> {
    if is_empty() {
        return Vec::new();
    }
    let queue = lock(&QUEUE);
    let jobs = queue.events.get(&event).into_iter().flatten();
    jobs.filter(|job| queue.jobs.contains_key(job)).copied().collect()
}

fn leave(id: Raw) {
    if let Some(job) = lock(&QUEUE).jobs.get_mut(&id).filter(|job| !job.is_left) {
        job.is_left = true;
        LEFT.fetch_add(1, Relaxed);
        CHANGED.notify_all();
    }
}

fn leave_if_slow(id: Raw) {
    let patience = PATIENCE[usize::from(HAS_LEFT_THE_HOST.load(Relaxed))];
    let waited = CHANGED.wait_timeout_while(lock(&QUEUE), patience, |it| it.jobs.contains_key(&id));
    let timed_out = waited.unwrap_or_else(PoisonError::into_inner).1.timed_out();
    if timed_out {
        HAS_LEFT_THE_HOST.store(true, Relaxed);
        leave(id);
    }
}

fn finish(id: Raw) {
    let mut queue = lock(&QUEUE);
    if queue.jobs.remove(&id).is_some_and(|job| job.is_left) && LEFT.fetch_sub(1, Relaxed) == 1 {
        queue.events.clear();
    }
    CHANGED.notify_all();
}

impl StreamQueue {
    /// The jobs that new work here must wait for.
    pub fn before(&self) -> Vec<Raw> {
        let takes_turns =
            |one: &Self, other: &Self| one.stream == STREAM_LEGACY && other.is_blocking;
        left_in(|other| {
            std::ptr::eq(self.context, other.context)
                && (self.stream == other.stream
                    || takes_turns(self, other)
                    || takes_turns(other, self))
        })
    }

    pub fn record(&self, event: Raw) {
        let before = self.before();
        lock(&QUEUE).events.insert(event, before);
    }

    /// After a fault a card does no more work, but it still calls callbacks with the error.
    fn perform(&self, work: &StreamWork, waiting: &(dyn Fn() + Sync)) -> Status {
        match work {
            StreamWork::Callback(callback, stream, data) if self.context.fault() != 0 => {
                callback(*stream, self.context.fault(), *data)
            }
            _ if self.context.fault() != 0 => {}
            _ => work.perform(waiting)?,
        }
        Ok(())
    }

    /// Does the work after everything earlier in this stream, and after the jobs in `after`.
    pub fn submit(self, work: StreamWork, mut after: Vec<Raw>) -> Status {
        self.context.known_fault()?;
        after.extend(self.before());
        if work.uses_the_callers_memory() || LEFT.load(Relaxed) >= MOST_LEFT {
            wait_for(&std::mem::take(&mut after));
        }
        if after.is_empty() && !work.may_wait() {
            return self.perform(&work, &|| ());
        }
        let (id, must_follow, _errno) =
            (new_handle(), !after.is_empty(), sys::KeepErrno::default());
        lock(&QUEUE).jobs.insert(id, Job { stream_queue: self, is_left: false });
        let calls_the_host = work.calls_the_host();
        let job = move || {
            wait_for(&after);
            if let Err(code) = guard(Err(UNKNOWN), || self.perform(&work, &|| leave(id))) {
                self.context.fail(code);
            }
            finish(id);
        };
        if thread::Builder::new()
            .name("tightfit-stream".into())
            .stack_size(8 << 20)
            .spawn(job)
            .is_err()
        {
            finish(id);
            return Err(OUT_OF_MEMORY);
        }
        if must_follow {
            leave(id);
        } else if calls_the_host {
            leave_if_slow(id);
        }
        drop(wait_until(|queue| queue.jobs.get(&id).is_none_or(|job| job.is_left)));
        Ok(())
    }
}
