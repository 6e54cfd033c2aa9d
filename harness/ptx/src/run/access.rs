//! Loads, stores and atomics by a whole warp.
//!
//! Usually all lanes are within one region, and one check covers them all. If that fast path fails
//! for any reason, the lanes are handled one by one, which also finds the lane at fault.

use std::array::from_fn;

use super::frame::{LANE_NUMBERS, LaneSet};
use super::memory::{WarpMemory, low_bytes};
use super::step::set_results;
use super::{LaneResult, first_lane, lanes};
use crate::address::{join, split};
use crate::code::{Access, LaneFunction, Op, SLOTS};
use crate::raw::{Plane, Region, Vector};
use crate::{KernelFault, StateSpace};

/// The addresses of a warp's lanes, as offsets from `origin` in one space.
struct Addresses {
    space: StateSpace,
    origin: u64,
    /// The offset of the first running lane.
    first: u32,
    pattern: Pattern,
}

#[derive(PartialEq)]
enum Pattern {
    Same,
    /// All 32 lanes are running, and they access consecutive words.
    Run,
    Scattered,
}

impl Addresses {
    /// Fills `offsets`, unless the access is known to be uniform. A lane that is not running gets
    /// the first running lane's offset, so that all 32 are valid.
    #[inline(always)]
    fn of<V: Vector, const BYTES: usize>(
        access: Access,
        planes: &[Plane],
        op: &Op,
        active: &LaneSet,
        offset: u32,
        offsets: &mut Plane,
    ) -> Option<Self> {
        let (low, high) = (&planes[usize::from(op.slots[0])], &planes[usize::from(op.slots[1])]);
        let lane = first_lane(active.mask);
        let mut origin = join(0, high.0[lane]).wrapping_add_signed((offset as i32).into());
        let (space, mut first) = (StateSpace::of(origin), low.0[lane]);
        if space != StateSpace::Global {
            // The other spaces have 32-bit addresses, which wrap around.
            (origin, first) = (0, first.wrapping_add(offset));
        }
        if (space != StateSpace::Global && access.is(Access::GLOBAL))
            || (BYTES > 4 && access.is(Access::WHOLE))
        {
            return None;
        }
        let with = |pattern| Some(Self { space, origin, first, pattern });
        if access.is(Access::UNIFORM) {
            return with(Pattern::Same);
        }
        let [mut other_highs, mut not_same, mut not_run] = [V::splat(0); 3];
        for part in V::PARTS {
            let runs = V::load(&active.plane, part);
            let distance = (V::load(low, part) - V::splat(low.0[lane])) & runs;
            other_highs = other_highs | ((V::load(high, part) ^ V::splat(high.0[lane])) & runs);
            not_same = not_same | distance;
            not_run = not_run | (distance ^ V::load(&LANE_NUMBERS, part).shift_left(V::splat(2)));
            (distance + V::splat(first)).store(offsets, part);
        }
        if BYTES == 4 && (not_run | other_highs).is_zero() && first < u32::MAX - 128 {
            with(Pattern::Run)
        } else if (not_same | other_highs).is_zero() {
            with(Pattern::Same)
        } else if other_highs.is_zero() {
            with(Pattern::Scattered)
        } else {
            None
        }
    }

    #[inline(always)]
    fn first_address(&self) -> u64 {
        self.origin.wrapping_add(self.first.into())
    }

    #[inline(always)]
    fn region<'r>(&self, op: &Op, memory: &'r mut WarpMemory) -> Option<&'r Region<'r>> {
        match self.space {
            StateSpace::Global => {
                memory.regions.find(self.first_address(), std::ptr::from_ref(op).addr() / 8)
            }
            StateSpace::Shared => Some(&memory.shared),
            _ => Some(&memory.parameters),
        }
    }

    /// Checks addresses in local memory.
    #[inline(always)]
    fn touch_local<const BYTES: usize>(
        &self,
        access: Access,
        offsets: &Plane,
        memory: &mut WarpMemory,
    ) -> Option<()> {
        let (mut largest, mut all_bits) = (self.first, self.first);
        if self.pattern != Pattern::Same {
            for offset in offsets.0 {
                (largest, all_bits) = (largest.max(offset), all_bits | offset);
            }
        }
        if all_bits & (u32::from(access.align()) - 1) != 0 {
            return None;
        }
        memory.touch_local(largest.checked_add(BYTES as u32 - 1)?)
    }
}

