//! Addresses. Device memory lies above the process's own address space and has no pages behind it.
//! What the host may touch is mapped, and costs only the pages that it does touch.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use tightfit_client::sys;
use tightfit_cuda_abi::{Address, Code, INVALID_VALUE, OUT_OF_MEMORY, Placement, Ptr, Raw, Status};
use tightfit_model::Bytes;
use tightfit_model::layout::PAGE;

use crate::context::{self, Context, current};
use crate::device::{check_location, device};
use crate::graph::Work;
use crate::stream::Stream;
use crate::{contents, initialised, lock, new_handle, pool, require, transfer};

/// How addresses are aligned.
const BLOCK: Bytes = Bytes(512);

const ALREADY_REGISTERED: Code = 712;
const NOT_REGISTERED: Code = 713;
/// Above all that a process can map.
pub const DEVICE_START: Address = 1 << if cfg!(target_arch = "x86_64") { 47 } else { 48 };
const GRANULARITY: usize = PAGE.0 as usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Plain,
    Pooled,
    /// A graph's, which keeps its address however often it is freed.
    Fixed,
    Managed,
    Pinned,
    Registered,
    Reserved,
    Array,
}

#[derive(Clone, Copy)]
struct Region {
    size: usize,
    used_as: Use,
    context: context::Handle,
}

struct Memory {
    next: Address,
    regions: BTreeMap<Address, Region>,
    /// Each physical allocation's properties and size.
    physical: BTreeMap<Raw, (Placement, usize)>,
    /// The size and the physical allocation of each mapping.
    mappings: BTreeMap<Address, (usize, Raw)>,
}

static MEMORY: Mutex<Memory> = Mutex::new(Memory {
    next: DEVICE_START,
    regions: BTreeMap::new(),
    physical: BTreeMap::new(),
    mappings: BTreeMap::new(),
});

impl Memory {
    fn containing(&self, address: Address) -> Result<(Address, Region), Code> {
        let (&start, &region) = self.regions.range(..=address).next_back().ok_or(INVALID_VALUE)?;
        require(address - start < region.size, INVALID_VALUE)?;
        Ok((start, region))
    }

    /// Whether mappings cover the range, with no gap between them.
    fn is_mapped(&self, mut from: Address, end: Address) -> bool {
        while from < end {
            match self.mappings.range(..=from).next_back() {
                Some((start, (size, _))) if start + size > from => from = start + size,
                _ => return false,
            }
        }
        true
    }
}

impl Region {
    fn unmap(self, start: Address) {
        if let Use::Managed | Use::Pinned = self.used_as {
            // SAFETY: `take` mapped this range, and the program has given it up.
            unsafe { sys::munmap(start as *mut c_void, self.size) };
        }
        contents::forget(start, self.size);
    }
}

pub fn take(size: usize, used_as: Use, context: context::Handle) -> Result<Address, Code> {
    let alignment = if size >= GRANULARITY { GRANULARITY } else { BLOCK.0 as usize };
    take_aligned(Region { size, used_as, context }, alignment)
}

fn take_aligned(region: Region, alignment: usize) -> Result<Address, Code> {
    require(region.size > 0, INVALID_VALUE)?;
    let mut memory = lock(&MEMORY);
    let start = if let Use::Managed | Use::Pinned = region.used_as {
        sys::untouched_memory(region.size).ok_or(OUT_OF_MEMORY)?
    } else {
        let start = memory.next.checked_next_multiple_of(alignment).ok_or(OUT_OF_MEMORY)?;
        let end = start.checked_add(region.size).filter(|&end| end < 1 << 62);
        memory.next = end.ok_or(OUT_OF_MEMORY)?;
        start
    };
    memory.regions.insert(start, region);
    Ok(start)
}

fn allocate(out: Ptr<Address>, size: usize, used_as: Use) -> Status {
    let context = current()?;
    require(!out.is_null(), INVALID_VALUE)?;
    out.set(take(size, used_as, Some(context))?)
}

fn allocate_on(stream: Stream, out: Ptr<Address>, size: usize) -> Status {
    let context = current()?;
    out.set(0)?;
    if size == 0 {
        return Ok(());
    }
    let used_as = if stream.is_capturing() { Use::Fixed } else { Use::Pooled };
    let address = take(size, used_as, Some(context))?;
    stream.capture(|| Work::allocation(context.ordinal, address, size));
    out.set(address)
}

pub fn free(start: Address, accepted: &[Use]) -> Status {
    let mut memory = lock(&MEMORY);
    let region = *memory.regions.get(&start).ok_or(INVALID_VALUE)?;
    require(accepted.contains(&region.used_as), INVALID_VALUE)?;
    if region.used_as != Use::Fixed {
        memory.regions.remove(&start);
        region.unmap(start);
    }
    Ok(())
}

fn free_device(start: Address) -> Status {
    current()?;
    if start == 0 {
        return Ok(());
    }
    free(start, &[Use::Plain, Use::Pooled, Use::Fixed, Use::Managed])
}

fn free_on(stream: Stream, start: Address) -> Status {
    if stream.capture(|| Work::Free(start)) { Ok(()) } else { free_device(start) }
}

