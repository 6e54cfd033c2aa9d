//! The memory that a warp can see, and accesses to it by one lane.

use std::ops::Range;

use super::{LaneResult, first_lane, lanes};
use crate::address::{WORKSPACE, join, split};
use crate::raw::{Plane, Region, RegionWindow};
use crate::{Host, KernelFault, StateSpace};

/// The most local memory that CUDA gives a thread.
pub const STACK_LIMIT: u32 = 512 << 10;

const RECENT: usize = 64;

/// The regions of global memory that one worker has asked the host for.
pub struct Regions<'a> {
    host: &'a dyn Host,
    /// Sorted by address.
    known: Vec<Region<'a>>,
    /// A cache of the region that each instruction used last, since most stay in one region.
    recent: [Region<'a>; RECENT],
}

pub struct WarpMemory<'m, 'a> {
    pub regions: &'m mut Regions<'a>,
    pub shared: Region<'m>,
    pub parameters: Region<'m>,
    /// A plane for each word, so that the lanes' copies of a variable lie side by side. It grows on
    /// demand.
    pub local: &'m mut Vec<Plane>,
    /// The running frame's stack. Any offset below its end may be accessed.
    pub stack: Range<u32>,
    /// Whether anything was written that another thread can see.
    pub has_written: bool,
    pub has_read_shared: bool,
}

impl<'a> Regions<'a> {
    pub fn new(host: &'a dyn Host, workspace: Region<'a>) -> Self {
        debug_assert_eq!(workspace.start(), WORKSPACE);
        Self { host, known: vec![workspace], recent: [Region::EMPTY; RECENT] }
    }

    /// `hint` selects the cache entry, and should be the same each time that one instruction asks.
    #[inline(always)]
    pub fn find(&mut self, address: u64, hint: usize) -> Option<&Region<'a>> {
        if !self.recent[hint % RECENT].holds(address) {
            self.recent[hint % RECENT] = self.search(address)?;
        }
        Some(&self.recent[hint % RECENT])
    }

    #[inline(never)]
    fn search(&mut self, address: u64) -> Option<Region<'a>> {
        let after = self.known.partition_point(|region| region.start() <= address);
        if let Some(region) = self.known[..after].last().filter(|region| region.holds(address)) {
            return Some(*region);
        }
        let region = self.host.region(address).filter(|region| region.holds(address))?;
        self.known.insert(self.known.partition_point(|it| it.start() <= region.start()), region);
        Some(region)
    }
}

/// Calls a method that is generic over the size of a value.
macro_rules! by_size {
    ($bytes:expr, $memory:ident.$method:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $memory.$method::<1>($($argument),*),
            2 => $memory.$method::<2>($($argument),*),
            4 => $memory.$method::<4>($($argument),*),
            8 => $memory.$method::<8>($($argument),*),
            _ => $memory.$method::<16>($($argument),*),
        }
    };
}

impl WarpMemory<'_, '_> {
    /// Makes sure that the word at `offset` exists, if it is on the stack.
    #[inline(always)]
    pub fn touch_local(&mut self, offset: u32) -> Option<()> {
        if offset >= self.stack.end {
            return None;
        }
        if offset as usize / 4 >= self.local.len() {
            grow(self.local, offset as usize / 4 + 1);
        }
        Some(())
    }

    /// The window that holds `address`, and its offset there. `None` for local memory.
    #[inline(always)]
    fn reach<const BYTES: usize>(
        &mut self,
        address: u64,
    ) -> Option<(RegionWindow<'_, BYTES>, u32)> {
        match StateSpace::of(address) {
            StateSpace::Global => Some((self.regions.find(address, 0)?.reach(address)?, 0)),
            StateSpace::Shared => Some((self.shared.reach(0)?, address as u32)),
            StateSpace::Parameter => Some((self.parameters.reach(0)?, address as u32)),
            StateSpace::Local => None,
        }
    }

    /// The index of the value's first word, and the bit at which it starts in that word.
    fn local_place(&mut self, address: u64, bytes: usize) -> Option<(usize, u32)> {
        let offset = Some(address as u32).filter(|it| it.is_multiple_of(bytes as u32))?;
        self.touch_local(offset + (bytes as u32 - 1))?;
        Some((offset as usize / 4, offset % 4 * 8))
    }

    pub fn read(&mut self, lane: usize, address: u64, bytes: usize) -> LaneResult<[u32; 4]> {
        self.has_read_shared |= StateSpace::of(address) == StateSpace::Shared;
        let words = by_size!(bytes, self.try_read(lane, address));
        words.ok_or_else(|| self.fault(address, bytes, false).in_lane(lane))
    }

