//! Each kind of copy and fill, from its arguments to the areas that it names.

use std::slice;

use super::DryCommand;
use super::area::{Area, ByteExtent, three};
use super::contents::ClContent;
use crate::abi::{self, ClStatus, Data, Id, Sizes};

/// Four channels of 32 bits, which is also the form in which a colour is given.
const COLOUR_SIZE: usize = 16;
const LONGEST_PATTERN: usize = 128;

/// One end of a rectangular copy: its owner, its origin and its pitches.
type Rect = (Area, Sizes, [usize; 2]);

impl DryCommand<'_> {
    pub unsafe fn copy(&mut self, from: Area, to: Area, size: usize) -> ClStatus {
        self.copy_area(from, to, [size, 1, 1])
    }

    pub unsafe fn copy_rect(&mut self, from: Rect, to: Rect, region: Sizes) -> ClStatus {
        let extent = three(region)?;
        let part = |(area, origin, pitches): Rect| area.part(three(origin)?, extent, pitches);
        self.copy_area(part(from)?, part(to)?, extent)
    }

    pub unsafe fn fill(&mut self, to: Area, size: usize, pattern: Data, length: usize) -> ClStatus {
        if pattern.is_null() || !(1..=LONGEST_PATTERN).contains(&length) {
            return Err(abi::INVALID_VALUE);
        }
        let pattern = slice::from_raw_parts(pattern.cast::<u8>(), length);
        self.fill_area(to, [size, 1, 1], ClContent::Pattern(pattern.into(), 0))
    }

    /// `pitches` describe the destination.
    pub unsafe fn read_image(
        &mut self,
        id: Id,
        origin: Sizes,
        region: Sizes,
        to: Area,
        pitches: [usize; 2],
    ) -> ClStatus {
        let (from, extent, _) = self.pixels(id, origin, region)?;
        self.copy_area(from, Area { pitches, ..to }, extent)
    }

    /// `pitches` describe the source.
    pub unsafe fn write_image(
        &mut self,
        id: Id,
        origin: Sizes,
        region: Sizes,
        from: Area,
        pitches: [usize; 2],
    ) -> ClStatus {
        let (to, extent, _) = self.pixels(id, origin, region)?;
        self.copy_area(Area { pitches, ..from }, to, extent)
    }

    pub unsafe fn copy_image(
        &mut self,
        from: (Id, Sizes),
        to: (Id, Sizes),
        region: Sizes,
    ) -> ClStatus {
        let (from, extent, _) = self.pixels(from.0, from.1, region)?;
        let (to, ..) = self.pixels(to.0, to.1, region)?;
        self.copy_area(from, to, extent)
    }

    /// A colour that the driver would have to convert is unknown.
    pub unsafe fn fill_image(
        &mut self,
        id: Id,
        origin: Sizes,
        region: Sizes,
        colour: Data,
    ) -> ClStatus {
        let (to, extent, pixel) = self.pixels(id, origin, region)?;
        let content = match abi::items(colour.cast::<u8>(), COLOUR_SIZE as u32) {
            [] => return Err(abi::INVALID_VALUE),
            colour if pixel == COLOUR_SIZE => ClContent::Pattern(colour.into(), 0),
            colour if colour.iter().all(|&byte| byte == 0) => ClContent::zeros(),
            _ => ClContent::Unknown(None),
        };
        self.fill_area(to, extent, content)
    }

    /// Maps the image, and writes the mapping's pitches to the program's pointers.
    pub unsafe fn map_image(
        &mut self,
        id: Id,
        origin: Sizes,
        region: Sizes,
        flags: u64,
        pitches: [*mut usize; 2],
    ) -> Result<usize, i32> {
        let (area, extent, _) = self.pixels(id, origin, region)?;
        if extent.contains(&0) {
            return Err(abi::INVALID_VALUE);
        }
        let image = self.session.objects().memory(id).and_then(|memory| memory.image);
        let has_slices = image.is_some_and(|(image, _)| image.has_slices());
        abi::store(pitches[0], area.pitches[0]);
        abi::store(pitches[1], if has_slices { area.pitches[1] } else { 0 });
        self.map(Area::of(id, area.offset), area.end(extent)? - area.offset, flags)
    }

    /// A region of an image, its extent in bytes, and the size of a pixel.
    unsafe fn pixels(
        &mut self,
        id: Id,
        origin: Sizes,
        region: Sizes,
    ) -> Result<(Area, ByteExtent, usize), i32> {
        let image = self.session.objects().memory(id).and_then(|memory| memory.image);
        let (image, pixel) = image.ok_or(abi::INVALID_MEM_OBJECT)?;
        let in_bytes = |[x, y, z]: ByteExtent| match image.counts_slices_second() {
            true => [x.saturating_mul(pixel), z, y],
            false => [x.saturating_mul(pixel), y, z],
        };
        let (origin, extent) = (in_bytes(three(origin)?), in_bytes(three(region)?));
        let area = Area::of(id, 0).part(origin, extent, [image.row_pitch, image.slice_pitch])?;
        Ok((area, extent, pixel))
    }
}
