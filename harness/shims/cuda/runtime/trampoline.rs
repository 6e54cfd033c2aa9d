//! The record behind each trampoline. `front/lib.rs` explains it, and why its layout is fixed.

use core::ffi::c_char;
use core::sync::atomic::AtomicUsize;

#[repr(C)]
pub struct Trampoline {
    /// At first, code that loads the runtime and asks it to bind this trampoline.
    pub target: AtomicUsize,
    pub name: *const c_char,
    /// Tells apart the copies of the runtime that a process was linked with.
    pub copy: usize,
    /// The CUDA version whose headers the program was compiled with.
    pub major: usize,
    /// What the runtime knows about the function. It is zero until the trampoline is bound.
    pub binding: AtomicUsize,
}
