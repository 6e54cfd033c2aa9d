//! Calling a function of the library beneath, by an address that is found when we are loaded.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_client::sys;
use tightfit_protocol::libraries::Library;

pub struct Export {
    /// Ends in a NUL.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Export {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    pub fn find_in(&self, library: &Library) {
        if let Ok(name) = CStr::from_bytes_with_nul(self.name.as_bytes()) {
            self.address.store(sys::loaded_export(library.soname, name), Relaxed);
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Null where an older driver lacks it.
    #[inline]
    pub fn address(&self) -> *mut c_void {
        self.address.load(Relaxed)
    }
}

/// Calls an `Export` with the signature that `cuda.h` gives it.
#[macro_export]
macro_rules! call_driver {
    ($export:expr, ($($argument:ident: $type:ty),*)) => {{
        type Function = Option<extern "C" fn($($type),*) -> $crate::Code>;
        let address = $export.address();
        // SAFETY: the address is null or the driver's function of this name, whose signature
        // `ci/checks/cuda-headers` checks. The arguments are the program's own, or valid for the
        // call.
        let function = unsafe { std::mem::transmute::<*mut std::ffi::c_void, Function>(address) };
        match function.map(|function| function($($argument),*)) {
            Some(0) => Ok(()),
            Some(code) => Err(code),
            None => Err($crate::NOT_SUPPORTED),
        }
    }};
}

/// Makes a Rust function for each of the driver's, and `ALL`, whose addresses are to be found.
///
/// The functions after `@unsafe` follow host addresses that they are given as plain numbers. Their
/// callers promise that those are valid, as `cuda.h` asks.
#[macro_export]
macro_rules! driver_functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*
     $(@unsafe $($follows:ident($($given:ident: $kind:ty),*);)*)?) => {
        mod exports {
            $(pub static $name: $crate::Export = $crate::Export::new(concat!(stringify!($name), "\0"));)*
            $($(pub static $follows: $crate::Export = $crate::Export::new(concat!(stringify!($follows), "\0"));)*)?
        }

        pub static ALL: &[&$crate::Export] = &[$(&exports::$name,)* $($(&exports::$follows,)*)?];

        $(#[inline]
        #[allow(clippy::too_many_arguments)]
        pub fn $name($($argument: $type),*) -> $crate::Status {
            $crate::call_driver!(exports::$name, ($($argument: $type),*))
        })*

        $($(#[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $follows($($given: $kind),*) -> $crate::Status {
            $crate::call_driver!(exports::$follows, ($($given: $kind),*))
        })*)?
    };
}
