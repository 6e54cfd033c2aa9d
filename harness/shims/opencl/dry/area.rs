//! The rows of bytes that a command names, in a buffer, an image or the host's memory.

use crate::abi::{self, Data, Id, Sizes};

/// Bytes in a row, rows, and slices.
pub type ByteExtent = [usize; 3];

#[derive(Clone, Copy)]
pub enum AreaOwner {
    Object(Id),
    /// The host's memory, or shared virtual memory.
    Address(usize),
}

#[derive(Clone, Copy)]
pub struct Area {
    pub owner: AreaOwner,
    pub offset: usize,
    /// The distance between rows, and between slices. Zero means that there is no gap.
    pub pitches: [usize; 2],
}

impl Area {
    pub fn of(id: Id, offset: usize) -> Self {
        Self { owner: AreaOwner::Object(id), offset, pitches: [0; 2] }
    }

    pub fn at(address: Data) -> Self {
        Self { owner: AreaOwner::Address(address as usize), offset: 0, pitches: [0; 2] }
    }

    /// The part that starts at `origin`, whose first figure is in bytes.
    pub fn part(
        self,
        origin: ByteExtent,
        extent: ByteExtent,
        pitches: [usize; 2],
    ) -> Result<Self, i32> {
        let area = Self { pitches, ..self };
        Ok(Self { offset: area.offset_of(origin, extent)?, ..area })
    }

    pub fn offset_of(&self, [x, y, z]: ByteExtent, extent: ByteExtent) -> Result<usize, i32> {
        let [row, slice] = self.full_pitches(extent)?;
        let sum = || y.checked_mul(row)?.checked_add(z.checked_mul(slice)?)?.checked_add(x);
        sum().and_then(|sum| sum.checked_add(self.offset)).ok_or(abi::INVALID_VALUE)
    }

    /// The offset at which the area's last row ends. No side of the extent may be zero.
    pub fn end(&self, extent: ByteExtent) -> Result<usize, i32> {
        self.offset_of([extent[0], extent[1] - 1, extent[2] - 1], extent)
    }

    pub fn has_no_gap(&self, extent: ByteExtent) -> bool {
        let size = extent.into_iter().try_fold(1, usize::checked_mul);
        self.end(extent).is_ok_and(|end| Some(end - self.offset) == size)
    }

    fn full_pitches(&self, [width, rows, _]: ByteExtent) -> Result<[usize; 2], i32> {
        let row = if self.pitches[0] == 0 { width } else { self.pitches[0] };
        let least = row.checked_mul(rows).filter(|_| row >= width).ok_or(abi::INVALID_VALUE)?;
        Ok([row, if self.pitches[1] == 0 { least } else { self.pitches[1] }])
    }
}

/// An origin or a region, as the program passed it.
pub unsafe fn three(sizes: Sizes) -> Result<ByteExtent, i32> {
    abi::items(sizes, 3).try_into().map_err(|_| abi::INVALID_VALUE)
}
