//! What a program links with: a trampoline for each function of one major version of the CUDA
//! runtime, or of one of the libraries that we stand in for.
//!
//! It is built as `libcudart.so.N` and as `libcudart_static.a`. It uses the C library alone, so
//! that it adds nothing to a program that has a Rust library of its own.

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
        .Lgate\name: .quad {first_call}, .Lname\name, .Lcopy, {major}, 0
        .text
        .globl \name
        .type \name, @function
        .if {is_archive}
            .hidden \name
        .endif
        \name:
        lea r11, [rip + .Lgate\name]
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
