//! What each operation does.

use std::sync::atomic::{Ordering, fence};
use std::time::SystemTime;

use super::arithmetic::*;
use super::execute::{Effort, FUEL, WarpContext};
use super::frame::{LaneSet, truths};
use super::{LaneResult, access, collective, first_lane, lanes};
use crate::StateSpace;
use crate::address::{join, split};
use crate::code::{Bytecode, DoubleOp, Op, Opcode, SLOTS, SiteAction, SpecialRegister};
use crate::raw::{Plane, Vector};

const FUEL_FOR_POLL: i32 = FUEL / 8;

/// Computes an operation's results from its sources, one host vector at a time.
macro_rules! vectors {
    ($planes:ident, $op:ident, |$($source:ident),+| $results:expr) => {{
        let [$($source),+, ..] = $op.slots;
        let slots = result_slots($op, $planes);
        for part in V::PARTS {
            $(let $source = V::load(&$planes[usize::from($source)], part);)+
            store_part($results, slots, $planes, part);
        }
    }};
}

/// Checks the results' indices up front, so that the compiler need not check after each store.
#[inline(always)]
fn result_slots<const COUNT: usize>(op: &Op, planes: &[Plane]) -> [usize; COUNT] {
    let mut slots = [0; COUNT];
    for (index, slot) in slots.iter_mut().enumerate() {
        *slot = op.slots[SLOTS - COUNT + index].into();
        assert!(*slot < planes.len());
    }
    slots
}

#[inline(always)]
fn store_part<V: Vector, const COUNT: usize>(
    results: [V; COUNT],
    slots: [usize; COUNT],
    planes: &mut [Plane],
    part: usize,
) {
    for index in 0..COUNT {
        results[index].store(&mut planes[slots[index]], part);
    }
}

/// Like `vectors`, but written for one lane. The compiler may still vectorise it.
macro_rules! words {
    ($planes:ident, $op:ident, |$($source:ident),+| $count:literal $results:expr) => {
        V::enter(#[inline(always)] || {
            let [$($source),+, ..] = $op.slots;
            $(let $source = &$planes[usize::from($source)].0;)+
            let mut results = [Plane::default(); $count];
            for lane in 0..32 {
                $(let $source = $source[lane];)+
                let words: [u32; $count] = $results;
                for index in 0..$count {
                    results[index].0[lane] = words[index];
                }
            }
            set_results($planes, $op, &results);
        })
    };
}

#[inline(always)]
pub fn set_results<const COUNT: usize>(planes: &mut [Plane], op: &Op, results: &[Plane; COUNT]) {
    for (index, result) in results.iter().enumerate() {
        planes[usize::from(op.slots[SLOTS - COUNT + index])] = *result;
    }
}

/// The lanes where a comparison of an operation's two sources holds.
macro_rules! lanes_where {
    ($planes:ident, $op:ident, |$a:ident, $b:ident| $truth:expr) => {{
        let mut bits = 0;
        for part in V::PARTS {
            let $a = V::load(&$planes[usize::from($op.slots[0])], part);
            let $b = V::load(&$planes[usize::from($op.slots[1])], part);
            bits |= $truth.bits() << (part * V::LANES);
        }
        bits
    }};
}

/// What the interpreter should do after an operation.
pub enum StepResult {
    Next,
    /// These lanes jump to the operation's target, if they are running.
    Branch(u32),
    Site,
    /// Let the other warps run, and then try this operation again.
    Yield,
}

/// The lanes that are running.
pub struct RunningLanes {
    pub active: LaneSet,
    /// Whether the frame has other lanes, whose values must be kept.
    pub others_remain: bool,
}

impl WarpContext<'_, '_> {
    /// On a GPU, warps leave a barrier together. So a kernel can read shared memory just after a
    /// barrier and overwrite it well before the next, and work, although that is a race. sppark's
    /// polynomial division does this. To match, a warp that has read shared memory since a barrier
    /// yields before its first write, so that the other warps do their reads first.
    #[inline(always)]
    fn should_yield(&self, high_words: &Plane, mask: u32) -> bool {
        self.follows_barrier
            && self.memory.has_read_shared
            && StateSpace::of(join(0, high_words.0[first_lane(mask)])) == StateSpace::Shared
    }
}

