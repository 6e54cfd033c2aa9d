//! The vector operations that the interpreter is written in, and a portable implementation of them.

use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Range, Sub};

use crate::address::{join, split};
use crate::float::Rounding;

/// One word for each lane of a warp. A predicate is zero or all ones.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Plane(pub [u32; 32]);

/// As many lanes of a plane as fit in one host vector. Comparisons return predicates, and shifts by
/// 32 or more shift everything out.
pub trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    const LANES: usize;
    const PARTS: Range<usize> = 0..32 / Self::LANES;

    /// Calls `work` inside a function that is compiled with this vector's CPU features. Only code
    /// that is inlined into that function can use them, hence all the `inline(always)`.
    fn enter<R>(work: impl FnOnce() -> R) -> R;

    fn splat(word: u32) -> Self;
    fn load(plane: &Plane, part: usize) -> Self;
    fn store(self, plane: &mut Plane, part: usize);
    /// A bit for each lane of a predicate.
    fn bits(self) -> u32;
    fn is_zero(self) -> bool;
    fn select(self, if_true: Self, if_false: Self) -> Self;
    /// Like [`Self::select`], but fast when the result is stored where `if_false` was loaded from.
    fn blend(self, if_true: Self, if_false: Self) -> Self;
    /// For each lane, the word of `plane` that the lane's low five bits index.
    fn look_up(self, plane: &Plane) -> Self;
    /// Transposes four words for each lane into four vectors.
    fn from_rows(row: impl Fn(usize) -> [u32; 4]) -> [Self; 4];
    fn to_rows(words: [Self; 4], row: impl FnMut(usize, [u32; 4]));
    /// The products of the even lanes. Each has 64 bits, and so fills two lanes.
    fn multiply_even(self, other: Self) -> Self;
    fn add_pairs(self, other: Self) -> Self;
    /// Copies each odd lane to the even lane below it.
    fn odd(self) -> Self;
    /// The even lanes of `self`, and the odd lanes of `other`.
    fn with_odd_of(self, other: Self) -> Self;
    fn and_not(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;

    fn shift_left(self, by: Self) -> Self;
    fn shift_right(self, by: Self) -> Self;
    fn shift_right_signed(self, by: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn min_signed(self, other: Self) -> Self;
    fn max_signed(self, other: Self) -> Self;
    fn equal(self, other: Self) -> Self;
    fn greater_signed(self, other: Self) -> Self;
    fn float_add(self, other: Self) -> Self;
    fn float_subtract(self, other: Self) -> Self;
    fn float_multiply(self, other: Self) -> Self;
    fn float_divide(self, other: Self) -> Self;
    fn float_fma(self, factor: Self, addend: Self) -> Self;
    fn float_root(self) -> Self;
    fn float_equal(self, other: Self) -> Self;
    fn float_less(self, other: Self) -> Self;
    fn float_at_most(self, other: Self) -> Self;
    fn float_round(self, rounding: Rounding) -> Self;
    /// Rounds toward zero. The result is unspecified for a value out of range.
    fn float_to_signed(self) -> Self;
    fn signed_to_float(self) -> Self;
}

/// The fallback for any host, which relies on the compiler's auto-vectorisation.
#[derive(Clone, Copy)]
pub struct PlainVector([u32; 4]);

macro_rules! plain {
    ($($name:ident |$a:ident $(, $others:ident)*| $lane:expr;)*) => {$(
        #[inline]
        fn $name(self $(, $others: Self)*) -> Self {
            Self(from_fn(|lane| {
                let $a = self.0[lane];
                $(let $others = $others.0[lane];)*
                $lane
            }))
        }
    )*};
}

macro_rules! plain_operators {
    ($($operator:ident $name:ident |$a:ident, $b:ident| $lane:expr;)*) => {$(
        impl $operator for PlainVector {
            type Output = Self;
            plain! { $name |$a, $b| $lane; }
        }
    )*};
}

plain_operators! {
    Add add |a, b| a.wrapping_add(b);
    Sub sub |a, b| a.wrapping_sub(b);
    BitAnd bitand |a, b| a & b;
    BitOr bitor |a, b| a | b;
    BitXor bitxor |a, b| a ^ b;
}

fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

fn predicate(truth: bool) -> u32 {
    u32::from(truth).wrapping_neg()
}

impl PlainVector {
    #[inline]
    fn pair(self, even: usize) -> u64 {
        join(self.0[even], self.0[even + 1])
    }

    #[inline]
    fn from_pairs(pair: impl Fn(usize) -> u64) -> Self {
        let ([a, b], [c, d]) = (split(pair(0)), split(pair(2)));
        Self([a, b, c, d])
    }
}

impl Vector for PlainVector {
    const LANES: usize = 4;

    #[inline(never)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline]
    fn splat(word: u32) -> Self {
        Self([word; 4])
    }

    #[inline]
    fn load(plane: &Plane, part: usize) -> Self {
        Self(plane.0.as_chunks().0[part])
    }

    #[inline]
    fn store(self, plane: &mut Plane, part: usize) {
        plane.0.as_chunks_mut().0[part] = self.0;
    }

    #[inline]
    fn bits(self) -> u32 {
        self.0[0] & 1 | self.0[1] & 2 | self.0[2] & 4 | self.0[3] & 8
    }

    #[inline]
    fn is_zero(self) -> bool {
        self.0 == [0; 4]
    }

    #[inline]
    fn look_up(self, plane: &Plane) -> Self {
        Self(self.0.map(|lane| plane.0[lane as usize % 32]))
    }

    #[inline]
    fn from_rows(row: impl Fn(usize) -> [u32; 4]) -> [Self; 4] {
        let rows: [_; 4] = from_fn(row);
        from_fn(|word| Self(rows.map(|row| row[word])))
    }

    #[inline]
    fn to_rows(words: [Self; 4], mut row: impl FnMut(usize, [u32; 4])) {
        for lane in 0..4 {
            row(lane, words.map(|word| word.0[lane]));
        }
    }

    #[inline]
    fn multiply_even(self, other: Self) -> Self {
        Self::from_pairs(|even| u64::from(self.0[even]) * u64::from(other.0[even]))
    }

    #[inline]
    fn add_pairs(self, other: Self) -> Self {
        Self::from_pairs(|even| self.pair(even).wrapping_add(other.pair(even)))
    }

    #[inline]
    fn odd(self) -> Self {
        Self([self.0[1], self.0[1], self.0[3], self.0[3]])
    }

    #[inline]
    fn with_odd_of(self, other: Self) -> Self {
        Self([self.0[0], other.0[1], self.0[2], other.0[3]])
    }

    fn float_round(self, rounding: Rounding) -> Self {
        Self(self.0.map(|a| (rounding.to_integer(float(a).into()) as f32).to_bits()))
    }

    plain! {
        select |mask, a, b| a & mask | b & !mask;
        and_not |a, b| a & !b;
        multiply |a, b| a.wrapping_mul(b);
        blend |mask, a, b| a & mask | b & !mask;
        shift_left |a, by| a.unbounded_shl(by);
        shift_right |a, by| a.unbounded_shr(by);
        shift_right_signed |a, by| (a as i32).unbounded_shr(by) as u32;
        min |a, b| a.min(b);
        max |a, b| a.max(b);
        min_signed |a, b| (a as i32).min(b as i32) as u32;
        max_signed |a, b| (a as i32).max(b as i32) as u32;
        equal |a, b| predicate(a == b);
        greater_signed |a, b| predicate(a as i32 > b as i32);
        float_add |a, b| (float(a) + float(b)).to_bits();
        float_subtract |a, b| (float(a) - float(b)).to_bits();
        float_multiply |a, b| (float(a) * float(b)).to_bits();
        float_divide |a, b| (float(a) / float(b)).to_bits();
        float_fma |a, b, c| float(a).mul_add(float(b), float(c)).to_bits();
        float_root |a| float(a).sqrt().to_bits();
        float_equal |a, b| predicate(float(a) == float(b));
        float_less |a, b| predicate(float(a) < float(b));
        float_at_most |a, b| predicate(float(a) <= float(b));
        float_to_signed |a| float(a) as i32 as u32;
        signed_to_float |a| (a as i32 as f32).to_bits();
    }
}
