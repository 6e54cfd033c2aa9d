//! Keeping the command from other machines once the run has read unknown bytes.

use std::ffi::{c_int, c_long};
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use tightfit_client::network::{shut_down_sending, sockets_of};
use tightfit_protocol::guard::{self, Report};
use tightfit_protocol::{files, ledger};

use super::Reports;
use super::calls::{self, Destination, SyscallAction};
use super::seccomp::{Syscall, SyscallReply, syscall};
use crate::descendants::{descendants, descendants_of};

pub const EACCES: i32 = 13;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const SYS_PIDFD_OPEN: c_long = 434;
const SYS_PIDFD_GETFD: c_long = 438;
const LONGEST_ADDRESS: u64 = 28;
const MMSGHDR_SIZE: usize = 64;
const MOST_MESSAGES: usize = 1024;

pub struct NetworkMonitor {
    ledger: File,
    /// Locked while the network is open. A process waits for this lock before it reads unknown
    /// bytes.
    lock: Option<File>,
    harness: u32,
    reports: Reports,
    has_refused: bool,
    forbids_ports: bool,
}

/// A row of the kernel's tables of TCP and UDP sockets.
struct Socket {
    local: SocketAddr,
    remote: SocketAddr,
    inode: u64,
}

impl NetworkMonitor {
    pub(super) fn new(
        folder: &Path,
        harness: u32,
        reports: Reports,
        forbids_ports: bool,
    ) -> io::Result<Self> {
        let lock = File::options().read(true).append(true).open(folder.join(guard::NETWORK))?;
        lock.lock_shared()?;
        let ledger = File::open(folder.join(files::LEDGER))?;
        Ok(Self { ledger, lock: Some(lock), harness, reports, has_refused: false, forbids_ports })
    }

    /// Whether the network is still open. It is closed first if a process is about to read unknown
    /// bytes.
    pub fn is_open(&mut self) -> bool {
        let (mut flag, offset) = ([0], offset_of!(ledger::LedgerFile, read_unknown) as u64);
        let is_due =
            |_: &mut File| self.ledger.read_exact_at(&mut flag, offset).is_err() || flag != [0];
        if let Some(lock) = self.lock.take_if(is_due) {
            self.shut_down_connections(&lock);
            let _ = lock.unlock();
        }
        self.lock.is_some()
    }

    pub fn answer(&mut self, call: &Syscall, destination: Destination) -> SyscallReply {
        let is_allowed = self.is_open()
            || addresses(call, destination)
                .is_some_and(|all| all.iter().all(|it| self.is_local(it)));
        if is_allowed {
            return SyscallReply::Continue;
        }
        self.report();
        SyscallReply::Fail(EACCES)
    }

    /// Whether the call names a port, in a run that may use none.
    pub fn refuses_port(&mut self, call: &Syscall, action: SyscallAction) -> bool {
        let destination = match action {
            _ if !self.forbids_ports => return false,
            SyscallAction::Send(destination) => destination,
            SyscallAction::Write(calls::Write::MakeSocket) => Destination::Address(1),
            _ => return false,
        };
        // Port 0 lets the kernel choose a free one.
        let all = addresses(call, destination);
        let is_refused = all.is_none_or(|all| all.iter().any(|it| it.port() != 0));
        if is_refused {
            self.report();
        }
        is_refused
    }

    fn report(&mut self) {
        if !std::mem::replace(&mut self.has_refused, true) {
            self.reports.add(Report::RefusedNetwork);
        }
    }

    /// Whether the address is loopback, or one of the run's own sockets. The ranks of a distributed
    /// job connect to each other by the host's name.
    fn is_local(&self, address: &SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        if ip.is_loopback() || ip.is_unspecified() {
            return true;
        }
        let is_this_machine = !ip.is_multicast() && UdpSocket::bind((ip, 0)).is_ok();
        is_this_machine && {
            let held = held_by(descendants_of(self.harness));
            let is_held = |socket: &Socket| held.iter().any(|&(.., inode)| inode == socket.inode);
            let is_there = |own: IpAddr| own.is_unspecified() || own.to_canonical() == ip;
            let all = sockets();
            let mut there = all.iter().filter(|socket| is_there(socket.local.ip()));
            there.any(|socket| socket.local.port() == address.port() && is_held(socket))
        }
    }

