//! Running a case again and again, and side by side, as `fit`, `matrix`, `sweep` and `gate` do.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde::Serialize;

use crate::host::interrupt;
use crate::run::{FinishedRun, Plan, SharedControls, Streams};
use crate::scenario::{Case, Choice};

/// Without `--timeout`, a run that follows a passing one may take this many times as long.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// Told how a search is going.
pub trait Watcher: Sync {
    /// This many steps are to come.
    fn expect(&self, steps: usize);
    fn step(&self, name: &str);
}

/// For a search whose progress nobody is shown.
impl Watcher for () {
    fn expect(&self, _: usize) {}
    fn step(&self, _: &str) {}
}

/// Works on `jobs` items at a time, and hands each result to `take` in the items' order. No more
/// are started once `take` has failed.
pub fn in_order<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    if jobs.min(items.len()) <= 1 {
        for item in items {
            take(work(item))?;
        }
        return Ok(());
    }
    let (next, work) = (&AtomicUsize::new(0), &work);
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for _ in 0..jobs.min(items.len()) {
            let sender = sender.clone();
            let worker = move || -> Option<()> {
                loop {
                    let position = next.fetch_add(1, Ordering::Relaxed);
                    sender.send((position, work(items.get(position)?))).ok()?;
                }
            };
            thread::Builder::new().spawn_scoped(scope, worker)?;
        }
        drop(sender);
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (position, result) in results {
            early.insert(position, result);
            while let Some(result) = early.remove(&due) {
                take(result)?;
                due += 1;
            }
        }
        Ok(())
    })
}

/// As [`in_order`], for all the results or the first error.
pub fn side_by_side<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut all = Vec::new();
    in_order(jobs, items, work, |result| {
        all.push(result?);
        Ok(())
    })?;
    Ok(all)
}

/// What was found for one case.
#[derive(Serialize)]
pub struct CaseAnswer<T> {
    pub case: String,
    #[serde(flatten)]
    pub value: T,
}

/// Runs one case again and again, with its output captured.
pub struct Repeater<'a> {
    pub case: Case,
    pub choice: Choice,
    /// The user gave the time limit, so it stays.
    pub keeps_timeout: bool,
    /// How many runs may go on at once.
    pub jobs: usize,
    pub watcher: &'a dyn Watcher,
}

impl<'a> Repeater<'a> {
    pub fn new(mut case: Case, choice: Choice, jobs: usize, watcher: &'a dyn Watcher) -> Self {
        case.plan.search = Some(Arc::new(SharedControls::new(jobs)));
        Self { case, choice, keeps_timeout: true, jobs, watcher }
    }

    /// An interrupted run is an error, so that no search draws a conclusion from it.
    pub fn perform(&self, change: impl FnOnce(&mut Plan)) -> Result<FinishedRun> {
        ensure!(!interrupt::interrupted(), "interrupted");
        let mut case = self.case.clone();
        (case.plan.streams, case.plan.discards_writes) = (Streams::Captured, true);
        change(&mut case.plan);
        let finished = case.perform(&self.choice)?;
        ensure!(!interrupt::interrupted(), "interrupted");
        Ok(finished)
    }

    /// Refusals make some programs retry or wait for ever, so a passing run sets a limit.
    pub fn limit_time_by_run(&mut self, took: Duration) {
        if !self.keeps_timeout {
            let limit = (took * PATIENCE).max(LEAST_PATIENCE);
            let limit = Duration::from_secs(limit.as_secs());
            self.case.plan.timeout =
                Some(self.case.plan.timeout.map_or(limit, |own| own.min(limit)));
        }
    }
}

/// The last line of the command's standard error, or else of its standard output, that is no part
/// of a backtrace.
pub fn last_words(finished: &FinishedRun) -> Option<String> {
    let noise = Regex::new(r"^$|^\d+: |^at |^Caused by:|(?i:backtrace)").expect("it is valid");
    let streams = finished.output.first()?;
    streams.iter().rev().find_map(|stream| {
        stream.tail().lines().rev().map(one_line).find(|line| !noise.is_match(line))
    })
}

/// A program's line, made safe and short enough to quote in a report.
pub fn one_line(line: &str) -> String {
    crate::text::quote::one_line(line.trim()).chars().take(200).collect()
}
