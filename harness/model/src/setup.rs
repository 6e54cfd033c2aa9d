//! What the harness tells the shims about a run.

use crate::device::Device;
use crate::units::{Bytes, DeviceIndex};

wire_enum! {
    /// What lies under the shims.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Place {
        Gpu = 0,
        Cpu = 1,
        Dry = 2,
    }
}

wire_struct! {
    /// The `nth` call, counted from 1 over the whole run, that matches both names.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Trigger {
        pub call: Option<String>,
        pub kernel: Option<String>,
        pub nth: u64,
    }
}

wire_struct! {
    /// Memory that something outside the run holds.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Neighbour {
        pub name: String,
        pub device: DeviceIndex,
        pub holds: Bytes,
        /// Just after this call; without one it is there from the start.
        pub arrives: Option<Trigger>,
        pub leaves: Option<Trigger>,
    }
}

wire_struct! {
    /// Refuses an allocation or a launch whatever is free.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Fault {
        pub at: Trigger,
        pub from_then_on: bool,
    }
}

wire_struct! {
    /// The machine that a run poses as.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Target {
        pub devices: Vec<Device>,
        pub neighbours: Vec<Neighbour>,
        /// Stack frames that the scenario states, by kernel name.
        pub frames: Vec<(String, Bytes)>,
    }
}

wire_struct! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Setup {
        pub target: Target,
        pub place: Place,
        /// Off when the host's own driver is to answer: nothing is refused and nothing is posed.
        pub enforce: bool,
        /// The OpenCL driver to put under the shim, as an ICD file names it.
        pub opencl_driver: Option<String>,
        pub fault: Option<Fault>,
        /// For each service, the call after which it is frozen.
        pub pauses: Vec<Option<Trigger>>,
        /// Record every launch, and the call stack of everything that a fault could refuse.
        pub record_sites: bool,
    }
}

impl Trigger {
    pub fn matches(&self, call: &str, kernel: Option<&str>) -> bool {
        self.call.as_ref().is_none_or(|wanted| wanted == call)
            && self.kernel.as_deref().is_none_or(|wanted| Some(wanted) == kernel)
    }
}

impl Fault {
    /// Whether the `count`th matching request is refused.
    pub fn strikes(&self, count: u64) -> bool {
        count == self.at.nth || self.from_then_on && count > self.at.nth
    }
}

impl Neighbour {
    /// What it gets on arriving while `used` is taken. It evicts no one.
    pub fn share(&self, device: &Device, used: Bytes) -> Bytes {
        self.holds.min(device.free(used))
    }
}

impl Target {
    /// What each neighbour holds when the run starts.
    pub fn neighbours_at_start(&self) -> Vec<Bytes> {
        let mut used = vec![Bytes::ZERO; self.devices.len()];
        let share = |neighbour: &Neighbour| {
            let position = neighbour.device.position();
            let device = self.devices.get(position).filter(|_| neighbour.arrives.is_none())?;
            let share = neighbour.share(device, used[position]);
            used[position] += share;
            Some(share)
        };
        self.neighbours.iter().map(share).map(Option::unwrap_or_default).collect()
    }

    /// The uncapped twin of this machine, for a run in which the host's driver answers.
    pub fn unlimited(&self) -> Self {
        let mut target = self.clone();
        for device in &mut target.devices {
            device.memory = Bytes::gib(1 << 20);
            device.largest_buffer = device.memory;
            device.shared_memory = Bytes::MAX;
            (device.pools, device.managed, device.vmm) = (true, true, true);
            (device.pinned_limit, device.address_space) = (None, None);
        }
        target
    }
}