    fn shut_down_connections(&mut self, mut left_open: &File) {
        let held = held_by(descendants());
        if held.is_empty() {
            return;
        }
        for socket in sockets() {
            let mut holders = held.iter().filter(|&&(.., inode)| inode == socket.inode).peekable();
            if holders.peek().is_none() || self.is_local(&socket.remote) {
                continue;
            }
            self.report();
            match holders.find_map(|&(pid, descriptor, _)| copy_of(pid, descriptor)) {
                Some(copy) => shut_down_sending(copy.as_raw_fd()),
                None => drop(left_open.write_all(format!("{}\n", socket.inode).as_bytes())),
            }
        }
    }
}

/// The holder, descriptor and inode of each of these processes' sockets.
fn held_by(processes: Vec<u32>) -> Vec<(u32, c_int, u64)> {
    let of_one = |pid: u32| {
        let sockets = sockets_of(Path::new(&format!("/proc/{pid}")));
        sockets.into_iter().map(move |(descriptor, inode)| (pid, descriptor, inode))
    };
    processes.into_iter().flat_map(of_one).collect()
}

fn copy_of(pid: u32, descriptor: c_int) -> Option<OwnedFd> {
    let open = |number: c_long, arguments: [c_long; 3]| {
        // SAFETY: both calls take integers, and a result that is not negative is a new descriptor.
        unsafe {
            let file = syscall(number, arguments[0], arguments[1], arguments[2]);
            (file >= 0).then(|| OwnedFd::from_raw_fd(file as c_int))
        }
    };
    let process = open(SYS_PIDFD_OPEN, [pid.into(), 0, 0])?;
    open(SYS_PIDFD_GETFD, [process.as_raw_fd().into(), descriptor.into(), 0])
}

/// The internet addresses that the call names. `None` if the caller's memory cannot be read.
fn addresses(call: &Syscall, destination: Destination) -> Option<Vec<SocketAddr>> {
    let [_, headers, count, ..] = call.arguments;
    let of_messages = |count: usize| {
        let headers = call.read(headers, count.min(MOST_MESSAGES) * MMSGHDR_SIZE)?;
        let name = |header: &[u8]| {
            let (address, rest) = header.split_first_chunk()?;
            Some((u64::from_ne_bytes(*address), u32::from_ne_bytes(*rest.first_chunk()?).into()))
        };
        headers.chunks(MMSGHDR_SIZE).map(name).collect::<Option<Vec<_>>>()
    };
    let places = match destination {
        Destination::Address(at) => vec![(call.arguments[at], call.arguments[at + 1])],
        Destination::Message => of_messages(1)?,
        Destination::Messages => of_messages(count as u32 as usize)?,
    };
    let mut found = Vec::new();
    for (place, length) in places.into_iter().filter(|&(place, length)| place != 0 && length != 0) {
        let bytes = call.read(place, length.min(LONGEST_ADDRESS) as usize)?;
        if let Some(address) = internet_address(&bytes) {
            found.push(address);
        }
    }
    Some(found)
}

/// From a `sockaddr`.
fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match u16::from_ne_bytes(*family) {
        AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

fn sockets() -> Vec<Socket> {
    let read = |table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
    let row = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (local, remote) = (endpoint(fields.get(1)?)?, endpoint(fields.get(2)?)?);
        Some(Socket { local, remote, inode: fields.get(9)?.parse().ok()? })
    };
    ["tcp", "tcp6", "udp", "udp6"].map(read).concat().lines().filter_map(row).collect()
}

/// The tables print an address as native words in hexadecimal.
fn endpoint(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match bytes.first_chunk::<16>() {
        Some(long) => IpAddr::from(*long),
        None => Ipv4Addr::from(*bytes.first_chunk::<4>()?).into(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::endpoint;

    #[test]
    fn the_kernels_tables_are_read_in_both_families() {
        for (text, address) in [
            ("0100007F:1F90", "127.0.0.1:8080"),
            ("B80D0120000000000000000001000000:01BB", "[2001:db8::1]:443"),
            ("0000000000000000FFFF0000010200C0:0035", "[::ffff:192.0.2.1]:53"),
        ] {
            assert_eq!(endpoint(text), address.parse().ok());
        }
        assert_eq!(endpoint("local_address"), None);
    }
}
