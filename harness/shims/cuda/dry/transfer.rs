//! One copy or fill: checking its pointers, and carrying it out.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use tightfit_cuda_abi::{
    self as cuda_abi, Address, Code, CopyEnd, CopyShape, FillShape, INVALID_VALUE, MEMORY_ARRAY,
    MEMORY_DEVICE, MEMORY_HOST, MEMORY_UNIFIED, Status,
};
use tightfit_model::Note;

use crate::contents::{self, Content, KERNEL_SKIPPED, fill_host};
use crate::memory::{self, DEVICE_START, Use};
use crate::{array, require};

/// With more rows than this, a transfer to the device is dropped in one piece.
const MOST_ROWS: usize = 1 << 16;

/// Whether there is memory that kernels write and the host reads with no copy.
static SHARED_WITH_HOST: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
struct End {
    start: Address,
    pitch: usize,
    slice_pitch: usize,
    /// The call said so, and so the driver must know the address.
    is_device: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Memory(End),
    Pattern([u8; 4]),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    from: Source,
    to: End,
    /// In bytes, rows and slices.
    extent: [usize; 3],
}

#[inline]
pub fn skip_kernel() {
    if !KERNEL_SKIPPED.load(Relaxed) {
        KERNEL_SKIPPED.store(true, Relaxed);
    }
}

pub fn share_with_host() {
    SHARED_WITH_HOST.store(true, Relaxed);
}

/// After a wait, the host is free to read what kernels wrote to memory that it shares.
pub fn wait() {
    if SHARED_WITH_HOST.load(Relaxed) && contents::open().any_kernel_skipped() {
        note_reading_back("cuCtxSynchronize");
    }
}

fn note_reading_back(call: &'static str) {
    // A framework serves the size from a cache of its own, so no later request would show it.
    if let Some(kernel) = tightfit_client::python::is_running().then(crate::code::counting_kernel).flatten() {
        cuda_abi::note(call, Note::ReadSkippedCount { kernel });
    }
    static NOTED: AtomicBool = AtomicBool::new(false);
    if !NOTED.swap(true, Relaxed) {
        cuda_abi::note(call, Note::ReadSkippedResults);
    }
}

fn offset([x, y, z]: [usize; 3], pitch: usize, slice_pitch: usize) -> Result<usize, Code> {
    let sum = || x.checked_add(y.checked_mul(pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
    sum().ok_or(INVALID_VALUE)
}

impl End {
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

    fn check(self, extent: [usize; 3]) -> Result<Option<Use>, Code> {
        let found = memory::locate(self.start, self.span(extent)?)?;
        require(found.is_some() || !self.is_device, INVALID_VALUE).and(Ok(found))
    }

    fn row(self, y: usize, z: usize) -> Address {
        self.start + y * self.pitch + z * self.slice_pitch
    }
}

impl Transfer {
    pub fn copy(CopyShape { from, to, extent }: CopyShape) -> Result<Self, Code> {
        let from = Source::Memory(End::new(from, extent)?);
        Self { from, to: End::new(to, extent)?, extent }.checked()
    }

    pub fn fill(
        FillShape { to, pitch, value, element, width, height }: FillShape,
    ) -> Result<Self, Code> {
        let element = element as usize;
        require(matches!(element, 1 | 2 | 4) && to.is_multiple_of(element), INVALID_VALUE)?;
        let pattern = std::array::from_fn(|at| value.to_le_bytes()[at % element]);
        let extent = [width.checked_mul(element).ok_or(INVALID_VALUE)?, height, 1];
        let to = End::new(CopyEnd { pitch, ..CopyEnd::new(MEMORY_DEVICE, to) }, extent)?;
        Self { from: Source::Pattern(pattern), to, extent }.checked()
    }

    /// Its `CUgraphNodeType`.
    pub fn node_type(&self) -> u32 {
        if let Source::Memory(_) = self.from { 1 } else { 2 }
    }

    fn checked(self) -> Result<Self, Code> {
        self.check().map(|_| self)
    }

    /// Returns what the source lies in.
    fn check(&self) -> Result<Option<Use>, Code> {
        if self.extent.contains(&0) {
            return Ok(None);
        }
        self.to.check(self.extent)?;
        let Source::Memory(from) = self.from else { return Ok(None) };
        from.check(self.extent)
    }

    /// Checks the pointers again, since a graph runs long after it was built.
    pub fn perform(&self) -> Status {
        let source = self.check()?;
        let [width, height, depth] = self.extent;
        if self.extent.contains(&0) {
            return Ok(());
        }
        let mut contents = contents::open();
        if self.to.start >= DEVICE_START && height * depth > MOST_ROWS {
            contents.write(self.to.start, self.to.span(self.extent)?, Content::Dropped);
            return Ok(());
        }
        let is_kept = contents.has_room_for(width * height * depth);
        let mut is_true = source != Some(Use::Managed) || !contents.any_kernel_skipped();
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let to = self.to.row(y, z);
            // SAFETY: a row below `DEVICE_START` is host memory that the program gave for this.
            let host = |row: Address| unsafe { slice::from_raw_parts_mut(row as *mut u8, width) };
            let from = match self.from {
                Source::Memory(from) => from.row(y, z),
                Source::Pattern(pattern) if to >= DEVICE_START => {
                    contents.write(to, width, Content::Pattern(pattern));
                    continue;
                }
                Source::Pattern(pattern) => {
                    fill_host(host(to), to, pattern);
                    continue;
                }
            };
            match (from >= DEVICE_START, to >= DEVICE_START) {
                (true, true) => contents.copy(from, to, width),
                (true, false) => is_true &= contents.read(from, host(to)),
                (false, true) if is_kept => {
                    // SAFETY: as above.
                    let bytes = unsafe { slice::from_raw_parts(from as *const u8, width) };
                    contents.write(to, width, Content::Bytes(bytes.to_vec()));
                }
                (false, true) => contents.write(to, width, Content::Dropped),
                // SAFETY: as above.
                (false, false) => unsafe { copy_on_host(from as *const u8, to as *mut u8, width) },
            }
        }
        drop(contents);
        if !is_true {
            note_reading_back("cuMemcpy");
        }
        Ok(())
    }
}

/// Writes only the pages that change, so that a large copy of zeros takes no host memory.
///
/// # Safety
/// As for `ptr::copy`.
unsafe fn copy_on_host(from: *const u8, to: *mut u8, size: usize) {
    let overlap = from.addr().abs_diff(to.addr()) < size;
    let step = if overlap { size } else { 4096 };
    for at in (0..size).step_by(step) {
        let length = step.min(size - at);
        // SAFETY: the caller's promise.
        unsafe {
            let (from, to) = (from.add(at), to.add(at));
            if slice::from_raw_parts(from, length) != slice::from_raw_parts(to, length) {
                ptr::copy(from, to, length);
            }
        }
    }
}