pub fn free_all_of(context: &'static Context) {
    let owned = |_: &Address, region: &mut Region| {
        region.used_as != Use::Pooled && region.context.is_some_and(|own| ptr::eq(own, context))
    };
    lock(&MEMORY).regions.extract_if(.., owned).for_each(|(start, region)| region.unmap(start));
}

/// What a range of a copy lies in. `None` is memory of the program's own, which we cannot check.
pub fn locate(address: Address, size: usize) -> Result<Option<Use>, Code> {
    let end = address.checked_add(size).ok_or(INVALID_VALUE)?;
    let memory = lock(&MEMORY);
    match memory.containing(address) {
        Ok((_, Region { used_as: Use::Reserved, .. })) => {
            require(memory.is_mapped(address, end), INVALID_VALUE).and(Ok(Some(Use::Reserved)))
        }
        Ok((start, region)) => {
            require(end - start <= region.size, INVALID_VALUE).and(Ok(Some(region.used_as)))
        }
        Err(code) => require(address != 0 && end <= DEVICE_START, code).and(Ok(None)),
    }
}

/// Each `CUpointer_attribute` has a type of its own.
fn describe_pointer(out: Ptr<u8>, which: u32, address: Address) -> Status {
    let (start, region) = lock(&MEMORY).containing(address)?;
    let on_host = matches!(region.used_as, Use::Pinned | Use::Registered);
    let managed = region.used_as == Use::Managed;
    // SAFETY: the sizes are those that `cuPointerGetAttribute` documents.
    let (word, number) = unsafe { (out.cast::<usize>(), out.cast::<i32>()) };
    match which {
        1 => word.set(region.context.map_or(0, |context| ptr::from_ref(context) as usize)),
        2 => number.set(if on_host { 1 } else { 2 }),
        3 => word.set(address),
        4 if on_host || managed => word.set(address),
        7 | 11 => word.set(start),
        8 => number.set(managed.into()),
        9 => number.set(region.context.map_or(0, |context| context.ordinal)),
        12 => word.set(region.size),
        _ => Err(INVALID_VALUE),
    }
}

fn describe_nothing(out: Ptr<u8>, which: u32) -> Status {
    // SAFETY: as above.
    let (word, number) = unsafe { (out.cast::<usize>(), out.cast::<i32>()) };
    match which {
        1 | 3 | 4 | 7 | 11 | 12 | 14 | 17..=20 => word.set(0),
        // `CU_DEVICE_INVALID`.
        9 => number.set(-2),
        2 | 6 | 8 | 10 | 13 | 15 | 16 | 21 => number.set(0),
        _ => Err(INVALID_VALUE),
    }
}

