//! The device that a run spoofs.

use crate::constants::{Constant, Constants};
use crate::release::{ComputeCapability, CudaVersion};
use crate::units::Bytes;

wire_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Vendor {
        Nvidia = 0,
        Amd = 1,
        Intel = 2,
    }
}

wire_enum! {
    /// Whether a device is a whole card or a share of one.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Partition {
        Whole = 0,
        Mig = 1,
        Vgpu = 2,
    }
}

named_enum! {
    /// Something that a device can lack, however much memory is free.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Capability {
        Pools = 0 => "memory pools",
        Managed = 1 => "managed memory",
        Vmm = 2 => "virtual memory management",
        NvmlMemory = 3 => "NVML's memory query",
        NvmlProcesses = 4 => "NVML's process list",
        /// Managed memory that moves on demand, and so can be prefetched.
        ConcurrentManaged = 5 => "concurrent access to managed memory",
        /// Pools that another process can import.
        PoolExport = 6 => "pools that can be exported",
        PeerAccess = 7 => "access to that peer",
    }
}

wire_enum! {
    /// What NVML answers to a query on this device.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum NvmlAnswer {
        Works = 0,
        NotSupported = 1,
        NoPermission = 2,
    }
}

wire_struct! {
    /// Figures that programs size their work from. No memory rule depends on them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Hardware {
        pub l2_cache: Bytes,
        pub clock_mhz: u32,
        pub memory_clock_mhz: u32,
        pub memory_bus_bits: u32,
    }
}

wire_struct! {
    /// The figures that the memory rules and the shims' answers come from.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Device {
        /// The catalogue's name, such as `rtx-5080`.
        pub name: String,
        /// The name that the driver reports.
        pub api_name: String,
        pub vendor: Vendor,
        pub partition: Partition,
        /// The total that `nvidia-smi` shows.
        pub total: Bytes,
        /// The total that CUDA and OpenCL report.
        pub memory: Bytes,
        /// The part of `memory` that counts as used before any context exists.
        pub driver_use: Bytes,
        /// The last bytes of the card, which are reported as free but cannot be allocated.
        pub unreachable: Bytes,
        /// What a context takes, not counting its thread stacks.
        pub context: Bytes,
        /// `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
        pub largest_buffer: Bytes,
        pub sm_count: u32,
        /// Zero if the driver reserves no thread stacks that we know of.
        pub threads_per_sm: u32,
        pub compute_capability: ComputeCapability,
        /// The most shared memory that a block can opt in to.
        pub shared_memory: Bytes,
        pub pools: bool,
        pub managed: bool,
        pub vmm: bool,
        pub nvml_memory: NvmlAnswer,
        pub nvml_processes: NvmlAnswer,
        pub pinned_limit: Option<Bytes>,
        pub address_space: Option<Bytes>,
        /// The most that one process may hold, contexts included ("MPS Device Memory Limit" in
        /// NVIDIA's MPS manual). The total stays the card's. We assume that the free figure is
        /// capped by what is left of the limit.
        pub process_limit: Option<Bytes>,
        /// The compute mode that allows one context at a time.
        pub exclusive: bool,
        pub peer_access: bool,
        /// Includes WSL2, which uses the Windows driver. There, managed memory does not move on
        /// demand ("Known Limitations" in NVIDIA's guide to CUDA on WSL), so a prefetch is refused
        /// (<https://github.com/rapidsai/rmm/issues/2023>), and a pool cannot be exported
        /// (<https://github.com/rapidsai/rmm/issues/1029>).
        pub windows: bool,
        /// A machine has one driver: see [`crate::Target::cuda_version`].
        pub cuda_version: Option<CudaVersion>,
        pub hardware: Hardware,
        pub constants: Constants,
    }
}

impl Device {
    /// What the driver reports as free while contexts and neighbours hold `used`.
    #[inline]
    pub fn free(&self, used: Bytes) -> Bytes {
        self.memory - self.driver_use - used
    }

    /// What can really be taken while contexts and neighbours hold `used`.
    #[inline]
    pub fn room(&self, used: Bytes) -> Bytes {
        self.free(used) - self.unreachable
    }

    /// What CUDA reports as free to a process that holds `own`, which is part of `used`.
    #[inline]
    pub fn free_for(&self, own: Bytes, used: Bytes) -> Bytes {
        self.free(used).min(self.allowance(own))
    }

    /// How much more a process that holds `own` may take, whatever is free.
    #[inline]
    pub fn allowance(&self, own: Bytes) -> Bytes {
        self.process_limit.map_or(Bytes::MAX, |limit| limit - own)
    }

    /// The address space that a pool reserves when it is created.
    pub fn pool_addresses(&self, limit: Option<Bytes>) -> Bytes {
        let usual =
            || self.memory.round_up(Bytes::gib(1)) * self.constants[Constant::PoolAddresses].0;
        limit.map_or_else(usual, |limit| limit.round_up(self.constants[Constant::Chunk]))
    }

    pub fn cores(&self) -> u64 {
        u64::from(self.sm_count) * self.constants[Constant::CoresPerSm].0
    }

    /// Whether this device can map the peer's memory. Cards of different architectures cannot.
    pub fn reaches(&self, peer: &Self) -> bool {
        self.peer_access && peer.peer_access && self.compute_capability == peer.compute_capability
    }

    /// What a context reserves for stacks: one frame for each thread that the device can hold.
    pub fn stacks(&self, frame: Bytes) -> Bytes {
        let threads = u64::from(self.sm_count) * u64::from(self.threads_per_sm);
        ((frame + self.constants[Constant::FrameOverhead]) * threads).round_up(self.page())
    }

    #[inline]
    pub fn page(&self) -> Bytes {
        self.constants[Constant::Page]
    }

    /// `CL_DEVICE_LOCAL_MEM_SIZE`.
    pub fn local_memory(&self) -> Bytes {
        match self.vendor {
            Vendor::Nvidia => self.shared_memory.min(Bytes::kib(48)),
            _ => self.shared_memory,
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        match capability {
            Capability::Pools => self.pools,
            Capability::Managed => self.managed,
            Capability::Vmm => self.vmm,
            Capability::NvmlMemory => self.nvml_memory == NvmlAnswer::Works,
            Capability::NvmlProcesses => self.nvml_processes == NvmlAnswer::Works,
            Capability::ConcurrentManaged => {
                self.managed && !self.windows && self.compute_capability.major >= 6
            }
            Capability::PoolExport => self.pools && !self.windows,
            Capability::PeerAccess => self.peer_access,
        }
    }
}

impl Vendor {
    /// Whether an OpenCL buffer costs nothing until a command uses it.
    pub fn defers_buffers(self) -> bool {
        self == Self::Nvidia
    }

    /// Whether OpenCL refuses a buffer past the limit that it reports.
    pub fn enforces_largest_buffer(self) -> bool {
        self != Self::Nvidia
    }
}