    fn try_read<const BYTES: usize>(&mut self, lane: usize, address: u64) -> Option<[u32; 4]> {
        if StateSpace::of(address) != StateSpace::Local {
            let (reach, offset) = self.reach::<BYTES>(address)?;
            return reach.read(offset);
        }
        let ((first, shift), mut words) = (self.local_place(address, BYTES)?, [0; 4]);
        for (word, plane) in words[..BYTES.div_ceil(4)].iter_mut().zip(&self.local[first..]) {
            *word = plane.0[lane] >> shift & low_bytes(BYTES);
        }
        Some(words)
    }

    pub fn write(
        &mut self,
        lane: usize,
        address: u64,
        bytes: usize,
        words: [u32; 4],
    ) -> LaneResult {
        let written = by_size!(bytes, self.try_write(lane, address, words));
        written.ok_or_else(|| self.fault(address, bytes, true).in_lane(lane))
    }

    fn try_write<const BYTES: usize>(
        &mut self,
        lane: usize,
        address: u64,
        words: [u32; 4],
    ) -> Option<()> {
        if StateSpace::of(address) != StateSpace::Local {
            self.has_written = true;
            let (reach, offset) = self.reach::<BYTES>(address)?;
            return reach.write(offset, words);
        }
        let (first, shift) = self.local_place(address, BYTES)?;
        let mask = low_bytes(BYTES) << shift;
        for (word, plane) in words[..BYTES.div_ceil(4)].iter().zip(&mut self.local[first..]) {
            plane.0[lane] = plane.0[lane] & !mask | word << shift & mask;
        }
        Some(())
    }

    /// Changes a value atomically, and returns the old one. Local memory has no atomics.
    #[inline(always)]
    pub fn update<const BYTES: usize>(
        &mut self,
        lane: usize,
        address: u64,
        change: impl Fn(u64) -> u64,
    ) -> LaneResult<u64> {
        let changes = std::cell::Cell::new(false);
        let change = |old| {
            let new = change(old);
            changes.set(new << (64 - 8 * BYTES) != old << (64 - 8 * BYTES));
            new
        };
        let old = self.reach::<BYTES>(address).and_then(|(reach, offset)| {
            match StateSpace::of(address) {
                StateSpace::Global => reach.update(offset, change),
                // Only this host thread can see the block's shared memory.
                _ => {
                    let [low, high, ..] = reach.read(offset)?;
                    let [new_low, new_high] = split(change(join(low, high)));
                    reach.write(offset, [new_low, new_high, 0, 0]).map(|()| join(low, high))
                }
            }
        });
        self.has_written |= changes.get();
        old.ok_or_else(|| self.fault(address, BYTES, true).in_lane(lane))
    }

    #[cold]
    fn fault(&mut self, address: u64, bytes: usize, write: bool) -> KernelFault {
        let space = StateSpace::of(address);
        let is_aligned = address.is_multiple_of(bytes as u64);
        let starts_inside = !is_aligned && self.try_read::<1>(0, address).is_some();
        let address =
            if space == StateSpace::Global { address } else { address & u64::from(u32::MAX) };
        match starts_inside {
            true => KernelFault::Misaligned { space, address },
            false => KernelFault::IllegalAddress { space, address, write },
        }
    }

    /// `alloca`. Every lane gets the same room, enough for the largest of `sizes`.
    pub fn allocate(&mut self, sizes: &Plane, align: u32, mask: u32) -> LaneResult<u32> {
        let start = self.stack.end.next_multiple_of(align);
        let end = start.saturating_add(largest(sizes, mask));
        if end > STACK_LIMIT {
            return Err(KernelFault::StackOverflow.in_lane(first_lane(mask)));
        }
        self.stack.end = end.next_multiple_of(4);
        Ok(start)
    }

    pub fn restore(&mut self, tops: &Plane, mask: u32) {
        self.stack.end = largest(tops, mask).clamp(self.stack.start, self.stack.end);
    }
}

fn largest(plane: &Plane, mask: u32) -> u32 {
    lanes(mask).map(|lane| plane.0[lane]).max().unwrap_or(0)
}

#[cold]
fn grow(local: &mut Vec<Plane>, length: usize) {
    local.resize(length, Plane::default());
}

/// A mask for a value of `bytes` bytes, or for its first word.
pub const fn low_bytes(bytes: usize) -> u32 {
    if bytes < 4 { (1 << (8 * bytes)) - 1 } else { u32::MAX }
}
