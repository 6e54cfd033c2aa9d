//! Putting a trace's requests to the model, one at a time. Outcomes and reports all read this way.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tightfit_model::module_code::Version;
use tightfit_model::{Api, Event, Machine, ProcessId, Record, Refusal, Request, Site};

use super::stream::Reader;
use super::{Ending, Header, ProcessStatus};
use crate::target::{Neighbour, Target};

/// One process's use of one API.
pub struct Member {
    pub api: Api,
    pub program: String,
    pub pid: u32,
    pub service: Option<u32>,
    exit: Option<i32>,
    sites: Vec<Arc<Site>>,
}

pub struct Step {
    /// If it is a request, its sizes have been worked out for the device that the trace is played
    /// on.
    pub record: Record,
    /// The request loads code that the device cannot run, and is charged as in the recording.
    pub stood_in: bool,
    /// The model's answer now, which on another device may not be the recorded one.
    pub refusal: Option<Box<Refusal>>,
}

pub struct Playback {
    reader: Reader,
    pub header: Header,
    /// The recording's own, or the one that it is replayed on.
    pub target: Target,
    pub machine: Machine,
    pub members: BTreeMap<ProcessId, Member>,
}

impl Playback {
    /// As it was recorded.
    pub fn open(path: &Path) -> Result<Self> {
        let (reader, header) = Reader::open(path)?;
        let target = header.target.for_model();
        let machine = Machine::new(if header.uncapped { target.unlimited() } else { target });
        Ok(Self {
            reader,
            target: header.target.clone(),
            header,
            machine,
            members: BTreeMap::new(),
        })
    }

    /// Under the model's limits, on another machine or with `None` on the recording's own.
    pub fn open_on(path: &Path, on: Option<&Target>) -> Result<Self> {
        let recorded = Self::open(path)?;
        let target = on.unwrap_or(&recorded.target).clone();
        target.check()?;
        Ok(Self { machine: Machine::new(target.for_model()), target, ..recorded })
    }

    pub fn step(&mut self) -> Result<Option<Step>> {
        let Some(mut record) = self.reader.next()? else {
            return Ok(None);
        };
        if let Event::Neighbour { position, .. } = &mut record.event {
            *position =
                self.same_neighbour(*position as usize).map_or(u32::MAX, |found| found as u32);
        }
        let member = self.members.get_mut(&record.process);
        match (&record.event, member) {
            (&Event::Start { api, ref program, pid, service }, _) => {
                let member = Member {
                    api,
                    program: program.clone(),
                    pid,
                    service,
                    exit: None,
                    sites: Vec::new(),
                };
                self.members.insert(record.process, member);
            }
            (Event::Site { site }, Some(member)) => member.sites.push(Arc::new(site.clone())),
            (&Event::Exit { status }, Some(member)) => member.exit = Some(status),
            (Event::Request { site, .. } | Event::Note { site, .. }, member) => {
                member
                    .filter(|member| (*site as usize) < member.sites.len())
                    .with_context(|| self.reader.damaged())?;
            }
            (Event::Gone { process }, _) => {
                self.members.entry(*process).and_modify(|member| member.sites = Vec::new());
            }
            _ => {}
        }
        let refusal = self.machine.apply(&record).err();
        let mut stood_in = false;
        if let (Event::Request { request, .. }, Some(model)) =
            (&mut record.event, self.machine.process(record.process))
        {
            if let (Request::LoadCode { versions, .. }, Some(device)) =
                (&*request, model.device_of(request))
            {
                let target = self.target.devices[device.position()].device.compute_capability;
                stood_in = Version::choose(versions, target).is_some_and(|it| !it.runs_on(target));
            }
            *request = model.settled(request.clone());
        }
        Ok(Some(Step { record, refusal, stood_in }))
    }

    /// Finds a recorded neighbour on the machine that the trace is played on, by when it arrives
    /// and leaves.
    fn same_neighbour(&self, recorded: usize) -> Option<usize> {
        let before = &self.header.target.neighbours;
        let moved = before.get(recorded)?;
        let alike =
            |other: &Neighbour| (&other.arrives, &other.leaves) == (&moved.arrives, &moved.leaves);
        let earlier = before[..recorded].iter().filter(|other| alike(other)).count();
        let now = self.target.neighbours.iter().enumerate().filter(|(_, other)| alike(other));
        now.map(|(position, _)| position).nth(earlier)
    }

    /// The site of the request or note that was just stepped over.
    pub fn site(&self, process: ProcessId, site: u32) -> &Site {
        &self.members[&process].sites[site as usize]
    }

    /// As [`Self::site`], to keep after its process has gone.
    pub fn shared_site(&self, process: ProcessId, site: u32) -> Arc<Site> {
        self.members[&process].sites[site as usize].clone()
    }

    /// After the last step; `None` for a trace that is cut short.
    pub fn ending(&self) -> Option<&Ending> {
        self.reader.ending.as_ref()
    }

    /// How a process ended. `None` when it neither called `exit` nor was a supervisor's own child.
    pub fn status(&self, process: ProcessId) -> Option<ProcessStatus> {
        let member = self.members.get(&process)?;
        let seen = self.ending().and_then(|ending| ending.processes.get(&member.pid).copied());
        seen.or(member.exit.map(ProcessStatus::Exited))
    }
}
