//! What every exported call does around its own answer.

use tightfit_client::{Client, Run, Session, guard, run};
use tightfit_model::{Api, Capability, Note, Query};

use crate::abi::{DRIVER_NOT_LOADED, NvmlReturn, SUCCESS, UNKNOWN};
use crate::host;

// SAFETY: this is the library's only client.
static CLIENT: Client<()> = unsafe { Client::new(Api::Nvml) };

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static tightfit_unanswered: fn(&'static str) = |name| {
    guard((), || {
        if let Some(mut session) = CLIENT.lock() {
            session.note(name, Note::Unanswered { query: name.into() });
        }
    });
};

/// Why a call has no spoofed answer.
pub enum SpoofError {
    Error(NvmlReturn),
    /// The host's library is to answer.
    Forward,
}

pub type SpoofResult<T = ()> = Result<T, SpoofError>;

impl From<NvmlReturn> for SpoofError {
    fn from(code: NvmlReturn) -> Self {
        Self::Error(code)
    }
}

/// A call in progress.
#[derive(Clone, Copy)]
pub struct NvmlCall {
    pub name: &'static str,
    pub run: &'static Run,
}

impl NvmlCall {
    pub fn session(self) -> Result<Session<()>, NvmlReturn> {
        CLIENT.lock().ok_or(UNKNOWN)
    }
}

/// Exports a body under each of its names, with a way to forward the call.
///
/// `reads` lists what a program learns from the call. `needs` is the capability without which a
/// device refuses it. The body checks that itself, and it is listed here for runs that spoof
/// nothing.
macro_rules! hooks {
    ($(
        $($name:ident)|+ ($($arguments:tt)*) $(reads $reads:tt)? $(needs $needs:ident)?
        => |$call:pat_param| $body:expr;
    )*) => {$(
        hooks!(@each [$($name)+] ($($arguments)*) [$($reads)?] [$($needs)?] $call, $body);
    )*};
    (@each [$($name:ident)+] $arguments:tt $reads:tt $needs:tt $call:pat_param, $body:expr) => {
        $(hooks!(@one $name $arguments $reads $needs $call, $body);)+
    };
    (
        @one $name:ident ($($argument:ident: $type:ty),*) [$([$($query:ident),*])?]
        [$($needs:ident)?] $call:pat_param, $body:expr
    ) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $crate::abi::NvmlReturn {
            $crate::hook::enter(
                stringify!($name),
                &[$($(tightfit_model::Query::$query),*)?],
                &[$(tightfit_model::Capability::$needs)?],
                // SAFETY: the host's function of this name takes these same arguments.
                || unsafe { forward!($name($($argument: $type),*)) },
                |$call| {
                    $body?;
                    Ok(())
                },
            )
        }
    };
}

/// Calls the host's function of this name, in an `unsafe` block that vouches for the arguments.
macro_rules! forward {
    ($name:ident($($argument:tt: $type:ty),*)) => {
        $crate::host::call(concat!(stringify!($name), "\0"), |function| {
            type Function = unsafe extern "C" fn($($type),*) -> $crate::abi::NvmlReturn;
            std::mem::transmute::<*mut std::ffi::c_void, Function>(function)($($argument),*)
        })
    };
}

pub fn enter(
    name: &'static str,
    reads: &[Query],
    needs: &[Capability],
    forward: impl Fn() -> NvmlReturn,
    spoof: impl FnOnce(NvmlCall) -> SpoofResult,
) -> NvmlReturn {
    if host::is_running() {
        return forward();
    }
    guard(UNKNOWN, || {
        let Some(run) = run() else { return DRIVER_NOT_LOADED };
        let call = NvmlCall { name, run };
        let code = match if run.setup.enforce { spoof(call) } else { Err(SpoofError::Forward) } {
            Ok(()) => SUCCESS,
            Err(SpoofError::Error(code)) => code,
            Err(SpoofError::Forward) => forward(),
        };
        if !run.setup.enforce {
            for &needed in needs {
                crate::devices::record_host_answer(call, needed, code);
            }
        }
        if code == SUCCESS
            && !reads.is_empty()
            && let Ok(mut session) = call.session()
        {
            for &query in reads {
                session.note(name, Note::Read { query });
            }
        }
        CLIENT.after(name);
        code
    })
}
