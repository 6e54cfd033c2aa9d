//! Comparisons and selections.

use std::num::FpCategory;

use super::bits::logic_opcode;
use super::{LowerError, LowerResult, Lowering, require};
use crate::code::DoubleOp;
use crate::code::Opcode::{self, *};
use crate::float::{F32, F64, Rounding};
use crate::ir::{Pair, Value, ZERO};
use crate::parse::Type;

const RELATIONS: [&str; 18] = [
    "eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu", "gtu",
    "geu", "num", "nan",
];

impl Lowering<'_> {
    pub fn compare(&mut self) -> LowerResult {
        let sets_predicates = self.statement.name == "setp";
        let ty = self.ty(usize::from(!sets_predicates))?;
        let (relation, flushes) = (self.need_any(&RELATIONS)?, self.take("ftz"));
        let (a, b) = (self.pair(1, ty)?, self.pair(2, ty)?);
        let first = self.relation(relation, a, b, ty, flushes)?;
        let second = if ty.packed {
            let [a, b] = [a, b].map(|it| [self.build.shift_right(it[0], 16), ZERO]);
            self.relation(relation, a, b, ty, flushes)?
        } else {
            self.build.not(first)
        };
        let mut truths = [first, second];
        if let Some(logic) = self.take_any(&["and", "or", "xor"]) {
            let c = self.word(3, Type::PREDICATE)?;
            truths = truths.map(|truth| self.build.word(logic_opcode(logic), &[truth, c]));
        }
        if sets_predicates {
            let [p, q] = self.destinations()?;
            self.write(p, &truths[..1])?;
            return self.write(q, &truths[1..]);
        }
        let one =
            self.ty(0)?.format().map_or(u32::MAX, |it| it.convert(1.0, Rounding::Nearest) as u32);
        let mut result = self.build.and(truths[0], if ty.packed { one & 0xffff } else { one });
        if ty.packed {
            let upper = self.build.and(truths[1], one << 16);
            result = self.build.word(Or, &[result, upper]);
        }
        self.set(&[result])
    }

    fn relation(
        &mut self,
        relation: &str,
        a: Pair,
        b: Pair,
        ty: Type,
        flushes: bool,
    ) -> LowerResult<Value> {
        let Some(format) = ty.format() else {
            require(!ty.packed)?;
            let [a, b] = [a, b].map(|[low, high]| [self.extend(low, ty), high]);
            return self.integer_relation(relation, a, b, ty);
        };
        let [a, b] = [a, b].map(|value| match format {
            F32 if flushes => [self.build.word(FloatFlush, &value[..1]), ZERO],
            F32 | F64 => value,
            _ => self.build.each_lane(&[value], move |bits, _, _| {
                (format.value(if flushes { format.flush(bits) } else { bits }) as f32)
                    .to_bits()
                    .into()
            }),
        });
        self.float_relation(relation, a, b, format == F64)
    }

    fn integer_relation(
        &mut self,
        relation: &str,
        a: Pair,
        b: Pair,
        ty: Type,
    ) -> LowerResult<Value> {
        let (truth, negated) = match relation {
            "eq" | "ne" => (self.equal(a, b, ty), relation == "ne"),
            "lt" | "lo" => (self.less(a, b, ty), false),
            "ge" | "hs" => (self.less(a, b, ty), true),
            "gt" | "hi" => (self.less(b, a, ty), false),
            "le" | "ls" => (self.less(b, a, ty), true),
            _ => return Err(LowerError::Unknown),
        };
        Ok(if negated { self.build.not(truth) } else { truth })
    }

    pub fn equal(&mut self, a: Pair, b: Pair, ty: Type) -> Value {
        self.test(if ty.bits == 64 { Equal64 } else { Equal }, a, b, ty.bits == 64)
    }

    pub fn less(&mut self, a: Pair, b: Pair, ty: Type) -> Value {
        let opcode = match (ty.bits, ty.is_signed()) {
            (64, true) => LessSigned64,
            (64, false) => Less64,
            (_, true) => LessSigned,
            (_, false) => Less,
        };
        self.test(opcode, a, b, ty.bits == 64)
    }

    fn test(&mut self, opcode: Opcode, a: Pair, b: Pair, is_wide: bool) -> Value {
        match is_wide {
            true => self.build.word(opcode, [a, b].as_flattened()),
            false => self.build.word(opcode, &[a[0], b[0]]),
        }
    }

    fn float_relation(
        &mut self,
        relation: &str,
        a: Pair,
        b: Pair,
        is_wide: bool,
    ) -> LowerResult<Value> {
        let [equal, less, at_most] = match is_wide {
            true => [DoubleOp::Equal, DoubleOp::Less, DoubleOp::AtMost].map(Opcode::Double),
            false => [FloatEqual, FloatLess, FloatAtMost],
        };
        let mut test = |opcode, a, b| self.test(opcode, a, b, is_wide);
        // Each unordered relation, which is true for a NaN, is the negation of an ordered one.
        let truth = match relation {
            "eq" | "neu" => test(equal, a, b),
            "lt" | "geu" => test(less, a, b),
            "le" | "gtu" => test(at_most, a, b),
            "gt" | "leu" => test(less, b, a),
            "ge" | "ltu" => test(at_most, b, a),
            "ne" | "equ" | "num" | "nan" => {
                let first = if matches!(relation, "ne" | "equ") { less } else { at_most };
                let either = [test(first, a, b), test(less, b, a)];
                self.build.word(Or, &either)
            }
            _ => return Err(LowerError::Unknown),
        };
        let is_unordered = relation.ends_with('u') || relation == "nan";
        Ok(if is_unordered { self.build.not(truth) } else { truth })
    }

    pub fn select(&mut self) -> LowerResult {
        let ty = self.ty(0)?;
        let (a, b) = (self.pair(1, ty)?, self.pair(2, ty)?);
        let condition = if self.statement.name == "selp" {
            self.word(3, Type::PREDICATE)?
        } else {
            let (tested, flushes) = (self.ty(1)?, self.take("ftz"));
            let c = self.pair(3, tested)?;
            self.relation("ge", c, [ZERO; 2], tested, flushes)?
        };
        match ty.bits {
            64 => {
                let result = self.build.select_pair(condition, a, b);
                self.set(&result)
            }
            _ => {
                let result = self.build.select(condition, a[0], b[0]);
                self.set(&[result])
            }
        }
    }

    pub fn test_property(&mut self) -> LowerResult {
        use FpCategory::*;
        let ty = self.ty(0)?;
        let properties = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];
        let categories: &[FpCategory] = match self.need_any(&properties)? {
            "finite" => &[Zero, Subnormal, Normal],
            "infinite" => &[Infinite],
            "number" => &[Zero, Subnormal, Normal, Infinite],
            "notanumber" => &[Nan],
            "normal" => &[Zero, Normal],
            _ => &[Subnormal],
        };
        let a = self.pair(1, ty)?;
        let result = self.build.each_lane(&[a], move |a, _, _| {
            let category = match ty.bits {
                64 => f64::from_bits(a).classify(),
                _ => f32::from_bits(a as u32).classify(),
            };
            if categories.contains(&category) { u64::MAX } else { 0 }
        });
        self.set(&result)
    }
}
