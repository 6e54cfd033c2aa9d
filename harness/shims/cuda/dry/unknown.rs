//! Marks as unknown whatever a skipped kernel or library call could have written: the buffers that
//! its arguments point into, and those that pointers in them lead to.
//!
//! A device buffer just forgets its contents. The host reads pinned, managed and registered memory
//! in place, with no call that we could see, so the run's filler is written there instead, and the
//! read is recorded in advance.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, slice};

use tightfit_client::sys;
use tightfit_cuda_abi::Address;

use crate::kernel_name::{self, KernelName, LastWriter};
use crate::pages;
use crate::shared::SharedBuffer;
use crate::space::{
    self, AddressSpace, BLOCK, DEVICE_START, GRANULARITY, MemoryRegion, RegionKind,
};

/// A buffer that the host reads in place is refilled at every launch only up to this size. A larger
/// one is filled at its first launch, and again when the host next waits.
const FILLED_EACH_TIME: usize = 4096;

/// How many targets each thread caches.
const CACHED_TARGETS: usize = 4096;

/// What a word points into.
struct PointerTarget {
    /// The range of pointers that have this same target.
    words: Range<Address>,
    /// The target's regions: none, one, or the physical regions behind adjoining mappings.
    regions: Vec<Address>,
}

/// The targets that this thread's launches have already made unknown. Until the address space
/// changes, a launch that reaches one of them only has to record its name as the last writer.
#[derive(Default)]
struct TargetCache {
    changes: usize,
    /// In the order of their addresses.
    targets: Vec<(Range<Address>, Option<Arc<LastWriter>>)>,
}

thread_local!(static TARGET_CACHE: RefCell<TargetCache> = RefCell::default());

/// Whether `unwaited` has any buffer, so that a wait can usually skip the lock.
static ANY_UNWAITED: AtomicBool = AtomicBool::new(false);

/// How far outside a device's region a pointer to it may lie, as with an array indexed from 1.
fn slack(start: Address) -> usize {
    if start < DEVICE_START { 0 } else { BLOCK }
}

impl AddressSpace {
    /// The region that a word points into, or to the end of.
    fn near(&self, word: Address) -> Option<(Address, &MemoryRegion)> {
        let (&start, region) = self.regions.range(..=word + slack(word)).next_back()?;
        (word <= start + region.size + slack(start)).then_some((start, region))
    }

    fn target(&self, word: Address) -> PointerTarget {
        let Some((start, region)) = self.near(word) else {
            let before = self.regions.range(..word).next_back();
            let first = before.map_or(0, |(&start, it)| start + it.size + slack(start) + 1);
            let after = self.regions.range(word..).next();
            let end = after.map_or(Address::MAX, |(&start, _)| start - slack(start));
            return PointerTarget { words: first..end, regions: Vec::new() };
        };
        if region.used_as != RegionKind::Reserved {
            let words = start - slack(start)..start + region.size + slack(start);
            return PointerTarget { words, regions: vec![start] };
        }
        let Some(run) = self.run_of_mappings(word).or_else(|| self.run_of_mappings(word - 1))
        else {
            return PointerTarget { words: word..word + 1, regions: Vec::new() };
        };
        let regions =
            self.mappings.range(run.clone()).map(|(_, &(_, physical))| physical).collect();
        PointerTarget { words: run, regions }
    }

    /// Adds an address for each buffer that an aligned word of these bytes points into.
    pub fn find_links(&self, bytes: &[u8], at: Address, links: &mut BTreeSet<Address>) {
        let aligned = bytes.get(at.wrapping_neg() % 8..).unwrap_or_default();
        let words = aligned.as_chunks().0.iter().map(|&word| Address::from_ne_bytes(word));
        let may_point = space::pointer_test();
        for word in words.filter(|&word| may_point(word)) {
            match self.near(word) {
                Some((_, region)) if region.used_as == RegionKind::Reserved => {
                    links.insert(word - word % GRANULARITY)
                }
                Some((start, _)) => links.insert(start),
                None => false,
            };
        }
    }

    /// Adds each aligned word of these bytes that points to a buffer's start, with the word's
    /// address.
    fn find_starts(&self, bytes: &[u8], at: Address, starts: &mut Vec<(Address, Address)>) {
        let skipped = at.wrapping_neg() % 8;
        let words = bytes.get(skipped..).unwrap_or_default().as_chunks().0;
        let may_point = space::pointer_test();
        for (index, &word) in words.iter().enumerate() {
            let word = Address::from_ne_bytes(word);
            if may_point(word) && self.regions.contains_key(&word) {
                starts.push((at + skipped + 8 * index, word));
            }
        }
    }

