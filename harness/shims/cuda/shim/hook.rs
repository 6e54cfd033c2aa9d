//! What every hook shares: its export, its forwarding, and what happens around its body.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::sync::Arc;

use tightfit_client::{Run, guard, run};
use tightfit_cuda_abi::{
    Code, Export, NOT_SUPPORTED, OUT_OF_MEMORY, Raw, STREAM_PER_THREAD, Status, UNKNOWN,
};
use tightfit_model::{Bytes, Note};

use crate::state::{CLIENT, session};

/// Makes the exports from the list in `entry_points.rs`. Each group's text is for the docs.
macro_rules! entry_points {
    (|$call:ident| $($group:literal { $($($export:ident)|+ ($($argument:tt)*) => $body:expr;)* })*) => {
        $($(entry_points!(@each $call, [$($export)+] ($($argument)*) $body);)*)*

        pub static ALL: &[&hook::EntryPoint] = &[$($($(&$export,)+)*)*];
    };
    (@each $call:ident, [$($export:ident)+] $arguments:tt $body:expr) => {
        $(entry_points!(@one $call, $export $arguments $body);)+
    };
    (@one $call:ident, $export:ident ($($argument:ident: $type:ty),*) $body:expr) => {
        static $export: hook::EntryPoint = {
            #[unsafe(export_name = stringify!($export))]
            extern "C" fn exported($($argument: $type),*) -> Code {
                const NAME: &str = documented(stringify!($export));
                let forward = || call_driver!($export.real, ($($argument: $type),*));
                const PER_THREAD: bool = matches!(stringify!($export).as_bytes(), [.., b'_', b'p', b't', b's', b'z']);
                hook::serve(NAME, PER_THREAD, &forward, &|$call| $body)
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
pub enum Stop {
    Code(Code),
    /// The rules cannot follow the call. Mostly the driver
    /// rejects it too. If not, it may have taken memory, and the run cannot pass.
    Unaccounted,
}

pub type Hooked<T = ()> = Result<T, Stop>;

impl From<Code> for Stop {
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
    /// The driver's answer, so that it is never asked twice.
    answer: Cell<Option<Status>>,
    /// Set where a program may try the call to learn what the machine has, and a refusal tells it.
    pub is_probe: Cell<bool>,
    /// Set by a launch, so that a scenario can name it.
    pub kernel: OnceCell<Arc<str>>,
}

thread_local! {
    static PASSING_THROUGH: Cell<bool> = const { Cell::new(false) };
}

/// While on, this thread's calls go straight to the driver. NVIDIA's OpenCL runs on CUDA, and the
/// OpenCL shim has charged for it already. Returns the previous value.
#[unsafe(no_mangle)]
extern "C" fn tightfit_passthrough(on: bool) -> bool {
    PASSING_THROUGH.replace(on)
}

/// One copy serves every export, which keeps the build short.
#[inline(never)]
pub fn serve(
    name: &'static str,
    per_thread: bool,
    forward: &dyn Fn() -> Status,
    body: &dyn Fn(&Call) -> Hooked,
) -> Code {
    if PASSING_THROUGH.get() {
        return forward().err().unwrap_or(0);
    }
    guard(UNKNOWN, || {
        let call = Call {
            name,
            per_thread,
            forward,
            answer: Cell::new(None),
            is_probe: Cell::new(false),
            kernel: OnceCell::new(),
        };
        let status = match body(&call) {
            Ok(()) => Ok(()),
            Err(Stop::Code(code)) => Err(code),
            Err(Stop::Unaccounted) => call.forward_unaccounted(),
        };
        if run().is_some_and(Run::has_triggers) {
            CLIENT.after(call.site());
        }
        status.err().unwrap_or(0)
    })
}

impl Call<'_> {
    #[inline]
    pub fn site(&self) -> tightfit_client::Call<'_> {
        tightfit_client::Call { name: self.name, kernel: self.kernel.get().map(|name| &**name) }
    }

    /// The stream that a handle means in this call, spelled so that any call understands it.
    #[inline]
    pub fn stream(&self, stream: Raw) -> Raw {
        if stream == 0 && self.per_thread { STREAM_PER_THREAD } else { stream }
    }

    #[inline]
    pub fn forward(&self) -> Status {
        let status = self.answer.get().unwrap_or_else(self.forward);
        self.answer.set(Some(status));
        status
    }

    /// Forwards what the target would have granted, so that a refusal is the host's own.
    #[inline]
    pub fn forward_granted(&self, size: Bytes) -> Status {
        let status = self.forward();
        if let Err(code) = status
            && (code == OUT_OF_MEMORY || code == NOT_SUPPORTED && !self.is_probe.get())
        {
            self.note(Note::HostRefused { code, size });
        }
        status
    }

    #[cold]
    fn forward_unaccounted(&self) -> Status {
        self.forward_granted(Bytes::ZERO)?;
        self.note(Note::Unmodelled);
        Ok(())
    }

    pub fn note(&self, note: Note) {
        if let Ok(mut session) = session() {
            session.note(self.site(), note);
        }
    }
}

/// Whether the program is to see the target. Otherwise the host's driver answers.
pub fn posing() -> bool {
    run().is_some_and(|run| run.setup.enforce)
}

pub fn on_gpu() -> bool {
    run().is_some_and(|run| run.setup.place == tightfit_model::Place::Gpu)
}

pub fn unmodelled(call: &Call) -> Hooked {
    Ok(call.forward_unaccounted()?)
}
