//! What a card cannot do, however much memory is free.

use std::fmt;

use crate::constants::Constant;
use crate::device::Device;
use crate::occupancy::{BlockNeeds, THREADS_PER_BLOCK};
use crate::release::ComputeCapability;
use crate::units::Bytes;

named_enum! {
    /// The words say what is counted, and follow a number in a message.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Limit {
        StaticShared = 0 => "bytes of static shared memory in a block",
        ConstantMemory = 1 => "bytes of constant memory",
        Cluster = 2 => "blocks in a cluster",
        CooperativeGrid = 3 => "blocks of this size in a cooperative grid",
        WorkGroup = 4 => "work items in a group",
        RequiredWorkGroup = 5 => "work items in a group",
        ImageSide = 6 => "pixels along an image's side",
        VolumeSide = 7 => "pixels along a 3D image's side",
        VolumeDepth = 8 => "slices in a 3D image",
        ImageLayers = 9 => "images in an array",
        Doubles = 10 => "kernels that use double precision",
        Registers = 11 => "threads in a block, each with this kernel's registers",
        LaunchBound = 12 => "threads in a block, past the kernel's launch bounds",
    }
}

impl Limit {
    /// The most that the device allows. The limits on a grid or a block also depend on the kernel.
    pub fn on(self, device: &Device) -> u64 {
        let constant = match self {
            Self::CooperativeGrid => {
                return device.resident_blocks(BlockNeeds::default(), 1, Bytes::ZERO);
            }
            Self::Registers | Self::LaunchBound => return THREADS_PER_BLOCK.into(),
            Self::ConstantMemory if device.constants[Constant::ConstantMemory] == Bytes::ZERO => {
                return device.largest_buffer.0;
            }
            Self::StaticShared => Constant::StaticShared,
            Self::ConstantMemory => Constant::ConstantMemory,
            Self::Cluster => Constant::Cluster,
            Self::WorkGroup => Constant::WorkGroup,
            Self::RequiredWorkGroup => Constant::RequiredWorkGroup,
            Self::ImageSide => Constant::ImageSide,
            Self::VolumeSide => Constant::VolumeSide,
            Self::VolumeDepth => Constant::VolumeDepth,
            Self::ImageLayers => Constant::ImageLayers,
            Self::Doubles => Constant::Doubles,
        };
        device.constants[constant].0
    }
}

/// A set of compute capabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architectures(u128);

impl FromIterator<ComputeCapability> for Architectures {
    fn from_iter<I: IntoIterator<Item = ComputeCapability>>(all: I) -> Self {
        let number = |it: ComputeCapability| it.major.saturating_mul(10).saturating_add(it.minor);
        Self(all.into_iter().fold(0, |set, it| set | 1 << number(it).saturating_sub(30).min(127)))
    }
}

/// As a compiler names them: `sm_75, sm_90`.
impl fmt::Display for Architectures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = (0..128).filter(|bit| self.0 >> bit & 1 == 1);
        f.write_str(&present.map(|bit| format!("sm_{}", bit + 30)).collect::<Vec<_>>().join(", "))
    }
}
