//! What a module's image holds, and which part of it a device would run.

use crate::occupancy::BlockNeeds;
use crate::release::{ComputeCapability, PtxVersion};
use crate::request::{DeviceRuntime, FrameSource, Kernel};
use crate::units::Bytes;

wire_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Format {
        Ptx = 0,
        Cubin = 1,
    }
}

wire_enum! {
    /// The suffix of an architecture's name, which narrows where its code runs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Reach {
        /// As in `sm_90`.
        Portable = 0,
        /// As in `sm_100f`: the same major version, from this minor version up.
        Family = 1,
        /// As in `sm_90a`: this version alone.
        Exact = 2,
    }
}

wire_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Storage {
        Global = 0,
        /// No kernel can write it.
        Constant = 1,
        /// The host reads the variable directly, and all devices share it.
        Managed = 2,
    }
}

wire_struct! {
    /// A `__device__`, `__managed__` or `__constant__` variable.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Global {
        pub name: String,
        pub size: Bytes,
        pub storage: Storage,
        /// The first bytes of its value, after which come zeros. `None` if the value is known only
        /// at load time, as an address is.
        pub initial: Option<Vec<u8>>,
    }
}

wire_struct! {
    /// Where an argument lies in a kernel's parameter block.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Parameter {
        pub offset: u32,
        pub size: u32,
    }
}

wire_struct! {
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct KernelCode {
        pub name: String,
        /// The whole call tree's frame, as `CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES` gives it.
        pub frame: Bytes,
        pub parameters: Vec<Parameter>,
        pub static_shared_memory: Bytes,
        /// The kernel's share of the entry's `code`. Lazy loading takes it at the first launch.
        pub code: Bytes,
        pub runtime: DeviceRuntime,
        pub block: BlockNeeds,
        /// The largest frame of the kernels that it can launch from the device, if there are any.
        pub launched_frame: Option<Bytes>,
        /// For PTX that has not been compiled, the most that spills could add to the frame.
        pub spills: Bytes,
    }
}

wire_struct! {
    /// A module's code for one architecture.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Entry {
        pub format: Format,
        pub architecture: ComputeCapability,
        pub reach: Reach,
        pub ptx_version: Option<PtxVersion>,
        pub globals: Vec<Global>,
        /// What all the variables take, padding included.
        pub globals_size: Bytes,
        /// The part of `globals_size` that is in constant memory.
        pub constants: Bytes,
        /// The size of the machine code. For PTX it is estimated from the number of instructions.
        pub code: Bytes,
        pub runtime: DeviceRuntime,
        /// Built with `-G`.
        pub is_debug: bool,
        /// For PTX, whether its frames and registers are those that `ptxas` gave.
        pub is_compiled: bool,
        /// Sorted by name.
        pub kernels: Vec<KernelCode>,
    }
}

wire_struct! {
    /// The contents of an image: one entry for PTX or a cubin, and any number for a fatbin.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct ModuleCode {
        pub entries: Vec<Entry>,
        /// Whether an entry could not be read, so that a device may run code that is not listed.
        pub incomplete: bool,
        /// For OpenCL C: the source does not compile for a device with no `double`.
        pub needs_doubles: bool,
    }
}

wire_struct! {
    /// What a module, or one part of it, takes if a device runs this entry. Traces store it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Version {
        pub format: Format,
        pub architecture: ComputeCapability,
        pub reach: Reach,
        pub globals: Bytes,
        pub code: Bytes,
        pub runtime: DeviceRuntime,
        pub constants: Bytes,
        /// The most static shared memory that any of the entry's kernels declares.
        pub static_shared: Bytes,
    }
}

impl Version {
    pub fn runs_on(&self, target: ComputeCapability) -> bool {
        let built = self.architecture;
        match (self.format, self.reach) {
            (_, Reach::Exact) => built == target,
            (Format::Ptx, Reach::Portable) => built <= target,
            _ => built.major == target.major && built <= target,
        }
    }

    /// The version that the target runs. If it runs none, the newest stands in.
    pub fn choose(all: &[Self], target: ComputeCapability) -> Option<&Self> {
        all.iter().max_by_key(|version| version.rank(target))
    }

