//! Copies and fills. Each way of describing one is written once, with the functions that take it.

use tightfit_cuda_abi::{
    Address, Code, CopyEnd, CopyShape, FillShape, INVALID_VALUE, MEMORY_ARRAY, MEMORY_DEVICE,
    MEMORY_HOST, MEMORY_UNIFIED, Ordinal, Ptr, Raw, Status, require,
};

use crate::driver::*;
use crate::errors::{INVALID_DIRECTION, INVALID_PITCH};
use crate::memory::{Extent, PitchedPointer};
use crate::{array, device, symbol};

/// `cudaMemcpyDeviceToDevice`.
const WITHIN_DEVICE: u32 = 3;

/// One end of a copy, as `cudaMemcpy3DParms` has it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct VolumeEnd {
    array: Raw,
    position: [usize; 3],
    linear: PitchedPointer,
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Volume {
    from: VolumeEnd,
    to: VolumeEnd,
    extent: [usize; 3],
    kind: u32,
}

/// `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PeerVolume {
    from: VolumeEnd,
    from_device: Ordinal,
    to: VolumeEnd,
    to_device: Ordinal,
    extent: [usize; 3],
}

struct Copy3D(CopyShape);

struct Fill {
    to: PitchedPointer,
    value: i32,
    extent: [usize; 3],
}

fn rows(address: Address, pitch: usize) -> VolumeEnd {
    VolumeEnd {
        linear: PitchedPointer { address, pitch, ..PitchedPointer::default() },
        ..VolumeEnd::default()
    }
}

fn flat(address: Address) -> VolumeEnd {
    rows(address, 0)
}

fn in_array(array: Raw, x: usize, y: usize) -> VolumeEnd {
    VolumeEnd { array, position: [x, y, 0], ..VolumeEnd::default() }
}

fn in_symbol(host: Raw, offset: usize, size: usize) -> Result<VolumeEnd, Code> {
    let (address, length) = symbol::variable(host)?;
    require(offset.saturating_add(size) <= length, INVALID_VALUE)?;
    Ok(flat(address + offset))
}

fn element_size(array: Raw) -> Result<usize, Code> {
    Ok(array::describe(array)?.bits_per_element().ok_or(INVALID_VALUE)?.div_ceil(8) as usize)
}

/// The extent of `size` bytes that wrap from row to row of an array, without any partial last row.
fn wrapped(array: Raw, size: usize) -> Result<[usize; 3], Code> {
    let row = array::describe(array)?.width * element_size(array)?;
    Ok([size.min(row), (size / row).max(1), 1])
}

/// Positions and widths are in bytes.
fn copy(to: VolumeEnd, from: VolumeEnd, extent: [usize; 3], kind: u32) -> Result<Copy3D, Code> {
    let (source, destination) = match kind {
        0 => (MEMORY_HOST, MEMORY_HOST),
        1 => (MEMORY_HOST, MEMORY_DEVICE),
        2 => (MEMORY_DEVICE, MEMORY_HOST),
        WITHIN_DEVICE => (MEMORY_DEVICE, MEMORY_DEVICE),
        4 => (MEMORY_UNIFIED, MEMORY_UNIFIED),
        _ => return Err(INVALID_DIRECTION),
    };
    let end = |VolumeEnd { array, position, linear }, memory| {
        require(array != 0 || extent[1] <= 1 || extent[0] <= linear.pitch, INVALID_PITCH)?;
        let (memory, place) =
            if array == 0 { (memory, linear.address) } else { (MEMORY_ARRAY, array) };
        let (pitch, height) = (linear.pitch, linear.height);
        Ok::<_, Code>(CopyEnd { position, pitch, height, ..CopyEnd::new(memory, place) })
    };
    Ok(Copy3D(CopyShape { from: end(from, source)?, to: end(to, destination)?, extent }))
}

/// Where an array takes part, widths are counted in its elements.
fn copy_elements(Volume { mut from, mut to, mut extent, kind }: Volume) -> Result<Copy3D, Code> {
    let mut element = 1;
    for end in [&mut from, &mut to].into_iter().filter(|end| end.array != 0) {
        element = element_size(end.array)?;
        end.position[0] = end.position[0].saturating_mul(element);
    }
    extent[0] = extent[0].saturating_mul(element);
    copy(to, from, extent, kind)
}