/// Calls a function that is generic over the bytes and the words of a value.
macro_rules! by_size {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            4 => V::enter(#[inline(always)] || $function::<V, 4, 1>($($argument),*)),
            8 => V::enter(#[inline(always)] || $function::<V, 8, 2>($($argument),*)),
            16 => V::enter(#[inline(always)] || $function::<V, 16, 4>($($argument),*)),
            2 => V::enter(#[inline(always)] || $function::<V, 2, 1>($($argument),*)),
            _ => V::enter(#[inline(always)] || $function::<V, 1, 1>($($argument),*)),
        }
    };
}

#[inline(always)]
pub fn load<V: Vector>(
    access: Access,
    planes: &mut [Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> LaneResult {
    match by_size!(access.bytes, load_together(access, planes, op, active, memory)) {
        Some(()) => Ok(()),
        None => load_each(access, planes, op, active.mask, memory),
    }
}

#[inline(always)]
pub fn store<V: Vector>(
    access: Access,
    planes: &[Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> LaneResult {
    match by_size!(access.bytes, store_together(access, planes, op, active, memory)) {
        Some(()) => Ok(()),
        None => store_each(access, planes, op, active.mask, memory),
    }
}

#[inline(always)]
fn load_together<V: Vector, const BYTES: usize, const WORDS: usize>(
    access: Access,
    planes: &mut [Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> Option<()> {
    let mut offsets = Plane::default();
    let addresses =
        Addresses::of::<V, BYTES>(access, planes, op, active, op.immediate, &mut offsets)?;
    let slots: [usize; WORDS] = from_fn(|word| op.slots[SLOTS - WORDS + word].into());
    let results = planes.get_disjoint_mut(slots).ok()?;
    if addresses.space == StateSpace::Local {
        addresses.touch_local::<BYTES>(access, &offsets, memory)?;
        load_local::<BYTES, WORDS>(&addresses, &offsets, memory.local, results);
        return Some(());
    }
    memory.has_read_shared |= addresses.space == StateSpace::Shared;
    let (region, address) = (addresses.region(op, memory)?, addresses.first_address());
    match addresses.pattern {
        Pattern::Same => {
            let words = region.read::<BYTES>(address, access.align())?;
            for word in 0..WORDS {
                results[word].0 = [words[word]; 32];
            }
            Some(())
        }
        Pattern::Run => region.read_run(address, results[0]),
        Pattern::Scattered => region.reach::<BYTES>(addresses.origin)?.gather::<V, WORDS>(
            &offsets,
            access.align(),
            results,
            active.mask,
        ),
    }
}

#[inline(always)]
fn load_local<const BYTES: usize, const WORDS: usize>(
    addresses: &Addresses,
    offsets: &Plane,
    local: &[Plane],
    results: [&mut Plane; WORDS],
) {
    for word in 0..WORDS {
        if addresses.pattern == Pattern::Same {
            *results[word] = local[addresses.first as usize / 4 + word];
        } else {
            for (lane, offset) in offsets.0.iter().enumerate() {
                results[word].0[lane] = local[*offset as usize / 4 + word].0[lane];
            }
        }
    }
    if BYTES < 4 {
        let offsets =
            if addresses.pattern == Pattern::Same { [addresses.first; 32] } else { offsets.0 };
        for (word, offset) in results[0].0.iter_mut().zip(offsets) {
            *word = *word >> (offset % 4 * 8) & low_bytes(BYTES);
        }
    }
}

#[inline(always)]
fn store_together<V: Vector, const BYTES: usize, const WORDS: usize>(
    access: Access,
    planes: &[Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> Option<()> {
    let mut offsets = Plane::default();
    let addresses =
        Addresses::of::<V, BYTES>(access, planes, op, active, op.immediate, &mut offsets)?;
    let values: [&Plane; WORDS] = from_fn(|word| &planes[usize::from(op.slots[2 + word])]);
    if addresses.space == StateSpace::Local {
        addresses.touch_local::<BYTES>(access, &offsets, memory)?;
        store_local::<V, BYTES, WORDS>(&addresses, &offsets, memory.local, values, active);
        return Some(());
    }
    memory.has_written = true;
    let (region, address) = (addresses.region(op, memory)?, addresses.first_address());
    match addresses.pattern {
        Pattern::Same => {
            let lane = first_lane(active.mask);
            region.write::<BYTES>(
                address,
                access.align(),
                from_fn(|word| values[word % WORDS].0[lane]),
            )
        }
        Pattern::Run => region.write_run(address, values[0]),
        Pattern::Scattered => region.reach::<BYTES>(addresses.origin)?.scatter::<V, WORDS>(
            &offsets,
            access.align(),
            values,
            active.mask,
        ),
    }
}

#[inline(always)]
fn store_local<V: Vector, const BYTES: usize, const WORDS: usize>(
    addresses: &Addresses,
    offsets: &Plane,
    local: &mut [Plane],
    values: [&Plane; WORDS],
    active: &LaneSet,
) {
    for (word, value) in values.into_iter().enumerate() {
        if addresses.pattern != Pattern::Same {
            for lane in lanes(active.mask) {
                let offset = offsets.0[lane];
                let (old, shift) = (&mut local[offset as usize / 4 + word].0[lane], offset % 4 * 8);
                let mask = if BYTES < 4 { low_bytes(BYTES) << shift } else { u32::MAX };
                *old = *old & !mask | value.0[lane] << shift & mask;
            }
            continue;
        }
        let plane = &mut local[addresses.first as usize / 4 + word];
        if BYTES >= 4 && active.mask == u32::MAX {
            *plane = *value;
            continue;
        }
        let shift = V::splat(addresses.first % 4 * 8);
        for part in V::PARTS {
            let mask = V::load(&active.plane, part) & V::splat(low_bytes(BYTES)).shift_left(shift);
            let new = V::load(value, part).shift_left(shift) & mask;
            (V::load(plane, part).and_not(mask) | new).store(plane, part);
        }
    }
}

/// One lane's address, without the instruction's offset.
#[inline(always)]
fn base_of(lane: usize, access: Access, planes: &[Plane], op: &Op, write: bool) -> LaneResult<u64> {
    let address = operand(lane, planes, op, 0);
    if access.is(Access::GLOBAL) && StateSpace::of(address) != StateSpace::Global {
        return Err(
            KernelFault::IllegalAddress { space: StateSpace::Global, address, write }.in_lane(lane)
        );
    }
    Ok(address)
}

#[inline(always)]
fn operand(lane: usize, planes: &[Plane], op: &Op, index: usize) -> u64 {
    let word = |index: usize| planes[usize::from(op.slots[index])].0[lane];
    join(word(index), word(index + 1))
}

/// Splits a merged access into the original ones: each one's address, and the index of its first
/// word.
fn parts(base: u64, access: Access, op: &Op) -> impl Iterator<Item = (u64, usize)> + use<> {
    let address = base.wrapping_add_signed((op.immediate as i32).into());
    (0..access.bytes)
        .step_by(access.align().into())
        .filter(move |start| !access.is_hole(usize::from(start / 4)))
        .map(move |start| (address.wrapping_add(start.into()), usize::from(start / 4)))
}

#[inline(never)]
fn load_each(
    access: Access,
    planes: &mut [Plane],
    op: &Op,
    mask: u32,
    memory: &mut WarpMemory,
) -> LaneResult {
    let results = &op.slots[SLOTS - usize::from(access.bytes.div_ceil(4))..];
    for lane in lanes(mask) {
        for (address, first) in parts(base_of(lane, access, planes, op, false)?, access, op) {
            let words = memory.read(lane, address, access.align().into())?;
            for (&slot, word) in results[first..].iter().zip(words) {
                planes[usize::from(slot)].0[lane] = word;
            }
        }
    }
    Ok(())
}

#[inline(never)]
fn store_each(
    access: Access,
    planes: &[Plane],
    op: &Op,
    mask: u32,
    memory: &mut WarpMemory,
) -> LaneResult {
    for lane in lanes(mask) {
        for (address, first) in parts(base_of(lane, access, planes, op, true)?, access, op) {
            let words =
                from_fn(|word| planes[usize::from(op.slots[(2 + first + word) % SLOTS])].0[lane]);
            memory.write(lane, address, access.align().into(), words)?;
        }
    }
    Ok(())
}

#[inline(always)]
pub fn atomic<V: Vector>(
    access: Access,
    change: &LaneFunction,
    planes: &mut [Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> LaneResult {
    match V::enter(
        #[inline(always)]
        || atomic_in_shared::<V>(access, change, planes, op, active, memory),
    ) {
        Some(()) => Ok(()),
        None => atomic_each(access, change, planes, op, active.mask, memory),
    }
}

/// Only this host thread can see a block's shared memory, so no real atomic is needed.
#[inline(always)]
fn atomic_in_shared<V: Vector>(
    access: Access,
    change: &LaneFunction,
    planes: &mut [Plane],
    op: &Op,
    active: &LaneSet,
    memory: &mut WarpMemory,
) -> Option<()> {
    let [mut offsets, mut olds] = [Plane::default(); 2];
    let addresses = Addresses::of::<V, 4>(access, planes, op, active, 0, &mut offsets)?;
    if access.bytes != 4 || addresses.space != StateSpace::Shared {
        return None;
    }
    let [b, c] = [2, 4].map(|index| &planes[usize::from(op.slots[index])].0);
    let mut changes = 0;
    memory.shared.reach::<4>(0)?.update_unshared::<V>(
        &offsets,
        active.mask,
        #[inline(always)]
        |lane, old| {
            let new = match access.is(Access::ADDS) {
                true => old.wrapping_add(b[lane]),
                false => change(old.into(), b[lane].into(), c[lane].into()) as u32,
            };
            (olds.0[lane], changes) = (old, changes | (old ^ new));
            new
        },
    )?;
    memory.has_written |= changes != 0;
    set_results(planes, op, &[olds, Plane::default()]);
    Some(())
}

#[inline(never)]
fn atomic_each(
    access: Access,
    change: &LaneFunction,
    planes: &mut [Plane],
    op: &Op,
    mask: u32,
    memory: &mut WarpMemory,
) -> LaneResult {
    let [mut low, mut high] = [Plane::default(); 2];
    for lane in lanes(mask) {
        let address = base_of(lane, access, planes, op, true)?;
        let (b, c) = (operand(lane, planes, op, 2), operand(lane, planes, op, 4));
        let change = |old| change(old, b, c);
        [low.0[lane], high.0[lane]] = split(match access.bytes {
            2 => memory.update::<2>(lane, address, change)?,
            4 => memory.update::<4>(lane, address, change)?,
            _ => memory.update::<8>(lane, address, change)?,
        });
    }
    set_results(planes, op, &[low, high]);
    Ok(())
}
