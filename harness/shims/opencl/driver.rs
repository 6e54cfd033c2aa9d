//! Calls to the real driver's entry points, as they were before we patched its table.

#![allow(dead_code, reason = "some hooks answer without the driver")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use tightfit_client::fork::Once;
use tightfit_client::{run, sys};
use tightfit_model::Place;
use tightfit_protocol::{files, libraries};

use crate::abi::{
    self, ClStatus, Data, Events, FreeCallback, Id, ImageDescription, InfoReply, Sizes,
};

pub const SLOTS: usize = 149;

pub static ORIGINAL: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

/// Calls the driver's entry, or gives `$absent` where the driver has none.
macro_rules! call_original {
    ($slot:literal, $absent:expr, ($($value:expr => $type:ty),*) -> $result:ty) => {
        match ORIGINAL[$slot].load(Ordering::Relaxed) {
            0 => $absent,
            entry => {
                let _inside = InsideDriver::enter();
                std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(entry)($($value),*)
            }
        }
    };
}

/// Wraps one of the driver's entries as a Rust function. The first word says which trailing
/// arguments the list leaves out: `query` has a `InfoReply`, `command` has `Events`, `create` has
/// an error pointer, and `map` has both of the last two.
macro_rules! real_entry {
    (status $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> ClStatus {
            abi::status(call_original!($slot, abi::INVALID_OPERATION, ($($argument => $type),*) -> i32))
        }
    };
    (query $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* reply: InfoReply) -> ClStatus {
            abi::status(call_original!($slot, abi::INVALID_OPERATION,
                ($($argument => $type,)* reply.room => usize, reply.value => Data, reply.size => *mut usize) -> i32))
        }
    };
    (command $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* events: Events) -> ClStatus {
            abi::status(call_original!($slot, abi::INVALID_OPERATION,
                ($($argument => $type,)* events.count => u32, events.wait_for => *const Id, events.made => *mut Id) -> i32))
        }
    };
    (create $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> Result<Id, i32> {
            let mut error = 0;
            let made = call_original!($slot, return Err(abi::INVALID_OPERATION), ($($argument => $type,)* &mut error => *mut i32) -> Id);
            abi::status(error).map(|()| made)
        }
    };
    (map $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* events: Events) -> Result<Id, i32> {
            let mut error = 0;
            let made = call_original!($slot, return Err(abi::INVALID_OPERATION),
                ($($argument => $type,)* events.count => u32, events.wait_for => *const Id, events.made => *mut Id, &mut error => *mut i32) -> Id);
            abi::status(error).map(|()| made)
        }
    };
    (pointer $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> Id {
            call_original!($slot, 0, ($($argument => $type),*) -> Id)
        }
    };
    (void $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) {
            call_original!($slot, (), ($($argument => $type),*) -> ())
        }
    };
}

macro_rules! entry_points {
    (
        hooked { $($slot:literal $shape:ident $name:ident($($argument:ident: $type:ty),*) $(|$last:ident|)? => $body:expr;)* }
        called { $($plain_slot:literal $plain_shape:ident $plain:ident($($plain_argument:ident: $plain_type:ty),*);)* }
    ) => {
        $(real_entry!($shape $slot $name($($argument: $type),*));)*
        $(real_entry!($plain_shape $plain_slot $plain($($plain_argument: $plain_type),*));)*
    };
}

include!("dispatch.rs");

pub unsafe fn symbol(library: Vec<u8>, name: &CStr) -> *mut c_void {
    let library = CString::new(library)
        .map_or(ptr::null_mut(), |path| sys::dlopen(path.as_ptr(), sys::RTLD_NOW));
    if library.is_null() { library } else { sys::dlsym(library, name.as_ptr()) }
}

/// NVIDIA's extension, which has no slot in the table. Other drivers make an ordinary buffer.
pub unsafe fn clCreateBufferNV(
    platform: Id,
    context: Id,
    flags: u64,
    placement: u64,
    size: usize,
    host: Data,
) -> Result<Id, i32> {
    type Create = unsafe extern "C" fn(Id, u64, u64, usize, Data, *mut i32) -> Id;
    let entry = clGetExtensionFunctionAddressForPlatform(platform, c"clCreateBufferNV".as_ptr());
    let Some(create) = transmute::<Id, Option<Create>>(entry) else {
        return clCreateBuffer(context, flags, size, host);
    };
    let (_inside, mut error) = (InsideDriver::enter(), 0);
    let made = create(context, flags, placement, size, host, &mut error);
    abi::status(error).map(|()| made)
}

type Passthrough = extern "C" fn(bool) -> bool;

/// NVIDIA's OpenCL calls into `libcuda`. While this lives, the CUDA shim lets this thread's calls
/// through uncharged.
pub struct InsideDriver(Option<(Passthrough, bool)>);

impl InsideDriver {
    pub fn enter() -> Self {
        static PASSTHROUGH: Once<Option<Passthrough>> = Once::new();
        let passthrough = PASSTHROUGH.get_or_init(|| {
            let shim = run()
                .filter(|run| run.setup.place == Place::Gpu)?
                .folder
                .join(files::LIBRARIES)
                .join(libraries::CUDA.soname);
            // SAFETY: the CUDA shim exports it with this signature.
            unsafe { transmute(symbol(shim.into_os_string().into_vec(), c"tightfit_passthrough")) }
        });
        Self(passthrough.map(|set| (set, set(true))))
    }
}

impl Drop for InsideDriver {
    fn drop(&mut self) {
        if let Some((set, before)) = self.0 {
            set(before);
        }
    }
}
