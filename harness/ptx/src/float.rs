//! Floating point in software, for the formats and rounding modes that the host lacks.
//!
//! An `f64` can hold any value of any of these formats, so operands are passed as `f64`. Each
//! result is computed exactly, rounded once, and returned as the bits of its format.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    /// To the nearest, with ties away from zero.
    Away,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    exponent_bits: u32,
    fraction_bits: u32,
}

pub const F64: FloatFormat = FloatFormat { exponent_bits: 11, fraction_bits: 52 };
pub const F32: FloatFormat = FloatFormat { exponent_bits: 8, fraction_bits: 23 };
pub const TF32: FloatFormat = FloatFormat { exponent_bits: 8, fraction_bits: 10 };
pub const F16: FloatFormat = FloatFormat { exponent_bits: 5, fraction_bits: 10 };
pub const BF16: FloatFormat = FloatFormat { exponent_bits: 8, fraction_bits: 7 };
pub const E5M2: FloatFormat = FloatFormat { exponent_bits: 5, fraction_bits: 2 };
/// This format has no infinity, and only one NaN of each sign.
pub const E4M3: FloatFormat = FloatFormat { exponent_bits: 4, fraction_bits: 3 };

/// `mantissa * 2^exponent`. If low bits were lost, the mantissa's lowest bit is set (a sticky bit).
#[derive(Clone, Copy)]
struct ExactValue {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl ExactValue {
    fn of(finite: f64) -> Self {
        let bits = finite.to_bits();
        let (biased, fraction) = ((bits >> 52 & 0x7ff) as i32, bits & ((1 << 52) - 1));
        let mantissa = u128::from(fraction | u64::from(biased != 0) << 52);
        Self { negative: finite.is_sign_negative(), mantissa, exponent: biased.max(1) - 1075 }
    }

    /// Shifts the mantissa, which must not be zero, so that its highest set bit is bit `top`.
    fn with_top(self, top: u32) -> Self {
        let shift = top - self.mantissa.ilog2();
        Self { mantissa: self.mantissa << shift, exponent: self.exponent - shift as i32, ..self }
    }
}

fn shift_keeping_lost(mantissa: u128, shift: u32) -> u128 {
    let kept = mantissa.unbounded_shr(shift);
    kept | u128::from(kept.unbounded_shl(shift) != mantissa)
}

impl FloatFormat {
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that a GPU produces.
    pub fn nan(self) -> u64 {
        if self == F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    /// The bits of the largest finite value.
    pub fn largest(self) -> u64 {
        let top = self.sign() - 1;
        if self == E4M3 { top - 1 } else { top - (1 << self.fraction_bits) }
    }

    /// The exponent of the lowest bit of a subnormal value.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits).contains(&(bits & (self.sign() - 1)))
    }

    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// The value of the low bits of `bits`.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            F64 => return f64::from_bits(bits),
            F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = bits & (self.sign() - 1);
        let value = if magnitude <= self.largest() {
            let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
            let scale = (steps as i32 + self.least_exponent() + 1023) as u64;
            (magnitude - (steps << self.fraction_bits)) as f64 * f64::from_bits(scale << 52)
        } else if magnitude == self.largest() + 1 && self != E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    fn round(self, exact: ExactValue, rounding: Rounding) -> u64 {
        let ExactValue { negative, mantissa, exponent } = exact;
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = mantissa.checked_ilog2() else { return sign };
        let lowest = (exponent + top as i32 - self.fraction_bits as i32).max(self.least_exponent());
        // Keep two extra bits for rounding: the half, and a sticky bit for everything below it.
        let extended = match lowest - 2 - exponent {
            shift @ 0.. => shift_keeping_lost(mantissa, shift as u32),
            shift => mantissa << -shift,
        };
        let (kept, rest) = (extended >> 2, extended & 3);
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (goes_up, may_overflow) = match rounding {
            Rounding::Nearest => (rest + (kept & 1) > 2, true),
            Rounding::Away => (rest >= 2, true),
            _ => (outward && rest != 0, outward),
        };
        // The mantissa's leading bit adds one to the exponent, as does a carry out of it.
        let steps = (lowest - self.least_exponent()) as u128;
        let magnitude = (steps << self.fraction_bits) + kept + u128::from(goes_up);
        sign | magnitude.min(u128::from(self.largest() + u64::from(may_overflow))) as u64
    }

