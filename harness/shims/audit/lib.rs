//! An `LD_AUDIT` library that sends every search for NVIDIA's libraries to the run's shims, so
//! that an RPATH, an absolute path or a changed search path does not get round them. In a dry run
//! it also redirects each static CUDA runtime.
//!
//! It has no hook on calls, which would slow them all. See `rtld-audit(7)`.

#![deny(clippy::unwrap_used)]

mod children;
mod loaded;
#[cfg(target_arch = "x86_64")]
mod static_runtime;
mod storage;

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use loaded::Loaded;
use tightfit_client::{guard, own_path, run, sys};
use tightfit_protocol::libraries::{self, Library};

/// The name as the program gave it, before any folder is tried.
const LA_SER_ORIG: c_uint = 1;

/// The libraries of the table that this run has, and where.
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
    asker: &Option<&Loaded>,
    stage: c_uint,
) -> *const c_char {
    guard(name, || {
        // SAFETY: the caller's promise.
        let file = file_name(unsafe { sys::bytes_at(name) });
        let asker = asker.map(|it| file_name(it.path()));
        let meant = staged(|library, _| {
            // WSL2's drivers are loaders, which open the real library under a name of the same kind.
            let is_its_driver =
                library.beneath.is_some_and(|it| Some(it.soname.as_bytes()) == asker);
            library.is_meant_by(file) && !is_its_driver
        });
        meant.filter(|_| stage == LA_SER_ORIG).map_or(name, CStr::as_ptr)
    })
}

#[unsafe(no_mangle)]
extern "C" fn la_objopen(object: &Loaded, namespace: isize, _: usize) -> c_uint {
    guard((), || {
        let (path, file) = (object.path(), file_name(object.path()));
        if !HAS_STARTED.load(Relaxed)
            && let Some(size) = object.static_storage()
        {
            storage::make_room_for(size);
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
