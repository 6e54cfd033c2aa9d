//! One call from the program, and the last error of each thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::Acquire;

use tightfit_client::guard;
use tightfit_cuda_abi::{
    Code, NOT_READY, NOT_SUPPORTED, Raw, STREAM_PER_THREAD, Status, UNKNOWN, note,
};
use tightfit_model::Note;

use crate::trampoline::Trampoline;

/// A function that is written here, because the driver has none that takes the same arguments.
pub struct Implementation {
    pub names: &'static [&'static str],
    /// The sizes of the arguments, which tell apart the versions that one name has had.
    pub sizes: &'static [usize],
    pub address: *const (),
}

/// What is known of the function behind a trampoline.
pub struct FunctionBinding {
    pub name: &'static str,
    pub per_thread: bool,
    pub equivalent: Raw,
    pub kernel_argument: Option<usize>,
    pub needs: Prerequisite,
}

/// What the runtime must start before it passes a call to the driver.
#[derive(Clone, Copy)]
pub enum Prerequisite {
    Nothing,
    Driver,
    Context,
}

/// The call in progress. It holds its trampoline's address, which arrives in `xmm0` as a float.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct RuntimeCall(f64);

thread_local! {
    /// The errors not yet fetched, for each copy of the runtime, because a library's static copy
    /// does not pass its errors to the program's. A ninth copy replaces the oldest entry.
    static LAST_ERRORS: Cell<[(usize, Code); 8]> = const { Cell::new([(0, 0); 8]) };
}

impl RuntimeCall {
    #[inline]
    fn trampoline(self) -> &'static Trampoline {
        // SAFETY: only a trampoline makes a call, and it outlives the call.
        unsafe { &*(self.0.to_bits() as *const Trampoline) }
    }

    /// # Safety
    /// `T` is what `bind` stored: a library's `Routine`, or else a [`FunctionBinding`].
    #[inline]
    pub unsafe fn bound_to<T>(self) -> &'static T {
        // SAFETY: the binding is stored before the trampoline leads here, and is never freed.
        unsafe { &*(self.trampoline().binding.load(Acquire) as *const T) }
    }

    #[inline]
    pub fn binding(self) -> &'static FunctionBinding {
        // SAFETY: a library's trampoline leads only to `libraries::answer`, which never calls this.
        unsafe { self.bound_to() }
    }

    pub fn major(self) -> usize {
        self.trampoline().major
    }

    /// Resolves stream 0, which in a `_ptsz` function means the calling thread's own default
    /// stream.
    #[inline]
    pub fn stream(self, stream: Raw) -> Raw {
        if stream == 0 && self.binding().per_thread { STREAM_PER_THREAD } else { stream }
    }

    #[inline]
    pub fn answer(self, body: impl FnOnce() -> Status) -> Code {
        let Err(code) = guard(Err(UNKNOWN), body) else { return 0 };
        if code != NOT_READY {
            self.keep_error(code);
        }
        code
    }

    pub fn last_error(self) -> Code {
        let kept = LAST_ERRORS.get().into_iter().find(|&(copy, _)| copy == self.trampoline().copy);
        kept.map_or(0, |(_, code)| code)
    }

    #[cold]
    pub fn keep_error(self, code: Code) {
        let (mut errors, copy) = (LAST_ERRORS.get(), self.trampoline().copy);
        let own = errors.iter().position(|error| error.0 == copy).unwrap_or(errors.len() - 1);
        errors[..=own].rotate_right(1);
        errors[0] = (copy, code);
        LAST_ERRORS.set(errors);
    }

    /// Refuses the call, and tells the harness why.
    #[cold]
    pub fn lacking(self) -> Code {
        let name = self.binding().name;
        note(name, Note::Lacking { function: name.to_owned() });
        NOT_SUPPORTED
    }
}
