//! Merges neighbouring instructions that each do part of one wider operation.

use super::prune::Uses;
use crate::code::Opcode::{self, *};
use crate::code::{Access, LaunchConstant, SpecialRegister};
use crate::ir::{ConstantPool, IrFunction, IrInstruction, Value, ZERO};

/// How many instructions apart two accesses may be, and still be joined.
const FURTHEST: usize = 48;

/// Merges pairs that compute the two halves of one product or sum. Returns whether it found any.
pub fn join_halves(function: &mut IrFunction, uses: &Uses) -> bool {
    let mut were_any = false;
    for block in &mut function.blocks {
        block.instructions.dedup_by(|second, first| {
            let Some(both) = whole(first, second, uses) else { return false };
            (*first, were_any) = (both, true);
            true
        });
    }
    were_any
}

fn whole(first: &IrInstruction, second: &IrInstruction, uses: &Uses) -> Option<IrInstruction> {
    match (first.opcode, second.opcode) {
        (Multiply, MultiplyHigh) if first.sources() == second.sources() => {
            let results = [first.results()[0], second.results()[0]];
            Some(IrInstruction::new(MultiplyWide, 0, first.sources(), &results))
        }
        (AddCarry, AddCarry) | (SubtractCarry, SubtractCarry) => {
            let (&[a, c, carry_in], &[low, between]) = (first.sources(), first.results()) else {
                return None;
            };
            let (&[b, d, taken], &[high, carry_out]) = (second.sources(), second.results()) else {
                return None;
            };
            let is_one_sum = taken == between && uses.of(between) == 1 && b != low && d != low;
            let make = |opcode, sources: &[Value]| {
                IrInstruction::new(opcode, 0, sources, &[low, high, carry_out])
            };
            is_one_sum.then(|| match (first.opcode, [a, b, c, d]) {
                (AddCarry, [ZERO, ZERO, x, y] | [x, y, ZERO, ZERO]) => {
                    make(Carry64, &[x, y, carry_in])
                }
                (AddCarry, _) => make(AddCarry64, &[a, b, c, d, carry_in]),
                _ => make(SubtractCarry64, &[a, b, c, d, carry_in]),
            })
        }
        (MultiplyLowCarry, MultiplyHighCarry) => {
            let (&[a, b, c_low, carry_in], &[low, between]) = (first.sources(), first.results())
            else {
                return None;
            };
            let (&[x, y, c_high, taken], &[high, carry_out]) = (second.sources(), second.results())
            else {
                return None;
            };
            let is_one_product =
                [a, b] == [x, y] && taken == between && uses.of(between) == 1 && c_high != low;
            let sources = [a, b, c_low, c_high, carry_in];
            is_one_product.then(|| {
                IrInstruction::new(MultiplyWideCarry, 0, &sources, &[low, high, carry_out])
            })
        }
        _ => None,
    }
}

/// Merges accesses to adjacent words, such as a structure's members, so that each lane's address is
/// checked once. Also marks the accesses whose address is the same in all lanes.
pub fn join_accesses(function: &mut IrFunction) {
    for block in &mut function.blocks {
        let mut is_gone = vec![false; block.instructions.len()];
        // Words are joined into pairs, and then pairs into fours.
        for bytes in [4, 8] {
            for at in 0..block.instructions.len() {
                join_from(at, bytes, &mut block.instructions, &mut is_gone);
            }
        }
        for at in 0..block.instructions.len() {
            join_three(at, &mut block.instructions, &mut is_gone, &mut function.temporaries);
        }
        let mut is_gone = is_gone.into_iter();
        block.instructions.retain(|_| is_gone.next() == Some(false));
    }
    let mut is_uniform = vec![false; function.temporaries as usize];
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        mark_uniform(instruction, &mut is_uniform, &function.constants);
    }
}

