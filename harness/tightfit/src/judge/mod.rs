//! From a trace to its outcome, which is a pure function of it.

mod ends;
pub mod explain;
mod peaks;
mod probe;
mod refusal;
mod tally;
mod verdict;
mod wording;

use std::path::Path;

use anyhow::Result;
use explain::explain;
use tally::Tally;
pub use verdict::describe;
pub use wording::INSTALL_POCL;

use crate::outcome::{Outcome, Refusal};
use crate::target::Target;
use crate::trace::Playback;

/// The outcome of the run that recorded the trace.
pub fn of_trace(trace: &Path) -> Result<Outcome> {
    let outcome = Tally::new(Playback::open(trace)?, false).run()?;
    let mut explanation = explain(&outcome, || Playback::open(trace))?;
    // A real driver does not say why it refuses. The model can, where it refuses the same.
    if let Some(real) = outcome.refusal.as_ref().filter(|refusal| refusal.reason.is_none()) {
        let modelled = replay(trace, |_| Ok(()))?;
        let same =
            |it: &Refusal| (&it.call, it.code, &it.stack) == (&real.call, real.code, &real.stack);
        if modelled.refusal.as_ref().is_some_and(same) {
            explanation = modelled.explanation;
        }
    }
    Ok(Outcome { explanation, ..outcome })
}

/// The outcome that the recorded requests meet on the machine that `change` makes of their own.
pub fn replay(trace: &Path, change: impl FnOnce(&mut Target) -> Result<()>) -> Result<Outcome> {
    let mut playback = Playback::open(trace)?;
    let mut target = playback.target.clone();
    change(&mut target)?;
    target.check()?;
    playback.move_to(target.clone());
    let outcome = Tally::new(playback, true).run()?;
    let again = || {
        let mut playback = Playback::open(trace)?;
        playback.move_to(target);
        Ok(playback)
    };
    Ok(Outcome { explanation: explain(&outcome, again)?, ..outcome })
}
