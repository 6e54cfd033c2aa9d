//! Handles, generators and descriptors, which give back what was set on them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{Code, OUT_OF_MEMORY, Raw, ask};
use tightfit_model::{Handle, LibraryPart};

use super::table::Argument;
use super::{Answer, Arguments, Failure, verb, write};
use crate::driver::{
    cuCtxGetCurrent, tightfit_give_back_library, tightfit_need_floats, tightfit_need_library,
    tightfit_take_library,
};
use crate::{device, lock};

const NO_BINARY: Code = 209;
const MAX_WORKSPACE_BYTES: usize = 1;

/// The attributes that a descriptor's `Create` sets, in the order of its arguments.
const CREATED_WITH: [(&str, &[usize]); 3] =
    [("MatrixLayout", &[0, 2, 3, 4]), ("MatmulDesc", &[0, 1]), ("MatrixTransformDesc", &[0])];

#[derive(Default)]
pub struct Object {
    /// By the name after `Set`.
    settings: BTreeMap<&'static str, Raw>,
    pub attributes: BTreeMap<usize, Vec<u8>>,
    /// What describes it, in an order that its library's module knows.
    pub numbers: Vec<usize>,
    /// For a part of a cuDNN graph: the least, the stated and the most workspace that it needs.
    pub workspace: [usize; 3],
    memory: Option<Handle>,
}

static OBJECTS: Mutex<BTreeMap<Raw, Object>> = Mutex::new(BTreeMap::new());

pub fn prepare_for_forks() {
    tightfit_client::fork::hold(&OBJECTS);
}

pub fn with<T>(
    it: &Arguments,
    position: usize,
    act: impl FnOnce(&mut Object) -> T,
) -> Result<T, Failure> {
    with_handle(it.values[position], act)
}

pub fn with_handle<T>(handle: Raw, act: impl FnOnce(&mut Object) -> T) -> Result<T, Failure> {
    lock(&OBJECTS).get_mut(&handle).map(act).ok_or(Failure::NotInitialised)
}

/// The stream of the handle that a call starts with.
pub fn stream(it: &Arguments) -> Result<Raw, Failure> {
    with(it, 0, |object| object.settings.get("Stream").copied().unwrap_or(0))
}

/// The words of every attribute of a call's descriptors. Some are pointers to its results.
pub fn attribute_words(it: &Arguments) -> Vec<Raw> {
    let objects = lock(&OBJECTS);
    let described = it.values.iter().filter_map(|value| objects.get(value));
    let attributes = described.flat_map(|object| object.attributes.values());
    attributes.flat_map(|bytes| bytes.as_chunks().0).map(|&word| Raw::from_ne_bytes(word)).collect()
}

/// Gives the program its handle, in the output at this position.
pub fn add(it: &Arguments, position: usize, object: Object) -> Answer {
    static NEXT: AtomicUsize = AtomicUsize::new(0x7100_0000);
    let handle = NEXT.fetch_add(64, Relaxed);
    it.set(position, handle)?;
    lock(&OBJECTS).insert(handle, object);
    Ok(0)
}

pub fn check(it: &Arguments) -> Result<(), Failure> {
    with(it, 0, |_| ())
}

pub fn failure(code: Code) -> Failure {
    match code {
        OUT_OF_MEMORY => Failure::NoMemory,
        NO_BINARY => Failure::OldCard,
        _ => Failure::NotInitialised,
    }
}

/// The current context, if the library has code for its device.
pub fn context(it: &Arguments) -> Result<Raw, Failure> {
    device::enter().map_err(failure)?;
    let (context, mut name) = (ask(cuCtxGetCurrent).map_err(failure)?, it.routine.name);
    // cuDNN 9 has one name under every version of CUDA.
    if !name.starts_with("cudnn") {
        tightfit_need_library((&mut name).into(), context, it.major as u32).map_err(failure)?;
    }
    Ok(context)
}

/// Refused if a matrix of a cuBLASLt call has a type that the card cannot compute in.
pub fn check_types(it: &Arguments) -> Result<(), Failure> {
    // A layout's first attribute is its `cudaDataType`. No other descriptor's has these values.
    let bits_of = |object: &mut Object| match object.attributes.get(&0)?.first()? {
        28 | 29 => Some(8),
        31 | 32 => Some(6),
        33 => Some(4),
        _ => None,
    };
    let narrowest = it.values.iter().filter_map(|&value| with_handle(value, bits_of).ok()?).min();
    let (Some(bits), mut name) = (narrowest, it.routine.name) else { return Ok(()) };
    tightfit_need_floats((&mut name).into(), context(it)?, bits).or(Err(Failure::NotSupported))
}

pub fn take(it: &Arguments, context: Raw, part: LibraryPart) -> Result<u64, Failure> {
    let mut name = it.routine.name;
    ask(|id| tightfit_take_library((&mut name).into(), context, part, id)).map_err(failure)
}

