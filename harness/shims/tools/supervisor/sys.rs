//! Signals and children. Values are those of Linux.

use std::ffi::{c_int, c_ulong};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, ptr};

type SignalSet = [u64; 16];

const SIGHUP: c_int = 1;
const SIGINT: c_int = 2;
const SIGCHLD: c_int = 17;
const SIG_SETMASK: c_int = 2;
const WNOHANG: c_int = 1;
const PR_SET_PDEATHSIG: c_int = 1;
const PR_SET_CHILD_SUBREAPER: c_int = 36;

#[derive(Clone, Copy)]
pub enum Signal {
    Kill = 9,
    Terminate = 15,
}

/// The signals that are blocked, and received through `sigtimedwait`.
const AWAITED: SignalSet = {
    let mut set = [0; 16];
    set[0] = (1 << SIGHUP | 1 << SIGINT | 1 << SIGCHLD | 1 << Signal::Terminate as c_int) >> 1;
    set
};

unsafe extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
    fn sigprocmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
    fn sigtimedwait(set: *const SignalSet, info: *mut u8, timeout: *const [i64; 2]) -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    safe fn kill(pid: c_int, signal: c_int) -> c_int;
    safe fn setpgid(pid: c_int, group: c_int) -> c_int;
}

/// Adopts orphans from now on, and hears of the harness's death as SIGTERM.
pub fn become_supervisor() {
    // SAFETY: the set is whole, and both options take one integer.
    unsafe {
        sigprocmask(SIG_SETMASK, &AWAITED, ptr::null_mut());
        prctl(PR_SET_CHILD_SUBREAPER, 1 as c_ulong);
        prctl(PR_SET_PDEATHSIG, Signal::Terminate as c_ulong);
    }
}

pub fn unblock_signals_in(command: &mut Command) {
    // SAFETY: `sigprocmask` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            sigprocmask(SIG_SETMASK, &[0; 16], ptr::null_mut());
            Ok(())
        });
    }
}

/// Leaves the harness's group, so that we survive a SIGKILL to that group and can clean up.
pub fn leave_process_group() {
    setpgid(0, 0);
}

/// Whether a signal to stop came within the time. It returns `false` early when a child ends.
pub fn wait_for_stop_signal(timeout: Duration) -> bool {
    let timeout = [timeout.as_secs() as i64, timeout.subsec_nanos().into()];
    // SAFETY: the set and the time are whole, and the info may be null.
    let signal = unsafe { sigtimedwait(&AWAITED, ptr::null_mut(), &timeout) };
    signal > 0 && signal != SIGCHLD
}

/// A child that has ended and its wait status, if one has. An error means that none is left.
pub fn wait_any() -> io::Result<Option<(u32, c_int)>> {
    let mut status = 0;
    // SAFETY: `status` is a live integer.
    match unsafe { waitpid(-1, &mut status, WNOHANG) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        pid => Ok(Some((pid as u32, status))),
    }
}

pub fn send(pid: u32, signal: Signal) {
    kill(pid as c_int, signal as c_int);
}
