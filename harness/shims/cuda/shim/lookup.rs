//! `cuGetProcAddress`, through which the CUDA runtime finds every other function.

use std::ffi::c_void;

use tightfit_client::sys;
use tightfit_cuda_abi::{Ptr, Text, documented};
use tightfit_model::Note;

use crate::hook::{Call, EntryPoint, HookResult};

fn is_version_of(entry: &EntryPoint, name: &[u8]) -> bool {
    documented(entry.real.name().trim_end_matches('\0')).as_bytes() == name
}

/// The driver chooses the version and the stream variant. If we hook that export, the program gets
/// our address instead.
pub fn get_address(
    call: &Call,
    all: &[&EntryPoint],
    name: Text,
    out: Ptr<*const c_void>,
    version: i32,
) -> HookResult {
    call.forward()?;
    crate::version::look_up(call, version)?;
    let (found, name) = (out.get()?, name.get()?.to_bytes());
    // A linker can give unrelated functions one address, so the name is compared too.
    let wrapped = all.iter().find(|entry| {
        entry.real.address().cast_const() == found && entry.real.name().as_bytes().starts_with(name)
    });
    let versions = || all.iter().filter(|entry| is_version_of(entry, name));
    if found.is_null() || wrapped.is_none() && versions().next().is_none() {
        return Ok(());
    }
    // WSL2's driver is a loader, and hands out the exports of the library that it forwards to.
    let by_name = || {
        let export = sys::export_at(found)?;
        versions().find(|entry| {
            entry.real.name().as_bytes() == export.as_bytes_with_nul()
                && !entry.real.address().is_null()
        })
    };
    match wrapped.or_else(by_name) {
        Some(entry) => out.set(entry.hook)?,
        None => call.note(Note::Unwrapped { function: String::from_utf8_lossy(name).into_owned() }),
    }
    Ok(())
}
