//! Seeing which writes the guard refuses, and helping with those that an overlay gets wrong.
//!
//! Mounts and Landlock keep the user's files safe without this module. But they report nothing, and
//! a run that fails because of the guard must say so.

use std::collections::HashSet;
use std::ffi::{OsStr, c_char, c_int};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use tightfit_protocol::guard::{self, Orders, Report, Writes};

use super::Reports;
use super::calls::{O_CREAT, O_TRUNC, PathArgument, WRITING, Write};
use super::mounts::{c_path, check};
use super::seccomp::{IS_X86, Syscall, SyscallReply};

const EACCES: i32 = 13;
const EXDEV: i32 = 18;
const EROFS: i32 = 30;
/// An overlay's answer for a file or folder whose owner or group the user namespace does not map.
const EOVERFLOW: i32 = 75;
/// What such an owner or group reads as.
const UNMAPPED: u32 = 65534;
const AT_FDCWD: c_int = -100;
const AF_UNIX: u16 = 1;
const W_OK: c_int = 2;
const O_TMPFILE: c_int = 0o2000_0000 | if IS_X86 { 0o20_0000 } else { 0o4_0000 };
const PATH_MAX: usize = 4096;
const MOST_REPORTS: usize = 10_000;

unsafe extern "C" {
    fn access(path: *const c_char, mode: c_int) -> c_int;
}

pub struct WriteMonitor {
    orders: Orders,
    made_in_shm: PathBuf,
    reports: Reports,
    reported: HashSet<PathBuf>,
    /// The folders in which the view has been seen to take a new file.
    proven: HashSet<PathBuf>,
}

impl WriteMonitor {
    pub(super) fn new(folder: &Path, orders: &Orders, reports: Reports) -> Self {
        let (orders, made_in_shm) = (orders.clone(), folder.join(guard::MADE_IN_SHM));
        Self { orders, made_in_shm, reports, reported: HashSet::new(), proven: HashSet::new() }
    }

    pub fn answer(&mut self, call: &Syscall, write: Write) -> SyscallReply {
        // A supervisor that notes the run's inputs is told of every `open`.
        let is_unguarded = matches!(self.orders.writes, Writes::Real | Writes::Viewed);
        if matches!(write, Write::Open(..))
            && (is_unguarded || open_flags(call, write) & WRITING == 0)
        {
            return SyscallReply::Continue;
        }
        // Paths mean something else to a process with mounts of its own.
        let mounts = |process: &str| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
        if mounts(&call.thread.to_string()) != mounts("self") {
            return SyscallReply::Continue;
        }
        let paths = changed_by(call, write).unwrap_or_default();
        let guarded: Vec<&Path> =
            paths.iter().map(PathBuf::as_path).filter(|path| !self.is_writable(path)).collect();
        if guarded.is_empty() {
            return SyscallReply::Continue;
        }
        if self.orders.writes == Writes::Refused {
            return self.under_landlock(&guarded, write);
        }
        let empties = open_flags(call, write) & O_TRUNC != 0;
        let opens = matches!(write, Write::Open(..) | Write::Alter(_));
        for path in guarded {
            if self
                .prepare(path, opens, empties)
                .is_err_and(|error| is_any(&error, [EROFS, EOVERFLOW]))
            {
                self.report(path);
            }
        }
        match (write, paths.as_slice()) {
            (Write::Rename(.., flags), [from, to])
                if flags.is_none_or(|at| call.arguments[at] as u32 == 0) =>
            {
                self.rename(from, to)
            }
            _ => SyscallReply::Continue,
        }
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.orders.writable.iter().any(|writable| path.starts_with(writable)) || is_no_file(path)
    }

    fn report(&mut self, path: &Path) {
        if self.reported.len() < MOST_REPORTS && self.reported.insert(path.to_owned()) {
            self.reports.add(Report::RefusedWrite(path.to_owned()));
        }
    }

    fn under_landlock(&mut self, paths: &[&Path], write: Write) -> SyscallReply {
        let mut reply = SyscallReply::Continue;
        for path in paths {
            let in_shm = path.strip_prefix(guard::SHM).ok().and_then(|rest| rest.iter().next());
            if in_shm.is_some_and(|name| self.claim_in_shm(name)) {
                continue;
            }
            self.report(path);
            if in_shm.is_some() || matches!(write, Write::Alter(_)) {
                reply = SyscallReply::Fail(EACCES);
            }
        }
        reply
    }

    /// Landlock must leave `/dev/shm` open, for semaphores and shared tensors. The run may change
    /// only what it made there.
    fn claim_in_shm(&self, name: &OsStr) -> bool {
        let marker = self.made_in_shm.join(name);
        marker.exists()
            || !exists(&Path::new(guard::SHM).join(name)) && File::create(marker).is_ok()
    }

