//! What the harness tells the shims about a run.

use crate::device::Device;
use crate::identity;
use crate::release::CudaVersion;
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
        /// The neighbour arrives just after this call. With `None`, it is there from the start.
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
    /// The machine that a run spoofs.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Target {
        pub devices: Vec<Device>,
        pub neighbours: Vec<Neighbour>,
        /// Stack frames that the scenario states, by kernel name.
        pub frames: Vec<(String, Bytes)>,
        /// False when a real driver answers, because it knows its own card's limits better.
        pub checks_limits: bool,
    }
}

wire_struct! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Setup {
        pub target: Target,
        pub place: Place,
        /// False when the host's own driver is to answer: nothing is refused and nothing is
        /// spoofed.
        pub enforce: bool,
        /// The OpenCL driver to put under the shim, as an ICD file names it.
        pub opencl_driver: Option<String>,
        pub fault: Option<Fault>,
        /// For each service, the call after which it is frozen.
        pub pauses: Vec<Option<Trigger>>,
        /// Record every launch, and the call stack of everything that a fault could refuse.
        pub record_sites: bool,
        /// How many of each process's allocations have their call stack recorded however small they
        /// are.
        pub small_stacks: u32,
        /// On a GPU, the UUID of the card that stands in for each NVIDIA device, without `GPU-`.
        /// There may be too few, and there are none if the driver did not say.
        pub host_cards: Vec<String>,
        /// Hold kernels to the target's shared memory even on a GPU of another architecture.
        pub strict_shared_memory: bool,
        /// The word that unknown bytes read as: its little-endian bytes, at each multiple of four.
        pub filler: u32,
        /// CUDA's kernels run on the CPU. Otherwise, with no GPU, they are skipped.
        pub computes_cuda: bool,
        /// In a dry run, each thread waits for those before it to end before it uses CUDA.
        pub threads_take_turns: bool,
        /// Whether an unknown count that has an upper bound reads as that bound, and not as its
        /// least.
        pub takes_bounds: bool,
    }
}

/// Whether a name in a scenario means this kernel: its symbol, or the last parts of its C++ name.
pub fn names_kernel(written: &str, symbol: &str) -> bool {
    let Some(mut mangled) =
        symbol.strip_prefix("_Z").map(|rest| rest.trim_start_matches(['N', 'L']))
    else {
        return written == symbol;
    };
    // Each part is its length and then its text.
    let parts = std::iter::from_fn(|| {
        let digits = mangled.find(|letter: char| !letter.is_ascii_digit())?;
        let (part, rest) = mangled[digits..].split_at_checked(mangled[..digits].parse().ok()?)?;
        mangled = rest;
        Some(part)
    });
    let parts: Vec<&str> =
        parts.take(if symbol.starts_with("_ZN") { usize::MAX } else { 1 }).collect();
    written == symbol || parts.ends_with(&written.split("::").collect::<Vec<_>>())
}

/// Whether this is one of the three calls by which the CUDA runtime launches a kernel. Stored files
/// may name any of them `cuLaunchKernelEx`.
pub fn is_launch(call: &str) -> bool {
    matches!(call, "cuLaunchKernel" | "cuLaunchCooperativeKernel" | "cuLaunchKernelEx")
}

impl Trigger {
    pub fn matches(&self, call: &str, kernel: Option<&str>) -> bool {
        let means = |wanted| wanted == call || wanted == "cuLaunchKernelEx" && is_launch(call);
        self.call.as_deref().is_none_or(means)
            && self
                .kernel
                .as_deref()
                .is_none_or(|wanted| kernel.is_some_and(|kernel| names_kernel(wanted, kernel)))
    }
}

impl Fault {
    /// Whether the `count`th matching request is refused.
    pub fn strikes(&self, count: u64) -> bool {
        count == self.at.nth || self.from_then_on && count > self.at.nth
    }
}

impl Neighbour {
    /// What the neighbour gets if it arrives while `used` is taken. It evicts no one.
    pub fn share(&self, device: &Device, used: Bytes) -> Bytes {
        self.holds.min(device.free(used))
    }
}

impl Target {
    /// The newest CUDA that the machine's driver serves, if any device says.
    pub fn cuda_version(&self) -> Option<CudaVersion> {
        identity::cuda_version(&self.devices)
    }

    /// What each neighbour holds when the run starts.
    pub fn neighbours_at_start(&self) -> Vec<Bytes> {
        let mut used = vec![Bytes::ZERO; self.devices.len()];
        let mut shares = vec![Bytes::ZERO; self.neighbours.len()];
        for (neighbour, share) in self.neighbours.iter().zip(&mut shares) {
            let position = neighbour.device.position();
            if let (Some(device), None) = (self.devices.get(position), &neighbour.arrives) {
                *share = neighbour.share(device, used[position]);
                used[position] += *share;
            }
        }
        shares
    }

    /// This machine with no limits, for a run in which the host's driver answers.
    pub fn unlimited(&self) -> Self {
        let mut target = Self { checks_limits: false, ..self.clone() };
        for device in &mut target.devices {
            device.memory = Bytes::gib(1 << 20);
            device.largest_buffer = device.memory;
            device.shared_memory = Bytes::MAX;
            (device.pools, device.managed, device.vmm) = (true, true, true);
            (device.pinned_limit, device.address_space, device.process_limit) = (None, None, None);
            (device.exclusive, device.windows) = (false, false);
        }
        target
    }
}

#[cfg(test)]
mod tests {
    use super::names_kernel;

    #[test]
    fn a_kernel_is_named_by_its_symbol_or_as_in_its_source() {
        let symbol = "_ZN5risc07circuit10eval_checkEP6bb31_tj";
        for written in [symbol, "eval_check", "circuit::eval_check", "risc0::circuit::eval_check"] {
            assert!(names_kernel(written, symbol), "{written}");
        }
        for written in ["check", "circuit", "bb31_t", ""] {
            assert!(!names_kernel(written, symbol), "{written}");
        }
        assert!(names_kernel("fold", "_Z4fold5Field") && !names_kernel("Field", "_Z4fold5Field"));
        assert!(names_kernel("fold", "fold") && !names_kernel("fold", "unfold"));
    }
}
