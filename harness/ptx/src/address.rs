//! Generic addresses. The top byte selects the memory space, so global addresses must be below
//! 2^56.

use std::fmt;

/// A kind of memory. Constant memory counts as global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Global,
    Shared,
    Local,
    Parameter,
}

/// The upper word of every function pointer. The lower word is the function's index.
pub const FUNCTIONS: u32 = 0x0480_0000;

/// Where a cooperative grid finds the counter that it synchronises on.
pub const WORKSPACE: u64 = 0x0580_0000_0000_0000;

impl StateSpace {
    #[inline(always)]
    pub(crate) fn of(address: u64) -> Self {
        match address >> 56 {
            1 => Self::Shared,
            2 => Self::Local,
            3 => Self::Parameter,
            _ => Self::Global,
        }
    }

    /// The upper word of this space's generic addresses. It is in the middle of the range that
    /// [`Self::of`] accepts, because compilers make pointers that lie before an array.
    pub(crate) const fn tag(self) -> u32 {
        match self {
            Self::Global => 0,
            Self::Shared => 0x0180_0000,
            Self::Local => 0x0280_0000,
            Self::Parameter => 0x0380_0000,
        }
    }
}

impl fmt::Display for StateSpace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Global => "global",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Parameter => "parameter",
        })
    }
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
