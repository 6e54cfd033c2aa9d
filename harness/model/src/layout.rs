//! Sizes that are the same on every card that we know of.

use crate::units::Bytes;

/// The step in which sizes are searched and compared. The rules use the device's own page.
pub const PAGE: Bytes = Bytes::mib(2);

/// The stack frame that every thread has room for from the start.
pub const DEFAULT_FRAME: Bytes = Bytes(1024);
