//! The trampolines: how a program's call to the CUDA runtime, cuBLAS or another of NVIDIA's
//! libraries reaches our stand-in for it.
//!
//! # Why they exist
//!
//! A program can reach the runtime in three ways: through `libcudart.so.N`, through our
//! `libcudart_static.a`, or through NVIDIA's static runtime, which the audit library patches as it
//! loads. There are also several major versions, and each library has its own soname and hundreds
//! of exports. Trampolines let one library, `libtightfit-cuda-runtime.so`, answer them all.
//!
//! This crate is a *front*: a library with nothing but trampolines. `build.rs` compiles it once for
//! each soname and archive, from tables that are generated from NVIDIA's public headers. The audit
//! library builds the same trampolines in memory.
//!
//! # How they work
//!
//! Each exported function is three instructions and a [`Trampoline`] record. The instructions put
//! the record's address in `r11` and in `xmm0`, and jump to the record's `target`.
//!
//! 1. At first the target is `first_call`. It saves the argument registers, loads the runtime, and
//!    calls its `tightfit_runtime_bind` with the record.
//! 2. The runtime chooses the code for that name and version (`bind.rs`): a function of its own,
//!    the driver's equivalent, a library's stand-in, or a refusal that is recorded. It stores the
//!    choice in `target`.
//! 3. `first_call` restores the registers and jumps there. Later calls jump there directly.
//!
//! The code that answers declares a float as its first parameter, which is how it receives the
//! record from `xmm0` while the program's own arguments stay where they are. From the record it
//! knows the function's name, the version of CUDA, and which copy of the runtime was called.
//!
//! # Hazards
//!
//! - `xmm0` is overwritten, so no function that we answer may need a float that is passed by value.
//! - Users link the archive into their programs, so the record's layout and the name
//!   `tightfit_runtime_bind` must never change.
//! - Such a program may also run outside tightfit. The trampoline then binds to NVIDIA's shared
//!   runtime, or ends the program with a message.
//! - A front uses only the C library, so that it cannot clash with a program's own Rust code.
//! - A fork in the middle of loading the runtime would crash the child (`loading`).
//! - The instructions are x86-64's. On AArch64 no front is put in a run's folder.

#![no_std]
#![cfg(target_arch = "x86_64")]

#[path = "../first_call.rs"]
mod first_call;
mod loading;
#[path = "../trampoline.rs"]
mod trampoline;

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::Ordering::Release;

use first_call::{RTLD_NOW, dlsym};
use trampoline::Trampoline;

/// `build.rs` sets these. Cargo, which only lints this file, does not.
const MAJOR: u32 = match u32::from_str_radix(setting(option_env!("FRONT_MAJOR"), "13"), 10) {
    Ok(major) => major,
    Err(_) => panic!("FRONT_MAJOR is a number"),
};
/// The library's number in `routine`, or 0 for the runtime.
const LIBRARY: u8 = match SONAME.as_bytes() {
    [_, _, _, _, _, b'b', b'l', b'a', b's', b'.', ..] => 1,
    [_, _, _, _, _, b'b', b'l', b'a', b's', ..] => 2,
    [_, _, _, _, _, b'r', b'a', b'n', b'd', ..] => 3,
    [_, _, _, _, _, b'd', b'n', b'n', ..] => 4,
    [_, _, _, _, _, b'f', b'f', b't', ..] => 5,
    [_, _, _, _, _, b's', b'o', b'l', ..] => 6,
    _ => 0,
};
const SONAME: &str = setting(option_env!("FRONT_SONAME"), "");
const IS_ARCHIVE: bool = option_env!("FRONT_ARCHIVE").is_some();

static VENDORS_FILE: [u8; SONAME.len() + 1] = {
    let mut name = [0; SONAME.len() + 1];
    name.split_at_mut(SONAME.len()).0.copy_from_slice(SONAME.as_bytes());
    name
};

const fn setting(value: Option<&'static str>, otherwise: &'static str) -> &'static str {
    if let Some(value) = value { value } else { otherwise }
}

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
}

core::arch::global_asm!(
    r#"
    .data
    .Lcopy: .byte 0

    .set .Lcublas, 1
    .set .LcublasLt, 2
    .set .Lcurand, 3
    .set .Lcudnn, 4
    .set .Lcufft, 5
    .set .Lcusolver, 6

    .macro function name, first, last, takes, equivalent
    .if {library} == 0 && \first <= {major} && {major} <= \last
        trampoline \name
    .endif
    .endm

    .macro routine name, library, takes
    .if {library} == .L\library
        trampoline \name
    .endif
    .endm

    .macro trampoline name
        .section .rodata
        .Lname\name: .asciz "\name"
        .data
        .balign 8
        .Lrecord\name: .quad {first_call}, .Lname\name, .Lcopy, {major}, 0
        .text
        .globl \name
        .type \name, @function
        .if {is_archive}
            .hidden \name
        .endif
        \name:
        lea r11, [rip + .Lrecord\name]
        movq xmm0, r11
        jmp [r11]
        .size \name, . - \name
    .endm
    "#,
    include_str!("../generated/functions.s"),
    include_str!("../../libraries/generated.s"),
    library = const LIBRARY,
    major = const MAJOR,
    is_archive = const IS_ARCHIVE as u8,
    first_call = sym first_call::first_call,
);

/// Outside a dry run, a relinked program uses NVIDIA's shared runtime.
extern "C" fn open(trampoline: &Trampoline) {
    if loading::apart_from_forks(|| first_call::bind(trampoline, c"libtightfit-cuda-runtime.so")) {
        return;
    }
    // SAFETY: both names end in a NUL.
    let function = unsafe {
        let vendors = if IS_ARCHIVE {
            dlopen(VENDORS_FILE.as_ptr().cast(), RTLD_NOW)
        } else {
            core::ptr::null_mut()
        };
        if vendors.is_null() { vendors } else { dlsym(vendors, trampoline.name) }
    };
    if function.is_null() {
        first_call::give_up(
            "This program was linked with tightfit's libcudart_static.a. Run it dry under \
             tightfit, or put NVIDIA's libcudart.so where the loader finds it.\n",
        );
    }
    trampoline.target.store(function as usize, Release);
}
