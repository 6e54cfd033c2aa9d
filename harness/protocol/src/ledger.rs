//! The layout of the ledger's file. `shims/client/src/ledger.rs` explains the ledger.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use tightfit_model::MAX_DEVICES;

use crate::files::MAX_PARTIES;

/// The most processes that can use a run's devices at one time.
const SLOTS: usize = 512;

/// The most kernels whose launches are counted separately.
const KERNELS: usize = 4096;

#[repr(C)]
pub struct LedgerSlot {
    /// The process's number plus one; zero in a vacant slot.
    pub occupant: AtomicU32,
    pub pid: AtomicU32,
    pub pid_namespace: AtomicU64,
    pub held: [AtomicU64; MAX_DEVICES],
}

/// The file starts as zeros. Counters are plain atomics; the rest changes only under the mutex.
#[repr(C)]
pub struct LedgerFile {
    pub incomplete: AtomicBool,
    pub refused: AtomicBool,
    pub escaped: AtomicBool,
    pub ready: AtomicBool,
    /// A process has read unknown bytes. It sets this flag before it gets them.
    pub read_unknown: AtomicBool,
    /// A process has read a device's total or free memory.
    pub read_the_size: AtomicBool,
    pub processes: AtomicU32,
    pub journals: AtomicU32,
    pub sequence: AtomicU64,
    pub fault_matches: AtomicU64,
    launches_before_refusal: AtomicU64,
    /// Calls that matched each neighbour's arrival and its departure.
    pub neighbour_matches: [[AtomicU64; 2]; MAX_PARTIES],
    pub pause_matches: [AtomicU64; MAX_PARTIES],
    mutex: [AtomicU64; 8],
    /// The slot of the process that holds the mutex, plus one.
    pub owner: AtomicUsize,
    pub neighbours: [AtomicU64; MAX_PARTIES],
    pub slots_used: AtomicUsize,
    pub slots: [LedgerSlot; SLOTS],
    /// A hash table of each kernel's [`kernel_key`] and its launches. A journal has only the first.
    launches: [[AtomicU64; 2]; KERNELS],
}

/// The hash of a kernel's or a library call's name. Traces store it, so it must never change.
pub fn kernel_key(name: &str) -> u64 {
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    // Zero marks a vacant entry, and a reader of JSON may keep only 53 bits.
    name.bytes().fold(0xcbf2_9ce4_8422_2325, fnv) >> 11 | 1
}

impl LedgerFile {
    /// Room for a `pthread_mutex_t`.
    pub fn mutex(&self) -> *mut c_void {
        self.mutex.as_ptr().cast_mut().cast()
    }

    /// The run's count of launches of a kernel or a library call. If the table is full, new kernels
    /// share another's count.
    pub fn launches_of(&self, name: &str) -> &AtomicU64 {
        let key = kernel_key(name);
        let (before, after) = self.launches.split_at((key >> 1) as usize % KERNELS);
        let entry = after.iter().chain(before).find(|[own, _]| {
            own.compare_exchange(0, key, Relaxed, Relaxed).err().is_none_or(|other| other == key)
        });
        &entry.unwrap_or(&after[0])[1]
    }

    pub fn mark_refusal(&self) {
        if !self.refused.swap(true, Relaxed) {
            let launches = self.launches.iter().map(|[_, count]| count.load(Relaxed)).sum();
            self.launches_before_refusal.store(launches, Relaxed);
        }
    }

    /// The slots that have ever been occupied, with their positions.
    pub fn slots(&self) -> impl Iterator<Item = (usize, &LedgerSlot)> {
        self.slots.iter().take(self.slots_used.load(Relaxed)).enumerate()
    }
}

/// What the harness reads from the ledger when a run has ended.
#[derive(Default)]
pub struct Summary {
    /// A shim could not record something.
    pub incomplete: bool,
    pub refused: bool,
    /// A program was started as a user who cannot open the run's folder.
    pub escaped: bool,
    /// How many journals the shims made.
    pub journals: usize,
    pub read_unknown: bool,
    pub read_the_size: bool,
    /// The launches of each kernel, by its [`kernel_key`].
    pub launches: BTreeMap<u64, u64>,
    pub launches_before_refusal: u64,
}

impl Summary {
    /// `None` for a file that the program has cut short.
    pub fn read(ledger: &[u8]) -> Option<Self> {
        let journals = ledger.get(offset_of!(LedgerFile, journals)..)?.first_chunk()?;
        let (words, _) = ledger.get(offset_of!(LedgerFile, launches)..)?.as_chunks();
        let launches = words.as_chunks().0.iter().map(|entry| entry.map(u64::from_ne_bytes).into());
        let before = ledger[offset_of!(LedgerFile, launches_before_refusal)..].first_chunk()?;
        Some(Self {
            launches_before_refusal: u64::from_ne_bytes(*before),
            read_unknown: ledger[offset_of!(LedgerFile, read_unknown)] != 0,
            read_the_size: ledger[offset_of!(LedgerFile, read_the_size)] != 0,
            launches: launches.filter(|&(_, count)| count > 0).collect(),
            incomplete: ledger[offset_of!(LedgerFile, incomplete)] != 0,
            refused: ledger[offset_of!(LedgerFile, refused)] != 0,
            escaped: ledger[offset_of!(LedgerFile, escaped)] != 0,
            journals: u32::from_ne_bytes(*journals) as usize,
        })
    }
}
