//! The parts of `cuda.h` that the CUDA shim, the dry driver and the runtime share.
//! <https://docs.nvidia.com/cuda/cuda-driver-api/group__CUDA__TYPES.html>

mod export;
mod pointer;
mod services;
mod transfer;

use std::env;
use std::ffi::{CStr, c_void};

use tightfit_client::sys;
use tightfit_model::{Device, DeviceIndex, identity};
use tightfit_protocol::libraries::CUDA_DRIVER;

pub use export::Export;
pub use pointer::{Ptr, Text, TextBuffer};
pub use services::{Services, note, services};
pub use transfer::*;

/// `CUresult`.
pub type Code = i32;
pub type Status = Result<(), Code>;

/// Any of the driver's opaque handles, or a pointer that we only pass on.
pub type Raw = usize;

/// `CUdeviceptr`.
pub type Address = usize;

/// `CUdevice`: a position among the devices that the process sees.
pub type Ordinal = i32;

pub const INVALID_VALUE: Code = 1;
pub const OUT_OF_MEMORY: Code = 2;
pub const NOT_INITIALIZED: Code = 3;
pub const NO_DEVICE: Code = 100;
pub const INVALID_DEVICE: Code = 101;
pub const INVALID_CONTEXT: Code = 201;
pub const NO_BINARY_FOR_GPU: Code = 209;
pub const PEER_ACCESS_UNSUPPORTED: Code = 217;
pub const UNSUPPORTED_PTX_VERSION: Code = 222;
pub const INVALID_HANDLE: Code = 400;
pub const NOT_FOUND: Code = 500;
pub const NOT_READY: Code = 600;
pub const CONTEXT_IS_DESTROYED: Code = 709;
pub const NOT_SUPPORTED: Code = 801;
pub const UNKNOWN: Code = 999;

pub const STREAM_LEGACY: Raw = 1;
pub const STREAM_PER_THREAD: Raw = 2;

pub const LIMIT_STACK: u32 = 0;
pub const LIMIT_PRINTF: u32 = 1;
pub const LIMIT_HEAP: u32 = 2;

/// The largest stack frame that any driver accepts.
pub const LARGEST_FRAME: usize = 512 << 10;

pub const LOCATION_DEVICE: u32 = 1;

pub const FUNCTION_STATIC_SHARED: u32 = 1;
pub const FUNCTION_LOCAL_SIZE: u32 = 3;
pub const FUNCTION_DYNAMIC_SHARED: u32 = 8;

pub const POOL_RELEASE_THRESHOLD: u32 = 4;

pub const NODE_KERNEL: u32 = 0;
pub const NODE_GRAPH: u32 = 4;
pub const NODE_ALLOCATE: u32 = 10;
pub const NODE_FREE: u32 = 11;

/// `CUdevice_attribute`.
pub mod attribute {
    pub const SM_COUNT: u32 = 16;
    pub const PCI_BUS: u32 = 33;
    pub const PCI_DEVICE: u32 = 34;
    pub const THREADS_PER_SM: u32 = 39;
    pub const PCI_DOMAIN: u32 = 50;
    pub const MAJOR: u32 = 75;
    pub const MINOR: u32 = 76;
    pub const SHARED_PER_SM: u32 = 81;
    pub const SHARED_OPT_IN: u32 = 97;
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub kind: u32,
    pub id: Ordinal,
}

/// The leading fields of both `CUmemAllocationProp` and `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location: Location,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PoolProperties {
    pub placement: Placement,
    security: Raw,
    pub max_size: usize,
    rest: [u64; 7],
}

/// `CUDA_ARRAY_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FlatArray {
    pub width: usize,
    pub height: usize,
    pub format: u32,
    pub channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ArrayShape {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
}

impl ArrayShape {
    /// By `CUarray_format`. The planar video formats are not modelled.
    pub fn bits_per_element(&self) -> Option<u64> {
        let channels = u64::from(self.channels);
        Some(match self.format {
            0x01 | 0x08 | 0xc0..=0xc2 | 0xc6..=0xc8 => 8 * channels,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 16 * channels,
            0x03 | 0x0a | 0x20 => 32 * channels,
            0x50 => 32,
            // Block compression: BC1 and BC4, then the others.
            0x91 | 0x92 | 0x97 | 0x98 => 4,
            0x93..=0x9e => 8,
            _ => return None,
        })
    }
}

