//! The entry points of copies and fills. Each is a transfer, at once or on a stream.

use tightfit_cuda_abi::{
    Address, Code, CopyEnd, CopyShape, FillShape, INVALID_VALUE, MEMORY_ARRAY, MEMORY_DEVICE,
    MEMORY_HOST, MEMORY_UNIFIED, Ptr, Raw, Status,
};

use crate::context::current;
use crate::stream::StreamId;
use crate::transfer::Transfer;
use crate::work::StreamWork;
use crate::{computes, initialised};

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct FlatEnd {
    x: usize,
    y: usize,
    memory: u32,
    host: Address,
    device: Address,
    array: Raw,
    pitch: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct FlatShape {
    ends: [FlatEnd; 2],
    width: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D_BATCH_OP`. Each end is its kind, and then a pointer with the length of its rows
/// and the height of its slices, or an array with a position.
#[repr(C)]
#[derive(Clone, Copy)]
struct BatchShape {
    ends: [[usize; 5]; 2],
    /// In elements, which are bytes unless an end is an array.
    extent: [usize; 3],
    order_and_flags: u64,
}

fn line(to: CopyEnd, from: CopyEnd, size: usize) -> CopyShape {
    CopyShape { from, to, extent: [size, 1, 1] }
}

fn flat(FlatShape { ends, width, height }: FlatShape) -> CopyShape {
    let [from, to] = ends.map(|FlatEnd { x, y, memory, host, device, array, pitch }| CopyEnd {
        position: [x, y, 0],
        memory,
        host,
        device,
        array,
        pitch,
        ..CopyEnd::default()
    });
    CopyShape { from, to, extent: [width, height, 1] }
}

fn batched(
    BatchShape { ends, extent: [width, height, depth], .. }: BatchShape,
) -> Result<CopyShape, Code> {
    const ARRAY: u32 = 2;
    let an_array = ends.iter().find(|end| end[0] as u32 == ARRAY);
    let element = an_array.map_or(Ok(1), |end| crate::array::element_size(end[1]))?;
    let bytes = |elements: usize| elements.saturating_mul(element);
    let [from, to] = ends.map(|[kind, place, x, y, z]| match kind as u32 {
        ARRAY => CopyEnd { position: [bytes(x), y, z], ..array(place, 0) },
        _ => CopyEnd { pitch: bytes(x.max(width)), height: y.max(height), ..any(place) },
    });
    Ok(CopyShape { from, to, extent: [bytes(width), height, depth] })
}

fn lines(stream: StreamId, [to, from, sizes]: [Ptr<usize>; 3], count: usize) -> Status {
    // SAFETY: each array has `count` elements.
    for ((to, from), size) in unsafe { to.each(count).zip(from.each(count)).zip(sizes.each(count)) }
    {
        let shape = line(any(to.get()?), any(from.get()?), size.get()?);
        // SAFETY: the program passed these addresses for a copy.
        queue(stream, unsafe { Transfer::copy(shape) }?)?;
    }
    Ok(())
}

fn boxes(stream: StreamId, shapes: Ptr<BatchShape>, count: usize) -> Status {
    crate::require(!shapes.is_null(), INVALID_VALUE)?;
    // SAFETY: the program gave that many, and passed their addresses for a copy.
    unsafe {
        for shape in shapes.each(count) {
            queue(stream, Transfer::copy(batched(shape.get()?)?)?)?;
        }
    }
    Ok(())
}

fn fill(
    to: Address,
    pitch: usize,
    value: u32,
    element: u32,
    width: usize,
    height: usize,
) -> Result<Transfer, Code> {
    Transfer::fill(FillShape { to, pitch, value, element, width, height })
}

fn host(address: Address) -> CopyEnd {
    CopyEnd::new(MEMORY_HOST, address)
}

fn device(address: Address) -> CopyEnd {
    CopyEnd::new(MEMORY_DEVICE, address)
}

fn any(address: Address) -> CopyEnd {
    CopyEnd::new(MEMORY_UNIFIED, address)
}

fn array(array: Raw, offset: usize) -> CopyEnd {
    CopyEnd { position: [offset, 0, 0], ..CopyEnd::new(MEMORY_ARRAY, array) }
}

fn at_once(transfer: Transfer) -> Status {
    StreamId::legacy(0).synchronize("cuMemcpy")?;
    transfer.perform()
}

fn queue(stream: StreamId, transfer: Transfer) -> Status {
    stream.submit(StreamWork::Transfer(transfer))?;
    // A copy to pageable memory ends before the call returns, so it reports a kernel's fault.
    if computes() && transfer.is_a_pageable_download() && !stream.is_capturing() {
        stream.synchronize("cuMemcpy")?;
    }
    Ok(())
}

/// Each row has the exports that wait, and then the two that take a stream as well.
macro_rules! transfers {
    ($($($waits:ident)|+ $(/ $legacy:ident $per_thread:ident)?: $arguments:tt => $made:expr;)*) => {
        $(exports! { after current; $($waits)|+ $arguments { at_once($made?) } }
        transfers!(@queued [$($legacy $per_thread)?] $arguments $made);)*
    };
    (@queued [] $($rest:tt)*) => {};
    (@queued [$legacy:ident $per_thread:ident] ($($argument:tt)*) $made:expr) => {
        exports! {
            after current;
            $legacy($($argument)*, stream: Raw) { queue(StreamId::legacy(stream), $made?) }
            $per_thread($($argument)*, stream: Raw) { queue(StreamId::per_thread(stream), $made?) }
        }
    };
}

transfers! {
    cuMemcpy | cuMemcpy_ptds / cuMemcpyAsync cuMemcpyAsync_ptsz:
        (to: Address, from: Address, size: usize) => copy!(line(any(to), any(from), size));
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds / cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz:
        (to: Address, from: Address, size: usize) => copy!(line(device(to), host(from), size));
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds / cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz:
        (to: Address, from: Address, size: usize) => copy!(line(host(to), device(from), size));
    cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds / cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz:
        (to: Address, from: Address, size: usize) => copy!(line(device(to), device(from), size));
    cuMemcpyPeer | cuMemcpyPeer_ptds / cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz:
        (to: Address, _: Raw, from: Address, _: Raw, size: usize) => copy!(line(device(to), device(from), size));
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds / cuMemcpyHtoAAsync_v2 cuMemcpyHtoAAsync_v2_ptsz:
        (to: Raw, at: usize, from: Address, size: usize) => copy!(line(array(to, at), host(from), size));
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds / cuMemcpyAtoHAsync_v2 cuMemcpyAtoHAsync_v2_ptsz:
        (to: Address, from: Raw, at: usize, size: usize) => copy!(line(host(to), array(from, at), size));
    cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds:
        (to: Raw, at: usize, from: Address, size: usize) => copy!(line(array(to, at), device(from), size));
    cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds:
        (to: Address, from: Raw, at: usize, size: usize) => copy!(line(device(to), array(from, at), size));
    cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds:
        (to: Raw, x: usize, from: Raw, at: usize, size: usize) => copy!(line(array(to, x), array(from, at), size));
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds / cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz:
        (shape: Ptr<FlatShape>) => copy!(flat(shape.get()?));
    cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds:
        (shape: Ptr<FlatShape>) => copy!(flat(shape.get()?));
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds / cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz:
        (shape: Ptr<CopyShape>) => copy!(shape.get()?);
    cuMemcpy3DPeer | cuMemcpy3DPeer_ptds / cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz:
        (shape: Ptr<CopyShape>) => copy!(shape.get()?);
    cuMemsetD8_v2 | cuMemsetD8_v2_ptds / cuMemsetD8Async cuMemsetD8Async_ptsz:
        (to: Address, value: u8, count: usize) => fill(to, 0, value.into(), 1, count, 1);
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds / cuMemsetD2D8Async cuMemsetD2D8Async_ptsz:
        (to: Address, pitch: usize, value: u8, width: usize, height: usize) => fill(to, pitch, value.into(), 1, width, height);
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds / cuMemsetD16Async cuMemsetD16Async_ptsz:
        (to: Address, value: u16, count: usize) => fill(to, 0, value.into(), 2, count, 1);
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds / cuMemsetD2D16Async cuMemsetD2D16Async_ptsz:
        (to: Address, pitch: usize, value: u16, width: usize, height: usize) => fill(to, pitch, value.into(), 2, width, height);
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds / cuMemsetD32Async cuMemsetD32Async_ptsz:
        (to: Address, value: u32, count: usize) => fill(to, 0, value, 4, count, 1);
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds / cuMemsetD2D32Async cuMemsetD2D32Async_ptsz:
        (to: Address, pitch: usize, value: u32, width: usize, height: usize) => fill(to, pitch, value, 4, width, height);
}

on_either_default! { |to_stream|
    cuMemcpyBatchAsync / cuMemcpyBatchAsync_ptsz
    (to: Ptr<Address>, from: Ptr<Address>, sizes: Ptr<usize>, count: usize, _: Raw, _: Raw, _: usize, _: Raw, stream: Raw) {
        lines(to_stream(stream), [to, from, sizes], count)
    }

    cuMemcpyBatchAsync_v2 / cuMemcpyBatchAsync_v2_ptsz
    (to: Ptr<Address>, from: Ptr<Address>, sizes: Ptr<usize>, count: usize, _: Raw, _: Raw, _: usize, stream: Raw) {
        lines(to_stream(stream), [to, from, sizes], count)
    }

    cuMemcpyWithAttributesAsync / cuMemcpyWithAttributesAsync_ptsz
    (to: Address, from: Address, size: usize, _: Raw, stream: Raw) {
        queue(to_stream(stream), copy!(line(any(to), any(from), size))?)
    }

    cuMemcpy3DBatchAsync / cuMemcpy3DBatchAsync_ptsz
    (count: usize, shapes: Ptr<BatchShape>, _: Raw, _: u64, stream: Raw) {
        boxes(to_stream(stream), shapes, count)
    }

    cuMemcpy3DBatchAsync_v2 / cuMemcpy3DBatchAsync_v2_ptsz
    (count: usize, shapes: Ptr<BatchShape>, _: u64, stream: Raw) {
        boxes(to_stream(stream), shapes, count)
    }

    cuMemcpy3DWithAttributesAsync / cuMemcpy3DWithAttributesAsync_ptsz
    (shape: Ptr<BatchShape>, _: u64, stream: Raw) {
        boxes(to_stream(stream), shape, 1)
    }
}
