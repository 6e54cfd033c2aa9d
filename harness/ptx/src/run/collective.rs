//! What warp-wide instructions compute, once all their lanes have arrived.

use super::execute::WarpContext;
use super::frame::{LaneSet, lanes_with, truths};
use super::{first_lane, lanes};
use crate::UndefinedResult;
use crate::code::{CollectiveOp, ControlSite, Opcode};
use crate::raw::{Plane, Vector};

/// The member mask, and up to two operands.
pub type Sources<'p> = [&'p Plane; 3];

#[inline(always)]
pub fn sources<'p>(site: &ControlSite, planes: &'p [Plane]) -> Sources<'p> {
    let source =
        |index: usize| &planes[usize::from(site.sources[index.min(site.sources.len() - 1)])];
    [source(0), source(1), source(2)]
}

/// Runs the instruction now if all its members are running or have exited. Returns whether it ran.
#[inline(always)]
pub fn at_once<V: Vector>(
    kind: CollectiveOp,
    site: &ControlSite,
    planes: &mut [Plane],
    active: &LaneSet,
    others_remain: bool,
    context: &mut WarpContext,
) -> bool {
    let (sources, elsewhere) = (sources(site, planes), context.alive & !active.mask);
    if elsewhere != 0 {
        let mut named = V::splat(0);
        for part in V::PARTS {
            named = named | (V::load(sources[0], part) & V::load(&active.plane, part));
        }
        if !(named & V::splat(elsewhere)).is_zero() {
            return false;
        }
    }
    let results = compute::<V>(kind, sources, active.mask, context.undefined);
    for (&slot, result) in site.results.iter().zip(&results) {
        match others_remain {
            true => active.copy::<V>(result, &mut planes[usize::from(slot)]),
            false => planes[usize::from(slot)] = *result,
        }
    }
    true
}

#[inline(always)]
pub fn compute<V: Vector>(
    kind: CollectiveOp,
    [members, a, b]: Sources,
    mask: u32,
    undefined: &mut UndefinedResult,
) -> [Plane; 2] {
    let [mut first, mut second] = [Plane::default(); 2];
    match kind {
        CollectiveOp::Synchronise => {}
        CollectiveOp::Shuffle => {
            for part in V::PARTS {
                V::load(b, part).look_up(a).store(&mut first, part);
            }
            // Real kernels read from lanes that do not exist, and rely on getting zero.
            if mask != u32::MAX {
                for lane in lanes(mask).filter(|&lane| mask >> (b.0[lane] % 32) & 1 == 0) {
                    first.0[lane] = 0;
                    undefined.absent_lane_reads += 1;
                }
            }
        }
        CollectiveOp::Ballot => {
            let truths = truths::<V>(a);
            for part in V::PARTS {
                (V::load(members, part) & V::splat(mask & truths)).store(&mut first, part);
                (V::load(members, part) & V::splat(mask & !truths)).store(&mut second, part);
            }
        }
        CollectiveOp::Match => {
            for lane in lanes(mask) {
                let same = lanes_with::<V>(a, a.0[lane]) & lanes_with::<V>(b, b.0[lane]);
                second.0[lane] = members.0[lane] & mask;
                first.0[lane] = second.0[lane] & same;
            }
        }
        CollectiveOp::Reduce(opcode) => {
            let mut left = mask;
            while left != 0 {
                let named = members.0[first_lane(left)];
                let total = lanes(named & mask).map(|lane| a.0[lane]).reduce(combination(opcode));
                let group = lanes_with::<V>(members, named) & left;
                for lane in lanes(group) {
                    first.0[lane] = total.unwrap_or(0);
                }
                left &= !group;
            }
        }
    }
    [first, second]
}

fn combination(opcode: Opcode) -> fn(u32, u32) -> u32 {
    match opcode {
        Opcode::Min => u32::min,
        Opcode::Max => u32::max,
        Opcode::MinSigned => |a, b| (a as i32).min(b as i32) as u32,
        Opcode::MaxSigned => |a, b| (a as i32).max(b as i32) as u32,
        Opcode::And => |a, b| a & b,
        Opcode::Or => |a, b| a | b,
        Opcode::Xor => |a, b| a ^ b,
        _ => u32::wrapping_add,
    }
}
