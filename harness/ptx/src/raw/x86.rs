//! [`Vector`] with AVX2 and with AVX-512.
//!
//! Only `with_vectors` can name these types, and it first checks that the host has their
//! instructions. That check is what makes the intrinsics below safe to call.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::{Plane, Vector};
use crate::float::Rounding;

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256i);

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512i);

/// Defines methods that transmute their operands to the type before the braces.
macro_rules! methods {
    ($seen:ty { $($name:ident |$a:ident $(, $others:ident)*| $result:expr;)* }) => {$(
        #[inline(always)]
        #[allow(clippy::missing_transmute_annotations)]
        fn $name(self $(, $others: Self)*) -> Self {
            // SAFETY: the host has the instructions, and any bits are a valid vector.
            unsafe {
                let $a: $seen = transmute(self);
                $(let $others: $seen = transmute($others);)*
                transmute($result)
            }
        }
    )*};
}

macro_rules! operators {
    ($vector:ty, $seen:ty { $($operator:ident $name:ident $instruction:ident;)* }) => {$(
        impl $operator for $vector {
            type Output = Self;
            methods!($seen { $name |a, b| $instruction(a, b); });
        }
    )*};
}

/// The methods that differ between the two widths only in the names of the intrinsics.
macro_rules! common {
    ($lanes:literal, $features:literal, $splat:ident, $round:ident) => {
        const LANES: usize = $lanes;

        // The compiler ignores `inline(never)` on a function with `target_feature`, so two are
        // nested.
        #[inline(never)]
        fn enter<R>(work: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn with_features<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: the host has the features.
            unsafe { with_features(work) }
        }

        #[inline(always)]
        fn splat(word: u32) -> Self {
            // SAFETY: the host has the instruction.
            Self(unsafe { $splat(word as i32) })
        }

        #[inline(always)]
        fn load(plane: &Plane, part: usize) -> Self {
            // SAFETY: a plane is aligned for any vector, and any bits are a valid vector.
            unsafe { transmute::<&Plane, &[Self; 32 / $lanes]>(plane)[part] }
        }

        #[inline(always)]
        fn store(self, plane: &mut Plane, part: usize) {
            // SAFETY: a plane is aligned for any vector, and any bits are a valid plane.
            unsafe { transmute::<&mut Plane, &mut [Self; 32 / $lanes]>(plane)[part] = self }
        }

        #[inline(always)]
        #[allow(clippy::missing_transmute_annotations)]
        fn float_round(self, rounding: Rounding) -> Self {
            // SAFETY: the host has the instruction, and any bits are a valid vector.
            unsafe {
                transmute(match rounding {
                    Rounding::Down => $round::<9>(transmute(self)),
                    Rounding::Up => $round::<10>(transmute(self)),
                    Rounding::Zero => $round::<11>(transmute(self)),
                    Rounding::Nearest | Rounding::Away => $round::<8>(transmute(self)),
                })
            }
        }
    };
}

/// `from_rows` and `to_rows`, as a 4-by-4 transpose within each group of four lanes.
macro_rules! rows {
    ($lanes:literal, $low:ident, $high:ident, $low_pairs:ident, $high_pairs:ident) => {
        #[inline(always)]
        fn from_rows(row: impl Fn(usize) -> [u32; 4]) -> [Self; 4] {
            let mut vectors = [Self::splat(0); 4];
            for index in 0..4 {
                let mut rows = [[0; 4]; $lanes / 4];
                for quarter in 0..$lanes / 4 {
                    rows[quarter] = row(4 * quarter + index);
                }
                // SAFETY: any bits are a valid vector.
                vectors[index] = unsafe { transmute::<[[u32; 4]; $lanes / 4], Self>(rows) };
            }
            rows!(vectors, $low, $high, $low_pairs, $high_pairs)
        }

        #[inline(always)]
        fn to_rows(words: [Self; 4], mut row: impl FnMut(usize, [u32; 4])) {
            let vectors = rows!(words, $low, $high, $low_pairs, $high_pairs);
            // SAFETY: any bits are valid words.
            let rows = unsafe { transmute::<[Self; 4], [[[u32; 4]; $lanes / 4]; 4]>(vectors) };
            for lane in 0..$lanes {
                row(lane, rows[lane % 4][lane / 4]);
            }
        }
    };
    ($vectors:ident, $low:ident, $high:ident, $low_pairs:ident, $high_pairs:ident) => {{
        let [Self(a), Self(b), Self(c), Self(d)] = $vectors;
        // SAFETY: the host has the instructions.
        unsafe {
            let (e, f, g, h) = ($low(a, b), $low(c, d), $high(a, b), $high(c, d));
            [
                Self($low_pairs(e, f)),
                Self($high_pairs(e, f)),
                Self($low_pairs(g, h)),
                Self($high_pairs(g, h)),
            ]
        }
    }};
}

