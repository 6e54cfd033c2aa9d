//! `cvt`.

use super::float::ResultModifiers;
use super::{LowerError, LowerResult, Lowering, require};
use crate::code::DoubleOp;
use crate::code::Opcode::{self, *};
use crate::float::{F32, F64, FloatFormat, Rounding, TF32};
use crate::ir::{Pair, Value, ZERO};
use crate::parse::{Type, TypeKind};

/// A `tf32` is stored as an `f32` whose lowest bits are zero.
const TF32_PADDING: u32 = 13;

impl Lowering<'_> {
    pub fn convert(&mut self) -> LowerResult {
        if self.take("pack") {
            return self.convert_and_pack();
        }
        let (to, from) = (self.ty(0)?, self.ty(1)?);
        require([to, from].iter().all(|ty| ty.format().is_some() || !ty.packed))?;
        let result = match (to.format(), from.format()) {
            (None, None) => self.integer_to_integer(to, from)?,
            (Some(format), None) => self.integer_to_float(format, to, from)?,
            (None, Some(format)) => self.float_to_integer(to, format, from)?,
            (Some(to_format), Some(from_format)) => {
                self.float_to_float((to, to_format), (from, from_format))?
            }
        };
        let destination = self.resolved(0)?;
        self.write_extended(destination, &result, to)
    }

    fn integer_rounding(&mut self) -> Option<Rounding> {
        Some(match self.take_any(&["rni", "rzi", "rmi", "rpi"])? {
            "rzi" => Rounding::Zero,
            "rmi" => Rounding::Down,
            "rpi" => Rounding::Up,
            _ => Rounding::Nearest,
        })
    }

    fn integer_to_integer(&mut self, to: Type, from: Type) -> LowerResult<Pair> {
        let [low, high] = self.pair(1, from)?;
        if self.take("sat") {
            let saturate = move |a, _, _| to.saturate(from.value(a)) as u64;
            return Ok(self.build.each_lane(&[[low, high]], saturate));
        }
        if to.bits <= from.bits {
            return Ok([low, high]);
        }
        let low = self.extend(low, from);
        Ok([low, if from.is_signed() { self.build.sign(low) } else { ZERO }])
    }

    fn integer_to_float(&mut self, format: FloatFormat, to: Type, from: Type) -> LowerResult<Pair> {
        require(!to.packed && format != TF32)?;
        let (rounding, finish, a) = (self.rounding(), self.finish(), self.extended(1, from)?);
        if format != F32 || rounding != Rounding::Nearest || from.bits == 64 || finish.relu {
            return Ok(self.build.each_lane(&[a], move |a, _, _| {
                finish.apply(format, format.convert_integer(from.value(a), rounding))
            }));
        }
        let single = if from.is_signed() || from.bits < 32 {
            self.build.word(SignedToFloat, &a[..1])
        } else {
            let halves = [self.build.shift_right(a[0], 16), self.build.and(a[0], 0xffff)];
            let [upper, lower] = halves.map(|half| self.build.word(SignedToFloat, &[half]));
            self.build.word(FloatFma, &[upper, Value::Word(65536f32.to_bits()), lower])
        };
        Ok([self.finish_single(single, finish), ZERO])
    }

    fn float_to_integer(&mut self, to: Type, format: FloatFormat, from: Type) -> LowerResult<Pair> {
        let rounding = self.integer_rounding().ok_or(LowerError::Unknown)?;
        let (finish, mut a) = (self.finish(), self.pair(1, from)?);
        require(!from.packed && !finish.relu)?;
        if format == F32 {
            a[0] = self.flush(a[0], finish);
            if to == Type::new(TypeKind::Signed, 32) {
                if rounding != Rounding::Zero {
                    a[0] = self.build.word(FloatRound(rounding), &a[..1]);
                }
                return Ok([self.build.word(FloatToSigned, &a[..1]), ZERO]);
            }
        }
        let of_nan = if format == F64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
        Ok(self.build.each_lane(&[a], move |a, _, _| match rounding.to_integer(format.value(a)) {
            value if value.is_nan() => of_nan,
            value if to.is_signed() => to.saturate((value as i64).into()) as u64,
            value => to.saturate((value as u64).into()) as u64,
        }))
    }

    fn float_to_float(
        &mut self,
        (to, to_format): (Type, FloatFormat),
        (from, from_format): (Type, FloatFormat),
    ) -> LowerResult<Pair> {
        require(from_format != TF32 && (to.packed || !from.packed))?;
        let (integral, rounding) = (self.integer_rounding(), self.rounding());
        let (finish, stays_finite) = (self.finish(), self.take("satfinite"));
        let mut a = self.pair(1, from)?;
        // `.ftz` applies only to `f32`.
        if from == Type::F32 {
            a[0] = self.flush(a[0], finish);
        }
        let finish = ResultModifiers { flushes: finish.flushes && to_format == F32, ..finish };
        let is_plain = rounding == Rounding::Nearest && !finish.relu && !stays_finite;
        match (to, from, integral) {
            (Type::F32, Type::F32, _) if is_plain => {
                let whole = integral.map_or(a[0], |it| self.build.word(FloatRound(it), &a[..1]));
                return Ok([self.finish_single(whole, finish), ZERO]);
            }
            (Type::F32, Type::F64, None) if is_plain => {
                let single = self.build.word(Opcode::Double(DoubleOp::ToFloat), &a);
                return Ok([self.finish_single(single, finish), ZERO]);
            }
            (Type::F64, Type::F32, None) if is_plain && !finish.saturates => {
                return Ok(self.build.pair(Opcode::Double(DoubleOp::FromFloat), &a[..1]));
            }
            _ => {}
        }
        let limit = if stays_finite { to_format.value(to_format.largest()) } else { f64::INFINITY };
        let element = move |bits| {
            let value = from_format.value(bits).clamp(-limit, limit);
            let value = integral.map_or(value, |it| it.to_integer(value));
            finish.apply(to_format, to_format.convert(value, rounding))
        };
        let (to_half, from_half) = (to.bits / 2, from.bits / 2);
        Ok(if from.packed {
            self.build
                .each_lane(&[a], move |a, _, _| element(a) | element(a >> from_half) << to_half)
        } else if to.packed {
            let b = self.pair(2, from)?;
            self.build.each_lane(&[a, b], move |a, b, _| element(b) | element(a) << to_half)
        } else {
            let padding = if to_format == TF32 { TF32_PADDING } else { 0 };
            self.build.each_lane(&[a], move |a, _, _| element(a) << padding)
        })
    }

    fn convert_and_pack(&mut self) -> LowerResult {
        let to = match self.take_any(&["u4", "s4", "u2", "s2"]) {
            Some(name) => {
                let kind =
                    if name.starts_with('s') { TypeKind::Signed } else { TypeKind::Unsigned };
                Type::new(kind, if name.ends_with('4') { 4 } else { 2 })
            }
            None => self.ty(0)?,
        };
        require(self.take("sat") && to.bits <= 16)?;
        let from = Type::new(TypeKind::Signed, 32);
        let c = if to.bits == 16 { [ZERO; 2] } else { self.pair(3, from)? };
        let operands = [self.pair(1, from)?, self.pair(2, from)?, c];
        let result = self.build.each_lane(&operands, move |a, b, c| {
            let field = |bits| to.saturate(from.value(bits)) as u64 & !(u64::MAX << to.bits);
            (c << to.bits | field(a)) << to.bits | field(b)
        });
        self.set(&result)
    }
}