/// Merges a two-word load and a one-word load, at most a word apart, into a four-word load with one
/// unused word (see [`Access::HOLE`]).
fn join_three(
    at: usize,
    instructions: &mut [IrInstruction],
    is_gone: &mut [bool],
    temporaries: &mut u32,
) {
    let part = |instruction: &IrInstruction| match instruction.opcode {
        Load(access) if access.align() == 4 && !access.is(Access::WHOLE) => Some(access),
        _ => None,
    };
    let first = instructions[at];
    let Some(access) = part(&first).filter(|_| !is_gone[at]) else { return };
    for later in at + 1..instructions.len().min(at + FURTHEST) {
        let second = instructions[later];
        if is_gone[later] || !second.has_effect() {
            continue;
        }
        let Some(other) = part(&second) else { return };
        let distance = i64::from(second.immediate as i32) - i64::from(first.immediate as i32);
        let (lower, upper) = if distance > 0 { (first, second) } else { (second, first) };
        let (low, high) = (lower.results(), upper.results());
        if access.bytes + other.bytes != 12
            || (access.flags ^ other.flags) & !Access::WORDS != 0
            || second.sources() != first.sources()
        {
            continue;
        }
        let hole = match distance.unsigned_abs().checked_sub(4 * low.len() as u64) {
            Some(0) => 3,
            Some(4) => low.len(),
            _ => continue,
        };
        let mut results = [low, high].concat();
        results.insert(hole, Value::Temporary(*temporaries));
        *temporaries += 1;
        let access =
            Access { bytes: 16, flags: access.flags | Access::WORDS | (hole as u8 * Access::HOLE) };
        instructions[at] =
            IrInstruction::new(Load(access), lower.immediate, first.sources(), &results);
        is_gone[later] = true;
        return;
    }
}

/// A merged load takes the place of the first part, and a merged store that of the last. Nothing
/// moves past a store, a poll or a fence.
fn join_from(at: usize, bytes: u8, instructions: &mut [IrInstruction], is_gone: &mut [bool]) {
    let first = instructions[at];
    let is_part =
        |access: Access| access.bytes == bytes && access.align() == 4 && !access.is(Access::WHOLE);
    let (Load(access) | Store(access)) = first.opcode else { return };
    if is_gone[at] || !is_part(access) {
        return;
    }
    let is_load = first.opcode == Load(access);
    for later in at + 1..instructions.len().min(at + FURTHEST) {
        let second = instructions[later];
        if is_gone[later] || !second.has_effect() {
            continue;
        }
        let distance = i64::from(second.immediate as i32) - i64::from(first.immediate as i32);
        if second.opcode == first.opcode
            && second.sources()[..2] == first.sources()[..2]
            && distance.abs() == bytes.into()
        {
            let (lower, upper) = if distance > 0 { (first, second) } else { (second, first) };
            let access = Access { bytes: 2 * bytes, flags: access.flags | Access::WORDS };
            let (opcode, kept, gone) =
                if is_load { (Load(access), at, later) } else { (Store(access), later, at) };
            let sources = [lower.sources(), &upper.sources()[2..]].concat();
            instructions[kept] = IrInstruction::new(
                opcode,
                lower.immediate,
                &sources,
                &[lower.results(), upper.results()].concat(),
            );
            is_gone[gone] = true;
            return;
        }
        if !is_load || !matches!(second.opcode, Load(_)) {
            return;
        }
    }
}

fn mark_uniform(
    instruction: &mut IrInstruction,
    temporaries: &mut [bool],
    constants: &ConstantPool,
) {
    let is_uniform = |value: &Value| match *value {
        Value::Temporary(index) => temporaries[index as usize],
        _ => constants
            .get(*value)
            .is_some_and(|constant| !matches!(constant, LaunchConstant::Lanes(_))),
    };
    let gives_uniform = match instruction.opcode {
        Load(_) | Store(_) if instruction.sources()[..2].iter().all(is_uniform) => {
            if let Load(access) | Store(access) = &mut instruction.opcode {
                access.flags |= Access::UNIFORM;
            }
            false
        }
        Opcode::Special(which) => which == SpecialRegister::StackBase,
        Add | Add64 => instruction.sources().iter().all(is_uniform),
        _ => false,
    };
    for result in instruction.results() {
        if let Value::Temporary(index) = *result {
            temporaries[index as usize] = gives_uniform;
        }
    }
}
