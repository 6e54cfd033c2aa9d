//! Operations that take several of the host's instructions.

use crate::raw::Vector;

const SIGN: u32 = 1 << 31;

#[inline(always)]
pub fn not<V: Vector>(a: V) -> V {
    a ^ V::splat(u32::MAX)
}

#[inline(always)]
fn sign<V: Vector>(a: V) -> V {
    a.shift_right_signed(V::splat(31))
}

#[inline(always)]
pub fn at_least<V: Vector>(a: V, b: V) -> V {
    a.max(b).equal(a)
}

#[inline(always)]
pub fn multiply_high<V: Vector>(a: V, b: V) -> V {
    a.multiply_even(b).odd().with_odd_of(a.odd().multiply_even(b.odd()))
}

/// Subtracts the modulus, unless that would wrap around.
#[inline(always)]
pub fn reduce<V: Vector>(a: V, modulus: V) -> V {
    a.min(a - modulus)
}

#[inline(always)]
pub fn montgomery<V: Vector>(low: V, high: V, factor: V, modulus: V) -> V {
    add_64(multiply_wide(low.multiply(factor), modulus), [low, high])[1]
}

#[inline(always)]
pub fn montgomery_product<V: Vector>(a: V, b: V, factor: V, modulus: V) -> V {
    #[inline(always)]
    fn in_even_lanes<V: Vector>(a: V, b: V, factor: V, modulus: V) -> V {
        let product = a.multiply_even(b);
        product.add_pairs(product.multiply_even(factor).multiply_even(modulus))
    }
    let odd = in_even_lanes(a.odd(), b.odd(), factor.odd(), modulus.odd());
    reduce(in_even_lanes(a, b, factor, modulus).odd().with_odd_of(odd), modulus)
}

/// A set carry is all ones, or -1, so subtracting it adds one.
#[inline(always)]
pub fn add_with_carry<V: Vector>(a: V, b: V, carry: V) -> [V; 2] {
    let sum = a + b - carry;
    [sum, sign((a & b) | (a | b).and_not(sum))]
}

#[inline(always)]
pub fn add_64_with_carry<V: Vector>(a: [V; 2], b: [V; 2], carry: V) -> [V; 3] {
    let [low, between] = add_with_carry(a[0], b[0], carry);
    let [high, carry] = add_with_carry(a[1], b[1], between);
    [low, high, carry]
}

#[inline(always)]
pub fn carry_64<V: Vector>([low, high]: [V; 2], carry: V) -> [V; 3] {
    let between = carry & low.equal(V::splat(u32::MAX));
    [low - carry, high - between, between & high.equal(V::splat(u32::MAX))]
}

#[inline(always)]
pub fn multiply_wide_with_carry<V: Vector>(a: V, b: V, [low, high]: [V; 2], carry: V) -> [V; 3] {
    let [low, between] = add_with_carry(a.multiply(b), low, carry);
    // The high word of a product is never all ones, so adding the carry cannot overflow it.
    let sum = multiply_high(a, b) - between + high;
    [low, sum, not(at_least(sum, high))]
}

#[inline(always)]
pub fn multiply_wide<V: Vector>(a: V, b: V) -> [V; 2] {
    [a.multiply(b), multiply_high(a, b)]
}

#[inline(always)]
pub fn multiply_wide_signed<V: Vector>(a: V, b: V) -> [V; 2] {
    [a.multiply(b), multiply_high(a, b) - (sign(a) & b) - (sign(b) & a)]
}

#[inline(always)]
pub fn add_64<V: Vector>(a: [V; 2], b: [V; 2]) -> [V; 2] {
    let low = a[0] + b[0];
    [low, a[1] + b[1] - not(at_least(low, b[0]))]
}

#[inline(always)]
pub fn subtract_64<V: Vector>(a: [V; 2], b: [V; 2]) -> [V; 2] {
    [a[0] - b[0], a[1] - b[1] + not(at_least(a[0], b[0]))]
}

#[inline(always)]
pub fn less_signed_64<V: Vector>(a: [V; 2], b: [V; 2]) -> V {
    b[1].greater_signed(a[1]) | a[1].equal(b[1]).and_not(at_least(a[0], b[0]))
}

