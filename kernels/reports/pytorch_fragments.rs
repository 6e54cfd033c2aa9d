//! <https://github.com/pytorch/pytorch/issues/110194>: half the card is unused, and none of it can be had.

use anyhow::{Context as _, Result};

use crate::driver::{Context, MIB};

const LEFT_FREE: usize = 64 * MIB;
/// The report's 686.41 MiB.
const REQUEST: usize = 68_641 * MIB / 100;

#[derive(clap::Args)]
pub struct Options {
    /// Free the later half of the blocks, in place of every second one
    #[arg(long)]
    free_together: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    let count = context.free_memory()?.saturating_sub(LEFT_FREE) / MIB;
    let blocks = (0..count).map(|_| context.allocate_async(MIB)).collect::<Result<Vec<_>>>()?;
    let goes = |position: usize| {
        if options.free_together { position >= count.div_ceil(2) } else { position % 2 == 1 }
    };
    for (_, block) in blocks.into_iter().enumerate().filter(|&(position, _)| goes(position)) {
        block.free()?;
    }
    context.synchronize()?;
    println!("{} MiB are in use", count.div_ceil(2));
    context.allocate_async(REQUEST).map(drop).context("allocating 686.41 MiB")
}
