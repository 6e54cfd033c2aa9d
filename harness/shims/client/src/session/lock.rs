//! The process's lock. Unlike `std`'s, its guard is one word, and so stays in a register on its way
//! through a hook. Copying the larger one cost more than locking did.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use crate::sys::{self, KeepErrno};

pub(super) struct Lock<T> {
    /// A `pthread_mutex_t`. Zeros are an ordinary one.
    mutex: UnsafeCell<[u64; 8]>,
    /// The holder's, so that nothing done under the lock changes it.
    errno: UnsafeCell<MaybeUninit<KeepErrno>>,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the mutex reaches the other cells.
unsafe impl<T: Send> Sync for Lock<T> {}
// SAFETY: `errno` is empty unless the lock is held, and then it is borrowed.
unsafe impl<T: Send> Send for Lock<T> {}

/// It stays on its thread, which alone may unlock.
pub(super) struct Guard<T: 'static>(&'static Lock<T>, PhantomData<*mut T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { mutex: [0; 8].into(), errno: MaybeUninit::uninit().into(), value: value.into() }
    }

    #[inline]
    pub fn lock(&'static self) -> Guard<T> {
        // SAFETY: the mutex never moves, an ordinary one cannot fail, and we then hold it.
        unsafe {
            sys::pthread_mutex_lock(self.mutex.get().cast());
            (*self.errno.get()).write(KeepErrno::default());
        }
        Guard(self, PhantomData)
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the mutex.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the mutex.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread holds the mutex, and filled `errno` when it took it.
        unsafe {
            (*self.0.errno.get()).assume_init_drop();
            sys::pthread_mutex_unlock(self.0.mutex.get().cast());
        }
    }
}
