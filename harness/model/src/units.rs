//! Sizes and identifiers, as types of their own.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use crate::wire::{Sink, Wire};

/// The most devices that one run can have.
pub const MAX_DEVICES: usize = 16;

/// A size. Arithmetic saturates, because programs do ask for `usize::MAX` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

/// A device's position in the scenario, whatever a process's own numbering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceIndex(pub u32);

/// Names a context, allocation, pool or kernel within one process. Never an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub u64);

/// One process's use of one API, numbered in order of arrival. Not the system's process id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

macro_rules! wire_as_number {
    ($($name:ident)*) => {$(
        impl Wire for $name {
            #[inline]
            fn put(&self, out: &mut impl Sink) {
                self.0.put(out);
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                Wire::take(input).map(Self)
            }
        }
    )*};
}
wire_as_number!(Bytes DeviceIndex Handle ProcessId);

impl DeviceIndex {
    pub fn position(self) -> usize {
        self.0 as usize
    }

    /// The first `count` devices.
    pub fn all(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..count as u32).map(Self)
    }
}

impl Bytes {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub const fn gib(count: u64) -> Self {
        Self(count << 30)
    }

    #[inline]
    pub fn round_up(self, unit: Self) -> Self {
        let down = self.round_down(unit);
        if down == self { self } else { down + unit }
    }

    #[inline]
    pub fn round_down(self, unit: Self) -> Self {
        // A driver's units are powers of two, and dividing is slow.
        Self(match unit.0.is_power_of_two() {
            true => self.0 & !(unit.0 - 1),
            false => self.0 / unit.0 * unit.0,
        })
    }
}

impl Add for Bytes {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Bytes {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Bytes {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl AddAssign for Bytes {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Bytes {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, Add::add)
    }
}

/// In MiB, as `nvidia-smi` shows memory, with other units only where MiB would read badly.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name) = match *self {
            size if size < Self::kib(1) => (Self(1), "B"),
            size if size < Self::mib(1) => (Self::kib(1), "KiB"),
            size if size < Self::gib(1024) => (Self::mib(1), "MiB"),
            _ => (Self::gib(1), "GiB"),
        };
        let count = self.0 as f64 / unit.0 as f64;
        let decimals = usize::from(count < 100.0 && !self.0.is_multiple_of(unit.0));
        f.pad(&format!("{count:.decimals$} {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_division_for_any_unit() {
        for unit in [1, 2, 3, 512, 1000, 2 << 20] {
            for size in [0, 1, unit - 1, unit, unit + 1, 7 * unit, u64::MAX - 1, u64::MAX] {
                let up = size.div_ceil(unit).saturating_mul(unit);
                assert_eq!(Bytes(size).round_up(Bytes(unit)), Bytes(up));
                assert_eq!(Bytes(size).round_down(Bytes(unit)), Bytes(size - size % unit));
            }
        }
    }
}