    /// Writes the filler over a buffer that the host reads in place, and keeps its pointers as
    /// links. Pointers to the start of a buffer are also left in the bytes, because the host
    /// follows and frees them.
    fn fill(&mut self, start: Address, size: usize, used_as: RegionKind) {
        // A real card pins registered pages even if the program unmaps them. Here they are gone.
        if used_as.is_registered() && !sys::is_mapped(start, size) {
            return;
        }
        let faults = (used_as.is_mapped_by_us() && size > pages::SMALL).then(pages::faults);
        let Some(buffer) = self.buffer(start) else { return };
        let (mut links, whole) = (mem::take(&mut buffer.links), start..start + size);
        // If the process has had no page fault since the last fill, the whole pages are unchanged.
        let is_intact = faults.is_some() && mem::replace(&mut buffer.faults, faults) == faults;
        let changed = if is_intact { pages::within(whole.clone()).end..whole.end } else { whole };
        let parts = match used_as.is_registered() {
            true => vec![changed.clone()],
            false => pages::written(changed.clone()),
        };
        let mut starts = Vec::new();
        for part in parts {
            // SAFETY: the region is mapped for as long as it is in the space, which is locked.
            let bytes = unsafe { slice::from_raw_parts(part.start as *const u8, part.len()) };
            self.find_links(bytes, part.start, &mut links);
            if used_as != RegionKind::ReadOnly {
                self.find_starts(bytes, part.start, &mut starts);
            }
        }
        // SAFETY: as above, and only a read-only region cannot be written.
        let bytes = || unsafe { slice::from_raw_parts_mut(changed.start as _, changed.len()) };
        match used_as {
            RegionKind::ReadOnly => {}
            RegionKind::Registered => pages::write_filler(bytes()),
            // SAFETY: we mapped it.
            _ => unsafe { pages::map_filler(bytes()) },
        }
        for (at, word) in starts {
            // SAFETY: it is an aligned word of the bytes that have just been written.
            unsafe { (at as *mut Address).write(word) };
        }
        // A page that we have just written takes the host's next write with no fault, so the count
        // of faults can be trusted only if we wrote none.
        let is_clean =
            || is_intact || pages::written(pages::within(start..start + size)).is_empty();
        let faults = faults.filter(|_| is_clean());
        if let Some(buffer) = self.buffer(start) {
            (buffer.links, buffer.faults) = (links, faults.map(|_| pages::faults()));
        }
    }

    /// Makes these regions unknown, and all that their pointers lead to.
    fn make_unknown(&mut self, mut waiting: Vec<Address>, writer: &Arc<LastWriter>) -> MarkResult {
        let (mut reached, mut followed) = (MarkResult::Cacheable, BTreeSet::new());
        while let Some(start) = waiting.pop() {
            let Some(region) = self.regions.get_mut(&start) else { continue };
            let (size, used_as) = (region.size, region.used_as);
            // Another process can make a shared buffer known again, so the result is not cached.
            if let Some(shared) = SharedBuffer::of(region) {
                shared.make_unknown();
                reached = MarkResult::Writable;
            }
            let mut buffer = &mut **region.buffer.get_or_insert_default();
            if start < DEVICE_START {
                let is_first = buffer.unwaited == 0;
                if used_as != RegionKind::ReadOnly && !writer.get().is_none_or(KernelName::is_noted)
                {
                    return MarkResult::NeedsNote;
                }
                if is_first {
                    reached = MarkResult::Writable;
                }
                if size > FILLED_EACH_TIME {
                    buffer.unwaited = buffer.unwaited.saturating_add(1);
                    buffer.contents.make_unknown(writer);
                }
                if is_first && size > FILLED_EACH_TIME {
                    self.unwaited.push(start);
                    ANY_UNWAITED.store(true, Relaxed);
                }
                if is_first {
                    self.fill(start, size, used_as);
                }
                let Some(filled) = self.buffer(start) else { continue };
                buffer = filled;
            } else if used_as != RegionKind::Constant {
                buffer.contents.make_unknown(writer);
            }
            if buffer.links.is_empty() {
                continue;
            }
            let mut links = mem::take(&mut buffer.links);
            links.retain(|&link| self.near(link).is_some());
            for &link in &links {
                if followed.insert(link) {
                    let PointerTarget { words, regions } = self.target(link);
                    followed.extend(links.range(words));
                    waiting.extend(regions);
                }
            }
            if let Some(buffer) = self.buffer(start) {
                buffer.links = links;
            }
        }
        reached
    }
}