impl From<FlatArray> for ArrayShape {
    fn from(FlatArray { width, height, format, channels }: FlatArray) -> Self {
        Self { width, height, depth: 0, format, channels, flags: 0 }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

impl Geometry {
    #[inline]
    pub fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }
}

/// `CUipcMemHandle` and `CUipcEventHandle`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IpcHandle(pub [u64; 8]);

/// `CUoccupancyB2DSize`: the dynamic shared memory for a block of this many threads.
pub type SharedSizer = Option<extern "C" fn(threads: i32) -> u64>;

/// `CUlaunchAttribute`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchAttribute {
    pub which: u32,
    padding: u32,
    pub value: [u32; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchConfig {
    pub geometry: Geometry,
    pub stream: Raw,
    attributes: Ptr<'static, LaunchAttribute>,
    attribute_count: u32,
}

impl LaunchConfig {
    pub fn attribute(&self, which: u32) -> Option<[u32; 16]> {
        // SAFETY: the program gave this many.
        let all = unsafe { self.attributes.each(self.attribute_count as usize) };
        all.filter_map(|it| it.get().ok()).find(|it| it.which == which).map(|it| it.value)
    }
}

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelNode {
    pub function: Raw,
    pub geometry: Geometry,
    pub arguments: Raw,
    pub extra: Raw,
}

/// The later versions of that struct, in which `kernel` is used if the function is null.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelNode2 {
    pub first: KernelNode,
    pub kernel: Raw,
    pub context: Raw,
}

impl From<KernelNode> for KernelNode2 {
    fn from(first: KernelNode) -> Self {
        Self { first, ..Self::default() }
    }
}

impl KernelNode2 {
    pub fn function(&self) -> Raw {
        if self.first.function == 0 { self.kernel } else { self.first.function }
    }
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AllocationNode {
    pub pool: PoolProperties,
    access: [usize; 2],
    pub size: usize,
    pub address: Address,
}

/// `CUgraphNodeParams`, with one member of its union.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AnyNode<T = ()> {
    pub kind: u32,
    reserved: [u32; 3],
    pub member: T,
}

/// A member of that union. Each is plain numbers, so that any bytes are a valid one.
pub trait NodeMember: Copy + sealed::Sealed + 'static {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Raw {}
    impl Sealed for super::KernelNode2 {}
    impl Sealed for super::AllocationNode {}
}

impl<T: Copy + sealed::Sealed + 'static> NodeMember for T {}

impl Ptr<'_, AnyNode> {
    /// The union's member, which `kind` chooses. Every member fits in the union.
    pub fn member<T: NodeMember>(self) -> Result<T, Code> {
        const { assert!(size_of::<T>() <= 232) };
        // SAFETY: the union is that long, and our members are plain numbers.
        Ok(unsafe { self.cast::<AnyNode<T>>() }.get()?.member)
    }
}

pub fn require(holds: bool, otherwise: Code) -> Status {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Calls a function that has one result.
#[inline]
pub fn ask<T: Default>(call: impl FnOnce(Ptr<T>) -> Status) -> Result<T, Code> {
    let mut value = T::default();
    call(Ptr::from(&mut value))?;
    Ok(value)
}

/// An export's name without its version and stream suffixes.
pub const fn documented(export: &str) -> &str {
    let mut length = 0;
    while length < export.len() && export.as_bytes()[length] != b'_' {
        length += 1;
    }
    export.split_at(length).0
}

/// The target's devices that this process sees under `CUDA_VISIBLE_DEVICES`, in its order.
pub fn visible(devices: &[Device]) -> identity::VisibleDevices {
    let variable = env::var_os("CUDA_VISIBLE_DEVICES").map(|text| text.display().to_string());
    identity::visible(devices, variable.as_deref(), order())
}

/// The order that this process asks CUDA to number the cards in.
pub fn order() -> identity::Order {
    identity::Order::named(env::var(identity::Order::VARIABLE).ok().as_deref())
}

/// The device at an ordinal.
pub fn pick(visible: &[DeviceIndex], ordinal: Ordinal) -> Result<DeviceIndex, Code> {
    usize::try_from(ordinal).ok().and_then(|at| visible.get(at).copied()).ok_or(INVALID_DEVICE)
}

/// The address of an export of the driver beneath the shim, or null.
pub fn driver_export(name: &CStr) -> *mut c_void {
    sys::loaded_export(CUDA_DRIVER.soname, name)
}

/// A spoofed device's PCI address, as `cuDeviceGetPCIBusId` writes it.
pub fn bus_id(bus: u32) -> String {
    format!("0000:{bus:02X}:00.0")
}

/// The ordinal of the spoofed device at `[domain:]bus:device[.function]`.
pub fn at_bus_id(visible: &[DeviceIndex], text: Text) -> Result<Ordinal, Code> {
    let text = text.string()?;
    let fields = text.split('.').next().unwrap_or_default().rsplit(':');
    let numbers: Result<Vec<_>, _> = fields.map(|field| u32::from_str_radix(field, 16)).collect();
    let ([0, bus] | [0, bus, 0]) = numbers.map_err(|_| INVALID_VALUE)?[..] else {
        return Err(INVALID_DEVICE);
    };
    let found = visible.iter().position(|&index| identity::pci_bus(index) == bus);
    found.map(|at| at as Ordinal).ok_or(INVALID_DEVICE)
}

/// Whether a library's code goes into every context at once, and not at its first use.
pub fn loads_eagerly() -> bool {
    env::var_os("CUDA_MODULE_LOADING").is_some_and(|mode| mode == "EAGER")
}
