//! Reserved addresses, and physical memory that is mapped there. A handle is its region's address,
//! so the contents stay with it wherever it is mapped.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{Address, Code, INVALID_VALUE, Placement, Ptr, Raw, Status};

use crate::device::check_location;
use crate::space::{self, AddressSpace, GRANULARITY, MemoryRegion, RegionKind};
use crate::{initialised, lock, queue, require};

struct PhysicalMemory {
    placement: Placement,
    /// Counts the mappings, and the times that the program was given the handle.
    references: usize,
}

/// To avoid deadlock, lock the address space before this.
static PHYSICAL: Mutex<BTreeMap<Raw, PhysicalMemory>> = Mutex::new(BTreeMap::new());

/// Gives the program a handle for a new physical region.
pub fn adopt(region: MemoryRegion, placement: Placement) -> Result<Raw, Code> {
    let handle = space::open().take(region, GRANULARITY)?;
    lock(&PHYSICAL).insert(handle, PhysicalMemory { placement, references: 1 });
    Ok(handle)
}

pub fn placement(handle: Raw) -> Result<Placement, Code> {
    Ok(lock(&PHYSICAL).get(&handle).ok_or(INVALID_VALUE)?.placement)
}

fn retain(handle: Raw) -> Status {
    lock(&PHYSICAL).get_mut(&handle).ok_or(INVALID_VALUE)?.references += 1;
    Ok(())
}

fn release(space: &mut AddressSpace, handle: Raw) -> Status {
    let mut all = lock(&PHYSICAL);
    let physical = all.get_mut(&handle).ok_or(INVALID_VALUE)?;
    physical.references -= 1;
    if physical.references == 0 {
        all.remove(&handle);
        space.remove(handle);
    }
    Ok(())
}

fn unmap(space: &mut AddressSpace, address: Address, size: usize) -> Status {
    let range = address..address.saturating_add(size);
    let unmapped: Vec<_> = space.mappings.extract_if(range, |_, _| true).collect();
    require(!unmapped.is_empty(), INVALID_VALUE)?;
    space.changed();
    for (address, (size, handle)) in unmapped {
        if let Ok((start, MemoryRegion { backing: Some(backing), .. })) = space.containing(address)
        {
            backing.hide(address - start, size);
        }
        release(space, handle)?;
    }
    Ok(())
}

exports! {
    after initialised;

    cuMemGetAllocationGranularity(out: Ptr<usize>, placement: Ptr<Placement>) {
        check_location(placement.get()?.location)?;
        out.set(GRANULARITY)
    }

    cuMemAddressReserve(out: Ptr<Address>, size: usize, alignment: usize) {
        let aligned = alignment == 0 || alignment.is_power_of_two();
        require(!out.is_null() && aligned && size.is_multiple_of(GRANULARITY), INVALID_VALUE)?;
        let region = MemoryRegion::new(size, RegionKind::Reserved, None);
        out.set(space::open().take(region, alignment.max(GRANULARITY))?)
    }

    cuMemAddressFree(start: Address, size: usize) {
        let mut space = space::open();
        space.free(start, &[RegionKind::Reserved])?;
        let _ = unmap(&mut space, start, size);
        Ok(())
    }

    cuMemCreate(out: Ptr<Raw>, size: usize, placement: Ptr<Placement>) {
        let placement = placement.get()?;
        check_location(placement.location)?;
        require(!out.is_null() && size.is_multiple_of(GRANULARITY), INVALID_VALUE)?;
        out.set(adopt(MemoryRegion::new(size, RegionKind::Physical, None), placement)?)
    }

    cuMemRelease(handle: Raw) {
        release(&mut space::open(), handle)
    }

    cuMemGetAllocationPropertiesFromHandle(out: Ptr<Placement>, handle: Raw) {
        out.set(placement(handle)?)
    }

    cuMemMap(address: Address, size: usize, offset: usize, handle: Raw) {
        let mut space = space::open();
        let (start, region) = space.containing(address)?;
        let physical = space.regions.get(&handle).filter(|it| it.used_as == RegionKind::Physical);
        let physical = physical.ok_or(INVALID_VALUE)?;
        let inside = region.used_as == RegionKind::Reserved && size <= region.size - (address - start);
        require(inside && offset == 0 && (1..=physical.size).contains(&size), INVALID_VALUE)?;
        require((address | size).is_multiple_of(GRANULARITY), INVALID_VALUE)?;
        let last = space.mappings.range(..address + size).next_back();
        require(last.is_none_or(|(start, (size, _))| start + size <= address), INVALID_VALUE)?;
        if let (Some(reserved), Some(physical)) = (&region.backing, &physical.backing) {
            reserved.show(address - start, size, physical)?;
        }
        retain(handle)?;
        space.mappings.insert(address, (size, handle));
        space.changed();
        Ok(())
    }

    cuMemUnmap(address: Address, size: usize) {
        queue::wait_for(&queue::left_in(|_| true));
        unmap(&mut space::open(), address, size)
    }

    cuMemSetAccess(address: Address) {
        space::open().containing(address).map(drop)
    }

    cuMemRetainAllocationHandle(out: Ptr<Raw>, address: Address) {
        let space = space::open();
        let (_, handle) = space.mapping(address).ok_or(INVALID_VALUE)?;
        out.set(handle).and_then(|()| retain(handle))
    }
}
