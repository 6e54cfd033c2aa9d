//! The control with the least memory in the range. A framework's cache can fill any card, so that
//! another driver would refuse one of its requests. Only a run shows whether it would then recover.

use anyhow::Result;

use super::judged::JudgedRun;
use super::{Checker, GRACE_AFTER_DEATH, plan_from};
use crate::judge::driver_range;
use crate::outcome::Outcome;
use crate::run::Plan;

pub(super) fn is_wanted(plan: &Plan, outcome: &Outcome) -> bool {
    outcome.marginal
        && outcome.verdict.is_success()
        && outcome.has_a_cache()
        && !plan.ignores_the_range
        && plan.fault.is_none()
}

impl Checker<'_> {
    /// Whether the program does the same work with that memory.
    pub(super) fn passes_when_tight(&self, run: &JudgedRun) -> Result<bool> {
        self.say("with the least memory that another driver may leave");
        let losses = driver_range::most_lost(&run.recorded.trace, &run.outcome.devices)?;
        // The whole range may be more than a very small device has.
        let Ok(target) = run.target().with_less_memory(&losses) else { return Ok(false) };
        let (filler, takes_bounds) = (run.filler(), self.takes_bounds);
        let timeout = Some(self.limit + GRACE_AFTER_DEATH);
        let plan = Plan { target, filler, takes_bounds, timeout, ..plan_from(self.plan) };
        let control = JudgedRun::record(&plan, self.on)?;
        Ok(control.outcome.passes() && control.work.launches_as(&run.work))
    }
}
