//! The C library's allocator, with each block hidden from LeakSanitizer.
//!
//! A shim keeps many blocks until the process ends, and some are reachable only from memory that
//! the sanitizer does not search. It would report those as the program's leaks, and fail the
//! program.

use std::alloc::{GlobalAlloc, Layout, System};

// A weak reference, which is null in a program with no sanitizer.
std::arch::global_asm!(
    ".weak __lsan_ignore_object",
    ".pushsection .data.rel.ro, \"aw\"",
    ".balign 8",
    ".globl tightfit_ignore_leak",
    ".hidden tightfit_ignore_leak",
    "tightfit_ignore_leak: .quad __lsan_ignore_object",
    ".popsection",
);

unsafe extern "C" {
    safe static tightfit_ignore_leak: Option<unsafe extern "C" fn(*const u8)>;
}

struct LeakExemptAllocator;

#[global_allocator]
static ALLOCATOR: LeakExemptAllocator = LeakExemptAllocator;

#[inline]
fn hidden(block: *mut u8) -> *mut u8 {
    if let Some(ignore) = tightfit_ignore_leak {
        // SAFETY: the sanitizer's `lsan_interface.h` takes any pointer here.
        unsafe { ignore(block) };
    }
    block
}

// SAFETY: each call is the system allocator's own.
unsafe impl GlobalAlloc for LeakExemptAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        hidden(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        hidden(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        hidden(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
