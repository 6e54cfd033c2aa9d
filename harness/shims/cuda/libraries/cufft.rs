//! cuFFT's plans on one device.
//!
//! By its manual, a plan's work area is from one to eight times its data as complex numbers. The
//! large ones are those of Bluestein's algorithm, which takes a side with a prime factor over 127.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{Raw, ask};
use tightfit_model::LibraryPart;

use super::{Failure, RoutineCall, RoutineResult, compute, objects, product, read};
use crate::driver::{tightfit_give_back_library, tightfit_take_workspace};
use crate::lock;

#[derive(Clone, Copy, Default)]
struct FftPlan {
    stream: Raw,
    /// Whether the program provides the work area itself.
    is_manual: bool,
    work_size: usize,
    memory: Option<u64>,
}

static PLANS: Mutex<BTreeMap<usize, FftPlan>> = Mutex::new(BTreeMap::new());

pub fn prepare_for_forks() {
    tightfit_client::fork::hold(&PLANS);
}

pub fn choose(verb: &str) -> Option<fn(&RoutineCall) -> RoutineResult> {
    Some(match verb.strip_prefix("Xt").unwrap_or(verb) {
        "Create" => |call| call.set(0, add()),
        "Destroy" => |call| {
            give_back(call)?;
            lock(&PLANS).remove(&call.values[0]);
            Ok(0)
        },
        "SetStream" => |call| with(call.values[0], |plan| plan.stream = call.values[1]).map(|()| 0),
        "SetAutoAllocation" => {
            |call| with(call.values[0], |plan| plan.is_manual = call.values[1] == 0).map(|()| 0)
        }
        "SetWorkArea" => give_back,
        "GetSize" => |call| call.set(1, with(call.values[0], |plan| plan.work_size)?),
        "Exec" | "ExecC2C" | "ExecR2C" | "ExecC2R" | "ExecZ2Z" | "ExecD2Z" | "ExecZ2D" => {
            |call| compute::skip_in(call, with(call.values[0], |plan| plan.stream)?)
        }
        verb if verb.starts_with("Plan") => |call| {
            let handle = add();
            call.set(0, handle)?;
            make(call, handle).map(|_| 0)
        },
        verb if verb.starts_with("MakePlan") => |call| state(call, make(call, call.values[0])?),
        verb if verb.starts_with("GetSize") || verb.starts_with("Estimate") => {
            |call| state(call, call.workspace(work_size(call)?))
        }
        _ => return None,
    })
}

fn add() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let handle = NEXT.fetch_add(1, Relaxed);
    lock(&PLANS).insert(handle, FftPlan::default());
    handle
}

fn with<T>(handle: usize, act: impl FnOnce(&mut FftPlan) -> T) -> Result<T, Failure> {
    lock(&PLANS).get_mut(&handle).map(act).ok_or(Failure::NotInitialised)
}

fn give_back(call: &RoutineCall) -> RoutineResult {
    if let Some(id) = with(call.values[0], |plan| plan.memory.take())? {
        let _ = tightfit_give_back_library((&mut { call.routine.name }).into(), id);
    }
    Ok(0)
}

/// Makes the plan, takes its work area unless the program provides one, and returns the area's
/// size.
fn make(call: &RoutineCall, handle: usize) -> Result<usize, Failure> {
    let (size, context) = (call.workspace(work_size(call)?), objects::context(call)?);
    objects::take(call, context, LibraryPart::CufftCode)?;
    let mut name = call.routine.name;
    let memory = match with(handle, |plan| plan.is_manual)? {
        true => None,
        false => Some(
            ask(|id| tightfit_take_workspace((&mut name).into(), context, size as u64, id))
                .map_err(objects::failure)?,
        ),
    };
    with(handle, |plan| (plan.work_size, plan.memory) = (size, memory))?;
    Ok(size)
}

/// Writes the size to the last argument, or to the one before it in the `Xt` calls.
fn state(call: &RoutineCall, size: usize) -> RoutineResult {
    let after = usize::from(call.routine.name.contains("Xt"));
    call.set(call.values.len() - 1 - after, size)
}

fn has_a_large_factor(side: usize) -> bool {
    let mut rest = side;
    for factor in 2..=127 {
        while rest.is_multiple_of(factor) {
            rest /= factor;
        }
    }
    rest > 1
}

/// The least, the stated and the most work area. Recent versions do some small transforms in place.
fn work_size(call: &RoutineCall) -> Result<[usize; 3], Failure> {
    let verb = call.routine.verb;
    let values = &call.values[usize::from(!verb.starts_with("Estimate"))..];
    // A `cufftType` has a bit for double precision, and one for complex numbers at both ends.
    let of_type = |kind: usize| (if kind & 0x40 == 0 { 8 } else { 16 }, kind & 1 == 0);
    let (mut sides, (element, is_real), batch) = match *values {
        [side, kind, batch, ..] if verb.ends_with("1d") => (vec![side], of_type(kind), batch),
        [x, y, kind, ..] if verb.ends_with("2d") => (vec![x, y], of_type(kind), 1),
        [x, y, z, kind, ..] if verb.ends_with("3d") => (vec![x, y, z], of_type(kind), 1),
        [rank @ 1..=3, sides, _, _, _, from, _, _, _, to, batch, ..] if verb.starts_with("Xt") => {
            let [from, to] = [from, to].map(compute::size_of_type);
            // SAFETY: the program gives a side for each dimension.
            (unsafe { read(sides, rank, 8) }?, (from.max(to), from != to), batch)
        }
        [rank @ 1..=3, sides, _, _, _, _, _, _, kind, batch, ..] => {
            let size = if verb.ends_with("64") { 8 } else { 4 };
            // SAFETY: as above.
            (unsafe { read(sides, rank, size) }?, of_type(kind), batch)
        }
        _ => return Err(Failure::BadValue),
    };
    if batch == 0 || sides.contains(&0) {
        return Err(Failure::BadValue);
    }
    let is_padded = sides.iter().copied().any(has_a_large_factor);
    let whole = product(sides.iter().copied().chain([element, batch]));
    if let Some(last) = sides.last_mut().filter(|_| is_real) {
        *last = *last / 2 + 1;
    }
    let data = product(sides.into_iter().chain([element, batch]));
    Ok([0, if is_padded { 4 * whole } else { data }, 8 * whole])
}
