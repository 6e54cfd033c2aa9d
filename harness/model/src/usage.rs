//! What holds a device's memory.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};

use crate::units::Bytes;

wire_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum Kind {
        /// Plain allocations, and every page that small allocations share.
        Buffers = 0,
        /// CUDA arrays and OpenCL images.
        Arrays = 1,
        Pools = 2,
        Virtual = 3,
        Graphs = 4,
        Stacks = 5,
        /// Kernel code and module globals.
        Modules = 6,
        /// Device-side `printf` and `malloc`, with the heap.
        Runtime = 7,
        /// Contexts and their streams.
        Context = 8,
        /// What cuBLAS and cuRAND take for themselves, in a dry run.
        Libraries = 9,
    }
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Buffers,
        Self::Arrays,
        Self::Pools,
        Self::Virtual,
        Self::Graphs,
        Self::Stacks,
        Self::Modules,
        Self::Runtime,
        Self::Context,
        Self::Libraries,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Buffers => "buffers",
            Self::Arrays => "arrays",
            Self::Pools => "pools",
            Self::Virtual => "virtual",
            Self::Graphs => "graphs",
            Self::Stacks => "stacks",
            Self::Modules => "modules",
            Self::Runtime => "runtime",
            Self::Context => "context",
            Self::Libraries => "libraries",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Device memory taken, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage([Bytes; Kind::ALL.len()]);

impl Usage {
    #[inline]
    pub fn total(&self) -> Bytes {
        self.0.iter().copied().sum()
    }

    /// The kinds that hold anything.
    pub fn held(&self) -> impl Iterator<Item = (Kind, Bytes)> + use<> {
        let sizes = Kind::ALL.into_iter().zip(self.0);
        sizes.filter(|&(_, size)| size > Bytes::ZERO)
    }
}

impl Index<Kind> for Usage {
    type Output = Bytes;
    #[inline]
    fn index(&self, kind: Kind) -> &Bytes {
        &self.0[kind as usize]
    }
}

impl IndexMut<Kind> for Usage {
    #[inline]
    fn index_mut(&mut self, kind: Kind) -> &mut Bytes {
        &mut self.0[kind as usize]
    }
}

impl AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, other: &Usage) {
        other.held().for_each(|(kind, size)| self[kind] += size);
    }
}
