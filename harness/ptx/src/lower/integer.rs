//! Integer arithmetic.

use super::{LowerResult, Lowering, require};
use crate::code::Opcode::{self, *};
use crate::ir::{ONES, Pair, Value, ZERO};
use crate::parse::{Type, TypeKind};

impl Lowering<'_> {
    pub fn add(&mut self) -> LowerResult {
        let name = self.statement.name;
        let (subtracts, takes_carry) = (name.starts_with("sub"), name.ends_with('c'));
        if name == "add" && self.ty(0)?.packed {
            return self.both_halves(|a, b| a + b);
        }
        let ty = self.integer_type()?;
        let (a, b) = (self.pair(1, ty)?, self.pair(2, ty)?);
        let gives_carry = self.take("cc");
        let result = if takes_carry || gives_carry {
            let opcode = if subtracts { SubtractCarry } else { AddCarry };
            self.carry_chain(opcode, [a, b], ty, takes_carry, gives_carry)?
        } else if self.take("sat") {
            let sign = if subtracts { -1 } else { 1 };
            let sum = move |a, b, _| ty.saturate(ty.value(a) + sign * ty.value(b)) as u64;
            self.build.each_lane(&[a, b], sum)
        } else if subtracts {
            self.difference(a, b, ty.bits)
        } else {
            self.sum(a, b, ty.bits)
        };
        self.set(&result)
    }

    fn sum(&mut self, a: Pair, b: Pair, bits: u32) -> Pair {
        match bits {
            64 => self.build.wide(Add64, a, b),
            _ => [self.build.word(Add, &[a[0], b[0]]), ZERO],
        }
    }

    fn difference(&mut self, a: Pair, b: Pair, bits: u32) -> Pair {
        match bits {
            64 => self.build.wide(Subtract64, a, b),
            _ => [self.build.word(Subtract, &[a[0], b[0]]), ZERO],
        }
    }

    fn carry_chain(
        &mut self,
        opcode: Opcode,
        [a, b]: [Pair; 2],
        ty: Type,
        takes: bool,
        gives: bool,
    ) -> LowerResult<Pair> {
        require(ty.bits >= 32)?;
        let mut carry = match opcode {
            _ if takes => self.build.read(self.carry),
            SubtractCarry => ONES,
            _ => ZERO,
        };
        let mut result = [ZERO; 2];
        for at in 0..ty.words() {
            [result[at], carry] = self.build.pair(opcode, &[a[at], b[at], carry]);
        }
        if gives {
            self.assign(self.carry, carry);
        }
        Ok(result)
    }

    pub fn multiply(&mut self) -> LowerResult {
        let (name, ty) = (self.statement.name, self.integer_type()?);
        let part = self.need_any(&["lo", "hi", "wide"])?;
        let (a, b) = match part {
            "lo" => (self.pair(1, ty)?, self.pair(2, ty)?),
            _ => (self.extended(1, ty)?, self.extended(2, ty)?),
        };
        let result_type = Type::new(ty.kind, ty.bits << u32::from(part == "wide"));
        require(result_type.bits <= 64)?;
        let product = self.product(part, a, b, ty);
        if name == "mul" {
            return self.set(&product);
        }
        let c = self.pair(3, result_type)?;
        let gives_carry = self.take("cc");
        let result = if gives_carry || name == "madc" {
            self.carry_chain(AddCarry, [product, c], result_type, name == "madc", gives_carry)?
        } else if self.take("sat") {
            let sum = move |a, b, _| ty.saturate(ty.value(a) + ty.value(b)) as u64;
            self.build.each_lane(&[product, c], sum)
        } else {
            self.sum(product, c, result_type.bits)
        };
        self.set(&result)
    }

    fn product(&mut self, part: &str, a: Pair, b: Pair, ty: Type) -> Pair {
        let (build, low_words) = (&mut self.build, [a[0], b[0]]);
        let wide = if ty.is_signed() { MultiplyWideSigned } else { MultiplyWide };
        match (part, ty.bits) {
            ("lo", 64) => {
                let [low, mut high] = build.pair(MultiplyWide, &low_words);
                for factors in [[a[0], b[1]], [a[1], b[0]]] {
                    let cross = build.word(Multiply, &factors);
                    high = build.word(Add, &[cross, high]);
                }
                [low, high]
            }
            ("hi", 64) => self.high_product_64(a, b, ty),
            ("wide", 32) => build.pair(wide, &low_words),
            ("hi", 32) if ty.is_signed() => [build.pair(wide, &low_words)[1], ZERO],
            ("hi", 32) => [build.word(MultiplyHigh, &low_words), ZERO],
            ("hi", bits) => {
                let whole = build.word(Multiply, &low_words);
                [build.shift_right(whole, bits), ZERO]
            }
            _ => [build.word(Multiply, &low_words), ZERO],
        }
    }

    fn high_product_64(&mut self, a: Pair, b: Pair, ty: Type) -> Pair {
        let build = &mut self.build;
        let lowest = build.word(MultiplyHigh, &[a[0], b[0]]);
        let first = build.pair(MultiplyAddWide, &[a[0], b[1], lowest, ZERO]);
        let second = build.pair(MultiplyAddWide, &[a[1], b[0], first[0], ZERO]);
        let top = build.pair(MultiplyAddWide, &[a[1], b[1], first[1], ZERO]);
        let mut high = build.wide(Add64, top, [second[1], ZERO]);
        if ty.is_signed() {
            for (factor, other) in [(a, b), (b, a)] {
                let is_negative = build.sign(factor[1]);
                let excess = other.map(|word| build.word(And, &[word, is_negative]));
                high = build.wide(Subtract64, high, excess);
            }
        }
        high
    }

    pub fn multiply_24(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let shift = if self.need_any(&["lo", "hi"])? == "hi" { 16 } else { 0 };
        let (a, b) = (self.pair(1, ty)?, self.pair(2, ty)?);
        let c = if self.statement.name == "mad24" { self.pair(3, ty)? } else { [ZERO; 2] };
        let (narrow, saturates) = (Type::new(ty.kind, 24), self.take("sat"));
        let result = self.build.each_lane(&[a, b, c], move |a, b, c| {
            let sum = ty.value(((narrow.value(a) * narrow.value(b)) >> shift) as u64) + ty.value(c);
            (if saturates { ty.saturate(sum) } else { sum }) as u64
        });
        self.set(&result)
    }

    /// PTX does not specify the result of a division by zero.
    pub fn divide(&mut self) -> LowerResult {
        let (ty, wants_rest) = (self.integer_type()?, self.statement.name == "rem");
        let (a, b) = (self.extended(1, ty)?, self.extended(2, ty)?);
        if ty.bits == 64 {
            let divide = match (ty.is_signed(), wants_rest) {
                (false, false) => |a: u64, b| a / b,
                (false, true) => |a, b| a % b,
                (true, false) => |a, b| (a as i64).wrapping_div(b as i64) as u64,
                (true, true) => |a, b| (a as i64).wrapping_rem(b as i64) as u64,
            };
            let result = self
                .build
                .each_lane(&[a, b], move |a, b, _| if b == 0 { !0 } else { divide(a, b) });
            return self.set(&result);
        }
        let (a, b) = (a[0], b[0]);
        let mut result = if ty.is_signed() {
            let magnitudes = [self.magnitude(a), self.magnitude(b)];
            let quotient = self.build.word(Divide, &magnitudes);
            let signs = self.build.word(Xor, &[a, b]);
            let is_negative = self.build.sign(signs);
            let flipped = self.build.word(Xor, &[quotient, is_negative]);
            self.build.word(Subtract, &[flipped, is_negative])
        } else {
            self.build.word(Divide, &[a, b])
        };
        if wants_rest {
            let whole = self.build.word(Multiply, &[result, b]);
            result = self.build.word(Subtract, &[a, whole]);
        }
        self.set(&[result])
    }

    fn magnitude(&mut self, word: Value) -> Value {
        let negated = self.build.word(Subtract, &[ZERO, word]);
        self.build.word(MaxSigned, &[word, negated])
    }

    pub fn extreme(&mut self) -> LowerResult {
        let (ty, wants_least, relu) =
            (self.ty(0)?, self.statement.name == "min", self.take("relu"));
        if ty.packed {
            let pick = if wants_least { i128::min } else { i128::max };
            let floor = if relu { 0 } else { i128::MIN };
            return self.both_halves(move |a, b| pick(a, b).max(floor));
        }
        let (a, b) = (self.extended(1, ty)?, self.extended(2, ty)?);
        if ty.bits == 64 {
            require(!relu)?;
            let is_less = self.less(a, b, ty);
            let (if_less, otherwise) = if wants_least { (a, b) } else { (b, a) };
            let result = self.build.select_pair(is_less, if_less, otherwise);
            return self.set(&result);
        }
        let mut result = self.build.word(extreme_opcode(wants_least, ty), &[a[0], b[0]]);
        if relu {
            result = self.build.word(MaxSigned, &[result, ZERO]);
        }
        self.set(&[result])
    }

    /// For `s16x2` and `u16x2`.
    fn both_halves(
        &mut self,
        compute: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
    ) -> LowerResult {
        let ty = self.ty(0)?;
        require(ty.bits == 32)?;
        let (a, b, half) = (self.pair(1, ty)?, self.pair(2, ty)?, Type::new(ty.kind, 16));
        let result = self.build.each_lane(&[a, b], move |a, b, _| {
            let one = |shift: u32| {
                u64::from(compute(half.value(a >> shift), half.value(b >> shift)) as u16)
            };
            one(0) | one(16) << 16
        });
        self.set(&result)
    }

    pub fn negate(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let a = self.extended(1, Type::new(TypeKind::Signed, ty.bits))?;
        let negated = self.difference([ZERO; 2], a, ty.bits);
        let result = match (self.statement.name, ty.bits) {
            ("neg", _) => negated,
            (_, 64) => {
                let is_negative = self.build.sign(a[1]);
                self.build.select_pair(is_negative, negated, a)
            }
            _ => [self.magnitude(a[0]), ZERO],
        };
        self.set(&result)
    }

    pub fn absolute_difference(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let operands = [self.pair(1, ty)?, self.pair(2, ty)?, self.pair(3, ty)?];
        let sum = move |a, b, c| ((ty.value(a) - ty.value(b)).abs() + ty.value(c)) as u64;
        let result = self.build.each_lane(&operands, sum);
        self.set(&result)
    }
}

pub fn extreme_opcode(wants_least: bool, ty: Type) -> Opcode {
    match (wants_least, ty.is_signed()) {
        (true, false) => Min,
        (true, true) => MinSigned,
        (false, false) => Max,
        (false, true) => MaxSigned,
    }
}
