//! Applies the rules to a process's requests, and writes its requests and notes to its journal.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, process, thread};

use tightfit_model::{
    Answer, Api, Bytes, Event, Note, Process, ProcessId, Query, Reason, Refusal, Request, Trigger,
};
use tightfit_protocol::files;

use super::familiar::Familiar;
use crate::journal::Journal;
use crate::ledger::Turn;
use crate::run::Run;
use crate::sites::{Call, Sites};
use crate::threads::Threads;

/// A request that takes this much more of the device has its call stack recorded.
const BIG: Bytes = Bytes::mib(16);

/// The calls that load a kernel without launching it.
const LOOK_UPS: [&str; 3] = ["cuKernelGetFunction", "cuModuleGetFunction", "cuFuncLoad"];

pub(super) struct Recorder {
    pub run: &'static Run,
    api: Api,
    slot: usize,
    service: Option<u32>,
    journal: Journal,
    sites: Sites,
    familiar: Familiar,
    threads: Threads,
    small_stacks_left: u32,
    noted: Vec<Note>,
    /// The reads of the device's memory since the last request. A later one is recorded again,
    /// because a program may give up on what it reads then.
    sizes_read: Vec<Note>,
}

impl Recorder {
    pub fn start(run: &'static Run, api: Api) -> Option<Self> {
        let (process, pid) =
            (ProcessId(run.ledger.shared().processes.fetch_add(1, Relaxed)), process::id());
        let mut journal = Journal::create(process, run.folder.join(files::journal(process)))?;
        run.ledger.shared().journals.fetch_add(1, Relaxed);
        let service = env::var(files::SERVICE_VARIABLE).ok().and_then(|text| text.parse().ok());
        let executable = env::current_exe().unwrap_or_default();
        let program = executable.file_name().unwrap_or_default().display().to_string();
        let mut turn = Turn::new(run, None, &mut journal);
        let slot = turn.join(process, pid)?;
        turn.record(&Event::Start { api, program, pid, service });
        drop(turn);
        Some(Self {
            run,
            api,
            slot,
            service,
            journal,
            sites: Sites::default(),
            familiar: Familiar::default(),
            threads: Threads::default(),
            small_stacks_left: run.setup.small_stacks,
            noted: Vec::new(),
            sizes_read: Vec::new(),
        })
    }

    /// The three most frequent requests each get their own copy of `common_request`, which the
    /// compiler specialises. That keeps a small allocation within the published cost.
    #[inline(always)]
    pub fn request(
        &mut self,
        model: &mut Process,
        call: Call,
        request: Request,
    ) -> Result<(), i32> {
        match request {
            _ if call.kernel.is_some() => self.any_request(model, call, request, true),
            Request::Allocate { context, id, size, kind } => {
                self.common_request(model, call.name, move || Request::Allocate {
                    context,
                    id,
                    size,
                    kind,
                })
            }
            Request::PoolAllocate { pool, id, size } => {
                self.common_request(model, call.name, move || Request::PoolAllocate {
                    pool,
                    id,
                    size,
                })
            }
            Request::Free { id } => {
                self.common_request(model, call.name, move || Request::Free { id })
            }
            other => self.any_request(model, call, other, true),
        }
    }

    /// These requests own no heap memory, so `ManuallyDrop` saves the time of checking for any.
    #[inline(never)]
    fn common_request(
        &mut self,
        model: &mut Process,
        name: &'static str,
        request: impl Fn() -> Request,
    ) -> Result<(), i32> {
        let call = Call::from(name);
        if self.run.watches_requests() || !self.sizes_read.is_empty() || self.small_stacks_left > 0
        {
            return self.any_request(model, call, request(), true);
        }
        let mut turn = Turn::new(self.run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut turn);
        let refusal = model.apply(&ManuallyDrop::new(request()), &mut turn).err();
        let with_stack = refusal.is_some() || turn.grew_by >= BIG;
        let site = site_of(call, with_stack, &mut self.sites, &mut self.familiar, &mut turn);
        let answer = if refusal.is_some() { Answer::Refused } else { Answer::Granted };
        turn.record_inline(&ManuallyDrop::new(Event::Request { site, request: request(), answer }));
        refusal.map_or(Ok(()), |refusal| Err(refuse(self.run, self.api, &refusal)))
    }