pub fn create_library(it: &Arguments) -> Answer {
    let (context, name) = (context(it)?, it.routine.name);
    let take = |part| take(it, context, part);
    let memory = if name.starts_with("curand") {
        Some(take(LibraryPart::CurandGenerator)?)
    } else if name.starts_with("cudnn") {
        take(LibraryPart::CudnnWorkspace)?;
        Some(take(LibraryPart::CudnnHandle)?)
    } else {
        take(LibraryPart::CublasCode)?;
        (!name.starts_with("cublasLt")).then(|| take(LibraryPart::CublasHandle)).transpose()?
    };
    add(it, 0, Object { memory: memory.map(Handle), ..Object::default() })
}

fn described(it: &Arguments, first: usize) -> Object {
    let known = CREATED_WITH.iter().find(|(kind, _)| verb(it.routine.name).starts_with(kind));
    let values =
        it.values.iter().zip(&it.routine.kinds).skip(first).map(|(value, kind)| match *kind {
            Argument::Count(size) | Argument::Input(size) => value.to_le_bytes()[..size].to_vec(),
            _ => Vec::new(),
        });
    let attributes =
        known.into_iter().flat_map(|known| known.1.iter().copied()).zip(values).collect();
    Object { attributes, ..Object::default() }
}

pub fn create(it: &Arguments) -> Answer {
    add(it, 0, described(it, 1))
}

/// For a descriptor in the program's own memory, whose size is the second argument.
pub fn initialise(it: &Arguments) -> Answer {
    lock(&OBJECTS).insert(it.values[0], described(it, 2));
    Ok(0)
}

pub fn destroy(it: &Arguments) -> Answer {
    let object = lock(&OBJECTS).remove(&it.values[0]);
    if let Some(id) = object.and_then(|object| object.memory) {
        let _ = tightfit_give_back_library((&mut { it.routine.name }).into(), id.0);
    }
    Ok(0)
}

pub fn set(it: &Arguments) -> Answer {
    let (setting, value) = (&verb(it.routine.name)["Set".len()..], it.values.get(1).copied());
    with(it, 0, |object| object.settings.extend(value.map(|value| (setting, value)))).map(|()| 0)
}

/// The first value of each of the libraries' settings is its default.
pub fn get(it: &Arguments) -> Answer {
    let setting = &verb(it.routine.name)["Get".len()..];
    it.set(1, with(it, 0, |object| object.settings.get(setting).copied().unwrap_or(0))?)
}

pub fn set_attribute(it: &Arguments) -> Answer {
    let [_, which, from, size @ ..=4096] = it.values[..] else { return Err(Failure::BadValue) };
    keep(it, which, from, size)
}

/// Copies an attribute from the program's buffer to the first argument's object.
pub fn keep(it: &Arguments, which: usize, from: Raw, size: usize) -> Answer {
    let bytes = match (from, size) {
        (_, 0) => Vec::new(),
        (0, _) => return Err(Failure::BadValue),
        // SAFETY: the caller gives the buffer's size.
        _ => unsafe { std::slice::from_raw_parts(from as *const u8, size) }.to_vec(),
    };
    with(it, 0, |object| object.attributes.insert(which, bytes)).map(|_| 0)
}

pub fn get_attribute(it: &Arguments) -> Answer {
    const BATCH_COUNT: usize = 5;
    let [_, which, to, size @ ..=4096, _] = it.values[..] else { return Err(Failure::BadValue) };
    let usual =
        || vec![u8::from(it.routine.name.contains("Layout") && which == BATCH_COUNT), 0, 0, 0];
    let mut bytes =
        with(it, 0, |object| object.attributes.get(&which).cloned())?.unwrap_or_else(usual);
    if size > 0 {
        bytes.resize(size, 0);
        // SAFETY: it has the size that the program states.
        unsafe { write(to, &bytes) }?;
    }
    it.set(4, bytes.len()).or(Ok(0))
}

/// One algorithm, which wants all the workspace that the program allows, as a real one may.
pub fn offer_an_algorithm(it: &Arguments) -> Answer {
    check(it)?;
    check_types(it)?;
    let allowed =
        with(it, 6, |preference| preference.attributes.get(&MAX_WORKSPACE_BYTES).cloned())?;
    let mut result = [0; 96];
    result[64..72].iter_mut().zip(allowed.unwrap_or_default()).for_each(|(to, from)| *to = from);
    result[76..80].copy_from_slice(&1f32.to_le_bytes());
    if it.values[7] == 0 {
        return Err(Failure::BadValue);
    }
    // SAFETY: the program has asked for at least one result, which has this size.
    unsafe { write(it.values[8], &result) }?;
    it.set(9, 1)
}
