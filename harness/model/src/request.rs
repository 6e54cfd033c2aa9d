//! What a program asks of a driver. No request depends on the device that will answer it.

use crate::constants::{Constant, Constants};
use crate::device::{Capability, Device};
use crate::limit::Limit;
use crate::module_code::Version;
use crate::occupancy::BlockNeeds;
use crate::release::{ComputeCapability, CudaVersion, PtxVersion};
use crate::uncharged::Uncharged;
use crate::units::{Bytes, DeviceIndex, Handle};
use crate::usage::Kind;

wire_enum! {
    /// Memory that is counted and does not come out of the device's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Space {
        Pinned = 0,
        Address = 1,
        Managed = 2,
    }
}

wire_enum! {
    /// The most that a module's code uses of the device-side C library.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub enum DeviceRuntime {
        #[default]
        None = 0,
        Printf = 1,
        Malloc = 2,
    }
}

wire_enum! {
    /// Where the size of a kernel's stack frame came from.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum FrameSource {
        /// The scenario gave it.
        Stated = 0,
        /// Machine code for the target's architecture.
        Cubin = 1,
        /// The host's driver, for the host's architecture.
        Host = 2,
        /// PTX, which shows no spills.
        Ptx = 3,
        /// Only in traces of version 1: the arrays declared in OpenCL C source.
        Source = 4,
        /// Nothing could be read.
        Unknown = 5,
        /// Machine code for another architecture, whose frame is larger than PTX shows.
        OtherCubin = 6,
        /// PTX, as `ptxas` compiled it for the device that the run was made as.
        Compiled = 7,
    }
}

wire_enum! {
    #[repr(u8)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum LibraryPart {
        CublasCode = 0,
        CublasHandle = 1,
        CurandGenerator = 2,
        CudnnHandle = 3,
        CudnnWorkspace = 4,
        CufftCode = 5,
    }
}

wire_struct! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Kernel {
        pub name: String,
        /// The whole call tree's frame in each cubin that the program carries.
        pub cubin_frames: Vec<(ComputeCapability, Bytes)>,
        /// The frame on a target that can run none of those cubins.
        pub frame: Bytes,
        pub frame_source: FrameSource,
        pub uses_heap: bool,
    }
}

wire_enum! {
    /// Memory that the driver pads.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Shape {
        Pitched { row: Bytes, rows: u64 } = 0,
        /// Each of its `levels` has half the sides of the one before, and the same `layers`.
        Array { bits: u64, width: u64, height: u64, depth: u64, layers: u64, levels: u32 } = 1,
    }
}

