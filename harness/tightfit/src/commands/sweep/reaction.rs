//! What a program did about a refusal, judged against its run with none.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::requests::{CallSite, Requests};
use crate::commands::repeat::{last_words, one_line};
use crate::outcome::{RanOn, Verdict};
use crate::run::FinishedRun;
use crate::run::output::{Stream, TAIL};
use crate::trace::ProcessStatus;

/// What Rust prints when a thread panics. A test harness prints it on standard output.
pub const PANIC: &str = "panicked at";

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaction {
    DifferentOutput,
    Hang,
    Crash,
    /// Exit 0, where the output cannot show whether the work was done.
    Silent,
    Inconclusive,
    CleanError,
    Recovered,
}

impl Reaction {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::DifferentOutput | Self::Hang | Self::Crash => Verdict::Failed,
            Self::Silent | Self::Inconclusive => Verdict::Inconclusive,
            Self::CleanError | Self::Recovered => Verdict::Recovered,
        }
    }
}

impl fmt::Display for Reaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DifferentOutput => "exit 0 with different output",
            Self::Hang => "hang",
            Self::Crash => "panic or signal",
            Self::Silent => "exit 0 with no retry and no message",
            Self::Inconclusive => "inconclusive",
            Self::CleanError => "clean error",
            Self::Recovered => "recovered",
        })
    }
}

/// The run with no fault.
pub struct UnfaultedRun {
    pub requests: Requests,
    /// The command's standard output and standard error.
    output: [Stream; 2],
    panics: bool,
    /// A second run printed the same.
    repeatable: bool,
    dry: bool,
}

impl UnfaultedRun {
    pub fn new(first: &FinishedRun, second: &FinishedRun) -> anyhow::Result<Self> {
        let output = command_output(first);
        Ok(Self {
            requests: Requests::read(&first.trace)?,
            panics: panic_line(first).is_some(),
            repeatable: same(&output[0], &command_output(second)[0]),
            dry: first.outcome.ran_on == RanOn::Dry,
            output,
        })
    }

    /// Why the same output does not prove the same results, if it does not.
    pub fn why_unchecked(&self) -> Option<&'static str> {
        if self.dry {
            Some("dry kernels compute nothing")
        } else if !self.repeatable {
            Some("two runs with no fault printed different output")
        } else if self.output[0].tail().is_empty() {
            Some("the program prints nothing on standard output")
        } else {
            None
        }
    }

    /// The reaction, and what shows it.
    pub fn judge(
        &self,
        run: &FinishedRun,
        requests: &Requests,
        site: &CallSite,
    ) -> (Reaction, String) {
        let outcome = &run.outcome;
        if outcome.verdict == Verdict::Inconclusive {
            let reasons: Vec<_> =
                outcome.notes.obstacles().map(|note| note.text.as_str()).collect();
            return (Reaction::Inconclusive, reasons.join("; "));
        }
        if outcome.verdict == Verdict::Timeout {
            return (Reaction::Hang, quoting("still running at the time limit", last_words(run)));
        }
        let [stdout, stderr] = command_output(run);
        let is_new = |status: &&ProcessStatus| !self.requests.statuses.contains(status);
        let failures: Vec<&ProcessStatus> =
            requests.statuses.iter().filter(|status| status.is_failure()).filter(is_new).collect();
        let crashed = failures.iter().find(|status| is_signal(status));
        let panic = panic_line(run).filter(|_| !self.panics && !failures.is_empty());
        // A wrapper that hides a child's failure has still told its caller that all is well.
        let succeeded =
            outcome.command == Some(ProcessStatus::Exited(0)) && !requests.service_failed;
        if succeeded && self.repeatable && !same(&stdout, &self.output[0]) {
            return (Reaction::DifferentOutput, difference(&self.output[0], &stdout));
        }
        if let Some(status) = crashed.or(failures.first().filter(|_| panic.is_some())) {
            return (Reaction::Crash, quoting(status, panic.or_else(|| last_words(run))));
        }
        if requests.vanished > self.requests.vanished {
            let what = "a process ended without calling `exit`";
            return (Reaction::Crash, quoting(what, last_words(run)));
        }
        if !succeeded {
            let status = failures.first().map_or("failed".into(), |status| status.to_string());
            return (Reaction::CleanError, quoting(status, last_words(run)));
        }
        match (self.why_unchecked(), new_line(&self.output[1], &stderr)) {
            (None, said) => (Reaction::Recovered, quoting("the same output", said)),
            (Some(_), said @ Some(_)) => {
                (Reaction::Recovered, quoting("went on after saying", said))
            }
            _ if requests.granted(site) >= self.requests.granted(site) => {
                (Reaction::Recovered, "made the call again".into())
            }
            (Some(why), None) => {
                (Reaction::Silent, format!("its results are unchecked, since {why}"))
            }
        }
    }
}

fn command_output(run: &FinishedRun) -> [Stream; 2] {
    run.output.first().cloned().unwrap_or_default()
}

fn same(a: &Stream, b: &Stream) -> bool {
    a.digest.clone().finalize() == b.digest.clone().finalize()
}

/// A shell reports its child's signal as 128 plus the number.
fn is_signal(status: &ProcessStatus) -> bool {
    matches!(status, ProcessStatus::Killed(_) | ProcessStatus::Exited(129..=159))
}

fn panic_line(run: &FinishedRun) -> Option<String> {
    run.output.iter().flatten().find_map(|stream| stream.line_with(PANIC)).map(one_line)
}

fn quoting(what: impl fmt::Display, line: Option<String>) -> String {
    line.map_or_else(|| what.to_string(), |line| format!("{what}: {line}"))
}

/// The whole lines of what was kept.
fn lines(stream: &Stream) -> Vec<String> {
    let tail = stream.tail();
    tail.lines().skip(usize::from(tail.len() >= TAIL)).map(one_line).collect()
}

/// A line that the baseline lacks, whatever its times and other numbers.
fn new_line(baseline: &Stream, now: &Stream) -> Option<String> {
    let words = |line: &str| line.replace(|letter: char| !letter.is_alphabetic(), "");
    let known: HashSet<String> = lines(baseline).iter().map(|line| words(line)).collect();
    // A full tail may reach further back than the baseline's, so only its end is sure to be new.
    let sure = if now.tail().len() >= TAIL { lines(now).len() / 2 } else { 0 };
    lines(now).into_iter().skip(sure).find(|line| !line.is_empty() && !known.contains(&words(line)))
}

fn difference(baseline: &Stream, now: &Stream) -> String {
    let (was, now) = (lines(baseline), lines(now));
    let last_only_in =
        |a: &[String], b: &[String]| a.iter().rfind(|line| !b.contains(line)).cloned();
    match (last_only_in(&now, &was), last_only_in(&was, &now)) {
        (Some(now), Some(was)) => format!("printed `{now}`, and not `{was}`"),
        (Some(now), None) => format!("also printed `{now}`"),
        (None, Some(was)) => format!("did not print `{was}`"),
        (None, None) => "its standard output differs".into(),
    }
}
