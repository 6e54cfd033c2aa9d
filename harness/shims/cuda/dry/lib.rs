//! A CUDA driver with no device. It hands out addresses and handles, checks them as a real driver
//! does, and skips kernels and transfers. It never runs out: the shim above it does the refusing.

#![allow(non_snake_case)]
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

mod array;
mod code;
mod context;
mod device;
mod errors;
mod graph;
mod link;
mod lookup;
mod memory;
mod skipped;
mod stream;
mod unsupported;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use tightfit_client::{Client, run, sys};
use tightfit_cuda_abi::{
    self as cuda_abi, Code, NO_DEVICE, NOT_INITIALIZED, NOT_SUPPORTED, Ptr, Raw, Status,
};
use tightfit_model::{Api, DeviceIndex, Note};

const VERSION: i32 = 13000;
const FILE_NOT_FOUND: Code = 301;
const INVALID_HANDLE: Code = 400;
const NOT_FOUND: Code = 500;

/// Set by `cuInit`.
static VISIBLE: OnceLock<Vec<DeviceIndex>> = OnceLock::new();

/// A real driver is of no use to a child that was forked after `cuInit`.
static FORKED: AtomicBool = AtomicBool::new(false);

fn nothing() -> Status {
    Ok(())
}

#[inline]
fn initialised() -> Result<&'static [DeviceIndex], Code> {
    let visible = VISIBLE.get().filter(|visible| !visible.is_empty() && !FORKED.load(Relaxed));
    visible.map(Vec::as_slice).ok_or(NOT_INITIALIZED)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn require(holds: bool, otherwise: Code) -> Status {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// A handle that nothing else has had, and that no special stream has.
fn new_handle() -> Raw {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Relaxed)
}

/// Refuses a call that only a real driver can serve, and tells the harness why.
#[cold]
fn cannot_run(call: &'static str, text: String) -> Code {
    // SAFETY: this is the library's only client.
    static CLIENT: Client<()> = unsafe { Client::new(Api::Cuda) };
    if let Some(mut session) = CLIENT.lock() {
        session.note(call, Note::CannotRun { text });
    }
    NOT_SUPPORTED
}

extern "C" fn forked() {
    FORKED.store(true, Relaxed);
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

    cuDriverGetVersion(version: Ptr<i32>) {
        version.set(VERSION)
    }

    cuGetExportTable(table: Ptr<Raw>) {
        table.offer(0);
        let text = "the program uses the CUDA runtime (cudart), which needs the private tables of \
            a real driver, so it cannot run dry. Run it on a GPU, or record it there once and \
            replay the trace";
        Err(cannot_run("cuGetExportTable", text.to_owned()))
    }
}
