//! Removes dead code, and narrows a two-word operation if only one of its words is used.

use crate::code::Opcode::*;
use crate::ir::{IrFunction, IrInstruction, ONES, Value, ZERO};

/// How often each value is read.
pub struct Uses {
    temporaries: Vec<u32>,
    variables: Vec<u32>,
}

impl Uses {
    pub fn count(function: &IrFunction) -> Self {
        let mut uses = Self {
            temporaries: vec![0; function.temporaries as usize],
            variables: vec![0; function.variables as usize],
        };
        for value in function.blocks.iter().flat_map(|block| block.reads()) {
            uses.change(&[value], 1);
        }
        uses
    }

    /// Zero for a constant.
    pub fn of(&self, value: Value) -> u32 {
        match value {
            Value::Temporary(index) => self.temporaries[index as usize],
            Value::Variable(index) => self.variables[index as usize],
            _ => 0,
        }
    }

    pub fn change(&mut self, values: &[Value], by: i32) {
        for value in values {
            let count = match *value {
                Value::Temporary(index) => &mut self.temporaries[index as usize],
                Value::Variable(index) => &mut self.variables[index as usize],
                _ => continue,
            };
            *count = count.wrapping_add_signed(by);
        }
    }
}

pub fn prune(function: &mut IrFunction) -> Uses {
    let mut uses = Uses::count(function);
    // Go backwards, so that a value which only dead instructions read is found dead too.
    for block in function.blocks.iter_mut().rev() {
        for (variable, value) in std::mem::take(&mut block.assignments) {
            let target = Value::Variable(variable);
            if uses.of(target) > 0 && value != target {
                block.assignments.push((variable, value));
            } else {
                uses.change(&[value], -1);
            }
        }
        for instruction in block.instructions.iter_mut().rev() {
            if !is_needed(instruction, &uses) {
                uses.change(instruction.sources(), -1);
            } else if let Some(narrower) = narrowed(instruction, &uses) {
                uses.change(instruction.sources(), -1);
                uses.change(narrower.sources(), 1);
                *instruction = narrower;
            }
        }
        block.instructions.retain(|instruction| is_needed(instruction, &uses));
    }
    uses
}

pub fn is_needed(instruction: &IrInstruction, uses: &Uses) -> bool {
    instruction.has_effect() || instruction.results().iter().any(|&result| uses.of(result) > 0)
}

fn narrowed(instruction: &IrInstruction, uses: &Uses) -> Option<IrInstruction> {
    if let (&[a, b, c, d, ZERO], &[low, high, carry]) =
        (instruction.sources(), instruction.results())
        && instruction.opcode == MultiplyWideCarry
        && uses.of(carry) == 0
    {
        return Some(IrInstruction::new(MultiplyAddWide, 0, &[a, b, c, d], &[low, high]));
    }
    let &[low, high] = instruction.results() else { return None };
    let only =
        |result, opcode, sources: &[Value]| Some(IrInstruction::new(opcode, 0, sources, &[result]));
    match (instruction.opcode, instruction.sources()) {
        (MultiplyWide, factors) if uses.of(low) == 0 => only(high, MultiplyHigh, factors),
        _ if uses.of(high) > 0 => None,
        (Add64, &[a, _, b, _]) | (AddCarry, &[a, b, ZERO]) => only(low, Add, &[a, b]),
        (Subtract64, &[a, _, b, _]) | (SubtractCarry, &[a, b, ONES]) => {
            only(low, Subtract, &[a, b])
        }
        (AddCarry, &[a, ZERO, carry] | &[ZERO, a, carry]) => only(low, Subtract, &[a, carry]),
        (MultiplyWide | MultiplyWideSigned, factors) => only(low, Multiply, factors),
        (MultiplyAddWide, &[a, b, c, _]) => only(low, MultiplyAdd, &[a, b, c]),
        (ShiftLeft64, &[a, _, by]) => only(low, ShiftLeft, &[a, by]),
        _ => None,
    }
}
