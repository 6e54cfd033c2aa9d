//! The library beneath this one.

use std::cell::Cell;
use std::ffi::{CStr, c_void};

use tightfit_client::sys;
use tightfit_protocol::libraries::NVML_DRIVER;

use crate::abi::{FUNCTION_NOT_FOUND, NvmlReturn};

thread_local! {
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside the host's library. That library calls its own exports by name,
/// so those calls arrive here too, and they must get the host's answers.
pub fn is_running() -> bool {
    RUNNING.get()
}

/// Gives `invoke` the address of the host's function. `name` ends in a NUL.
pub fn call(name: &str, invoke: impl FnOnce(*mut c_void) -> NvmlReturn) -> NvmlReturn {
    let Some(function) = find(name) else { return FUNCTION_NOT_FOUND };
    let outer = RUNNING.replace(true);
    let code = invoke(function);
    RUNNING.set(outer);
    code
}

fn find(name: &str) -> Option<*mut c_void> {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
    Some(sys::loaded_export(NVML_DRIVER.soname, name)).filter(|function| !function.is_null())
}
