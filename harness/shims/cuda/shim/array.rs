//! CUDA arrays, whose size follows from their shape.

use tightfit_cuda_abi::{ArrayShape, Ptr, Raw};
use tightfit_model::{Bytes, Kind, layout};

use crate::hook::{Call, Outcome, Stop};
use crate::memory;
use crate::objects::{Key, give_back};

/// `LAYERED` and `CUBEMAP`, whose depth is a count that stays the same at every level.
const LAYERS: u32 = 0x01 | 0x04;
/// `SPARSE` and `DEFERRED_MAPPING`, which get their memory from `cuMemMapArrayAsync`.
const UNBACKED: u32 = 0x40 | 0x80;

/// By `CUarray_format`. The planar video formats are not modelled.
fn bits_per_element(shape: &ArrayShape) -> Option<u64> {
    let channels = u64::from(shape.channels);
    Some(match shape.format {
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

fn size(shape: &ArrayShape, levels: u32) -> Option<Bytes> {
    let bits = bits_per_element(shape).filter(|_| shape.width > 0 && shape.channels <= 4)?;
    let longest = shape.width.max(shape.height).max(shape.depth);
    let level = |level: u32| {
        let side = |side: usize| (side as u64 >> level).max(1);
        let depth = if shape.flags & LAYERS == 0 { side(shape.depth) } else { shape.depth as u64 };
        let row = Bytes(side(shape.width).saturating_mul(bits).div_ceil(8));
        layout::array(row, side(shape.height), depth)
    };
    Some((0..levels.clamp(1, longest.ilog2() + 1)).map(level).sum())
}

pub fn create(call: &Call, out: Ptr<Raw>, shape: ArrayShape, levels: u32) -> Outcome {
    if shape.flags & UNBACKED != 0 {
        return Ok(call.forward()?);
    }
    let size = size(&shape, levels).ok_or(Stop::Unaccounted)?;
    memory::allocate_as(call, Kind::Arrays, size, || out.get().map(Key::Array))
}

pub fn destroy(call: &Call, raw: Raw) -> Outcome {
    give_back(call, Key::Array(raw)).map(drop)
}
