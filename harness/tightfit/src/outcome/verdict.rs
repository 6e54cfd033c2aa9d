//! The verdict, and what its reader must know. Every way not to vouch for a pass is in here.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tightfit_model::{Api, Bytes, Query, names_kernel};

use super::Outcome;
use super::tally::{Stop, Tally};
use crate::device::Basis;
use crate::host::INSTALL_POCL;
use crate::plan::On;
use crate::trace::{Ending, Status};

/// How the caveat starts that a replayed program might have acted otherwise.
pub const READ_CAVEAT: &str = "the program read the device's";
const NO_DEVICE_CALL: &str = "no device call was seen";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing was refused, and the program succeeded.
    #[default]
    Fits,
    /// Something was refused, yet every refused process succeeded.
    Recovered,
    /// Refused for size, and that process or the program failed.
    OutOfMemory,
    /// Refused for a capability, and that process or the program failed.
    Unsupported,
    /// The program failed with nothing refused.
    Failed,
    Timeout,
    /// A pass cannot be vouched for.
    Inconclusive,
}

impl Verdict {
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Fits | Self::Recovered)
    }

    fn refused(for_a_capability: bool) -> Self {
        if for_a_capability { Self::Unsupported } else { Self::OutOfMemory }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl Outcome {
    /// The program succeeded, and the only doubt is that it made no device call.
    pub fn used_no_device(&self) -> bool {
        self.verdict == Verdict::Inconclusive
            && matches!(self.caveats.as_slice(), [only] if only.starts_with(NO_DEVICE_CALL))
    }
}

impl Tally {
    pub(super) fn judge(&self) -> (Verdict, Vec<String>) {
        let mut caveats = Vec::new();
        if self.playback.ending().is_none() {
            caveats.push("the trace is truncated: this is only what happened up to the cut".into());
        }
        let verdict = match (&self.stop, self.playback.ending()) {
            (Some(Stop::NewRefusal(reason)), _) => {
                caveats.push("replay stops at this refusal; a live run would show whether the program recovers".into());
                Verdict::refused(reason.is_unsupported())
            }
            (Some(Stop::NoCuda), _) => {
                caveats.push("the program uses CUDA, which this device does not have".into());
                Verdict::Unsupported
            }
            (Some(Stop::Unknowable(why)), _) => {
                caveats.push(why.clone());
                Verdict::Inconclusive
            }
            (None, None) => Verdict::Inconclusive,
            (None, Some(ending)) => self.judge_whole_run(ending, &mut caveats),
        };
        caveats.extend(self.caveats.iter().cloned());
        self.add_general_caveats(verdict, &mut caveats);
        (verdict, caveats)
    }

    fn judge_whole_run(&self, ending: &Ending, caveats: &mut Vec<String>) -> Verdict {
        // These void a failure too: it may not be the target's.
        let mut voided: Vec<String> =
            self.cannot_run.iter().chain(&self.host_refusal).cloned().collect();
        voided.extend(ending.interrupted.then(|| "the run was interrupted".into()));
        voided.extend(
            ending
                .incomplete
                .then(|| "part of the run could not be recorded; is the disk full?".into()),
        );
        match ending.ballast_held {
            Some(true) => caveats.push("with ballast only the free memory is the target's; the card's total, geometry and capabilities are the host's".into()),
            Some(false) => voided.push("the process that held the ballast ended during the run".into()),
            None => {}
        }
        let doubts = self.doubts_about_a_pass(ending);
        caveats.extend(voided.iter().chain(&doubts).cloned());
        if !voided.is_empty() {
            return Verdict::Inconclusive;
        }
        if ending.command.is_none() {
            caveats.push(format!(
                "service {} never became ready, so the command was not run",
                ending.services.len()
            ));
        }
        if ending.timed_out {
            return Verdict::Timeout;
        }
        for (position, status) in
            ending.services.iter().enumerate().filter(|(_, status)| status.is_failure())
        {
            caveats.push(format!("service {} {status}", position + 1));
        }
        let mut refused_and_failed = None;
        for (&process, member) in &self.playback.members {
            let (status, refusal) = (self.playback.status(process), self.refused.get(&process));
            if status.is_none_or(Status::is_failure) {
                refused_and_failed = refused_and_failed.max(refusal);
            }
            let remark = match status {
                _ if ending.command != Some(Status::Exited(0)) => continue,
                None if refusal.is_some() => {
                    "was refused and then ended without calling `exit`, which is taken as a failure"
                        .into()
                }
                Some(Status::Stopped) if member.service.is_none() => {
                    "was still running when the command ended, and was stopped".into()
                }
                Some(status) if status.is_failure() => {
                    format!("{status}, though the command succeeded")
                }
                _ => continue,
            };
            let remark = format!("{} {remark}", member.program);
            caveats.extend((!caveats.contains(&remark)).then_some(remark));
        }
        let failed = ending.command != Some(Status::Exited(0))
            || ending.services.iter().any(|status| status.is_failure());
        // The last refusal is the one that the program did not get past.
        match refused_and_failed.or(self.refused.values().max().filter(|_| failed)) {
            Some(&(_, for_a_capability)) => Verdict::refused(for_a_capability),
            None if failed => Verdict::Failed,
            None if !doubts.is_empty() => Verdict::Inconclusive,
            None if self.refused.is_empty() => Verdict::Fits,
            None => Verdict::Recovered,
        }
    }

    fn doubts_about_a_pass(&self, ending: &Ending) -> Vec<String> {
        let mut doubts = self.doubts.clone();
        for program in &ending.bypassed {
            doubts.push(format!(
                "{program} reached a driver without the shim; did its parent clear the environment?"
            ));
        }
        let header = &self.playback.header;
        if self.playback.members.is_empty() {
            let hint = match header.ran_on {
                On::Cpu => {
                    "; `cpu` serves only OpenCL, so try `--on dry` for a CUDA program".into()
                }
                On::Dry if !header.had_opencl_driver => {
                    format!("; an OpenCL program needs PoCL ({INSTALL_POCL})")
                }
                _ => String::new(),
            };
            doubts.push(format!("{NO_DEVICE_CALL}{hint}"));
        }
        let tried_cuda = self.playback.members.values().any(|member| member.api == Api::Cuda);
        if tried_cuda
            && !self.is_nvidia()
            && self.devices().iter().all(|device| device.peak_bytes == 0)
        {
            doubts.push("the program found no CUDA device here, and went on without one".into());
        }
        if header.fault.is_some() && self.refused.is_empty() {
            doubts.push("the fault never struck: no allocation or launch matched it".into());
        }
        // A misspelt name must not quietly make the machine roomier.
        let setting = &self.playback.setting;
        for (position, neighbour) in setting.neighbours.iter().enumerate() {
            for (trigger, present, verb) in
                [(&neighbour.arrives, true, "arrived"), (&neighbour.leaves, false, "left")]
            {
                if trigger.is_some() && !self.moves.contains(&(position, present)) {
                    doubts.push(format!(
                        "`{}` never {verb}: no call matched its event",
                        neighbour.name
                    ));
                }
            }
        }
        let launched =
            |written: &str| self.stated.iter().any(|symbol| names_kernel(written, symbol));
        for kernel in setting.frames.keys().filter(|kernel| !launched(kernel)) {
            doubts.push(format!("the scenario states a frame for `{kernel}`, and no kernel of that name was launched"));
        }
        doubts
    }

    fn add_general_caveats(&self, verdict: Verdict, caveats: &mut Vec<String>) {
        let devices = self.devices();
        if verdict.is_pass() && devices.iter().all(|device| device.peak_bytes == 0) {
            caveats.push("the program looked at the device but took no memory on it".into());
        }
        for (device, profile) in devices
            .iter()
            .zip(&self.playback.setting.devices)
            .filter(|(device, _)| device.peak_bytes > 0)
        {
            let (name, headroom, uncertainty) =
                (&device.name, Bytes(device.headroom_bytes), profile.uncertainty());
            if verdict.is_pass() && headroom < uncertainty {
                caveats.push(format!("the headroom on {name} ({headroom}) is within the model's uncertainty of {uncertainty}"));
            }
            if profile.source("sm_count").0 == Basis::Estimated {
                caveats.push(format!(
                    "{name}'s SM count ({}) is an estimate, and thread stacks grow with it",
                    profile.device.sm_count
                ));
            }
        }
        if self.managed() > Bytes::ZERO {
            caveats.push(format!(
                "{} of managed memory is not charged, since the driver can evict it",
                self.managed()
            ));
        }
        if self.replaying && !self.reads.is_empty() {
            let read: Vec<&str> = self.reads.iter().map(|&query| describe(query)).collect();
            caveats.push(format!(
                "{READ_CAVEAT} {}, and might have acted otherwise on this one",
                read.join(", ")
            ));
        }
    }
}

pub fn describe(query: Query) -> &'static str {
    match query {
        Query::TotalMemory => "size",
        Query::FreeMemory => "free memory",
        Query::Name => "name",
        Query::SmCount => "SM count",
        Query::ComputeCapability => "compute capability",
        Query::Capability => "capabilities",
        Query::SharedMemory => "shared memory",
    }
}
