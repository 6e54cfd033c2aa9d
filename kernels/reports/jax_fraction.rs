//! <https://github.com/jax-ml/jax/issues/8506>: what a fixed fraction leaves is too little for cuDNN.

use anyhow::{Result, ensure};

use crate::driver::{Context, GIB};

const WORKSPACE: usize = GIB * 6 / 5;

#[derive(clap::Args)]
pub struct Options {
    /// The share of free memory to take at the start
    #[arg(long, default_value_t = 0.9)]
    fraction: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    context.allocate((context.free_memory()? as f64 * options.fraction) as usize)?;
    // As in the report, the message does not mention memory.
    ensure!(context.allocate(WORKSPACE).is_ok(), "no convolution algorithm can be chosen");
    Ok(())
}
