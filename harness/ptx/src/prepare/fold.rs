//! Constant folding and copy propagation.

use crate::LinkedProgram;
use crate::code::LaunchConstant;
use crate::code::Opcode::*;
use crate::ir::Value::{Temporary, Variable, Word};
use crate::ir::{ConstantPool, IrFunction, IrInstruction, ONES, Value, ZERO};

const ANYWHERE: usize = usize::MAX;

pub fn fold(function: &mut IrFunction, program: &LinkedProgram) {
    let mut writes = vec![0u32; function.variables as usize];
    for variable in function.blocks.iter().flat_map(|block| block.writes()) {
        writes[variable as usize] += 1;
    }
    // A site's results change only just before the block that follows the site, and an argument
    // never changes. So if a variable's only assignment copies one of those in that block, the
    // variable can be replaced by the original.
    let mut received_in = vec![None; writes.len()];
    for end in function.blocks.iter().map(|block| &block.end) {
        for &variable in &end.results {
            received_in[variable as usize] = end.successors.first().copied();
        }
    }
    for &variable in &function.parameters {
        received_in[variable as usize] = Some(ANYWHERE);
    }
    let mut known = Replacements {
        temporaries: (0..function.temporaries).map(Temporary).collect(),
        variables: (0..function.variables).map(Variable).collect(),
    };
    for (index, block) in function.blocks.iter_mut().enumerate() {
        block.instructions.retain_mut(|instruction| {
            for source in instruction.sources_mut() {
                *source = known.value(*source);
            }
            let values = fold_instruction(instruction)
                .or_else(|| by_lane(instruction, &mut function.constants))
                .or_else(|| constant_memory(instruction, &mut function.constants, program));
            for (result, value) in instruction.results().iter().zip(values.into_iter().flatten()) {
                if let Temporary(index) = *result {
                    known.temporaries[index as usize] = value;
                }
            }
            values.is_none()
        });
        for source in &mut block.end.sources {
            *source = known.value(*source);
        }
        let mut learnt = Vec::new();
        for (variable, value) in &mut block.assignments {
            let is_here = |block| block == index || block == ANYWHERE;
            let was_received =
                matches!(*value, Variable(from) if received_in[from as usize].is_some_and(is_here));
            *value = known.value(*value);
            // Before its only assignment a variable is undefined, so it may as well have this
            // value.
            let is_fixed = was_received || matches!(value, Word(_) | Value::Constant(_));
            if is_fixed && writes[*variable as usize] == 1 {
                learnt.push((*variable, *value));
            }
        }
        for (variable, value) in learnt {
            known.variables[variable as usize] = value;
        }
    }
}

struct Replacements {
    temporaries: Vec<Value>,
    variables: Vec<Value>,
}

impl Replacements {
    fn value(&self, value: Value) -> Value {
        match value {
            Temporary(index) => self.temporaries[index as usize],
            Variable(index) => self.variables[index as usize],
            _ => value,
        }
    }
}

/// Returns the instruction's results if they are already known. Otherwise it may simplify it in
/// place.
fn fold_instruction(instruction: &mut IrInstruction) -> Option<[Value; 4]> {
    let one = |value| Some([value, ZERO, ZERO, ZERO]);
    let two = |low, high| Some([low, high, ZERO, ZERO]);
    let (opcode, sources) = (instruction.opcode, instruction.sources());
    if let [Word(a), Word(b)] = *sources
        && let Some(word) = evaluate(instruction, [a, b, 0])
    {
        return one(Word(word));
    }
    let (simpler, sources) = match (opcode, sources) {
        (Add | Or | Xor, &[ZERO, a] | &[a, ZERO])
        | (And, &[ONES, a] | &[a, ONES])
        | (Multiply, &[Word(1), a] | &[a, Word(1)])
        | (Subtract | ShiftLeft | ShiftRight | ShiftRightSigned, &[a, ZERO])
        | (Select, &[a, _, ONES] | &[_, a, ZERO])
        | (FunnelLeft, &[_, a, ZERO])
        | (FunnelRight, &[a, _, ZERO]) => return one(a),
        (And | Multiply | MultiplyHigh | MultiplyWide, &[ZERO, _] | &[_, ZERO])
        | (MultiplyHigh, &[Word(1), _] | &[_, Word(1)])
        | (ShiftLeft | ShiftRight | ShiftRightSigned, &[ZERO, _]) => return one(ZERO),
        (Select, &[a, b, _]) if a == b => return one(a),
        (Add64 | Subtract64, &[low, high, ZERO, ZERO])
        | (Add64, &[ZERO, ZERO, low, high] | &[low, ZERO, ZERO, high] | &[ZERO, high, low, ZERO])
        | (MultiplyAddWide, &[ZERO, _, low, high] | &[_, ZERO, low, high]) => {
            return two(low, high);
        }
        (MultiplyAddWide, &[a, b, ZERO, ZERO]) => (MultiplyWide, [a, b]),
        (FunnelLeft, &[low, ZERO, Word(by @ 0..=32)]) => (ShiftRight, [low, Word(32 - by)]),
        (FunnelLeft, &[ZERO, high, by]) => (ShiftLeft, [high, by]),
        (FunnelRight, &[ZERO, high, Word(by @ 0..=32)]) => (ShiftLeft, [high, Word(32 - by)]),
        (FunnelRight, &[low, ZERO, by]) => (ShiftRight, [low, by]),
        (Equal64, &[a, ZERO, b, ZERO]) => (Equal, [a, b]),
        (Less64 | LessSigned64, &[a, ZERO, b, ZERO]) => (Less, [a, b]),
        _ => return None,
    };
    *instruction =
        IrInstruction::new(simpler, instruction.immediate, &sources, instruction.results());
    None
}

