//! Ranges of device memory of which our Python code keeps a copy on the host. A watch ends as soon
//! as a kernel gets a pointer into its range, or a copy writes there, so no stale copy is trusted.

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

/// Whether any watch has been started. It saves other programs the lock.
static IS_USED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Above zero while this thread is inside an operator whose writes Python tracks. Its kernels
    /// end no watch, because the unused parts of their parameters can hold stale pointers from the
    /// stack.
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
        for range in ranges.clone() {
            start(range);
        }
        touch(110..121);
        assert_eq!(ranges.map(holds), [true, false, false, true]);
    }
}
