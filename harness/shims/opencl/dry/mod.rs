//! What commands do to memory in a dry run. Each takes effect when it is enqueued. PoCL still
//! compiles the programs and checks the calls, but each of its buffers is tiny.
//!
//! What the host wrote is known. A skipped kernel makes unknown whatever its arguments reach, and
//! the host reads unknown bytes as the run's filler.

mod area;
mod commands;
mod contents;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{ptr, slice};

pub use area::Area;
use area::{AreaOwner, ByteExtent};
use contents::{ClContent, ClPiece};
use tightfit_client::pieces::PieceMap;
use tightfit_client::{pages, sys};
use tightfit_model::{Handle, HandleMap, Note};

use crate::abi::{self, COPY_HOST_PTR, ClStatus, Data, Id};
use crate::objects::{ClMemory, OpenClSession};

const MAP_WRITE: u64 = 2;
const MAP_INVALIDATE: u64 = 4;

#[derive(Default)]
pub struct DryDevice {
    /// Keyed by the model's handle, which a sub-buffer shares with its parent.
    contents: HandleMap<Handle, PieceMap<ClContent>>,
    /// Shared virtual memory by its address, with its size.
    shared: BTreeMap<usize, (Handle, usize)>,
    /// The host's memory that we made for mappings, by its address.
    mappings: HandleMap<usize, HostMapping>,
}

struct HostMapping {
    length: usize,
    /// For a writable mapping, the buffer and offset that get its bytes when it is unmapped.
    writes_to: Option<(Handle, usize)>,
}

/// Where an owner's first byte is.
#[derive(Clone, Copy)]
enum Start {
    Device(Handle, usize),
    Host(usize),
}

/// One simulated command, which holds the session while it runs.
pub struct DryCommand<'a> {
    pub session: &'a mut OpenClSession,
    pub call: &'static str,
    /// The command may wait for a user event, so the program may not have filled its source yet.
    pub is_deferred: bool,
}

impl DryDevice {
    /// `host` is the pointer that the object was created with.
    pub unsafe fn add(&mut self, memory: &ClMemory, host: Data) {
        let content = match memory.host {
            0 if memory.flags & COPY_HOST_PTR == 0 => ClContent::zeros(),
            0 => ClContent::of_upload(slice::from_raw_parts(host.cast(), memory.size)),
            address => ClContent::InPlace(address),
        };
        self.contents.entry(memory.buffer).or_default().write(0, (memory.size, content));
    }

    pub fn add_shared(&mut self, address: usize, buffer: Handle, size: usize) {
        self.contents.entry(buffer).or_default().write(0, (size, ClContent::InPlace(address)));
        self.shared.insert(address, (buffer, size));
    }

    pub fn remove(&mut self, buffer: Handle) {
        self.contents.remove(&buffer);
    }

    pub fn remove_shared(&mut self, address: usize) {
        if let Some((buffer, _)) = self.shared.remove(&address) {
            self.remove(buffer);
        }
    }

    /// The shared allocation that holds an address: its start, its buffer and its size.
    fn shared_at(&self, address: usize) -> Option<(usize, Handle, usize)> {
        let (&start, &(buffer, size)) = self.shared.range(..=address).next_back()?;
        (address < start + size).then_some((start, buffer, size))
    }

    fn write(&mut self, buffer: Handle, at: usize, piece: ClPiece) {
        if let Some(contents) = self.contents.get_mut(&buffer) {
            contents.write(at, piece);
        }
    }
}

