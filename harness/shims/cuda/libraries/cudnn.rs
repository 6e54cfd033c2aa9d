//! cuDNN's graph interface, which serves convolutions and attention, and its batch normalisation.
//!
//! Each graph is offered one engine, and only attention's engine needs a workspace. A real
//! convolution may use one too. The model has that as a range, because frameworks fall back to an
//! engine that needs less.

use std::ffi::CStr;

use tightfit_cuda_abi::Raw;

use super::objects::{self, LibraryObject};
use super::table::Argument::{self, *};
use super::{Failure, RoutineCall, RoutineResult, compute, number, product, read, write};

const HEURISTIC_RESULTS: usize = 202;
const CONFIGURED_ENGINE: usize = 300;
const SHARED_MEMORY: usize = 304;
const PLAN_AS_JSON: usize = 405;
const ENGINE_COUNT: usize = 802;
const WORKSPACE_SIZES: [usize; 2] = [303, 402];
const DIMENSIONS: usize = 902;
const DATA_POINTERS: usize = 1001;
const FORWARD_QUERIES: usize = 2800;
const BACKWARD_QUERIES: usize = 2851;

const INT64: usize = 3;
const DESCRIPTOR: usize = 15;
const MOST_ELEMENTS: usize = 4096;

pub fn choose(verb: &str, kinds: &[Argument]) -> Option<fn(&RoutineCall) -> RoutineResult> {
    Some(match (verb, kinds) {
        ("GetErrorString", _) => |call| Ok(name_of(call.values[0]).as_ptr() as usize),
        ("GetLastErrorString", _) => {
            // SAFETY: the second argument is the room.
            |call| unsafe { write(call.values[0], &[0][..call.values[1].min(1)]) }
        }
        ("BackendCreateDescriptor", _) => |call| objects::add(call, 1, LibraryObject::default()),
        _ if verb.ends_with("VersionCheck") => |_| Ok(0),
        ("BackendSetAttribute", _) => set_attribute,
        ("BackendGetAttribute", _) => get_attribute,
        ("BackendFinalize", _) => |call| objects::check(call).map(|()| 0),
        ("BackendExecute", _) => execute,
        (_, [Output(8)]) if verb.ends_with("Descriptor") => objects::create,
        (_, [Handle, .., Output(8)]) if verb.starts_with("GetBatchNormalization") => {
            |call| call.set(call.values.len() - 1, 0)
        }
        _ if verb.starts_with("BatchNormalization") => compute::skip,
        ("DeriveBNTensorDescriptor", _) => |call| objects::check(call).map(|()| 0),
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

/// The least, the stated and the most workspace that attention needs for these queries. XLA's tests
/// give 16 bytes for the forward pass on Hopper. The backward pass sums the queries' gradient and
/// each row in single precision, as NVIDIA's open frontend does. With grouped heads it also keeps
/// the keys' and values' gradients for each head.
fn attention_workspace(which: usize, queries: &LibraryObject) -> [usize; 3] {
    let dimensions = queries.attributes.get(&DIMENSIONS).map_or(&[][..], Vec::as_slice);
    let dimensions = Vec::from_iter(dimensions.chunks(8).map(number));
    let rows = product(dimensions.iter().rev().skip(1).copied());
    let sums = 4 * (product(dimensions) + rows);
    match which {
        FORWARD_QUERIES => [0, 16, 4 * rows],
        BACKWARD_QUERIES => [sums, sums, 3 * sums],
        _ => queries.workspace,
    }
}

/// The size of one element of a `cudnnBackendAttributeType_t`. The types not listed have four
/// bytes.
fn size_of_type(kind: usize) -> usize {
    match kind {
        2 | 24 => 1,
        0 | INT64 | 5 | 6 | DESCRIPTOR => 8,
        26 => 16,
        _ => 4,
    }
}

fn set_attribute(call: &RoutineCall) -> RoutineResult {
    let [_, which, kind, count @ ..=MOST_ELEMENTS, from] = call.values[..] else {
        return Err(Failure::BadValue);
    };
    // A workspace passes from an operation to its graph, and so on up to the plan.
    if kind == DESCRIPTOR && count > 0 {
        // SAFETY: the program gives this many descriptors.
        for part in unsafe { read(from, count, 8) }? {
            let needed = objects::with_handle(part, |part| attention_workspace(which, part));
            let needed = needed.unwrap_or_default();
            objects::with(call, 0, |whole| whole.workspace = whole.workspace.max(needed))?;
        }
    }
    // SAFETY: the program gave this many elements of this type.
    unsafe { objects::keep(call, which, from, count * size_of_type(kind)) }
}

fn get_attribute(call: &RoutineCall) -> RoutineResult {
    let [_, which, kind, room, _, to] = call.values[..] else { return Err(Failure::BadValue) };
    let (mut kept, workspace) = objects::with(call, 0, |object| {
        (object.attributes.get(&which).cloned(), object.workspace)
    })?;
    if workspace[1] > 0 && WORKSPACE_SIZES.contains(&which) {
        kept = Some(call.workspace(workspace).to_le_bytes().to_vec());
    }
    if kind == DESCRIPTOR && to != 0 && room > 0 {
        // SAFETY: the program gives at least one descriptor to fill in.
        let first = unsafe { read(to, 1, 8) }?[0];
        let _ = objects::with_handle(first, |first| first.workspace = workspace);
    }
    let size = size_of_type(kind);
    let count = match (kind, kept) {
        // The caller has made the descriptors that are to be filled in.
        (DESCRIPTOR, kept) => kept.map_or(
            usize::from([HEURISTIC_RESULTS, CONFIGURED_ENGINE].contains(&which)),
            |bytes| bytes.len() / size,
        ),
        (_, kept) => {
            let usual = match kind {
                INT64 => Some(u64::from(which == ENGINE_COUNT).to_le_bytes().to_vec()),
                _ if which == SHARED_MEMORY => Some(vec![0; 4]),
                _ => (which == PLAN_AS_JSON).then(|| b"{}\0".to_vec()),
            };
            let bytes = kept.or(usual).unwrap_or_default();
            if to != 0 {
                // SAFETY: it is cut to the room that the program states.
                unsafe { write(to, &bytes[..bytes.len().min(room.saturating_mul(size))]) }?;
            }
            bytes.len() / size
        }
    };
    call.set(4, count).or(Ok(0))
}

fn execute(call: &RoutineCall) -> RoutineResult {
    let pointers = objects::with(call, 2, |pack| pack.attributes.get(&DATA_POINTERS).cloned())?;
    let pointers = pointers.unwrap_or_default();
    let mut addresses = pointers.as_chunks().0.iter().map(|&bytes| Raw::from_le_bytes(bytes));
    // A scalar may be passed on the host, so only a null pointer is surely wrong.
    if addresses.any(|address| address == 0) {
        return Err(Failure::BadOperand);
    }
    compute::skip(call)
}
