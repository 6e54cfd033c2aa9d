//! What every hook shares: its export, its forwarding, and what happens around its body.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_client::{Run, guard, run};
use tightfit_cuda_abi::{
    Code, Export, NO_BINARY_FOR_GPU, NOT_SUPPORTED, OUT_OF_MEMORY, Raw, STREAM_PER_THREAD, Status,
    UNKNOWN, UNSUPPORTED_PTX_VERSION, ask,
};
use tightfit_model::{Bytes, Note};

use crate::driver;
use crate::state::{CLIENT, session};

/// Makes the exports from the list in `entry_points.rs`. Each group's text is for the docs.
///
/// `unless` gives a fast path. If its test is true, the call goes straight to the driver, and the
/// body runs only if the driver fails. The test's argument is true in a `_ptsz` export, where
/// stream 0 means the calling thread's own default stream.
macro_rules! entry_points {
    (|$call:ident| $($group:literal {
        $($($export:ident)|+ ($($argument:tt)*) => $body:expr $(, unless $unless:expr)?;)*
    })*) => {
        $($(entry_points!(@each $call, [$($export)+] ($($argument)*) [$($unless)?] $body);)*)*

        pub static ALL: &[&hook::EntryPoint] = &[$($($(&$export,)+)*)*];
    };
    (@each $call:ident, [$($export:ident)+] $arguments:tt $unless:tt $body:expr) => {
        $(entry_points!(@one $call, $export $arguments $unless $body);)+
    };
    (@one $call:ident, $export:ident ($($argument:ident: $type:ty),*) [$($unless:expr)?] $body:expr) => {
        static $export: hook::EntryPoint = {
            const NAME: &str = documented(stringify!($export));
            const PER_THREAD: bool = matches!(stringify!($export).as_bytes(), [.., b'_', b'p', b't', b's', b'z']);

            #[unsafe(export_name = stringify!($export))]
            extern "C" fn exported($($argument: $type),*) -> Code {
                let mut failed = None;
                if false $(|| tightfit_client::guard(false, || ($unless)(PER_THREAD)))? {
                    let Err(code) = call_driver!($export.real, ($($argument: $type),*)) else { return 0 };
                    failed = Some(code);
                }
                hooked($($argument,)* failed)
            }

            #[inline(never)]
            #[allow(clippy::too_many_arguments)]
            fn hooked($($argument: $type,)* failed: Option<Code>) -> Code {
                let forward = || failed.map_or_else(|| call_driver!($export.real, ($($argument: $type),*)), Err);
                if const { hook::is_frequent(NAME) } {
                    hook::serve_inline(NAME, PER_THREAD, &forward, |$call| $body)
                } else {
                    hook::serve(NAME, PER_THREAD, &forward, &|$call| $body)
                }
            }

            hook::EntryPoint {
                real: Export::new(concat!(stringify!($export), "\0")),
                hook: exported as *const c_void,
            }
        };
    };
}

pub struct EntryPoint {
    pub real: Export,
    pub hook: *const c_void,
}

// SAFETY: the pointer is a function's address.
unsafe impl Sync for EntryPoint {}

/// Why a hook ended early.
pub enum HookError {
    Code(Code),
    /// The rules cannot account for the call. Usually the driver rejects it too. If the driver
    /// accepts it, it may have taken memory, so the run cannot pass.
    Unaccounted,
}

pub type HookResult<T = ()> = Result<T, HookError>;

impl From<Code> for HookError {
    #[inline]
    fn from(code: Code) -> Self {
        Self::Code(code)
    }
}

/// The program's call.
pub struct Call<'a> {
    pub name: &'static str,
    per_thread: bool,
    forward: &'a dyn Fn() -> Status,
    /// The driver's answer, which is kept so that the call is never forwarded twice.
    answer: Cell<Option<Status>>,
    /// Set if programs make this call to test for a feature. "Not supported" is then a normal
    /// answer.
    pub is_feature_test: Cell<bool>,
    /// Set by a launch, so that a scenario can name it.
    pub kernel: OnceCell<Arc<str>>,
}

thread_local! {
    static PASSING_THROUGH: Cell<bool> = const { Cell::new(false) };
}

/// Saves most programs the look-up in thread-local storage, which costs a function call.
static HAS_PASSED_THROUGH: AtomicBool = AtomicBool::new(false);

#[cold]
#[inline(never)]
fn is_passing_through() -> bool {
    PASSING_THROUGH.get() || is_called_by_the_opencl_driver()
}

