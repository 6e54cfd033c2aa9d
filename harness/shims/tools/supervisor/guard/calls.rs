//! The system calls that open or change a file, or name another machine, and where their arguments
//! lie.

use tightfit_protocol::guard::{Orders, Writes};

use super::seccomp::{FilterRule, IS_X86, Syscall};

pub const O_CREAT: u32 = 0o100;
pub const O_TRUNC: u32 = 0o1000;
pub const O_WRONLY: u32 = 1;
const O_RDWR: u32 = 2;
pub const WRITING: u32 = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

/// The position of a path among the arguments.
#[derive(Clone, Copy)]
pub enum PathArgument {
    Plain(usize),
    /// The argument before the path is the descriptor of the folder that the path starts from.
    At(usize),
}

#[derive(Clone, Copy)]
pub enum Write {
    /// With the position of the flags, unless they are those of `creat`.
    Open(PathArgument, Option<usize>),
    Make(PathArgument),
    /// `bind`, which makes a file for a unix socket.
    MakeSocket,
    Remove(PathArgument),
    /// With the position of the flags, if there are any.
    Rename(PathArgument, PathArgument, Option<usize>),
    /// A change to a file's length, mode, owner or times. Landlock lets the last three through, and
    /// before Linux 6.2 the first too.
    Alter(PathArgument),
}

#[derive(Clone, Copy)]
pub enum Destination {
    /// The position of the address. Its length follows.
    Address(usize),
    /// The second argument is a `msghdr`.
    Message,
    /// The second argument is as many `mmsghdr` as the third says.
    Messages,
}

#[derive(Clone, Copy)]
pub enum SyscallAction {
    Write(Write),
    Send(Destination),
    Run(PathArgument),
}

/// Each call's name, its number on x86-64, its number on AArch64 if it has one, and what it does.
const CALLS: &[(&str, u32, Option<u32>, SyscallAction)] = {
    use PathArgument::{At, Plain};
    use SyscallAction::{Send, Write as Writes};
    use Write::{Alter, Make, MakeSocket, Open, Remove, Rename};
    &[
        ("openat", 257, Some(56), Writes(Open(At(1), Some(2)))),
        ("open", 2, None, Writes(Open(Plain(0), Some(1)))),
        ("creat", 85, None, Writes(Open(Plain(0), None))),
        ("mkdir", 83, None, Writes(Make(Plain(0)))),
        ("mkdirat", 258, Some(34), Writes(Make(At(1)))),
        ("mknod", 133, None, Writes(Make(Plain(0)))),
        ("mknodat", 259, Some(33), Writes(Make(At(1)))),
        ("link", 86, None, Writes(Make(Plain(1)))),
        ("linkat", 265, Some(37), Writes(Make(At(3)))),
        ("symlink", 88, None, Writes(Make(Plain(1)))),
        ("symlinkat", 266, Some(36), Writes(Make(At(2)))),
        ("bind", 49, Some(200), Writes(MakeSocket)),
        ("unlink", 87, None, Writes(Remove(Plain(0)))),
        ("rmdir", 84, None, Writes(Remove(Plain(0)))),
        ("unlinkat", 263, Some(35), Writes(Remove(At(1)))),
        ("rename", 82, None, Writes(Rename(Plain(0), Plain(1), None))),
        ("renameat", 264, Some(38), Writes(Rename(At(1), At(3), None))),
        ("renameat2", 316, Some(276), Writes(Rename(At(1), At(3), Some(4)))),
        ("truncate", 76, Some(45), Writes(Alter(Plain(0)))),
        ("chmod", 90, None, Writes(Alter(Plain(0)))),
        ("fchmodat", 268, Some(53), Writes(Alter(At(1)))),
        ("fchmodat2", 452, Some(452), Writes(Alter(At(1)))),
        ("chown", 92, None, Writes(Alter(Plain(0)))),
        ("fchownat", 260, Some(54), Writes(Alter(At(1)))),
        ("utimensat", 280, Some(88), Writes(Alter(At(1)))),
        ("execve", 59, Some(221), SyscallAction::Run(Plain(0))),
        ("connect", 42, Some(203), Send(Destination::Address(1))),
        ("sendto", 44, Some(206), Send(Destination::Address(4))),
        ("sendmsg", 46, Some(211), Send(Destination::Message)),
        ("sendmmsg", 307, Some(269), Send(Destination::Messages)),
    ]
};

fn calls() -> impl Iterator<Item = (u32, SyscallAction)> {
    CALLS
        .iter()
        .filter_map(|&(_, x86, arm, action)| Some((if IS_X86 { x86 } else { arm? }, action)))
}

pub fn action_of(call: &Syscall) -> Option<SyscallAction> {
    calls().find(|(number, _)| *number == call.number).map(|(_, action)| action)
}

/// The fewest calls that the orders need, because a monitored call is slower and can be
/// interrupted.
pub fn to_monitor(orders: &Orders) -> Vec<FilterRule> {
    let is_wanted = |action: &SyscallAction| match (action, orders.writes) {
        (SyscallAction::Send(_), _) => orders.guards_network,
        (SyscallAction::Write(Write::MakeSocket), _) if orders.forbids_ports => true,
        (SyscallAction::Run(_), _) => orders.reports_inputs,
        (SyscallAction::Write(Write::Open(..)), _) if orders.reports_inputs => true,
        (_, Writes::Real) => false,
        (_, Writes::Viewed) => matches!(action, SyscallAction::Write(Write::Rename(..))),
        (_, Writes::PartlyViewed | Writes::Refused) => true,
    };
    let only_if = |action| match action {
        SyscallAction::Write(Write::Open(_, Some(flags))) if !orders.reports_inputs => {
            Some((flags, WRITING))
        }
        // `send` is `sendto` with an address of no length.
        SyscallAction::Send(Destination::Address(address)) => Some((address + 1, u32::MAX)),
        _ => None,
    };
    let wanted = calls().filter(|(_, action)| is_wanted(action));
    wanted.map(|(number, action)| FilterRule { number, only_if: only_if(action) }).collect()
}