    /// Among entries that run, the driver takes machine code before PTX, then the closest.
    pub(crate) fn rank(
        &self,
        target: ComputeCapability,
    ) -> (Option<Format>, ComputeCapability, Reach) {
        (self.runs_on(target).then_some(self.format), self.architecture, self.reach)
    }
}

impl KernelCode {
    /// What each thread's stack must hold, for this kernel and for any that it launches.
    pub fn deepest_frame(&self) -> Bytes {
        self.frame.max(self.launched_frame.unwrap_or_default())
    }
}

impl Entry {
    /// This entry's format and architecture, with every size zero.
    pub fn version(&self) -> Version {
        let (Self { format, architecture, reach, .. }, none) = (self, Bytes::ZERO);
        Version {
            format: *format,
            architecture: *architecture,
            reach: *reach,
            globals: none,
            code: none,
            runtime: DeviceRuntime::None,
            constants: none,
            static_shared: none,
        }
    }

    pub fn runs_on(&self, target: ComputeCapability) -> bool {
        self.version().runs_on(target)
    }

    pub fn kernel(&self, name: &str) -> Option<&KernelCode> {
        let found = self.kernels.binary_search_by(|kernel| kernel.name.as_str().cmp(name));
        self.kernels.get(found.ok()?)
    }

    pub fn global(&self, name: &str) -> Option<&Global> {
        self.globals.iter().find(|global| global.name == name)
    }
}

impl ModuleCode {
    /// The entry that `target` would run. With none, its driver says `NO_BINARY_FOR_GPU`.
    pub fn entry_for(&self, target: ComputeCapability) -> Option<&Entry> {
        self.nearest_entry(target).filter(|entry| entry.runs_on(target))
    }

    /// As [`Self::entry_for`], but the newest entry stands in if the target runs none.
    pub fn nearest_entry(&self, target: ComputeCapability) -> Option<&Entry> {
        self.entries.iter().max_by_key(|entry| entry.version().rank(target))
    }

    /// The kernel's limits on its blocks in each entry. Uncompiled PTX is assumed to need as many
    /// registers as the newest cubin.
    pub fn block_needs(&self, name: &str) -> Vec<(Version, BlockNeeds)> {
        let own = |entry: &Entry| Some((entry.version(), entry.kernel(name)?.block));
        let mut all: Vec<_> = self.entries.iter().filter_map(own).collect();
        let known = all.iter().filter(|(_, needs)| needs.registers.is_some());
        let newest = known.max_by_key(|(version, _)| version.architecture);
        let registers = newest.and_then(|(_, needs)| needs.registers);
        for (_, needs) in &mut all {
            needs.registers = needs.registers.or(registers);
        }
        all
    }

    /// The kernel as the rules need it, with its frame in every cubin, so that a trace can be
    /// replayed on another device. `frame` comes from the PTX, if there is any. On a GPU the shim
    /// replaces it with the host driver's figure.
    pub fn kernel(&self, name: &str, target: ComputeCapability) -> Option<Kernel> {
        let mut versions: Vec<_> =
            self.entries.iter().filter_map(|entry| Some((entry, entry.kernel(name)?))).collect();
        versions.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.version().rank(target)));
        let uses_heap = versions.first()?.1.runtime == DeviceRuntime::Malloc;
        let ptx = versions.iter().find(|(entry, _)| entry.format == Format::Ptx);
        let mut cubin_frames = Vec::<(ComputeCapability, Bytes)>::new();
        for (entry, kernel) in versions.iter().filter(|(entry, _)| entry.format == Format::Cubin) {
            let built = entry.architecture;
            // The list has no suffixes, so `sm_100a` must not pass for code that 10.3 runs.
            let misleads = built.major == target.major && built <= target && !entry.runs_on(target);
            if !misleads && cubin_frames.iter().all(|&(listed, _)| listed != built) {
                cubin_frames.push((built, kernel.deepest_frame()));
            }
        }
        cubin_frames.sort();
        Some(Kernel {
            name: name.to_owned(),
            cubin_frames,
            frame: ptx.map_or(Bytes::ZERO, |(_, kernel)| kernel.deepest_frame()),
            frame_source: match ptx {
                Some((entry, _)) if entry.is_compiled => FrameSource::Compiled,
                Some(_) => FrameSource::Ptx,
                None => FrameSource::Unknown,
            },
            uses_heap,
        })
    }
}
