//! Running one case again and again, as `fit`, `matrix` and `sweep` do.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde::Serialize;

use crate::host::interrupt;
use crate::run::{Finished, Streams};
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

/// What was found for one case.
#[derive(Serialize)]
pub struct Named<T> {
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
    pub watcher: &'a dyn Watcher,
}

impl Repeater<'_> {
    /// An interrupted run is an error, so that no search draws a conclusion from it.
    pub fn perform(&mut self) -> Result<Finished> {
        ensure!(!interrupt::interrupted(), "interrupted");
        self.case.plan.streams = Streams::Captured;
        let finished = self.case.perform(&self.choice)?;
        ensure!(!interrupt::interrupted(), "interrupted");
        Ok(finished)
    }

    /// Refusals make some programs retry or wait for ever, so a passing run sets a limit.
    pub fn limit_time_by_run(&mut self, started: Instant) {
        if !self.keeps_timeout {
            let limit = (started.elapsed() * PATIENCE).max(LEAST_PATIENCE);
            let limit = Duration::from_secs(limit.as_secs());
            self.case.plan.timeout =
                Some(self.case.plan.timeout.map_or(limit, |own| own.min(limit)));
        }
    }
}

/// The last line of the command's standard error, or else of its standard output, that is no part
/// of a backtrace.
pub fn last_words(finished: &Finished) -> Option<String> {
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