    /// Tests whether the view can take a change to this path, and fails as the program's call
    /// would.
    fn prepare(&mut self, path: &Path, opens: bool, empties: bool) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        let opened = path.metadata().ok().filter(|_| opens);
        may_write(if opened.is_some() { path } else { folder })?;
        let Some(opened) = opened else {
            if self.orders.writes == Writes::PartlyViewed && !self.proven.contains(folder) {
                File::options().write(true).custom_flags(O_TMPFILE).open(folder)?;
                self.proven.insert(folder.to_owned());
            }
            return Ok(());
        };
        if !opened.is_file() {
            return Ok(());
        }
        // Opening a file of the user's own would copy it, and the program may be about to empty it.
        if ![opened.uid(), opened.gid()].contains(&UNMAPPED) {
            return self.prepare(path, false, false);
        }
        match File::options().write(true).truncate(empties).open(path) {
            Err(error) if is_any(&error, [EOVERFLOW]) && empties => {
                replace(path, |new| File::create(new)?.set_permissions(opened.permissions()))
            }
            Err(error) if is_any(&error, [EOVERFLOW]) => replace(path, |new| copy(path, new)),
            other => other.map(drop),
        }
    }

    /// An overlay cannot rename a folder that was there before it, and a view has several mounts
    /// where the machine has one. Programs do not expect either, so we move the files for them.
    fn rename(&self, from: &Path, to: &Path) -> SyscallReply {
        let may_change = |path: &Path| path.parent().is_some_and(|it| may_write(it).is_ok());
        let holds_real_files = self.orders.writable.iter().any(|it| it.starts_with(from));
        if holds_real_files || !may_change(from) || !may_change(to) {
            return SyscallReply::Continue;
        }
        let moved = match fs::rename(from, to) {
            Err(error) if is_any(&error, [EXDEV, EOVERFLOW]) && !to.starts_with(from) => {
                replace(to, |new| copy(from, new)).and_then(|()| remove(from))
            }
            Err(_) => return SyscallReply::Continue,
            done => done,
        };
        moved.map_or_else(
            |error| SyscallReply::Fail(error.raw_os_error().unwrap_or(EXDEV)),
            |()| SyscallReply::Done,
        )
    }
}

/// The paths that the call changes. `None` if it names none, or would fail on any machine.
fn changed_by(call: &Syscall, write: Write) -> Option<Vec<PathBuf>> {
    let entry = |named| entry_at(&path_in(call, named)?);
    let file = |named| {
        let path = path_in(call, named)?;
        // `/dev/stdout` would lead to the supervisor's own.
        if is_no_file(&path) { None } else { path.canonicalize().ok().or_else(|| entry_at(&path)) }
    };
    let creates = open_flags(call, write) & O_CREAT != 0;
    let only = match write {
        Write::Open(named, _) => file(named).filter(|path| creates || exists(path)),
        Write::Alter(named) => file(named).filter(|path| exists(path)),
        Write::Make(named) => entry(named).filter(|path| !exists(path)),
        Write::MakeSocket => entry_at(&socket_path(call)?).filter(|path| !exists(path)),
        Write::Remove(named) => entry(named).filter(|path| exists(path)),
        Write::Rename(from, to, _) => {
            return Some(vec![entry(from).filter(|path| exists(path))?, entry(to)?]);
        }
    };
    Some(vec![only?])
}

pub fn open_flags(call: &Syscall, write: Write) -> u32 {
    match write {
        Write::Open(_, flags) => flags.map_or(O_CREAT | O_TRUNC, |at| call.arguments[at] as u32),
        _ => 0,
    }
}

pub fn path_in(call: &Syscall, named: PathArgument) -> Option<PathBuf> {
    let (folder, at) = match named {
        PathArgument::Plain(at) => (AT_FDCWD, at),
        PathArgument::At(at) => (call.arguments[at - 1] as c_int, at),
    };
    absolute(call, folder, &call.read(call.arguments[at], PATH_MAX)?)
}

fn socket_path(call: &Syscall) -> Option<PathBuf> {
    let address =
        call.read(call.arguments[1], (call.arguments[2] as u32 as usize).min(PATH_MAX))?;
    absolute(call, AT_FDCWD, address.strip_prefix(&AF_UNIX.to_ne_bytes())?)
}

fn absolute(call: &Syscall, folder: c_int, bytes: &[u8]) -> Option<PathBuf> {
    let name = bytes.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
    let start = match folder {
        _ if name.starts_with(b"/") => PathBuf::new(),
        AT_FDCWD => fs::read_link(format!("/proc/{}/cwd", call.thread)).ok()?,
        _ => fs::read_link(format!("/proc/{}/fd/{folder}", call.thread)).ok()?,
    };
    Some(start.join(OsStr::from_bytes(name)))
}

/// The path with every link resolved, except in its last component.
fn entry_at(path: &Path) -> Option<PathBuf> {
    if is_no_file(path) {
        return None;
    }
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn is_no_file(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|it| path.starts_with(it)) && !path.starts_with(guard::SHM)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_any<const COUNT: usize>(error: &io::Error, numbers: [i32; COUNT]) -> bool {
    error.raw_os_error().is_some_and(|number| numbers.contains(&number))
}

/// Checks with the user's own rights, and not with those that the supervisor has within the view.
fn may_write(path: &Path) -> io::Result<()> {
    let path = c_path(path)?;
    // SAFETY: the path is a C string.
    check(unsafe { access(path.as_ptr(), W_OK) })
}

/// Replaces the path atomically with the file that `make` creates.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let new = path.with_file_name(format!(".tightfit-{}", std::process::id()));
    let replaced = make(&new).and_then(|()| fs::rename(&new, path));
    if replaced.is_err() {
        let _ = remove(&new);
    }
    replaced
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else if found.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(name))?;
        }
        fs::set_permissions(to, found.permissions())
    } else if found.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(found.modified()?)
    } else {
        Err(io::Error::from_raw_os_error(EXDEV))
    }
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
