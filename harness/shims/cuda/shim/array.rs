//! CUDA arrays, whose size follows from their shape.

use tightfit_cuda_abi::{ArrayShape, Ptr, Raw};
use tightfit_model::Shape;

use crate::hook::{Call, HookError, HookResult};
use crate::memory;
use crate::objects::give_back;
use crate::state::AllocationKey;

/// `LAYERED` and `CUBEMAP`, whose depth is a count that stays the same at every level.
const LAYERS: u32 = 0x01 | 0x04;
/// `SPARSE` and `DEFERRED_MAPPING`, which get their memory from `cuMemMapArrayAsync`.
const UNBACKED: u32 = 0x40 | 0x80;

fn for_rules(array: &ArrayShape, levels: u32) -> Option<Shape> {
    let bits = array.bits_per_element().filter(|_| array.width > 0 && array.channels <= 4)?;
    let [width, height, depth] = [array.width, array.height, array.depth].map(|side| side as u64);
    let (depth, layers) = if array.flags & LAYERS == 0 { (depth, 1) } else { (1, depth) };
    Some(Shape::Array { bits, width, height, depth, layers, levels })
}

pub fn create(call: &Call, out: Ptr<Raw>, shape: ArrayShape, levels: u32) -> HookResult {
    if shape.flags & UNBACKED != 0 {
        return Ok(call.forward()?);
    }
    let shape = for_rules(&shape, levels).ok_or(HookError::Unaccounted)?;
    memory::allocate_shaped(call, shape, || out.get().map(AllocationKey::Array))
}

pub fn destroy(call: &Call, raw: Raw) -> HookResult {
    give_back(call, AllocationKey::Array(raw)).map(drop)
}
