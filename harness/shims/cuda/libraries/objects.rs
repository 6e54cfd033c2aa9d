//! Handles, generators and descriptors, which give back what was set on them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{Code, NO_BINARY_FOR_GPU, OUT_OF_MEMORY, Raw, ask};
use tightfit_model::{Handle, LibraryPart};

use super::table::Argument;
use super::{Failure, Family, RoutineCall, RoutineResult, write};
use crate::driver::{
    cuCtxGetCurrent, tightfit_give_back_library, tightfit_need_floats, tightfit_need_library,
    tightfit_take_library,
};
use crate::{device, lock};

const MAX_WORKSPACE_BYTES: usize = 1;

/// The attributes that a descriptor's `Create` sets, in the order of its arguments.
const CREATED_WITH: [(&str, &[usize]); 3] =
    [("MatrixLayout", &[0, 2, 3, 4]), ("MatmulDesc", &[0, 1]), ("MatrixTransformDesc", &[0])];

#[derive(Default)]
pub struct LibraryObject {
    /// The value of each setting, keyed by the word after `Set` in the function's name.
    settings: BTreeMap<&'static str, Raw>,
    pub attributes: BTreeMap<usize, Vec<u8>>,
    /// The numbers that describe the object. Their order is up to the module that set them.
    pub numbers: Vec<usize>,
    /// For a part of a cuDNN graph: the least, the stated and the most workspace that it needs.
    pub workspace: [usize; 3],
    memory: Option<Handle>,
}

static OBJECTS: Mutex<BTreeMap<Raw, LibraryObject>> = Mutex::new(BTreeMap::new());

pub fn prepare_for_forks() {
    tightfit_client::fork::hold(&OBJECTS);
}

pub fn with<T>(
    call: &RoutineCall,
    position: usize,
    act: impl FnOnce(&mut LibraryObject) -> T,
) -> Result<T, Failure> {
    with_handle(call.values[position], act)
}

pub fn with_handle<T>(
    handle: Raw,
    act: impl FnOnce(&mut LibraryObject) -> T,
) -> Result<T, Failure> {
    lock(&OBJECTS).get_mut(&handle).map(act).ok_or(Failure::NotInitialised)
}

/// The stream of the handle that a call starts with.
pub fn stream(call: &RoutineCall) -> Result<Raw, Failure> {
    with(call, 0, |object| object.settings.get("Stream").copied().unwrap_or(0))
}

/// The words of every attribute of a call's descriptors. Some are pointers to its results.
pub fn attribute_words(call: &RoutineCall) -> Vec<Raw> {
    let objects = lock(&OBJECTS);
    let described = call.values.iter().filter_map(|value| objects.get(value));
    let attributes = described.flat_map(|object| object.attributes.values());
    attributes.flat_map(|bytes| bytes.as_chunks().0).map(|&word| Raw::from_ne_bytes(word)).collect()
}

/// Gives the program its handle, in the output at this position.
pub fn add(call: &RoutineCall, position: usize, object: LibraryObject) -> RoutineResult {
    static NEXT: AtomicUsize = AtomicUsize::new(0x7100_0000);
    let handle = NEXT.fetch_add(64, Relaxed);
    call.set(position, handle)?;
    lock(&OBJECTS).insert(handle, object);
    Ok(0)
}

pub fn check(call: &RoutineCall) -> Result<(), Failure> {
    with(call, 0, |_| ())
}

pub fn failure(code: Code) -> Failure {
    match code {
        OUT_OF_MEMORY => Failure::NoMemory,
        NO_BINARY_FOR_GPU => Failure::OldCard,
        _ => Failure::NotInitialised,
    }
}

/// The current context, if the library has code for its device.
pub fn context(call: &RoutineCall) -> Result<Raw, Failure> {
    device::enter().map_err(failure)?;
    let (context, mut name) = (ask(cuCtxGetCurrent).map_err(failure)?, call.routine.name);
    // cuDNN 9 has one name under every version of CUDA.
    if call.routine.family != Family::Cudnn {
        tightfit_need_library((&mut name).into(), context, call.major as u32).map_err(failure)?;
    }
    Ok(context)
}

/// Refused if a matrix of a cuBLASLt call has a type that the card cannot compute in.
pub fn check_types(call: &RoutineCall) -> Result<(), Failure> {
    // A layout's first attribute is its `cudaDataType`. No other descriptor's has these values.
    let bits_of = |object: &mut LibraryObject| match object.attributes.get(&0)?.first()? {
        28 | 29 => Some(8),
        31 | 32 => Some(6),
        33 => Some(4),
        _ => None,
    };
    let narrowest = call.values.iter().filter_map(|&value| with_handle(value, bits_of).ok()?).min();
    let (Some(bits), mut name) = (narrowest, call.routine.name) else { return Ok(()) };
    tightfit_need_floats((&mut name).into(), context(call)?, bits).or(Err(Failure::NotSupported))
}

pub fn take(call: &RoutineCall, context: Raw, part: LibraryPart) -> Result<u64, Failure> {
    let mut name = call.routine.name;
    ask(|id| tightfit_take_library((&mut name).into(), context, part, id)).map_err(failure)
}

