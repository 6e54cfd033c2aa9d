//! The registers of one call, and the instruction that each of its lanes has reached.

use crate::address::{join, split};
use crate::code::{Bytecode, PlaneIndex};
use crate::raw::{Plane, Vector};

/// Each lane's own number.
pub const LANE_NUMBERS: Plane = {
    let (mut plane, mut lane) = (Plane([0; 32]), 0);
    while lane < 32 {
        plane.0[lane] = lane as u32;
        lane += 1;
    }
    plane
};

/// Lanes that are about to run the same instruction.
#[derive(Clone, Copy)]
pub struct Path {
    pub pc: u32,
    pub mask: u32,
}

/// The paths that can run, from the highest address to the lowest. Each is packed into one `u64`,
/// because the CPU stalls if it loads as one word what it has just stored as two.
#[derive(Default)]
pub struct Paths(Vec<u64>);

pub struct Frame<'a> {
    pub function: usize,
    pub code: &'a Bytecode,
    pub planes: Vec<Plane>,
    pub paths: Paths,
    /// The lanes that have not returned, whether they are running, waiting or in a callee.
    pub lanes: u32,
    pub caller: Option<Resumption<'a>>,
    /// This call's part of the warp's local memory.
    pub stack: std::ops::Range<u32>,
}

/// Where lanes resume after a site, and where the site's results go.
#[derive(Clone, Copy)]
pub struct Resumption<'a> {
    pub frame: usize,
    pub pc: u32,
    pub results: &'a [PlaneIndex],
}

impl Path {
    #[inline(always)]
    fn unpack(packed: u64) -> Self {
        let [mask, pc] = split(packed);
        Self { pc, mask }
    }
}

impl Paths {
    /// Adds a path, merging it with any that is already at `pc`.
    #[inline(always)]
    pub fn add(&mut self, pc: u32, mask: u32) {
        let mut new = join(mask, pc);
        for path in &mut self.0 {
            if Path::unpack(*path).pc == Path::unpack(new).pc {
                *path |= new;
                return;
            }
            (*path, new) = (new.max(*path), new.min(*path));
        }
        self.0.push(new);
    }

    pub fn add_all(&mut self, paths: [Path; 2]) {
        for path in paths.into_iter().filter(|path| path.mask != 0) {
            self.add(path.pc, path.mask);
        }
    }

    /// Adds a path, and takes the lowest.
    #[inline(always)]
    pub fn exchange(&mut self, path: Path) -> Path {
        let Some(lowest) = self.lowest().filter(|lowest| lowest.pc <= path.pc) else { return path };
        self.0.pop();
        if lowest.pc == path.pc {
            return Path { mask: lowest.mask | path.mask, ..path };
        }
        self.add(path.pc, path.mask);
        lowest
    }

    #[inline(always)]
    pub fn take_lowest(&mut self) -> Option<Path> {
        self.0.pop().map(Path::unpack)
    }

    #[inline(always)]
    pub fn lowest(&self) -> Option<Path> {
        self.0.last().copied().map(Path::unpack)
    }
}

/// A set of lanes, both as bits and as a predicate.
#[derive(Clone, Copy, Default)]
pub struct LaneSet {
    pub plane: Plane,
    pub mask: u32,
}

impl LaneSet {
    #[inline(always)]
    pub fn of<V: Vector>(mask: u32) -> Self {
        let mut active = Self { plane: Plane::default(), mask };
        for part in V::PARTS {
            let to_top = V::splat(31) - V::load(&LANE_NUMBERS, part);
            let at_top = V::splat(mask).shift_left(to_top);
            at_top.shift_right_signed(V::splat(31)).store(&mut active.plane, part);
        }
        active
    }

    /// Copies only the lanes in this set.
    #[inline(always)]
    pub fn copy<V: Vector>(&self, from: &Plane, to: &mut Plane) {
        for part in V::PARTS {
            V::load(&self.plane, part)
                .blend(V::load(from, part), V::load(to, part))
                .store(to, part);
        }
    }
}

/// A bit for each lane where the predicate is true.
#[inline(always)]
pub fn truths<V: Vector>(predicate: &Plane) -> u32 {
    let mut bits = 0;
    for part in V::PARTS {
        bits |= V::load(predicate, part).bits() << (part * V::LANES);
    }
    bits
}

/// A bit for each lane that holds `word`.
#[inline(always)]
pub fn lanes_with<V: Vector>(plane: &Plane, word: u32) -> u32 {
    let mut bits = 0;
    for part in V::PARTS {
        bits |= V::load(plane, part).equal(V::splat(word)).bits() << (part * V::LANES);
    }
    bits
}

impl Frame<'_> {
    #[inline(always)]
    pub fn plane(&self, slot: PlaneIndex) -> &Plane {
        &self.planes[usize::from(slot)]
    }

    /// Sets registers in the lanes of `mask`.
    #[inline(always)]
    pub fn set<'p, V: Vector>(
        &mut self,
        slots: &[PlaneIndex],
        values: impl IntoIterator<Item = &'p Plane>,
        mask: u32,
    ) {
        if mask == self.lanes {
            for (&slot, value) in slots.iter().zip(values) {
                self.planes[usize::from(slot)] = *value;
            }
        } else {
            let active = LaneSet::of::<V>(mask);
            for (&slot, value) in slots.iter().zip(values) {
                active.copy::<V>(value, &mut self.planes[usize::from(slot)]);
            }
        }
    }

    /// A hash of the variables, used to detect a loop that makes no progress.
    pub fn fingerprint(&self) -> u64 {
        let mut sums = [0u32; 32];
        for &slot in &self.code.variables {
            for (sum, word) in sums.iter_mut().zip(&self.plane(slot).0) {
                *sum = sum.rotate_left(5).wrapping_add(*word);
            }
        }
        sums.iter().fold(0, |all, &sum| all.wrapping_mul(0x1_0000_01b3) ^ u64::from(sum))
    }
}
