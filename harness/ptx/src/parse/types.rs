//! The types of registers, variables and instructions.

use crate::float::{self, FloatFormat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(FloatFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: TypeKind,
    /// For a packed type, this covers both halves.
    pub bits: u32,
    /// Whether it holds two values, like `f16x2`.
    pub packed: bool,
}

impl Type {
    pub const PREDICATE: Self = Self::new(TypeKind::Predicate, 32);
    pub const U32: Self = Self::new(TypeKind::Unsigned, 32);
    pub const U64: Self = Self::new(TypeKind::Unsigned, 64);
    pub const F32: Self = Self::float(float::F32);
    pub const F64: Self = Self::float(float::F64);

    pub const fn new(kind: TypeKind, bits: u32) -> Self {
        Self { kind, bits, packed: false }
    }

    const fn float(format: FloatFormat) -> Self {
        Self::new(TypeKind::Float(format), format.bits().next_power_of_two())
    }

    /// From a name without its dot.
    pub fn named(name: &str) -> Option<Self> {
        let (single, packed) = name.strip_suffix("x2").map_or((name, false), |it| (it, true));
        let single = match single {
            "pred" => Self::PREDICATE,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "f16" => Self::float(float::F16),
            "bf16" => Self::float(float::BF16),
            "tf32" => Self::float(float::TF32),
            "e4m3" => Self::float(float::E4M3),
            "e5m2" => Self::float(float::E5M2),
            "b128" => Self::new(TypeKind::Bits, 128),
            _ => Self::integer(single)?,
        };
        let bits = single.bits << u32::from(packed);
        (!packed || bits <= 64).then_some(Self { bits, packed, ..single })
    }

    fn integer(name: &str) -> Option<Self> {
        let (kind, bits) = match name.as_bytes() {
            [b'b', bits @ ..] => (TypeKind::Bits, bits),
            [b'u', bits @ ..] => (TypeKind::Unsigned, bits),
            [b's', bits @ ..] => (TypeKind::Signed, bits),
            _ => return None,
        };
        let bits = match bits {
            b"8" => 8,
            b"16" => 16,
            b"32" => 32,
            b"64" => 64,
            _ => return None,
        };
        Some(Self::new(kind, bits))
    }

    pub fn is_signed(self) -> bool {
        self.kind == TypeKind::Signed
    }

    pub fn format(self) -> Option<FloatFormat> {
        match self.kind {
            TypeKind::Float(format) => Some(format),
            _ => None,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits / 8
    }

    pub fn words(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    /// Reads the low bits of `bits` as an integer of this type, which has at most 64 bits.
    pub fn value(self, bits: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.kind {
            TypeKind::Signed => (((bits << unused) as i64) >> unused).into(),
            _ => (bits << unused >> unused).into(),
        }
    }

    /// The nearest value that an integer of this type can hold.
    pub fn saturate(self, value: i128) -> i128 {
        match self.kind {
            TypeKind::Signed => value.clamp(-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            _ => value.clamp(0, (1 << self.bits) - 1),
        }
    }
}
