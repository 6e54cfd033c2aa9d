//! What keeps our locks usable in a forked child, which has only the thread that forked.
//!
//! A lock that another thread held at that moment would stay locked for ever. Each lock has one of
//! three plans:
//!
//! - The child starts afresh, and never sees the old lock. A session's lock is like that.
//! - The child cannot reach it. The dry driver locks nothing before `cuInit`, and like a real
//!   driver it refuses every call in a child that was forked after that.
//! - The fork waits for it, through [`hold`].
//!
//! A value that is made on first use is a [`Once`], which has no lock.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Mutex, PoisonError};

use crate::sys;

type Locker = Box<dyn Fn() -> Box<dyn Any> + Send>;

static LOCKERS: Mutex<Vec<Locker>> = Mutex::new(Vec::new());

thread_local! {
    // This has no destructor, because a program may fork as it exits.
    static HELD: ManuallyDrop<RefCell<Vec<Box<dyn Any>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Makes every fork wait for the mutex. Call it as the library loads, before any thread can hold
/// the mutex. If one mutex is ever locked inside another, register the inner one first.
pub fn hold<T: Send>(mutex: &'static Mutex<T>) {
    let mut lockers = LOCKERS.lock().unwrap_or_else(PoisonError::into_inner);
    if lockers.is_empty() {
        // SAFETY: a shim is never unloaded.
        unsafe { sys::pthread_atfork(Some(lock_all), Some(unlock_all), Some(unlock_all)) };
    }
    lockers.push(Box::new(|| Box::new(mutex.lock())));
}

extern "C" fn lock_all() {
    crate::guard((), || {
        let lockers = LOCKERS.lock().unwrap_or_else(PoisonError::into_inner);
        let mut held: Vec<_> = lockers.iter().rev().map(|lock| lock()).collect();
        held.push(Box::new(lockers));
        HELD.with(|own| own.replace(held));
    });
}

extern "C" fn unlock_all() {
    crate::guard((), || drop(HELD.with(|own| own.take())));
}

/// A value that is made on first use and never freed. Threads that race each make one, and all use
/// the first that is stored. So no thread waits for another, which may not exist after a fork, or
/// may be waiting for the loader.
pub struct Once<T: Sync + 'static>(AtomicPtr<T>);

impl<T: Sync> Once<T> {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or from a box that is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| self.offer(make()))
    }

    #[cold]
    fn offer(&self, value: T) -> &'static T {
        let own = Box::into_raw(Box::new(value));
        let first = self.0.compare_exchange(ptr::null_mut(), own, AcqRel, Acquire).err();
        // SAFETY: `own` is a box that no other thread has seen unless it was stored, and what is
        // stored is never freed.
        unsafe {
            if first.is_some() {
                drop(Box::from_raw(own));
            }
            &*first.unwrap_or(own)
        }
    }
}
