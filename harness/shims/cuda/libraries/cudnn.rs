//! cuDNN's convolutions, through its graph interface, and batch normalisation.
//!
//! Each graph has one engine, which needs no workspace. A real one may want some, which the model
//! has as a range, and frameworks fall back to an engine that needs less when they are refused it.

use std::ffi::CStr;

use tightfit_cuda_abi::Raw;

use super::objects::{self, Object};
use super::table::Argument::{self, *};
use super::{Answer, Arguments, Failure, compute, write};

/// Later than any that a framework was built with, since they refuse an earlier one.
pub const VERSION: usize = 99_900;

const HEURISTIC_RESULTS: usize = 202;
const CONFIGURED_ENGINE: usize = 300;
const ENGINE_COUNT: usize = 802;
const DATA_POINTERS: usize = 1001;

const INT64: usize = 3;
const DESCRIPTOR: usize = 15;
const MOST_ELEMENTS: usize = 4096;

pub fn choose(verb: &str, kinds: &[Argument]) -> Option<fn(&Arguments) -> Answer> {
    Some(match (verb, kinds) {
        ("GetErrorString", _) => |it| Ok(name_of(it.values[0]).as_ptr() as usize),
        ("GetLastErrorString", _) => |it| write(it.values[0], &[0][..it.values[1].min(1)]),
        ("BackendCreateDescriptor", _) => create,
        ("BackendSetAttribute", _) => set_attribute,
        ("BackendGetAttribute", _) => get_attribute,
        ("BackendFinalize", _) => |it| objects::check(it).map(|()| 0),
        ("BackendExecute", _) => execute,
        (_, [Output(8)]) if verb.ends_with("Descriptor") => objects::create,
        (_, [Handle, .., Output(8)]) if verb.starts_with("GetBatchNormalization") => {
            |it| it.set(it.values.len() - 1, 0)
        }
        _ if verb.starts_with("BatchNormalization") => compute::skip,
        ("DeriveBNTensorDescriptor", _) => |it| objects::check(it).map(|()| 0),
        _ => return None,
    })
}

fn name_of(status: usize) -> &'static CStr {
    match status {
        0 => c"CUDNN_STATUS_SUCCESS",
        1001 => c"CUDNN_STATUS_NOT_INITIALIZED",
        2000 => c"CUDNN_STATUS_BAD_PARAM",
        4004 => c"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        5000 => c"CUDNN_STATUS_EXECUTION_FAILED",
        _ => c"CUDNN_STATUS_NOT_SUPPORTED",
    }
}

/// Only the descriptors that a convolution needs, with any pointwise steps after it.
fn create(it: &Arguments) -> Answer {
    match it.values[0] {
        0..=13 | 15..=17 => objects::add(it, 1, Object::default()),
        _ => Err(Failure::Lacking),
    }
}

/// Of an element of a `cudnnBackendAttributeType_t`. Those not listed are enums, or have four bytes.
fn size_of_type(kind: usize) -> usize {
    match kind {
        2 | 24 => 1,
        0 | INT64 | 5 | 6 | DESCRIPTOR => 8,
        _ => 4,
    }
}

fn set_attribute(it: &Arguments) -> Answer {
    let [_, which, kind, count @ ..=MOST_ELEMENTS, from] = it.values[..] else {
        return Err(Failure::BadValue);
    };
    objects::keep(it, which, from, count * size_of_type(kind))
}

fn get_attribute(it: &Arguments) -> Answer {
    let [_, which, kind, room, _, to] = it.values[..] else { return Err(Failure::BadValue) };
    let kept = objects::with(it, 0, |object| object.attributes.get(&which).cloned())?;
    let size = size_of_type(kind);
    let count = match (kind, kept) {
        // The caller has made the descriptors that are to be filled in.
        (DESCRIPTOR, kept) => kept.map_or(
            usize::from([HEURISTIC_RESULTS, CONFIGURED_ENGINE].contains(&which)),
            |bytes| bytes.len() / size,
        ),
        (_, kept) => {
            let usual =
                (kind == INT64).then(|| u64::from(which == ENGINE_COUNT).to_le_bytes().to_vec());
            let bytes = kept.or(usual).unwrap_or_default();
            if to != 0 {
                write(to, &bytes[..bytes.len().min(room.saturating_mul(size))])?;
            }
            bytes.len() / size
        }
    };
    it.set(4, count).or(Ok(0))
}

fn execute(it: &Arguments) -> Answer {
    let pointers = objects::with(it, 2, |pack| pack.attributes.get(&DATA_POINTERS).cloned())?;
    let pointers = pointers.unwrap_or_default();
    let mut addresses = pointers.as_chunks().0.iter().map(|&bytes| Raw::from_le_bytes(bytes));
    // A scalar may be passed on the host, so only a null pointer is surely wrong.
    if addresses.any(|address| address == 0) {
        return Err(Failure::BadOperand);
    }
    compute::skip(it)
}
