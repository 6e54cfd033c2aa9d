//! Linear memory. The pinned and pooled kinds, and every free, go straight to their equivalents.

use tightfit_cuda_abi::{Address, Code, MEMORY_HOST, Ordinal, Ptr, Raw, Status, ask};

use crate::device;
use crate::driver::*;

/// `cudaMemoryTypeManaged`. The other types have the driver's numbers.
const MANAGED: u32 = 3;

/// `CUpointer_attribute`: the memory type, ordinal, device and host pointers, and whether managed.
const ASKED: [u32; 5] = [2, 9, 3, 4, 8];

/// `cudaExtent` and `cudaPos`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Extent(pub [usize; 3]);

/// `cudaPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PitchedPointer {
    pub address: Address,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// The leading fields of `cudaPointerAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct PointerAttributes {
    kind: u32,
    device: Ordinal,
    on_device: Address,
    on_host: Address,
}

/// Unlike the driver, the runtime accepts a request for zero bytes.
#[inline]
fn allocate(out: Ptr<Address>, size: usize, request: impl FnOnce() -> Status) -> Status {
    device::enter()?;
    out.set(0)?;
    if size == 0 { Ok(()) } else { request() }
}

fn allocate_rows(out: Ptr<Address>, width: usize, rows: usize) -> Result<usize, Code> {
    const SMALLEST_ELEMENT: u32 = 4;
    ask(|pitch| {
        allocate(out, width.min(rows), || {
            cuMemAllocPitch_v2(out, pitch, width, rows, SMALLEST_ELEMENT)
        })
    })
}

functions! {
    cudaMalloc(call, out: Ptr<Address>, size: usize) {
        allocate(out, size, || cuMemAlloc_v2(out, size))
    }

    cudaMallocManaged(call, out: Ptr<Address>, size: usize, flags: u32) {
        allocate(out, size, || cuMemAllocManaged(out, size, flags))
    }

    cudaMallocPitch(call, out: Ptr<Address>, pitch: Ptr<usize>, width: usize, height: usize) {
        pitch.set(0)?;
        pitch.set(allocate_rows(out, width, height)?)
    }

    cudaMalloc3D(call, out: Ptr<PitchedPointer>, extent: Extent) {
        let (Extent([width, height, depth]), mut address) = (extent, 0);
        out.set(PitchedPointer::default())?;
        let rows = height.saturating_mul(depth);
        let pitch = allocate_rows((&mut address).into(), width, rows)?;
        out.set(PitchedPointer { address, pitch, width, height })
    }

    cudaPointerGetAttributes(call, out: Ptr<PointerAttributes>, address: Address) {
        device::start()?;
        let (mut it, mut managed, mut asked) = (PointerAttributes::default(), 0_u32, ASKED);
        let mut places = [
            &raw mut it.kind as Raw,
            &raw mut it.device as Raw,
            &raw mut it.on_device as Raw,
            &raw mut it.on_host as Raw,
            &raw mut managed as Raw,
        ];
        // SAFETY: each place has the type of its attribute.
        unsafe { cuPointerGetAttributes(ASKED.len() as u32, asked.as_mut_slice().into(), places.as_mut_slice().into(), address) }?;
        if managed != 0 {
            it.kind = MANAGED;
        }
        if it.kind <= MEMORY_HOST {
            it.on_host = address;
        }
        out.set(it)
    }
}
