//! <https://github.com/microsoft/WSL/issues/14078>: a limit on pinned host memory reads like a full card.

use anyhow::{Context as _, Result};
use cudarc::driver::{result, sys};
use tightfit_kernels::cuda::checked;

use crate::driver::{Context, MIB};

const BLOCK: usize = 256 * MIB;

#[derive(clap::Args)]
pub struct Options {
    /// How many blocks of 256 MiB to pin
    blocks: usize,
    /// Pin the program's own memory, in place of asking the driver for some
    #[arg(long)]
    register: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    let free = context.free_memory()?;
    for block in 0..options.blocks {
        let pinned = pin(options.register);
        let taken = free.saturating_sub(context.free_memory()?) / MIB;
        pinned.with_context(|| {
            format!("{} MiB are pinned, which took {taken} MiB on the device", block * BLOCK / MIB)
        })?;
    }
    context.allocate(BLOCK)?.free()
}

fn pin(register: bool) -> Result<()> {
    if register {
        let block = vec![0u8; BLOCK].leak();
        // SAFETY: the block is that long, and is never freed.
        checked(
            "cuMemHostRegister",
            unsafe { sys::cuMemHostRegister_v2(block.as_mut_ptr().cast(), BLOCK, 0) }.result(),
        )
    } else {
        // SAFETY: the memory is never read.
        checked("cuMemHostAlloc", unsafe { result::malloc_host(BLOCK, 0) }).map(drop)
    }
}
