//! An `LD_AUDIT` library that sends every search for NVIDIA's libraries to the run's shims, so
//! that an RPATH, an absolute path or a changed search path does not get round them. In a dry run
//! it also redirects each static CUDA runtime.
//!
//! It has no hook on calls, which would slow them all. See `rtld-audit(7)`.

#![deny(clippy::unwrap_used)]

mod children;
#[cfg(target_arch = "x86_64")]
mod static_runtime;

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use tightfit_client::{own_path, run, sys};
use tightfit_protocol::libraries::{self, Library};

/// The name as the program gave it, before any folder is tried.
const LA_SER_ORIG: c_uint = 1;

/// The libraries of the table that this run has, and where.
static STAGED: OnceLock<Vec<(&Library, CString)>> = OnceLock::new();

fn staged(wanted: impl Fn(&Library, &CStr) -> bool) -> Option<&'static CStr> {
    STAGED.get()?.iter().find(|(library, path)| wanted(library, path)).map(|(_, path)| &**path)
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
    STAGED.get_or_init(|| libraries::ALL.into_iter().filter_map(staged).collect());
    children::start();
    1
}

/// # Safety
/// The loader passes a C string, and the cookie of the object that asks, which is its `link_map`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: &*const Loaded,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the caller's promise.
    let (file, asker) = unsafe { (file_name(name), asker.as_ref().map(|it| file_name(it.path))) };
    let meant = staged(|library, _| {
        // WSL2's drivers are loaders, which open the real library under a name of the same kind.
        let is_its_driver = library.beneath.is_some_and(|it| Some(it.soname.as_bytes()) == asker);
        library.is_meant_by(file) && !is_its_driver
    });
    meant.filter(|_| stage == LA_SER_ORIG).map_or(name, CStr::as_ptr)
}

/// # Safety
/// As for `sys::bytes_at`.
unsafe fn file_name<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { sys::bytes_at(path) }.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// The leading fields of `link_map`.
#[repr(C)]
struct Loaded {
    bias: usize,
    path: *const c_char,
}

/// # Safety
/// The loader passes an object that it has just mapped.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &Loaded, namespace: isize, _: usize) -> c_uint {
    const LA_FLG_BINDTO: c_uint = 1;
    const LA_FLG_BINDFROM: c_uint = 2;
    // SAFETY: the caller's promise.
    let path = unsafe { sys::bytes_at(object.path) };
    #[cfg(target_arch = "x86_64")]
    static_runtime::take_over(path, object.bias);
    // The loader offers no search for a path that is given to `dlmopen`.
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    if namespace != 0
        && staged(|library, own| {
            *library == libraries::CUDA && library.is_meant_by(file) && own.to_bytes() != path
        })
        .is_some()
        && let Some(run) = run()
    {
        run.mark_incomplete();
    }
    let is_c_library = path.ends_with(b"/libc.so.6") && namespace == 0;
    if is_c_library { LA_FLG_BINDTO } else { LA_FLG_BINDFROM }
}

#[unsafe(no_mangle)]
extern "C" fn la_preinit(_: usize) {
    children::find_environment();
}

/// # Safety
/// The loader passes an `Elf64_Sym`, whose second word is its address, and its name.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_symbind64(
    symbol: &[usize; 2],
    _: c_uint,
    _: usize,
    _: usize,
    _: usize,
    name: *const c_char,
) -> usize {
    // SAFETY: the caller's promise.
    children::swap(unsafe { sys::bytes_at(name) }, symbol[1])
}
