//! <https://github.com/risc0/risc0/issues/1462>: one segment's working set is larger than the card.

use anyhow::Result;

use crate::driver::{Context, GIB};

const DATA: usize = 884_998_144;
/// The start of the trace in the report.
const POSTED: [usize; 5] = [296, 4_194_304, DATA, 4_194_308, 39_006_324];
/// The rest is not known.
const CHOSEN: [usize; 3] = [4 * DATA, 4 * DATA, GIB];

pub fn run() -> Result<()> {
    let context = Context::open()?;
    POSTED.into_iter().chain(CHOSEN).try_for_each(|bytes| context.allocate(bytes).map(drop))
}