pub fn create_library(call: &RoutineCall) -> RoutineResult {
    let context = context(call)?;
    let take = |part| take(call, context, part);
    let memory = match call.routine.family {
        Family::Curand => Some(take(LibraryPart::CurandGenerator)?),
        Family::Cudnn => {
            take(LibraryPart::CudnnWorkspace)?;
            Some(take(LibraryPart::CudnnHandle)?)
        }
        Family::CublasLt => {
            take(LibraryPart::CublasCode)?;
            None
        }
        _ => {
            take(LibraryPart::CublasCode)?;
            Some(take(LibraryPart::CublasHandle)?)
        }
    };
    add(call, 0, LibraryObject { memory: memory.map(Handle), ..LibraryObject::default() })
}

fn described(call: &RoutineCall, first: usize) -> LibraryObject {
    let known = CREATED_WITH.iter().find(|(kind, _)| call.routine.verb.starts_with(kind));
    let values =
        call.values.iter().zip(&call.routine.kinds).skip(first).map(|(value, kind)| match *kind {
            Argument::Count(size) | Argument::Input(size) => value.to_le_bytes()[..size].to_vec(),
            _ => Vec::new(),
        });
    let attributes =
        known.into_iter().flat_map(|known| known.1.iter().copied()).zip(values).collect();
    LibraryObject { attributes, ..LibraryObject::default() }
}

pub fn create(call: &RoutineCall) -> RoutineResult {
    add(call, 0, described(call, 1))
}

/// For a descriptor in the program's own memory, whose size is the second argument.
pub fn initialise(call: &RoutineCall) -> RoutineResult {
    lock(&OBJECTS).insert(call.values[0], described(call, 2));
    Ok(0)
}

pub fn destroy(call: &RoutineCall) -> RoutineResult {
    let object = lock(&OBJECTS).remove(&call.values[0]);
    if let Some(id) = object.and_then(|object| object.memory) {
        let _ = tightfit_give_back_library((&mut { call.routine.name }).into(), id.0);
    }
    Ok(0)
}

pub fn set(call: &RoutineCall) -> RoutineResult {
    let setting = &call.routine.verb["Set".len()..];
    match call.values.get(1) {
        Some(&value) => with(call, 0, |object| object.settings.insert(setting, value)).map(|_| 0),
        None => check(call).map(|()| 0),
    }
}

/// A setting that was never set reads as 0, which is the default of each in the real libraries.
pub fn get(call: &RoutineCall) -> RoutineResult {
    let setting = &call.routine.verb["Get".len()..];
    call.set(1, with(call, 0, |object| object.settings.get(setting).copied().unwrap_or(0))?)
}

pub fn set_attribute(call: &RoutineCall) -> RoutineResult {
    let [_, which, from, size @ ..=4096] = call.values[..] else { return Err(Failure::BadValue) };
    // SAFETY: the program stated the size of its buffer.
    unsafe { keep(call, which, from, size) }
}

/// Copies an attribute from the program's buffer to the first argument's object.
///
/// # Safety
/// `from` is null, or has `size` bytes.
pub unsafe fn keep(call: &RoutineCall, which: usize, from: Raw, size: usize) -> RoutineResult {
    let bytes = match (from, size) {
        (_, 0) => Vec::new(),
        (0, _) => return Err(Failure::BadValue),
        // SAFETY: the caller's promise.
        _ => unsafe { std::slice::from_raw_parts(from as *const u8, size) }.to_vec(),
    };
    with(call, 0, |object| object.attributes.insert(which, bytes)).map(|_| 0)
}

pub fn get_attribute(call: &RoutineCall) -> RoutineResult {
    const BATCH_COUNT: usize = 5;
    let [_, which, to, size @ ..=4096, _] = call.values[..] else { return Err(Failure::BadValue) };
    let usual =
        || vec![u8::from(call.routine.name.contains("Layout") && which == BATCH_COUNT), 0, 0, 0];
    let mut bytes =
        with(call, 0, |object| object.attributes.get(&which).cloned())?.unwrap_or_else(usual);
    if size > 0 {
        bytes.resize(size, 0);
        // SAFETY: it has the size that the program states.
        unsafe { write(to, &bytes) }?;
    }
    call.set(4, bytes.len()).or(Ok(0))
}

/// Offers one algorithm, which asks for all the workspace that the program allows, as a real one
/// may.
pub fn offer_an_algorithm(call: &RoutineCall) -> RoutineResult {
    check(call)?;
    check_types(call)?;
    let allowed =
        with(call, 6, |preference| preference.attributes.get(&MAX_WORKSPACE_BYTES).cloned())?;
    let mut result = [0; 96];
    result[64..72].copy_from_slice(&super::number(&allowed.unwrap_or_default()).to_le_bytes());
    result[76..80].copy_from_slice(&1f32.to_le_bytes());
    if call.values[7] == 0 {
        return Err(Failure::BadValue);
    }
    // SAFETY: the program has asked for at least one result, which has this size.
    unsafe { write(call.values[8], &result) }?;
    call.set(9, 1)
}
