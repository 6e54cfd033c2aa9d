//! Keeps what the host copies to a dry device: a little on the heap, and the rest in files.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{process, ptr, slice};

use tightfit_protocol::files;

use crate::{pages, run, sys};

/// The largest upload that goes on the heap, and how much the heap holds in all.
const SMALL: (usize, usize) = (4 << 20, 64 << 20);
/// The same pair for tiny uploads, such as counts and tables. They go on the heap even after
/// `SMALL`'s total is reached, because a file for each would be too many.
const TINY: (usize, usize) = (pages::SMALL, 128 << 20);

/// The most that files hold at one time.
const IN_FILES: usize = 2 << 30;

/// Writing is slow, so uploads above the first size are kept only up to this total, freed or not.
const LARGE: (usize, usize) = (32 << 20, 1 << 30);

static ON_HEAP: AtomicUsize = AtomicUsize::new(0);
static MAPPED: AtomicUsize = AtomicUsize::new(0);
static LARGE_SO_FAR: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn statvfs(path: *const c_char, facts: *mut [u64; 16]) -> c_int;
    fn getrlimit(resource: c_int, limits: *mut [u64; 2]) -> c_int;
}

pub enum Upload {
    Heap(Box<[u8]>),
    /// A file with no name, which lasts as long as its mapping and takes no memory until it is
    /// read.
    File {
        start: usize,
        size: usize,
    },
}

impl Upload {
    pub fn bytes(&self) -> &[u8] {
        match *self {
            Self::Heap(ref bytes) => bytes,
            // SAFETY: it is mapped until this is dropped, and nothing can write to it.
            Self::File { start, size } => unsafe { slice::from_raw_parts(start as _, size) },
        }
    }

    /// `None` if there is no room for it.
    pub fn keep(bytes: &[u8]) -> Option<Self> {
        Self::on_heap(bytes).or_else(|| Self::in_a_file(bytes))
    }

    fn on_heap(bytes: &[u8]) -> Option<Self> {
        let held = ON_HEAP.load(Relaxed) + bytes.len();
        if ![SMALL, TINY].iter().any(|&(largest, total)| bytes.len() <= largest && held <= total) {
            return None;
        }
        ON_HEAP.fetch_add(bytes.len(), Relaxed);
        Some(Self::Heap(bytes.into()))
    }

    fn in_a_file(bytes: &[u8]) -> Option<Self> {
        let (size, _errno) = (bytes.len(), sys::KeepErrno::default());
        if size <= TINY.0 || MAPPED.load(Relaxed) + size > IN_FILES || !has_room_for_a_file(size) {
            return None;
        }
        // An address on this thread's stack makes the file's name unique among threads.
        let unique = ptr::from_ref(&size).addr();
        let path = run()?.folder.join(files::upload(process::id(), unique));
        let mut file = File::create_new(&path).ok()?;
        fs::remove_file(path).and_then(|()| file.write_all(bytes)).ok()?;
        // SAFETY: the system picks the address, so nothing is replaced.
        let start = unsafe {
            sys::mmap(ptr::null_mut(), size, sys::PROT_READ, sys::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if start == sys::MAP_FAILED {
            return None;
        }
        MAPPED.fetch_add(size, Relaxed);
        Some(Self::File { start: start as usize, size })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        match *self {
            Self::Heap(ref bytes) => _ = ON_HEAP.fetch_sub(bytes.len(), Relaxed),
            Self::File { start, size } => {
                // SAFETY: `in_a_file` mapped it, and nothing refers to it now.
                unsafe { sys::munmap(start as *mut c_void, size) };
                MAPPED.fetch_sub(size, Relaxed);
            }
        }
    }
}

/// Whether a file of this size may be made. It must leave most of the disk for the journals, and
/// stay under `RLIMIT_FSIZE`, past which the process would get a signal.
pub fn has_room_for_a_file(size: usize) -> bool {
    const RLIMIT_FSIZE: c_int = 1;
    let folder = run().and_then(|run| CString::new(run.folder.as_os_str().as_bytes()).ok());
    let (mut facts, mut limits) = ([0; _], [0; _]);
    // SAFETY: the path ends in a NUL, and the arrays are as large as the structs.
    unsafe {
        statvfs(folder.unwrap_or_default().as_ptr(), &mut facts);
        getrlimit(RLIMIT_FSIZE, &mut limits);
    }
    let [_, block, _, _, available, ..] = facts;
    size as u64 <= limits[0].min(available.saturating_mul(block) / 4)
}

/// Whether an upload of this size may be read at all. If so, a large one counts towards `LARGE`.
pub fn may_look_at(size: usize) -> bool {
    let add = |total| Some(total + size).filter(|&total| total <= LARGE.1);
    size <= LARGE.0 || LARGE_SO_FAR.fetch_update(Relaxed, Relaxed, add).is_ok()
}

/// The word that the bytes repeat, if they do. Such an upload need not be kept.
pub fn repeated_word(bytes: &[u8]) -> Option<[u8; 4]> {
    let (&word, rest) = bytes.split_first_chunk()?;
    (*rest == bytes[..rest.len()]).then_some(word)
}