wire_enum! {
    /// The caller chooses each new handle. A request that names an unknown one does nothing.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Request {
        CreateContext { context: Handle, device: DeviceIndex } = 0,
        /// Also frees the context's allocations, except pooled and virtual ones.
        DestroyContext { context: Handle } = 1,
        CreateStream { context: Handle } = 2,
        DestroyStream { context: Handle } = 3,
        SetStackLimit { context: Handle, frame: Bytes } = 4,
        SetHeapLimit { context: Handle, size: Bytes } = 5,
        /// Takes memory at once. Small sizes share pages.
        Allocate { context: Handle, id: Handle, size: Bytes, kind: Kind } = 6,
        /// Whole pages that belong to no context.
        CreatePhysical { device: DeviceIndex, id: Handle, size: Bytes } = 7,
        /// Memory outside the device's. If it has a context, it is freed with that context.
        Reserve { device: DeviceIndex, context: Option<Handle>, id: Handle, size: Bytes, space: Space } = 8,
        /// One more `Free` is now needed: a mapping, or a retained handle.
        Retain { id: Handle } = 9,
        /// Frees anything that has an `id`. A pool keeps the memory until it is synchronised.
        Free { id: Handle } = 10,
        /// `kind` is `Pools`, or `Graphs` for the pool behind allocation nodes.
        CreatePool { device: DeviceIndex, pool: Handle, kind: Kind, limit: Option<Bytes> } = 11,
        DestroyPool { pool: Handle } = 12,
        SetPoolThreshold { pool: Handle, keep: Bytes } = 13,
        TrimPool { pool: Handle, keep: Bytes } = 14,
        PoolAllocate { pool: Handle, id: Handle, size: Bytes } = 15,
        /// Lets the device's pools release what is idle beyond their thresholds.
        Synchronize { device: DeviceIndex } = 16,
        /// Takes a module's globals and code, and what its device-side calls need.
        LoadModule { context: Handle, id: Handle, globals: Bytes, code: Bytes, runtime: DeviceRuntime } = 17,
        DescribeKernel { id: Handle, kernel: Kernel } = 18,
        Launch { context: Handle, kernel: Handle } = 19,
        Need { device: DeviceIndex, capability: Capability, size: Bytes } = 20,
        NeedSharedMemory { device: DeviceIndex, size: Bytes } = 21,
        /// An OpenCL buffer or image. The vendor decides when it takes memory.
        CreateBuffer { context: Handle, id: Handle, size: Bytes, kind: Kind } = 22,
        /// A command is about to use this part of the buffer, or as much of it as the buffer has.
        UseBuffer { context: Handle, id: Handle, offset: Bytes, size: Bytes } = 23,
        /// OpenCL's shared virtual memory: taken at once, within the largest buffer.
        AllocateShared { context: Handle, id: Handle, size: Bytes } = 24,
        /// As `Allocate`.
        AllocateShaped { context: Handle, id: Handle, shape: Shape } = 25,
        /// As `CreateBuffer`.
        CreateImage { context: Handle, id: Handle, shape: Shape } = 26,
        /// As `LoadModule`, for the version that the device runs. If the device runs none, the
        /// request is refused, unless the code was `made_for` another architecture that the program
        /// had read.
        LoadCode { context: Handle, id: Handle, versions: Vec<Version>, made_for: Option<ComputeCapability> } = 27,
        Check { device: DeviceIndex, limit: Limit, amount: u64 } = 28,
        /// Only in older traces: as `CheckLaunch`, of a kernel whose registers are unknown.
        CheckCooperative { device: DeviceIndex, blocks: u64, threads: u32, shared: Bytes } = 29,
        SetPrintfLimit { context: Handle, size: Bytes } = 30,
        /// As `Allocate`, of the size that the library takes on the device.
        UseLibrary { context: Handle, id: Handle, part: LibraryPart } = 31,
        /// OpenCL's local memory: as shared memory, but a kernel cannot opt in to more.
        NeedLocalMemory { device: DeviceIndex, size: Bytes } = 40,
        /// The driver must compile PTX of this version, unless the device runs machine code that
        /// is among `versions`.
        NeedPtx { device: DeviceIndex, ptx: PtxVersion, versions: Vec<Version> } = 50,
        /// The program was built for this major version of CUDA.
        NeedDriver { device: DeviceIndex, runtime: CudaVersion } = 51,
        NeedPeer { device: DeviceIndex, peer: DeviceIndex } = 52,
        /// A new pool reserves address space, until it is destroyed.
        ReservePoolAddresses { pool: Handle } = 53,
        /// A library of this major version of CUDA must have code for the device.
        NeedLibrary { device: DeviceIndex, cuda: u32 } = 80,
        /// A launch with blocks of `threads`. `resident` blocks must run at once, which is 0 unless
        /// the launch is cooperative.
        CheckLaunch { device: DeviceIndex, needs: Vec<(Version, BlockNeeds)>, threads: u32, shared: Bytes, resident: u64 } = 60,
        /// How much the process now has of something that is not charged. It is never refused.
        Count { device: DeviceIndex, what: Uncharged, amount: u64 } = 61,
        /// A library is to compute in floats of 8 bits or fewer.
        NeedFloats { device: DeviceIndex, bits: u32 } = 62,
    }
}