/// The OpenCL driver also calls CUDA from its own threads, and from entry points that we do not
/// hook.
fn is_called_by_the_opencl_driver() -> bool {
    let driver = run().and_then(|run| run.setup.opencl_driver.as_deref());
    driver.is_some_and(|path| path.rsplit('/').next() == Some(&tightfit_client::calling_file()))
}

/// While on, this thread's calls go straight to the driver. NVIDIA's OpenCL runs on CUDA, and the
/// OpenCL shim has charged for it already. Returns the previous value.
#[unsafe(no_mangle)]
extern "C" fn tightfit_passthrough(on: bool) -> bool {
    HAS_PASSED_THROUGH.store(true, Relaxed);
    PASSING_THROUGH.replace(on)
}

/// The calls that are both very frequent and have no fast path. Their hooks are inlined.
pub const fn is_frequent(name: &str) -> bool {
    matches!(name.as_bytes(), b"cuMemAlloc" | b"cuMemFree" | b"cuMemAllocAsync" | b"cuMemFreeAsync")
}

/// All other exports share this one copy of `serve_inline`, which keeps the build short.
#[inline(never)]
pub fn serve(
    name: &'static str,
    per_thread: bool,
    forward: &dyn Fn() -> Status,
    body: &dyn Fn(&Call) -> HookResult,
) -> Code {
    serve_inline(name, per_thread, forward, body)
}

#[inline(always)]
pub fn serve_inline(
    name: &'static str,
    per_thread: bool,
    forward: &dyn Fn() -> Status,
    body: impl Fn(&Call) -> HookResult,
) -> Code {
    guard(UNKNOWN, || {
        if HAS_PASSED_THROUGH.load(Relaxed) && is_passing_through() {
            return forward().err().unwrap_or(0);
        }
        let call = Call {
            name,
            per_thread,
            forward,
            answer: Cell::new(None),
            is_feature_test: Cell::new(false),
            kernel: OnceCell::new(),
        };
        let status = match body(&call) {
            Ok(()) => Ok(()),
            Err(HookError::Code(code)) => Err(code),
            Err(HookError::Unaccounted) => call.forward_unaccounted(),
        };
        if run().is_some_and(Run::has_triggers) {
            CLIENT.after(call.site());
        }
        status.err().unwrap_or(0)
    })
}

impl Call<'_> {
    #[inline]
    pub fn site(&self) -> tightfit_client::ApiCall<'_> {
        tightfit_client::ApiCall { name: self.name, kernel: self.kernel.get().map(|name| &**name) }
    }

    /// Resolves stream 0, so that the handle means the same stream in any call.
    #[inline]
    pub fn stream(&self, stream: Raw) -> Raw {
        stream_meant(stream, self.per_thread)
    }

    #[inline(always)]
    pub fn forward(&self) -> Status {
        let status = self.answer.get().unwrap_or_else(self.forward);
        self.answer.set(Some(status));
        status
    }

    /// Forwards a call that the target would have granted. If the host refuses it, that is
    /// recorded.
    #[inline(always)]
    pub fn forward_granted(&self, size: Bytes) -> Status {
        let status = self.forward();
        if let Err(code) = status {
            self.note_host_refusal(code, size);
        }
        status
    }

    #[cold]
    fn note_host_refusal(&self, code: Code, size: Bytes) {
        match code {
            NOT_SUPPORTED if self.is_feature_test.get() => {}
            OUT_OF_MEMORY | NOT_SUPPORTED => self.note(Note::HostRefused { code, size }),
            NO_BINARY_FOR_GPU | UNSUPPORTED_PTX_VERSION if on_gpu() && is_spoofing() => {
                if let Ok(host) =
                    driver::host_architecture(ask(driver::cuCtxGetDevice).unwrap_or(0))
                {
                    self.note(Note::HostLacksCode { host });
                }
            }
            _ => {}
        }
    }

    #[cold]
    fn forward_unaccounted(&self) -> Status {
        self.forward_granted(Bytes::ZERO)?;
        self.note(Note::Unmodelled);
        Ok(())
    }

    #[inline(never)]
    pub fn note(&self, note: Note) {
        if let Ok(mut session) = session() {
            session.note(self.site(), note);
        }
    }
}

#[inline]
pub fn stream_meant(stream: Raw, per_thread: bool) -> Raw {
    if stream == 0 && per_thread { STREAM_PER_THREAD } else { stream }
}

/// Whether the program is to see the target. If not, the host's driver answers everything.
pub fn is_spoofing() -> bool {
    run().is_some_and(|run| run.setup.enforce)
}

pub fn on_gpu() -> bool {
    run().is_some_and(|run| run.setup.place == tightfit_model::Place::Gpu)
}

pub fn unmodelled(call: &Call) -> HookResult {
    Ok(call.forward_unaccounted()?)
}
