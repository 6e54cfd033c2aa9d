//! Why linking or a launch failed.

use std::fmt;

use crate::StateSpace;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub fault: KernelFault,
    /// The thread that was running, if one was.
    pub place: Option<FaultLocation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FaultLocation {
    pub function: String,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KernelFault {
    BadPtx(String),
    BadLaunch(String),
    /// A thread reached something that the engine does not support. This holds the instruction's
    /// text, or a description.
    Lacking(String),
    /// Outside global memory, the address counts from the start of its space.
    IllegalAddress {
        space: StateSpace,
        address: u64,
        write: bool,
    },
    Misaligned {
        space: StateSpace,
        address: u64,
    },
    /// A call through a pointer to no function, or a `brx.idx` past the end of its table.
    BadCall {
        address: u64,
    },
    Trap,
    /// A failed `assert`, with the message that CUDA prints for it.
    Assert(String),
    StackOverflow,
    /// All threads of a block wait at barriers that cannot open.
    Deadlock,
    /// [`crate::Host::should_stop`] returned true.
    Stopped,
}

impl From<KernelFault> for Error {
    fn from(fault: KernelFault) -> Self {
        Self { fault, place: None }
    }
}

impl fmt::Display for KernelFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadPtx(why) => write!(out, "the PTX is not valid: {why}"),
            Self::BadLaunch(why) => write!(out, "the launch is not valid: {why}"),
            Self::Lacking(what) => write!(out, "`{what}` cannot run on the CPU"),
            Self::IllegalAddress { space, address, write } => {
                let access = if *write { "write to" } else { "read of" };
                write!(out, "an illegal {access} {space} memory at {address:#x}")
            }
            Self::Misaligned { space, address } => {
                write!(out, "a misaligned access to {space} memory at {address:#x}")
            }
            Self::BadCall { address } => {
                write!(out, "a jump to {address:#x}, where there is no code")
            }
            Self::Trap => out.write_str("a trap"),
            Self::Assert(line) => out.write_str(line),
            Self::StackOverflow => out.write_str("a stack overflow"),
            Self::Deadlock => out.write_str("all threads wait at barriers that cannot open"),
            Self::Stopped => out.write_str("the kernel was stopped"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fault.fmt(out)?;
        match &self.place {
            Some(FaultLocation { function, block, thread }) => {
                write!(out, ", in {function}, block {block:?}, thread {thread:?}")
            }
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
