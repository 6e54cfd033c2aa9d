//! The container that holds a module's cubins and PTX for several architectures, each perhaps
//! compressed. The layout is undocumented; it is that of `fatbinary`'s output from CUDA 12 and 13.

use std::borrow::Cow;
use std::io::Read;
use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ruzstd::decoding::{DEFAULT_MAX_WINDOW_SIZE, StreamingDecoder};
use tightfit_model::ComputeCapability;
use tightfit_model::module_code::{Entry, Format, ModuleCode, Reach};

use super::{cubin, field, ptx};

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// The most that one entry, and that all of them, may unpack to.
const MAX_ENTRY: u64 = 1 << 30;
const MAX_TOTAL: u64 = 8 << 30;

/// Entries are unpacked in parallel, with one thread for each `BYTES_PER_THREAD` bytes.
const BYTES_PER_THREAD: u64 = 1 << 20;
const MAX_THREADS: usize = 8;

pub(super) struct FatbinEntry<'a> {
    pub format: Format,
    pub architecture: ComputeCapability,
    flags: u64,
    payload: &'a [u8],
    size: u64,
}

pub(super) fn read(image: &[u8]) -> Option<ModuleCode> {
    let packed = list(image)?;
    let total: u64 = packed.iter().map(|entry| entry.size.min(MAX_ENTRY)).sum();
    if total > MAX_TOTAL {
        return None;
    }
    let (next, results) = (AtomicUsize::new(0), vec![OnceLock::new(); packed.len()]);
    let work = || {
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(entry) = packed.get(position) else { break };
            results[position].get_or_init(|| entry.read());
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads(total).min(packed.len()) {
            // If a thread cannot start, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let entries: Vec<_> = results.into_iter().filter_map(OnceLock::into_inner).flatten().collect();
    Some(ModuleCode { incomplete: entries.len() < packed.len(), entries, needs_doubles: false })
}

fn threads(total: u64) -> usize {
    match (total / BYTES_PER_THREAD) as usize {
        ..2 => 1,
        wanted => {
            thread::available_parallelism().map_or(1, NonZero::get).min(wanted.min(MAX_THREADS))
        }
    }
}

/// The size of the fatbin that starts these bytes.
pub(super) fn length(image: &[u8]) -> Option<usize> {
    let header = u16::from_le_bytes(field(image, 6)?).max(1).into();
    u64::from_le_bytes(field(image, 8)?).checked_add(header)?.try_into().ok()
}

/// The newest PTX that the device can run. If there is none, the oldest, since the CPU can run any.
pub(super) fn best_ptx<'a, 'b>(
    entries: &'a [FatbinEntry<'b>],
    device: ComputeCapability,
) -> Option<&'a FatbinEntry<'b>> {
    let texts = || entries.iter().filter(|entry| entry.format == Format::Ptx);
    let runs = |entry: &&FatbinEntry| match entry.flags & (FLAG_EXACT | FLAG_FAMILY) {
        0 => entry.architecture <= device,
        FLAG_FAMILY => entry.architecture <= device && entry.architecture.major == device.major,
        _ => entry.architecture == device,
    };
    let newest = texts().filter(runs).max_by_key(|entry| entry.architecture);
    newest.or_else(|| texts().min_by_key(|entry| entry.architecture))
}

/// The cubins and PTX. Other kinds, such as LTO IR, need linking before they can run.
pub(super) fn list(image: &[u8]) -> Option<Vec<FatbinEntry<'_>>> {
    let start = u16::from_le_bytes(field(image, 6)?).into();
    let length = u64::from_le_bytes(field(image, 8)?);
    let mut rest = image.get(start..)?.get(..length.try_into().ok()?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header = rest.split_off(..u32::from_le_bytes(field(rest, 4)?) as usize)?;
        let padded = rest.split_off(..u64::from_le_bytes(field(header, 8)?).try_into().ok()?)?;
        let format = match u16::from_le_bytes(field(header, 0)?) {
            KIND_PTX => Format::Ptx,
            KIND_CUBIN => Format::Cubin,
            _ => continue,
        };
        let flags = u64::from_le_bytes(field(header, 40)?);
        let (payload, size) = if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
            (padded, padded.len() as u64)
        } else {
            let compressed = u32::from_le_bytes(field(header, 16)?) as usize;
            (padded.get(..compressed)?, u64::from_le_bytes(field(header, 56)?))
        };
        let architecture = super::architecture(u32::from_le_bytes(field(header, 28)?));
        entries.push(FatbinEntry { format, architecture, flags, payload, size });
    }
    Some(entries)
}

impl FatbinEntry<'_> {
    pub fn text(&self) -> Option<String> {
        Some(ptx::text_of(&self.unpack()?).into_owned())
    }

    fn read(&self) -> Option<Entry> {
        let code = self.unpack()?;
        let mut entry = match self.format {
            Format::Ptx => ptx::read(&code),
            Format::Cubin => cubin::read(&code),
        }?;
        if self.flags & FLAG_EXACT != 0 {
            entry.reach = Reach::Exact;
        } else if self.flags & FLAG_FAMILY != 0 {
            entry.reach = Reach::Family;
        }
        Some(entry)
    }

    fn unpack(&self) -> Option<Cow<'_, [u8]>> {
        /// LZ4 cannot compress better than this, so a larger stated size is false and would waste
        /// memory.
        const BEST_LZ4_RATIO: u64 = 255;
        if self.size > MAX_ENTRY {
            return None;
        }
        if self.flags & FLAG_ZSTD != 0 {
            let window = self.size.max(DEFAULT_MAX_WINDOW_SIZE);
            let decoder = StreamingDecoder::new_with_max_window_size(self.payload, window).ok()?;
            let mut code = Vec::new();
            decoder.take(self.size).read_to_end(&mut code).ok()?;
            Some(code.into())
        } else if self.flags & FLAG_LZ4 != 0 {
            let size = self.size.min(self.payload.len() as u64 * BEST_LZ4_RATIO);
            lz4_flex::decompress(self.payload, size as usize).ok().map(Cow::from)
        } else {
            Some(self.payload.into())
        }
    }
}
