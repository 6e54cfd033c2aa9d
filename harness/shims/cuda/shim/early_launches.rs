//! A worker thread's first launches, which tell the harness which threads do the same job.
//!
//! These launches bypass the launch cache, so that they can be noted. Later ones pay for one
//! comparison.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_client::threads;
use tightfit_cuda_abi::Raw;

const COUNT: u8 = 32;
const SLOT_BITS: u32 = 10;

/// The threads that have made all their early launches. A table is faster than thread-local
/// storage, which costs a shared library a function call.
static PAST: [AtomicUsize; 1 << SLOT_BITS] = [const { AtomicUsize::new(0) }; _];

thread_local! {
    /// How many early launches this thread has left, and the function of the last one noted.
    static LEFT: Cell<(u8, Raw)> = const { Cell::new((COUNT, 0)) };
}

#[inline(always)]
fn slot(thread: usize) -> &'static AtomicUsize {
    &PAST[thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS)]
}

#[inline(always)]
pub fn needs_no_note(function: Raw) -> bool {
    let thread = threads::current();
    slot(thread).load(Relaxed) == thread || is_past_or_repeated(function)
}

#[cold]
fn is_past_or_repeated(function: Raw) -> bool {
    match LEFT.get() {
        (0, _) => slot(threads::current()).store(threads::current(), Relaxed),
        (left, last) if last == function => LEFT.set((left - 1, last)),
        _ => return false,
    }
    true
}

/// Counts a launch that missed the launch cache, and returns whether to note it.
pub fn count(function: Raw) -> bool {
    let (left, _) = LEFT.get();
    let is_early = left > 0 && !threads::is_main();
    LEFT.set((if is_early { left - 1 } else { 0 }, function));
    is_early
}
