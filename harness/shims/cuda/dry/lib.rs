//! A CUDA driver with no device. It hands out addresses and handles, and checks them as a real
//! driver does. It never runs out of memory: the shim above it does the refusing.
//!
//! In a dry run it keeps what is copied, skips kernels, and tracks which bytes are then unknown
//! (`unknown`). On the CPU its memory is real, and it runs the kernels (`compute`).
//!
//! Its modules import each other in no circle. From the bottom up, they hold contexts, the address
//! space, transfers, code and launches, stream work, and last the entry points.

#![allow(non_snake_case, non_upper_case_globals)]
#![deny(clippy::unwrap_used)]

/// Exports functions under all of their names. Each returns its body's status, after `$check`.
macro_rules! exports {
    (after $check:path; $($($name:ident)|+ ($($argument:tt)*) $body:block)*) => {
        $(exports!(@each $check, [$($name)+] ($($argument)*) $body);)*
    };
    (@each $check:path, [$($name:ident)+] $arguments:tt $body:block) => {
        $(exports!(@one $check, $name $arguments $body);)+
    };
    (@one $check:path, $name:ident $arguments:tt $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name $arguments -> tightfit_cuda_abi::Code {
            let call = || -> tightfit_cuda_abi::Status {
                $check()?;
                $body
            };
            tightfit_client::guard(Err(tightfit_cuda_abi::UNKNOWN), call).err().unwrap_or(0)
        }
    };
}

/// Exports a function twice. `$to_stream` turns a handle into a stream: in the first export 0 means
/// the legacy stream, and in the second (`_ptsz`) it means the calling thread's own.
macro_rules! on_either_default {
    (|$to_stream:ident| $($($legacy:ident)|+ / $($per_thread:ident)|+ ($($argument:tt)*) $body:block)*) => {
        exports! {
            after initialised;
            $($($legacy)|+ ($($argument)*) { let $to_stream = StreamId::legacy; $body }
            $($per_thread)|+ ($($argument)*) { let $to_stream = StreamId::per_thread; $body })*
        }
    };
}

/// Makes a copy from addresses that the program passed. Use it only in an export's body.
macro_rules! copy {
    ($shape:expr) => {{
        let shape = $shape;
        // SAFETY: the program passed these addresses for a copy.
        unsafe { crate::transfer::Transfer::copy(shape) }
    }};
}

mod arena;
mod array;
mod array_calls;
mod backing;
mod capture;
mod code;
mod compute;
mod contents;
mod context;
mod context_calls;
mod copies;
mod device;
mod errors;
mod executable;
mod graph;
mod heap;
mod hints;
mod ipc;
mod kernel_name;
mod launch;
mod launch_calls;
mod link;
mod lookup;
mod memory;
mod nodes;
mod occupancy;
mod peer;
mod pool;
mod python;
mod pytorch;
mod queue;
mod shared;
mod shortage;
mod signals;
mod single_thread;
mod space;
mod stream;
mod thread_order;
mod transfer;
mod unknown;
mod unsupported;
mod variables;
mod virtual_memory;
mod watch;
mod work;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tightfit_client::fork::Once;
use tightfit_client::{pages, run, sys};
use tightfit_cuda_abi::{
    self as cuda_abi, Code, INVALID_HANDLE, NO_DEVICE, NOT_FOUND, NOT_INITIALIZED, NOT_SUPPORTED,
    Ptr, Raw, Status, require,
};
use tightfit_model::{CudaVersion, DeviceIndex, Note};

const FILE_NOT_FOUND: Code = 301;
const LAUNCH_FAILED: Code = 719;

/// These libraries ask for a private table, but work without it.
const COMPILERS: [&str; 2] = ["libnvrtc", "libnvJitLink"];

/// Set by `cuInit`.
static VISIBLE: Once<Vec<DeviceIndex>> = Once::new();

/// Set in a child that was forked after `cuInit`, where a real driver refuses every call. Doing the
/// same keeps the child from any lock that one of the parent's threads may have held.
static FORKED: AtomicBool = AtomicBool::new(false);

fn nothing() -> Status {
    Ok(())
}

#[inline]
fn initialised() -> Result<&'static [DeviceIndex], Code> {
    let visible = VISIBLE.get().filter(|visible| !visible.is_empty() && !FORKED.load(Relaxed));
    visible.map(Vec::as_slice).ok_or(NOT_INITIALIZED)
}

/// Whether kernels run on the CPU.
#[inline]
fn computes() -> bool {
    run().is_some_and(|run| run.setup.computes_cuda)
}

/// Whether a dry run computes kernels of one thread. Only a control asks for that, because every
/// module's PTX must then be read.
fn computes_single_threads() -> bool {
    static IS_WANTED: Once<bool> = Once::new();
    *IS_WANTED.get_or_init(|| std::env::var_os("TIGHTFIT_SINGLE_THREAD_KERNELS").is_some())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A new handle, which differs from every earlier one and from those of the special streams.
fn new_handle() -> Raw {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Relaxed)
}

/// Refuses a call that only a real driver can serve, and tells the harness why.
#[cold]
fn lacking(call: &'static str, function: &str) -> Code {
    cuda_abi::note(call, Note::Lacking { function: function.to_owned() });
    NOT_SUPPORTED
}

/// Records that the CPU cannot compute something, which makes the run inconclusive.
fn cannot_compute(call: &'static str, what: &str, reason: impl ToString) -> Code {
    cuda_abi::note(call, Note::NotComputed { kernel: what.to_owned(), reason: reason.to_string() });
    LAUNCH_FAILED
}

extern "C" fn forked() {
    FORKED.store(VISIBLE.get().is_some(), Relaxed);
}

exports! {
    after nothing;

    cuInit(flags: u32) {
        require(flags == 0, cuda_abi::INVALID_VALUE)?;
        require(!FORKED.load(Relaxed), NOT_INITIALIZED)?;
        let target = &run().ok_or(NO_DEVICE)?.setup.target;
        let visible = VISIBLE.get_or_init(|| {
            // SAFETY: the handler only stores to an atomic, and this library is never unloaded.
            unsafe { sys::pthread_atfork(None, None, Some(forked)) };
            cuda_abi::visible(&target.devices).devices
        });
        require(!visible.is_empty(), NO_DEVICE)
    }

    cuDriverGetVersion(version: Ptr<u32>) {
        let stated = run().and_then(|run| run.setup.target.cuda_version());
        version.set(stated.unwrap_or(CudaVersion::NEWEST).number())
    }

    cuGetExportTable(table: Ptr<Raw>) {
        table.offer(0);
        let file = tightfit_client::calling_file();
        if COMPILERS.iter().any(|compiler| file.starts_with(compiler)) {
            return Err(NOT_SUPPORTED);
        }
        if !cfg!(target_arch = "x86_64") {
            return Err(lacking("cuGetExportTable", "NVIDIA's CUDA runtime or libraries on AArch64"));
        }
        cuda_abi::note("cuGetExportTable", Note::VendorRuntime { file });
        Err(NOT_SUPPORTED)
    }
}
