//! The ledger: how much of each device every process and neighbour of a run holds.
//!
//! # Why it exists
//!
//! The memory rules run inside each process, but a run's processes share the target's devices, so
//! whether a request fits depends on what the others hold. Asking a server would cost a round trip
//! for each allocation. The ledger is instead one small file in the run's folder, which every
//! process maps. `tightfit_protocol::ledger` has its layout.
//!
//! # How it works
//!
//! Each process has a slot, with its total on each device. The slots and the neighbours' shares
//! change only under a robust, process-shared mutex. A request is given a [`LedgerGuard`], which
//! takes the mutex only when the rules read or change a total. So a launch, or an allocation from a
//! pool's idle memory, takes no lock here.
//!
//! The ledger also orders the run's events. Each event takes a number from a shared counter and
//! goes to its process's journal. If the request touched a total, the number is taken before the
//! mutex is released. The harness merges the journals by number and applies the rules again, and so
//! meets the same totals that the program met. If it gets another answer, the run is inconclusive.
//!
//! # Hazards
//!
//! - A process can die at any moment, and cannot be relied on to empty its slot. Its journal stays
//!   locked for exactly as long as it lives (see [`JournalWriter::create`]). Before a process counts
//!   another's memory, it tests that lock. If the holder has ended, it records `Gone` and empties
//!   the slot, so a dead process's memory is free before anyone is refused.
//! - A process can die while it holds the mutex, with a total changed and the event not yet
//!   written. The next process to lock gets `EOWNERDEAD`, and empties the dead owner's slot at
//!   once.
//! - If only one thread died with the mutex, its process lives on without a slot. That process
//!   notices at its next lock, and marks the run as incomplete.
//! - Unwinding a call stack is slow, and must not hold up other processes. A request that needs one
//!   reserves its numbers and unlocks first.
//! - A forked child inherits the mapping but not the slot. It joins the run as a new process.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_model::{Bytes, DeviceIndex, Event, Ledger, ProcessId, Target};
use tightfit_protocol::files;
use tightfit_protocol::ledger::LedgerFile;

use crate::journal::{self, JournalWriter};
use crate::mapping::FileMapping;
use crate::run::Run;
use crate::sys;

pub(crate) struct SharedLedger(FileMapping);

impl SharedLedger {
    pub fn open(path: &Path, target: &Target) -> Option<Self> {
        let file = File::options().read(true).write(true).open(path).ok()?;
        let ledger = Self(FileMapping::new(&file, 0, size_of::<LedgerFile>())?);
        file.lock().ok()?;
        let shared = ledger.shared();
        if !shared.ready.load(Relaxed) {
            let mut attributes = 0;
            // SAFETY: both buffers are large enough, and the file lock keeps others out. 1 is
            // PTHREAD_PROCESS_SHARED and PTHREAD_MUTEX_ROBUST.
            unsafe {
                sys::pthread_mutexattr_init(&mut attributes);
                sys::pthread_mutexattr_setpshared(&mut attributes, 1);
                sys::pthread_mutexattr_setrobust(&mut attributes, 1);
                sys::pthread_mutex_init(shared.mutex(), &attributes);
            }
            for (held, share) in shared.neighbours.iter().zip(target.neighbours_at_start()) {
                held.store(share.0, Relaxed);
            }
            shared.ready.store(true, Relaxed);
        }
        // The mapping keeps the file open, so closing the descriptor would not release the lock.
        file.unlock().ok()?;
        Some(ledger)
    }

    #[inline]
    pub fn shared(&self) -> &LedgerFile {
        // SAFETY: the mapping is page-aligned, has this size, and is changed only through cells.
        unsafe { &*self.0.start().cast() }
    }

    pub fn mark_incomplete(&self) {
        self.shared().incomplete.store(true, Relaxed);
    }
}