impl Request {
    /// The buffer that the request creates or makes resident. A module does not count.
    pub fn allocation(&self) -> Option<Handle> {
        match *self {
            Self::Allocate { id, .. }
            | Self::AllocateShared { id, .. }
            | Self::CreatePhysical { id, .. }
            | Self::PoolAllocate { id, .. }
            | Self::CreateBuffer { id, .. }
            | Self::UseBuffer { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The size in the request itself, where it has one. See also [`Self::settled_on`].
    pub fn size(&self) -> Bytes {
        match *self {
            Self::Allocate { size, .. }
            | Self::CreatePhysical { size, .. }
            | Self::Reserve { size, .. }
            | Self::PoolAllocate { size, .. }
            | Self::Need { size, .. }
            | Self::NeedSharedMemory { size, .. }
            | Self::NeedLocalMemory { size, .. }
            | Self::CreateBuffer { size, .. }
            | Self::UseBuffer { size, .. }
            | Self::AllocateShared { size, .. } => size,
            Self::LoadModule { globals, code, .. } => globals + code,
            _ => Bytes::ZERO,
        }
    }

    /// The same request with its sizes worked out for the device. `None` if they need no working
    /// out.
    #[inline]
    pub fn settled_on(&self, device: &Device) -> Option<Self> {
        Some(match *self {
            Self::AllocateShaped { context, id, shape } => {
                let kind =
                    if let Shape::Pitched { .. } = shape { Kind::Buffers } else { Kind::Arrays };
                Self::Allocate { context, id, size: shape.size(&device.constants), kind }
            }
            Self::UseLibrary { context, id, part } => {
                let size = device.constants[match part {
                    LibraryPart::CublasCode => Constant::CublasCode,
                    LibraryPart::CublasHandle => Constant::CublasHandle,
                    LibraryPart::CurandGenerator => Constant::CurandGenerator,
                    LibraryPart::CudnnHandle => Constant::CudnnHandle,
                    LibraryPart::CudnnWorkspace => Constant::CudnnWorkspace,
                    LibraryPart::CufftCode => Constant::CufftCode,
                }];
                Self::Allocate { context, id, size: size.max(Bytes(1)), kind: Kind::Libraries }
            }
            Self::CreateImage { context, id, shape } => Self::CreateBuffer {
                context,
                id,
                size: shape.size(&device.constants),
                kind: Kind::Arrays,
            },
            Self::LoadCode { context, id, ref versions, .. } => {
                let chosen = Version::choose(versions, device.compute_capability);
                let (globals, code, runtime) = chosen
                    .map_or((Bytes::ZERO, Bytes::ZERO, DeviceRuntime::None), |version| {
                        (version.globals, version.code, version.runtime)
                    });
                Self::LoadModule { context, id, globals, code, runtime }
            }
            _ => return None,
        })
    }
}

impl Shape {
    pub fn size(self, constants: &Constants) -> Bytes {
        match self {
            Self::Pitched { row, rows } => constants.pitch(row) * rows,
            Self::Array { bits, width, height, depth, layers, levels } => {
                let level = |level: u32| {
                    let side = |side: u64| (side >> level).max(1);
                    let row = Bytes(side(width).saturating_mul(bits).div_ceil(8));
                    constants.tiled(row, side(height), side(depth)) * layers.max(1)
                };
                let longest = width.max(height).max(depth).max(layers).max(1);
                (0..levels.clamp(1, longest.ilog2() + 1)).map(level).sum()
            }
        }
    }
}

impl Kernel {
    /// A cubin runs on its own major version, from its minor version up.
    pub(crate) fn frame_on(&self, target: ComputeCapability) -> (Bytes, FrameSource) {
        let runnable = self
            .cubin_frames
            .iter()
            .filter(|(built, _)| built.major == target.major && *built <= target);
        if let Some(&(_, frame)) = runnable.max() {
            return (frame, FrameSource::Cubin);
        }
        // Only machine code shows spills, which can be nearly the whole frame.
        let largest = self.cubin_frames.iter().map(|&(_, frame)| frame).max().unwrap_or_default();
        match self.frame_source {
            FrameSource::Ptx | FrameSource::Unknown if largest > self.frame => {
                (largest, FrameSource::OtherCubin)
            }
            source => (self.frame, source),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_without_a_cubin_gets_the_largest_frame_known() {
        let on = |major, frame_source| {
            let cubin_frames = vec![(ComputeCapability { major: 9, minor: 0 }, Bytes(98_960))];
            let kernel = Kernel {
                name: "k".into(),
                cubin_frames,
                frame: Bytes(16),
                frame_source,
                uses_heap: false,
            };
            kernel.frame_on(ComputeCapability { major, minor: 6 })
        };
        assert_eq!(on(9, FrameSource::Ptx), (Bytes(98_960), FrameSource::Cubin));
        assert_eq!(on(8, FrameSource::Ptx), (Bytes(98_960), FrameSource::OtherCubin));
        assert_eq!(on(8, FrameSource::Unknown), (Bytes(98_960), FrameSource::OtherCubin));
        assert_eq!(on(8, FrameSource::Host), (Bytes(16), FrameSource::Host));
    }
}