const ODD: i32 = 0b11_11_01_01;

/// Written in assembly because LLVM otherwise turns it into a masked store, which takes 40 times as
/// long on AMD's cores.
#[inline]
#[target_feature(enable = "avx2")]
fn blend(mask: __m256i, if_true: __m256i, mut if_false: __m256i) -> __m256i {
    // SAFETY: it touches only its operands.
    unsafe {
        std::arch::asm!(
            "vblendvps {0}, {0}, {1}, {2}",
            inout(ymm_reg) if_false, in(ymm_reg) if_true, in(ymm_reg) mask,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    if_false
}

impl Avx2 {
    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }
}

operators!(Avx2, __m256i {
    Add add _mm256_add_epi32;
    Sub sub _mm256_sub_epi32;
    BitAnd bitand _mm256_and_si256;
    BitOr bitor _mm256_or_si256;
    BitXor bitxor _mm256_xor_si256;
});

impl Vector for Avx2 {
    common!(8, "avx2,fma,bmi1,popcnt", _mm256_set1_epi32, _mm256_round_ps);
    rows!(
        8,
        _mm256_unpacklo_epi32,
        _mm256_unpackhi_epi32,
        _mm256_unpacklo_epi64,
        _mm256_unpackhi_epi64
    );

    #[inline(always)]
    fn bits(self) -> u32 {
        // SAFETY: the host has the instruction.
        unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(self.0)) as u32 }
    }

    #[inline(always)]
    fn is_zero(self) -> bool {
        // SAFETY: the host has the instruction.
        unsafe { _mm256_testz_si256(self.0, self.0) != 0 }
    }

    #[inline(always)]
    fn look_up(self, plane: &Plane) -> Self {
        let mut parts = [self; 4];
        for (index, part) in parts.iter_mut().enumerate() {
            // SAFETY: the host has the instruction.
            part.0 = unsafe { _mm256_permutevar8x32_epi32(Self::load(plane, index).0, self.0) };
        }
        // This `select` looks only at the sign.
        let (is_odd, is_upper) =
            (self.shift_left(Self::splat(28)), self.shift_left(Self::splat(27)));
        is_upper.select(is_odd.select(parts[3], parts[2]), is_odd.select(parts[1], parts[0]))
    }

    methods!(__m256i { and_not |a, b| _mm256_andnot_si256(b, a);
        multiply |a, b| _mm256_mullo_epi32(a, b);
        multiply_even |a, b| _mm256_mul_epu32(a, b);
        add_pairs |a, b| _mm256_add_epi64(a, b);
        odd |a| _mm256_shuffle_epi32::<ODD>(a);
        with_odd_of |a, b| _mm256_blend_epi32::<0xaa>(a, b);
        blend |mask, a, b| blend(mask, a, b);
        shift_left |a, by| _mm256_sllv_epi32(a, by);
        shift_right |a, by| _mm256_srlv_epi32(a, by);
        shift_right_signed |a, by| _mm256_srav_epi32(a, by);
        min |a, b| _mm256_min_epu32(a, b);
        max |a, b| _mm256_max_epu32(a, b);
        min_signed |a, b| _mm256_min_epi32(a, b);
        max_signed |a, b| _mm256_max_epi32(a, b);
        equal |a, b| _mm256_cmpeq_epi32(a, b);
        greater_signed |a, b| _mm256_cmpgt_epi32(a, b);
        signed_to_float |a| _mm256_cvtepi32_ps(a);
    });

    methods!(__m256 {
        select |mask, a, b| _mm256_blendv_ps(b, a, mask);
        float_add |a, b| _mm256_add_ps(a, b);
        float_subtract |a, b| _mm256_sub_ps(a, b);
        float_multiply |a, b| _mm256_mul_ps(a, b);
        float_divide |a, b| _mm256_div_ps(a, b);
        float_fma |a, b, c| _mm256_fmadd_ps(a, b, c);
        float_root |a| _mm256_sqrt_ps(a);
        float_equal |a, b| _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        float_less |a, b| _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        float_at_most |a, b| _mm256_cmp_ps::<_CMP_LE_OQ>(a, b);
        float_to_signed |a| _mm256_cvttps_epi32(a);
    });
}

