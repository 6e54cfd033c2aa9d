//! Sequences of operations that can be replaced by one. Each rule is exact for all operands.

use super::prune::Uses;
use crate::address::join;
use crate::code::DoubleOp;
use crate::code::Opcode::{self, *};
use crate::ir::Value::{Temporary, Word};
use crate::ir::{IrInstruction, ONES, Value, ZERO};

/// The earlier instructions of a block, in which patterns look for their operands.
pub struct FusionContext<'a> {
    pub instructions: &'a [IrInstruction],
    /// For each temporary, the index of the instruction that computes it.
    pub definitions: &'a [u32],
    pub uses: &'a Uses,
}

impl FusionContext<'_> {
    fn definition(&self, value: Value) -> Option<&IrInstruction> {
        let Temporary(index) = value else { return None };
        Some(&self.instructions[self.definitions[index as usize] as usize])
    }

    pub fn source_of(&self, value: Value) -> Option<(Opcode, &[Value])> {
        self.definition(value).map(|found| (found.opcode, found.sources()))
    }

    /// The operation whose results are exactly `values`, if each is read exactly `times` times.
    fn read_only(&self, values: &[Value], times: u32) -> Option<(Opcode, &[Value])> {
        let found = self.definition(values[0])?;
        let is_private =
            found.results() == values && values.iter().all(|&it| self.uses.of(it) == times);
        is_private.then(|| (found.opcode, found.sources()))
    }

    fn only_for(&self, value: Value) -> Option<(Opcode, &[Value])> {
        self.read_only(&[value], 1)
    }

    pub fn fused(&self, instruction: &IrInstruction) -> Option<IrInstruction> {
        let (opcode, sources, results) =
            (instruction.opcode, instruction.sources(), instruction.results());
        let make =
            |opcode, sources: &[Value]| Some(IrInstruction::new(opcode, 0, sources, results));
        match (opcode, sources) {
            (Xor, &[truth, ONES]) => {
                let (opcode, compared) = self.only_for(truth).filter(|it| is_comparison(it.0))?;
                Some(IrInstruction::new(
                    opcode,
                    !self.definition(truth)?.immediate,
                    compared,
                    results,
                ))
            }
            (Select, &[a, b, condition]) => match self.source_of(condition)? {
                (Xor, &[opposite, ONES]) => make(Select, &[b, a, opposite]),
                (Less, &[x, y]) => {
                    let arms =
                        if self.definition(condition)?.immediate == 0 { [a, b] } else { [b, a] };
                    self.modular([x, y], arms).and_then(|(opcode, sources)| make(opcode, &sources))
                }
                _ => None,
            },
            (Min, &[x, y]) => either(x, y, |x, less| {
                let [_, modulus] = self.difference(less).filter(|it| it[0] == x)?;
                make(AddModulo, &[x, ZERO, modulus])
            }),
            (AddModulo, &[x, ZERO, modulus]) => match self.only_for(x)? {
                (Add, &[a, b]) => make(AddModulo, &[a, b, modulus]),
                (ShiftLeft, &[a, Word(1)]) => make(AddModulo, &[a, a, modulus]),
                (Montgomery, &[low, high, factor, same]) if same == modulus => match self
                    .read_only(&[low, high], 1)?
                {
                    (MultiplyWide, &[a, b]) => make(MontgomeryProduct, &[a, b, factor, modulus]),
                    _ => None,
                },
                _ => None,
            },
            (MultiplyAddWide, &[x, y, low, high]) if self.uses.of(results[0]) == 0 => {
                either(x, y, |multiple, modulus| {
                    let (Multiply, &[a, b]) = self.only_for(multiple)? else { return None };
                    let factor = if a == low {
                        b
                    } else if b == low {
                        a
                    } else {
                        return None;
                    };
                    Some(IrInstruction::new(
                        Montgomery,
                        0,
                        &[low, high, factor, modulus],
                        &results[1..],
                    ))
                })
            }
            (Add | And | Xor, &[x, y]) => {
                either(x, y, |inner, c| match (opcode, self.only_for(inner)?) {
                    (Add, (Multiply, &[a, b])) => make(MultiplyAdd, &[a, b, c]),
                    (Add, (ShiftLeft, &[a, b])) => make(ShiftAdd, &[a, b, c]),
                    (And, (ShiftRight, &[a, b])) => make(ShiftAnd, &[a, b, c]),
                    (And, (Xor, &[a, ONES])) => make(AndNot, &[c, a]),
                    (Xor, (Xor, &[a, b])) => make(Xor3, &[a, b, c]),
                    _ => None,
                })
            }
            (AddCarry, &[x, y, carry]) => {
                either(x, y, |product, c| match self.only_for(product)? {
                    (Multiply, &[a, b]) => make(MultiplyLowCarry, &[a, b, c, carry]),
                    (MultiplyHigh, &[a, b]) => make(MultiplyHighCarry, &[a, b, c, carry]),
                    _ => None,
                })
            }
            (Add64, _) => {
                either(&sources[..2], &sources[2..], |inner, c| match self.read_only(inner, 1) {
                    Some((MultiplyWide, &[a, Word(size)])) if size.is_power_of_two() => {
                        make(ShiftAdd64, &[a, ZERO, Word(size.ilog2()), c[0], c[1]])
                    }
                    Some((MultiplyWide, &[a, b])) => make(MultiplyAddWide, &[a, b, c[0], c[1]]),
                    Some((MultiplyWideSigned, &[a, Word(size @ ..0x8000_0000)]))
                        if size.is_power_of_two() =>
                    {
                        make(ShiftAddSigned64, &[a, Word(size.ilog2()), c[0], c[1]])
                    }
                    Some((MultiplyWideSigned, &[a, b])) => {
                        make(MultiplyAddWideSigned, &[a, b, c[0], c[1]])
                    }
                    _ => self
                        .shifted(inner)
                        .and_then(|[low, high, by]| make(ShiftAdd64, &[low, high, by, c[0], c[1]])),
                })
            }
            (Load(_) | Store(_), _) => self.with_offset(instruction),
            _ => None,
        }
    }

    /// `[a, b]`, if `value` is computed as `a - b`.
    fn difference(&self, value: Value) -> Option<[Value; 2]> {
        match self.source_of(value)? {
            (Subtract, &[a, b]) => Some([a, b]),
            (Add, &[a, Word(b)]) => Some([a, Word(b.wrapping_neg())]),
            _ => None,
        }
    }

    /// Recognises modular addition or subtraction in `if a < b { if_less } else { otherwise }`.
    fn modular(
        &self,
        [a, b]: [Value; 2],
        [if_less, otherwise]: [Value; 2],
    ) -> Option<(Opcode, [Value; 3])> {
        if self.difference(otherwise) == Some([a, b]) {
            return match self.source_of(if_less) {
                _ if if_less == a => Some((AddModulo, [a, ZERO, b])),
                Some((Add, &[difference, modulus])) if difference == otherwise => {
                    Some((SubtractModulo, [a, b, modulus]))
                }
                _ => None,
            };
        }
        let Word(largest) = a else { return None };
        let modulus = Word(largest.checked_add(1)?);
        (otherwise == b && self.difference(if_less)? == [b, modulus])
            .then_some((AddModulo, [b, ZERO, modulus]))
    }

    /// `[low, high, by]`, if `pair` is computed as `high:low << by`.
    fn shifted(&self, pair: &[Value]) -> Option<[Value; 3]> {
        let (ShiftLeft, &[low, by @ Word(amount @ 1..32)]) = self.only_for(pair[0])? else {
            return None;
        };
        match self.only_for(pair[1])? {
            (FunnelLeft, &[same, high, same_by]) if [same, same_by] == [low, by] => {
                Some([low, high, by])
            }
            (ShiftRight, &[same, rest]) if [same, rest] == [low, Word(32 - amount)] => {
                Some([low, ZERO, by])
            }
            _ => None,
        }
    }

    fn with_offset(&self, access: &IrInstruction) -> Option<IrInstruction> {
        let sum = self.definition(access.sources()[0])?;
        let (Add64, &[low, high, Word(by), Word(by_high)]) = (sum.opcode, sum.sources()) else {
            return None;
        };
        let by = i32::try_from(join(by, by_high) as i64).ok()?;
        let mut fused = *access;
        fused.immediate = by.checked_add(access.immediate as i32)? as u32;
        fused.sources_mut()[..2].copy_from_slice(&[low, high]);
        (sum.results() == &access.sources()[..2]).then_some(fused)
    }
}

/// Tries `fuse` with the operands in both orders, for a commutative operation.
fn either<T: Clone>(
    x: T,
    y: T,
    fuse: impl Fn(T, T) -> Option<IrInstruction>,
) -> Option<IrInstruction> {
    fuse(x.clone(), y.clone()).or_else(|| fuse(y, x))
}

fn is_comparison(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Equal
            | Less
            | LessSigned
            | Equal64
            | Less64
            | LessSigned64
            | FloatEqual
            | FloatLess
            | FloatAtMost
            | Opcode::Double(DoubleOp::Equal | DoubleOp::Less | DoubleOp::AtMost)
    )
}
