//! What a run asked of the device, in a form that can be compared with a control's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use tightfit_model::{Bytes, Event, Handle, Kind, Note, ProcessId, Query, Request, Space};
use tightfit_protocol::ledger::kernel_key;

use super::facts::unknown_read;
use super::refusals::is_for_room;
use crate::outcome::Outcome;
use crate::trace::controls::{LeftOut, UnknownRead};
use crate::trace::{Playback, Step};

#[derive(Default)]
pub struct Work {
    sizes: BTreeMap<Bytes, SizeCount>,
    /// By [`kernel_key`].
    launches: BTreeMap<u64, u64>,
    names: HashMap<u64, String>,
    /// The kernels that would be compiled from PTX.
    pub in_ptx: BTreeSet<String>,
    stacks: Bytes,
    /// For each refusal that more memory could have avoided, a digest of its call stack, and its
    /// size.
    refusals: Vec<Option<(u64, Bytes)>>,
    /// How many refusals had come before the last allocation or launch that was granted.
    got_past: usize,
    pub reads: Vec<UnknownRead>,
    /// The first count with a known bound that a size came from.
    pub bounded: Option<UnknownRead>,
    pub read_a_choice: bool,
    pub read_the_size: bool,
    pub succeeded: bool,
}

/// The requests of one size.
#[derive(Default)]
struct SizeCount {
    total: u64,
    live: u64,
    most_live: u64,
    was_granted: bool,
    /// How many refusals, and how many reads of unknown bytes, came before the first.
    refusals_before: usize,
    reads_before: usize,
}

/// The size of each live allocation, and how many frees it will take.
type LiveSizes = HashMap<(ProcessId, Handle), (Bytes, u32)>;

impl Work {
    pub fn of(trace: &Path, outcome: &Outcome, launches: BTreeMap<u64, u64>) -> Result<Self> {
        let stacks = outcome.devices.iter().map(|it| it.held_at_peak(Kind::Stacks)).sum();
        let (mut work, mut live) = (Self { launches, stacks, ..Self::default() }, LiveSizes::new());
        let mut playback = Playback::open(trace)?;
        while let Some(step) = playback.step()? {
            work.follow(&playback, step, &mut live);
        }
        work.succeeded = playback.ending().is_some_and(|it| !it.has_failed() && !it.timed_out);
        Ok(work)
    }

    fn follow(&mut self, playback: &Playback, step: Step, live: &mut LiveSizes) {
        let process = step.record.process;
        match step.record.event {
            Event::Note { site, note: Note::ReadUnknown { kernel } } => {
                self.reads.push(unknown_read(playback.site(process, site), kernel));
            }
            Event::Note { site, note: Note::Bounded { operator } } => {
                self.bounded
                    .get_or_insert(unknown_read(playback.site(process, site), Some(operator)));
            }
            Event::Note { note: Note::ReadChoice { .. }, .. } => self.read_a_choice = true,
            Event::Note { note: Note::Read { query }, .. } => {
                self.read_the_size |= matches!(query, Query::TotalMemory | Query::FreeMemory);
            }
            Event::Gone { process } => {
                for (_, (size, _)) in live.extract_if(|(owner, _), _| *owner == process) {
                    self.sizes.entry(size).or_default().live -= 1;
                }
            }
            Event::Request { site, request, .. } => {
                self.request(process, &request, step.refusal.is_none(), live);
                if let Some(refusal) = step.refusal {
                    let (site, mut digest) = (playback.site(process, site), DefaultHasher::new());
                    // A file's name can differ between runs, as that of a memory file does.
                    let callers = site.stack.iter().map(|caller| (caller.offset, &caller.symbol));
                    (&site.call, Vec::from_iter(callers)).hash(&mut digest);
                    let key = (digest.finish(), request.size());
                    self.refusals.push(is_for_room(refusal.reason).then_some(key));
                }
            }
            _ => {}
        }
    }

    fn request(
        &mut self,
        process: ProcessId,
        request: &Request,
        granted: bool,
        live: &mut LiveSizes,
    ) {
        match *request {
            Request::DescribeKernel { ref kernel, .. } => {
                self.names.insert(kernel_key(&kernel.name), kernel.name.clone());
                if kernel.frame_source == tightfit_model::FrameSource::Ptx {
                    self.in_ptx.insert(kernel.name.clone());
                }
            }
            Request::Launch { .. } if granted => self.got_past = self.refusals.len(),
            Request::Allocate { id, size, .. }
            | Request::CreatePhysical { id, size, .. }
            | Request::PoolAllocate { id, size, .. }
            | Request::CreateBuffer { id, size, .. }
            | Request::AllocateShared { id, size, .. }
            | Request::Reserve { id, size, space: Space::Managed, .. } => {
                let (refusals_before, reads_before) = (self.refusals.len(), self.reads.len());
                let first = SizeCount { refusals_before, reads_before, ..SizeCount::default() };
                let asked = self.sizes.entry(size).or_insert(first);
                asked.total += 1;
                asked.most_live = asked.most_live.max(asked.live + 1);
                if granted {
                    (asked.live, asked.was_granted) = (asked.live + 1, true);
                    live.insert((process, id), (size, 1));
                    self.got_past = refusals_before;
                }
            }
            Request::Retain { id } => {
                live.entry((process, id)).and_modify(|(_, frees)| *frees += 1);
            }
            Request::Free { id } => match live.get_mut(&(process, id)) {
                Some(&mut (size, 1)) => {
                    live.remove(&(process, id));
                    self.sizes.entry(size).or_default().live -= 1;
                }
                Some((_, frees)) => *frees -= 1,
                None => {}
            },
            _ => {}
        }
    }

