//! How the driver pads what a program asks for.

use crate::units::Bytes;

/// The unit in which device memory is taken.
pub const PAGE: Bytes = Bytes::mib(2);

/// The unit of allocations that share a page, and of a pitched row.
pub const BLOCK: Bytes = Bytes(512);

/// The unit in which a pool grows.
pub const CHUNK: Bytes = Bytes::mib(32);

/// The stack frame that every thread has room for from the start.
pub const DEFAULT_FRAME: Bytes = Bytes(1024);

/// The distance between the rows of a pitched allocation.
pub fn pitch(row: Bytes) -> Bytes {
    row.round_up(BLOCK)
}

/// The size of an array or image. Its rows are tiled: 64 bytes wide, and up to 128 high.
pub fn array(row: Bytes, height: u64, depth: u64) -> Bytes {
    let tile_height = height.clamp(8, 128).next_power_of_two();
    row.round_up(Bytes(64)) * height.max(1).div_ceil(tile_height) * tile_height * depth.max(1)
}
