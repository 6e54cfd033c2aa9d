//! One copy or fill: checking its pointers, and carrying it out.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use tightfit_client::pieces::Suffix;
use tightfit_cuda_abi::{
    Address, Code, CopyEnd, CopyShape, FillShape, INVALID_VALUE, MEMORY_ARRAY, MEMORY_DEVICE,
    MEMORY_HOST, MEMORY_UNIFIED, Status,
};

use crate::backing::{Backing, copy_on_host};
use crate::contents::{Content, Piece};
use crate::kernel_name;
use crate::space::{self, AddressSpace, DEVICE_START, RegionKind};
use crate::{array, cannot_compute, computes, pages, pytorch, require, shortage, unknown, watch};

/// A transfer of more rows than this leaves a dry device's bytes unknown, to save time.
const MOST_ROWS: usize = 1 << 18;

/// On the CPU, a copy checks the host's free memory after each this many bytes.
const STEP: usize = 16 << 20;

#[derive(Clone, Copy)]
struct TransferEnd {
    start: Address,
    pitch: usize,
    slice_pitch: usize,
    /// The call said that this is device memory, so the driver must know the address.
    is_device: bool,
}

#[derive(Clone, Copy)]
enum TransferSource {
    Memory(TransferEnd),
    Pattern([u8; 4]),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    from: TransferSource,
    to: TransferEnd,
    /// In bytes, rows and slices.
    extent: [usize; 3],
}

/// One row of a transfer: what it holds, and where the pointers in it point.
#[derive(Default)]
struct TransferRow {
    pieces: Vec<Piece>,
    links: BTreeSet<Address>,
}

