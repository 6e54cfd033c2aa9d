//! The heap behind a kernel's `malloc`. Its bookkeeping is kept outside the device's memory.

use std::collections::BTreeMap;

use tightfit_cuda_abi::Address;

const ALIGNMENT: usize = 16;

/// Both maps give a block's size by its address.
pub struct Heap {
    free: BTreeMap<Address, usize>,
    taken: BTreeMap<Address, usize>,
}

impl Heap {
    pub fn new(start: Address, size: usize) -> Self {
        Self { free: [(start, size)].into(), taken: BTreeMap::new() }
    }

    pub fn take(&mut self, size: usize) -> Option<Address> {
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let (&start, &room) = self.free.iter().find(|(_, room)| **room >= size)?;
        self.free.remove(&start);
        if room > size {
            self.free.insert(start + size, room - size);
        }
        self.taken.insert(start, size);
        Some(start)
    }

    /// False if no block was allocated at this address.
    pub fn give_back(&mut self, start: Address) -> bool {
        let Some(size) = self.taken.remove(&start) else { return false };
        let size = size + self.free.remove(&(start + size)).unwrap_or(0);
        match self.free.range_mut(..start).next_back() {
            Some((&before, room)) if before + *room == start => *room += size,
            _ => _ = self.free.insert(start, size),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join() {
        let mut heap = Heap::new(1024, 96);
        let taken = [20, 32, 17].map(|size| heap.take(size));
        assert_eq!((taken, heap.take(1)), ([1024, 1056, 1088].map(Some), None));
        assert_eq!(
            [1024, 1088, 1088, 1056].map(|at| heap.give_back(at)),
            [true, true, false, true]
        );
        assert_eq!(heap.take(96), Some(1024));
    }
}
