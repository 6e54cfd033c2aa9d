//! Fuses instructions with those that compute their operands. Each fusion saves a dispatch, and a
//! store and a load of a plane.

use super::patterns::FusionContext;
use super::prune::{Uses, is_needed};
use crate::code::Opcode::{Equal, Less, LessSigned, Xor};
use crate::ir::Value::Temporary;
use crate::ir::{IrFunction, IrInstruction, ONES, TerminatorKind, Value};

pub fn fuse(function: &mut IrFunction, mut uses: Uses) -> Uses {
    let mut definitions = vec![0; function.temporaries as usize];
    for block in &mut function.blocks {
        let instructions = &mut block.instructions;
        for at in 0..instructions.len() {
            while let Some(fused) =
                (FusionContext { instructions, definitions: &definitions, uses: &uses })
                    .fused(&instructions[at])
            {
                let old = std::mem::replace(&mut instructions[at], fused);
                uses.change(fused.sources(), 1);
                release(old.sources(), instructions, &definitions, &mut uses);
            }
            for result in instructions[at].results() {
                if let Temporary(index) = *result {
                    definitions[index as usize] = at as u32;
                }
            }
        }
        let earlier = FusionContext { instructions, definitions: &definitions, uses: &uses };
        if block.end.kind == TerminatorKind::Branch
            && let Some((Xor, &[opposite, ONES])) = earlier.source_of(block.end.sources[0])
        {
            uses.change(&[opposite], 1);
            release(&block.end.sources, instructions, &definitions, &mut uses);
            block.end.sources[0] = opposite;
            block.end.successors.reverse();
        }
        instructions.retain(|instruction| is_needed(instruction, &uses));
    }
    uses
}

/// Drops one use of each value, and then of the sources of any instruction that this leaves unused.
fn release(values: &[Value], instructions: &[IrInstruction], definitions: &[u32], uses: &mut Uses) {
    let mut waiting = values.to_vec();
    while let Some(value) = waiting.pop() {
        uses.change(&[value], -1);
        if let Temporary(index) = value {
            let definition = &instructions[definitions[index as usize] as usize];
            if !is_needed(definition, uses) {
                waiting.extend(definition.sources());
            }
        }
    }
}

pub fn fuse_branches(function: &mut IrFunction) {
    let uses = Uses::count(function);
    for block in function.blocks.iter_mut().filter(|block| block.end.kind == TerminatorKind::Branch)
    {
        let gives_condition = |it: &IrInstruction| {
            it.results() == block.end.sources && matches!(it.opcode, Equal | Less | LessSigned)
        };
        if uses.of(block.end.sources[0]) == 1
            && let Some(at) = block.instructions.iter().rposition(gives_condition)
        {
            let comparison = block.instructions.remove(at);
            block.end.kind = TerminatorKind::Compare(comparison.opcode);
            block.end.sources = comparison.sources().to_vec();
            if comparison.immediate != 0 {
                block.end.successors.reverse();
            }
        }
    }
}
