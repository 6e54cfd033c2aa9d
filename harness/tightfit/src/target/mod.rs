//! A run with everything settled, whether it came from flags or from a scenario.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tightfit_model::{self as model, Bytes, DeviceIndex, MAX_DEVICES, Place, Target};
use tightfit_protocol::files::MAX_PARTIES;

use crate::device::{DeviceSpec, Profile};
use crate::size::Size;

/// Where a live run happens.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum On {
    /// Kernels run on the host's GPU.
    Gpu,
    /// OpenCL kernels run on PoCL.
    Cpu,
    /// Kernels and transfers are skipped.
    Dry,
}

/// The machine that a run poses as. Traces store it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Setting {
    pub devices: Vec<Profile>,
    pub neighbours: Vec<Neighbour>,
    /// Stack frames by kernel name.
    pub frames: BTreeMap<String, Size>,
}

/// Memory that something outside the run holds.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Neighbour {
    #[serde(default = "Neighbour::unnamed")]
    pub name: String,
    pub holds: Size,
    /// The device's position, from 0.
    #[serde(default)]
    pub device: u32,
    /// It takes the memory just after this call. Without it, it is there from the start.
    pub arrives: Option<Trigger>,
    pub leaves: Option<Trigger>,
}

/// One call of the program's, by name and not by the clock.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// An entry point, such as `cuMemGetInfo`.
    pub call: Option<String>,
    /// A launch of this kernel.
    pub kernel: Option<String>,
    /// Which of the matching calls; the first by default.
    pub nth: Option<NonZeroU64>,
}

/// An allocation or launch that is refused whatever is free.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub call: Option<String>,
    pub kernel: Option<String>,
    /// Which of the matching allocations and launches; the first by default.
    #[serde(alias = "ordinal")]
    pub nth: Option<NonZeroU64>,
    /// Refuse every later one too.
    #[serde(default)]
    pub from_then_on: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Never empty.
    pub command: Vec<OsString>,
    pub env: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Service {
    pub program: Program,
    pub ready: Ready,
}

#[derive(Clone, Debug)]
pub enum Ready {
    Output(String),
    File(PathBuf),
    Port(u16),
    Command(Program),
    PausedAt(Trigger),
}

/// What becomes of the programs' input and output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    /// They get the harness's own, and nothing is read.
    #[default]
    Inherited,
    /// Read, and passed on.
    Echoed,
    /// Read only. There is no input.
    Captured,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub setting: Setting,
    pub program: Program,
    pub services: Vec<Service>,
    /// Searched for programs before `PATH`.
    pub program_folders: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    /// No two runs on this machine hold the same name at once.
    pub exclusive: Vec<String>,
    pub fault: Option<Fault>,
    /// The host's own driver answers: nothing is posed or refused.
    pub uncapped: bool,
    /// On the CPU, which has no CUDA, the program is given the dry driver.
    pub cuda_runs_dry: bool,
    /// Really fill the host's card down to the device's memory, and run uncapped.
    pub ballast: bool,
    /// Record every launch, and a call stack for everything that a fault could refuse.
    pub record_sites: bool,
    /// Name the functions in call stacks even if nothing is refused. Set it to keep the trace.
    pub symbols: bool,
    pub streams: Streams,
    /// Texts to look for in standard output, and in standard error.
    pub look_for: [Vec<String>; 2],
}

impl Setting {
    /// Lays the same changes over every device.
    pub fn change_devices(&mut self, changes: &DeviceSpec) -> Result<()> {
        for profile in &mut self.devices {
            *profile = profile.with(changes.clone())?;
        }
        Ok(())
    }

    /// Puts one neighbour of this size on every device, in place of those that stay throughout.
    pub fn hold(&mut self, holds: Size) {
        self.neighbours
            .retain(|neighbour| neighbour.arrives.is_some() || neighbour.leaves.is_some());
        for device in 0..self.devices.len() as u32 {
            self.neighbours.push(Neighbour {
                name: Neighbour::unnamed(),
                holds,
                device,
                arrives: None,
                leaves: None,
            });
        }
    }

    pub fn check(&self) -> Result<()> {
        let count = self.devices.len();
        ensure!(
            (1..=MAX_DEVICES).contains(&count),
            "a run has from 1 to {MAX_DEVICES} devices, not {count}"
        );
        ensure!(self.neighbours.len() <= MAX_PARTIES, "a run has at most {MAX_PARTIES} neighbours");
        for Neighbour { name, device, .. } in &self.neighbours {
            ensure!(
                (*device as usize) < count,
                "`{name}` is on device {device}, but the last is device {}",
                count - 1
            );
        }
        Ok(())
    }

    /// As [`Self::check`], and also catches a neighbour's size in the wrong unit.
    pub fn check_as_typed(&self) -> Result<()> {
        self.check()?;
        for Neighbour { name, holds: Size(holds), device, .. } in &self.neighbours {
            let device = &self.devices[*device as usize].device;
            ensure!(
                *holds <= device.total,
                "`{name}` holds {holds}, but {} has only {}",
                device.name,
                device.total
            );
        }
        Ok(())
    }

    pub fn target(&self) -> Target {
        let neighbour = |neighbour: &Neighbour| model::Neighbour {
            name: neighbour.name.clone(),
            device: DeviceIndex(neighbour.device),
            holds: neighbour.holds.0,
            arrives: neighbour.arrives.as_ref().map(Into::into),
            leaves: neighbour.leaves.as_ref().map(Into::into),
        };
        Target {
            devices: self.devices.iter().map(|profile| profile.device.clone()).collect(),
            neighbours: self.neighbours.iter().map(neighbour).collect(),
            frames: self
                .frames
                .iter()
                .map(|(kernel, frame)| (kernel.clone(), frame.0))
                .collect::<Vec<(_, Bytes)>>(),
        }
    }
}

impl Neighbour {
    fn unnamed() -> String {
        "neighbour".into()
    }
}

impl From<&Trigger> for model::Trigger {
    fn from(trigger: &Trigger) -> Self {
        Self {
            call: trigger.call.clone(),
            kernel: trigger.kernel.clone(),
            nth: trigger.nth.map_or(1, NonZeroU64::get),
        }
    }
}

impl From<&Fault> for model::Fault {
    fn from(fault: &Fault) -> Self {
        let at = Trigger { call: fault.call.clone(), kernel: fault.kernel.clone(), nth: fault.nth };
        Self { at: (&at).into(), from_then_on: fault.from_then_on }
    }
}

impl From<On> for Place {
    fn from(on: On) -> Self {
        match on {
            On::Gpu => Self::Gpu,
            On::Cpu => Self::Cpu,
            On::Dry => Self::Dry,
        }
    }
}

impl fmt::Display for On {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Dry => "dry",
        })
    }
}
