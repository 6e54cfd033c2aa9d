//! cuSOLVER's dense solvers. Its manual gives no sizes, so each workspace is a wide range.

use super::table::Argument::{self, *};
use super::{Failure, RoutineCall, RoutineResult, compute, objects, product};

/// The columns that a blocked factorisation is assumed to work on at a time.
const PANEL: usize = 256;

/// The elements for each small matrix of a batch, as in https://github.com/cupy/cupy/issues/7261.
const FOR_EACH_MATRIX: usize = 1049;

/// Parts of the names of the solvers for eigenvalues and singular values. `syevd`'s workspace
/// passes 2^31 elements at a side of a little over 25,000, which is three matrices
/// (<https://github.com/NVIDIA/CUDALibrarySamples/issues/246>).
const SPECTRAL: [&str; 5] = ["syev", "heev", "gv", "svd", "geev"];

pub fn choose(
    name: &str,
    verb: &str,
    kinds: &[Argument],
) -> Option<fn(&RoutineCall) -> RoutineResult> {
    // The iterative solvers are not served: they mix two precisions, and have objects of their own.
    if !name.starts_with("cusolverDn") || ["gesv", "gels"].iter().any(|end| verb.ends_with(end)) {
        return None;
    }
    Some(match kinds {
        _ if verb == "Create" => objects::create_library,
        [Output(8)] if verb.starts_with("Create") && !verb.contains("IRS") => objects::create,
        [Handle] if verb.starts_with("Destroy") => objects::destroy,
        [Handle, ..] if verb.starts_with("Set") => objects::set,
        [Handle, ..] if verb.contains("jSet") => |call| objects::check(call).map(|()| 0),
        [Handle, Output(_)] if verb.starts_with("Get") => objects::get,
        [Handle, ..] if name.ends_with("_bufferSize") => state_workspace,
        [Handle, ..] if kinds.contains(&Operand) || verb.contains("jGet") => compute::skip,
        _ => return None,
    })
}

fn state_workspace(call: &RoutineCall) -> RoutineResult {
    objects::check(call)?;
    let (verb, kinds) = (call.routine.verb, &call.routine.kinds);
    let counts = kinds.iter().zip(&call.values).filter(|(kind, _)| matches!(kind, Count(_)));
    let mut sides = Vec::from_iter(counts.map(|(_, &count)| count));
    let batch = if verb.ends_with("Batched") { sides.pop().unwrap_or(1) } else { 1 };
    let (rows, columns) = match sides[..] {
        [side] => (side, side),
        [rows, columns, ..] => (rows, columns),
        [] => return Err(Failure::Lacking),
    };
    let matrix = product([rows, columns]);
    let panel = product([rows.max(columns), PANEL.min(rows).min(columns)]);
    let elements = match SPECTRAL.iter().any(|part| verb.contains(part)) {
        true => [panel, 3 * matrix, 6 * matrix],
        false => [0, panel, 2 * matrix],
    };
    // The older calls name their precision and count in elements. The newer are told a type.
    let is_older = !kinds.contains(&Output(8));
    let element = match verb.as_bytes()[0] {
        b'S' if is_older => 4,
        b'D' | b'C' => 8,
        b'Z' => 16,
        _ => {
            let matrix = kinds.iter().position(|&kind| kind == Operand).ok_or(Failure::Lacking)?;
            compute::size_of_type(call.values[matrix - 1])
        }
    };
    let size =
        call.workspace(elements.map(|count| product([count + FOR_EACH_MATRIX, batch, element])));
    let last = kinds.iter().rposition(|kind| matches!(kind, Output(_))).ok_or(Failure::Lacking)?;
    match kinds[last - 1] {
        // The real library rejects a size too large for an `int`. Ours is an estimate, so cap it.
        _ if is_older => call.set(last, (size / element).min(i32::MAX as usize)),
        // The second size is that of the workspace on the host.
        Output(8) => call.set(last - 1, size).and(call.set(last, 0)),
        _ => call.set(last, size),
    }
}
