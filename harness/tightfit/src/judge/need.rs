//! What the whole run needs, where it ran out.

use std::path::Path;

use anyhow::Result;
use tightfit_model::Bytes;

use super::facts::{Facts, Stop};
use super::refusals::CountedRefusal;
use crate::outcome::{DeviceUse, Need};
use crate::target::{AMPLE, Target};
use crate::trace::Playback;

/// `refused` is the refusal that the run did not get past, if there was one.
pub(super) fn of(trace: &Path, facts: &Facts, refused: Option<CountedRefusal>) -> Result<Need> {
    let (target, recorded) = (&facts.playback.target, &facts.playback.header.target);
    let ample = facts.ample();
    let sizes_itself = ample.is_some_and(|ample| ample.sizes_itself);
    let names = |it: &Target| Vec::from_iter(it.devices.iter().map(|it| it.device.name.clone()));
    let (peaks, is_whole) = match (&facts.stop, ample) {
        _ if sizes_itself => (Vec::new(), false),
        (Some(Stop::NewRefusal(_)), _) => by_replay(trace, target)?,
        (None, Some(ample)) if names(target) == names(recorded) => {
            (ample.peaks.clone(), ample.is_whole)
        }
        _ => (Vec::new(), false),
    };
    let peak = match refused {
        // More memory would not have avoided this refusal, so there is no need to report.
        Some(refused) if !refused.is_for_room => None,
        Some(refused) => {
            // A cache that is in pieces can be refused while less than the card is in use.
            let was_refused_live =
                facts.stop.is_none() && facts.devices().iter().any(DeviceUse::has_a_cache);
            let least =
                if was_refused_live { refused.available + refused.shortfall } else { Bytes::ZERO };
            let peak = peaks.get(refused.device.position()).filter(|&&peak| peak > 0);
            peak.map(|&peak| peak.max(least.0))
        }
        // A program that gave up may want more free memory than it ever takes, so a peak that is no
        // higher than this run's explains nothing.
        None => {
            let own = facts.devices().iter().map(|device| device.peak_bytes).max();
            peaks.into_iter().max().filter(|&peak| Some(peak) > own)
        }
    };
    Ok(Need {
        needs_bytes: peak.filter(|_| is_whole),
        needs_at_least_bytes: peak,
        available_bytes: refused.map(|refused| refused.available.0),
        sizes_itself,
    })
}

/// Replays the requests with ample memory. Gives each device's peak less a framework's idle cache,
/// and whether the trace covers the program's whole work.
pub fn by_replay(trace: &Path, on: &Target) -> Result<(Vec<u64>, bool)> {
    let playback = Playback::open_on(trace, Some(&on.with_ample_memory(AMPLE)?))?;
    let facts = Facts::gather(playback, true)?;
    let is_whole = facts.stop.is_none()
        && facts.controls().dependence.is_none()
        && facts.playback.ending().is_some_and(|it| !it.has_failed() && !it.timed_out);
    Ok((facts.devices().iter().map(DeviceUse::without_idle_cache).collect(), is_whole))
}
