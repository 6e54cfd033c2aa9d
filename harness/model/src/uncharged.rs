//! Memory whose size the rules do not know. It is never charged, but each kind has an upper bound.

use crate::constants::Constant;
use crate::device::Device;
use crate::units::Bytes;
use crate::usage::{Kind, Usage};

named_enum! {
    /// Each comment says what the kind's amount counts. The words can be a sentence's subject.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Uncharged {
        /// The bytes of the largest frame that a kernel with only PTX could be compiled to.
        Spills = 0 => "the spills of kernels that have only PTX",
        /// The nodes of executable graphs.
        GraphNodes = 1 => "executable graphs",
        Events = 2 => "events",
        /// The bytes that streams have freed, and that their pool may not give to other streams.
        StreamCaches = 3 => "the streams of a pool that may not reuse memory between them",
        /// 1 once a kernel that can launch others has run.
        DeviceLaunches = 4 => "launches from the device",
        /// The bytes that were exported and then freed, which another process may still hold.
        Exported = 5 => "buffers that were exported to another process and freed here",
    }
}

impl Uncharged {
    /// The most that this amount can take, beyond what the process is charged.
    pub(crate) fn bound(self, amount: u64, device: &Device, charged: &Usage) -> Bytes {
        match self {
            _ if amount == 0 => Bytes::ZERO,
            Self::Spills => device.stacks(Bytes(amount)) - charged[Kind::Stacks],
            Self::GraphNodes => device.constants[Constant::GraphNodeBound] * amount,
            Self::Events => device.constants[Constant::EventBound] * amount,
            Self::DeviceLaunches => device.constants[Constant::DeviceLaunchBound],
            Self::StreamCaches | Self::Exported => Bytes(amount),
        }
    }
}
