//! Every file in `scenarios/` as a trial, over the binaries of `kernels`.

use std::env;

fn main() -> std::process::ExitCode {
    // Each run has a fresh home, so PoCL would otherwise compile the same kernels for every scenario.
    if env::var_os("POCL_CACHE_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { env::set_var("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl")) };
    }
    // The provers read gigabytes of blank inputs, which takes far fewer faults in huge pages.
    // SAFETY: no other thread has started.
    unsafe { env::set_var("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1") };
    tightfit::Scenarios::new("../scenarios").main()
}
