//! A CUDA runtime for dry runs, written from NVIDIA's public headers.
//!
//! It turns each call into the driver's, and makes those calls on the CUDA shim, so that the model
//! charges a program as it would under NVIDIA's runtime. It knows no memory rule. Calls arrive
//! through trampolines, which `front/lib.rs` explains.

#![cfg(target_arch = "x86_64")]
#![allow(non_snake_case, non_upper_case_globals)]
#![deny(clippy::unwrap_used)]

/// Makes the module's `FUNCTIONS`. The first argument names the [`RuntimeCall`](call::Call). A
/// function with no result type gives a `Status`, which becomes the thread's last error.
macro_rules! functions {
    ($($($name:ident)|+ ($($arguments:tt)*) $(-> $result:ty)? $body:block)*) => {
        pub const FUNCTIONS: &[crate::call::Implementation] =
            &[$(function!([$($name)+] ($($arguments)*) $(-> $result)? $body)),*];
    };
}

macro_rules! function {
    ($names:tt ($call:ident $($arguments:tt)*) $body:block) => {
        function!($names ($call $($arguments)*) -> tightfit_cuda_abi::Code { $call.answer(|| $body) })
    };
    ([$($name:ident)+] ($call:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block) => {{
        #[allow(unused_variables, clippy::too_many_arguments)]
        extern "C" fn entry($call: crate::call::RuntimeCall, $($argument: $type),*) -> $result {
            tightfit_client::guard(Default::default(), || $body)
        }
        crate::call::Implementation {
            names: &[$(stringify!($name)),+],
            sizes: &[$(size_of::<$type>()),*],
            address: entry as *const (),
        }
    }};
}

mod array;
mod bind;
mod call;
mod code;
mod device;
mod driver;
mod errors;
mod forward;
mod launch;
#[path = "../libraries/mod.rs"]
mod libraries;
mod memory;
mod properties;
mod symbol;
mod table;
mod trampoline;
mod transfer;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        tightfit_client::guard((), || {
            for export in driver::ALL {
                export.find_in(&tightfit_protocol::libraries::CUDA);
            }
            code::prepare_for_forks();
            libraries::prepare_for_forks();
        });
    }
    on_load
};
