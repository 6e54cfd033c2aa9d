//! One process's part in a run.

mod familiar;
mod lock;

use std::fs::File;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{env, process, ptr, thread};

use tightfit_model::{
    Answer, Api, Bytes, DeviceIndex, Event, Handle, Note, Process, ProcessId, Query, Request,
    Trigger,
};
use tightfit_protocol::files;

use self::familiar::Familiar;
use self::lock::{Guard, Lock};
use crate::journal::{self, Journal};
use crate::ledger::Turn;
use crate::run::{Run, run};
use crate::sites::{Call, Sites};
use crate::sys;

/// A request that takes this much more of the device has its call stack recorded.
const BIG: Bytes = Bytes::mib(16);

/// The library's one `Attachment`. A forked child starts afresh: the driver's objects do not
/// survive `fork`, and another thread may have held the lock.
static ATTACHMENT: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

type Attachment<T> = OnceLock<Option<Lock<State<T>>>>;

/// A shim's way into the run. `T` is the shim's own record of the driver's objects.
pub struct Client<T> {
    api: Api,
    objects: PhantomData<fn() -> T>,
}

struct State<T> {
    objects: T,
    model: Process,
    handles: u64,
    recorder: Recorder,
}

struct Recorder {
    run: &'static Run,
    api: Api,
    slot: usize,
    service: Option<u32>,
    journal: Journal,
    sites: Sites,
    familiar: Familiar,
    noted: Vec<Note>,
    /// The reads of the device's memory since the last request. A later one is recorded again,
    /// because a program may give up on what it reads then.
    sizes_read: Vec<Note>,
}

/// The process's lock. Drop it before calling the driver, which may block or call back.
pub struct Session<T: 'static> {
    state: Guard<State<T>>,
}

impl<T: Default + Send + 'static> Client<T> {
    /// # Safety
    /// A library has only one.
    pub const unsafe fn new(api: Api) -> Self {
        Self { api, objects: PhantomData }
    }

    /// Joins the run on first use. `None` when that fails: the shim then refuses to work.
    #[inline]
    pub fn lock(&self) -> Option<Session<T>> {
        let state = self.attachment().get_or_init(|| self.attach()).as_ref()?;
        Some(Session { state: state.lock() })
    }

    /// Lets neighbours move and services freeze at a call that has just ended. Call it once at the
    /// end of every hook that a scenario may name, with no session held.
    #[inline]
    pub fn after<'a>(&self, call: impl Into<Call<'a>>) {
        if run().is_some_and(|run| run.has_triggers)
            && let Some(mut session) = self.lock()
        {
            session.state.recorder.fire_triggers(call.into());
        }
    }

    #[inline]
    fn attachment(&self) -> &'static Attachment<T> {
        let mut current = ATTACHMENT.load(Acquire);
        if current.is_null() {
            let fresh = Box::into_raw(Box::new(Attachment::<T>::new())).cast();
            current =
                ATTACHMENT.compare_exchange(current, fresh, AcqRel, Acquire).err().unwrap_or(fresh);
        }
        // SAFETY: only this library's one client stores the pointer, and it is never freed.
        unsafe { &*current.cast() }
    }

    #[cold]
    fn attach(&self) -> Option<Lock<State<T>>> {
        let _errno = sys::KeepErrno::default();
        static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);
        if !WATCHING_FORKS.swap(true, Relaxed) {
            // SAFETY: the handler only stores to atomics, and a shim is never unloaded.
            unsafe { sys::pthread_atfork(None, None, Some(forget_parent)) };
        }
        let run = run()?;
        let Some(recorder) = Recorder::start(run, self.api) else {
            run.ledger.mark_incomplete();
            return None;
        };
        Some(Lock::new(State {
            objects: T::default(),
            model: Process::new(run.rules.clone()),
            handles: 0,
            recorder,
        }))
    }
}

extern "C" fn forget_parent() {
    ATTACHMENT.store(ptr::null_mut(), Release);
    journal::forget_in_child();
}

impl<T> Session<T> {
    #[inline]
    pub fn objects(&mut self) -> &mut T {
        &mut self.state.objects
    }

    #[inline]
    pub fn model(&self) -> &Process {
        &self.state.model
    }