/// One request's access to the ledger. It locks the mutex when first needed, and unlocks on drop.
pub(crate) struct LedgerGuard<'a> {
    run: &'static Run,
    shared: &'static LedgerFile,
    slot: Option<usize>,
    locked: bool,
    reserved: std::ops::Range<u64>,
    journal: &'a mut JournalWriter,
    pub grew_by: Bytes,
}

impl<'a> LedgerGuard<'a> {
    #[inline]
    pub fn new(run: &'static Run, slot: Option<usize>, journal: &'a mut JournalWriter) -> Self {
        Self {
            run,
            shared: run.ledger.shared(),
            slot,
            locked: false,
            reserved: 0..0,
            journal,
            grew_by: Bytes::ZERO,
        }
    }

    #[inline]
    fn lock(&mut self) {
        if self.locked {
            return;
        }
        // SAFETY: `open` initialised the mutex, and this thread does not hold it.
        match unsafe { sys::pthread_mutex_lock(self.shared.mutex()) } {
            0 => {}
            sys::EOWNERDEAD => {
                // The dead owner's last change may not be in its journal, so drop all that it held.
                if let Some(slot) = self.shared.owner.load(Relaxed).checked_sub(1) {
                    self.vacate(slot);
                }
                // SAFETY: this thread now holds the mutex.
                unsafe { sys::pthread_mutex_consistent(self.shared.mutex()) };
            }
            _ => return self.run.ledger.mark_incomplete(),
        }
        // Another process emptied our slot, as happens when one of our threads dies with the mutex.
        let occupant = |slot: usize| self.shared.slots[slot].occupant.load(Relaxed);
        if self.slot.is_some_and(|slot| occupant(slot) != self.journal.process.0 + 1) {
            self.slot = None;
            self.run.ledger.mark_incomplete();
        }
        self.shared.owner.store(self.slot.map_or(0, |slot| slot + 1), Relaxed);
        self.locked = true;
    }

    fn vacate(&mut self, slot: usize) {
        let slot = &self.shared.slots[slot];
        if let Some(process) = slot.occupant.load(Relaxed).checked_sub(1) {
            // Recorded first: if we are killed in between, the next process records it again.
            self.record(&Event::Gone { process: ProcessId(process) });
        }
        for held in &slot.held {
            held.store(0, Relaxed);
        }
        slot.occupant.store(0, Relaxed);
    }

    /// Gives the event the run's next number and writes it.
    #[inline(never)]
    pub fn record(&mut self, event: &Event) {
        self.record_inline(event);
    }

    #[inline(always)]
    pub fn record_inline(&mut self, event: &Event) {
        let sequence = self.reserved.next().unwrap_or_else(|| match self.journal.process {
            // Process 0 comes first among equal numbers in the merge, so it can skip the slow
            // increment.
            ProcessId(0) => self.shared.sequence.load(Relaxed),
            _ => self.shared.sequence.fetch_add(1, Relaxed),
        });
        if self.journal.append(sequence, event).is_none() {
            self.run.ledger.mark_incomplete();
        }
    }

    /// Reserves numbers for a site and its event, and unlocks, so that a stack can be unwound.
    pub fn reserve_and_unlock(&mut self) {
        let first = self.shared.sequence.fetch_add(2, Relaxed);
        self.reserved = first..first + 2;
        self.unlock();
    }

    #[inline]
    fn unlock(&mut self) {
        if std::mem::take(&mut self.locked) {
            self.shared.owner.store(0, Relaxed);
            // SAFETY: this thread holds the mutex; a `LedgerGuard` cannot leave its thread.
            unsafe { sys::pthread_mutex_unlock(self.shared.mutex()) };
        }
    }

