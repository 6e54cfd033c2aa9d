//! The shim's record of the driver's objects. The file for each kind of object has its hooks.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use tightfit_client::Client;
use tightfit_cuda_abi::{Address, Code, NO_DEVICE, Ordinal, Raw};
use tightfit_model::module_code::{ModuleCode, Version};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{
    Api, Bytes, Capability, Device, DeviceIndex, Handle, HandleMap, LiveAllocation, RecentMap,
    Request, Space,
};

use crate::launch_cache::LaunchCache;

pub type BlockNeedsList = Arc<[(Version, BlockNeeds)]>;

// SAFETY: this is the library's only client.
pub static CLIENT: Client<CudaObjects> = unsafe { Client::new(Api::Cuda) };

pub type CudaSession = tightfit_client::Session<CudaObjects>;

#[derive(Default)]
pub struct CudaObjects {
    pub contexts: Contexts,
    pub pools: Pools,
    pub physical: PhysicalHandles,
    pub modules: Modules,
    pub kernels: Kernels,
    pub graphs: Graphs,
    pub samples: HandleMap<DeviceIndex, UsageSample>,
    pub held: RecentMap<AllocationKey, AllocationInfo>,
    /// Held around the driver's call while a primary context starts or ends.
    pub primary_lock: Arc<Mutex<()>>,
    pub needed: Vec<(DeviceIndex, Capability)>,
    /// The latest major version of CUDA that the program has required and the driver serves.
    pub served_major: u32,
}

/// How the program names an allocation. Host and device memory share one address space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AllocationKey {
    Memory(Address),
    Array(Raw),
    Reservation(Address),
}

#[derive(Clone, Copy)]
pub struct AllocationInfo {
    pub id: Handle,
    pub owner: Owner,
    pub number: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Context(Handle),
    Pool(DeviceIndex),
    Process,
}

/// Outside a run there is no device.
#[inline(always)]
pub fn session() -> Result<CudaSession, Code> {
    CLIENT.lock().ok_or(NO_DEVICE)
}

#[derive(Clone, Copy, PartialEq)]
pub struct ContextInfo {
    pub id: Handle,
    pub device: DeviceIndex,
    pub ordinal: Ordinal,
}

#[derive(Default)]
pub struct Contexts {
    pub living: RecentMap<Raw, ContextInfo>,
    pub primaries: HandleMap<Ordinal, Raw>,
    pub streams: HandleMap<Raw, ContextInfo>,
    /// The contexts whose heap the program has sized itself.
    pub sized_heaps: Vec<Handle>,
}

#[derive(Default)]
pub struct Pools {
    pub known: RecentMap<Raw, PoolInfo>,
    /// The pool that `cuMemAllocAsync` uses on each device, once the driver has been asked.
    pub current: RecentMap<Ordinal, Raw>,
    /// What each stream has freed and not reused, in pools whose streams may not share memory.
    pub caches: HandleMap<(DeviceIndex, Raw), Bytes>,
}

#[derive(Clone, Copy)]
pub enum PoolInfo {
    Device(PoolMeter),
    /// A pool of pinned or managed memory. Each of its allocations is counted separately.
    Elsewhere(Space),
}

/// One of the model's pools, with the high-water marks that the program can read and reset.
#[derive(Clone, Copy)]
pub struct PoolMeter {
    pub id: Handle,
    pub device: DeviceIndex,
    pub most_reserved: Bytes,
    pub most_used: Bytes,
}

#[derive(Default)]
pub struct PhysicalHandles {
    /// One entry for each time that the program was given the handle.
    pub handles: HandleMap<Raw, Vec<Handle>>,
    /// By each mapping's start: its end, and the memory that it maps.
    pub mappings: BTreeMap<Address, (Address, Handle)>,
    pub exported: HandleMap<Handle, LiveAllocation>,
}

/// An image that the program passed to the driver.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct ImagePointer(pub *const c_void);

// SAFETY: the image is only read, and one that is stored stays for as long as its library.
unsafe impl Send for ImagePointer {}

#[derive(Clone)]
pub enum ModuleImage {
    Read(Arc<ModuleCode>),
    /// Not read until it is used, because the runtime registers thousands of images that never are.
    Deferred(ImagePointer),
    Unreadable,
    /// Loaded through a private table, as by the CUDA 11 runtime.
    Unseen,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModulePart {
    /// The globals, and whatever code does not wait for its kernel.
    Base,
    Kernel(Arc<str>),
    /// A variable of an unseen module.
    Global(String),
}

pub struct ModuleInfo {
    pub image: ModuleImage,
    /// Whether the image is built into the program, and so was not made or chosen for a card.
    pub is_built_in: bool,
    /// `None` for a library, which belongs to no context.
    pub context: Option<ContextInfo>,
    /// The model's handle for each part that each context has loaded.
    pub loaded: BTreeMap<(Handle, ModulePart), Handle>,
}

#[derive(Default)]
pub struct Modules {
    pub known: HandleMap<Raw, ModuleInfo>,
    /// The library behind each module that `cuLibraryGetModule` gave.
    pub libraries: HandleMap<Raw, Raw>,
}

/// A `CUfunction`, or a `CUkernel`, which is what the runtime launches.
#[derive(Clone)]
pub struct FunctionInfo {
    pub name: Arc<str>,
    /// The function's module or library. It is 0 if an older driver cannot say.
    pub module: Raw,
    /// `None` for a `CUkernel`, which belongs to no context.
    pub context: Option<ContextInfo>,
    /// The model's handle for the function, from its first launch on.
    pub id: Option<Handle>,
    /// The limits that the image puts on the function's blocks, once they have been looked up.
    pub needs: Option<BlockNeedsList>,
}

#[derive(Default)]
pub struct Kernels {
    pub functions: HandleMap<Raw, FunctionInfo>,
    /// The functions whose next launch in a context takes nothing.
    pub settled: HandleMap<(Handle, Raw), ()>,
    /// The checks that launches have passed, which need not be repeated.
    pub checked: Vec<Request>,
    /// Counts the requests that can have changed a stack reservation.
    pub changes: u64,
    pub launch_cache: LaunchCache,
}

#[derive(Default)]
pub struct Graphs {
    pub executables: HandleMap<Raw, Arc<Executable>>,
    pub pools: HandleMap<DeviceIndex, PoolMeter>,
    /// The total number of nodes in each device's executable graphs.
    pub nodes: HandleMap<DeviceIndex, u64>,
}

#[derive(Clone, Default)]
pub struct Executable {
    /// Each function once, with its context.
    pub kernels: Vec<(Raw, ContextInfo)>,
    pub steps: Vec<GraphStep>,
    pub device: DeviceIndex,
    pub nodes: i64,
}

#[derive(Clone, Copy)]
pub enum GraphStep {
    Allocate { device: DeviceIndex, address: Address, size: Bytes },
    Free(Address),
}

pub struct UsageSample {
    /// The target's device, with the host card's counts of SMs and threads.
    pub host: Device,
    /// The card's use and the rules' figure at the start.
    pub start: (Bytes, Bytes),
    /// The rules' figure at the last sample. Only a new peak is sampled.
    pub peak: Bytes,
}
