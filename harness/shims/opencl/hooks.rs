//! The hooks that go into the driver's table.

use std::ffi::{c_char, c_void};

use tightfit_client::{guard, sys};
use tightfit_model::Bytes;

use crate::abi::{
    self, ClStatus, Data, Events, FreeCallback, Id, ImageDescription, InfoReply, Sizes,
};
use crate::command::{MemoryUse, transfer};
use crate::dry::Area;
use crate::objects::CLIENT;
use crate::{command, context, driver as real, identity, image, kernel, memory, program, svm};

/// Entry points of extensions that take no memory, and so can be the driver's own.
const HARMLESS_FUNCTIONS: [&str; 6] =
    ["Info", "Semaphore", "Suggested", "Release", "Retain", "GLObjects"];

fn hooked<T>(name: &'static str, fallback: T, body: impl FnOnce() -> T) -> T {
    guard(fallback, || {
        let result = body();
        // A launch fires the triggers itself, because they can name its kernel.
        if !matches!(name, "clEnqueueNDRangeKernel" | "clEnqueueTask") {
            CLIENT.after(name);
        }
        result
    })
}

/// Declares a hook for the table. The body sees the arguments, and `|last|` names the `InfoReply`
/// or `Events`.
macro_rules! hook_entry {
    (status $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> ClStatus { $body }))
        }
    };
    (query $name:ident($($argument:ident: $type:ty),*) |$reply:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* room: usize, value: Data, size: *mut usize) -> i32 {
            let $reply = InfoReply { room, value, size };
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> ClStatus { $body }))
        }
    };
    (command $name:ident($($argument:ident: $type:ty),*) |$events:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* count: u32, wait_for: *const Id, made: *mut Id) -> i32 {
            let $events = Events { count, wait_for, made };
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> ClStatus { $body }))
        }
    };
    (create $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* error: *mut i32) -> Id {
            let result = hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || $body);
            abi::store(error, abi::code(result));
            result.unwrap_or(0)
        }
    };
    (map $name:ident($($argument:ident: $type:ty),*) |$events:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* count: u32, wait_for: *const Id, made: *mut Id, error: *mut i32) -> Id {
            let $events = Events { count, wait_for, made };
            let result = hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || $body);
            abi::store(error, abi::code(result));
            result.unwrap_or(0)
        }
    };
    (pointer $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) -> Id {
            hooked(stringify!($name), 0, || $body)
        }
    };
    (void $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) {
            hooked(stringify!($name), (), || $body)
        }
    };
}

macro_rules! entry_points {
    (
        hooked { $($slot:literal $shape:ident $name:ident($($argument:ident: $type:ty),*) $(|$last:ident|)? => $body:expr;)* }
        called { $($plain_slot:literal $plain_shape:ident $plain:ident($($plain_argument:ident: $plain_type:ty),*);)* }
    ) => {
        $(entry_points!(@hook $shape $name($($argument: $type),*) $($last)? => $body);)*

        /// Each hooked slot, with its hook.
        pub fn patches() -> Vec<(usize, *const c_void)> {
            vec![$(($slot, $name as *const c_void)),*]
        }
    };
    (@hook $shape:ident $name:ident $arguments:tt => $body:expr) => { hook_entry!($shape $name $arguments || $body); };
    (@hook $shape:ident $name:ident $arguments:tt $last:ident => $body:expr) => { hook_entry!($shape $name $arguments |$last| $body); };
}

include!("dispatch.rs");

hook_entry!(create clCreateBufferNV(context: Id, flags: u64, placement: u64, size: usize, host: Data)
    || memory::create_placed(context, flags, placement, size, host));

/// An extension's entry point is ours, the driver's if it is harmless, or else absent.
unsafe fn extension(platform: Id, name: *const c_char) -> Id {
    match &*String::from_utf8_lossy(sys::bytes_at(name)) {
        "clCreateBufferNV" => clCreateBufferNV as *const () as Id,
        "clCreateCommandQueueWithPropertiesKHR" => {
            clCreateCommandQueueWithProperties as *const () as Id
        }
        "clCreateProgramWithILKHR" => clCreateProgramWithIL as *const () as Id,
        other
            if !other.contains("CommandBuffer")
                && HARMLESS_FUNCTIONS.iter().any(|part| other.contains(part)) =>
        {
            real::clGetExtensionFunctionAddressForPlatform(platform, name)
        }
        _ => 0,
    }
}