    fn vacate_if_ended(&mut self, position: usize) {
        let slot = &self.shared.slots[position];
        let Some(process) = slot.occupant.load(Relaxed).checked_sub(1).map(ProcessId) else {
            return;
        };
        // A dead process's journal stays locked while anyone is reading its `/proc` files, so also
        // ask whether its pid still exists.
        let same_ids = self.slot.is_some_and(|own| {
            self.shared.slots[own].pid_namespace.load(Relaxed) == slot.pid_namespace.load(Relaxed)
        });
        if same_ids && !sys::process_exists(slot.pid.load(Relaxed))
            || journal::has_ended(&self.run.folder.join(files::journal(process)))
        {
            self.vacate(position);
        }
    }

    pub fn join(&mut self, process: ProcessId, pid: u32) -> Option<usize> {
        self.lock();
        let shared = self.shared;
        for (slot, _) in shared.slots() {
            self.vacate_if_ended(slot);
        }
        let vacant = shared.slots.iter().position(|slot| slot.occupant.load(Relaxed) == 0)?;
        shared.slots_used.fetch_max(vacant + 1, Relaxed);
        let namespace =
            fs::metadata("/proc/self/ns/pid").map_or(u64::from(process.0), |found| found.ino());
        shared.slots[vacant].pid_namespace.store(namespace, Relaxed);
        shared.slots[vacant].pid.store(pid, Relaxed);
        shared.slots[vacant].occupant.store(process.0 + 1, Relaxed);
        Some(vacant)
    }

    /// What neighbours and every living process hold.
    pub fn used(&mut self, device: DeviceIndex) -> Bytes {
        let own = self
            .slot
            .map_or(0, |slot| self.shared.slots[slot].held[device.position()].load(Relaxed));
        self.held_by_others(device) + Bytes(own)
    }

    /// The system's id of each living process that holds memory on the device, and how much.
    pub fn holders(&mut self, device: DeviceIndex) -> Vec<(u32, Bytes)> {
        self.held_by_others(device);
        let slots = self.shared.slots();
        let holders = slots.map(|(_, slot)| {
            (slot.pid.load(Relaxed), Bytes(slot.held[device.position()].load(Relaxed)))
        });
        holders.filter(|&(_, held)| held > Bytes::ZERO).collect()
    }

    pub fn neighbours(&mut self, device: DeviceIndex) -> Vec<Bytes> {
        self.lock();
        let neighbours = self.run.rules.neighbours.iter().zip(&self.shared.neighbours);
        let held = neighbours.map(|(neighbour, held)| match neighbour.device == device {
            true => Bytes(held.load(Relaxed)),
            false => Bytes::ZERO,
        });
        held.collect()
    }

    pub fn move_neighbour(&mut self, position: usize, present: bool) {
        self.lock();
        let neighbour = &self.run.rules.neighbours[position];
        self.shared.neighbours[position].store(0, Relaxed);
        if present {
            let device = &self.run.rules.devices[neighbour.device.position()];
            let share = neighbour.share(device, self.used(neighbour.device));
            self.shared.neighbours[position].store(share.0, Relaxed);
        }
    }
}

impl Ledger for LedgerGuard<'_> {
    #[inline]
    fn held_by_others(&mut self, device: DeviceIndex) -> Bytes {
        self.lock();
        let shared = self.shared;
        let neighbours = self.run.rules.neighbours.iter().zip(&shared.neighbours);
        let here = neighbours.filter(|(neighbour, _)| neighbour.device == device);
        let mut total = here.map(|(_, held)| Bytes(held.load(Relaxed))).sum();
        for (position, slot) in shared.slots() {
            let held = &slot.held[device.position()];
            if Some(position) != self.slot && held.load(Relaxed) > 0 {
                self.vacate_if_ended(position);
                total += Bytes(held.load(Relaxed));
            }
        }
        total
    }

    #[inline]
    fn publish(&mut self, device: DeviceIndex, total: Bytes) {
        self.lock();
        if let Some(slot) = self.slot {
            let held = &self.shared.slots[slot].held[device.position()];
            self.grew_by += total - Bytes(held.load(Relaxed));
            held.store(total.0, Relaxed);
        }
    }
}

impl Drop for LedgerGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.unlock();
    }
}