/// Folds a value that depends only on the lane's number, as a shuffle's source lane usually does.
fn by_lane(instruction: &IrInstruction, constants: &mut ConstantPool) -> Option<[Value; 4]> {
    let is_known = |source: &Value| {
        matches!(constants.get(*source), Some(LaunchConstant::Word(_) | LaunchConstant::Lanes(_)))
    };
    if instruction.sources().len() > 3 || !instruction.sources().iter().all(is_known) {
        return None;
    }
    let mut numbers = [0; 32];
    for (lane, number) in numbers.iter_mut().enumerate() {
        let mut words = [0; 3];
        for (word, &source) in words.iter_mut().zip(instruction.sources()) {
            *word = match constants.get(source)? {
                LaunchConstant::Lanes(numbers) => numbers[lane] as u32,
                LaunchConstant::Word(word) => word,
                _ => return None,
            };
        }
        *number = i8::try_from(evaluate(instruction, words)? as i32).ok()?;
    }
    let is_uniform = numbers == [numbers[0]; 32];
    let value = if is_uniform {
        Word(numbers[0] as u32)
    } else {
        constants.value(LaunchConstant::Lanes(numbers))
    };
    Some([value, ZERO, ZERO, ZERO])
}

fn evaluate(instruction: &IrInstruction, [a, b, c]: [u32; 3]) -> Option<u32> {
    let truth = |holds: bool| u32::from(holds).wrapping_neg() ^ instruction.immediate;
    Some(match instruction.opcode {
        Select => {
            if c == 0 {
                b
            } else {
                a
            }
        }
        Equal => truth(a == b),
        Less => truth(a < b),
        LessSigned => truth((a as i32) < b as i32),
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        Multiply => a.wrapping_mul(b),
        Min => a.min(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a.unbounded_shl(b),
        ShiftRight => a.unbounded_shr(b),
        ShiftRightSigned => (a as i32).unbounded_shr(b) as u32,
        _ => return None,
    })
}

/// Constant memory does not change during a launch, so a load from a fixed address in it becomes a
/// launch constant.
fn constant_memory(
    load: &IrInstruction,
    constants: &mut ConstantPool,
    program: &LinkedProgram,
) -> Option<[Value; 4]> {
    let (Load(access), &[low, high]) = (load.opcode, load.sources()) else { return None };
    let LaunchConstant::Address { variable, high: false } = constants.get(low)? else {
        return None;
    };
    let (declared, bytes) = (&program.variables()[variable as usize], u64::from(access.bytes));
    let start = u64::try_from(load.immediate as i32).ok()?;
    let is_fixed = declared.constant
        && constants.get(high) == Some(LaunchConstant::Address { variable, high: true })
        && (4..=declared.align).contains(&bytes)
        && start.is_multiple_of(bytes)
        && start + bytes <= declared.size;
    let content = |word: u32| LaunchConstant::Content { variable, offset: start as u32 + 4 * word };
    is_fixed.then(|| [0, 1, 2, 3].map(|word| constants.value(content(word))))
}