impl DryCommand<'_> {
    fn device(&mut self) -> &mut DryDevice {
        &mut self.session.objects().dry
    }

    /// Where the owner's first byte is, and how many bytes it has.
    fn locate(&mut self, owner: AreaOwner) -> Result<(Start, usize), i32> {
        let (address, otherwise) = match owner {
            AreaOwner::Address(0) => return Err(abi::INVALID_VALUE),
            AreaOwner::Address(address) => (address, (Start::Host(address), usize::MAX - address)),
            AreaOwner::Object(id) => {
                let memory = self.session.objects().memory(id).ok_or(abi::INVALID_MEM_OBJECT)?;
                (memory.host, (Start::Device(memory.buffer, memory.offset.0 as usize), memory.size))
            }
        };
        // A buffer can be made of shared virtual memory, too.
        Ok(self.device().shared_at(address).map_or(otherwise, |(start, buffer, size)| {
            (Start::Device(buffer, address - start), otherwise.1.min(start + size - address))
        }))
    }

    /// Where each row of an area starts, in order.
    fn rows(
        &mut self,
        area: Area,
        extent: ByteExtent,
    ) -> Result<impl Iterator<Item = Start> + use<>, i32> {
        let (start, size) = self.locate(area.owner)?;
        if area.end(extent)? > size {
            return Err(abi::INVALID_VALUE);
        }
        let rows = (0..extent[2]).flat_map(move |z| (0..extent[1]).map(move |y| [0, y, z]));
        let offsets = rows.flat_map(move |origin| area.offset_of(origin, extent));
        Ok(offsets.map(move |offset| start.after(offset)))
    }

    unsafe fn copy_area(&mut self, from: Area, to: Area, extent: ByteExtent) -> ClStatus {
        let (from, to, extent) = match extent.contains(&0) {
            true => return Ok(()),
            false if from.has_no_gap(extent) && to.has_no_gap(extent) => {
                let line = |area| Area { pitches: [0; 2], ..area };
                (line(from), line(to), [extent.iter().product(), 1, 1])
            }
            false => (from, to, extent),
        };
        for (from, to) in self.rows(from, extent)?.zip(self.rows(to, extent)?) {
            let pieces = match from {
                Start::Host(_) if self.is_deferred => vec![(extent[0], ClContent::Unknown(None))],
                _ => self.read(from, extent[0]),
            };
            self.write(to, pieces, false);
        }
        Ok(())
    }

    unsafe fn fill_area(&mut self, to: Area, extent: ByteExtent, content: ClContent) -> ClStatus {
        let (to, extent) = match extent.contains(&0) {
            true => return Ok(()),
            false if to.has_no_gap(extent) => {
                (Area { pitches: [0; 2], ..to }, [extent.iter().product(), 1, 1])
            }
            false => (to, extent),
        };
        for row in self.rows(to, extent)? {
            self.write(row, vec![(extent[0], content.clone())], false);
        }
        Ok(())
    }

    fn read(&mut self, from: Start, size: usize) -> Vec<ClPiece> {
        match from {
            Start::Host(address) => vec![(size, ClContent::InPlace(address))],
            Start::Device(buffer, at) => {
                let mut pieces = Vec::new();
                match self.device().contents.get(&buffer) {
                    Some(contents) => {
                        contents.read(at..at + size, &ClContent::Unknown(None), &mut pieces)
                    }
                    None => pieces.push((size, ClContent::Unknown(None))),
                }
                pieces
            }
        }
    }

    /// `is_ours` says that host memory at `to` is a mapping of ours, whose pages can be replaced.
    unsafe fn write(&mut self, mut to: Start, pieces: Vec<ClPiece>, is_ours: bool) {
        for (size, content) in pieces {
            match (to, content) {
                (Start::Host(address), content) => self.deliver(address, size, content, is_ours),
                (Start::Device(buffer, at), ClContent::InPlace(address)) => {
                    let copy = ClContent::of_upload(slice::from_raw_parts(address as _, size));
                    self.device().write(buffer, at, (size, copy));
                }
                (Start::Device(buffer, at), content) => {
                    self.device().write(buffer, at, (size, content))
                }
            }
            to = to.after(size);
        }
    }

    unsafe fn deliver(&mut self, address: usize, size: usize, content: ClContent, is_ours: bool) {
        let bytes = || slice::from_raw_parts_mut(address as *mut u8, size);
        match content {
            ClContent::InPlace(from) if from == address => {}
            ClContent::InPlace(from) => ptr::copy(from as *const u8, address as _, size),
            ClContent::Bytes(upload, at) => bytes().copy_from_slice(&upload.bytes()[at..at + size]),
            ClContent::Pattern(pattern, _) if pattern.iter().all(|&byte| byte == 0) => {
                // Fresh pages are already zero, and checking each page of a huge mapping would be
                // slow.
                let whole = pages::within(address..address + size);
                if is_ours && size > pages::SMALL && pages::renew(whole.clone()) {
                    bytes()[..whole.start - address].fill(0);
                    bytes()[whole.end - address..].fill(0);
                } else {
                    pages::fill(bytes(), [0; 4]);
                }
            }
            ClContent::Pattern(pattern, at) => {
                let mut turned = pattern.to_vec();
                turned.rotate_left(at % pattern.len());
                for chunk in bytes().chunks_mut(turned.len()) {
                    chunk.copy_from_slice(&turned[..chunk.len()]);
                }
            }
            ClContent::Unknown(kernel) => {
                // The note comes first, because recording it closes the network.
                self.session.note(
                    self.call,
                    Note::ReadUnknown { kernel: kernel.as_deref().map(Into::into) },
                );
                if is_ours { pages::map_filler(bytes()) } else { pages::write_filler(bytes()) }
            }
        }
    }

    /// Gives the address at which the host finds these bytes.
    pub unsafe fn map(&mut self, area: Area, length: usize, flags: u64) -> Result<usize, i32> {
        if length == 0 {
            return Err(abi::INVALID_VALUE);
        }
        let own = match area.owner {
            AreaOwner::Address(address) => address,
            AreaOwner::Object(id) => {
                self.session.objects().memory(id).map_or(0, |memory| memory.host)
            }
        };
        let Some(Start::Device(buffer, at)) = self.rows(area, [length, 1, 1])?.next() else {
            return Ok(own);
        };
        let is_ours = own == 0 || self.device().shared_at(own).is_some();
        let address = match own {
            0 => sys::untouched_memory(length).ok_or(abi::OUT_OF_HOST_MEMORY)?,
            _ => own + area.offset,
        };
        if flags & MAP_INVALIDATE == 0 {
            let pieces = self.read(Start::Device(buffer, at), length);
            self.write(Start::Host(address), pieces, is_ours);
        }
        let writes = flags & (MAP_WRITE | MAP_INVALIDATE) != 0;
        if own == 0 {
            let writes_to = writes.then_some((buffer, at));
            self.device().mappings.insert(address, HostMapping { length, writes_to });
        } else if writes {
            self.device().write(buffer, at, (length, ClContent::InPlace(address)));
        }
        Ok(address)
    }

    pub unsafe fn unmap(&mut self, address: usize) {
        let Some(HostMapping { length, writes_to }) = self.device().mappings.remove(&address)
        else {
            return;
        };
        if let Some((buffer, at)) = writes_to {
            self.write(
                Start::Device(buffer, at),
                vec![(length, ClContent::InPlace(address))],
                false,
            );
        }
        sys::munmap(address as Data, length);
    }

    /// Makes all of an object unknown, because a skipped kernel could have written it.
    pub fn make_unknown(&mut self, id: Id, kernel: &Arc<str>) {
        if let Ok((Start::Device(buffer, at), size)) = self.locate(AreaOwner::Object(id)) {
            self.device().write(buffer, at, (size, ClContent::Unknown(Some(kernel.clone()))));
        }
    }

    /// Makes unknown the shared allocation that a word points into, if the word is such a pointer.
    pub fn make_shared_unknown(&mut self, word: usize, kernel: &Arc<str>) {
        if let Some((_, buffer, size)) = self.device().shared_at(word) {
            self.device().write(buffer, 0, (size, ClContent::Unknown(Some(kernel.clone()))));
        }
    }
}

impl Start {
    fn after(self, count: usize) -> Self {
        match self {
            Self::Device(buffer, at) => Self::Device(buffer, at + count),
            Self::Host(address) => Self::Host(address + count),
        }
    }
}