fn offset([x, y, z]: [usize; 3], pitch: usize, slice_pitch: usize) -> Result<usize, Code> {
    let sum = || x.checked_add(y.checked_mul(pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
    sum().ok_or(INVALID_VALUE)
}

impl TransferEnd {
    fn new(end: CopyEnd, [width, height, depth]: [usize; 3]) -> Result<Self, Code> {
        let (base, pitch, rows) = match end.memory {
            MEMORY_HOST => (end.host, end.pitch, end.height),
            MEMORY_DEVICE | MEMORY_UNIFIED => (end.device, end.pitch, end.height),
            MEMORY_ARRAY => array::layout(end.array)?,
            _ => return Err(INVALID_VALUE),
        };
        require((height <= 1 && depth <= 1) || width <= pitch, INVALID_VALUE)?;
        require(depth <= 1 || height <= rows, INVALID_VALUE)?;
        let slice_pitch = pitch.saturating_mul(rows);
        let start = base.checked_add(offset(end.position, pitch, slice_pitch)?);
        let is_device = end.memory == MEMORY_DEVICE;
        Ok(Self { start: start.ok_or(INVALID_VALUE)?, pitch, slice_pitch, is_device })
    }

    fn span(self, [width, height, depth]: [usize; 3]) -> Result<usize, Code> {
        offset([width, height - 1, depth - 1], self.pitch, self.slice_pitch)
    }

    fn check(self, extent: [usize; 3]) -> Result<Option<RegionKind>, Code> {
        let found = space::locate(self.start, self.span(extent)?)?;
        require(found.is_some() || !self.is_device, INVALID_VALUE).and(Ok(found))
    }

    fn is_packed(self, [width, height, depth]: [usize; 3]) -> bool {
        (height == 1 || self.pitch == width) && (depth == 1 || self.slice_pitch == width * height)
    }

    fn is_pageable(self) -> bool {
        space::locate(self.start, 1) == Ok(None)
    }

    /// On the CPU: this end at the host's addresses, which stay valid while the backing is held.
    fn on_host(self) -> (Self, Option<Arc<Backing>>) {
        match space::open().host_range(self.start) {
            Some(found) => {
                (Self { start: found.host + self.start - found.range.start, ..self }, found.backing)
            }
            None => (self, None),
        }
    }

    fn row(self, y: usize, z: usize) -> Address {
        self.start + y * self.pitch + z * self.slice_pitch
    }
}

impl Transfer {
    /// # Safety
    /// An end that is the host's own memory has that shape, whenever the transfer is performed.
    pub unsafe fn copy(CopyShape { from, to, extent }: CopyShape) -> Result<Self, Code> {
        let from = TransferSource::Memory(TransferEnd::new(from, extent)?);
        Self { from, to: TransferEnd::new(to, extent)?, extent }.checked()
    }

    pub fn fill(
        FillShape { to, pitch, value, element, width, height }: FillShape,
    ) -> Result<Self, Code> {
        let element = element as usize;
        require(matches!(element, 1 | 2 | 4) && to.is_multiple_of(element), INVALID_VALUE)?;
        let pattern = std::array::from_fn(|at| value.to_le_bytes()[at % element]);
        let extent = [width.checked_mul(element).ok_or(INVALID_VALUE)?, height, 1];
        let to = TransferEnd::new(CopyEnd { pitch, ..CopyEnd::new(MEMORY_DEVICE, to) }, extent)?;
        Self { from: TransferSource::Pattern(pattern), to, extent }.checked()
    }

    /// The transfer's `CUgraphNodeType`.
    pub fn node_type(&self) -> u32 {
        if let TransferSource::Memory(_) = self.from { 1 } else { 2 }
    }

    fn checked(self) -> Result<Self, Code> {
        self.check().map(|()| self)
    }

    fn check(&self) -> Status {
        if self.extent.contains(&0) {
            return Ok(());
        }
        self.to.check(self.extent)?;
        let TransferSource::Memory(from) = self.from else { return Ok(()) };
        from.check(self.extent).map(drop)
    }

    pub fn is_a_pageable_download(&self) -> bool {
        self.to.is_pageable()
    }

    /// Whether an end is in memory that the driver does not know.
    pub fn is_pageable(&self) -> bool {
        self.to.is_pageable()
            || matches!(self.from, TransferSource::Memory(from) if from.is_pageable())
    }

    /// The extent, merged into one row if neither end has gaps.
    fn simplest_extent(&self) -> [usize; 3] {
        let has_gaps =
            matches!(self.from, TransferSource::Memory(from) if !from.is_packed(self.extent));
        match has_gaps || !self.to.is_packed(self.extent) {
            true => self.extent,
            false => [self.extent.iter().product(), 1, 1],
        }
    }

    /// Checks the pointers again, since a graph runs long after it was built.
    pub fn perform(&self) -> Status {
        self.check()?;
        if self.extent.contains(&0) {
            return Ok(());
        }
        if computes() { self.move_bytes() } else { self.move_contents() }
    }

    /// On the CPU, a transfer moves real bytes.
    fn move_bytes(&self) -> Status {
        let ((to, _held), [width, height, depth]) = (self.to.on_host(), self.simplest_extent());
        let (from, _also_held) = match self.from {
            TransferSource::Memory(from) => {
                let (from, held) = from.on_host();
                (TransferSource::Memory(from), held)
            }
            pattern => (pattern, None),
        };
        // An end is still at a device address if another thread has freed it since the check.
        let is_gone = |end: TransferEnd| end.start >= DEVICE_START;
        require(
            !is_gone(to) && !matches!(from, TransferSource::Memory(from) if is_gone(from)),
            INVALID_VALUE,
        )?;
        let mut since_a_look = 0;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            for at in (0..width).step_by(STEP) {
                let (to, size) = ((to.row(y, z) + at) as *mut u8, STEP.min(width - at));
                if since_a_look == 0 && shortage::is_near() {
                    return Err(cannot_compute("cuMemcpy", "a copy", shortage::REASON));
                }
                since_a_look = if since_a_look + size >= STEP { 0 } else { since_a_look + size };
                // SAFETY: each end is ours and held, or is memory that the program gave for this.
                unsafe {
                    match from {
                        TransferSource::Memory(from) => {
                            copy_on_host((from.row(y, z) + at) as _, to, size)
                        }
                        TransferSource::Pattern(pattern) => {
                            pages::fill(slice::from_raw_parts_mut(to, size), pattern);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// In a dry run, a transfer moves what is known about the bytes.
    fn move_contents(&self) -> Status {
        unknown::refill_after_wait("cuMemcpy");
        let [width, height, depth] = self.simplest_extent();
        if self.to.start >= DEVICE_START && height * depth > MOST_ROWS {
            let row = TransferRow::of(self.to.span(self.extent)?, Content::Unknown(None));
            return row.store(&mut space::open(), self.to.start);
        }
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let to = self.to.row(y, z);
            let row = match self.from {
                TransferSource::Pattern(pattern) => {
                    TransferRow::of(width, Content::Pattern(pattern))
                }
                TransferSource::Memory(from) if from.start >= DEVICE_START => {
                    TransferRow::load(&mut space::open(), from.row(y, z), width)?
                }
                // SAFETY: a row below `DEVICE_START` is real memory that the program gave for this.
                TransferSource::Memory(from) if to < DEVICE_START => unsafe {
                    copy_on_host(from.row(y, z) as *const u8, to as *mut u8, width);
                    continue;
                },
                TransferSource::Memory(from) => {
                    // SAFETY: as above.
                    TransferRow::upload(
                        unsafe { slice::from_raw_parts(from.row(y, z) as _, width) },
                        to,
                    )
                }
            };
            // SAFETY: as above.
            unsafe { row.put(to) }?;
        }
        Ok(())
    }
}

impl TransferRow {
    fn of(size: usize, content: Content) -> Self {
        Self { pieces: vec![(size, content)], links: BTreeSet::new() }
    }

    fn upload(bytes: &[u8], to: Address) -> Self {
        let Some(content) = Content::of_upload(bytes) else {
            return Self::of(bytes.len(), Content::Unknown(None));
        };
        let mut links = BTreeSet::new();
        if !matches!(content, Content::Pattern(_)) {
            space::open().find_links(bytes, to, &mut links);
        }
        Self { pieces: vec![(bytes.len(), content)], links }
    }

    fn load(space: &mut AddressSpace, from: Address, size: usize) -> Result<Self, Code> {
        let mut row = Self::default();
        for (region, part) in space.parts(from, size)? {
            let shared = space.shared(region).map(|it| it.read(part.start - region, part.len()));
            let buffer = space.buffer(region).ok_or(INVALID_VALUE)?;
            match shared {
                Some(piece) => row.pieces.push(piece),
                None => buffer.contents.read(part.start, part.len(), &mut row.pieces),
            }
            if size >= size_of::<Address>() {
                row.links.extend(&buffer.links);
            }
        }
        Ok(row)
    }

    fn store(self, space: &mut AddressSpace, mut to: Address) -> Status {
        space.changed();
        let whole = self.pieces.iter().map(|piece| piece.0).sum();
        watch::touch(to..to + whole);
        for (start, part) in space.parts(to, whole)? {
            let is_replaced = space.containing(start)?.1.size == part.len();
            let links = &mut space.buffer(start).ok_or(INVALID_VALUE)?.links;
            if is_replaced {
                links.clear();
            }
            links.extend(&self.links);
        }
        for (size, mut content) in self.pieces {
            for (start, part) in space.parts(to, size)? {
                let (rest, piece) = (content.after(part.len()), (part.len(), content));
                match space.shared(start) {
                    Some(shared) => shared.write(part.start - start, &[piece]),
                    None => {
                        space.buffer(start).ok_or(INVALID_VALUE)?.contents.write(part.start, piece)
                    }
                }
                content = rest;
            }
            to += size;
        }
        Ok(())
    }

    /// # Safety
    /// Below `DEVICE_START`, there is room for the row at `to`.
    unsafe fn put(self, mut to: Address) -> Status {
        if to >= DEVICE_START {
            return self.store(&mut space::open(), to);
        }
        for (size, content) in self.pieces {
            // SAFETY: the caller's promise.
            let bytes = unsafe { slice::from_raw_parts_mut(to as *mut u8, size) };
            match content {
                Content::Bytes(upload, at) => bytes.copy_from_slice(&upload.bytes()[at..][..size]),
                Content::Pattern(pattern) => pages::fill(bytes, pattern),
                Content::Unknown(_) if pytorch::give_count(bytes) => {}
                Content::Unknown(writer) => {
                    pytorch::note_if_unattached();
                    kernel_name::note_reading("cuMemcpy", writer);
                    match space::locate(to, size)?.is_some_and(RegionKind::is_mapped_by_us) {
                        // SAFETY: we mapped it.
                        true => unsafe { pages::map_filler(bytes) },
                        false => pages::write_filler(bytes),
                    }
                }
            }
            to += size;
        }
        Ok(())
    }
}

/// Gives a new variable its initial bytes. With `None`, the bytes are unknown.
pub fn initialise(address: Address, size: usize, initial: Option<&[u8]>) -> Status {
    require(space::locate(address, size)?.is_some(), INVALID_VALUE)?;
    if computes() {
        let lost =
            || cannot_compute("cuModuleGetGlobal", "a variable's first value", "it has no PTX");
        let bytes = initial.ok_or_else(lost)?;
        let [from, to] =
            [bytes.as_ptr().addr(), address].map(|at| CopyEnd::new(MEMORY_UNIFIED, at));
        let shape = CopyShape { from, to, extent: [size.min(bytes.len()), 1, 1] };
        // SAFETY: the bytes are borrowed until it is done, and the variable has that size.
        return unsafe { Transfer::copy(shape) }?.perform();
    }
    let row = match initial {
        Some([]) => return Ok(()),
        Some(bytes) => TransferRow::upload(&bytes[..size.min(bytes.len())], address),
        None => TransferRow::of(size, Content::Unknown(None)),
    };
    // SAFETY: the variable has that size.
    unsafe { row.put(address) }
}
