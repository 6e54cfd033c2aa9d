//! Memory that the rules cannot size. It is never charged, and each kind has a bound.

use std::fmt;

use crate::constants::Constant;
use crate::device::Device;
use crate::units::Bytes;
use crate::usage::{Kind, Usage};

wire_enum! {
    /// Each says what its amount counts.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Uncharged {
        /// The bytes of the largest frame that a kernel with only PTX could be compiled to.
        Spills = 0,
        /// The nodes of executable graphs.
        GraphNodes = 1,
        Events = 2,
        /// The bytes that streams have freed, and that their pool may not give to other streams.
        StreamCaches = 3,
        /// 1 once a kernel that can launch others has run.
        DeviceLaunches = 4,
        /// The bytes that were exported and then freed, which another process may still hold.
        Exported = 5,
    }
}

impl Uncharged {
    pub const ALL: [Self; 6] = [
        Self::Spills,
        Self::GraphNodes,
        Self::Events,
        Self::StreamCaches,
        Self::DeviceLaunches,
        Self::Exported,
    ];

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

/// As the subject of a sentence.
impl fmt::Display for Uncharged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spills => "the spills of kernels that have only PTX",
            Self::GraphNodes => "executable graphs",
            Self::Events => "events",
            Self::StreamCaches => "the streams of a pool that may not reuse memory between them",
            Self::DeviceLaunches => "launches from the device",
            Self::Exported => "buffers that were exported to another process and freed here",
        })
    }
}