/// Runs one operation, and writes its results in all lanes.
#[inline(always)]
pub fn step<V: Vector>(
    code: &Bytecode,
    planes: &mut [Plane],
    op: &Op,
    running: &RunningLanes,
    context: &mut WarpContext,
) -> LaneResult<StepResult> {
    let (active, mask) = (&running.active, running.active.mask);
    let branch = |lanes: u32, negated: bool| {
        Ok(StepResult::Branch(lanes ^ u32::from(negated).wrapping_neg()))
    };
    match op.opcode {
        Opcode::Copy => vectors!(planes, op, |a| [a]),
        Opcode::Select => vectors!(planes, op, |a, b, c| [c.select(a, b)]),
        Opcode::Add => vectors!(planes, op, |a, b| [a + b]),
        Opcode::Subtract => vectors!(planes, op, |a, b| [a - b]),
        Opcode::Multiply => vectors!(planes, op, |a, b| [a.multiply(b)]),
        Opcode::MultiplyHigh => vectors!(planes, op, |a, b| [multiply_high(a, b)]),
        Opcode::MultiplyAdd => vectors!(planes, op, |a, b, c| [a.multiply(b) + c]),
        Opcode::Min => vectors!(planes, op, |a, b| [a.min(b)]),
        Opcode::Max => vectors!(planes, op, |a, b| [a.max(b)]),
        Opcode::MinSigned => vectors!(planes, op, |a, b| [a.min_signed(b)]),
        Opcode::MaxSigned => vectors!(planes, op, |a, b| [a.max_signed(b)]),
        Opcode::And => vectors!(planes, op, |a, b| [a & b]),
        Opcode::Or => vectors!(planes, op, |a, b| [a | b]),
        Opcode::Xor => vectors!(planes, op, |a, b| [a ^ b]),
        Opcode::AndNot => vectors!(planes, op, |a, b| [a.and_not(b)]),
        Opcode::Xor3 => vectors!(planes, op, |a, b, c| [a ^ b ^ c]),
        Opcode::ShiftAdd => vectors!(planes, op, |a, b, c| [a.shift_left(b) + c]),
        Opcode::ShiftAnd => vectors!(planes, op, |a, b, c| [a.shift_right(b) & c]),
        Opcode::ShiftLeft => vectors!(planes, op, |a, b| [a.shift_left(b)]),
        Opcode::ShiftRight => vectors!(planes, op, |a, b| [a.shift_right(b)]),
        Opcode::ShiftRightSigned => vectors!(planes, op, |a, b| [a.shift_right_signed(b)]),
        Opcode::FunnelLeft => vectors!(planes, op, |a, b, c| [funnel_left(a, b, c)]),
        Opcode::FunnelRight => vectors!(planes, op, |a, b, c| [funnel_right(a, b, c)]),
        Opcode::CountOnes => words!(planes, op, |a| 1[a.count_ones()]),
        Opcode::LeadingZeros => vectors!(planes, op, |a| [leading_zeros(a)]),
        Opcode::ReverseBits => words!(planes, op, |a| 1[a.reverse_bits()]),
        Opcode::Permute => V::enter(
            #[inline(always)]
            || vectors!(planes, op, |a, b, c| [permute(a, b, c)]),
        ),
        Opcode::Divide => words!(planes, op, |a, b| 1[divide(a, b)]),
        Opcode::Equal => vectors!(planes, op, |a, b| [a.equal(b) ^ V::splat(op.immediate)]),
        Opcode::Less => vectors!(planes, op, |a, b| [at_least(a, b) ^ V::splat(!op.immediate)]),
        Opcode::LessSigned => {
            vectors!(planes, op, |a, b| [b.greater_signed(a) ^ V::splat(op.immediate)])
        }
        Opcode::AddCarry => vectors!(planes, op, |a, b, c| add_with_carry(a, b, c)),
        Opcode::SubtractCarry => {
            vectors!(planes, op, |a, b, c| add_with_carry(a, not(b), c))
        }
        Opcode::AddCarry64 => {
            vectors!(planes, op, |a, b, c, d, e| add_64_with_carry([a, b], [c, d], e))
        }
        Opcode::SubtractCarry64 => {
            vectors!(planes, op, |a, b, c, d, e| add_64_with_carry([a, b], [not(c), not(d)], e))
        }
        Opcode::Carry64 => vectors!(planes, op, |a, b, c| carry_64([a, b], c)),
        Opcode::MultiplyLowCarry => {
            vectors!(planes, op, |a, b, c, d| add_with_carry(a.multiply(b), c, d))
        }
        Opcode::MultiplyHighCarry => {
            vectors!(planes, op, |a, b, c, d| add_with_carry(multiply_high(a, b), c, d))
        }
        Opcode::MultiplyWideCarry => {
            vectors!(planes, op, |a, b, c, d, e| multiply_wide_with_carry(a, b, [c, d], e))
        }
        Opcode::MultiplyWide => vectors!(planes, op, |a, b| multiply_wide(a, b)),
        Opcode::MultiplyWideSigned => {
            vectors!(planes, op, |a, b| multiply_wide_signed(a, b))
        }
        Opcode::MultiplyAddWide => {
            vectors!(planes, op, |a, b, c, d| add_64(multiply_wide(a, b), [c, d]))
        }
        Opcode::MultiplyAddWideSigned => {
            vectors!(planes, op, |a, b, c, d| add_64(multiply_wide_signed(a, b), [c, d]))
        }
        Opcode::ShiftAdd64 => vectors!(planes, op, |a, b, c, d, e| add_64(
            [a.shift_left(c), funnel_left(a, b, c)],
            [d, e]
        )),
        Opcode::ShiftAddSigned64 => {
            vectors!(planes, op, |a, b, c, d| add_64(shift_left_signed(a, b), [c, d]))
        }
        Opcode::AddModulo => vectors!(planes, op, |a, b, c| [reduce(a + b, c)]),
        Opcode::SubtractModulo => {
            vectors!(planes, op, |a, b, c| [a - b + c.and_not(at_least(a, b))])
        }
        Opcode::Montgomery => vectors!(planes, op, |a, b, c, d| [montgomery(a, b, c, d)]),
        Opcode::MontgomeryProduct => {
            vectors!(planes, op, |a, b, c, d| [montgomery_product(a, b, c, d)])
        }
        Opcode::Add64 => vectors!(planes, op, |a, b, c, d| add_64([a, b], [c, d])),
        Opcode::Subtract64 => {
            vectors!(planes, op, |a, b, c, d| subtract_64([a, b], [c, d]))
        }
        Opcode::Equal64 => {
            vectors!(planes, op, |a, b, c, d| [(a.equal(c) & b.equal(d)) ^ V::splat(op.immediate)])
        }
        Opcode::Less64 => {
            vectors!(planes, op, |a, b, c, d| [less_64([a, b], [c, d]) ^ V::splat(op.immediate)])
        }
        Opcode::LessSigned64 => {
            vectors!(planes, op, |a, b, c, d| [
                less_signed_64([a, b], [c, d]) ^ V::splat(op.immediate)
            ])
        }
        Opcode::ShiftLeft64 => vectors!(planes, op, |a, b, c| shift_left_64(a, b, c)),
        Opcode::ShiftRight64 => vectors!(planes, op, |a, b, c| shift_right_64(a, b, c)),
        Opcode::FloatAdd => vectors!(planes, op, |a, b| [canonical(a.float_add(b))]),
        Opcode::FloatSubtract => {
            vectors!(planes, op, |a, b| [canonical(a.float_subtract(b))])
        }
        Opcode::FloatMultiply => {
            vectors!(planes, op, |a, b| [canonical(a.float_multiply(b))])
        }
        Opcode::FloatDivide => vectors!(planes, op, |a, b| [canonical(a.float_divide(b))]),
        Opcode::FloatFma => vectors!(planes, op, |a, b, c| [canonical(a.float_fma(b, c))]),
        Opcode::FloatRoot => vectors!(planes, op, |a| [canonical(a.float_root())]),
        Opcode::FloatMin => vectors!(planes, op, |a, b| [float_min(a, b)]),
        Opcode::FloatMax => vectors!(planes, op, |a, b| [float_max(a, b)]),
        Opcode::FloatFlush => vectors!(planes, op, |a| [flush(a)]),
        Opcode::FloatEqual => {
            vectors!(planes, op, |a, b| [a.float_equal(b) ^ V::splat(op.immediate)])
        }
        Opcode::FloatLess => {
            vectors!(planes, op, |a, b| [a.float_less(b) ^ V::splat(op.immediate)])
        }
        Opcode::FloatAtMost => {
            vectors!(planes, op, |a, b| [a.float_at_most(b) ^ V::splat(op.immediate)])
        }
        Opcode::FloatRound(mode) => {
            vectors!(planes, op, |a| [canonical(a.float_round(mode))])
        }
        Opcode::FloatToSigned => vectors!(planes, op, |a| [float_to_signed(a)]),
        Opcode::SignedToFloat => vectors!(planes, op, |a| [a.signed_to_float()]),
        Opcode::Double(operation) => double::<V>(operation, planes, op),
        Opcode::EachLane => each_lane(code, planes, op, mask),
        Opcode::Special(which) => special::<V>(which, planes, op, mask, context),
        Opcode::Load(access) => access::load::<V>(access, planes, op, active, &mut context.memory)?,
        Opcode::Store(_) if context.should_yield(&planes[usize::from(op.slots[1])], mask) => {
            return Ok(StepResult::Yield);
        }
        Opcode::Store(access) => {
            access::store::<V>(access, planes, op, active, &mut context.memory)?
        }
        Opcode::Atomic(access) => {
            let change = &code.lane_functions[op.immediate as usize];
            access::atomic::<V>(access, change, planes, op, active, &mut context.memory)?;
        }
        Opcode::Poll => {
            context.effort.fuel = (context.effort.fuel - FUEL_FOR_POLL).max(-FUEL);
            context.effort.has_polled = true;
        }
        Opcode::Sleep => {
            context.effort =
                Effort { fuel: context.effort.fuel.min(0), has_polled: true, has_slept: true }
        }
        Opcode::Fence { sequential: true } => fence(Ordering::SeqCst),
        Opcode::Fence { sequential: false } => fence(Ordering::AcqRel),
        Opcode::Allocate => {
            let start =
                context.memory.allocate(&planes[usize::from(op.slots[0])], op.immediate, mask)?;
            set_results(planes, op, &[Plane([start; 32])]);
        }
        // Lanes that are not running may still be using their stack allocations.
        Opcode::RestoreStack if running.others_remain => {}
        Opcode::RestoreStack => context.memory.restore(&planes[usize::from(op.slots[0])], mask),
        Opcode::Jump => return branch(0, true),
        Opcode::Branch { negated } => {
            return branch(truths::<V>(&planes[usize::from(op.slots[0])]), negated);
        }
        Opcode::BranchEqual { negated } => {
            return branch(lanes_where!(planes, op, |a, b| a.equal(b)), negated);
        }
        Opcode::BranchLess { negated } => {
            return branch(!lanes_where!(planes, op, |a, b| at_least(a, b)), negated);
        }
        Opcode::BranchLessSigned { negated } => {
            return branch(lanes_where!(planes, op, |a, b| b.greater_signed(a)), negated);
        }
        Opcode::Shuffle if mask == u32::MAX => {
            let values = planes[usize::from(op.slots[1])];
            vectors!(planes, op, |_members, _values, lanes| [lanes.look_up(&values)]);
        }
        Opcode::Ballot if mask == context.alive => {
            let truths = V::splat(truths::<V>(&planes[usize::from(op.slots[1])]) & mask);
            vectors!(planes, op, |members| [members & truths]);
        }
        Opcode::Site | Opcode::Shuffle | Opcode::Ballot => {
            let site = &code.sites[op.immediate as usize];
            let SiteAction::Collective(kind) = site.action else { return Ok(StepResult::Site) };
            let keeps = running.others_remain;
            if !V::enter(
                #[inline(always)]
                || collective::at_once::<V>(kind, site, planes, active, keeps, context),
            ) {
                return Ok(StepResult::Site);
            }
        }
    }
    Ok(StepResult::Next)
}

