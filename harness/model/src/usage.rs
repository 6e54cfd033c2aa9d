//! What holds a device's memory.

use std::ops::{AddAssign, Index, IndexMut};

use crate::units::Bytes;

named_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum Kind {
        /// Plain allocations, and every page that small allocations share.
        Buffers = 0 => "buffers",
        /// CUDA arrays and OpenCL images.
        Arrays = 1 => "arrays",
        Pools = 2 => "pools",
        Virtual = 3 => "virtual",
        Graphs = 4 => "graphs",
        Stacks = 5 => "stacks",
        /// Kernel code and module globals.
        Modules = 6 => "modules",
        /// Device-side `printf` and `malloc`, with the heap.
        Runtime = 7 => "runtime",
        /// Contexts and their streams.
        Context = 8 => "context",
        /// What NVIDIA's libraries take for themselves, when our stand-ins replace them.
        Libraries = 9 => "libraries",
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
        for (kind, size) in other.held() {
            self[kind] += size;
        }
    }
}
