//! A process's part in closing the network before it gets unknown bytes.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_protocol::guard;

use crate::run::Run;
use crate::sys;

const SHUT_WR: c_int = 1;

unsafe extern "C" {
    safe fn shutdown(socket: c_int, how: c_int) -> c_int;
}

/// Tells the run's supervisors that unknown bytes are about to be read, and waits until they have
/// shut down the connections to other machines.
pub(crate) fn close(run: &Run) {
    static CLOSED: AtomicBool = AtomicBool::new(false);
    if CLOSED.load(Relaxed) {
        return;
    }
    let _errno = sys::KeepErrno::default();
    run.ledger.shared().read_unknown.store(true, Relaxed);
    // A run that may use the network has no such file.
    if let Ok(file) = File::open(run.folder.join(guard::NETWORK)) {
        while file.lock().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {}
        // Closing the file would not release the lock if another thread has forked meanwhile.
        let _ = file.unlock();
        shut_down_own(&io::read_to_string(file).unwrap_or_default());
    }
    CLOSED.store(true, Relaxed);
}

/// Shuts down the sockets that the supervisor could not: most containers forbid it to take them.
fn shut_down_own(inodes: &str) {
    if inodes.is_empty() {
        return;
    }
    for (descriptor, inode) in sockets_of(Path::new("/proc/self")) {
        if inodes.lines().any(|listed| listed.parse() == Ok(inode)) {
            shut_down_sending(descriptor);
        }
    }
}

/// Stops sending. Incoming data can still be read.
pub fn shut_down_sending(socket: c_int) {
    shutdown(socket, SHUT_WR);
}

/// The descriptor and the inode of each socket of the process with this folder in `/proc`.
pub fn sockets_of(process: &Path) -> Vec<(c_int, u64)> {
    let socket = |entry: fs::DirEntry| {
        let target = fs::read_link(entry.path()).ok()?;
        let inode = target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, inode))
    };
    fs::read_dir(process.join("fd")).into_iter().flatten().flatten().filter_map(socket).collect()
}