#[inline(always)]
fn double<V: Vector>(operation: DoubleOp, planes: &mut [Plane], op: &Op) {
    #[inline(always)]
    fn value(low: u32, high: u32) -> f64 {
        f64::from_bits(join(low, high))
    }
    #[inline(always)]
    fn bits(value: f64) -> [u32; 2] {
        split(value.to_bits())
    }
    let truth = |holds: bool| [u32::from(holds).wrapping_neg() ^ op.immediate];
    match operation {
        DoubleOp::Add => words!(planes, op, |a, b, c, d| 2 bits(value(a, b) + value(c, d))),
        DoubleOp::Subtract => words!(planes, op, |a, b, c, d| 2 bits(value(a, b) - value(c, d))),
        DoubleOp::Multiply => words!(planes, op, |a, b, c, d| 2 bits(value(a, b) * value(c, d))),
        DoubleOp::Divide => words!(planes, op, |a, b, c, d| 2 bits(value(a, b) / value(c, d))),
        DoubleOp::Fma => {
            words!(planes, op, |a, b, c, d, e, f| 2 bits(value(a, b).mul_add(value(c, d), value(e, f))))
        }
        DoubleOp::Root => words!(planes, op, |a, b| 2 bits(value(a, b).sqrt())),
        DoubleOp::Equal => words!(planes, op, |a, b, c, d| 1 truth(value(a, b) == value(c, d))),
        DoubleOp::Less => words!(planes, op, |a, b, c, d| 1 truth(value(a, b) < value(c, d))),
        DoubleOp::AtMost => words!(planes, op, |a, b, c, d| 1 truth(value(a, b) <= value(c, d))),
        DoubleOp::FromFloat => words!(planes, op, |a| 2 bits(f32::from_bits(a).into())),
        DoubleOp::ToFloat => words!(planes, op, |a, b| 1[(value(a, b) as f32).to_bits()]),
    }
}

