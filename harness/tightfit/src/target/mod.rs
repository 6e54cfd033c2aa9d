//! The machine that a run imitates: its devices, what else holds their memory, and any fault.

pub mod catalogue;
mod device;
mod place;
mod range;
pub mod spec;

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use anyhow::{Result, ensure};
pub use device::SettledDevice;
pub use place::Place;
pub use range::End;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use spec::{Basis, DeviceName, DeviceSpec, Source, Switch};
use tightfit_model::{self as model, Bytes, DeviceIndex, MAX_DEVICES};
use tightfit_protocol::files::MAX_PARTIES;

use crate::text::size::Size;

pub const AMPLE: Bytes = Bytes::gib(1024);

/// The machine that a run imitates. Traces store it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Target {
    pub devices: Vec<SettledDevice>,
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
    /// The neighbour takes its memory just after this call. By default it holds it from the start.
    pub arrives: Option<Trigger>,
    pub leaves: Option<Trigger>,
    /// True if it is one of a scenario's `neighbours`, and false if it came from `held`.
    #[serde(skip)]
    pub is_listed: bool,
}

/// A moment in a run, given as one of the program's calls.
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

impl Target {
    /// Applies the same changes to every device.
    pub fn change_devices(&mut self, changes: &DeviceSpec) -> Result<()> {
        for settled in &mut self.devices {
            *settled = settled.with(changes.clone())?;
        }
        Ok(())
    }

    /// The same machine, with more memory than any program should need.
    pub fn with_ample_memory(&self, memory: Bytes) -> Result<Self> {
        let mut ample = self.clone();
        for settled in &mut ample.devices {
            let (device, ample) = (&settled.device, memory.max(settled.device.memory));
            // Pools and allocators reserve addresses in proportion to the card.
            let growth = ample.0.div_ceil(device.memory.0);
            *settled = settled.with(DeviceSpec {
                memory: Some(Size(ample)),
                process_limit: device.process_limit.map(|_| Size(ample)),
                address_space: device
                    .address_space
                    .map(|size| Size((size * growth).min(Bytes::gib(1 << 20)))),
                ..DeviceSpec::default()
            })?;
        }
        Ok(ample)
    }

    /// `losses` has a size for each device.
    pub fn with_less_memory(&self, losses: &[Bytes]) -> Result<Self> {
        let mut smaller = self.clone();
        for (settled, &loss) in smaller.devices.iter_mut().zip(losses) {
            *settled = settled.with(DeviceSpec {
                memory: Some(Size(settled.device.memory - loss)),
                process_limit: settled.device.process_limit.map(|limit| Size(limit - loss)),
                ..DeviceSpec::default()
            })?;
        }
        Ok(smaller)
    }

    /// Implements `held`: puts a neighbour of this size on every device, replacing any from an
    /// earlier `held`.
    pub fn hold(&mut self, holds: Size) {
        self.neighbours.retain(|it| {
            it.is_listed
                || it.name != Neighbour::unnamed()
                || it.arrives.is_some()
                || it.leaves.is_some()
        });
        for device in 0..self.devices.len() as u32 {
            self.neighbours.push(Neighbour {
                name: Neighbour::unnamed(),
                holds,
                device,
                arrives: None,
                leaves: None,
                is_listed: false,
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

    pub fn for_model(&self) -> model::Target {
        let neighbour = |neighbour: &Neighbour| model::Neighbour {
            name: neighbour.name.clone(),
            device: DeviceIndex(neighbour.device),
            holds: neighbour.holds.0,
            arrives: neighbour.arrives.as_ref().map(Into::into),
            leaves: neighbour.leaves.as_ref().map(Into::into),
        };
        model::Target {
            checks_limits: true,
            devices: self.devices.iter().map(|settled| settled.device.clone()).collect(),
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
