//! When a run on one device can stand for a run on another.
//!
//! A program learns of its device only from the driver's answers. If every answer would be the
//! same on the other device, so are its requests and its ending, and replay gives the very outcome
//! that a live run would.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};
use tightfit_model::{Answer, Api, Device, Event, Query};

use crate::judge;
use crate::judge::policy::differing_answer;
use crate::outcome::{Outcome, Verdict};
use crate::run::FinishedRun;
use crate::target::Target;
use crate::trace::Playback;

pub struct Recording {
    trace: PathBuf,
    /// As it was recorded.
    outcome: Outcome,
    target: Target,
    _copy: Option<TempPath>,
}

/// Why a recording cannot stand in. Later variants mean that it came closer to doing so.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    DeviceCount,
    Vendor,
    NoResult,
    Nvml,
    Read(Query),
    Architecture,
    Granted,
    Refused,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::DeviceCount => "the recording had another number of devices",
            Self::Vendor => "another vendor's driver",
            Self::NoResult => "the recording did not pass",
            Self::Nvml => "it asks NVML about the device",
            Self::Read(query) => {
                return write!(f, "it reads the device's {}", judge::describe(query));
            }
            Self::Architecture => "CUDA on another compute capability",
            Self::Granted => "the recording was refused where this device is not",
            Self::Refused => "it meets a new refusal, and might recover",
        })
    }
}

impl Recording {
    pub fn open(trace: &Path) -> Result<Self> {
        let target = Playback::open(trace)?.target;
        Ok(Self { trace: trace.to_owned(), outcome: judge::of_trace(trace)?, target, _copy: None })
    }

    /// Copies the trace, since hundreds of runs' folders would each hold files open.
    pub fn keep(finished: &FinishedRun) -> Result<Self> {
        let copy = NamedTempFile::with_prefix("tightfit-trace-")?.into_temp_path();
        fs::copy(&finished.trace, &copy).context("cannot keep a run's trace")?;
        let (target, outcome) = (Playback::open(&copy)?.target, finished.outcome.clone());
        Ok(Self { trace: copy.to_path_buf(), outcome, target, _copy: Some(copy) })
    }

    pub fn trace(&self) -> &Path {
        &self.trace
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// A failure or a timeout may have nothing to do with the device, so it is not copied to other
    /// rows.
    pub fn has_result(&self) -> bool {
        self.outcome.fails_only_on_unknown_bytes()
            || !matches!(
                self.outcome.verdict,
                Verdict::Failed | Verdict::Timeout | Verdict::Inconclusive
            )
    }

    pub fn device_name(&self) -> &str {
        &self.target.devices[0].device.name
    }

    pub fn replay(&self, on: &Target) -> Result<Outcome> {
        judge::replay(&self.trace, Some(on))
    }

    /// The outcome on the other machine, or why only a live run can give it.
    pub fn stand_in(&self, on: &Target) -> Result<Result<Outcome, Obstacle>> {
        if let Some(difference) = self.visible_difference(&self.target, on) {
            return Ok(Err(difference));
        }
        let replayed = self.replay(on)?;
        let ran_to_the_end = replayed.command.is_some();
        if !ran_to_the_end || replayed.refusals > 0 && !self.gives_the_same_codes(on)? {
            let fewer = replayed.refusals < self.outcome.refusals
                && replayed.verdict == Verdict::Inconclusive;
            return Ok(Err(if fewer { Obstacle::Granted } else { Obstacle::Refused }));
        }
        Ok(Ok(replayed))
    }

    /// What, short of a refusal, could make the program act otherwise on two machines.
    pub fn visible_difference(&self, one: &Target, on: &Target) -> Option<Obstacle> {
        if one.devices.len() != on.devices.len() {
            return Some(Obstacle::DeviceCount);
        }
        let differ = |differ: fn(&Device, &Device) -> bool| {
            one.devices.iter().zip(&on.devices).any(|(was, now)| differ(&was.device, &now.device))
        };
        if differ(|was, now| was.vendor != now.vendor) {
            return Some(Obstacle::Vendor);
        }
        if !self.has_result() {
            return Some(Obstacle::NoResult);
        }
        if self.outcome.apis.contains(&Api::Nvml) {
            return Some(Obstacle::Nvml);
        }
        if let Some(query) = differing_answer(self.outcome.reads.iter().copied(), one, on) {
            return Some(Obstacle::Read(query));
        }
        // The driver picks a module's code by it, and may find none.
        (self.outcome.apis.contains(&Api::Cuda)
            && differ(|was, now| was.compute_capability != now.compute_capability))
        .then_some(Obstacle::Architecture)
    }

    /// Two devices can refuse the same call with different codes.
    fn gives_the_same_codes(&self, on: &Target) -> Result<bool> {
        let (mut there, mut here) =
            (Playback::open(&self.trace)?, Playback::open_on(&self.trace, Some(on))?);
        while let (Some(was), Some(now)) = (there.step()?, here.step()?) {
            let Event::Request { answer: Answer::Refused, .. } = was.record.event else {
                continue;
            };
            let api = there.members[&was.record.process].api;
            let [was, now] = [(was, &self.target), (now, on)].map(|(step, target)| {
                let refusal = step.refusal?;
                Some(refusal.reason.code(api, &target.devices[refusal.device.position()].device))
            });
            if was != now {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
