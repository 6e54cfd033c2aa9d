//! The handles by which a run's processes share memory and events. Only the process that allocated
//! the memory is charged for it. A shared event is always ready.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::path::PathBuf;
use std::process;
use std::sync::Mutex;

use tightfit_client::{run, sys};
use tightfit_cuda_abi::{
    self as cuda_abi, Address, Code, INVALID_CONTEXT, INVALID_VALUE, IpcHandle, LOCATION_DEVICE,
    Location, NO_DEVICE, NOT_SUPPORTED, OUT_OF_MEMORY, Ordinal, PEER_ACCESS_UNSUPPORTED, Placement,
    Ptr, Raw,
};
use tightfit_protocol::files;

use crate::context::current;
use crate::device::device;
use crate::space::{self, GRANULARITY, MemoryRegion, RegionKind};
use crate::stream::INTERPROCESS;
use crate::{
    INVALID_HANDLE, initialised, lacking, lock, new_handle, queue, require, shared, virtual_memory,
};

/// A handle's first word. The exporter's process id and its own name for the thing follow.
const MEMORY: u64 = u64::from_le_bytes(*b"tf:bytes");
const EVENT: u64 = u64::from_le_bytes(*b"tf:event");

/// `CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR`.
const DESCRIPTOR: u32 = 1;

/// For each context and handle: the buffer's address, and how often the handle has been opened.
type OpenedBuffers = BTreeMap<(usize, [u64; 8]), (Address, usize)>;

static OPENED: Mutex<OpenedBuffers> = Mutex::new(BTreeMap::new());

fn handle(kind: u64, name: usize) -> IpcHandle {
    IpcHandle([kind, process::id().into(), name as u64, 0, 0, 0, 0, 0])
}

/// No process may open its own handle.
fn check(IpcHandle([own_kind, pid, ..]): IpcHandle, kind: u64) -> Result<(), Code> {
    require(own_kind == kind, INVALID_HANDLE)?;
    require(pid != u64::from(process::id()), INVALID_CONTEXT)
}

fn path_of(IpcHandle([_, pid, name, ..]): IpcHandle) -> Result<PathBuf, Code> {
    Ok(run().ok_or(NO_DEVICE)?.folder.join(files::exported(pid, name)))
}

fn open_file(path: PathBuf) -> Result<File, Code> {
    let _errno = sys::KeepErrno::default();
    File::options().read(true).write(true).open(path).or(Err(INVALID_HANDLE))
}

/// Moves a region into a file that other processes can map, and returns the file's path.
fn export(call: &'static str, start: Address, ordinal: Ordinal) -> Result<PathBuf, Code> {
    let (path, index) = (path_of(handle(MEMORY, start))?, cuda_abi::pick(initialised()?, ordinal)?);
    let (mut space, _errno) = (space::open(), sys::KeepErrno::default());
    let exported = match space.shared(start) {
        Some(shared) => require(shared.path().is_some(), NOT_SUPPORTED),
        None => space.share(start, index, &path),
    };
    drop(space);
    exported.map(|()| path).map_err(|code| match code {
        OUT_OF_MEMORY => lacking(call, &format!("{call} on more memory than TMPDIR has room for")),
        NOT_SUPPORTED => lacking(call, &format!("{call} on memory that it imported")),
        code => code,
    })
}

fn open_memory(handle: IpcHandle) -> Result<Address, Code> {
    let context = current()?;
    check(handle, MEMORY)?;
    let (mut opened, key) = (lock(&OPENED), (context.life(), handle.0));
    if let Some((address, count)) = opened.get_mut(&key) {
        *count += 1;
        return Ok(*address);
    }
    let (backing, size, index) =
        shared::open(&open_file(path_of(handle)?)?).ok_or(INVALID_HANDLE)?;
    let owner = run().and_then(|run| run.setup.target.devices.get(index.position()));
    let (owner, own) = (owner.ok_or(INVALID_HANDLE)?, device(context.ordinal)?);
    require(std::ptr::eq(own, owner) || own.reaches(owner), PEER_ACCESS_UNSUPPORTED)?;
    let region = MemoryRegion {
        backing: Some(backing),
        ..MemoryRegion::new(size, RegionKind::Imported, Some(context))
    };
    let address = space::open().take(region, GRANULARITY)?;
    opened.insert(key, (address, 1));
    Ok(address)
}

