//! Files that live in memory.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process;

use anyhow::Result;
use rustix::fs::MemfdFlags;

/// A file in memory with these contents. It can be run even if every mount is `noexec`.
pub fn memory_file(name: &str, code: &[u8]) -> Result<File> {
    let mut file =
        File::from(rustix::fs::memfd_create(format!("tightfit-{name}"), MemfdFlags::CLOEXEC)?);
    file.write_all(code)?;
    Ok(file)
}

/// Lets the programs that we start inherit the file, and gives their path to it. Under a guard they
/// cannot use [`path_of`].
pub fn hand_down(file: &File) -> Result<PathBuf> {
    rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?;
    Ok(inherited_path_of(file))
}

/// A child's own path to one of our files.
pub fn inherited_path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A path by which other processes can open one of our files.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()).into()
}
