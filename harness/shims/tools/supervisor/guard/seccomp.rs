//! Having another process's system calls reported to us. See `seccomp_unotify(2)`.

use std::ffi::{c_int, c_long, c_ulong};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

pub const IS_X86: bool = cfg!(target_arch = "x86_64");

const SYS_SECCOMP: c_long = if IS_X86 { 317 } else { 277 };
const AUDIT_ARCH: u32 = if IS_X86 { 0xc000_003e } else { 0xc000_00b7 };
const SET_MODE_FILTER: c_ulong = 1;
/// Without it, older kernels turn on mitigations that slow the program down.
const FLAG_SPEC_ALLOW: c_ulong = 1 << 2;
const FLAG_NEW_LISTENER: c_ulong = 1 << 3;
const FLAG_WAIT_KILLABLE_RECV: c_ulong = 1 << 5;
const PR_SET_NO_NEW_PRIVS: c_int = 38;

const NOTIF_RECV: c_ulong = 0xc050_2100;
const NOTIF_SEND: c_ulong = 0xc018_2101;
const NOTIF_SET_FLAGS: c_ulong = 0x4008_2104;
const SYNC_WAKE_UP: c_ulong = 1;
const FLAG_CONTINUE: u32 = 1;
const POLLIN: i16 = 1;

const LOAD_WORD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_ANY_BIT: u16 = 0x45;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7fff_0000;
const NOTIFY: u32 = 0x7fc0_0000;

/// `sock_filter`: the operation, how far to jump if true and if false, and the operand.
#[repr(C)]
struct BpfInstruction(u16, u8, u8, u32);

/// `sock_fprog`.
#[repr(C)]
struct Filter(u16, *const BpfInstruction);

/// `pollfd`.
#[repr(C)]
struct PollEntry(c_int, i16, i16);

/// `seccomp_notif`.
#[repr(C)]
#[derive(Default)]
pub struct Syscall {
    id: u64,
    pub thread: u32,
    flags: u32,
    pub number: u32,
    architecture: u32,
    instruction: u64,
    pub arguments: [u64; 6],
}

/// `seccomp_notif_resp`: the id, the result, the negated `errno`, and flags.
#[repr(C)]
struct Response(u64, i64, i32, u32);

unsafe extern "C" {
    pub fn syscall(number: c_long, ...) -> c_long;
    fn prctl(option: c_int, ...) -> c_int;
    fn ioctl(file: c_int, request: c_ulong, ...) -> c_int;
    fn poll(files: *mut PollEntry, count: c_ulong, milliseconds: c_int) -> c_int;
}

/// A system call to report.
pub struct FilterRule {
    pub number: u32,
    /// If set, report the call only if the lower word of the argument at this position has one of
    /// these bits.
    pub only_if: Option<(usize, u32)>,
}

pub enum SyscallReply {
    /// The kernel makes the call.
    Continue,
    /// We made the call on the program's behalf, and it returns 0.
    Done,
    Fail(i32),
}

pub struct Listener(OwnedFd);

impl Listener {
    /// Installs the filter for the calling thread and all that it starts. This fails inside another
    /// run, because a process can have only one listener.
    pub fn install(rules: &[FilterRule]) -> io::Result<Self> {
        let instructions = compile(rules);
        let filter = Filter(instructions.len() as u16, instructions.as_ptr());
        let install = |flags: c_ulong| {
            let flags = flags | FLAG_SPEC_ALLOW | FLAG_NEW_LISTENER;
            // SAFETY: the filter is whole, and a result that is not negative is a new descriptor.
            unsafe {
                match syscall(SYS_SECCOMP, SET_MODE_FILTER, flags, &raw const filter) {
                    ..0 => Err(io::Error::last_os_error()),
                    file => Ok(OwnedFd::from_raw_fd(file as c_int)),
                }
            }
        };
        // Kernels before 5.19 lack the flag.
        let install = || install(FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0));
        let file = install().or_else(|error| {
            if error.kind() != ErrorKind::PermissionDenied {
                return Err(error);
            }
            let [yes, zero]: [c_ulong; 2] = [1, 0];
            // SAFETY: the option takes four integers.
            unsafe { prctl(PR_SET_NO_NEW_PRIVS, yes, zero, zero, zero) };
            install()
        })?;
        // SAFETY: the request takes an integer. It only saves time, and older kernels refuse it.
        unsafe { ioctl(file.as_raw_fd(), NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Ok(Self(file))
    }

    pub fn has_call(&self, within: Option<Duration>) -> bool {
        let mut polled = PollEntry(self.0.as_raw_fd(), POLLIN, 0);
        // SAFETY: there is one whole entry.
        unsafe { poll(&raw mut polled, 1, within.map_or(-1, |time| time.as_millis() as c_int)) };
        polled.2 & POLLIN != 0
    }

    /// `None` if the caller has been interrupted.
    pub fn receive(&self) -> Option<Syscall> {
        let mut call = Syscall::default();
        // SAFETY: the request fills a zeroed `seccomp_notif`.
        (unsafe { ioctl(self.0.as_raw_fd(), NOTIF_RECV, &raw mut call) } == 0).then_some(call)
    }

    pub fn reply(&self, call: &Syscall, reply: SyscallReply) {
        let mut response = match reply {
            SyscallReply::Continue => Response(call.id, 0, 0, FLAG_CONTINUE),
            SyscallReply::Done => Response(call.id, 0, 0, 0),
            SyscallReply::Fail(errno) => Response(call.id, 0, -errno, 0),
        };
        // SAFETY: the request reads a `seccomp_notif_resp`.
        unsafe { ioctl(self.0.as_raw_fd(), NOTIF_SEND, &raw mut response) };
    }
}

impl Syscall {
    /// Up to `length` bytes of the caller's memory.
    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let memory = File::open(format!("/proc/{}/mem", self.thread)).ok()?;
        let read = memory.read_at(&mut bytes, address).ok()?;
        bytes.truncate(read);
        Some(bytes)
    }
}

/// Offsets are those of `seccomp_data`.
fn compile(rules: &[FilterRule]) -> Vec<BpfInstruction> {
    let mut program = vec![
        BpfInstruction(LOAD_WORD, 0, 0, 4),
        BpfInstruction(JUMP_IF_EQUAL, 1, 0, AUDIT_ARCH),
        BpfInstruction(RETURN, 0, 0, ALLOW),
        BpfInstruction(LOAD_WORD, 0, 0, 0),
    ];
    for rule in rules {
        let body = match rule.only_if {
            None => vec![BpfInstruction(RETURN, 0, 0, NOTIFY)],
            Some((position, bits)) => vec![
                BpfInstruction(LOAD_WORD, 0, 0, 16 + 8 * position as u32),
                BpfInstruction(JUMP_IF_ANY_BIT, 0, 1, bits),
                BpfInstruction(RETURN, 0, 0, NOTIFY),
                BpfInstruction(RETURN, 0, 0, ALLOW),
            ],
        };
        program.push(BpfInstruction(JUMP_IF_EQUAL, 0, body.len() as u8, rule.number));
        program.extend(body);
    }
    program.push(BpfInstruction(RETURN, 0, 0, ALLOW));
    program
}
