//! The process's lock, which is held for tens of nanoseconds at a time.
//!
//! A waiter polls with ever longer pauses, so nobody has to wake it. Unlocking is then one store,
//! and busy threads do not pass the rules' data from core to core at each call. The guard is one
//! word, so it stays in a register during a hook.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{hint, thread};

use crate::sys::KeepErrno;

/// A waiter spins for these counts, and after that sleeps between its tries.
const SPINS: [u32; 3] = [32, 128, 512];
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct ProcessLock<T> {
    is_held: AtomicBool,
    /// The holder's `errno`, which is restored on unlocking so that our work does not change it.
    errno: UnsafeCell<MaybeUninit<KeepErrno>>,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the lock reaches the cells.
unsafe impl<T: Send> Sync for ProcessLock<T> {}
// SAFETY: `errno` is empty unless the lock is held, and then it is borrowed.
unsafe impl<T: Send> Send for ProcessLock<T> {}

/// The guard cannot leave its thread, because it restores that thread's `errno`.
pub(super) struct LockGuard<T: 'static>(&'static ProcessLock<T>, PhantomData<*mut T>);

impl<T> ProcessLock<T> {
    pub fn new(value: T) -> Self {
        Self { is_held: false.into(), errno: MaybeUninit::uninit().into(), value: value.into() }
    }

    #[inline]
    pub fn lock(&'static self) -> LockGuard<T> {
        let errno = KeepErrno::default();
        if self.is_held.swap(true, Acquire) {
            wait_for(&self.is_held);
        }
        // SAFETY: we hold the lock.
        unsafe { (*self.errno.get()).write(errno) };
        LockGuard(self, PhantomData)
    }
}

#[cold]
fn wait_for(is_held: &AtomicBool) {
    let (mut spins, mut sleep) = (SPINS.into_iter(), SHORTEST_SLEEP);
    loop {
        if let Some(spins) = spins.next() {
            for _ in 0..spins {
                hint::spin_loop();
            }
        } else {
            thread::sleep(sleep);
            sleep = LONGEST_SLEEP.min(2 * sleep);
        }
        if !is_held.load(Relaxed) && !is_held.swap(true, Acquire) {
            return;
        }
    }
}

impl<T> Deref for LockGuard<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for LockGuard<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for LockGuard<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread holds the lock, and filled `errno` when it took it.
        unsafe { (*self.0.errno.get()).assume_init_drop() };
        self.0.is_held.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_however_long_the_lock_is_held() {
        let lock: &ProcessLock<u64> = Box::leak(Box::new(ProcessLock::new(0)));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for round in 0..10_000 {
                        let mut count = lock.lock();
                        let before = hint::black_box(*count);
                        if round % 2000 == 0 {
                            thread::sleep(2 * LONGEST_SLEEP);
                        }
                        *count = before + 1;
                    }
                });
            }
        });
        assert_eq!(*lock.lock(), 80_000);
    }
}