impl Avx512 {
    pub fn is_present() -> bool {
        Avx2::is_present()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
    }
}

operators!(Avx512, __m512i {
    Add add _mm512_add_epi32;
    Sub sub _mm512_sub_epi32;
    BitAnd bitand _mm512_and_si512;
    BitOr bitor _mm512_or_si512;
    BitXor bitxor _mm512_xor_si512;
});

impl Vector for Avx512 {
    common!(16, "avx512f,avx512dq,fma,bmi1,popcnt", _mm512_set1_epi32, _mm512_roundscale_ps);
    rows!(
        16,
        _mm512_unpacklo_epi32,
        _mm512_unpackhi_epi32,
        _mm512_unpacklo_epi64,
        _mm512_unpackhi_epi64
    );

    #[inline(always)]
    fn bits(self) -> u32 {
        // SAFETY: the host has the instruction.
        unsafe { _mm512_movepi32_mask(self.0).into() }
    }

    #[inline(always)]
    fn is_zero(self) -> bool {
        // SAFETY: the host has the instruction.
        unsafe { _mm512_test_epi32_mask(self.0, self.0) == 0 }
    }

    #[inline(always)]
    fn look_up(self, plane: &Plane) -> Self {
        // SAFETY: the host has the instruction.
        Self(unsafe {
            _mm512_permutex2var_epi32(Self::load(plane, 0).0, self.0, Self::load(plane, 1).0)
        })
    }

    methods!(__m512i { select |mask, a, b| _mm512_ternarylogic_epi32::<0xca>(mask, a, b);
        and_not |a, b| _mm512_andnot_si512(b, a);
        multiply |a, b| _mm512_mullo_epi32(a, b);
        multiply_even |a, b| _mm512_mul_epu32(a, b);
        add_pairs |a, b| _mm512_add_epi64(a, b);
        odd |a| _mm512_shuffle_epi32::<ODD>(a);
        with_odd_of |a, b| _mm512_mask_blend_epi32(0xaaaa, a, b);
        blend |mask, a, b| _mm512_ternarylogic_epi32::<0xca>(mask, a, b);
        shift_left |a, by| _mm512_sllv_epi32(a, by);
        shift_right |a, by| _mm512_srlv_epi32(a, by);
        shift_right_signed |a, by| _mm512_srav_epi32(a, by);
        min |a, b| _mm512_min_epu32(a, b);
        max |a, b| _mm512_max_epu32(a, b);
        min_signed |a, b| _mm512_min_epi32(a, b);
        max_signed |a, b| _mm512_max_epi32(a, b);
        equal |a, b| _mm512_movm_epi32(_mm512_cmpeq_epi32_mask(a, b));
        greater_signed |a, b| _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(a, b));
        signed_to_float |a| _mm512_cvtepi32_ps(a);
    });

    methods!(__m512 {
        float_add |a, b| _mm512_add_ps(a, b);
        float_subtract |a, b| _mm512_sub_ps(a, b);
        float_multiply |a, b| _mm512_mul_ps(a, b);
        float_divide |a, b| _mm512_div_ps(a, b);
        float_fma |a, b, c| _mm512_fmadd_ps(a, b, c);
        float_root |a| _mm512_sqrt_ps(a);
        float_equal |a, b| _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b));
        float_less |a, b| _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b));
        float_at_most |a, b| _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b));
        float_to_signed |a| _mm512_cvttps_epi32(a);
    });
}