    pub fn convert(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_nan() {
            self.nan()
        } else if self == F64 {
            value.to_bits()
        } else if self == F32 && rounding == Rounding::Nearest {
            (value as f32).to_bits().into()
        } else if value.is_infinite() {
            (self.largest() + 1) | if value < 0.0 { self.sign() } else { 0 }
        } else {
            self.round(ExactValue::of(value), rounding)
        }
    }

    pub fn convert_integer(self, value: i128, rounding: Rounding) -> u64 {
        if value.unsigned_abs() < 1 << 53 {
            return self.convert(value as i64 as f64, rounding);
        }
        let exact = ExactValue { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 };
        self.round(exact, rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        // Adding this zero changes no product, not even the sign of a zero.
        self.fma(a, b, if rounding == Rounding::Down { 0.0 } else { -0.0 }, rounding)
    }

    /// The operands are values of this format.
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.convert(a.mul_add(b, c), rounding);
        }
        // For a narrow format, an `f64` holds the exact product, and usually the exact sum too.
        let (product, sum) = (a * b, a * b + c);
        if self != F64 && sum != 0.0 && sum - product == c && sum - c == product {
            return self.convert(sum, rounding);
        }
        let (a, b, c) = (ExactValue::of(a), ExactValue::of(b), ExactValue::of(c));
        let product = ExactValue {
            negative: a.negative != b.negative,
            mantissa: a.mantissa * b.mantissa,
            exponent: a.exponent + b.exponent,
        };
        let mut sum = match (product.mantissa, c.mantissa) {
            (0, _) => c,
            (_, 0) => product,
            _ => add(product.with_top(125), c.with_top(125)),
        };
        if sum.mantissa == 0 && product.negative != c.negative {
            sum.negative = rounding == Rounding::Down;
        }
        self.round(sum, rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
            return self.convert(a / b, rounding);
        }
        let (a, b) = (ExactValue::of(a).with_top(126), ExactValue::of(b));
        let quotient = ExactValue {
            negative: a.negative != b.negative,
            mantissa: (a.mantissa / b.mantissa) | u128::from(a.mantissa % b.mantissa != 0),
            exponent: a.exponent - b.exponent,
        };
        self.round(quotient, rounding)
    }

    pub fn square_root(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.convert(a.sqrt(), rounding);
        }
        let a = ExactValue::of(a).with_top(124);
        let a = a.with_top(124 + (a.exponent & 1) as u32);
        let root = a.mantissa.isqrt();
        let mantissa = root | u128::from(root * root != a.mantissa);
        self.round(ExactValue { negative: false, mantissa, exponent: a.exponent / 2 }, rounding)
    }
}

/// The two mantissas must have their highest set bit in the same place.
fn add(a: ExactValue, b: ExactValue) -> ExactValue {
    let (large, small) =
        if (a.exponent, a.mantissa) >= (b.exponent, b.mantissa) { (a, b) } else { (b, a) };
    let aligned = shift_keeping_lost(small.mantissa, large.exponent.abs_diff(small.exponent));
    let mantissa =
        if a.negative == b.negative { large.mantissa + aligned } else { large.mantissa - aligned };
    ExactValue { mantissa, ..large }
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Away => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::Nearest;
    use super::*;

    /// Instructions use the host for this rounding mode, so no other test compares the two.
    #[test]
    fn rounding_to_nearest_agrees_with_the_host() {
        let mut rng = fastrand::Rng::with_seed(1);
        let same = |ours: u64, host: f64| {
            assert!(ours == host.to_bits() || (host.is_nan() && ours == F64.nan()))
        };
        for _ in 0..20_000 {
            // Short mantissas make ties, and like exponents make sums cancel.
            let exponent = [1, 490, 1023, 1535, 2045][rng.usize(..5)];
            let [a, b, c] = [(); 3].map(|()| {
                let exponent =
                    if rng.bool() { exponent + rng.u64(..4) - 1 } else { rng.u64(..2048) };
                f64::from_bits(
                    u64::from(rng.bool()) << 63
                        | exponent << 52
                        | (rng.u64(..) << rng.u32(..64)) >> 12,
                )
            });
            same(F64.fma(a, b, c, Nearest), a.mul_add(b, c));
            same(F64.fma(a, b, -(a * b), Nearest), a.mul_add(b, -(a * b)));
            same(F64.multiply(a, b, Nearest), a * b);
            same(F64.divide(a, b, Nearest), a / b);
            same(F64.square_root(a, Nearest), a.sqrt());
            assert!(
                !a.is_finite()
                    || F32.round(ExactValue::of(a), Nearest) == (a as f32).to_bits().into()
            );
        }
    }
}
