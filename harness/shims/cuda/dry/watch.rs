//! Ranges of device memory of which the program's Python has a copy. A watch ends as soon as a
//! kernel is given a pointer into its range, or a copy writes there, so no stale copy is trusted.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::Address;

use crate::lock;

/// The start of each range, by its end. None overlaps another. A forked child never takes the lock,
/// since the driver does nothing for one.
static WATCHED: Mutex<BTreeMap<Address, Address>> = Mutex::new(BTreeMap::new());

/// Spares every other program the lock.
static IS_USED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How many operators this thread is inside of whose writes Python knows. Their kernels end no
    /// watch, since the unused parts of their parameters hold old pointers off the stack.
    pub static ACCOUNTED: Cell<i32> = const { Cell::new(0) };
}

pub fn start(range: Range<Address>) {
    IS_USED.store(true, Relaxed);
    end(range.clone());
    lock(&WATCHED).insert(range.end, range.start);
}

pub fn holds(range: Range<Address>) -> bool {
    lock(&WATCHED).get(&range.end) == Some(&range.start)
}

#[inline]
pub fn touch(range: Range<Address>) {
    if IS_USED.load(Relaxed) && ACCOUNTED.get() == 0 {
        end(range);
    }
}

#[inline(never)]
fn end(range: Range<Address>) {
    let mut watched = lock(&WATCHED);
    while let Some((&end, &start)) = watched.range(range.start + 1..).next()
        && start < range.end
    {
        watched.remove(&end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_touch_ends_just_the_watches_that_it_overlaps() {
        let ranges = [100..110, 110..120, 120..130, 130..140];
        ranges.iter().cloned().for_each(start);
        touch(110..121);
        assert_eq!(ranges.map(holds), [true, false, false, true]);
    }
}