#[derive(PartialEq)]
enum MarkResult {
    /// Everything is unknown and stays so. The target can be cached.
    Cacheable,
    /// The host or another process can write some of the memory, so the target cannot be cached.
    Writable,
    /// Marking stopped at memory that the host reads in place, because the read must be recorded
    /// first.
    NeedsNote,
}

impl TargetCache {
    #[inline]
    fn holds(&self, word: Address, name: &'static KernelName) -> bool {
        let before = self.targets.partition_point(|(words, _)| words.end <= word);
        let found = self.targets.get(before).filter(|(words, _)| words.contains(&word));
        let Some((_, writer)) = found.filter(|_| self.changes == space::changes()) else {
            return false;
        };
        if let Some(writer) = &writer {
            writer.set(name);
        }
        true
    }

    fn add(&mut self, changes: usize, words: Range<Address>, writer: Option<Arc<LastWriter>>) {
        if mem::replace(&mut self.changes, changes) != changes
            || self.targets.len() == CACHED_TARGETS
        {
            self.targets.clear();
        }
        let before = self.targets.partition_point(|(other, _)| other.end <= words.start);
        // A pointer to the very end of a region is outside its range, so it misses the cache each
        // time.
        if self.targets.get(before).is_none_or(|(other, _)| *other != words) {
            self.targets.insert(before, (words, writer));
        }
    }
}

/// Makes unknown what a word points into, if it is a pointer.
#[inline]
pub fn mark_from_pointer(word: Address, name: &'static KernelName, call: &'static str) {
    crate::watch::touch(word..word + 1);
    if TARGET_CACHE.try_with(|recent| recent.borrow().holds(word, name)) != Ok(true) {
        look_up(word, name, call);
    }
}

#[inline(never)]
fn look_up(word: Address, name: &'static KernelName, call: &'static str) {
    let mut space = space::open();
    let PointerTarget { words, regions } = space.target(word);
    let first = regions.first().and_then(|&start| space.buffer(start));
    let writer = first.map(|buffer| buffer.writer.clone());
    let mut reached = MarkResult::Cacheable;
    if let Some(writer) = &writer {
        writer.set(name);
        reached = space.make_unknown(regions, writer);
    }
    match reached {
        MarkResult::Cacheable => {
            let _ =
                TARGET_CACHE.try_with(|it| it.borrow_mut().add(space::changes(), words, writer));
        }
        MarkResult::Writable => {}
        MarkResult::NeedsNote => {
            drop(space);
            kernel_name::note_reading(call, Some(name));
            look_up(word, name, call);
        }
    }
}

/// As [`mark_from_pointer`], for each aligned word of a kernel's parameter.
#[inline]
pub fn mark_from_parameter(bytes: &[u8], name: &'static KernelName, call: &'static str) {
    let may_point = space::pointer_test();
    for word in bytes.as_chunks().0.iter().map(|&word| Address::from_ne_bytes(word)) {
        if may_point(word) {
            mark_from_pointer(word, name, call);
        }
    }
}

/// Call it when the host has waited for the device. Memory that the host reads in place is filled
/// again if more launches have reached it, and from now on the host may write there.
#[inline]
pub fn refill_after_wait(call: &'static str) {
    if ANY_UNWAITED.load(Relaxed) {
        fill_again(call);
    }
}

fn fill_again(call: &'static str) {
    let mut space = space::open();
    for start in space.unwaited.clone() {
        let Some(buffer) = space.buffer(start).filter(|buffer| buffer.unwaited > 1) else {
            continue;
        };
        let Some(writer) = buffer.contents.writer() else { continue };
        if !writer.get().is_none_or(KernelName::is_noted) {
            drop(space);
            kernel_name::note_reading(call, writer.get());
            return fill_again(call);
        }
        buffer.unwaited = 0;
        space.make_unknown(vec![start], &writer);
    }
    for start in mem::take(&mut space.unwaited) {
        if let Some(buffer) = space.buffer(start) {
            buffer.unwaited = 0;
        }
    }
    ANY_UNWAITED.store(false, Relaxed);
    space.changed();
}
