//! Arrays, which are only their shapes, and the texture objects over them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{ArrayShape, Code, FlatArray, INVALID_VALUE, Ptr, Raw, Status};

use crate::context::current;
use crate::{INVALID_HANDLE, lock, new_handle, require};

static ARRAYS: Mutex<BTreeMap<Raw, ArrayShape>> = Mutex::new(BTreeMap::new());

fn create(out: Ptr<Raw>, shape: ArrayShape) -> Status {
    require(shape.width > 0 && matches!(shape.channels, 1..=4), INVALID_VALUE)?;
    let array = new_handle();
    lock(&ARRAYS).insert(array, shape);
    out.set(array)
}

fn shape(array: Raw) -> Result<ArrayShape, Code> {
    lock(&ARRAYS).get(&array).copied().ok_or(INVALID_HANDLE)
}

exports! {
    after current;

    cuArrayCreate_v2(out: Ptr<Raw>, shape: Ptr<FlatArray>) {
        create(out, shape.get()?.into())
    }

    cuArray3DCreate_v2 | cuMipmappedArrayCreate(out: Ptr<Raw>, shape: Ptr<ArrayShape>) {
        create(out, shape.get()?)
    }

    cuMipmappedArrayGetLevel(out: Ptr<Raw>, array: Raw, level: u32) {
        let mut shape = shape(array)?;
        for side in [&mut shape.width, &mut shape.height, &mut shape.depth] {
            *side = side.unbounded_shr(level).max(usize::from(*side > 0));
        }
        create(out, shape)
    }

    cuArrayDestroy | cuMipmappedArrayDestroy(array: Raw) {
        lock(&ARRAYS).remove(&array).map(drop).ok_or(INVALID_HANDLE)
    }

    cuArrayGetDescriptor_v2(out: Ptr<FlatArray>, array: Raw) {
        let ArrayShape { width, height, format, channels, .. } = shape(array)?;
        out.set(FlatArray { width, height, format, channels })
    }

    cuArray3DGetDescriptor_v2(out: Ptr<ArrayShape>, array: Raw) {
        out.set(shape(array)?)
    }

    cuTexObjectCreate | cuSurfObjectCreate(out: Ptr<Raw>) {
        out.set(new_handle())
    }
}
