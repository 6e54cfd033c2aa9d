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

fn size(shape: &ArrayShape, levels: u32) -> Option<Bytes> {
    let bits = shape.bits_per_element().filter(|_| shape.width > 0 && shape.channels <= 4)?;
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
