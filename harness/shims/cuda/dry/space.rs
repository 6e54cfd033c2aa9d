//! The address space. Device memory lies above all that the process can map, so the host cannot
//! read it by mistake, and a run has the same addresses dry and on the CPU. It has real pages
//! behind it only on the CPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use tightfit_cuda_abi::{Address, Code, INVALID_VALUE, OUT_OF_MEMORY, Status};
use tightfit_model::layout::PAGE;

use crate::backing::Backing;
use crate::contents::BufferState;
use crate::context::{self, Context};
use crate::{computes, lock, require};

/// Above all that a process can map.
pub const DEVICE_START: Address = 1 << if cfg!(target_arch = "x86_64") { 47 } else { 48 };
pub const GRANULARITY: usize = PAGE.0 as usize;

/// How addresses are aligned. Regions are two of these apart, so that a pointer just outside one,
/// such as the end of a range, can mean no other.
pub const BLOCK: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub enum RegionKind {
    Plain,
    Pooled,
    /// A graph's allocation, which keeps its address however often it is freed.
    Fixed,
    Managed,
    Pinned,
    Registered,
    /// Registered, with a promise that no kernel writes it.
    ReadOnly,
    Reserved,
    /// What `cuMemCreate` made. The program reaches it only through mappings.
    Physical,
    Array,
    Variable,
    Constant,
    Heap,
    /// Another process's memory, opened by its handle.
    Imported,
}

/// The kinds of memory that `cuMemFree` accepts.
pub const FREEABLE: [RegionKind; 4] =
    [RegionKind::Plain, RegionKind::Pooled, RegionKind::Fixed, RegionKind::Managed];

pub struct MemoryRegion {
    pub size: usize,
    pub used_as: RegionKind,
    pub context: context::ContextHandle,
    /// What a dry run knows about the contents. It is made at first use.
    pub buffer: Option<Box<BufferState>>,
    pub backing: Option<Arc<Backing>>,
}

/// A range of real memory that is contiguous both for the device and for the host.
pub struct HostRange {
    pub range: Range<Address>,
    /// The host's address of the first byte.
    pub host: usize,
    pub used_as: RegionKind,
    pub backing: Option<Arc<Backing>>,
}

pub struct AddressSpace {
    next: Address,
    pub regions: BTreeMap<Address, MemoryRegion>,
    /// The size and the physical region of each mapping.
    pub mappings: BTreeMap<Address, (usize, Address)>,
    /// The buffers that the host reads in place, and that a launch has reached since the host last
    /// waited.
    pub unwaited: Vec<Address>,
}

static SPACE: Mutex<AddressSpace> = Mutex::new(AddressSpace {
    next: DEVICE_START + GRANULARITY,
    regions: BTreeMap::new(),
    mappings: BTreeMap::new(),
    unwaited: Vec::new(),
});

/// These four change only under the lock, so that launches can read them without it.
static CHANGES: AtomicUsize = AtomicUsize::new(1);
static DEVICE_END: AtomicUsize = AtomicUsize::new(DEVICE_START);
static HOST_START: AtomicUsize = AtomicUsize::new(DEVICE_START);
static HOST_END: AtomicUsize = AtomicUsize::new(0);

/// Counts allocations. The Python code reads it after each operator, which needs no call.
#[unsafe(no_mangle)]
static tightfit_takings: AtomicU64 = AtomicU64::new(0);

pub fn open() -> MutexGuard<'static, AddressSpace> {
    lock(&SPACE)
}

/// A counter that rises whenever a pointer could reach other memory, or bytes become known again.
#[inline]
pub fn changes() -> usize {
    CHANGES.load(Relaxed)
}

/// A quick test that passes every word which points into a region, and few others.
#[inline]
pub fn pointer_test() -> impl Fn(Address) -> bool + Copy {
    let device = DEVICE_END.load(Relaxed) - DEVICE_START;
    let start = HOST_START.load(Relaxed);
    let host = HOST_END.load(Relaxed).saturating_sub(start);
    move |word| (word.wrapping_sub(DEVICE_START) < device) | (word.wrapping_sub(start) < host)
}

impl RegionKind {
    /// Whether the memory is the program's own, which we neither map nor unmap.
    pub fn is_registered(self) -> bool {
        matches!(self, Self::Registered | Self::ReadOnly)
    }

    /// Whether the host reads the memory in place, in pages that we mapped.
    pub fn is_mapped_by_us(self) -> bool {
        matches!(self, Self::Managed | Self::Pinned)
    }
}

impl MemoryRegion {
    pub fn new(size: usize, used_as: RegionKind, context: context::ContextHandle) -> Self {
        Self { size, used_as, context, buffer: None, backing: None }
    }

    /// A card gives out whole blocks, so a kernel may touch the rest of the last one.
    fn usable_size(&self) -> usize {
        if self.used_as.is_registered() { self.size } else { self.size.next_multiple_of(BLOCK) }
    }

    fn back(&mut self) -> Status {
        let backing = match self.used_as {
            RegionKind::Managed | RegionKind::Pinned => Backing::private(self.size + 2 * BLOCK)?,
            _ if !computes() => return Ok(()),
            RegionKind::Physical => Backing::shared(self.size)?,
            RegionKind::Reserved => Backing::private(self.size)?,
            _ => Backing::any(self.usable_size())?,
        };
        self.backing = Some(Arc::new(backing));
        Ok(())
    }
}

impl AddressSpace {
    pub fn changed(&mut self) {
        CHANGES.store(changes() + 1, Relaxed);
    }

    pub fn buffer(&mut self, start: Address) -> Option<&mut BufferState> {
        Some(self.regions.get_mut(&start)?.buffer.get_or_insert_default())
    }

