//! The library beneath this one.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use tightfit_client::sys;

use crate::abi::{Code, FUNCTION_NOT_FOUND};

thread_local! {
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside the host's library. That library calls its own exports by name,
/// so those calls arrive here too, and they must get the host's answers.
pub fn is_running() -> bool {
    RUNNING.get()
}

/// Gives `invoke` the address of the host's function. `name` ends in a NUL.
pub fn call(name: &'static str, invoke: impl FnOnce(*mut c_void) -> Code) -> Code {
    let Some(function) = find(name) else { return FUNCTION_NOT_FOUND };
    let outer = RUNNING.replace(true);
    let code = invoke(function);
    RUNNING.set(outer);
    code
}

fn find(name: &'static str) -> Option<*mut c_void> {
    static LIBRARY: OnceLock<usize> = OnceLock::new();
    let _errno = sys::KeepErrno::default();
    // SAFETY: both names end in a NUL. The library is a dependency, so it is loaded already.
    let function = unsafe {
        let library = *LIBRARY.get_or_init(|| {
            sys::dlopen(c"libtightfit-nvml-host.so".as_ptr(), sys::RTLD_NOW | sys::RTLD_NOLOAD)
                as usize
        });
        (library != 0).then(|| sys::dlsym(library as *mut c_void, name.as_ptr().cast()))?
    };
    (!function.is_null()).then_some(function)
}
