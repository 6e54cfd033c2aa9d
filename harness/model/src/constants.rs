//! The drivers' constants, by architecture. `constants.tsv` has the values, and traces store them.

use std::ops::Index;

use crate::device::Vendor;
use crate::release::ComputeCapability;
use crate::units::Bytes;

macro_rules! constants {
    ($($(#[$meta:meta])* $constant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Constant {
            $($(#[$meta])* $constant,)*
        }

        /// Traces store these, so none is ever renamed.
        const NAMES: &[&str] = &[$($name),*];
    };
}

constants! {
    /// The unit in which device memory is taken.
    Page "page",
    /// The unit of allocations that share a page, and of a pitched row.
    Block "block",
    /// The unit in which a pool grows.
    Chunk "chunk",
    /// What the driver adds to each thread's frame.
    FrameOverhead "frame_overhead",
    Stream "stream",
    PrintfRuntime "printf_runtime",
    MallocRuntime "malloc_runtime",
    /// How many bytes of pinned host memory cost the device one byte of page tables.
    PinnedPerTableByte "pinned_per_table_byte",
    /// An array's rows are tiled: this many bytes wide, and up to `TileHeight` rows high.
    TileWidth "tile_width",
    TileHeight "tile_height",
    /// This and `SharedMemory` are defaults, which a device's own figures override.
    ThreadsPerSm "threads_per_sm",
    SharedMemory "shared_memory",
    BlocksPerSm "blocks_per_sm",
    /// The shared memory that the driver keeps for each block.
    ReservedShared "reserved_shared",
    StaticShared "static_shared",
    /// The most blocks in a cluster.
    Cluster "cluster",
    /// 0 where constants are kept in ordinary buffers.
    ConstantMemory "constant_memory",
    WorkGroup "work_group",
    /// The limit for a kernel that states its work group's size.
    RequiredWorkGroup "required_work_group",
    ImageSide "image_side",
    VolumeSide "volume_side",
    VolumeDepth "volume_depth",
    ImageLayers "image_layers",
    /// 1 where kernels can use `double`.
    Doubles "doubles",
    /// The code that cuBLAS or cuBLASLt loads into a context.
    CublasCode "cublas_code",
    /// A handle with its default workspaces.
    CublasHandle "cublas_handle",
    CurandGenerator "curand_generator",
    CudnnHandle "cudnn_handle",
    /// The workspace that convolutions use beyond their tensors.
    CudnnWorkspace "cudnn_workspace",
    CufftCode "cufft_code",
    /// A pool with no limit reserves addresses for this many times the device's memory.
    PoolAddresses "pool_addresses",
    /// The single-precision results that an SM gives in each cycle.
    CoresPerSm "cores_per_sm",
    /// How many times slower `double` is.
    DoubleRatio "double_ratio",
    /// The eighths of the L2 cache that can be set aside for persisting data.
    PersistingEighths "persisting_eighths",
    /// 1 where the GPU's memory is the host's.
    Integrated "integrated",
    /// An SM's shared memory. It is set only where that is more than the largest block takes.
    SharedPerSm "shared_per_sm",
    /// This and the next two are upper bounds, and are never charged: see [`crate::Uncharged`].
    GraphNodeBound "graph_node_bound",
    EventBound "event_bound",
    DeviceLaunchBound "device_launch_bound",
}

/// The rules divide by these constants, so none may be zero.
const UNITS: [Constant; 6] = {
    use Constant::*;
    [Page, Block, Chunk, PinnedPerTableByte, TileWidth, TileHeight]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constants([Bytes; NAMES.len()]);

impl Constants {
    pub fn of(vendor: Vendor, capability: ComputeCapability, api_name: &str) -> Self {
        let holds = |devices: &str| match (devices, vendor) {
            ("all", _)
            | ("nvidia", Vendor::Nvidia)
            | ("amd", Vendor::Amd)
            | ("intel", Vendor::Intel) => true,
            _ if devices.starts_with("named ") => api_name.contains(&devices["named ".len()..]),
            _ => devices.trim_end_matches('+').parse().is_ok_and(|named: ComputeCapability| {
                capability == named || devices.ends_with('+') && capability > named
            }),
        };
        let mut constants = Self([Bytes::ZERO; NAMES.len()]);
        for (name, _, [value, _]) in rows().filter(|&(_, devices, _)| holds(devices)) {
            constants.set(name, value);
        }
        constants
    }

    /// These constants, each moved to the top or the bottom of its range.
    pub fn moved(mut self, upwards: bool) -> Self {
        let mut spreads = Self([Bytes::ZERO; NAMES.len()]);
        for (name, _, [_, spread]) in rows() {
            spreads.set(name, spread);
        }
        for (value, spread) in self.0.iter_mut().zip(spreads.0) {
            *value = if upwards { *value + spread } else { *value - spread };
        }
        self
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.iter().copied().zip(self.0.map(|value| value.0))
    }

    /// An unknown name is ignored.
    pub fn set(&mut self, name: &str, value: u64) {
        if let Some(position) = NAMES.iter().position(|known| *known == name) {
            self.0[position] = Bytes(value);
        }
    }

    pub fn are_usable(&self) -> bool {
        UNITS.iter().all(|&unit| (1..1 << 32).contains(&self[unit].0))
    }

    /// The distance between the rows of a pitched allocation.
    pub fn pitch(&self, row: Bytes) -> Bytes {
        row.round_up(self[Constant::Block])
    }

    /// The size of one level of an array or image.
    pub fn tiled(&self, row: Bytes, height: u64, depth: u64) -> Bytes {
        let tile_height = height.min(self[Constant::TileHeight].0).max(8).next_power_of_two();
        let tiles = height.max(1).div_ceil(tile_height);
        row.round_up(self[Constant::TileWidth]) * tiles * tile_height * depth.max(1)
    }
}

/// Each row's name, devices, value and spread.
fn rows() -> impl Iterator<Item = (&'static str, &'static str, [u64; 2])> {
    let amount = |field: &str| {
        let (number, unit) = field.split_once(' ').unwrap_or((field, ""));
        let shift = 10 * ["", "KiB", "MiB"].iter().position(|known| *known == unit)?;
        Some(number.parse::<u64>().ok()? << shift)
    };
    let lines = include_str!("constants.tsv").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(move |line| {
        let mut fields = line.split('\t');
        Some((fields.next()?, fields.next()?, [amount(fields.next()?)?, amount(fields.next()?)?]))
    })
}

impl Index<Constant> for Constants {
    type Output = Bytes;

    #[inline]
    fn index(&self, constant: Constant) -> &Bytes {
        &self.0[constant as usize]
    }
}

impl crate::wire::Wire for Constants {
    fn put(&self, out: &mut impl crate::wire::Sink) {
        self.0.to_vec().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Vec::take(input)?.try_into().ok().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read_and_has_a_source() {
        let (notes, lines): (Vec<_>, Vec<_>) =
            include_str!("constants.tsv").lines().partition(|line| line.starts_with('#'));
        assert_eq!(rows().filter(|row| NAMES.contains(&row.0)).count(), lines.len());
        for line in lines {
            let source = format!("# {} ", line.rsplit('\t').next().unwrap_or_default());
            assert!(notes.iter().any(|note| note.starts_with(&source)), "{line}");
        }
    }
}
