//! The control with ample memory. It gives the whole need, and shows the work that a run left out.

use anyhow::Result;

use super::fillers::FillerEffect;
use super::judged::JudgedRun;
use super::{Checker, Control, got_far_enough};
use crate::judge::need;
use crate::outcome::Verdict;
use crate::target::AMPLE;
use crate::trace::controls::{AmpleFindings, Controls, Dependence, LeftOut};

impl Checker<'_> {
    pub(super) fn compare_with_ample(
        &mut self,
        run: &JudgedRun,
        controls: &mut Controls,
    ) -> Result<()> {
        let own = Control { is_ample: true, filler: run.filler() };
        let mut ample = match self.cache.ample_for(run, self.plan) {
            Some(at) => self.cache.ample.remove(at).1,
            None => self.control(own)?,
        };
        // A refusal counts as a probe only if it also happens with the full ample memory.
        let had_less = ample.outcome.devices.iter().any(|it| it.memory_bytes < AMPLE.0);
        if had_less && !run.work.probe_refusals(&ample.work).is_empty() {
            self.ample = AMPLE;
            ample = self.run(own)?;
        }
        let mut found = self.compare(run, &ample)?;
        // Another card may be given other kernels, whatever its memory.
        if found.left_out.is_some() && !ample.has_the_cards_of(run) {
            self.cache.ample.push((self.plan.programs(), ample));
            ample = self.control(own)?;
            found = self.compare(run, &ample)?;
        }
        let finding = match run.died_for_memory() && run.filler() == 0 {
            true => Some(self.fillers(&ample, true)?),
            false => self.cache.finding(&ample, self.plan),
        };
        found.is_whole &= ample.work.bounded.is_none() || self.takes_bounds;
        found.is_whole &= match finding {
            Some(FillerEffect::NoMore(_)) => true,
            Some(FillerEffect::Path(filler)) => run.filler() == filler,
            _ => false,
        };
        if let Some(FillerEffect::NoMore(Some(peak))) = finding
            && run.died_for_memory()
            && !run.work.reads.is_empty()
            && !ample.work.succeeded
            && peak <= run.outcome.need.available_bytes.unwrap_or(0)
        {
            controls.dependence = Some(Dependence::Ending);
        }
        controls.unrepeatable |= !got_far_enough(own, &ample);
        controls.ample = Some(found);
        self.cache.ample.push((self.plan.programs(), ample));
        Ok(())
    }

    fn compare(&self, run: &JudgedRun, ample: &JudgedRun) -> Result<AmpleFindings> {
        let (own, whole) = (&run.work, &ample.work);
        // A framework's idle cache may fill any card, though the program has a fixed need.
        let is_filled_by_cache = ample.outcome.has_a_cache()
            && ample.outcome.devices.iter().all(|it| it.without_idle_cache() < it.memory_bytes / 2);
        let fills_the_card = whole.succeeded
            && !is_filled_by_cache
            && (whole.ran_short()
                || whole.read_the_size && ample.outcome.peak_bytes > ample.outcome.headroom_bytes);
        let adapts = fills_the_card || own.chose_its_sizes(whole);
        let in_pools = ample.outcome.devices.iter().map(|it| Some(it.without_idle_pool()?.0));
        let in_pools: Option<Vec<u64>> = in_pools.collect();
        let reserves = in_pools.is_some();
        let (peaks, is_whole) = match in_pools {
            _ if run.outcome.verdict == Verdict::Fits => (Vec::new(), false),
            Some(peaks) => (peaks, whole.succeeded),
            None if adapts => (Vec::new(), false),
            None => need::by_replay(&ample.recorded.trace, run.target())?,
        };
        let probe_refusals = own.probe_refusals(whole);
        let has_counted_refusal = run.outcome.refusals > probe_refusals.len() as u64;
        let (own_size, missing_size) = (own.largest_not_in(whole), whole.largest_not_in(own));
        let launches = own.launches_left_out(whole).filter(|_| own.succeeded);
        let is_left_out = match launches {
            None => false,
            Some(LeftOut::Launches { made: 0, .. }) => whole.succeeded || !adapts,
            Some(_) if has_counted_refusal => true,
            Some(_) if adapts || own_size.is_some() => false,
            Some(_) if missing_size.is_some() => true,
            // A loop that runs for a set time launches a different number of kernels each time, so
            // the difference counts only if it repeats.
            Some(_) => {
                self.run(Control { is_ample: false, filler: run.filler() })?.work.launches_as(own)
            }
        };
        let has_a_replacement = own_size.is_some()
            || own.has_a_kernel_not_in(whole)
            || own.launch_count() > whole.launch_count();
        // On a small card, a probe may be refused its very first piece.
        let is_a_probes = |size| !has_counted_refusal && own.asked_for(size);
        let memory =
            missing_size.filter(|&it| own.succeeded && !has_a_replacement && !is_a_probes(it));
        Ok(AmpleFindings {
            peaks,
            is_whole,
            sizes_itself: !reserves && (fills_the_card || adapts && ample.has_the_cards_of(run)),
            probe_refusals,
            left_out: (launches.filter(|_| is_left_out))
                .or(memory.map(|size| LeftOut::Memory { bytes: size.0 })),
            carried_on: own.launch_count() > run.recorded.ledger.launches_before_refusal,
            got_further: !own.succeeded && !adapts && missing_size.is_some() && own_size.is_none(),
            succeeded: whole.succeeded,
            fails_alike: !own.succeeded
                && run.recorded.ending.command == ample.recorded.ending.command
                && own.launches_as(whole)
                && (own.launch_count() > 0 || missing_size.is_none())
                && !own.died_of_a_refusal()
                && !whole.died_of_a_refusal(),
        })
    }
}
