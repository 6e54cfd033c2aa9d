//! A process's events, written straight into a mapped file so that a kill loses none.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};
use std::{ptr, slice};

use tightfit_model::wire::{Sink, Wire};
use tightfit_model::{Event, ProcessId};
use tightfit_protocol::files::{EXITED, JOURNAL_HEADER_SIZE};

use crate::mapping::FileMapping;
use crate::sys;

/// A multiple of every page size.
const SMALLEST_WINDOW: usize = 64 << 10;
const LARGEST_WINDOW: usize = 4 << 20;

#[repr(C)]
struct JournalHeader {
    length: AtomicU64,
    exit: AtomicU64,
}

/// This process's header. The exit handler can run inside any call, so it must take no lock.
static HEADER: AtomicPtr<JournalHeader> = AtomicPtr::new(ptr::null_mut());

pub(crate) struct JournalWriter {
    pub process: ProcessId,
    /// Set when the disk fills. Growing the file is slow, so it is not tried again.
    is_full: bool,
    path: PathBuf,
    header: &'static JournalHeader,
    window: FileMapping,
    window_offset: usize,
    end: usize,
}

impl JournalWriter {
    /// The file stays locked exactly as long as this program image lives. The header's mapping
    /// holds the lock, so closing descriptors does not drop it, while `exec` and any death do.
    pub fn create(process: ProcessId, path: PathBuf) -> Option<Self> {
        let file = File::create_new(&path).ok()?;
        file.lock().ok()?;
        let window = FileMapping::new(&open(&path)?, 0, SMALLEST_WINDOW)?.hide_from_children();
        let locked = Box::leak(Box::new(
            FileMapping::new(&file, 0, JOURNAL_HEADER_SIZE)?.hide_from_children(),
        ));
        let header = locked.start().cast::<JournalHeader>();
        HEADER.store(header, Ordering::Release);
        static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);
        if !WATCHES_EXIT.swap(true, Ordering::Relaxed) {
            // SAFETY: a shim is never unloaded, so the handler stays.
            unsafe { sys::on_exit(record_exit, ptr::null_mut()) };
        }
        // SAFETY: the mapping is page-aligned, holds a `JournalHeader`, and is never unmapped.
        let header = unsafe { &*header };
        Some(Self {
            process,
            is_full: false,
            path,
            header,
            window,
            window_offset: 0,
            end: JOURNAL_HEADER_SIZE,
        })
    }

    /// `None` when the disk has no room for the event.
    #[inline(always)]
    pub fn append(&mut self, sequence: u64, event: &Event) -> Option<()> {
        if self.is_full {
            return None;
        }
        let used = self.end - self.window_offset;
        // SAFETY: this is the rest of the window, and only this journal writes to it.
        let room = unsafe {
            slice::from_raw_parts_mut(self.window.start().add(used), self.window.length() - used)
        };
        let mut record = RecordBuffer { room, length: 0 };
        sequence.put(&mut record);
        event.put(&mut record);
        let RecordBuffer { room, length } = record;
        if length > room.len() {
            return self.append_to_next_window(length, sequence, event);
        }
        self.end += length;
        self.header.length.store((self.end - JOURNAL_HEADER_SIZE) as u64, Ordering::Release);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn append_to_next_window(&mut self, length: usize, sequence: u64, event: &Event) -> Option<()> {
        self.is_full = self.move_window(length).is_none();
        self.append(sequence, event)
    }

    fn move_window(&mut self, needed: usize) -> Option<()> {
        let offset = self.end / SMALLEST_WINDOW * SMALLEST_WINDOW;
        let length = (2 * self.window.length()).min(LARGEST_WINDOW).max(SMALLEST_WINDOW + needed);
        self.window = FileMapping::new(&open(&self.path)?, offset, length)?.hide_from_children();
        self.window_offset = offset;
        Some(())
    }
}

/// Writes as many bytes as fit, and counts them all, so that the caller learns the room needed.
struct RecordBuffer<'a> {
    room: &'a mut [u8],
    length: usize,
}

impl Sink for RecordBuffer<'_> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        if let Some(place) = self.room.get_mut(self.length) {
            *place = byte;
        }
        self.length += 1;
    }
}

fn open(path: &Path) -> Option<File> {
    File::options().read(true).write(true).open(path).ok()
}

/// Whether the process that wrote this journal has ended. False if that cannot be told.
pub(crate) fn has_ended(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok())
}

/// A forked child does not have its parent's mappings.
pub(crate) fn forget_in_child() {
    HEADER.store(ptr::null_mut(), Ordering::Release);
}

extern "C" fn record_exit(status: c_int, _: *mut c_void) {
    // SAFETY: the pointer is null or this process's header, which is never unmapped.
    if let Some(header) = unsafe { HEADER.load(Ordering::Acquire).as_ref() } {
        header.exit.store(EXITED + u64::from(status as u8), Ordering::Release);
    }
}
