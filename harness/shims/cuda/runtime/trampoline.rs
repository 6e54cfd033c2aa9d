//! How a program's call gets to the runtime, whichever way the program was linked.
//!
//! Each function that a program can call is three instructions: put the address of its trampoline
//! in `r11` and in `xmm0`, and jump to the trampoline's target. No function of the runtime takes a
//! float, so the trampoline arrives as an extra first argument and the program's own stay where
//! they are.
//!
//! Users link our archive into their programs, so none of this may change.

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
    /// The runtime's own, and zero until it is bound.
    pub binding: AtomicUsize,
}
