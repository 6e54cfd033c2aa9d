//! Arrays, and the textures and surfaces that read them.

use std::array;

use tightfit_cuda_abi::{ArrayShape, Code, Ptr, Raw, Status, ask, require};

use crate::device;
use crate::driver::*;
use crate::errors::INVALID_CHANNEL;
use crate::memory::Extent;

/// `cudaChannelFormatDesc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Channels {
    bits: [i32; 4],
    kind: u32,
}

/// `cudaChannelFormatKindNV12`, which is planar.
const VIDEO: u32 = 4;

/// `cudaChannelFormatKindUnsignedNormalized1010102`, whose channels differ in width.
const PACKED: u32 = 31;

/// Each `cudaChannelFormatKind` and width of a channel, with its `CUarray_format`.
fn formats() -> impl Iterator<Item = (u32, i32, u32)> {
    let signed = [(0, 8, 0x08), (0, 16, 0x09), (0, 32, 0x0a)];
    let unsigned = [(1, 8, 0x01), (1, 16, 0x02), (1, 32, 0x03)];
    let others = [(2, 16, 0x10), (2, 32, 0x20), (PACKED, 10, 0x50)];
    let normalized = (0..12).map(|at| (5 + at, 8 << (at / 3 % 2), 0xc0 + at));
    let compressed = (0..14).map(|at| (17 + at, if at / 2 == 5 { 16 } else { 8 }, 0x91 + at));
    [signed, unsigned, others].into_iter().flatten().chain(normalized).chain(compressed)
}

impl Channels {
    fn of(kind: u32, width: i32, count: u32) -> Self {
        let bits = array::from_fn(|at| if at < count as usize { width } else { 0 });
        Self { bits: if kind == PACKED { [10, 10, 10, 2] } else { bits }, kind }
    }
}

fn shape(
    call: crate::call::RuntimeCall,
    channels: Ptr<Channels>,
    extent: Extent,
    flags: u32,
) -> Result<ArrayShape, Code> {
    device::enter()?;
    let (Channels { bits, kind }, Extent([width, height, depth])) = (channels.get()?, extent);
    if kind == VIDEO {
        return Err(call.lacking());
    }
    let channels = bits.iter().filter(|&&bits| bits != 0).count() as u32;
    require(bits == Channels::of(kind, bits[0], channels).bits, INVALID_CHANNEL)?;
    let found = formats().find(|row| (row.0, row.1) == (kind, bits[0]));
    let (.., format) = found.ok_or(INVALID_CHANNEL)?;
    Ok(ArrayShape { width, height, depth, format, channels, flags })
}

pub fn describe(array: Raw) -> Result<ArrayShape, Code> {
    ask(|out| cuArray3DGetDescriptor_v2(out, array))
}

fn channels_of(shape: ArrayShape) -> Result<Channels, Code> {
    let (kind, width, _) = formats().find(|row| row.2 == shape.format).ok_or(INVALID_CHANNEL)?;
    Ok(Channels::of(kind, width, shape.channels))
}

fn free(array: Raw, destroy: fn(Raw) -> Status) -> Status {
    device::enter()?;
    if array == 0 { Ok(()) } else { destroy(array) }
}

functions! {
    cudaCreateChannelDesc(call, x: i32, y: i32, z: i32, w: i32, kind: u32) -> Channels {
        Channels { bits: [x, y, z, w], kind }
    }

    cudaMallocArray(call, out: Ptr<Raw>, channels: Ptr<Channels>, width: usize, height: usize, flags: u32) {
        cuArray3DCreate_v2(out, (&mut shape(call, channels, Extent([width, height, 0]), flags)?).into())
    }

    cudaMalloc3DArray(call, out: Ptr<Raw>, channels: Ptr<Channels>, extent: Extent, flags: u32) {
        cuArray3DCreate_v2(out, (&mut shape(call, channels, extent, flags)?).into())
    }

    cudaMallocMipmappedArray(call, out: Ptr<Raw>, channels: Ptr<Channels>, extent: Extent, levels: u32, flags: u32) {
        cuMipmappedArrayCreate(out, (&mut shape(call, channels, extent, flags)?).into(), levels)
    }

    cudaFreeArray(call, array: Raw) {
        free(array, cuArrayDestroy)
    }

    cudaFreeMipmappedArray(call, array: Raw) {
        free(array, cuMipmappedArrayDestroy)
    }

    cudaGetChannelDesc(call, channels: Ptr<Channels>, array: Raw) {
        channels.set(channels_of(describe(array)?)?)
    }

    cudaArrayGetInfo(call, channels: Ptr<Channels>, extent: Ptr<Extent>, flags: Ptr<u32>, array: Raw) {
        let shape = describe(array)?;
        channels.offer(channels_of(shape)?);
        extent.offer(Extent([shape.width, shape.height, shape.depth]));
        flags.offer(shape.flags);
        Ok(())
    }

    // The dry driver reads none of the descriptions, so they need no translation.
    cudaCreateTextureObject | cudaCreateTextureObject_v2(call, out: Ptr<Raw>, resource: Ptr<u8>, sampling: Ptr<u8>, view: Ptr<u8>) {
        device::enter()?;
        cuTexObjectCreate(out, resource, sampling, view)
    }

    cudaCreateSurfaceObject(call, out: Ptr<Raw>, resource: Ptr<u8>) {
        device::enter()?;
        cuSurfObjectCreate(out, resource)
    }
}