    /// The most allocations of one size that were live at once.
    pub fn most_pieces(&self) -> u64 {
        self.sizes.values().map(|asked| asked.most_live).max().unwrap_or(0)
    }

    pub fn launch_count(&self) -> u64 {
        self.launches.values().sum()
    }

    pub fn launches_as(&self, other: &Self) -> bool {
        self.launches == other.launches
    }

    pub fn was_refused(&self) -> bool {
        !self.refusals.is_empty()
    }

    pub fn ran_short(&self) -> bool {
        self.refusals.iter().any(Option::is_some)
    }

    /// Whether this run makes a request that the other run has no equal or larger request to match.
    ///
    /// Comparing peaks would miss a small extra request that comes after the peak. More requests of
    /// one size count only if there are more in all and more at once: the first alone is a longer
    /// loop, and the second alone is the threads' timing.
    pub fn asks_more_than(&self, other: &Self) -> bool {
        let sizes: BTreeSet<_> = self.sizes.keys().chain(other.sizes.keys()).collect();
        let (nothing, mut to_spare) = (SizeCount::default(), 0);
        for size in sizes.into_iter().rev() {
            let [own, other] = [self, other].map(|it| it.sizes.get(size).unwrap_or(&nothing));
            let wanted = match own.total > other.total {
                true => own.most_live,
                false => own.most_live.min(other.most_live),
            };
            match (to_spare + other.most_live).checked_sub(wanted) {
                Some(left) => to_spare = left,
                None => return true,
            }
        }
        self.stacks > other.stacks || self.was_refused() && !other.was_refused()
    }

    /// The last read of unknown bytes before the first request of a size that the other run lacks.
    /// There is none if the two runs differ only in how many of each size they take.
    pub fn read_before_a_new_size(&self, other: &Self) -> Option<&UnknownRead> {
        let new = self.sizes.iter().filter(|(size, _)| !other.sizes.contains_key(size));
        self.reads[..new.map(|(_, asked)| asked.reads_before).min()?].last()
    }

    /// The numbers of this run's probes. A refusal is a probe's if the run with ample memory was
    /// refused at the same call site and went on.
    pub fn probe_refusals(&self, ample: &Self) -> BTreeSet<u64> {
        let got_past = if ample.succeeded { ample.refusals.len() } else { ample.got_past };
        let (passed, fatal) = ample.refusals.split_at(got_past);
        let [places, fatal] =
            [passed, fatal].map(|it| BTreeSet::from_iter(it.iter().flatten().map(|it| it.0)));
        // A compiler may copy a call site, as when it unrolls a loop, so refusals also match by
        // size.
        let mut sizes = BTreeMap::<Bytes, u64>::new();
        for (_, size) in passed.iter().flatten() {
            *sizes.entry(*size).or_default() += 1;
        }
        let mut probe_refusals = BTreeSet::new();
        for (number, refusal) in (1..).zip(&self.refusals) {
            let Some((place, size)) = refusal.filter(|(place, _)| !fatal.contains(place)) else {
                continue;
            };
            let left = sizes.entry(size).or_default();
            if places.contains(&place) || *left > 0 && size > Bytes::ZERO {
                *left = left.saturating_sub(1);
                probe_refusals.insert(number);
            }
        }
        probe_refusals
    }

    /// Whether it failed with no work after its last refusal.
    pub fn died_of_a_refusal(&self) -> bool {
        !self.succeeded && self.got_past < self.refusals.len()
    }

    /// Whether the program read the card's size and then, before any refusal, asked for a size that
    /// it does not ask for with ample memory.
    pub fn chose_its_sizes(&self, ample: &Self) -> bool {
        let mut early = self.sizes.iter().filter(|(_, asked)| asked.refusals_before == 0);
        self.read_the_size && early.any(|(size, _)| !ample.sizes.contains_key(size))
    }

    /// A kernel that this run launched less often than the run with ample memory, with no other
    /// launch in its place. A kernel that it never launched is preferred.
    pub fn launches_left_out(&self, ample: &Self) -> Option<LeftOut> {
        let count = |work: &Self, key| work.launches.get(key).copied().unwrap_or(0);
        // A control that stopped early cannot show which of this run's launches are replacements.
        if ample.succeeded && self.launches.iter().any(|(key, &made)| made > count(ample, key)) {
            return None;
        }
        let fewer = ample.launches.iter().filter(|&(key, &of)| count(self, key) < of);
        let (key, &of) =
            fewer.min_by_key(|(key, _)| (count(self, key) > 0, !ample.names.contains_key(key)))?;
        Some(LeftOut::Launches {
            kernel: ample.names.get(key).cloned(),
            made: count(self, key),
            of,
        })
    }

    /// The largest size that this run was granted, and the other never was.
    pub fn largest_not_in(&self, other: &Self) -> Option<Bytes> {
        let has = |work: &Self, size| work.sizes.get(size).is_some_and(|asked| asked.was_granted);
        self.sizes.keys().rfind(|size| has(self, size) && !has(other, size)).copied()
    }

    pub fn asked_for(&self, size: Bytes) -> bool {
        self.sizes.contains_key(&size)
    }

    /// Whether it launched a kernel that the other never did.
    pub fn has_a_kernel_not_in(&self, other: &Self) -> bool {
        self.launches.keys().any(|key| !other.launches.contains_key(key))
    }
}