impl Copy3D {
    fn shape(&mut self) -> Ptr<'_, CopyShape> {
        (&mut self.0).into()
    }

    /// # Safety
    /// The program passed its addresses for a copy.
    unsafe fn start(mut self, stream: Option<Raw>) -> Status {
        // SAFETY: the caller's promise.
        unsafe {
            match stream {
                _ if self.0.extent.contains(&0) => Ok(()),
                Some(stream) => cuMemcpy3DAsync_v2(self.shape(), stream),
                None => cuMemcpy3D_v2(self.shape()),
            }
        }
    }
}

impl Fill {
    fn start(self, stream: Option<Raw>) -> Status {
        let Self { to: PitchedPointer { address, pitch, height: stride, .. }, value, extent } =
            self;
        let [width, height, depth] = if extent.contains(&0) { [0; 3] } else { extent };
        for slice in 0..depth {
            let to = address.saturating_add(slice.saturating_mul(stride).saturating_mul(pitch));
            match stream {
                Some(stream) => cuMemsetD2D8Async(to, pitch, value as u8, width, height, stream),
                None => cuMemsetD2D8_v2(to, pitch, value as u8, width, height),
            }?;
        }
        Ok(())
    }
}

/// Carries out a transfer that a function has built from the program's arguments.
macro_rules! as_given {
    ($transfer:block, $use:ident $arguments:tt) => {{
        let transfer = $transfer;
        #[allow(unused_unsafe, reason = "a fill has no address of the host's")]
        // SAFETY: the program passed the addresses for this.
        unsafe { transfer.$use $arguments }
    }};
}

/// Makes `FUNCTIONS` from descriptions. A transfer is done `now`, `queued` on a stream, `added` to
/// a graph, `set` in a node, or `updated` in an executable graph.
macro_rules! transfers {
    ($([$($use:ident $name:ident),+] $arguments:tt $body:block)*) => {
        pub const FUNCTIONS: &[crate::call::Implementation] =
            &[$($(transfers!(@$use $name $arguments { device::enter()?; $body })),+),*];
    };
    (@now $name:ident ($($arguments:tt)*) $body:block) => {
        function!([$name] (call, $($arguments)*) { as_given!($body, start(None)) })
    };
    (@queued $name:ident ($($arguments:tt)*) $body:block) => {
        function!([$name] (call, $($arguments)*, stream: Raw) { as_given!($body, start(Some(call.stream(stream)))) })
    };
    (@added $name:ident ($($arguments:tt)*) $body:block) => {
        function!([$name] (call, out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, $($arguments)*) {
            as_given!($body, add(out, graph, after, count))
        })
    };
    (@set $name:ident ($($arguments:tt)*) $body:block) => {
        function!([$name] (call, node: Raw, $($arguments)*) { as_given!($body, set(node)) })
    };
    (@updated $name:ident ($($arguments:tt)*) $body:block) => {
        function!([$name] (call, executable: Raw, node: Raw, $($arguments)*) { as_given!($body, update(executable, node)) })
    };
}

/// The uses of a copy in a graph. The dry driver takes a node's context to be the current one.
///
/// Each is unsafe as [`Copy3D::start`] is.
impl Copy3D {
    unsafe fn add(mut self, out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cuGraphAddMemcpyNode(out, graph, after, count, self.shape(), 0) }
    }

    unsafe fn set(mut self, node: Raw) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cuGraphMemcpyNodeSetParams(node, self.shape()) }
    }

    unsafe fn update(mut self, executable: Raw, node: Raw) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cuGraphExecMemcpyNodeSetParams(executable, node, self.shape(), 0) }
    }
}

struct FillNode<'a>(Ptr<'a, FillShape>);

impl FillNode<'_> {
    fn add(self, out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) -> Status {
        cuGraphAddMemsetNode(out, graph, after, count, self.0, 0)
    }

    fn update(self, executable: Raw, node: Raw) -> Status {
        cuGraphExecMemsetNodeSetParams(executable, node, self.0, 0)
    }
}

