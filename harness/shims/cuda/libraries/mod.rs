//! Stand-ins for cuBLAS, cuBLASLt, cuRAND, cuFFT, cuSOLVER and part of cuDNN in a dry run, from
//! their public headers.
//!
//! A function's name says what kind it is, and the table says what its arguments are. Objects keep
//! what was set on them, and computing calls check their pointers and are skipped.

mod compute;
mod cudnn;
mod cufft;
mod cusolver;
mod objects;
mod recurrent;
mod table;

use std::ffi::CStr;
use std::ptr;

use table::Argument;
use tightfit_client::guard;
use tightfit_cuda_abi::{Raw, note};
use tightfit_model::{Bytes, Note};

use crate::call::RuntimeCall;

pub fn prepare_for_forks() {
    objects::prepare_for_forks();
    cufft::prepare_for_forks();
}

/// The ways in which a call can fail. Each library has its own numbers for them.
#[derive(Clone, Copy)]
enum Failure {
    NotInitialised,
    NoMemory,
    BadValue,
    BadOperand,
    OldCard,
    NotSupported,
    Lacking,
}

type RoutineResult = Result<usize, Failure>;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Cublas,
    CublasLt,
    Curand,
    Cudnn,
    Cufft,
    Cusolver,
}

/// How each library's functions start. The first match counts.
const PREFIXES: [(&str, Family); 7] = [
    ("cublasLt", Family::CublasLt),
    ("cublas", Family::Cublas),
    ("curand", Family::Curand),
    ("cudnn", Family::Cudnn),
    ("cufft", Family::Cufft),
    ("cusolverDn", Family::Cusolver),
    ("cusolver", Family::Cusolver),
];

/// One function of a library, with the code that answers it.
pub struct Routine {
    name: &'static str,
    family: Family,
    /// The name without its library and its version, such as `SetStream`.
    verb: &'static str,
    kinds: Vec<Argument>,
    answer: fn(&RoutineCall) -> RoutineResult,
}

struct RoutineCall<'a> {
    routine: &'a Routine,
    values: Vec<Raw>,
    /// The major version of CUDA that the library belongs to.
    major: usize,
}

const STATUS_NAMES: [(usize, &CStr); 7] = [
    (0, c"CUBLAS_STATUS_SUCCESS"),
    (1, c"CUBLAS_STATUS_NOT_INITIALIZED"),
    (3, c"CUBLAS_STATUS_ALLOC_FAILED"),
    (7, c"CUBLAS_STATUS_INVALID_VALUE"),
    (8, c"CUBLAS_STATUS_ARCH_MISMATCH"),
    (13, c"CUBLAS_STATUS_EXECUTION_FAILED"),
    (15, c"CUBLAS_STATUS_NOT_SUPPORTED"),
];

impl Routine {
    pub fn named(name: &str) -> Option<Self> {
        let (name, takes) = table::declarations().find(|row| row.0 == name)?;
        let (kinds, (family, verb)) = (table::arguments(takes), split_name(name));
        let answer = choose(name, &kinds).unwrap_or(|_| Err(Failure::Lacking));
        Some(Self { name, family, verb, kinds, answer })
    }

    fn status(&self, failure: Failure) -> usize {
        let [cublas, curand, cudnn, cufft, cusolver] = match failure {
            Failure::NotInitialised => [1, 101, 1001, 1, 1],
            Failure::NoMemory => [3, 102, 4004, 2, 2],
            Failure::BadValue => [7, 104, 2000, 4, 3],
            Failure::BadOperand => [13, 201, 5000, 6, 6],
            Failure::OldCard => [8, 204, 3003, 7, 4],
            Failure::NotSupported | Failure::Lacking => [15, 999, 3000, 16, 9],
        };
        if let Failure::Lacking = failure {
            note(self.name, Note::Lacking { function: self.name.to_owned() });
        }
        match self.family {
            Family::Cublas | Family::CublasLt => cublas,
            Family::Curand => curand,
            Family::Cudnn => cudnn,
            Family::Cufft => cufft,
            Family::Cusolver => cusolver,
        }
    }
}

/// A function's library and its verb.
fn split_name(name: &str) -> (Family, &str) {
    let found =
        PREFIXES.iter().find_map(|&(prefix, family)| Some((family, name.strip_prefix(prefix)?)));
    let (family, rest) = found.unwrap_or((Family::Cublas, name));
    (family, rest.split('_').next().unwrap_or(rest))
}