    #[inline]
    pub fn run(&self) -> &'static Run {
        self.state.recorder.run
    }

    #[inline]
    pub fn new_handle(&mut self) -> Handle {
        self.state.handles += 1;
        Handle(self.state.handles)
    }

    /// Puts a request to the rules and records it. The error is the code that the call must return.
    #[inline(always)]
    pub fn request<'a>(&mut self, call: impl Into<Call<'a>>, request: Request) -> Result<(), i32> {
        self.put(call.into(), request, true)
    }

    /// For what a call needs on the way to its own request, so that a fault counts the call once.
    pub fn request_in_passing(&mut self, call: Call, request: Request) -> Result<(), i32> {
        self.put(call, request, false)
    }

    /// Inlined, so that a request is built inside its event and never copied.
    #[inline(always)]
    fn put(&mut self, call: Call, request: Request, counts: bool) -> Result<(), i32> {
        let State { model, recorder, .. } = &mut *self.state;
        let mut event = Event::Request { site: 0, request, answer: Answer::Granted };
        recorder.request(model, call, &mut event, counts)
    }

    /// For a request that the rules never refuse, such as a free.
    #[inline(always)]
    pub fn tell(&mut self, call: &'static str, request: Request) {
        let _ = self.request(call, request);
    }

    /// Undoes a request that the rules granted and the driver did not.
    #[cold]
    pub fn withdraw(&mut self, call: &'static str, undo: Request) {
        self.note(call, Note::Withdrawn);
        self.tell(call, undo);
    }

    pub fn has_read(&self, query: Query) -> bool {
        self.state.recorder.noted.contains(&Note::Read { query })
    }

    /// Records a note, unless it has been recorded already.
    pub fn note<'a>(&mut self, call: impl Into<Call<'a>>, note: Note) {
        let recorder = &mut self.state.recorder;
        let noted = match note {
            Note::Read { query: Query::TotalMemory | Query::FreeMemory } => {
                &mut recorder.sizes_read
            }
            _ => &mut recorder.noted,
        };
        if noted.contains(&note) {
            return;
        }
        let refusal = matches!(note, Note::HostRefused { .. });
        if !refusal && !matches!(note, Note::RealUse { .. } | Note::Withdrawn) {
            noted.push(note.clone());
        }
        let mut turn = Turn::new(recorder.run, Some(recorder.slot), &mut recorder.journal);
        let site = recorder.sites.number(call.into(), refusal, &mut turn);
        turn.record(&Event::Note { site, note });
    }

    /// What neighbours and the run's living processes hold on the device.
    pub fn used(&mut self, device: DeviceIndex) -> Bytes {
        self.state.recorder.turn().used(device)
    }

    /// The system's id of each process that holds memory on the device, once for each API it uses.
    pub fn holders(&mut self, device: DeviceIndex) -> Vec<(u32, Bytes)> {
        self.state.recorder.turn().holders(device)
    }

    /// What each of the scenario's neighbours holds on the device now, in the scenario's order.
    pub fn neighbours(&mut self, device: DeviceIndex) -> Vec<Bytes> {
        self.state.recorder.turn().neighbours(device)
    }
}

impl Recorder {
    fn start(run: &'static Run, api: Api) -> Option<Self> {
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
            noted: Vec::new(),
            sizes_read: Vec::new(),
        })
    }

    /// Answers the event's request, fills in the rest of the event, and records it.
    fn request(
        &mut self,
        model: &mut Process,
        call: Call,
        event: &mut Event,
        counts: bool,
    ) -> Result<(), i32> {
        let Event::Request { site, request, answer } = event else { return Ok(()) };
        let run = self.run;
        self.sizes_read.clear();
        let watched = counts && run.watches_requests() && model.fallible(request).is_some();
        let struck = watched && self.fault_strikes(call);
        let mut turn = Turn::new(run, Some(self.slot), &mut self.journal);
        let (refusal, refused) = if struck {
            (model.inject(request, &mut turn), Answer::Injected)
        } else {
            (model.apply(request, &mut turn).err(), Answer::Refused)
        };
        // A sweep knows by their stacks which requests a fault counts.
        let with_stack = match run.setup.record_sites {
            true => watched,
            false => refusal.is_some() || turn.grew_by >= BIG,
        };
        let mut number = || self.sites.number(call, with_stack, &mut turn);
        *site = match with_stack && call.kernel.is_none() {
            true => self.familiar.site(call.name, number),
            false => number(),
        };
        if refusal.is_some() {
            *answer = refused;
        }
        turn.record(event);
        let Some(refusal) = refusal else {
            return Ok(());
        };
        run.ledger.shared().refused.store(true, Relaxed);
        Err(refusal.reason.code(self.api, &run.rules.devices[refusal.device.position()]).0)
    }

    fn fault_strikes(&self, call: Call) -> bool {
        let fault =
            self.run.setup.fault.as_ref().filter(|fault| fault.at.matches(call.name, call.kernel));
        fault.is_some_and(|fault| {
            fault.strikes(self.run.ledger.shared().fault_matches.fetch_add(1, Relaxed) + 1)
        })
    }

    fn fire_triggers(&mut self, call: Call) {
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

    fn turn(&mut self) -> Turn<'_> {
        Turn::new(self.run, Some(self.slot), &mut self.journal)
    }
}
