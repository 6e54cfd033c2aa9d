//! Moves, logic, shifts and bit fields.

use super::operands::ResolvedOperand;
use super::{LowerError, LowerResult, Lowering, require};
use crate::code::Opcode::{self, *};
use crate::ir::{ONES, Pair, Value, ZERO};
use crate::parse::{Operand, Type, TypeKind};

const THIRTY_TWO: Value = Value::Word(32);

impl Lowering<'_> {
    pub fn mov(&mut self) -> LowerResult {
        let (ty, vector) = (self.any_type(0)?, self.vector());
        let is_list = |operand: &Operand| matches!(operand, Operand::List(..));
        if vector == 1 && !self.statement.operands.iter().any(is_list) {
            let (to, from) = (self.resolved(0)?, self.resolved(1)?);
            let is_vector =
                |it| matches!(it, ResolvedOperand::Register(register) if register.vector > 1);
            if !is_vector(to) && !is_vector(from) {
                let words = self.read(from, ty)?;
                return self.write(to, &words);
            }
        }
        let (to, from) = (self.elements(0)?, self.elements(1)?);
        let element = |count: usize| match (ty.bits * vector).checked_div(count as u32) {
            _ if count == vector as usize => Ok(ty),
            Some(bits @ (8 | 16 | 32 | 64)) => Ok(Type::new(TypeKind::Bits, bits)),
            _ => Err(LowerError::Malformed),
        };
        let words = self.pack(&from, element(from.len())?)?;
        self.unpack(&words, &to, element(to.len())?)
    }

    pub fn logic(&mut self) -> LowerResult {
        let (name, ty) = (self.statement.name, self.integer_type()?);
        let a = self.pair(1, ty)?;
        let b = if name == "not" { [ONES; 2] } else { self.pair(2, ty)? };
        let mut result = [ZERO; 2];
        for at in 0..ty.words() {
            result[at] = self.build.word(logic_opcode(name), &[a[at], b[at]]);
        }
        self.set(&result)
    }

    pub fn logical_not(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let a = self.extended(1, ty)?;
        let is_zero = self.equal(a, [ZERO; 2], ty);
        let result = self.build.and(is_zero, 1);
        self.set(&[result])
    }

    /// `lop3`. Any function of three bits is the xor of some of their products (its algebraic
    /// normal form), which is what `terms` is turned into.
    pub fn truth_table(&mut self) -> LowerResult {
        let inputs = [self.word(3, Type::U32)?, self.word(2, Type::U32)?, self.word(1, Type::U32)?];
        let mut terms = self.integer(4)? as u8;
        terms ^= (terms & 0x55) << 1;
        terms ^= (terms & 0x33) << 2;
        terms ^= (terms & 0x0f) << 4;
        let mut result = ZERO;
        for term in (0..8).filter(|term| terms >> term & 1 != 0) {
            let mut product = ONES;
            for input in (0..3).filter(|input| term >> input & 1 != 0) {
                product = self.build.word(And, &[inputs[input], product]);
            }
            result = self.build.word(Xor, &[product, result]);
        }
        self.set(&[result])
    }

    pub fn shift(&mut self) -> LowerResult {
        let (ty, left) = (self.integer_type()?, self.statement.name == "shl");
        let a = if left { self.pair(1, ty)? } else { self.extended(1, ty)? };
        let by = self.word(2, Type::U32)?;
        let opcode = match ty.is_signed() {
            _ if left => ShiftLeft,
            true => ShiftRightSigned,
            false => ShiftRight,
        };
        let result = match ty.bits {
            64 => self.shift_64(opcode, a, by),
            _ => [self.build.word(opcode, &[a[0], by]), ZERO],
        };
        self.set(&result)
    }

    fn shift_64(&mut self, opcode: Opcode, [low, high]: Pair, by: Value) -> Pair {
        let build = &mut self.build;
        let fill = if opcode == ShiftRightSigned { build.sign(high) } else { ZERO };
        match (opcode, by) {
            (ShiftLeft, Value::Word(0..32)) => {
                [build.word(opcode, &[low, by]), build.word(FunnelLeft, &[low, high, by])]
            }
            (ShiftLeft, Value::Word(by)) => [ZERO, build.shift_left(low, by - 32)],
            (ShiftLeft, _) => build.pair(ShiftLeft64, &[low, high, by]),
            (_, Value::Word(0..32)) => {
                [build.word(FunnelRight, &[low, high, by]), build.word(opcode, &[high, by])]
            }
            (_, Value::Word(by)) => [build.word(opcode, &[high, Value::Word(by - 32)]), fill],
            _ => {
                let [low, high] = [low, high].map(|word| build.word(Xor, &[word, fill]));
                build
                    .pair(ShiftRight64, &[low, high, by])
                    .map(|word| build.word(Xor, &[word, fill]))
            }
        }
    }

    pub fn funnel_shift(&mut self) -> LowerResult {
        let opcode = if self.need_any(&["l", "r"])? == "l" { FunnelLeft } else { FunnelRight };
        let clamps = self.need_any(&["clamp", "wrap"])? == "clamp";
        let sources = [self.word(1, Type::U32)?, self.word(2, Type::U32)?, self.amount(3, clamps)?];
        let result = self.build.word(opcode, &sources);
        self.set(&[result])
    }

    fn amount(&mut self, index: usize, clamps: bool) -> LowerResult<Value> {
        let amount = self.word(index, Type::U32)?;
        Ok(if clamps {
            self.build.word(Min, &[amount, THIRTY_TWO])
        } else {
            self.build.and(amount, 31)
        })
    }

    pub fn count_bits(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        require(ty.bits >= 32)?;
        let a = self.pair(1, ty)?;
        let result = match (self.statement.name, ty.bits) {
            ("popc", 32) => [self.build.word(CountOnes, &a[..1]), ZERO],
            ("popc", _) => {
                let counts = a.map(|word| self.build.word(CountOnes, &[word]));
                [self.build.word(Add, &counts), ZERO]
            }
            ("brev", 32) => [self.build.word(ReverseBits, &a[..1]), ZERO],
            ("brev", _) => [a[1], a[0]].map(|word| self.build.word(ReverseBits, &[word])),
            ("clz", _) => [self.leading_zeros(a, ty), ZERO],
            _ => [self.highest_bit(a, ty), ZERO],
        };
        self.set(&result)
    }

    fn leading_zeros(&mut self, [low, high]: Pair, ty: Type) -> Value {
        let in_low = self.build.word(LeadingZeros, &[low]);
        if ty.bits == 32 {
            return in_low;
        }
        let in_high = self.build.word(LeadingZeros, &[high]);
        let in_both = self.build.word(Add, &[in_low, THIRTY_TWO]);
        let high_is_zero = self.build.word(Equal, &[high, ZERO]);
        self.build.select(high_is_zero, in_both, in_high)
    }

    fn highest_bit(&mut self, mut a: Pair, ty: Type) -> Value {
        if ty.is_signed() {
            let sign = self.build.sign(a[ty.words() - 1]);
            a = a.map(|word| self.build.word(Xor, &[word, sign]));
        }
        let zeros = self.leading_zeros(a, ty);
        if !self.take("shiftamt") {
            return self.build.word(Subtract, &[Value::Word(ty.bits - 1), zeros]);
        }
        let has_none = self.build.word(Equal, &[zeros, Value::Word(ty.bits)]);
        self.build.word(Or, &[zeros, has_none])
    }

    /// The start and the length of a field.
    fn field(&mut self, index: usize) -> LowerResult<Pair> {
        let field = [self.word(index, Type::U32)?, self.word(index + 1, Type::U32)?];
        Ok(field.map(|word| self.build.and(word, 0xff)))
    }

    fn low_bits(&mut self, count: Value) -> Value {
        let above = self.build.word(ShiftLeft, &[ONES, count]);
        self.build.not(above)
    }

    /// Zero-extends or sign-extends the low `count` bits of `word`.
    fn keep_low_bits(&mut self, word: Value, count: Value, ty: Type) -> Value {
        if !ty.is_signed() {
            let mask = self.low_bits(count);
            return self.build.word(And, &[word, mask]);
        }
        let count = self.build.word(Min, &[count, THIRTY_TWO]);
        let unused = self.build.word(Subtract, &[THIRTY_TWO, count]);
        let top = self.build.word(ShiftLeft, &[word, unused]);
        self.build.word(ShiftRightSigned, &[top, unused])
    }

    pub fn extract_field(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let (a, field @ [start, length]) = (self.pair(1, ty)?, self.field(2)?);
        if ty.bits == 32 {
            let shift = if ty.is_signed() { ShiftRightSigned } else { ShiftRight };
            let shifted = self.build.word(shift, &[a[0], start]);
            let result = self.keep_low_bits(shifted, length, ty);
            return self.set(&[result]);
        }
        let result = self.build.each_lane(&[a, field], move |a, field, _| {
            let (start, length) = (field as u32, (field >> 32).min(64) as u32);
            let shifted = ty.value(a).unbounded_shr(start) as u64;
            if length == 0 { 0 } else { Type::new(ty.kind, length).value(shifted) as u64 }
        });
        self.set(&result)
    }

    pub fn insert_field(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        let (a, b, field @ [start, length]) =
            (self.pair(1, ty)?, self.pair(2, ty)?, self.field(3)?);
        if ty.bits == 32 {
            let result = self.insert(a[0], b[0], start, length);
            return self.set(&[result]);
        }
        let result = self.build.each_lane(&[a, b, field], |a, b, field| {
            let (start, length) = (field as u32, (field >> 32) as u32);
            let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
            a.unbounded_shl(start) & mask | b & !mask
        });
        self.set(&result)
    }

    pub fn insert(&mut self, field: Value, into: Value, start: Value, length: Value) -> Value {
        let mask = self.low_bits(length);
        let [mask, field] = [mask, field].map(|word| self.build.word(ShiftLeft, &[word, start]));
        let outside = self.build.not(mask);
        let parts = [self.build.word(And, &[field, mask]), self.build.word(And, &[into, outside])];
        self.build.word(Or, &parts)
    }

    pub fn field_mask(&mut self) -> LowerResult {
        let (ty, clamps) = (self.integer_type()?, self.need_any(&["clamp", "wrap"])? == "clamp");
        let length = self.amount(2, clamps)?;
        let result = if self.statement.name == "bmsk" {
            let sources = [self.low_bits(length), self.amount(1, clamps)?];
            self.build.word(ShiftLeft, &sources)
        } else {
            let a = self.word(1, ty)?;
            self.keep_low_bits(a, length, ty)
        };
        self.set(&[result])
    }

    pub fn find_nth_set(&mut self) -> LowerResult {
        let operands =
            [self.pair(1, Type::U32)?, self.pair(2, Type::U32)?, self.pair(3, Type::U32)?];
        let result = self.build.each_lane(&operands, |mask, base, offset| {
            let (is_set, base) = (|bit: &u64| mask >> bit & 1 != 0, base & 31);
            let found = match offset as i32 {
                0 => Some(base).filter(is_set),
                offset @ 1.. => (base..32).filter(is_set).nth(offset as usize - 1),
                offset => (0..=base).filter(is_set).nth_back(offset.unsigned_abs() as usize - 1),
            };
            found.unwrap_or(u64::MAX)
        });
        self.set(&result)
    }

    pub fn permute(&mut self) -> LowerResult {
        let (a, b) = (self.word(1, Type::U32)?, self.word(2, Type::U32)?);
        let mut selector = self.pair(3, Type::U32)?;
        if let Some(mode) = self.take_any(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
            let selectors: [u64; 4] = match mode {
                "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
                "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
                "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
                "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
                "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
                _ => [0x1010, 0x3232, 0x1010, 0x3232],
            };
            selector = self.build.each_lane(&[selector], move |c, _, _| selectors[c as usize % 4]);
        }
        let result = self.build.word(Permute, &[a, b, selector[0]]);
        self.set(&[result])
    }
}

pub fn logic_opcode(name: &str) -> Opcode {
    match name {
        "and" => And,
        "or" => Or,
        _ => Xor,
    }
}