#[inline(never)]
fn each_lane(code: &Bytecode, planes: &mut [Plane], op: &Op, mask: u32) {
    let compute = &code.lane_functions[op.immediate as usize];
    let sources: [&Plane; 6] = std::array::from_fn(|index| &planes[usize::from(op.slots[index])]);
    let [mut low, mut high] = [Plane::default(); 2];
    for lane in lanes(mask) {
        let operand = |index: usize| join(sources[index].0[lane], sources[index + 1].0[lane]);
        [low.0[lane], high.0[lane]] = split(compute(operand(0), operand(2), operand(4)));
    }
    set_results(planes, op, &[low, high]);
}

#[inline(always)]
fn special<V: Vector>(
    which: SpecialRegister,
    planes: &mut [Plane],
    op: &Op,
    mask: u32,
    context: &WarpContext,
) {
    let word = match which {
        SpecialRegister::Thread(axis) => {
            return set_results(
                planes,
                op,
                &[context.grid.threads[context.warp][usize::from(axis)]],
            );
        }
        SpecialRegister::Nanoseconds => return clock(planes, op),
        SpecialRegister::Block(axis) => context.block[usize::from(axis)],
        SpecialRegister::Warp => context.warp as u32,
        SpecialRegister::Multiprocessor => context.grid.multiprocessor_of(context.block),
        SpecialRegister::ActiveMask => mask,
        SpecialRegister::StackBase => context.memory.stack.start,
        SpecialRegister::StackTop => context.memory.stack.end,
    };
    set_results(planes, op, &[Plane([word; 32])]);
}

#[inline(never)]
fn clock(planes: &mut [Plane], op: &Op) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    set_results(planes, op, &split(now).map(|word| Plane([word; 32])));
}
