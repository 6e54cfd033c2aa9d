//! Part of a file, shared through memory. It outlives the descriptor, which programs may close.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;

use crate::sys;

pub(crate) struct FileMapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: the memory belongs to no thread, and its users say how they share it.
unsafe impl Send for FileMapping {}
// SAFETY: as above.
unsafe impl Sync for FileMapping {}

impl FileMapping {
    /// Claims the disk space first, since a store to a page that the disk cannot back is a SIGBUS.
    pub fn new(file: &File, offset: usize, length: usize) -> Option<Self> {
        let file = file.as_raw_fd();
        if sys::posix_fallocate(file, offset as i64, length as i64) != 0 {
            return None;
        }
        let protection = sys::PROT_READ | sys::PROT_WRITE;
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe {
            sys::mmap(ptr::null_mut(), length, protection, sys::MAP_SHARED, file, offset as i64)
        };
        (start != sys::MAP_FAILED).then(|| Self { start: start.cast(), length })
    }

    pub fn hide_from_children(self) -> Self {
        // SAFETY: the range is this mapping's own.
        unsafe { sys::madvise(self.start.cast(), self.length, sys::MADV_DONTFORK) };
        self
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length
    }
}

impl Drop for FileMapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own, and nothing borrows it past `self`.
        unsafe { sys::munmap(self.start.cast(), self.length) };
    }
}
