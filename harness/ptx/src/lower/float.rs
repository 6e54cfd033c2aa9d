//! Floating-point arithmetic. An `.approx` instruction returns the value that it approximates.

use super::{LowerError, LowerResult, Lowering, require};
use crate::code::DoubleOp;
use crate::code::Opcode::{self, *};
use crate::float::{F32, F64, FloatFormat, Rounding};
use crate::ir::{Pair, Value, ZERO};
use crate::parse::Type;

const ONE: Value = Value::Word(1f32.to_bits());
const SIGN: u32 = 1 << 31;

/// `.ftz`, `.sat` and `.relu`, which apply to a result after rounding.
#[derive(Clone, Copy)]
pub struct ResultModifiers {
    pub flushes: bool,
    /// Clamps to between zero and one.
    pub saturates: bool,
    pub relu: bool,
}

/// The modifiers of `min` and `max`.
#[derive(Clone, Copy)]
struct MinMaxRule {
    wants_least: bool,
    keeps_nan: bool,
    by_magnitude: bool,
    xors_signs: bool,
}

impl ResultModifiers {
    pub fn apply(self, format: FloatFormat, bits: u64) -> u64 {
        let bits = if self.flushes { format.flush(bits) } else { bits };
        if !self.saturates && !self.relu {
            return bits;
        }
        match format.value(bits) {
            value if value <= 0.0 || (value.is_nan() && self.saturates) => 0,
            value if value > 1.0 && self.saturates => format.convert(1.0, Rounding::Nearest),
            _ => bits,
        }
    }
}

impl MinMaxRule {
    fn apply(self, format: FloatFormat, [a, b]: [f64; 2]) -> u64 {
        let sign = self.xors_signs && a.is_sign_negative() != b.is_sign_negative();
        let [a, b] = if self.by_magnitude { [a.abs(), b.abs()] } else { [a, b] };
        let chosen = match (a.is_nan(), b.is_nan()) {
            (false, false) if a.total_cmp(&b).is_lt() == self.wants_least => a,
            (false, false) => b,
            _ if self.keeps_nan => f64::NAN,
            (true, _) => b,
            (_, true) => a,
        };
        format.convert(if sign { -chosen } else { chosen }, Rounding::Nearest)
    }
}

