//! The layout of the file in which a run's processes keep their shared totals.

use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use tightfit_model::MAX_DEVICES;

use crate::files::MAX_PARTIES;

/// The most processes that can use a run's devices at one time.
const SLOTS: usize = 512;

#[repr(C)]
pub struct Slot {
    /// The process's number plus one; zero in a vacant slot.
    pub occupant: AtomicU32,
    pub pid: AtomicU32,
    pub pid_namespace: AtomicU64,
    pub held: [AtomicU64; MAX_DEVICES],
}

/// The file starts as zeros. Counters are plain atomics; the rest changes only under the mutex.
#[repr(C)]
pub struct Shared {
    pub incomplete: AtomicBool,
    pub refused: AtomicBool,
    pub escaped: AtomicBool,
    pub ready: AtomicBool,
    pub processes: AtomicU32,
    pub journals: AtomicU32,
    pub sequence: AtomicU64,
    pub fault_matches: AtomicU64,
    /// Calls that matched each neighbour's arrival and its departure.
    pub neighbour_matches: [[AtomicU64; 2]; MAX_PARTIES],
    pub pause_matches: [AtomicU64; MAX_PARTIES],
    mutex: [AtomicU64; 8],
    /// The slot of the process that holds the mutex, plus one.
    pub owner: AtomicUsize,
    pub neighbours: [AtomicU64; MAX_PARTIES],
    pub slots_used: AtomicUsize,
    pub slots: [Slot; SLOTS],
}

impl Shared {
    /// Room for a `pthread_mutex_t`.
    pub fn mutex(&self) -> *mut c_void {
        self.mutex.as_ptr().cast_mut().cast()
    }

    /// The slots that have ever been occupied, with their positions.
    pub fn slots(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().take(self.slots_used.load(Relaxed)).enumerate()
    }
}

/// What the harness reads from the file.
pub struct Summary {
    /// A shim could not record something.
    pub incomplete: bool,
    pub refused: bool,
    /// A program was started as a user who cannot open the run's folder.
    pub escaped: bool,
    /// How many journals the shims made.
    pub journals: usize,
}

impl Summary {
    /// `None` for a file that the program has cut short.
    pub fn read(ledger: &[u8]) -> Option<Self> {
        let journals = ledger.get(offset_of!(Shared, journals)..)?.first_chunk()?;
        Some(Self {
            incomplete: ledger[offset_of!(Shared, incomplete)] != 0,
            refused: ledger[offset_of!(Shared, refused)] != 0,
            escaped: ledger[offset_of!(Shared, escaped)] != 0,
            journals: u32::from_ne_bytes(*journals) as usize,
        })
    }
}
