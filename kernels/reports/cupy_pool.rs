//! <https://github.com/cupy/cupy/issues/1063>: cuFFT allocates outside the pool that keeps a deleted array.

use anyhow::{Context as _, Result};

use crate::driver::{Context, GIB};

const INPUT: usize = 400_000_028;
const DELETED_ARRAY: usize = 8_000_000_000;
const PLAN: usize = 4 * GIB;

#[derive(clap::Args)]
pub struct Options {
    /// Empty the pool before the plan is made
    #[arg(long)]
    free_all_blocks: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    context.allocate(INPUT)?;
    let kept = context.allocate(DELETED_ARRAY)?;
    if options.free_all_blocks {
        kept.free()?;
    }
    context.allocate(PLAN).map(drop).context("CUFFT_ALLOC_FAILED")
}
