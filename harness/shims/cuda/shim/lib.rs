//! Stands in for `libcuda.so.1`. It exports only what it hooks, and depends on the real or the dry
//! driver under another name, so that everything else resolves there.

#![allow(non_snake_case, non_upper_case_globals)]
#![deny(clippy::unwrap_used)]

#[macro_use]
mod hook;

mod architecture;
mod array;
mod attributes;
mod block;
mod context;
mod device;
mod driver;
mod early_launches;
mod function;
mod graph;
mod host_usage;
mod launch;
mod launch_cache;
mod library;
mod lifetime;
mod lookup;
mod memory;
mod module;
mod objects;
mod peer;
mod pool;
mod query;
mod state;
mod uncharged;
mod version;
mod virtual_memory;

use tightfit_cuda_abi::Services;
use tightfit_protocol::libraries::CUDA_DRIVER;

/// The list is a file with nothing else in it, so that a test can make the manual's table from it.
mod entry_points {
    use std::ffi::c_void;

    use tightfit_cuda_abi::*;

    use crate::*;

    include!("entry_points.rs");
}

#[unsafe(no_mangle)]
static tightfit_services: Services = Services {
    note: |call, note| {
        tightfit_client::guard((), || {
            if let Ok(mut session) = state::session() {
                session.note(call, note);
            }
        });
    },
    image_being_loaded: module::being_loaded,
};

/// Finds the driver's functions while the loader's lock is held anyway. A hook that waited for
/// that lock could deadlock with a library that calls the driver as it loads.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        let _errno = tightfit_client::sys::KeepErrno::default();
        let hooked = entry_points::ALL.iter().map(|entry| &entry.real);
        let all = hooked.chain(driver::ALL.iter().copied());
        tightfit_client::guard((), || {
            for export in all {
                export.find_in(&CUDA_DRIVER);
            }
        });
    }
    on_load
};
