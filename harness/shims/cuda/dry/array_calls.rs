//! The entry points for arrays, and for the texture and surface objects over them.

use std::collections::BTreeMap;

use tightfit_cuda_abi::{Address, ArrayShape, Code, FlatArray, INVALID_VALUE, Ptr, Raw, Status};

use crate::array::{ARRAYS, pitch, shape};
use crate::context::current;
use crate::space::{self, RegionKind};
use crate::{INVALID_HANDLE, lock, memory, new_handle, require};

fn make(shape: ArrayShape) -> Result<Raw, Code> {
    require(shape.width > 0 && matches!(shape.channels, 1..=4), INVALID_VALUE)?;
    let size = pitch(&shape).saturating_mul(shape.height.max(1)).saturating_mul(shape.depth.max(1));
    let array = space::take(size, RegionKind::Array, Some(current()?))?;
    lock(&ARRAYS).insert(array, (shape, BTreeMap::new()));
    Ok(array)
}

fn destroy(array: Raw) -> Status {
    let (_, levels) = lock(&ARRAYS).remove(&array).ok_or(INVALID_HANDLE)?;
    for level in levels.into_values() {
        let _ = destroy(level);
    }
    memory::free(array, &[RegionKind::Array])
}

exports! {
    after current;

    cuArrayCreate_v2(out: Ptr<Raw>, shape: Ptr<FlatArray>) {
        out.set(make(shape.get()?.into())?)
    }

    cuArray3DCreate_v2 | cuMipmappedArrayCreate(out: Ptr<Raw>, shape: Ptr<ArrayShape>) {
        out.set(make(shape.get()?)?)
    }

    cuMipmappedArrayGetLevel(out: Ptr<Raw>, array: Raw, level: u32) {
        let mut shape = shape(array)?;
        if let Some(&made) = lock(&ARRAYS).get(&array).and_then(|(_, levels)| levels.get(&level)) {
            return out.set(made);
        }
        for side in [&mut shape.width, &mut shape.height, &mut shape.depth] {
            *side = side.unbounded_shr(level).max(usize::from(*side > 0));
        }
        let made = make(shape)?;
        if let Some((_, levels)) = lock(&ARRAYS).get_mut(&array) {
            levels.insert(level, made);
        }
        out.set(made)
    }

    cuArrayDestroy | cuMipmappedArrayDestroy(array: Raw) {
        destroy(array)
    }

    cuArrayGetDescriptor_v2(out: Ptr<FlatArray>, array: Raw) {
        let ArrayShape { width, height, format, channels, .. } = shape(array)?;
        out.set(FlatArray { width, height, format, channels })
    }

    cuArray3DGetDescriptor_v2(out: Ptr<ArrayShape>, array: Raw) {
        out.set(shape(array)?)
    }

    cuTexObjectCreate(out: Ptr<Raw>) {
        out.set(new_handle())
    }

    // Kernels write through surfaces and tensor maps, so each holds the address of its memory.
    cuSurfObjectCreate(out: Ptr<Raw>, resource: Ptr<[Raw; 2]>) {
        out.set(resource.get()?[1])
    }

    cuTensorMapEncodeTiled | cuTensorMapEncodeIm2col | cuTensorMapEncodeIm2colWide
    (map: Ptr<[Address; 16]>, _: u32, _: u32, address: Address) {
        map.set([address; 16])
    }

    cuTensorMapReplaceAddress(map: Ptr<[Address; 16]>, address: Address) {
        map.set([address; 16])
    }
}
