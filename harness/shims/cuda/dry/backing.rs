//! The host memory behind a region that has real bytes. It starts as zeros, and a page costs
//! nothing until it is written.

use std::alloc::{self, Layout};
use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::{ptr, slice};

use tightfit_client::sys::{MAP_NORESERVE, madvise};
use tightfit_client::{pages, sys};
use tightfit_cuda_abi::{Code, OUT_OF_MEMORY, Status, require};

const MADV_DONTDUMP: c_int = 16;
const MREMAP_TO_A_FIXED_PLACE: c_int = 1 | 2;

unsafe extern "C" {

    fn mremap(old: *mut c_void, old_size: usize, size: usize, flags: c_int, ...) -> *mut c_void;
}

/// A kernel or a copy holds an `Arc` of each backing that it uses, so a free cannot unmap it.
pub struct Backing {
    pub start: usize,
    pub size: usize,
    pub source: BackingKind,
}

pub enum BackingKind {
    Heap(Layout),
    Anonymous,
    /// A file that other processes map too. The process that made it has the path, and removes it.
    File(Option<PathBuf>),
}

impl Backing {
    /// A small backing goes on the heap, because a page for each would waste too much.
    pub fn any(size: usize) -> Result<Self, Code> {
        let Some(layout) = Layout::from_size_align(size, 16).ok().filter(|_| size <= pages::SMALL)
        else {
            return Self::private(size);
        };
        // SAFETY: no region is empty.
        let start = unsafe { alloc::alloc_zeroed(layout) } as usize;
        require(start != 0, OUT_OF_MEMORY)?;
        Ok(Self { start, size, source: BackingKind::Heap(layout) })
    }

    pub fn private(size: usize) -> Result<Self, Code> {
        Self::map(size, sys::MAP_PRIVATE | sys::MAP_ANONYMOUS, -1, BackingKind::Anonymous)
    }

    /// A backing whose pages can also be mapped at other addresses, by [`Self::show`].
    pub fn shared(size: usize) -> Result<Self, Code> {
        Self::map(size, sys::MAP_SHARED | sys::MAP_ANONYMOUS, -1, BackingKind::Anonymous)
    }

    pub fn of_file(file: &File, size: usize, own_path: Option<PathBuf>) -> Result<Self, Code> {
        Self::map(size, sys::MAP_SHARED, file.as_raw_fd(), BackingKind::File(own_path))
    }

    fn is_mapped(&self) -> bool {
        !matches!(self.source, BackingKind::Heap(_))
    }

    fn map(size: usize, kind: c_int, file: c_int, source: BackingKind) -> Result<Self, Code> {
        let _errno = sys::KeepErrno::default();
        let (access, flags) = (sys::PROT_READ | sys::PROT_WRITE, kind | MAP_NORESERVE);
        // SAFETY: the system picks the address, so nothing is replaced.
        let start = unsafe { sys::mmap(ptr::null_mut(), size, access, flags, file, 0) };
        require(start != sys::MAP_FAILED, OUT_OF_MEMORY)?;
        // SAFETY: the range is ours. The advice keeps terabytes of reserved addresses out of a core
        // dump.
        unsafe { madvise(start, size, MADV_DONTDUMP) };
        Ok(Self { start: start as usize, size, source })
    }

    /// Maps the first pages of a shared backing at an offset in this one.
    pub fn show(&self, offset: usize, size: usize, shared: &Self) -> Status {
        assert!(offset + size <= self.size && size <= shared.size && self.is_mapped());
        let (from, to) = (shared.start as *mut c_void, (self.start + offset) as *mut c_void);
        let _errno = sys::KeepErrno::default();
        // SAFETY: both ranges are ours. With an old size of zero, the pages also stay where they
        // are.
        require(unsafe { mremap(from, 0, size, MREMAP_TO_A_FIXED_PLACE, to) } == to, OUT_OF_MEMORY)
    }

    /// Undoes [`Self::show`], and leaves zeros. The range stays mapped, as a kernel may still use
    /// it.
    pub fn hide(&self, offset: usize, size: usize) {
        assert!(offset + size <= self.size && self.is_mapped());
        let start = self.start + offset;
        // SAFETY: the range is ours.
        unsafe {
            pages::renew(start..start + size);
            madvise(start as *mut c_void, size, MADV_DONTDUMP);
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: the memory was allocated in the matching way, and nothing refers to it now.
        unsafe {
            match self.source {
                BackingKind::Heap(layout) => alloc::dealloc(self.start as *mut u8, layout),
                _ => _ = sys::munmap(self.start as *mut c_void, self.size),
            }
        }
        if let BackingKind::File(Some(path)) = &self.source {
            let _ = fs::remove_file(path);
        }
    }
}

/// Writes only the pages that change, so that a large copy of zeros takes no host memory.
///
/// # Safety
/// As for `ptr::copy`.
pub unsafe fn copy_on_host(from: *const u8, to: *mut u8, size: usize) {
    let overlap = from.addr().abs_diff(to.addr()) < size;
    let step = if overlap { size } else { 4096 };
    for at in (0..size).step_by(step) {
        let length = step.min(size - at);
        // SAFETY: the caller's promise.
        unsafe {
            let (from, to) = (from.add(at), to.add(at));
            if slice::from_raw_parts(from, length) != slice::from_raw_parts(to, length) {
                ptr::copy(from, to, length);
            }
        }
    }
}
