//! <https://github.com/tensorflow/tensorflow/issues/14475>: others leave less than a context needs.

use anyhow::Result;

use crate::driver::{Device, MIB};

pub fn run() -> Result<()> {
    let device = Device::first()?;
    println!("total memory: {} MiB", device.total()? / MIB);
    device.context()?.allocate(MIB)?.free()
}
