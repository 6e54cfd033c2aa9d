//! What a trampoline does at its first call. See `front/lib.rs`.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};

use super::trampoline::Trampoline;

pub const RTLD_NOW: c_int = 2;

/// The program's own namespace, which is not that of an audit library.
const LM_ID_BASE: c_long = 0;

unsafe extern "C" {
    fn dlmopen(namespace: c_long, file: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn write(file: c_int, bytes: *const u8, length: usize) -> isize;
    fn _exit(status: c_int) -> !;
}

/// Calls the parent module's `open` with the trampoline, and then makes the program's call again.
#[unsafe(naked)]
pub extern "C" fn first_call() {
    core::arch::naked_asm!(
        "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9", "push r11",
        "mov rdi, r11",
        "call {open}@PLT",
        "pop r11", "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi",
        "movq xmm0, r11",
        "jmp [r11]",
        open = sym super::open,
    )
}

/// Loads the runtime from `file` and has it bind the trampoline. False if there is no such file.
pub fn bind(trampoline: &Trampoline, file: &CStr) -> bool {
    // SAFETY: both names end in a NUL, and the runtime's export has this signature.
    unsafe {
        let runtime = dlmopen(LM_ID_BASE, file.as_ptr(), RTLD_NOW);
        if runtime.is_null() {
            return false;
        }
        let bind = dlsym(runtime, c"tightfit_runtime_bind".as_ptr());
        let bind = core::mem::transmute::<*mut c_void, Option<extern "C" fn(&Trampoline)>>(bind);
        bind.map(|bind| bind(trampoline)).is_some()
    }
}

/// Ends the program as the loader does when a library is missing.
pub fn give_up(message: &str) -> ! {
    // SAFETY: the length is the message's.
    unsafe {
        write(2, message.as_ptr(), message.len());
        _exit(127)
    }
}