    #[inline(never)]
    pub fn any_request(
        &mut self,
        model: &mut Process,
        call: Call,
        request: Request,
        counts: bool,
    ) -> Result<(), i32> {
        let run = self.run;
        self.sizes_read.clear();
        let watched = counts && run.watches_requests() && model.fallible(&request).is_some();
        let struck = watched && self.fault_strikes(call);
        let mut turn = Turn::new(run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut turn);
        let (refusal, refused) = if struck {
            (model.inject(&request, &mut turn), Answer::Injected)
        } else {
            (model.apply(&request, &mut turn).err(), Answer::Refused)
        };
        // A sweep takes the requests that have stacks to be those that a fault counts.
        let with_stack = match run.setup.record_sites {
            true => watched,
            // An allocator builds a large buffer from many small physical pages, so none looks big.
            false if matches!(request, Request::CreatePhysical { .. }) => true,
            false
                if self.small_stacks_left > 0
                    && (request.allocation().is_some()
                        || matches!(request, Request::LoadCode { .. })) =>
            {
                self.small_stacks_left -= 1;
                true
            }
            false => refusal.is_some() || turn.grew_by >= BIG,
        };
        let site = site_of(call, with_stack, &mut self.sites, &mut self.familiar, &mut turn);
        let answer = match refusal.as_ref().map(|refusal| refusal.reason) {
            Some(Reason::NoCode(_) | Reason::NewerPtx { .. }) if LOOK_UPS.contains(&call.name) => {
                Answer::NoCodeToLookUp
            }
            Some(_) => refused,
            None => Answer::Granted,
        };
        turn.record(&Event::Request { site, request, answer });
        refusal.map_or(Ok(()), |refusal| Err(refuse(run, self.api, &refusal)))
    }

    pub fn has_noted(&self, note: &Note) -> bool {
        self.noted.contains(note)
    }

    pub fn note(&mut self, call: Call, note: Note) {
        let noted = match note {
            Note::Read { query: Query::TotalMemory | Query::FreeMemory } => {
                self.run.ledger.shared().read_the_size.store(true, Relaxed);
                &mut self.sizes_read
            }
            _ => &mut self.noted,
        };
        if noted.contains(&note) {
            return;
        }
        let refusal = matches!(note, Note::HostRefused { .. });
        if !refusal
            && !matches!(note, Note::RealUse { .. } | Note::Withdrawn | Note::EarlyLaunch { .. })
        {
            noted.push(note.clone());
        }
        let is_unknown = matches!(note, Note::ReadUnknown { .. });
        if is_unknown {
            crate::network::close(self.run);
        }
        let mut turn = Turn::new(self.run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut turn);
        let site = self.sites.number(call, refusal || is_unknown, &mut turn);
        turn.record(&Event::Note { site, note });
    }

    fn fault_strikes(&self, call: Call) -> bool {
        let fault =
            self.run.setup.fault.as_ref().filter(|fault| fault.at.matches(call.name, call.kernel));
        fault.is_some_and(|fault| {
            fault.strikes(self.run.ledger.shared().fault_matches.fetch_add(1, Relaxed) + 1)
        })
    }

    pub fn fire_triggers(&mut self, call: Call) {
        let (setup, shared) = (&self.run.setup, self.run.ledger.shared());
        let fires = |trigger: &Option<Trigger>, count: &AtomicU64| {
            let matching =
                trigger.as_ref().filter(|trigger| trigger.matches(call.name, call.kernel));
            matching.is_some_and(|trigger| count.fetch_add(1, Relaxed) + 1 == trigger.nth)
        };
        for (position, (neighbour, counts)) in
            setup.target.neighbours.iter().zip(&shared.neighbour_matches).enumerate()
        {
            for (trigger, count, present) in
                [(&neighbour.arrives, &counts[0], true), (&neighbour.leaves, &counts[1], false)]
            {
                if fires(trigger, count) {
                    let mut turn = self.turn();
                    turn.move_neighbour(position, present);
                    turn.record(&Event::Neighbour { position: position as u32, present });
                }
            }
        }
        if let Some(service) = self.service
            && let Some((trigger, count)) =
                setup.pauses.iter().zip(&shared.pause_matches).nth(service as usize)
            && fires(trigger, count)
            && File::create(self.run.folder.join(files::paused(service))).is_ok()
        {
            // The session stays locked, so the other threads stop at their next call.
            loop {
                thread::park();
            }
        }
    }

    pub fn turn(&mut self) -> Turn<'_> {
        Turn::new(self.run, Some(self.slot), &mut self.journal)
    }
}

#[inline(always)]
fn site_of(
    call: Call,
    with_stack: bool,
    sites: &mut Sites,
    familiar: &mut Familiar,
    turn: &mut Turn,
) -> u32 {
    match with_stack && call.kernel.is_none() {
        true => familiar.site(call.name, move || sites.number(call, true, turn)),
        false => sites.number(call, with_stack, turn),
    }
}

/// Marks the run as refused, and returns the code that the call must return.
#[cold]
fn refuse(run: &Run, api: Api, refusal: &Refusal) -> i32 {
    run.ledger.shared().mark_refusal();
    refusal.reason.code(api, &run.rules.devices[refusal.device.position()]).0
}