fn import(descriptor: c_int) -> Result<Raw, Code> {
    require(descriptor >= 0, INVALID_VALUE)?;
    let _errno = sys::KeepErrno::default();
    // SAFETY: the program keeps it open for the call, and one that is not open is only an error.
    let file = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
    let found = file.ok().and_then(|file| shared::open(&file.into()));
    let (backing, size, index) = found.ok_or(INVALID_VALUE)?;
    let id = initialised()?.iter().position(|&it| it == index).unwrap_or(0) as Ordinal;
    let location = Location { kind: LOCATION_DEVICE, id };
    let region = MemoryRegion {
        backing: Some(backing),
        ..MemoryRegion::new(size, RegionKind::Physical, None)
    };
    let placement = Placement { allocation_type: 1, handle_types: DESCRIPTOR, location };
    virtual_memory::adopt(region, placement)
}

exports! {
    after initialised;

    // Only what `cuMemAlloc` made has a handle. A pool's memory is exported with its pool.
    cuIpcGetMemHandle(out: Ptr<IpcHandle>, address: Address) {
        let context = current()?;
        let (start, used_as, owner) =
            space::open().containing(address).map(|(start, it)| (start, it.used_as, it.context))?;
        require(used_as == RegionKind::Plain && !out.is_null(), INVALID_VALUE)?;
        export("cuIpcGetMemHandle", start, owner.unwrap_or(context).ordinal)?;
        out.set(handle(MEMORY, start))
    }

    cuIpcOpenMemHandle | cuIpcOpenMemHandle_v2(out: Ptr<Address>, handle: IpcHandle) {
        require(!out.is_null(), INVALID_VALUE)?;
        out.set(open_memory(handle)?)
    }

    cuIpcCloseMemHandle(address: Address) {
        queue::synchronize(current()?, "cuIpcCloseMemHandle")?;
        let mut opened = lock(&OPENED);
        let (&key, (_, count)) = opened.iter_mut().find(|it| it.1.0 == address).ok_or(INVALID_VALUE)?;
        *count -= 1;
        if *count > 0 {
            return Ok(());
        }
        opened.remove(&key);
        space::open().free(address, &[RegionKind::Imported])
    }

    cuIpcGetEventHandle(out: Ptr<IpcHandle>, event: Raw) {
        require(event & INTERPROCESS != 0, INVALID_VALUE)?;
        out.set(handle(EVENT, event))
    }

    cuIpcOpenEventHandle(out: Ptr<Raw>, handle: IpcHandle) {
        current()?;
        check(handle, EVENT)?;
        out.set(new_handle() | INTERPROCESS)
    }

    cuMemExportToShareableHandle(out: Ptr<c_int>, physical: Raw, kind: u32) {
        const CALL: &str = "cuMemExportToShareableHandle";
        let Placement { handle_types, location, .. } = virtual_memory::placement(physical)?;
        require(handle_types & kind != 0 && !out.is_null(), INVALID_VALUE)?;
        if kind != DESCRIPTOR {
            return Err(lacking(CALL, "cuMemExportToShareableHandle for a fabric"));
        }
        let ordinal = if location.kind == LOCATION_DEVICE { location.id } else { 0 };
        out.set(open_file(export(CALL, physical, ordinal)?)?.into_raw_fd())
    }

    // The program passes the descriptor in an argument that is declared as a pointer.
    cuMemImportFromShareableHandle(out: Ptr<Raw>, descriptor: Raw, kind: u32) {
        require(kind == DESCRIPTOR && !out.is_null(), INVALID_VALUE)?;
        out.set(import(descriptor as c_int)?)
    }
}
