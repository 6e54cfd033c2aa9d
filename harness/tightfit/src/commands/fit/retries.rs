//! Tells a program that was refused and tried again from one that went on without the device.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Event, Handle, Reason, Request};

use crate::outcome::Outcome;
use crate::trace::Playback;

/// What a run that succeeded did on the device.
#[derive(Clone, Copy)]
pub struct Effort {
    launches: u64,
    /// Every refusal was followed by a grant of what it wanted.
    made_good: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Want {
    Memory(Bytes),
    /// For which the threads' stacks had no room.
    Launch(Handle),
}

/// One process's refusals that it has not got past.
#[derive(Default)]
struct Unmet {
    wants: HashSet<Want>,
    /// The size of its last request, if that was refused.
    last: Option<Bytes>,
}

impl Effort {
    pub fn of(trace: &Path, outcome: &Outcome) -> Result<Self> {
        let mut playback = Playback::open(trace)?;
        let (mut launches, mut refusals, mut only_sizes) = (0, 0, true);
        let mut processes: HashMap<_, Unmet> = HashMap::new();
        while let Some(step) = playback.step()? {
            let Event::Request { request, .. } = step.record.event else { continue };
            refusals += u64::from(step.refusal.is_some());
            let refusal = step.refusal.map(|refusal| refusal.reason);
            if refusal.is_some() && outcome.probes.contains(&refusals) {
                continue;
            }
            let want = match request {
                Request::Launch { kernel, .. } => Some(Want::Launch(kernel)),
                Request::Allocate { size, .. }
                | Request::CreatePhysical { size, .. }
                | Request::PoolAllocate { size, .. }
                | Request::UseBuffer { size, .. }
                | Request::AllocateShared { size, .. } => Some(Want::Memory(size)),
                // An OpenCL buffer takes no memory before it is used.
                Request::CreateBuffer { size, .. } if refusal.is_some() => Some(Want::Memory(size)),
                _ => None,
            };
            launches += u64::from(refusal.is_none() && matches!(want, Some(Want::Launch(_))));
            only_sizes &= refusal.is_none_or(|reason| {
                want.is_some() && matches!(reason, Reason::Memory(_) | Reason::LargestBuffer)
            });
            if let Some(want) = want {
                processes.entry(step.record.process).or_default().follow(want, refusal.is_some());
            }
        }
        let made_good = only_sizes && processes.values().all(|unmet| unmet.wants.is_empty());
        Ok(Self { launches, made_good })
    }

    /// `whole` is a run in which nothing was refused.
    pub fn did_the_work(self, whole: Option<Self>) -> bool {
        self.made_good && whole.is_none_or(|whole| self.launched_as_much_as(whole))
    }

    /// Fewer kernels mean that some work left the device.
    pub fn launched_as_much_as(self, whole: Self) -> bool {
        self.launches >= whole.launches
    }
}

impl Unmet {
    fn follow(&mut self, want: Want, refused: bool) {
        let size = match want {
            Want::Memory(size) => Some(size),
            Want::Launch(_) => None,
        };
        // Asking at once for less, down to half, is a retry. Much less is another buffer.
        if let Some((last, size)) = self.last.zip(size)
            && size < last
            && size >= Bytes(last.0 / 2).round_down(PAGE).max(PAGE)
        {
            self.wants.remove(&Want::Memory(last));
        }
        self.last = size.filter(|_| refused);
        if refused {
            self.wants.insert(want);
        } else {
            self.wants.remove(&want);
        }
    }
}