    pub fn containing(&self, address: Address) -> Result<(Address, &MemoryRegion), Code> {
        let (&start, region) = self.regions.range(..=address).next_back().ok_or(INVALID_VALUE)?;
        require(address - start < region.size, INVALID_VALUE)?;
        Ok((start, region))
    }

    /// The mapping that holds an address, and its physical region.
    pub fn mapping(&self, address: Address) -> Option<(Range<Address>, Address)> {
        let (&start, &(size, physical)) = self.mappings.range(..=address).next_back()?;
        (address - start < size).then_some((start..start + size, physical))
    }

    /// The mappings that adjoin the one which holds an address, as one range.
    pub fn run_of_mappings(&self, address: Address) -> Option<Range<Address>> {
        let (mut run, _) = self.mapping(address)?;
        for (&start, &(size, _)) in self.mappings.range(..run.start).rev() {
            if start + size < run.start {
                break;
            }
            run.start = start;
        }
        for (&start, &(size, _)) in self.mappings.range(run.end..) {
            if start > run.end {
                break;
            }
            run.end = start + size;
        }
        Some(run)
    }

    /// What a kernel on the CPU finds at an address.
    pub fn host_range(&self, address: Address) -> Option<HostRange> {
        let (&start, region) = self.regions.range(..=address).next_back()?;
        let range = match region.used_as {
            RegionKind::Physical => return None,
            RegionKind::Reserved => self.run_of_mappings(address)?,
            _ => start..start + region.usable_size(),
        };
        let (used_as, backing) = (region.used_as, region.backing.clone());
        let host = backing.as_ref().map_or(start, |backing| backing.start) + range.start - start;
        range.contains(&address).then_some(HostRange { range, host, used_as, backing })
    }

    /// Where the bytes of a range really lie: each part's region, and its addresses in that.
    pub fn parts(
        &self,
        mut from: Address,
        size: usize,
    ) -> Result<Vec<(Address, Range<Address>)>, Code> {
        let ((start, region), end) = (self.containing(from)?, from + size);
        if region.used_as != RegionKind::Reserved {
            require(end - start <= region.size, INVALID_VALUE)?;
            return Ok(vec![(start, from..end)]);
        }
        let mut parts = Vec::new();
        while from < end {
            let (mapped, physical) = self.mapping(from).ok_or(INVALID_VALUE)?;
            let [first, last] = [from, end.min(mapped.end)].map(|at| physical + at - mapped.start);
            parts.push((physical, first..last));
            from = mapped.end;
        }
        Ok(parts)
    }

    pub fn insert(&mut self, start: Address, region: MemoryRegion) {
        if start < DEVICE_START {
            HOST_START.fetch_min(start, Relaxed);
            HOST_END.fetch_max(start + region.size + 1, Relaxed);
        }
        self.regions.insert(start, region);
        self.changed();
    }

    pub fn take(&mut self, mut region: MemoryRegion, alignment: usize) -> Result<Address, Code> {
        require(region.size > 0, INVALID_VALUE)?;
        require(region.size < 1 << 62, OUT_OF_MEMORY)?;
        if region.backing.is_none() {
            region.back()?;
        }
        let padded = region.size + 2 * BLOCK;
        let start = if let Some(own) =
            region.backing.as_ref().filter(|_| region.used_as.is_mapped_by_us())
        {
            own.start
        } else {
            let start = self.next.checked_next_multiple_of(alignment).ok_or(OUT_OF_MEMORY)?;
            let end = start.checked_add(padded).filter(|&end| end < 1 << 62);
            self.next = end.ok_or(OUT_OF_MEMORY)?;
            DEVICE_END.store(self.next, Relaxed);
            start
        };
        self.insert(start, region);
        tightfit_takings.fetch_add(1, Relaxed);
        Ok(start)
    }

    /// Frees a region. A graph's allocation loses its contents but keeps its address.
    pub fn free(&mut self, start: Address, accepted: &[RegionKind]) -> Status {
        let region = self.regions.get_mut(&start).ok_or(INVALID_VALUE)?;
        require(accepted.contains(&region.used_as), INVALID_VALUE)?;
        if region.used_as == RegionKind::Fixed {
            region.buffer = None;
            region.back()?;
            self.changed();
        } else {
            self.remove(start);
        }
        Ok(())
    }

    pub fn remove(&mut self, start: Address) {
        self.regions.remove(&start);
        self.changed();
    }
}

pub fn take(
    size: usize,
    used_as: RegionKind,
    context: context::ContextHandle,
) -> Result<Address, Code> {
    let alignment = if size >= GRANULARITY { GRANULARITY } else { BLOCK };
    open().take(MemoryRegion::new(size, used_as, context), alignment)
}

pub fn free_all_of(context: &'static Context) {
    let mut space = open();
    let is_owned = |region: &MemoryRegion| {
        region.used_as != RegionKind::Pooled
            && region.context.is_some_and(|own| std::ptr::eq(own, context))
    };
    let owned = space.regions.iter().filter(|(_, region)| is_owned(region));
    for start in owned.map(|(&start, _)| start).collect::<Vec<_>>() {
        space.remove(start);
    }
}

/// The kind of region that one end of a copy lies in. `None` is the program's own memory, which we
/// cannot check.
pub fn locate(address: Address, size: usize) -> Result<Option<RegionKind>, Code> {
    let end = address.checked_add(size).ok_or(INVALID_VALUE)?;
    let space = open();
    match space.containing(address) {
        Ok((_, region)) => space.parts(address, size).map(|_| Some(region.used_as)),
        Err(code) => require(address != 0 && end <= DEVICE_START, code).and(Ok(None)),
    }
}
