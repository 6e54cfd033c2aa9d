//! Filling and inspecting the host's pages behind simulated memory. Unwritten pages cost nothing.

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::{process, ptr};

use tightfit_protocol::files;

use crate::sys::MAP_NORESERVE;
use crate::{run, sys, upload};

const MAP_FIXED: c_int = 0x10;
const READ_AND_WRITE: c_int = sys::PROT_READ | sys::PROT_WRITE;

/// Up to this size, writing or reading all of a range is as quick as asking the system.
pub const SMALL: usize = 64 << 10;

/// The size of the file that holds the filler.
const FILLER_SIZE: usize = 32 << 20;

unsafe extern "C" {
    fn getrusage(who: c_int, usage: *mut [u64; 18]) -> c_int;
}

pub fn size() -> usize {
    sys::getpagesize() as usize
}

/// The whole pages within a range.
pub fn within(range: Range<usize>) -> Range<usize> {
    let start = range.start.next_multiple_of(size());
    start..(range.end - range.end % size()).max(start)
}

/// Fills the bytes with a pattern. Pages that are already zero are not written, so they stay free.
pub fn fill(bytes: &mut [u8], pattern: [u8; 4]) {
    static ZEROS: [u8; 4096] = [0; _];
    if pattern == [0; 4] {
        for part in bytes.chunks_mut(ZEROS.len()) {
            if *part != ZEROS[..part.len()] {
                part.fill(0);
            }
        }
        return;
    }
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}

fn filler() -> u32 {
    run().map_or(0, |run| run.setup.filler)
}

/// Writes the run's filler.
pub fn write_filler(bytes: &mut [u8]) {
    let mut pattern = filler().to_le_bytes();
    pattern.rotate_left(bytes.as_ptr().addr() % 4);
    fill(bytes, pattern);
}

/// As [`write_filler`], for memory that we mapped. Whole pages are remapped instead of written, so
/// even a huge range takes no time or memory.
///
/// # Safety
/// The bytes are part of a private mapping of ours.
pub unsafe fn map_filler(bytes: &mut [u8]) {
    let start = bytes.as_ptr().addr();
    let pages = within(start..start + bytes.len());
    // SAFETY: the caller's promise.
    if bytes.len() > SMALL && unsafe { replace_with_filler(pages.clone()) } {
        write_filler(&mut bytes[..pages.start - start]);
        write_filler(&mut bytes[pages.end - start..]);
    } else {
        write_filler(bytes);
    }
}

unsafe fn replace_with_filler(pages: Range<usize>) -> bool {
    let _errno = sys::KeepErrno::default();
    if filler() == 0 {
        // SAFETY: the caller's promise.
        return unsafe { renew(pages) };
    }
    let Some(file) = filler_file() else { return false };
    for at in pages.clone().step_by(FILLER_SIZE) {
        let (length, flags) = (FILLER_SIZE.min(pages.end - at), MAP_FIXED | MAP_NORESERVE);
        let (at, flags) = (at as *mut c_void, flags | sys::MAP_PRIVATE);
        // SAFETY: the caller's promise.
        if unsafe { sys::mmap(at, length, READ_AND_WRITE, flags, file.as_raw_fd(), 0) } != at {
            return false;
        }
    }
    true
}

/// The file is opened for each use, because a program may close any descriptor that we keep.
fn filler_file() -> Option<File> {
    let path = run()?.folder.join(files::FILLER);
    if !path.exists() && upload::has_room_for_a_file(FILLER_SIZE) {
        let thread = format!("{}-{:?}", process::id(), std::thread::current().id());
        let (unfinished, part) = (path.with_extension(thread), filler().to_le_bytes().repeat(1024));
        let file = File::create(&unfinished).ok()?;
        for offset in (0..FILLER_SIZE as u64).step_by(part.len()) {
            file.write_all_at(&part, offset).ok()?;
        }
        fs::rename(unfinished, &path).ok()?;
    }
    File::open(path).ok()
}

/// Gives pages back to the host, and leaves zeros in their place.
///
/// # Safety
/// The pages are ours.
pub unsafe fn renew(pages: Range<usize>) -> bool {
    let _errno = sys::KeepErrno::default();
    let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    let at = pages.start as *mut c_void;
    // SAFETY: the caller's promise.
    pages.is_empty() || unsafe { sys::mmap(at, pages.len(), READ_AND_WRITE, flags, -1, 0) == at }
}

/// The process's count of page faults. If it has not risen, no remapped page has been written.
pub fn faults() -> u64 {
    let mut usage = [0; _];
    // SAFETY: `usage` has the size of `struct rusage`.
    unsafe { getrusage(0, ptr::from_mut(&mut usage)) };
    usage[8] + usage[9]
}

/// The parts of a private mapping that the program may have written.
/// <https://docs.kernel.org/admin-guide/mm/pagemap.html>
pub fn written(range: Range<usize>) -> Vec<Range<usize>> {
    const IN_MEMORY_OR_SWAPPED: u64 = 3 << 62;
    const OF_A_FILE: u64 = 1 << 61;
    let _errno = sys::KeepErrno::default();
    let map = if range.len() > SMALL { File::open("/proc/self/pagemap").ok() } else { None };
    let Some(map) = map else { return vec![range] };
    let (page, mut entries, mut parts) = (size(), [[0; 8]; 1024], Vec::<Range<_>>::new());
    let pages = range.start / page..range.end.div_ceil(page);
    for first in pages.clone().step_by(entries.len()) {
        if map.read_exact_at(entries.as_flattened_mut(), first as u64 * 8).is_err() {
            return vec![range];
        }
        for (number, entry) in (first..pages.end).zip(entries.map(u64::from_ne_bytes)) {
            if entry & IN_MEMORY_OR_SWAPPED == 0 || entry & OF_A_FILE != 0 {
                continue;
            }
            let part = range.start.max(number * page)..range.end.min((number + 1) * page);
            match parts.last_mut() {
                Some(last) if last.end == part.start => last.end = part.end,
                _ => parts.push(part),
            }
        }
    }
    parts
}
