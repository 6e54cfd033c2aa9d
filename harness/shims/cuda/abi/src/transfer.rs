//! The descriptions of copies and fills.

use crate::{Address, Raw};

/// `CUmemorytype`.
pub const MEMORY_HOST: u32 = 1;
pub const MEMORY_DEVICE: u32 = 2;
pub const MEMORY_ARRAY: u32 = 3;
pub const MEMORY_UNIFIED: u32 = 4;

/// One end of a `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CopyEnd {
    /// In bytes, rows and slices.
    pub position: [usize; 3],
    pub level: usize,
    pub memory: u32,
    pub host: Address,
    pub device: Address,
    pub array: Raw,
    pub context: Raw,
    pub pitch: usize,
    pub height: usize,
}

impl CopyEnd {
    /// `place` is an address or an array, as `memory` says.
    pub fn new(memory: u32, place: Raw) -> Self {
        Self { memory, host: place, device: place, array: place, ..Self::default() }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CopyShape {
    pub from: CopyEnd,
    pub to: CopyEnd,
    /// In bytes, rows and slices.
    pub extent: [usize; 3],
}

/// `CUDA_MEMSET_NODE_PARAMS`, which is also the runtime's `cudaMemsetParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct FillShape {
    pub to: Address,
    pub pitch: usize,
    pub value: u32,
    pub element: u32,
    /// In elements.
    pub width: usize,
    pub height: usize,
}
