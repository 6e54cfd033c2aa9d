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

use super::stack_cache::StackCache;
use crate::journal::JournalWriter;
use crate::ledger::LedgerGuard;
use crate::run::Run;
use crate::sites::{ApiCall, Sites};
use crate::threads::ThreadNumbers;

/// A request that takes this much more of the device has its call stack recorded.
const BIG: Bytes = Bytes::mib(16);

/// The calls that load a kernel without launching it.
const LOOK_UPS: [&str; 3] = ["cuKernelGetFunction", "cuModuleGetFunction", "cuFuncLoad"];

pub(super) struct Recorder {
    pub run: &'static Run,
    api: Api,
    slot: usize,
    service: Option<u32>,
    journal: JournalWriter,
    sites: Sites,
    stack_cache: StackCache,
    threads: ThreadNumbers,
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
        let mut journal = JournalWriter::create(process, run.folder.join(files::journal(process)))?;
        run.ledger.shared().journals.fetch_add(1, Relaxed);
        let service = env::var(files::SERVICE_VARIABLE).ok().and_then(|text| text.parse().ok());
        let executable = env::current_exe().unwrap_or_default();
        let program = executable.file_name().unwrap_or_default().display().to_string();
        let mut ledger = LedgerGuard::new(run, None, &mut journal);
        let slot = ledger.join(process, pid)?;
        ledger.record(&Event::Start { api, program, pid, service });
        drop(ledger);
        Some(Self {
            run,
            api,
            slot,
            service,
            journal,
            sites: Sites::default(),
            stack_cache: StackCache::default(),
            threads: ThreadNumbers::default(),
            small_stacks_left: run.setup.small_stacks,
            noted: Vec::new(),
            sizes_read: Vec::new(),
        })
    }

    /// The three most frequent requests each get their own copy of `frequent_request`, which the
    /// compiler specialises. That keeps a small allocation within the published cost.
    #[inline(always)]
    pub fn request(
        &mut self,
        model: &mut Process,
        call: ApiCall,
        request: Request,
    ) -> Result<(), i32> {
        match request {
            _ if call.kernel.is_some() => self.general_request(model, call, request, true),
            Request::Allocate { context, id, size, kind } => {
                self.frequent_request(model, call.name, move || Request::Allocate {
                    context,
                    id,
                    size,
                    kind,
                })
            }
            Request::PoolAllocate { pool, id, size } => {
                self.frequent_request(model, call.name, move || Request::PoolAllocate {
                    pool,
                    id,
                    size,
                })
            }
            Request::Free { id } => {
                self.frequent_request(model, call.name, move || Request::Free { id })
            }
            other => self.general_request(model, call, other, true),
        }
    }

    /// These requests own no heap memory, so `ManuallyDrop` saves the time of checking for any.
    #[inline(never)]
    fn frequent_request(
        &mut self,
        model: &mut Process,
        name: &'static str,
        request: impl Fn() -> Request,
    ) -> Result<(), i32> {
        let call = ApiCall::from(name);
        if self.run.watches_requests() || !self.sizes_read.is_empty() || self.small_stacks_left > 0
        {
            return self.general_request(model, call, request(), true);
        }
        let mut ledger = LedgerGuard::new(self.run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut ledger);
        let refusal = model.apply(&ManuallyDrop::new(request()), &mut ledger).err();
        let with_stack = refusal.is_some() || ledger.grew_by >= BIG;
        let site = site_of(call, with_stack, &mut self.sites, &mut self.stack_cache, &mut ledger);
        let answer = if refusal.is_some() { Answer::Refused } else { Answer::Granted };
        ledger.record_inline(&ManuallyDrop::new(Event::Request {
            site,
            request: request(),
            answer,
        }));
        refusal.map_or(Ok(()), |refusal| Err(refuse(self.run, self.api, &refusal)))
    }

    #[inline(never)]
    pub fn general_request(
        &mut self,
        model: &mut Process,
        call: ApiCall,
        request: Request,
        counts: bool,
    ) -> Result<(), i32> {
        let run = self.run;
        self.sizes_read.clear();
        let watched = counts && run.watches_requests() && model.fallible(&request).is_some();
        let struck = watched && self.fault_strikes(call);
        let mut ledger = LedgerGuard::new(run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut ledger);
        let (refusal, refused) = if struck {
            (model.inject(&request, &mut ledger), Answer::Injected)
        } else {
            (model.apply(&request, &mut ledger).err(), Answer::Refused)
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
            false => refusal.is_some() || ledger.grew_by >= BIG,
        };
        let site = site_of(call, with_stack, &mut self.sites, &mut self.stack_cache, &mut ledger);
        let answer = match refusal.as_ref().map(|refusal| refusal.reason) {
            Some(Reason::NoCode(_) | Reason::NewerPtx { .. }) if LOOK_UPS.contains(&call.name) => {
                Answer::NoCodeToLookUp
            }
            Some(_) => refused,
            None => Answer::Granted,
        };
        ledger.record(&Event::Request { site, request, answer });
        refusal.map_or(Ok(()), |refusal| Err(refuse(run, self.api, &refusal)))
    }

    pub fn has_noted(&self, note: &Note) -> bool {
        self.noted.contains(note)
    }

    pub fn note(&mut self, call: ApiCall, note: Note) {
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
        let mut ledger = LedgerGuard::new(self.run, Some(self.slot), &mut self.journal);
        self.threads.announce(&mut ledger);
        let site = self.sites.number(call, refusal || is_unknown, &mut ledger);
        ledger.record(&Event::Note { site, note });
    }

    fn fault_strikes(&self, call: ApiCall) -> bool {
        let fault =
            self.run.setup.fault.as_ref().filter(|fault| fault.at.matches(call.name, call.kernel));
        fault.is_some_and(|fault| {
            fault.strikes(self.run.ledger.shared().fault_matches.fetch_add(1, Relaxed) + 1)
        })
    }

    pub fn fire_triggers(&mut self, call: ApiCall) {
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
                    let mut ledger = self.ledger();
                    ledger.move_neighbour(position, present);
                    ledger.record(&Event::Neighbour { position: position as u32, present });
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

    pub fn ledger(&mut self) -> LedgerGuard<'_> {
        LedgerGuard::new(self.run, Some(self.slot), &mut self.journal)
    }
}

#[inline(always)]
fn site_of(
    call: ApiCall,
    with_stack: bool,
    sites: &mut Sites,
    stack_cache: &mut StackCache,
    ledger: &mut LedgerGuard,
) -> u32 {
    match with_stack && call.kernel.is_none() {
        true => stack_cache.site(call.name, move || sites.number(call, true, ledger)),
        false => sites.number(call, with_stack, ledger),
    }
}

/// Marks the run as refused, and returns the code that the call must return.
#[cold]
fn refuse(run: &Run, api: Api, refusal: &Refusal) -> i32 {
    run.ledger.shared().mark_refusal();
    refusal.reason.code(api, &run.rules.devices[refusal.device.position()]).0
}
