//! The entry point for libFuzzer. It is a crate of its own, which `tools/fuzz` runs.

#![allow(dead_code)]

mod any_text;
mod device;

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(start: *const u8, length: usize) -> i32 {
    // SAFETY: libFuzzer passes its own buffer.
    let input = unsafe { std::slice::from_raw_parts(start, length) };
    let _ = any_text::run_any_text(&String::from_utf8_lossy(input), 3);
    0
}
