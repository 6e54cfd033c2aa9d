//! Objects whose handles are their addresses. They are never freed, so a handle can be checked and
//! used with no lock, and a handle that we never gave out gives an error code, not a crash.

use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tightfit_client::sys;
use tightfit_cuda_abi::{Code, OUT_OF_MEMORY, Raw, require};

use crate::lock;

const ROOM: usize = 256 << 20;

pub struct Arena<T: Sync + 'static> {
    start: AtomicUsize,
    /// In bytes.
    used: AtomicUsize,
    adding: Mutex<()>,
    objects: PhantomData<&'static T>,
}

impl<T: Sync> Arena<T> {
    pub const fn new() -> Self {
        let (start, used) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self { start, used, adding: Mutex::new(()), objects: PhantomData }
    }

    pub fn add(&self, object: T) -> Result<&'static T, Code> {
        let _adding = lock(&self.adding);
        if self.start.load(Relaxed) == 0 {
            self.start.store(sys::untouched_memory(ROOM).ok_or(OUT_OF_MEMORY)?, Relaxed);
        }
        let used = self.used.load(Relaxed);
        require(used + size_of::<T>() <= ROOM, OUT_OF_MEMORY)?;
        let place = (self.start.load(Relaxed) + used) as *mut T;
        // SAFETY: the place is mapped for good and aligned, and nothing else has it yet.
        let object = unsafe {
            place.write(object);
            &*place
        };
        self.used.store(used + size_of::<T>(), Release);
        Ok(object)
    }

    #[inline]
    pub fn get(&self, handle: Raw) -> Option<&'static T> {
        let used = self.used.load(Acquire);
        let offset = handle.wrapping_sub(self.start.load(Relaxed));
        let is_ours = offset < used && offset.is_multiple_of(size_of::<T>());
        // SAFETY: `add` wrote an object there.
        is_ours.then(|| unsafe { &*(handle as *const T) })
    }
}
