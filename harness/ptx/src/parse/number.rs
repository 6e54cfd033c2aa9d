//! Literals and constant expressions.

use super::{Tokens, Type};
use crate::float::{F32, F64, Rounding};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    /// The bits of an `f32`.
    Single(u32),
    /// The bits of an `f64`.
    Double(u64),
}

type BinaryOperator = fn(i64, i64) -> Option<i64>;

const DEEPEST_EXPRESSION: u32 = 32;

impl Number {
    pub fn read(tokens: &mut Tokens) -> Option<Self> {
        expression(tokens, 0, 0)
    }

    pub fn read_integer(tokens: &mut Tokens) -> Option<i64> {
        Self::read(tokens)?.integer()
    }

    /// Parses a single literal. Unlike an expression, it cannot swallow the `>` in `%r<10>`.
    pub fn literal(word: &str) -> Option<Self> {
        let integer = |digits: &str, radix| {
            let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix);
            Some(Self::Integer(value.ok()? as i64))
        };
        match word.as_bytes() {
            b"WARP_SZ" => Some(Self::Integer(32)),
            [b'0', b'x' | b'X', ..] => integer(&word[2..], 16),
            [b'0', b'b' | b'B', ..] => integer(&word[2..], 2),
            [b'0', b'f' | b'F', ..] => u32::from_str_radix(&word[2..], 16).ok().map(Self::Single),
            [b'0', b'd' | b'D', ..] => u64::from_str_radix(&word[2..], 16).ok().map(Self::Double),
            [first @ b'0'..=b'9', ..] => integer(word, if *first == b'0' { 8 } else { 10 })
                .or_else(|| Some(Self::Double(word.parse::<f64>().ok()?.to_bits()))),
            _ => None,
        }
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            _ => None,
        }
    }

    /// The number's bits as a value of type `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        let format = ty.format().filter(|_| !ty.packed);
        match (self, format) {
            (Self::Integer(value), Some(format @ (F32 | F64))) => {
                format.convert_integer(value.into(), Rounding::Nearest)
            }
            (Self::Integer(value), _) => value as u64,
            (Self::Single(bits), None | Some(F32)) => bits.into(),
            (Self::Single(bits), Some(to)) => to.convert(F32.value(bits.into()), Rounding::Nearest),
            (Self::Double(bits), _) if ty.bits == 64 => bits,
            (Self::Double(bits), to) => {
                to.unwrap_or(F32).convert(F64.value(bits), Rounding::Nearest)
            }
        }
    }
}

/// Reads operators that bind more tightly than `above`.
fn expression(tokens: &mut Tokens, above: u8, depth: u32) -> Option<Number> {
    let mut left = term(tokens, depth)?;
    loop {
        let (binding, operation): (u8, BinaryOperator) = match tokens.peek() {
            "|" => (1, |a, b| Some(a | b)),
            "^" => (2, |a, b| Some(a ^ b)),
            "&" => (3, |a, b| Some(a & b)),
            "<<" => (4, |a, b| Some(a.unbounded_shl(b as u32))),
            ">>" => (4, |a, b| Some(a.unbounded_shr(b as u32))),
            "+" => (5, |a, b| Some(a.wrapping_add(b))),
            "-" => (5, |a, b| Some(a.wrapping_sub(b))),
            "*" => (6, |a, b| Some(a.wrapping_mul(b))),
            "/" => (6, i64::checked_div),
            "%" => (6, i64::checked_rem),
            _ => return Some(left),
        };
        if binding <= above {
            return Some(left);
        }
        tokens.next();
        let right = expression(tokens, binding, depth + 1)?;
        left = Number::Integer(operation(left.integer()?, right.integer()?)?);
    }
}

fn term(tokens: &mut Tokens, depth: u32) -> Option<Number> {
    if depth > DEEPEST_EXPRESSION {
        return None;
    }
    match tokens.next() {
        "+" => term(tokens, depth + 1),
        "-" => Some(match term(tokens, depth + 1)? {
            Number::Integer(value) => Number::Integer(value.wrapping_neg()),
            Number::Single(bits) => Number::Single(bits ^ 1 << 31),
            Number::Double(bits) => Number::Double(bits ^ 1 << 63),
        }),
        "~" => Some(Number::Integer(!term(tokens, depth + 1)?.integer()?)),
        "!" => Some(Number::Integer((term(tokens, depth + 1)?.integer()? == 0).into())),
        "(" => {
            let inner = expression(tokens, 0, depth + 1)?;
            tokens.eat(")").then_some(inner)
        }
        word => Number::literal(word),
    }
}