exports! {
    after initialised;

    cuMemGetInfo_v2(free: Ptr<u64>, total: Ptr<u64>) {
        let size = device(current()?.ordinal)?.memory.0;
        free.offer(size);
        total.offer(size);
        Ok(())
    }

    cuMemAlloc_v2(out: Ptr<Address>, size: usize) {
        allocate(out, size, Use::Plain)
    }

    cuMemAllocPitch_v2(out: Ptr<Address>, pitch: Ptr<u64>, width: u64, height: u64, element: u32) {
        require(matches!(element, 4 | 8 | 16), INVALID_VALUE)?;
        let row = crate::device::device(current()?.ordinal)?.constants.pitch(Bytes(width));
        pitch.set(row.0)?;
        allocate(out, (row * height).0 as usize, Use::Plain)
    }

    cuMemAllocManaged(out: Ptr<Address>, size: usize, flags: u32) {
        require(matches!(flags, 1 | 2), INVALID_VALUE)?;
        transfer::share_with_host();
        allocate(out, size, Use::Managed)
    }

    cuMemFree_v2(start: Address) {
        free_device(start)
    }

    cuMemAllocHost_v2 | cuMemHostAlloc(out: Ptr<Address>, size: usize) {
        if size == 0 { out.set(0) } else { allocate(out, size, Use::Pinned) }
    }

    cuMemFreeHost(start: Address) {
        if start == 0 { Ok(()) } else { free(start, &[Use::Pinned]) }
    }

    cuMemHostRegister | cuMemHostRegister_v2(start: Address, size: usize) {
        let region = Region { size, used_as: Use::Registered, context: Some(current()?) };
        require(start != 0 && size != 0, INVALID_VALUE)?;
        let mut memory = lock(&MEMORY);
        require(memory.containing(start).is_err(), ALREADY_REGISTERED)?;
        memory.regions.insert(start, region);
        Ok(())
    }

    cuMemHostUnregister(start: Address) {
        free(start, &[Use::Registered]).or(Err(NOT_REGISTERED))
    }

    cuMemHostGetDevicePointer_v2(out: Ptr<Address>, address: Address) {
        lock(&MEMORY).containing(address)?;
        transfer::share_with_host();
        out.set(address)
    }

    // With one address space, all pinned memory is mapped.
    cuMemHostGetFlags(flags: Ptr<u32>, address: Address) {
        let used_as = lock(&MEMORY).containing(address)?.1.used_as;
        require(matches!(used_as, Use::Pinned | Use::Registered), INVALID_VALUE)?;
        flags.set(2)
    }

    cuMemGetAddressRange_v2(start: Ptr<Address>, size: Ptr<usize>, address: Address) {
        let found = lock(&MEMORY).containing(address).or(Err(crate::NOT_FOUND))?;
        start.offer(found.0);
        size.offer(found.1.size);
        Ok(())
    }

    cuPointerGetAttribute(out: Ptr<u8>, which: u32, address: Address) {
        describe_pointer(out, which, address)
    }

    // Unlike the single query, this one succeeds for an address that it does not know.
    cuPointerGetAttributes(count: u32, which: Ptr<u32>, out: Ptr<Ptr<u8>>, address: Address) {
        // SAFETY: both arrays have `count` elements.
        for (which, out) in unsafe { which.each(count as usize).zip(out.each(count as usize)) } {
            let (which, out) = (which.get()?, out.get()?);
            describe_pointer(out, which, address).or_else(|_| describe_nothing(out, which))?;
        }
        Ok(())
    }

    cuMemAllocAsync(out: Ptr<Address>, size: usize, stream: Raw) {
        allocate_on(Stream::legacy(stream), out, size)
    }

    cuMemAllocAsync_ptsz(out: Ptr<Address>, size: usize, stream: Raw) {
        allocate_on(Stream::per_thread(stream), out, size)
    }

    cuMemAllocFromPoolAsync(out: Ptr<Address>, size: usize, pool: Raw, stream: Raw) {
        pool::check(pool)?;
        allocate_on(Stream::legacy(stream), out, size)
    }

    cuMemAllocFromPoolAsync_ptsz(out: Ptr<Address>, size: usize, pool: Raw, stream: Raw) {
        pool::check(pool)?;
        allocate_on(Stream::per_thread(stream), out, size)
    }

    cuMemFreeAsync(start: Address, stream: Raw) {
        free_on(Stream::legacy(stream), start)
    }

    cuMemFreeAsync_ptsz(start: Address, stream: Raw) {
        free_on(Stream::per_thread(stream), start)
    }

    cuMemGetAllocationGranularity(out: Ptr<usize>, placement: Ptr<Placement>) {
        check_location(placement.get()?.location)?;
        out.set(GRANULARITY)
    }

    cuMemAddressReserve(out: Ptr<Address>, size: usize, alignment: usize) {
        let aligned = alignment == 0 || alignment.is_power_of_two();
        require(!out.is_null() && aligned && size.is_multiple_of(GRANULARITY), INVALID_VALUE)?;
        let region = Region { size, used_as: Use::Reserved, context: None };
        out.set(take_aligned(region, alignment.max(GRANULARITY))?)
    }

    cuMemAddressFree(start: Address) {
        free(start, &[Use::Reserved])
    }

    cuMemCreate(out: Ptr<Raw>, size: usize, placement: Ptr<Placement>) {
        check_location(placement.get()?.location)?;
        require(size > 0 && size.is_multiple_of(GRANULARITY), INVALID_VALUE)?;
        let handle = new_handle();
        lock(&MEMORY).physical.insert(handle, (placement.get()?, size));
        out.set(handle)
    }

    cuMemRelease(handle: Raw) {
        require(lock(&MEMORY).physical.contains_key(&handle), INVALID_VALUE)
    }

    cuMemGetAllocationPropertiesFromHandle(out: Ptr<Placement>, handle: Raw) {
        out.set(lock(&MEMORY).physical.get(&handle).ok_or(INVALID_VALUE)?.0)
    }

    cuMemMap(address: Address, size: usize, offset: usize, handle: Raw) {
        let mut memory = lock(&MEMORY);
        let (start, region) = memory.containing(address)?;
        let whole = memory.physical.get(&handle).ok_or(INVALID_VALUE)?.1;
        let inside = region.used_as == Use::Reserved && size <= region.size - (address - start);
        require(inside && offset == 0 && (1..=whole).contains(&size), INVALID_VALUE)?;
        let last = memory.mappings.range(..address + size).next_back();
        require(last.is_none_or(|(start, (size, _))| start + size <= address), INVALID_VALUE)?;
        memory.mappings.insert(address, (size, handle));
        Ok(())
    }

    cuMemUnmap(address: Address, size: usize) {
        let mappings = &mut lock(&MEMORY).mappings;
        let unmapped = mappings.extract_if(address..address.saturating_add(size), |_, _| true);
        require(unmapped.count() > 0, INVALID_VALUE)?;
        contents::forget(address, size);
        Ok(())
    }

    cuMemSetAccess(address: Address) {
        lock(&MEMORY).containing(address).map(drop)
    }

    cuMemRetainAllocationHandle(out: Ptr<Raw>, address: Address) {
        let memory = lock(&MEMORY);
        let found = memory.mappings.range(..=address).next_back();
        let found = found.filter(|&(start, (size, _))| address - start < *size);
        out.set(found.ok_or(INVALID_VALUE)?.1.1)
    }
}
