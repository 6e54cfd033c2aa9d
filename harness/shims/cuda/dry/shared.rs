//! A buffer that several of a run's processes use. It lies in a file, which each of them maps.
//!
//! On the CPU the file is the buffer's memory. In a dry run it holds the known bytes, and one flag
//! for the whole buffer says that a skipped kernel, in any process, could have written there.

use std::fs::File;
use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use tightfit_client::upload::has_room_for_a_file;
use tightfit_cuda_abi::{Address, Code, INVALID_VALUE, OUT_OF_MEMORY};
use tightfit_model::DeviceIndex;

use crate::backing::{Backing, BackingKind, copy_on_host};
use crate::contents::{Content, Piece};
use crate::space::{AddressSpace, BLOCK, MemoryRegion};
use crate::{computes, pages, require};

/// In a dry run, a larger buffer is unknown for as long as it is shared.
const MOST_KEPT: usize = 64 << 20;

const MARK: u64 = u64::from_le_bytes(*b"tightfit");

/// Whether any buffer is shared. It saves other programs a look-up in each copy.
static ANY_IS_SHARED: AtomicBool = AtomicBool::new(false);

/// What the file holds after the buffer's bytes.
#[repr(C)]
struct Trailer {
    mark: AtomicU64,
    size: AtomicUsize,
    device: AtomicU32,
    is_unknown: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct SharedBuffer<'a>(&'a Backing);

impl AddressSpace {
    #[inline]
    pub fn shared(&self, start: Address) -> Option<SharedBuffer<'_>> {
        if ANY_IS_SHARED.load(Relaxed) { SharedBuffer::of(self.regions.get(&start)?) } else { None }
    }

    /// Moves a region's contents to a new file.
    pub fn share(&mut self, start: Address, device: DeviceIndex, path: &Path) -> Result<(), Code> {
        let region = self.regions.get_mut(&start).ok_or(INVALID_VALUE)?;
        let size = region.size;
        let kept = if computes() || size <= MOST_KEPT { size.next_multiple_of(BLOCK) } else { 0 };
        let length = kept + size_of::<Trailer>();
        require(has_room_for_a_file(length), OUT_OF_MEMORY)?;
        let file = File::options().read(true).write(true).create(true).truncate(true).open(path);
        let file = file.and_then(|it| it.set_len(length as u64).map(|()| it));
        let backing = Backing::of_file(&file.or(Err(OUT_OF_MEMORY))?, length, Some(path.into()))?;
        let shared = SharedBuffer(&backing);
        shared.trailer().mark.store(MARK, Relaxed);
        shared.trailer().size.store(size, Relaxed);
        shared.trailer().device.store(device.0, Relaxed);
        shared.trailer().is_unknown.store(kept == 0, Relaxed);
        if let Some(old) = &region.backing {
            // SAFETY: both backings are held, and have at least this size.
            unsafe { copy_on_host(old.start as _, backing.start as _, size) };
        } else if let Some(buffer) = &region.buffer {
            let mut pieces = Vec::new();
            buffer.contents.read(start, size, &mut pieces);
            shared.write(0, &pieces);
        }
        let backing = Arc::new(backing);
        region.backing = Some(backing.clone());
        for (&address, &(size, _)) in self.mappings.iter().filter(|(_, it)| it.1 == start) {
            if let (first, MemoryRegion { backing: Some(reserved), .. }) =
                self.containing(address)?
            {
                reserved.show(address - first, size, &backing)?;
            }
        }
        ANY_IS_SHARED.store(true, Relaxed);
        self.changed();
        Ok(())
    }
}

/// Maps a file that [`AddressSpace::share`] made, and gives the buffer's size and device too.
pub fn open(file: &File) -> Option<(Arc<Backing>, usize, DeviceIndex)> {
    let length = file.metadata().ok()?.len() as usize;
    let kept = length.checked_sub(size_of::<Trailer>()).filter(|it| it.is_multiple_of(BLOCK))?;
    let backing = Arc::new(Backing::of_file(file, length, None).ok()?);
    let trailer = SharedBuffer(&backing).trailer();
    let (size, device) = (trailer.size.load(Relaxed), DeviceIndex(trailer.device.load(Relaxed)));
    let is_ours = trailer.mark.load(Relaxed) == MARK && (size <= kept || !computes());
    ANY_IS_SHARED.store(true, Relaxed);
    is_ours.then_some((backing, size, device))
}

impl<'a> SharedBuffer<'a> {
    #[inline]
    pub fn of(region: &'a MemoryRegion) -> Option<Self> {
        region.backing.as_deref().filter(|it| matches!(it.source, BackingKind::File(_))).map(Self)
    }

    fn kept(self) -> usize {
        self.0.size - size_of::<Trailer>()
    }

    fn trailer(self) -> &'a Trailer {
        // SAFETY: the mapping ends with them, aligned, and any bytes that we write are valid ones.
        unsafe { &*((self.0.start + self.kept()) as *const Trailer) }
    }

    /// The file's path, which only the exporting process has.
    pub fn path(self) -> Option<&'a Path> {
        if let BackingKind::File(path) = &self.0.source { path.as_deref() } else { None }
    }

    pub fn make_unknown(self) {
        self.trailer().is_unknown.store(true, Relaxed);
    }

    pub fn read(self, offset: usize, size: usize) -> Piece {
        if self.trailer().is_unknown.load(Relaxed) || offset + size > self.kept() {
            return (size, Content::Unknown(None));
        }
        // SAFETY: the range is mapped. A program must order its own copies, as on a card.
        let bytes = unsafe { slice::from_raw_parts((self.0.start + offset) as *const u8, size) };
        (size, Content::of_upload(bytes).unwrap_or(Content::Unknown(None)))
    }

    pub fn write(self, mut offset: usize, pieces: &[Piece]) {
        let whole: usize = pieces.iter().map(|piece| piece.0).sum();
        if offset + whole > self.kept() {
            return;
        }
        if whole == self.trailer().size.load(Relaxed) {
            self.trailer().is_unknown.store(false, Relaxed);
        }
        for &(size, ref content) in pieces {
            // SAFETY: as in `read`.
            let bytes = unsafe { slice::from_raw_parts_mut((self.0.start + offset) as _, size) };
            match content {
                Content::Bytes(upload, at) => bytes.copy_from_slice(&upload.bytes()[*at..][..size]),
                Content::Pattern(pattern) => pages::fill(bytes, *pattern),
                Content::Unknown(_) => self.make_unknown(),
            }
            offset += size;
        }
    }
}
