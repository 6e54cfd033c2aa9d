//! Memory over a run, in a bounded number of samples. A trace has no clock, so time is counted in
//! the changes to a device's memory.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use tightfit_model::{Bytes, DeviceIndex, Event, Kind, Note, Reason, Site};

use crate::judge::explain::{Thinning, signature};
use crate::target::SettledDevice;
use crate::trace::{Playback, Step, call_stack};

/// Past this many stretches, each two become one.
const MOST_STRETCHES: usize = 256;
/// So many refusals are marked from the start. The last is marked too.
const MOST_REFUSALS: usize = 50;

#[derive(Clone, Serialize)]
pub struct Point {
    /// Counted from 1.
    change: u64,
    /// By kind, in the order of `Kind::ALL`.
    own: [u64; Kind::ALL.len()],
    neighbours: u64,
    /// What this change added, or took away.
    by: i64,
    #[serde(serialize_with = "describe")]
    at: Occasion,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<RefusalMark>,
}

#[derive(Clone)]
enum Occasion {
    Call(Arc<Site>),
    Other(&'static str),
}

#[derive(Clone, Serialize)]
struct RefusalMark {
    asked: u64,
    wanted: String,
    /// How much more memory would have let it through; 0 where none would.
    short: u64,
}

/// The samples that stand for a run of changes.
#[derive(Clone)]
struct Stretch {
    fullest: Point,
    /// Not always the fullest, where neighbours come and go.
    own_peak: Point,
    emptiest: Point,
}

#[derive(Default)]
struct Track {
    thinned: Thinning<Stretch>,
    refusals: Vec<Point>,
    refusal_count: u64,
    last: Option<Point>,
}

#[derive(Serialize)]
pub struct Timeline {
    pub samples: Vec<Point>,
    pub changes: u64,
    pub unmarked_refusals: u64,
    /// The most that programs and neighbours can hold together.
    pub cap: u64,
    /// What the driver reports as free while nothing is held.
    free: u64,
}

/// One for each device.
pub fn timelines(trace: &Path) -> Result<Vec<Timeline>> {
    let mut playback = Playback::open(trace)?;
    let mut tracks: Vec<_> = playback.target.devices.iter().map(|_| Track::default()).collect();
    for (device, track) in DeviceIndex::all(tracks.len()).zip(&mut tracks) {
        track.add(Point::now(&playback, device, Occasion::Other("the start")));
    }
    while let Some(step) = playback.step()? {
        for (device, track) in DeviceIndex::all(tracks.len()).zip(&mut tracks) {
            track.follow(&playback, device, &step);
        }
    }
    let timeline = |(track, settled): (Track, &SettledDevice)| Timeline {
        changes: track.last.as_ref().map_or(0, |last| last.change),
        unmarked_refusals: track.refusal_count - track.refusals.len() as u64,
        samples: track.samples(),
        cap: settled.device.room(Bytes::ZERO).0,
        free: settled.device.free(Bytes::ZERO).0,
    };
    Ok(tracks.into_iter().zip(&playback.target.devices).map(timeline).collect())
}

impl Track {
    fn follow(&mut self, playback: &Playback, device: DeviceIndex, step: &Step) {
        let occasion = || match step.record.event {
            Event::Request { site, .. } | Event::Note { site, .. } => {
                Occasion::Call(playback.shared_site(step.record.process, site))
            }
            Event::Neighbour { present: true, .. } => Occasion::Other("a neighbour arrives"),
            Event::Neighbour { .. } => Occasion::Other("a neighbour leaves"),
            _ => Occasion::Other("a process ends"),
        };
        // A refusal is drawn on what was held before it, which it may change.
        if let (Some(refused), Some(last)) = (RefusalMark::on(device, step), &self.last) {
            self.add(Point { at: occasion(), refused: Some(refused), ..last.clone() });
        }
        if self.last.as_ref().map(Point::total) != Some(playback.machine.used(device).0) {
            self.add(Point::now(playback, device, occasion()));
        }
    }

    fn add(&mut self, mut sample: Point) {
        let (change, before) = self.last.as_ref().map_or((0, 0), |it| (it.change, it.total()));
        (sample.change, sample.by) = (change + 1, sample.total().wrapping_sub(before) as i64);
        if sample.refused.is_some() {
            self.refusal_count += 1;
            self.refusals.truncate(MOST_REFUSALS);
            self.refusals.push(sample.clone());
        }
        let [fullest, own_peak, emptiest] = [(); 3].map(|()| sample.clone());
        self.thinned.add(Stretch { fullest, own_peak, emptiest }, MOST_STRETCHES, Stretch::join);
        self.last = Some(sample);
    }

    fn samples(self) -> Vec<Point> {
        let marked: Vec<u64> = self.refusals.iter().map(|sample| sample.change).collect();
        let thinned = self
            .thinned
            .stretches
            .into_iter()
            .flat_map(|it| [it.fullest, it.own_peak, it.emptiest]);
        let mut samples: Vec<_> = thinned.chain(self.refusals).chain(self.last).collect();
        samples.sort_by_key(|sample| sample.change);
        samples.dedup_by_key(|sample| sample.change);
        for sample in samples.iter_mut().filter(|sample| !marked.contains(&sample.change)) {
            sample.refused = None;
        }
        samples
    }
}

impl Stretch {
    /// Of equal points, the earlier is kept.
    fn join(&self, later: &Self) -> Self {
        let pick = |is_later: bool| if is_later { later } else { self };
        Self {
            fullest: pick(later.fullest.total() > self.fullest.total()).fullest.clone(),
            own_peak: pick(later.own_peak.own_total() > self.own_peak.own_total()).own_peak.clone(),
            emptiest: pick(later.emptiest.total() < self.emptiest.total()).emptiest.clone(),
        }
    }
}

impl Point {
    fn now(playback: &Playback, device: DeviceIndex, at: Occasion) -> Self {
        let usage = playback.machine.usage(device);
        let neighbours = (playback.machine.used(device) - usage.total()).0;
        let own = Kind::ALL.map(|kind| usage[kind].0);
        Self { change: 0, own, neighbours, by: 0, at, refused: None }
    }

    fn own_total(&self) -> u64 {
        self.own.iter().sum()
    }

    fn total(&self) -> u64 {
        self.own_total() + self.neighbours
    }
}

impl RefusalMark {
    fn on(device: DeviceIndex, step: &Step) -> Option<Self> {
        match (&step.refusal, &step.record.event) {
            (Some(refusal), _) if refusal.device == device => {
                let about_room = matches!(refusal.reason, Reason::Memory(_));
                let short = if about_room { refusal.shortfall.0 } else { 0 };
                Some(Self { asked: refusal.requested.0, wanted: refusal.reason.to_string(), short })
            }
            (_, Event::Note { note: Note::HostRefused { size, .. }, .. }) if device.0 == 0 => {
                let wanted = "memory that the host's own driver refused".into();
                Some(Self { asked: size.0, wanted, short: 0 })
            }
            _ => None,
        }
    }
}

/// The call, then the program's innermost callers.
fn describe<S: serde::Serializer>(at: &Occasion, serializer: S) -> Result<S::Ok, S::Error> {
    match at {
        Occasion::Call(site) => {
            let stack = call_stack::own_callers(&site.stack).take(3).map(call_stack::describe);
            serializer.collect_seq([signature(site)].into_iter().chain(stack))
        }
        Occasion::Other(text) => serializer.collect_seq([text]),
    }
}
