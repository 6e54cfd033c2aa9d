//! An `LD_AUDIT` library that sends every search for NVIDIA's libraries to the run's shims, so
//! that an RPATH, an absolute path or a changed search path does not get round them.
//!
//! It has only `la_objsearch`: a hook on symbols would slow every call. See `rtld-audit(7)`.

#![deny(clippy::unwrap_used)]

use std::ffi::{CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use tightfit_client::{own_path, sys};

/// The name as the program gave it, before any folder is tried.
const LA_SER_ORIG: c_uint = 1;

const LIBRARIES: [&str; 2] = ["libcuda.so", "libnvidia-ml.so"];

/// Where the run has a shim for each of `LIBRARIES`.
static SHIMS: OnceLock<[Option<CString>; 2]> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    SHIMS.get_or_init(|| {
        LIBRARIES.map(|library| {
            let shim = own_path()?.with_file_name(format!("{library}.1"));
            shim.exists().then(|| CString::new(shim.into_os_string().into_vec()).ok())?
        })
    });
    1
}

/// # Safety
/// The loader passes a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: usize, stage: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let file = unsafe { sys::bytes_at(name) }.rsplit(|&byte| byte == b'/').next();
    let is_version_of = |library: &str| {
        let version = file.and_then(|file| file.strip_prefix(library.as_bytes()));
        version.is_some_and(|rest| rest.iter().all(|&byte| byte == b'.' || byte.is_ascii_digit()))
    };
    let position = LIBRARIES.into_iter().position(is_version_of).filter(|_| stage == LA_SER_ORIG);
    let shim = position.and_then(|position| SHIMS.get()?[position].as_deref());
    shim.map_or(name, |shim| shim.as_ptr())
}
