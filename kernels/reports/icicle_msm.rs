//! <https://github.com/ingonyama-zk/icicle/issues/527>: a benchmark that never looks at the card's size.

use anyhow::{Context as _, Result};

use crate::driver::{Context, MIB, Pooled};

const SCRATCH_BUFFERS: usize = 6;
const SCRATCH_FOR_EACH_MSM: usize = 8 * MIB;

#[derive(clap::Args)]
pub struct Options {
    /// How many MSMs are in each round's batch
    #[arg(required = true)]
    batches: Vec<u16>,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    for &batch in &options.batches {
        let take = |number| {
            let scratch = context.allocate_async(usize::from(batch) * SCRATCH_FOR_EACH_MSM);
            scratch.with_context(|| format!("scratch buffer {number} of a batch of {batch}"))
        };
        let scratch: Vec<Pooled> = (1..=SCRATCH_BUFFERS).map(take).collect::<Result<_>>()?;
        scratch.into_iter().try_for_each(Pooled::free)?;
        context.synchronize()?;
        println!("a batch of {batch} passed");
    }
    Ok(())
}
