//! Why a request was refused, and the code that each API gives for it.

use std::fmt;

use crate::device::{Capability, Device, NvmlAnswer};
use crate::event::Api;
use crate::limit::{Architectures, Limit};
use crate::release::{ComputeCapability, CudaVersion, PtxVersion};
use crate::request::Space;
use crate::units::{Bytes, DeviceIndex};
use crate::usage::{Kind, Usage};

/// What the rules say to a request. The refusal is boxed to keep the common result small.
pub(crate) type Ruling<T = ()> = Result<T, Box<Refusal>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The device has too little left for memory of this kind.
    Memory(Kind),
    /// Past `CL_DEVICE_MAX_MEM_ALLOC_SIZE`, on a driver that enforces it.
    LargestBuffer,
    /// Past the size that the program itself set for the pool.
    PoolLimit,
    /// Past the limit on pinned host memory or on address space.
    Limit(Space),
    Lacks(Capability),
    SharedMemory,
    Exceeds {
        limit: Limit,
        asked: u64,
        allowed: u64,
    },
    /// The module has code only for these architectures.
    NoCode(Architectures),
    /// Past the most that one process may hold.
    ProcessLimit,
    /// The device allows one context, and already has one.
    Exclusive,
    /// PTX that is newer than the driver.
    NewerPtx {
        ptx: PtxVersion,
        driver: CudaVersion,
    },
    /// A runtime or bindings of a later major version than the driver's.
    NewerRuntime {
        runtime: CudaVersion,
        driver: CudaVersion,
    },
    /// A library of a version of CUDA that has dropped the card's architecture.
    NewerLibrary {
        cuda: u32,
    },
    /// Floats of this many bits, in which only newer cards compute.
    NarrowFloats {
        bits: u32,
        needs: ComputeCapability,
    },
    /// A scenario's fault, whatever was free.
    Injected(Kind),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    pub device: DeviceIndex,
    /// The size in the program's call, or the size that the driver needed for itself.
    pub requested: Bytes,
    /// How much more would have let the request through.
    pub shortfall: Bytes,
    /// What the driver would have reported as free.
    pub free: Bytes,
    /// What the process held at that moment. It is kept here because a refusal can change it.
    pub own: Usage,
}

impl Reason {
    /// Whether no amount of memory would have helped.
    pub fn is_unsupported(self) -> bool {
        matches!(
            self,
            Self::Lacks(_)
                | Self::SharedMemory
                | Self::Exceeds { .. }
                | Self::NoCode(_)
                | Self::Exclusive
                | Self::NewerPtx { .. }
                | Self::NewerRuntime { .. }
                | Self::NewerLibrary { .. }
                | Self::NarrowFloats { .. }
        )
    }

