//! Making a view's mounts, step by step as the harness asks, and entering a finished view.
//!
//! The harness cannot do either itself: only a process with one thread can change its user
//! namespace.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_ulong};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, ptr};

use tightfit_protocol::guard::{Step, UPPER, WORK};

use super::seccomp::{IS_X86, syscall};

const CLONE_NEWNS: c_int = 0x2_0000;
const CLONE_NEWUSER: c_int = 0x1000_0000;
const MS_BIND: c_ulong = 1 << 12;
const MS_REC: c_ulong = 1 << 14;
const MS_UNBINDABLE: c_ulong = 1 << 17;
const MS_PRIVATE: c_ulong = 1 << 18;
const MNT_DETACH: c_int = 2;
const O_PATH: c_int = 0o1000_0000;
const SYS_PIVOT_ROOT: c_long = if IS_X86 { 155 } else { 41 };
const SYS_MOUNT_SETATTR: c_long = 442;
const AT_FDCWD: c_long = -100;
const AT_RECURSIVE: c_ulong = 0x8000;
const MOUNT_ATTR_RDONLY: u64 = 1;
const EINVAL: c_int = 22;

/// `volatile` spares the unmount from syncing the whole disk. `userxattr` is what a user namespace
/// needs, and also keeps the upper folder plain: it then has whole files, under their own names.
const OVERLAY_OPTIONS: &str = "userxattr,index=off,volatile";

type CPointer = *const c_char;

unsafe extern "C" {
    #[link_name = "mount"]
    fn c_mount(
        from: CPointer,
        to: CPointer,
        kind: CPointer,
        flags: c_ulong,
        options: CPointer,
    ) -> c_int;
    fn umount2(path: CPointer, flags: c_int) -> c_int;
    safe fn unshare(flags: c_int) -> c_int;
    safe fn setns(namespace: c_int, kind: c_int) -> c_int;
    safe fn geteuid() -> u32;
    safe fn getegid() -> u32;
}

/// Makes the namespaces, and then takes each step from standard input. It prints an `errno` for
/// each.
pub fn build_view() -> io::Result<()> {
    let answer = |result: &io::Result<()>| {
        let errno = result.as_ref().err().map_or(0, |error| error.raw_os_error().unwrap_or(EINVAL));
        writeln!(io::stdout(), "{errno}")
    };
    let made = make_namespaces();
    answer(&made)?;
    // Without the new namespaces, the steps would change the machine's own mounts.
    made?;
    while let Some(step) = Step::read(&mut io::stdin().lock()) {
        answer(&take(step))?;
    }
    Ok(())
}

pub fn join(namespaces: &[PathBuf]) -> io::Result<()> {
    // The harness's descriptors cannot be opened from inside a user namespace.
    let files = namespaces.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    files.iter().try_for_each(|file| check(setns(file.as_raw_fd(), 0)))
}

fn make_namespaces() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    if unshare(CLONE_NEWNS) != 0 {
        check(unshare(CLONE_NEWUSER | CLONE_NEWNS))?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount(c"none", Path::new("/"), None, MS_REC | MS_PRIVATE, "")
}

fn take(step: Step) -> io::Result<()> {
    match step {
        Step::Tmpfs(to) => mount(c"tightfit", &to, Some(c"tmpfs"), 0, "mode=700"),
        Step::Unbindable(to) => mount(c"none", &to, None, MS_UNBINDABLE, ""),
        Step::Bind { from, to } => mount(&c_path(&from)?, &to, None, MS_BIND | MS_REC, ""),
        Step::ReadOnly(to) => {
            let (to, attributes) = (c_path(&to)?, [MOUNT_ATTR_RDONLY, 0, 0, 0]);
            let (to, size) = (to.as_ptr(), size_of_val(&attributes));
            // SAFETY: the path is a C string, and `mount_attr` is four such words.
            check(unsafe {
                syscall(SYS_MOUNT_SETATTR, AT_FDCWD, to, AT_RECURSIVE, attributes.as_ptr(), size)
            })
        }
        Step::Overlay { lower, layer, to, flags } => {
            // The folders are named by descriptor, because a comma or a colon would split the
            // options.
            let open = |path| File::options().read(true).custom_flags(O_PATH).open(path);
            let (lower, layer) = (open(lower)?, open(layer)?);
            let [from, layer] =
                [&lower, &layer].map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
            let options = format!(
                "lowerdir={from},upperdir={layer}/{UPPER},workdir={layer}/{WORK},{OVERLAY_OPTIONS}"
            );
            mount(c"tightfit", &to, Some(c"overlay"), flags, &options)
        }
        Step::PivotRoot(to) => {
            env::set_current_dir(to)?;
            let here = c".".as_ptr();
            // SAFETY: the paths are C strings. The old root ends up on top of the new one.
            unsafe {
                check(syscall(SYS_PIVOT_ROOT, here, here))?;
                check(umount2(here, MNT_DETACH))
            }
        }
    }
}

fn mount(from: &CStr, to: &Path, kind: Option<&CStr>, flags: u64, options: &str) -> io::Result<()> {
    let (to, options) = (c_path(to)?, CString::new(options)?);
    let kind = kind.map_or(ptr::null(), CStr::as_ptr);
    // SAFETY: each is a C string, and the kind may be null.
    check(unsafe { c_mount(from.as_ptr(), to.as_ptr(), kind, flags, options.as_ptr()) })
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
