//! The library under the NVML shim when there is no GPU. It starts, has no card, and answers "not
//! supported" to nearly everything, as a real card does for a sensor that it lacks.

#![allow(non_snake_case)]

mod unsupported;

use std::ffi::{c_char, c_int, c_void};

const SUCCESS: c_int = 0;
const INVALID_ARGUMENT: c_int = 2;
const NOT_SUPPORTED: c_int = 3;
const INSUFFICIENT_SIZE: c_int = 7;

/// # Safety
/// `out` is null or has room for `capacity` values.
unsafe fn put<T: Copy>(out: *mut T, capacity: u32, values: &[T]) -> c_int {
    if out.is_null() {
        return INVALID_ARGUMENT;
    }
    if values.len() > capacity as usize {
        return INSUFFICIENT_SIZE;
    }
    // SAFETY: the caller's promise.
    unsafe { out.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    SUCCESS
}

/// Exports calls that succeed and do nothing.
macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            SUCCESS
        }
    )*};
}
succeed!(nvmlInit_v2 nvmlInitWithFlags nvmlShutdown nvmlEventSetFree);

/// Exports calls that give a fixed value.
macro_rules! give {
    ($($name:ident($type:ty) = $values:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(out: *mut $type) -> c_int {
            // SAFETY: NVML's contract: room for one value.
            unsafe { put(out, 1, $values) }
        }
    )*};
}
give! {
    // `nvidia-smi` exits if it cannot create a set of events. Nothing can be added to this one.
    nvmlEventSetCreate(*mut c_void) = &[std::ptr::dangling_mut()];
    nvmlInternalGetExportTable(*const PrivateTable) = &[&raw const PRIVATE_TABLE];
}

/// No kernel runs, so the card is idle.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetUtilizationRates(_: usize, out: *mut u32) -> c_int {
    // SAFETY: `nvmlUtilization_t` is two numbers.
    unsafe { put(out, 2, &[0, 0]) }
}

/// The undocumented table that `nvidia-smi` asks for: its size in bytes, and then functions.
#[repr(C)]
struct PrivateTable(usize, [extern "C" fn() -> c_int; 511]);

static PRIVATE_TABLE: PrivateTable = PrivateTable(size_of::<PrivateTable>(), [not_supported; _]);

extern "C" fn not_supported() -> c_int {
    NOT_SUPPORTED
}

/// The codes that this library and the shim return, in the real library's words.
#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(code: c_int) -> *const c_char {
    let text = match code {
        0 => c"Success",
        1 => c"Uninitialized",
        2 => c"Invalid Argument",
        3 => c"Not Supported",
        4 => c"Insufficient Permissions",
        6 => c"Not Found",
        7 => c"Insufficient Size",
        9 => c"Driver Not Loaded",
        13 => c"Function Not Found",
        25 => c"Argument version mismatch",
        _ => c"Unknown Error",
    };
    text.as_ptr()
}
