//! Taking and freeing memory, and what the driver says of a pointer.

use std::ptr;

use tightfit_cuda_abi::{Address, Code, INVALID_VALUE, Ptr, Raw, Status};
use tightfit_model::Bytes;

use crate::context::current;
use crate::device::device;
use crate::space::{self, MemoryRegion, RegionKind, take};
use crate::stream::StreamId;
use crate::work::StreamWork;
use crate::{capture, initialised, pool, queue, require};

const ALREADY_REGISTERED: Code = 712;
const NOT_REGISTERED: Code = 713;

/// `CU_MEMHOSTREGISTER_READ_ONLY`.
const READ_ONLY: u32 = 8;

fn allocate(out: Ptr<Address>, size: usize, used_as: RegionKind) -> Status {
    let context = current()?;
    context.known_fault()?;
    require(!out.is_null(), INVALID_VALUE)?;
    capture::allows_unsafe_call()?;
    out.set(take(size, used_as, Some(context))?)
}

fn allocate_on(stream: StreamId, out: Ptr<Address>, size: usize) -> Status {
    let context = current()?;
    context.known_fault()?;
    out.set(0)?;
    if size == 0 {
        return Ok(());
    }
    let used_as = if stream.is_capturing() { RegionKind::Fixed } else { RegionKind::Pooled };
    let address = take(size, used_as, Some(context))?;
    stream.capture(|| StreamWork::allocation(context.ordinal, address, size));
    out.set(address)
}

/// Waits for the device before it frees, as a real driver does.
pub fn free(start: Address, accepted: &[RegionKind]) -> Status {
    if start == 0 {
        return Ok(());
    }
    let waited = current().map_or(Ok(()), |context| queue::synchronize(context, "cuMemFree"));
    space::open().free(start, accepted).and(waited)
}

/// Each `CUpointer_attribute` has a type of its own.
fn describe_pointer(out: Ptr<u8>, which: u32, address: Address) -> Status {
    let space = space::open();
    let (start, region) = space.containing(address)?;
    let on_host = region.used_as == RegionKind::Pinned || region.used_as.is_registered();
    let managed = region.used_as == RegionKind::Managed;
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
        allocate(out, size, RegionKind::Plain)
    }

    cuMemAllocPitch_v2(out: Ptr<Address>, pitch: Ptr<u64>, width: u64, height: u64, element: u32) {
        require(matches!(element, 4 | 8 | 16), INVALID_VALUE)?;
        let row = device(current()?.ordinal)?.constants.pitch(Bytes(width));
        pitch.set(row.0)?;
        allocate(out, (row * height).0 as usize, RegionKind::Plain)
    }

    cuMemAllocManaged(out: Ptr<Address>, size: usize, flags: u32) {
        require(matches!(flags, 1 | 2), INVALID_VALUE)?;
        allocate(out, size, RegionKind::Managed)
    }

    // This needs no context, and programs do free memory after they have popped theirs.
    cuMemFree_v2(start: Address) {
        if start != 0 {
            capture::allows_unsafe_call()?;
        }
        free(start, &space::FREEABLE)
    }

    cuMemAllocHost_v2 | cuMemHostAlloc(out: Ptr<Address>, size: usize) {
        if size == 0 { out.set(0) } else { allocate(out, size, RegionKind::Pinned) }
    }

    cuMemFreeHost(start: Address) {
        free(start, &[RegionKind::Pinned])
    }

    cuMemHostRegister | cuMemHostRegister_v2(start: Address, size: usize, flags: u32) {
        let used_as = if flags & READ_ONLY == 0 { RegionKind::Registered } else { RegionKind::ReadOnly };
        let (context, mut space) = (current()?, space::open());
        let end = start.checked_add(size).filter(|&end| end <= space::DEVICE_START);
        let end = end.filter(|_| start != 0 && size != 0).ok_or(INVALID_VALUE)?;
        let last = space.regions.range(..end).next_back();
        require(last.is_none_or(|(at, region)| at + region.size <= start), ALREADY_REGISTERED)?;
        space.insert(start, MemoryRegion::new(size, used_as, Some(context)));
        Ok(())
    }

    cuMemHostUnregister(start: Address) {
        require(start != 0, NOT_REGISTERED)?;
        let freed = free(start, &[RegionKind::Registered, RegionKind::ReadOnly]);
        freed.map_err(|code| if code == INVALID_VALUE { NOT_REGISTERED } else { code })
    }

    cuMemHostGetDevicePointer_v2(out: Ptr<Address>, address: Address) {
        space::open().containing(address)?;
        out.set(address)
    }

    // With one address space, all pinned memory is mapped.
    cuMemHostGetFlags(flags: Ptr<u32>, address: Address) {
        let used_as = space::open().containing(address)?.1.used_as;
        require(used_as == RegionKind::Pinned || used_as.is_registered(), INVALID_VALUE)?;
        flags.set(2)
    }

    cuMemGetAddressRange_v2(start: Ptr<Address>, size: Ptr<usize>, address: Address) {
        let space = space::open();
        let found = space.containing(address).or(Err(crate::NOT_FOUND))?;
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
}

on_either_default! { |to_stream|
    cuMemAllocAsync / cuMemAllocAsync_ptsz(out: Ptr<Address>, size: usize, stream: Raw) {
        allocate_on(to_stream(stream), out, size)
    }

    cuMemAllocFromPoolAsync / cuMemAllocFromPoolAsync_ptsz
    (out: Ptr<Address>, size: usize, pool: Raw, stream: Raw) {
        pool::check(pool)?;
        allocate_on(to_stream(stream), out, size)
    }

    cuMemFreeAsync / cuMemFreeAsync_ptsz(start: Address, stream: Raw) {
        current()?;
        if start == 0 { Ok(()) } else { to_stream(stream).submit(StreamWork::Free(start)) }
    }
}
