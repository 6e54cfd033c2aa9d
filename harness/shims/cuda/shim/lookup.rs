//! `cuGetProcAddress`, through which the CUDA runtime finds every other function.

use std::ffi::c_void;

use tightfit_cuda_abi::{Ptr, Text, documented};
use tightfit_model::Note;

use crate::hook::{Call, EntryPoint, Hooked};

fn is_version_of(entry: &EntryPoint, name: &[u8]) -> bool {
    documented(entry.real.name().trim_end_matches('\0')).as_bytes() == name
}

/// The driver chooses the version and the stream variant; we swap the address if we wrap it.
pub fn get_address(
    call: &Call,
    all: &[&EntryPoint],
    name: Text,
    out: Ptr<*const c_void>,
) -> Hooked {
    call.forward()?;
    let (found, name) = (out.get()?, name.get()?.to_bytes());
    // A linker can give unrelated functions one address, so the name is compared too.
    let wrapped = all.iter().find(|entry| {
        entry.real.address().cast_const() == found && entry.real.name().as_bytes().starts_with(name)
    });
    if let Some(entry) = wrapped.filter(|_| !found.is_null()) {
        out.set(entry.hook)?;
    } else if !found.is_null() && all.iter().any(|entry| is_version_of(entry, name)) {
        call.note(Note::Unwrapped { function: String::from_utf8_lossy(name).into_owned() });
    }
    Ok(())
}