    /// Whether the refused call was only a hint or an option, so that a program loses no work by
    /// it.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Lacks(Capability::ConcurrentManaged | Capability::PoolExport))
    }

    /// What a real driver most likely meant by a code.
    pub fn from_code(api: Api, code: i32, device: &Device) -> Self {
        let lacking = [Capability::Pools, Capability::Managed, Capability::Vmm];
        let lacking = lacking.into_iter().find(|&capability| !device.has(capability));
        let candidates = [
            Self::Memory(Kind::Buffers),
            Self::Memory(Kind::Context),
            Self::LargestBuffer,
            Self::Lacks(lacking.unwrap_or(Capability::Pools)),
        ];
        let meant = candidates.into_iter().find(|reason| reason.code(api, device).0 == code);
        meant.unwrap_or(candidates[0])
    }

    /// The result code that `device`'s driver returns, with its name in the API's header.
    pub fn code(self, api: Api, device: &Device) -> (i32, &'static str) {
        match (api, self) {
            (Api::OpenCl, Self::Memory(Kind::Context) | Self::Injected(Kind::Context)) => {
                (-6, "CL_OUT_OF_HOST_MEMORY")
            }
            (Api::OpenCl, Self::Exclusive) => (-2, "CL_DEVICE_NOT_AVAILABLE"),
            (Api::OpenCl, Self::SharedMemory) => (-5, "CL_OUT_OF_RESOURCES"),
            (Api::OpenCl, Self::LargestBuffer) => (-61, "CL_INVALID_BUFFER_SIZE"),
            (Api::OpenCl, Self::Exceeds { limit, .. }) => match limit {
                Limit::WorkGroup | Limit::RequiredWorkGroup => (-54, "CL_INVALID_WORK_GROUP_SIZE"),
                Limit::ConstantMemory => (-5, "CL_OUT_OF_RESOURCES"),
                Limit::Doubles => (-11, "CL_BUILD_PROGRAM_FAILURE"),
                _ => (-40, "CL_INVALID_IMAGE_SIZE"),
            },
            (Api::OpenCl, _) => (-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
            (Api::Cuda, Self::Lacks(Capability::ConcurrentManaged)) => {
                (101, "CUDA_ERROR_INVALID_DEVICE")
            }
            (Api::Cuda, Self::Lacks(Capability::PeerAccess)) => {
                (217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED")
            }
            (Api::Cuda, Self::SharedMemory | Self::Lacks(Capability::PoolExport)) => {
                (1, "CUDA_ERROR_INVALID_VALUE")
            }
            (Api::Cuda, Self::Lacks(_) | Self::NarrowFloats { .. }) => {
                (801, "CUDA_ERROR_NOT_SUPPORTED")
            }
            (Api::Cuda, Self::Exclusive) => (46, "CUDA_ERROR_DEVICE_UNAVAILABLE"),
            (Api::Cuda, Self::NewerPtx { .. }) => (222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
            (Api::Cuda, Self::NewerRuntime { .. }) => (35, "cudaErrorInsufficientDriver"),
            (Api::Cuda, Self::NoCode(_) | Self::NewerLibrary { .. }) => {
                (209, "CUDA_ERROR_NO_BINARY_FOR_GPU")
            }
            (Api::Cuda, Self::Exceeds { limit, .. }) => match limit {
                Limit::Cluster => (912, "CUDA_ERROR_INVALID_CLUSTER_SIZE"),
                Limit::CooperativeGrid => (720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"),
                Limit::Registers => (701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
                Limit::LaunchBound => (1, "CUDA_ERROR_INVALID_VALUE"),
                _ => (218, "CUDA_ERROR_INVALID_PTX"),
            },
            (Api::Cuda, _) => (2, "CUDA_ERROR_OUT_OF_MEMORY"),
            (Api::Nvml, reason) => {
                let answer = match reason {
                    Self::Lacks(Capability::NvmlProcesses) => device.nvml_processes,
                    _ => device.nvml_memory,
                };
                match answer {
                    NvmlAnswer::NoPermission => (4, "NVML_ERROR_NO_PERMISSION"),
                    _ => (3, "NVML_ERROR_NOT_SUPPORTED"),
                }
            }
        }
    }
}

/// What was asked for. In a message, it follows the word "for".
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Memory(Kind::Buffers) => "a buffer",
            Self::Memory(Kind::Arrays) => "an array or image",
            Self::Memory(Kind::Pools) => "memory from a pool",
            Self::Memory(Kind::Virtual) => "virtual memory",
            Self::Memory(Kind::Graphs) => "a graph's memory",
            Self::Memory(Kind::Stacks) => "thread stacks",
            Self::Memory(Kind::Modules) => "a module's code and globals",
            Self::Memory(Kind::Runtime) => "the device's runtime or heap",
            Self::Memory(Kind::Context) => "a context or stream",
            Self::Memory(Kind::Libraries) => "a library's own memory",
            Self::LargestBuffer => "one buffer, past the largest that the device allows",
            Self::PoolLimit => "memory from a pool, past the pool's own limit",
            Self::Limit(Space::Address) => "address space, past the device's limit",
            Self::Limit(_) => "pinned host memory, past the machine's limit",
            Self::Lacks(capability) => return write!(f, "{capability}, which the device lacks"),
            Self::SharedMemory => "a block's shared memory, past the device's limit",
            Self::Exceeds { limit: Limit::Doubles, .. } => {
                "double precision, which the device lacks"
            }
            Self::Exceeds { limit: limit @ Limit::LaunchBound, asked, allowed } => {
                return write!(f, "{asked} {limit} of {allowed}");
            }
            Self::Exceeds { limit, asked, allowed } => {
                return write!(f, "{asked} {limit}, where the device allows {allowed}");
            }
            Self::NoCode(built) => return write!(f, "a module that has code only for {built}"),
            Self::ProcessLimit => "memory, past the limit for each process",
            Self::Exclusive => "a second context, on a device in exclusive mode",
            Self::NewerPtx { ptx, .. } => {
                return write!(f, "PTX {ptx}, which is newer than the driver");
            }
            Self::NewerRuntime { runtime, .. } => {
                return write!(f, "CUDA {}, which is newer than the driver", runtime.major);
            }
            Self::NewerLibrary { cuda } => {
                return write!(f, "a library of CUDA {cuda}, which is too new for the card");
            }
            Self::NarrowFloats { bits, .. } => return write!(f, "a product in FP{bits}"),
            Self::Injected(_) => "a call that the scenario's fault refuses",
        })
    }
}
