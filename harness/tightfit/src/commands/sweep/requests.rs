//! The allocations and launches of one run that a fault could refuse.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::Result;
use tightfit_model::{Answer, Caller, Event};

use crate::target::Fault;
use crate::trace::{Playback, ProcessStatus};

/// One place in a program that asks for memory or launches a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub program: String,
    pub call: String,
    pub kernel: Option<String>,
    pub stack: Vec<Caller>,
}

#[derive(Default)]
pub struct Requests {
    /// In the order of their first use.
    pub sites: Vec<CallSite>,
    /// Each request's position in `sites`, and its answer.
    pub made: Vec<(usize, Answer)>,
    /// How the command, the services and the processes that used the device ended.
    pub statuses: Vec<ProcessStatus>,
    pub service_failed: bool,
    /// The processes that used the device and never called `exit`, out of any supervisor's sight.
    pub vanished: usize,
}

impl Requests {
    /// The trace must have been recorded with `record_sites`.
    pub fn read(trace: &Path) -> Result<Self> {
        let mut playback = Playback::open(trace)?;
        let mut requests = Self::default();
        let (mut by_number, mut by_place) = (HashMap::new(), HashMap::new());
        while let Some(step) = playback.step()? {
            let (process, Event::Request { site, request, answer }) =
                (step.record.process, step.record.event)
            else {
                continue;
            };
            if playback
                .machine
                .process(process)
                .and_then(|model| model.fallible(&request))
                .is_none()
            {
                continue;
            }
            // What a call takes on the way to its own request has no stack, and no fault counts it.
            if playback.site(process, site).stack.is_empty() && answer != Answer::Injected {
                continue;
            }
            let position = *by_number.entry((process, site)).or_insert_with(|| {
                let site = playback.site(process, site).clone();
                let program = playback.members[&process].program.clone();
                let site =
                    CallSite { program, call: site.call, kernel: site.kernel, stack: site.stack };
                *by_place.entry(site.clone()).or_insert_with(|| {
                    requests.sites.push(site);
                    requests.sites.len() - 1
                })
            });
            requests.made.push((position, answer));
        }
        if let Some(ending) = playback.ending() {
            requests.statuses.extend(ending.command.iter().chain(&ending.services));
            requests.service_failed = ending.services.iter().any(|status| status.is_failure());
        }
        for &process in playback.members.keys() {
            match playback.status(process) {
                Some(status) => requests.statuses.push(status),
                None => requests.vanished += 1,
            }
        }
        Ok(requests)
    }

    /// A fault for each request, or for the first at each site, with its number in the whole run.
    ///
    /// It counts by call and kernel, so that it survives changes elsewhere in the program.
    pub fn faults(&self, every: bool) -> Vec<(NonZeroU64, Fault)> {
        let (mut counts, mut sites_seen) = (HashMap::new(), 0);
        let mut faults = Vec::new();
        for (ordinal, &(position, _)) in (1..).filter_map(NonZeroU64::new).zip(&self.made) {
            let CallSite { call, kernel, .. } = &self.sites[position];
            // A fault that names no kernel matches the call with any.
            *counts.entry((call, &None)).or_insert(0) += 1;
            *counts.entry((call, kernel)).or_insert(0) += u64::from(kernel.is_some());
            if every || position == sites_seen {
                let nth = NonZeroU64::new(counts[&(call, kernel)]);
                let (call, kernel) = (Some(call.clone()), kernel.clone());
                faults.push((ordinal, Fault { call, kernel, nth, from_then_on: false }));
            }
            sites_seen = sites_seen.max(position + 1);
        }
        faults
    }

    /// The position in `made` of the first request that the fault refused.
    pub fn struck(&self) -> Option<usize> {
        self.made.iter().position(|&(_, answer)| answer == Answer::Injected)
    }

    /// How often this call, with this kernel, went through.
    pub fn granted(&self, like: &CallSite) -> usize {
        let is_alike = |site: &CallSite| (&site.call, &site.kernel) == (&like.call, &like.kernel);
        let granted = self.made.iter().filter(|&&(_, answer)| answer == Answer::Granted);
        granted.filter(|&&(position, _)| is_alike(&self.sites[position])).count()
    }
}
