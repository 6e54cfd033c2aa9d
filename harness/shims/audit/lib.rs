//! The audit library: it makes the dynamic loader give a program our shims instead of NVIDIA's
//! libraries.
//!
//! # Why it exists
//!
//! `LD_LIBRARY_PATH` and `LD_PRELOAD` are not enough. Programs find the driver through an RPATH, by
//! an absolute path, or after changing the search path, and a program that got round the shims
//! would run with no limit. The loader consults a library named in `LD_AUDIT` about every search
//! and every load, so this is the one place that sees them all. See `rtld-audit(7)`.
//!
//! # How it works
//!
//! The harness names this library in `LD_AUDIT`, and the loader calls the `la_*` functions below.
//!
//! - `la_version` runs first. It notes which libraries of the protocol's table lie beside this one,
//!   in the run's folder.
//! - `la_objsearch` replaces the name of any of those libraries, in any version or folder, with the
//!   path of ours.
//! - `la_objopen` sees each file after it is mapped and before its code runs. In a dry run it
//!   redirects a statically linked CUDA runtime (`static_runtime`). In the C library it replaces
//!   the functions that start and wait for programs, so that children stay in the run (`children`).
//! - `la_preinit` runs just before `main`, and finds the program's environment for `children`.
//!
//! # Hazards
//!
//! - This library lives in a loader namespace of its own, with its own copy of the C library. Its
//!   `environ`, `errno` and heap are not the program's, and it must use `dlmopen` to reach the
//!   program's libraries.
//! - It runs inside the loader's lock, so it must not wait for another thread, and a panic must not
//!   leave it.
//! - It has no hook on calls (`la_pltenter`). One would slow every call in the program, and still
//!   miss those that do not go through a PLT.
//! - With any audit library, glibc reserves too little thread-local storage for some programs
//!   (`thread_storage`).
//! - The loader does not consult it about a path given to `dlmopen`. A driver loaded in that way
//!   marks the run as incomplete.
//! - A statically linked or set-user-ID program ignores `LD_AUDIT`. The supervisor looks for
//!   processes that have a driver and no shim.

#![deny(clippy::unwrap_used)]

mod children;
mod link_map;
#[cfg(target_arch = "x86_64")]
mod static_runtime;
mod thread_storage;

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use link_map::LinkMap;
use tightfit_client::{guard, own_path, run, sys};
use tightfit_protocol::libraries::{self, Library};

/// The stage of a search that has the name as the program gave it, before any folder is tried.
const LA_SER_ORIG: c_uint = 1;

/// The libraries that this run has in its folder, with their paths.
static STAGED: OnceLock<Vec<(&Library, CString)>> = OnceLock::new();

fn staged(wanted: impl Fn(&Library, &CStr) -> bool) -> Option<&'static CStr> {
    STAGED.get()?.iter().find(|(library, path)| wanted(library, path)).map(|(_, path)| &**path)
}

/// Whether the libraries that the program is linked against have all been mapped.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    let staged = |library: &'static Library| {
        let path = own_path().map(|own| own.with_file_name(library.soname))?;
        Some((
            library,
            CString::new(path.exists().then_some(path)?.into_os_string().into_vec()).ok()?,
        ))
    };
    guard((), || {
        STAGED.get_or_init(|| libraries::all().filter_map(staged).collect());
        children::start();
    });
    1
}

/// # Safety
/// The loader passes a C string, and the cookie of the object that asks, which is its `link_map`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: &Option<&LinkMap>,
    stage: c_uint,
) -> *const c_char {
    guard(name, || {
        // SAFETY: the caller's promise.
        let file = file_name(unsafe { sys::bytes_at(name) });
        let asker = asker.map(|it| file_name(it.path()));
        let meant = staged(|library, _| {
            // On WSL2 the driver is a loader that opens the real one under a similar name. Sending
            // that search to our shim would make a loop.
            let is_its_driver =
                library.beneath.is_some_and(|it| Some(it.soname.as_bytes()) == asker);
            library.is_meant_by(file) && !is_its_driver
        });
        meant.filter(|_| stage == LA_SER_ORIG).map_or(name, CStr::as_ptr)
    })
}

#[unsafe(no_mangle)]
extern "C" fn la_objopen(object: &LinkMap, namespace: isize, _: usize) -> c_uint {
    guard((), || {
        let (path, file) = (object.path(), file_name(object.path()));
        if !HAS_STARTED.load(Relaxed)
            && let Some(size) = object.static_storage()
        {
            thread_storage::make_room_for(size);
        }
        #[cfg(target_arch = "x86_64")]
        static_runtime::take_over(path, object.bias);
        if namespace == 0 && file == b"libc.so.6" {
            for &(name, swap) in children::SWAPPED {
                object.replace_export(name, swap);
            }
        }
        // The loader offers no search for a path that is given to `dlmopen`.
        let is_a_driver = |library: &Library, own: &CStr| {
            *library == libraries::CUDA && library.is_meant_by(file) && own.to_bytes() != path
        };
        if namespace != 0
            && staged(is_a_driver).is_some()
            && let Some(run) = run()
        {
            run.mark_incomplete();
        }
    });
    0
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(_: usize, state: c_uint) {
    const LA_ACT_CONSISTENT: c_uint = 0;
    HAS_STARTED.fetch_or(state == LA_ACT_CONSISTENT, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn la_preinit(_: usize) {
    guard((), children::find_environment);
}
