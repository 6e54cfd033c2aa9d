//! A run's requests in order, and how its processes ended. `docs/formats.md` gives the format.

pub mod call_stack;
pub mod controls;
mod playback;
mod stream;

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::process::ExitStatusExt;

use controls::Controls;
pub use playback::{Playback, Step};
use serde::{Deserialize, Serialize};
pub use stream::Writer;

use crate::target::{Fault, Place, Target};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Header {
    pub ran_on: Place,
    #[serde(rename = "setting")]
    pub target: Target,
    /// The host's own driver answered, and `target` only describes its card.
    pub uncapped: bool,
    pub fault: Option<Fault>,
    pub had_opencl_driver: bool,
    /// Whether CUDA's kernels ran on the CPU. If the user names no place, only OpenCL's do.
    #[serde(default)]
    pub computed_cuda: bool,
    /// Each device's driver constants, by name. A constant that an older trace lacks has today's
    /// value.
    #[serde(default)]
    pub constants: Vec<BTreeMap<String, u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default)]
    pub controls: Controls,
}

/// What ties a trace to a command and a build. Each digest is a CRC-32 and a length.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Origin {
    /// The program's name, and its arguments if a scenario gave them.
    pub command: Vec<String>,
    /// Of the whole command, and of the services'.
    pub command_digest: Option<String>,
    /// Of a scenario's variables.
    pub env_digest: Option<String>,
    /// The digest of each program that the commands name, by its file name.
    pub programs: BTreeMap<String, String>,
    /// The digest of each file that the run read or ran, by its path from the command's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Ending {
    /// `None` when a service never became ready.
    pub command: Option<ProcessStatus>,
    pub services: Vec<ProcessStatus>,
    /// By the system's id: the processes that a supervisor saw end, or ended.
    pub processes: BTreeMap<u32, ProcessStatus>,
    /// Programs seen with a driver and no shim.
    pub bypassed: Vec<String>,
    /// A program was started as a user who could not reach the shims.
    #[serde(default)]
    pub escaped: bool,
    pub timed_out: bool,
    pub interrupted: bool,
    /// Something could not be recorded.
    pub incomplete: bool,
    /// The host ran out of memory and killed a process, and one of the run's died of SIGKILL.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub host_ran_out: bool,
    /// The place and the message of the first panic in a shim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub panic: Option<String>,
    /// In a run with ballast, whether it kept its memory to the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ballast_held: Option<bool>,
    #[serde(default, skip_serializing_if = "GuardRecord::is_nothing")]
    pub guard: GuardRecord,
}

/// What the guard on the run's files and network did.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct GuardRecord {
    /// Changed in the run's view, and thrown away.
    pub discarded: FileNames,
    /// The program tried to change these, and could not.
    pub refused: FileNames,
    /// The run made no result up, so it could have run with `--on cpu` and no guard.
    pub needed_none: bool,
    /// A connection to another machine was refused or shut down.
    pub refused_network: bool,
    /// The programs' system calls could not be watched. The next two follow from that.
    pub unmonitored: bool,
    /// Writes may have been refused that `refused` lacks.
    pub refused_unseen: bool,
    /// The run could still connect to other machines after it had read unknown bytes.
    pub network_left_open: bool,
}

/// The first few of some files' names. None is an absolute path, since traces get shared.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct FileNames {
    pub first: Vec<String>,
    pub more: u64,
}

impl GuardRecord {
    fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProcessStatus {
    Exited(i32),
    /// By this signal.
    Killed(i32),
    /// Still running when the run ended.
    Stopped,
}

impl Ending {
    pub fn has_failed(&self) -> bool {
        self.command != Some(ProcessStatus::Exited(0))
            || self.services.iter().any(|it| it.is_failure())
    }
}

impl ProcessStatus {
    /// From what `waitpid` gives.
    pub fn of_wait(raw: i32) -> Self {
        let status = std::process::ExitStatus::from_raw(raw);
        status.code().map_or(Self::Killed(status.signal().unwrap_or(0)), Self::Exited)
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Exited(0) | Self::Stopped)
    }
}

impl fmt::Display for ProcessStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Killed(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {signal}"),
            },
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}
