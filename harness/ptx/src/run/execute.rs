//! The interpreter's loop.

use std::slice::Iter;

use super::LaneResult;
use super::frame::{Frame, LaneSet, Path};
use super::grid::Grid;
use super::memory::WarpMemory;
use super::step::{RunningLanes, StepResult, step};
use crate::UndefinedResult;
use crate::code::{ControlSite, Op, SLOTS};
use crate::raw::{Plane, Vector};

/// A warp pauses after about this many instructions, so that a spin loop cannot starve the others.
pub const FUEL: i32 = 1 << 17;

/// Everything that a warp's instructions can see, apart from their frame.
pub struct WarpContext<'m, 'a> {
    pub grid: &'a Grid<'a>,
    pub memory: WarpMemory<'m, 'a>,
    pub undefined: &'m mut UndefinedResult,
    pub block: [u32; 3],
    pub warp: usize,
    /// The lanes that have not exited.
    pub alive: u32,
    pub effort: Effort,
    /// Whether this turn began just after a barrier at which other warps also waited.
    pub follows_barrier: bool,
}

/// What a warp has done since it last paused.
#[derive(Clone, Copy)]
pub struct Effort {
    pub fuel: i32,
    pub has_polled: bool,
    pub has_slept: bool,
}

impl Effort {
    pub const FRESH: Self = Self { fuel: FUEL, has_polled: false, has_slept: false };
}

pub enum StopReason<'a> {
    /// The fuel ran out, at the end of a loop.
    OutOfFuel,
    /// The other warps should have a turn. These lanes stopped in the middle of a basic block, so
    /// they must be the first of this warp to resume.
    Yielded,
    /// These lanes reached a site that the warp must handle. The path points just past it.
    At(&'a ControlSite, Path),
}

/// Runs the frame's paths, lowest address first, until one needs something outside the frame.
#[inline(always)]
pub fn execute<'a, V: Vector>(
    frame: &mut Frame<'a>,
    context: &mut WarpContext<'_, 'a>,
) -> LaneResult<StopReason<'a>> {
    let (code, planes) = (frame.code, &mut frame.planes[..]);
    let mut path = frame.paths.take_lowest().expect("the frame can run");
    // `black_box` keeps this rarely used state out of the registers that the hot path needs.
    let saved = &mut SavedResults::default();
    let saved = std::hint::black_box(saved);
    'paths: loop {
        // When these lanes reach the next path's address, they merge with it.
        let limit = frame.paths.lowest().map_or(code.ops.len(), |next| next.pc as usize);
        let (mask, others_remain) = (path.mask, path.mask != frame.lanes);
        let running = RunningLanes { active: LaneSet::of::<V>(mask), others_remain };
        let keeps = std::hint::black_box(if others_remain { u8::MAX } else { 0 });
        let mut ops = code.ops[path.pc as usize..limit].iter();
        loop {
            let Some(op) = ops.next() else {
                let Some(rest) = saved.restore::<V>(planes, &running.active) else { break };
                ops = rest;
                continue;
            };
            if op.kept & keeps != 0 {
                saved.save(planes, op, std::mem::take(&mut ops));
            }
            let taken = match step::<V>(code, planes, op, &running, context)? {
                StepResult::Next => continue,
                StepResult::Branch(lanes) if lanes & mask == 0 => continue,
                StepResult::Branch(lanes) => lanes & mask,
                StepResult::Yield => {
                    frame.paths.add((limit - ops.len() - 1) as u32, mask);
                    return Ok(StopReason::Yielded);
                }
                StepResult::Site => {
                    let pc = (limit - ops.len()) as u32;
                    return Ok(StopReason::At(
                        &code.sites[op.immediate as usize],
                        Path { pc, mask },
                    ));
                }
            };
            let (next, target) = ((limit - ops.len()) as u32, op.immediate);
            let (mut lower, mut higher) =
                (Path { pc: next, mask: mask & !taken }, Path { pc: target, mask: taken });
            if target < next {
                (lower, higher) = (higher, lower);
                context.effort.fuel -= (next - target) as i32;
                if context.effort.fuel < 0 {
                    frame.paths.add_all([lower, higher]);
                    return Ok(StopReason::OutOfFuel);
                }
            }
            if taken != mask {
                frame.paths.add(higher.pc, higher.mask);
                path = frame.paths.exchange(lower);
            } else if (target as usize) < limit {
                ops = code.ops[target as usize..limit].iter();
                continue;
            } else {
                path = frame.paths.exchange(Path { pc: target, mask });
            }
            continue 'paths;
        }
        path = frame.paths.exchange(Path { pc: limit as u32, mask });
    }
}

/// Operations write all lanes. If lanes that are not running need their old values, those are saved
/// here, the operation runs alone, and they are restored. Other operations then pay only for one
/// test, and none pays for masking.
#[derive(Default)]
struct SavedResults<'a> {
    /// The operation, and those that follow it.
    ops: Option<(&'a Op, Iter<'a, Op>)>,
    saved: [Plane; 4],
}

impl<'a> SavedResults<'a> {
    #[inline(always)]
    fn save(&mut self, planes: &[Plane], op: &'a Op, rest: Iter<'a, Op>) {
        self.ops = Some((op, rest));
        for index in 0..4 {
            if index == 0 || index < usize::from(op.kept) {
                self.saved[index] = planes[usize::from(op.slots[SLOTS - 1 - index])];
            }
        }
    }

    #[inline(always)]
    fn restore<V: Vector>(
        &mut self,
        planes: &mut [Plane],
        active: &LaneSet,
    ) -> Option<Iter<'a, Op>> {
        let (op, rest) = self.ops.take()?;
        for index in 0..4 {
            if index == 0 || index < usize::from(op.kept) {
                let plane = &mut planes[usize::from(op.slots[SLOTS - 1 - index])];
                for part in V::PARTS {
                    let (new, old) = (V::load(plane, part), V::load(&self.saved[index], part));
                    V::load(&active.plane, part).blend(new, old).store(plane, part);
                }
            }
        }
        Some(rest)
    }
}
