//! The OpenCL shim: a vendor driver that opens the real one and patches its dispatch table.
//!
//! Loaders call through the table that each object points to, so this catches every loader,
//! including those that ignore layers and those that a program brings along.
//!
//! # Safety
//! Each `unsafe fn` that takes an entry point's arguments may rely on what the OpenCL
//! specification requires of them, and on nothing else:
//! <https://registry.khronos.org/OpenCL/specs/3.0-unified/html/OpenCL_API.html>

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
#![deny(clippy::unwrap_used)]

mod abi;
mod command;
mod context;
mod driver;
mod dry;
mod hooks;
mod identity;
mod image;
mod kernel;
mod memory;
mod objects;
mod program;
mod svm;
mod vendor;

use std::ffi::{c_char, c_void};

use abi::{ClStatus, Id, code};
use tightfit_client::{guard, sys};

unsafe extern "C" fn platforms(room: u32, list: *mut Id, count: *mut u32) -> i32 {
    let answer = || -> ClStatus {
        let platform = vendor::start(hooks::patches).map(|vendor| vendor.platform);
        abi::reply_list(platform.as_slice(), room, list, count, abi::PLATFORM_NOT_FOUND)
    };
    code(guard(Err(abi::PLATFORM_NOT_FOUND), answer))
}

/// How a loader finds the driver's other entry points.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *const c_void {
    match sys::bytes_at(name) {
        b"clIcdGetPlatformIDsKHR" => platforms as *const c_void,
        b"clGetPlatformInfo" => hooks::clGetPlatformInfo as *const c_void,
        _ => std::ptr::null(),
    }
}

/// # Safety
/// `list` has room for `room` platforms.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(room: u32, list: *mut Id, count: *mut u32) -> i32 {
    platforms(room, list, count)
}