impl Lowering<'_> {
    pub fn rounding(&mut self) -> Rounding {
        match self.take_any(&["rn", "rz", "rm", "rp", "rna"]) {
            Some("rz") => Rounding::Zero,
            Some("rm") => Rounding::Down,
            Some("rp") => Rounding::Up,
            Some("rna") => Rounding::Away,
            _ => Rounding::Nearest,
        }
    }

    pub fn finish(&mut self) -> ResultModifiers {
        ResultModifiers {
            flushes: self.take("ftz"),
            saturates: self.take("sat"),
            relu: self.take("relu"),
        }
    }

    pub fn float_arithmetic(&mut self) -> LowerResult {
        let (name, ty) = (self.statement.name, self.ty(0)?);

        let format = ty.format().ok_or(LowerError::Unknown)?;
        let (rounding, finish) = (self.rounding(), self.finish());
        let is_approximate = self.take_any(&["approx", "full"]) == Some("approx");
        let count = match name {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "min" | "max" => 2,
            _ => 1,
        };
        let mut operands = [[ZERO; 2]; 3];
        for (index, operand) in operands[..count].iter_mut().enumerate() {
            // As in `add.f32.f16`, all operands but the last may be narrower.
            *operand = match self.statement.types.get(1).copied().filter(|_| index + 1 < count) {
                Some(narrow) => self.widened(index + 1, narrow, ty)?,
                None => self.pair(index + 1, ty)?,
            };
        }
        let operands = &mut operands[..count];
        let result = match name {
            "min" | "max" => self.float_extreme([operands[0], operands[1]], ty, format, finish)?,
            "neg" | "abs" if !finish.flushes => self.change_sign(operands[0], ty, format),
            // With `.approx.ftz.f64`, these two read and write only the upper word.
            "rcp" | "rsqrt" if format == F64 && is_approximate && finish.flushes => {
                let upper = [[ZERO, operands[0][1]]];
                [ZERO, self.in_software(&upper, ty, rounding, finish)?[1]]
            }
            _ => {
                if name == "div" && format == F32 && is_approximate {
                    operands[1][0] = self.overflow_huge_divisor(operands[1][0]);
                }
                if rounding == Rounding::Nearest
                    && let Some(result) = self.with_vectors(operands, ty, finish)
                {
                    result
                } else {
                    self.in_software(operands, ty, rounding, finish)?
                }
            }
        };
        self.set(&result)
    }

    fn widened(&mut self, index: usize, narrow: Type, wide: Type) -> LowerResult<Pair> {
        require(wide == Type::F32 && narrow.bits == 16 && !narrow.packed)?;
        let (format, operand) =
            (narrow.format().ok_or(LowerError::Unknown)?, self.pair(index, narrow)?);
        Ok(self
            .build
            .each_lane(&[operand], move |a, _, _| F32.convert(format.value(a), Rounding::Nearest)))
    }

    /// `div.approx` multiplies by the reciprocal, which is flushed to zero beyond 2^126.
    fn overflow_huge_divisor(&mut self, divisor: Value) -> Value {
        let magnitude = self.build.and(divisor, !SIGN);
        let is_huge = self.build.word(FloatLess, &[Value::Word(0x7e80_0000), magnitude]);
        let infinite = self.build.word(FloatMultiply, &[divisor, divisor]);
        let infinite = self.build.word(FloatMultiply, &[infinite, divisor]);
        self.build.select(is_huge, infinite, divisor)
    }

    fn change_sign(&mut self, a: Pair, ty: Type, format: FloatFormat) -> Pair {
        let signs = format.sign() | if ty.packed { format.sign() << format.bits() } else { 0 };
        let signs = crate::address::split(signs);
        [0, 1].map(|half| match self.statement.name {
            "neg" => self.build.word(Xor, &[a[half], Value::Word(signs[half])]),
            _ => self.build.and(a[half], !signs[half]),
        })
    }

    /// Uses the host's own instruction, which rounds to nearest. `None` if there is no such
    /// instruction.
    fn with_vectors(
        &mut self,
        operands: &[Pair],
        ty: Type,
        finish: ResultModifiers,
    ) -> Option<Pair> {
        let (single, double) = match self.statement.name {
            "add" => (FloatAdd, DoubleOp::Add),
            "sub" => (FloatSubtract, DoubleOp::Subtract),
            "mul" => (FloatMultiply, DoubleOp::Multiply),
            "div" | "rcp" => (FloatDivide, DoubleOp::Divide),
            "fma" | "mad" => (FloatFma, DoubleOp::Fma),
            "sqrt" => (FloatRoot, DoubleOp::Root),
            _ => return None,
        };
        let mut operands = operands.to_vec();
        if self.statement.name == "rcp" {
            let one = if ty == Type::F64 { [ZERO, Value::Word(0x3ff0_0000)] } else { [ONE; 2] };
            operands.insert(0, one);
        }
        match ty.format()? {
            F64 if !finish.flushes && !finish.saturates && !finish.relu => {
                Some(self.build.pair(Opcode::Double(double), operands.as_flattened()))
            }
            F32 if !finish.relu => {
                let mut result = [ZERO; 2];
                for half in 0..ty.words() {
                    let words: Vec<_> =
                        operands.iter().map(|it| self.flush(it[half], finish)).collect();
                    let rounded = self.build.word(single, &words);
                    result[half] = self.finish_single(rounded, finish);
                }
                Some(result)
            }
            _ => None,
        }
    }

    pub fn flush(&mut self, single: Value, finish: ResultModifiers) -> Value {
        if finish.flushes { self.build.word(FloatFlush, &[single]) } else { single }
    }

    pub fn finish_single(&mut self, single: Value, finish: ResultModifiers) -> Value {
        let single = self.flush(single, finish);
        if !finish.saturates {
            return single;
        }
        let positive = self.build.word(FloatMax, &[single, ZERO]);
        self.build.word(FloatMin, &[positive, ONE])
    }

    fn in_software(
        &mut self,
        operands: &[Pair],
        ty: Type,
        rounding: Rounding,
        finish: ResultModifiers,
    ) -> LowerResult<Pair> {
        let compute: fn(FloatFormat, [f64; 3], Rounding) -> u64 = match self.statement.name {
            "add" => |format, [a, b, _], rounding| format.fma(a, 1.0, b, rounding),
            "sub" => |format, [a, b, _], rounding| format.fma(a, 1.0, -b, rounding),
            "mul" => |format, [a, b, _], rounding| format.multiply(a, b, rounding),
            "fma" | "mad" => |format, [a, b, c], rounding| format.fma(a, b, c, rounding),
            "div" => |format, [a, b, _], rounding| format.divide(a, b, rounding),
            "rcp" => |format, [a, ..], rounding| format.divide(1.0, a, rounding),
            "sqrt" => |format, [a, ..], rounding| format.square_root(a, rounding),
            "neg" => |format, [a, ..], rounding| format.convert(-a, rounding),
            "abs" => |format, [a, ..], rounding| format.convert(a.abs(), rounding),
            "rsqrt" => |format, [a, ..], rounding| format.convert(a.sqrt().recip(), rounding),
            "sin" => |format, [a, ..], rounding| format.convert(a.sin(), rounding),
            "cos" => |format, [a, ..], rounding| format.convert(a.cos(), rounding),
            "lg2" => |format, [a, ..], rounding| format.convert(a.log2(), rounding),
            "ex2" => |format, [a, ..], rounding| format.convert(a.exp2(), rounding),
            "tanh" => |format, [a, ..], rounding| format.convert(a.tanh(), rounding),
            _ => return Err(LowerError::Unknown),
        };
        self.each_element(operands, ty, finish, move |format, values| {
            compute(format, values, rounding)
        })
    }

    /// Computes the one value of `ty`, or both if it is packed.
    fn each_element(
        &mut self,
        operands: &[Pair],
        ty: Type,
        finish: ResultModifiers,
        compute: impl Fn(FloatFormat, [f64; 3]) -> u64 + Send + Sync + 'static,
    ) -> LowerResult<Pair> {
        let format =
            ty.format().filter(|it| it.bits().is_power_of_two()).ok_or(LowerError::Unknown)?;
        Ok(self.build.each_lane(operands, move |a, b, c| {
            let value = |bits| format.value(if finish.flushes { format.flush(bits) } else { bits });
            let element = |shift: u32| {
                let values = [value(a >> shift), value(b >> shift), value(c >> shift)];
                finish.apply(format, compute(format, values)) << shift
            };
            if ty.packed { element(0) | element(format.bits()) } else { element(0) }
        }))
    }

    fn float_extreme(
        &mut self,
        first_two: [Pair; 2],
        ty: Type,
        format: FloatFormat,
        finish: ResultModifiers,
    ) -> LowerResult<Pair> {
        let choice = MinMaxRule {
            wants_least: self.statement.name == "min",
            keeps_nan: self.take("NaN"),
            by_magnitude: self.take("abs"),
            xors_signs: self.take("xorsign"),
        };
        let third = if self.has_operand(3) { Some(self.pair(3, ty)?) } else { None };
        let [mut chosen, second] = first_two;
        for other in [second].into_iter().chain(third) {
            chosen = if format == F32 && !ty.packed && !choice.keeps_nan && !choice.by_magnitude {
                let sources = [self.flush(chosen[0], finish), self.flush(other[0], finish)];
                [
                    self.build.word(if choice.wants_least { FloatMin } else { FloatMax }, &sources),
                    ZERO,
                ]
            } else {
                let choose = move |format, [a, b, _]: [f64; 3]| choice.apply(format, [a, b]);
                self.each_element(&[chosen, other], ty, finish, choose)?
            };
        }
        Ok(chosen)
    }

    pub fn copy_sign(&mut self) -> LowerResult {
        let ty = self.ty(0)?;
        let (signed, mut result, top) = (self.pair(1, ty)?, self.pair(2, ty)?, ty.words() - 1);
        let parts = [self.build.and(signed[top], SIGN), self.build.and(result[top], !SIGN)];
        result[top] = self.build.word(Or, &parts);
        self.set(&result)
    }
}
