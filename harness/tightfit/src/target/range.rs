//! How far another driver may be from the one that is modelled.

use tightfit_model::{Bytes, Device, Vendor};

use super::catalogue::driver;
use super::{Basis, SettledDevice, Target};

/// An end of the known range of drivers: `Low` takes the least for itself, and `High` the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Low,
    High,
}

impl SettledDevice {
    /// How much less, and how much more, of the memory a program may be offered.
    pub fn margin(&self) -> [Bytes; 2] {
        let is_estimate = |figure| self.source(figure).0 == Basis::Estimated;
        let is_nvidia = self.device.vendor == Vendor::Nvidia;
        let usual =
            Bytes::mib(if is_estimate("memory") && !self.is_on_windows() { 256 } else { 0 });
        let [less, more] =
            self.spec.memory_margin.map_or([usual; 2], |sizes| sizes.map(|size| size.0));
        let has_a_budget = self.is_on_windows() && is_estimate("driver_use");
        let budget = if has_a_budget { driver::windows_error() } else { Bytes::ZERO };
        // What other vendors' drivers take for themselves has never been recorded.
        let unknown = Bytes::mib(if !is_nvidia && is_estimate("context") { 256 } else { 0 });
        [less + budget + unknown, more + budget]
    }

    pub fn at(&self, end: End) -> Device {
        let ([less, more], mut device) = (self.margin(), self.device.clone());
        let context = match self.source("context").0 {
            _ if device.context == Bytes::ZERO => Bytes::ZERO,
            Basis::Estimated => Bytes(device.context.0 / 4).max(Bytes::mib(20)),
            _ => Bytes::mib(8),
        };
        (device.memory, device.context) = match end {
            End::Low => (device.memory + more, device.context - context),
            End::High => (device.memory - less, device.context + context),
        };
        device.constants = device.constants.moved(end == End::High);
        device
    }
}

impl Target {
    /// The model's target, with `device` choosing the figures of each device.
    pub fn for_model_with(
        &self,
        device: impl Fn(&SettledDevice) -> Device,
    ) -> tightfit_model::Target {
        tightfit_model::Target {
            devices: self.devices.iter().map(device).collect(),
            ..self.for_model()
        }
    }
}