transfers! {
    [now cudaMemcpy, queued cudaMemcpyAsync, added cudaGraphAddMemcpyNode1D,
     set cudaGraphMemcpyNodeSetParams1D, updated cudaGraphExecMemcpyNodeSetParams1D]
    (to: Address, from: Address, size: usize, kind: u32) {
        copy(flat(to), flat(from), [size, 1, 1], kind)?
    }

    [now cudaMemcpyPeer, queued cudaMemcpyPeerAsync]
    (to: Address, to_device: Ordinal, from: Address, from_device: Ordinal, size: usize) {
        copy(flat(to), flat(from), [size, 1, 1], WITHIN_DEVICE)?
    }

    [now cudaMemcpyToSymbol, queued cudaMemcpyToSymbolAsync, added cudaGraphAddMemcpyNodeToSymbol,
     set cudaGraphMemcpyNodeSetParamsToSymbol, updated cudaGraphExecMemcpyNodeSetParamsToSymbol]
    (symbol: Raw, from: Address, size: usize, offset: usize, kind: u32) {
        copy(in_symbol(symbol, offset, size)?, flat(from), [size, 1, 1], kind)?
    }

    [now cudaMemcpyFromSymbol, queued cudaMemcpyFromSymbolAsync,
     added cudaGraphAddMemcpyNodeFromSymbol, set cudaGraphMemcpyNodeSetParamsFromSymbol,
     updated cudaGraphExecMemcpyNodeSetParamsFromSymbol]
    (to: Address, symbol: Raw, size: usize, offset: usize, kind: u32) {
        copy(flat(to), in_symbol(symbol, offset, size)?, [size, 1, 1], kind)?
    }

    [now cudaMemcpy2D, queued cudaMemcpy2DAsync]
    (to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: u32) {
        copy(rows(to, to_pitch), rows(from, from_pitch), [width, height, 1], kind)?
    }

    [now cudaMemcpy2DToArray, queued cudaMemcpy2DToArrayAsync]
    (to: Raw, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize, kind: u32) {
        copy(in_array(to, x, y), rows(from, pitch), [width, height, 1], kind)?
    }

    [now cudaMemcpy2DFromArray, queued cudaMemcpy2DFromArrayAsync]
    (to: Address, pitch: usize, from: Raw, x: usize, y: usize, width: usize, height: usize, kind: u32) {
        copy(rows(to, pitch), in_array(from, x, y), [width, height, 1], kind)?
    }

    [now cudaMemcpy2DArrayToArray]
    (to: Raw, x: usize, y: usize, from: Raw, left: usize, top: usize, width: usize, height: usize, kind: u32) {
        copy(in_array(to, x, y), in_array(from, left, top), [width, height, 1], kind)?
    }

    [now cudaMemcpyToArray, queued cudaMemcpyToArrayAsync]
    (to: Raw, x: usize, y: usize, from: Address, size: usize, kind: u32) {
        let extent = wrapped(to, size)?;
        copy(in_array(to, x, y), rows(from, extent[0]), extent, kind)?
    }

    [now cudaMemcpyFromArray, queued cudaMemcpyFromArrayAsync]
    (to: Address, from: Raw, x: usize, y: usize, size: usize, kind: u32) {
        let extent = wrapped(from, size)?;
        copy(rows(to, extent[0]), in_array(from, x, y), extent, kind)?
    }

    [now cudaMemcpy3D, queued cudaMemcpy3DAsync, added cudaGraphAddMemcpyNode,
     set cudaGraphMemcpyNodeSetParams, updated cudaGraphExecMemcpyNodeSetParams]
    (volume: Ptr<Volume>) {
        copy_elements(volume.get()?)?
    }

    [now cudaMemcpy3DPeer, queued cudaMemcpy3DPeerAsync] (volume: Ptr<PeerVolume>) {
        let PeerVolume { from, to, extent, .. } = volume.get()?;
        copy_elements(Volume { from, to, extent, kind: WITHIN_DEVICE })?
    }

    [now cudaMemset, queued cudaMemsetAsync] (to: Address, value: i32, size: usize) {
        Fill { to: rows(to, size).linear, value, extent: [size, 1, 1] }
    }

    [now cudaMemset2D, queued cudaMemset2DAsync]
    (to: Address, pitch: usize, value: i32, width: usize, height: usize) {
        Fill { to: rows(to, pitch).linear, value, extent: [width, height, 1] }
    }

    [now cudaMemset3D, queued cudaMemset3DAsync] (to: PitchedPointer, value: i32, extent: Extent) {
        Fill { to, value, extent: extent.0 }
    }

    [added cudaGraphAddMemsetNode, updated cudaGraphExecMemsetNodeSetParams] (fill: Ptr<FillShape>) {
        FillNode(fill)
    }
}