fn choose(name: &str, kinds: &[Argument]) -> Option<fn(&RoutineCall) -> RoutineResult> {
    use Argument::*;
    let (family, verb) = split_name(name);
    let is_cudnn = family == Family::Cudnn;
    let own = match family {
        _ if verb == "GetVersion" || verb == "GetProperty" => None,
        Family::Cufft => return cufft::choose(verb),
        Family::Cusolver => return cusolver::choose(name, verb, kinds),
        Family::Cudnn => recurrent::choose(verb).or_else(|| cudnn::choose(verb, kinds)),
        _ => None,
    };
    if own.is_some() {
        return own;
    }
    Some(match (verb, kinds) {
        _ if kinds.contains(&Structure) || verb.starts_with("Xt") || verb.ends_with("Host") => {
            return None;
        }
        ("GetVersion", [.., Output(4)]) => |call| call.set(call.values.len() - 1, call.version()),
        ("GetVersion", []) => |call| Ok(call.version()),
        ("GetCudartVersion", []) => |call| Ok(call.major * 1000),
        ("GetProperty", _) => |call| call.set(1, call.release()[call.values[0].min(2)]),
        ("GetStatusName" | "GetStatusString", _) => |call| {
            let known = STATUS_NAMES.iter().find(|(status, _)| *status == call.values[0]);
            Ok(known.map_or(c"<unknown>", |found| found.1).as_ptr() as usize)
        },
        ("SetVector" | "GetVector" | "SetVectorAsync" | "GetVectorAsync", _) => {
            compute::copy_vector
        }
        ("SetMatrix" | "GetMatrix" | "SetMatrixAsync" | "GetMatrixAsync", _) => {
            compute::copy_matrix
        }
        ("MatmulAlgoGetHeuristic", _) => objects::offer_an_algorithm,
        ("Create" | "CreateGenerator", _) => objects::create_library,
        (_, [Output(8), ..]) if verb.ends_with("Create") => objects::create,
        (_, [Handle, ..]) if verb.ends_with("Init") && name.ends_with("_internal") => {
            objects::initialise
        }
        (_, [Handle]) if verb.contains("Destroy") => objects::destroy,
        (_, [Handle, ..]) if verb.ends_with("SetAttribute") => objects::set_attribute,
        (_, [Handle, ..]) if verb.ends_with("GetAttribute") => objects::get_attribute,
        (_, [Handle, ..]) if verb.starts_with("Set") => objects::set,
        (_, [Handle, Output(1..=8)])
            if verb.starts_with("Get") && (!is_cudnn || verb == "GetStream") =>
        {
            objects::get
        }
        ("GenerateSeeds", _) => compute::skip,
        (_, [Handle, ..]) if kinds.contains(&Operand) && !is_cudnn => compute::skip,
        _ => return None,
    })
}

impl RoutineCall<'_> {
    /// The version to report. Frameworks refuse one older than they were built with, so it is
    /// recent.
    fn release(&self) -> [usize; 3] {
        match (self.routine.family, self.major) {
            (Family::Curand, _) => [10, 3, 0],
            (Family::Cudnn, _) => [9, 99, 0],
            (Family::Cufft | Family::Cusolver, major) => [major - 1, 9, 0],
            (_, 12) => [12, 9, 0],
            (_, major) => [major, 4, 0],
        }
    }

    fn version(&self) -> usize {
        let is_long =
            matches!(self.routine.family, Family::Cublas | Family::CublasLt | Family::Cudnn);
        let [major, minor, _] = self.release();
        major * if is_long { 10_000 } else { 1000 } + minor * 100
    }

    /// Records the range of a workspace whose true size only the real library knows, and gives
    /// the size to state.
    fn workspace(&self, [least, size, most]: [usize; 3]) -> usize {
        let [less, more] = [size.saturating_sub(least), most.saturating_sub(size)];
        let (less, more) = (Bytes(less as u64), Bytes(more as u64));
        note(self.routine.name, Note::Workspace { less, more });
        size
    }

    /// Sets the output at this position.
    fn set(&self, position: usize, value: usize) -> RoutineResult {
        let Argument::Output(size @ 1..=8) = self.routine.kinds[position] else {
            return Err(Failure::Lacking);
        };
        // SAFETY: the header declares an output of this size.
        unsafe { write(self.values[position], &value.to_le_bytes()[..size]) }
    }
}

/// Reads `count` numbers of `size` bytes from the program's array, which must be null or that long.
unsafe fn read(address: Raw, count: usize, size: usize) -> Result<Vec<usize>, Failure> {
    if address == 0 {
        return Err(Failure::BadValue);
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, count * size) };
    Ok(bytes.chunks(size).map(number).collect())
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// Saturates at a size that is too large for any card, and that later sums cannot overflow.
fn product(factors: impl IntoIterator<Item = usize>) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul).min(1 << 56)
}

/// Writes where the program asked for a result. The address must be null or have the room.
unsafe fn write(address: Raw, bytes: &[u8]) -> RoutineResult {
    if address == 0 {
        return Err(Failure::BadValue);
    }
    // SAFETY: the caller vouches for it.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
    Ok(0)
}

/// Every routine's trampoline leads here. It pushes the arguments that came in registers, so that
/// `answer` can read them all as one array.
#[unsafe(naked)]
pub extern "C" fn enter() {
    core::arch::naked_asm!(
        "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi", "push rax",
        "lea rdi, [rsp + 8]",
        "call {answer}",
        "add rsp, 56",
        "ret",
        answer = sym answer,
    )
}

/// `words` are six arguments, the return address, and then the rest of the arguments.
extern "C" fn answer(call: RuntimeCall, words: *const Raw) -> usize {
    // SAFETY: `bind` leads a trampoline here only after it has stored a `Routine`.
    let routine: &Routine = unsafe { call.bound_to() };
    let value = |(position, kind): (usize, &Argument)| {
        // SAFETY: the caller passed each argument that the header declares.
        let word = unsafe { *words.add(position + usize::from(position >= 6)) };
        if matches!(kind, Argument::Count(4) | Argument::Input(4)) {
            word as u32 as usize
        } else {
            word
        }
    };
    let values = routine.kinds.iter().enumerate().map(value).collect();
    let answer = guard(Err(Failure::Lacking), || {
        (routine.answer)(&RoutineCall { routine, values, major: call.major() })
    });
    answer.unwrap_or_else(|failure| routine.status(failure))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_computing_function_of_todays_interface_is_answered() {
        for (name, takes) in table::declarations()
            .filter(|(name, _)| name.ends_with("_v2") || name.contains("Generate"))
        {
            let only_scalars = name.contains("rotg") || name.contains("rotmg");
            assert!(only_scalars || choose(name, &table::arguments(takes)).is_some(), "{name}");
        }
    }
}
