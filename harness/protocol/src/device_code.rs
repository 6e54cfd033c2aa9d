//! How a shim asks the harness what a module's image holds.
//!
//! Each question has a connection of its own, so `fork` and a program that closes descriptors
//! leave nothing stale. Both sides send a length and then the bytes: a forked child may hold the
//! socket open, so the end of the stream cannot mark the end of a message.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use tightfit_model::ComputeCapability;
use tightfit_model::wire::Wire;

use crate::files;

/// The largest image that is read.
pub const MAX_IMAGE: u64 = 4 << 30;

pub const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
pub const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

/// Starts a question about OpenCL C. The working folder, the build options and the source follow,
/// with a NUL between each two. The answer is the PTX that the source compiles to.
pub const OPENCL_MAGIC: [u8; 4] = *b"\0ocl";

/// Starts a question about relocatable code. The linked fatbin follows, and then its inputs.
pub const LINKED_MAGIC: [u8; 4] = *b"\0rdc";

/// Starts a question for the text of an image's PTX. A compute capability and the image follow.
pub const PTX_MAGIC: [u8; 4] = *b"\0ptx";

/// The architecture that some PTX is for, and the text of each of its modules.
pub type Ptx = (ComputeCapability, Vec<String>);

/// Asks the server in a run's folder. A question that is just an image gets its `ModuleCode`.
pub fn ask<T: Wire>(folder: &Path, question: &[u8]) -> Option<T> {
    let mut stream = at_socket(folder, UnixStream::connect_addr).ok()?;
    // `UnixStream` writes with `MSG_NOSIGNAL`, so a server that has gone raises no SIGPIPE.
    send(&mut stream, question).ok()?;
    Wire::take(&mut receive(&mut stream).ok()?.as_slice())?
}

/// Gives `open` the socket's address. An address holds only 107 bytes, so a deep folder is named
/// by a descriptor.
pub fn at_socket<T>(
    folder: &Path,
    open: impl FnOnce(&SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    if let Ok(address) = SocketAddr::from_pathname(folder.join(files::DEVICE_CODE)) {
        return open(&address);
    }
    let folder = File::open(folder)?;
    let path = format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), files::DEVICE_CODE);
    open(&SocketAddr::from_pathname(path)?)
}

pub fn send(stream: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&(message.len() as u64).to_le_bytes())?;
    stream.write_all(message)
}

pub fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_IMAGE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut message = Vec::new();
    if stream.take(length).read_to_end(&mut message)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(message)
}