#[inline(always)]
pub fn less_64<V: Vector>(a: [V; 2], b: [V; 2]) -> V {
    less_signed_64([a[0], a[1] ^ V::splat(SIGN)], [b[0], b[1] ^ V::splat(SIGN)])
}

#[inline(always)]
pub fn funnel_left<V: Vector>(low: V, high: V, by: V) -> V {
    high.shift_left(by) | low.shift_right(V::splat(32) - by)
}

#[inline(always)]
pub fn funnel_right<V: Vector>(low: V, high: V, by: V) -> V {
    low.shift_right(by) | high.shift_left(V::splat(32) - by)
}

#[inline(always)]
pub fn shift_left_signed<V: Vector>(a: V, by: V) -> [V; 2] {
    [a.shift_left(by), a.shift_right_signed(V::splat(32) - by)]
}

/// A shift amount that would be negative wraps to a huge one, which shifts everything out.
#[inline(always)]
pub fn shift_left_64<V: Vector>(low: V, high: V, by: V) -> [V; 2] {
    [low.shift_left(by), funnel_left(low, high, by) | low.shift_left(by - V::splat(32))]
}

#[inline(always)]
pub fn shift_right_64<V: Vector>(low: V, high: V, by: V) -> [V; 2] {
    [funnel_right(low, high, by) | high.shift_right(by - V::splat(32)), high.shift_right(by)]
}

#[inline(always)]
pub fn permute<V: Vector>(a: V, b: V, selector: V) -> V {
    let mut result = V::splat(0);
    for byte in 0..4 {
        let choice = selector.shift_right(V::splat(4 * byte));
        let word = sign(choice.shift_left(V::splat(29))).select(b, a);
        let at_top = word.shift_left(V::splat(3).and_not(choice).shift_left(V::splat(3)));
        let chosen = sign(choice.shift_left(V::splat(28))).select(sign(at_top), at_top);
        result = result | (chosen & V::splat(0xff << 24)).shift_right(V::splat(24 - 8 * byte));
    }
    result
}

#[inline(always)]
pub fn leading_zeros<V: Vector>(a: V) -> V {
    // Without the bit below the highest, the conversion cannot round up to the next power of two.
    let float = a.and_not(a.shift_right(V::splat(1))).signed_to_float();
    (V::splat(127 + 31) - float.shift_right(V::splat(23))).max_signed(V::splat(0)).min(V::splat(32))
}

/// A GPU produces only one `f32` NaN, so this replaces any other by it.
#[inline(always)]
pub fn canonical<V: Vector>(a: V) -> V {
    a.float_equal(a).select(a, V::splat(!SIGN))
}

#[inline(always)]
pub fn flush<V: Vector>(a: V) -> V {
    (a & V::splat(0x7f80_0000)).equal(V::splat(0)).select(a & V::splat(SIGN), a)
}

/// A NaN loses to any number, and a negative zero is less than a positive one.
#[inline(always)]
pub fn float_min<V: Vector>(a: V, b: V) -> V {
    let other = b.float_equal(b).select(a.float_equal(b).select(a | b, b), canonical(a));
    a.float_less(b).select(a, other)
}

#[inline(always)]
pub fn float_max<V: Vector>(a: V, b: V) -> V {
    let other = b.float_equal(b).select(a.float_equal(b).select(a & b, b), canonical(a));
    b.float_less(a).select(a, other)
}

/// Saturates, and turns a NaN into zero.
#[inline(always)]
pub fn float_to_signed<V: Vector>(a: V) -> V {
    let is_in_range = V::splat(0x4f00_0000).greater_signed(a & V::splat(!SIGN));
    is_in_range.select(a.float_to_signed(), sign(a) ^ V::splat(!SIGN)) & a.float_equal(a)
}

/// Divides as `f64`, which is exact enough and which the host can vectorise.
#[inline(always)]
pub fn divide(a: u32, b: u32) -> u32 {
    let quotient = (f64::from(a) / f64::from(b.max(1))).floor();
    // Adding 2^52 leaves the integer in the low bits.
    (quotient + 4_503_599_627_370_496.0).to_bits() as u32 | u32::from(b == 0).wrapping_neg()
}
