//! The shapes of CUDA arrays. An array's handle is its address.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{Address, ArrayShape, Code, Raw};

use crate::{INVALID_HANDLE, lock};

type Arrays = BTreeMap<Raw, (ArrayShape, BTreeMap<u32, Raw>)>;

/// Each array's shape, and the arrays that were made of its levels.
pub static ARRAYS: Mutex<Arrays> = Mutex::new(BTreeMap::new());

/// The bytes in a row. An unknown format is given room for the widest element.
pub fn pitch(shape: &ArrayShape) -> usize {
    shape.width.saturating_mul(shape.bits_per_element().unwrap_or(128) as usize).div_ceil(8)
}

pub fn shape(array: Raw) -> Result<ArrayShape, Code> {
    Ok(lock(&ARRAYS).get(&array).ok_or(INVALID_HANDLE)?.0)
}

pub fn element_size(array: Raw) -> Result<usize, Code> {
    shape(array).map(|shape| pitch(&ArrayShape { width: 1, ..shape }))
}

/// The array's address, its pitch, and the rows in each slice.
pub fn layout(array: Raw) -> Result<(Address, usize, usize), Code> {
    shape(array).map(|shape| (array, pitch(&shape), shape.height.max(1)))
}
