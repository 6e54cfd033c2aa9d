//! One process's part in a run.

mod lock;
mod recorder;
mod stack_cache;

use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use tightfit_model::{Api, Bytes, DeviceIndex, Handle, Note, Process, Query, Request};

use self::lock::{LockGuard, ProcessLock};
use self::recorder::Recorder;
use crate::run::{Run, run};
use crate::sites::ApiCall;
use crate::{journal, sys};

/// The library's one `Attachment`. A forked child starts afresh: the driver's objects do not
/// survive `fork`, and another thread may have held the lock.
static ATTACHMENT: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

type Attachment<T> = OnceLock<Option<ProcessLock<SessionState<T>>>>;

/// A shim's way into the run. `T` is the shim's own record of the driver's objects.
pub struct Client<T> {
    api: Api,
    objects: PhantomData<fn() -> T>,
}

struct SessionState<T> {
    objects: T,
    model: Process,
    handles: u64,
    recorder: Recorder,
}

/// Holds the process's lock. Drop it before calling the driver, which may block or call back.
pub struct Session<T: 'static> {
    state: LockGuard<SessionState<T>>,
}

impl<T: Default + Send + 'static> Client<T> {
    /// # Safety
    /// A library has only one.
    pub const unsafe fn new(api: Api) -> Self {
        Self { api, objects: PhantomData }
    }

    /// Joins the run on first use. `None` when that fails: the shim then refuses to work.
    #[inline(always)]
    pub fn lock(&self) -> Option<Session<T>> {
        let state = self.attachment().get_or_init(|| self.attach()).as_ref()?;
        Some(Session { state: state.lock() })
    }

    /// Fires the scenario's triggers for a call that has just ended: neighbours arrive or leave,
    /// and services freeze. Call it once at the end of every hook that a scenario may name, with no
    /// session held.
    #[inline]
    pub fn after<'a>(&self, call: impl Into<ApiCall<'a>>) {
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
    fn attach(&self) -> Option<ProcessLock<SessionState<T>>> {
        let _errno = sys::KeepErrno::default();
        let run = run()?;
        let Some(recorder) = Recorder::start(run, self.api) else {
            run.ledger.mark_incomplete();
            return None;
        };
        Some(ProcessLock::new(SessionState {
            objects: T::default(),
            model: Process::new(run.rules.clone()),
            handles: 0,
            recorder,
        }))
    }
}

pub(crate) fn watch_forks() {
    extern "C" fn forget_parent() {
        ATTACHMENT.store(ptr::null_mut(), Release);
        journal::forget_in_child();
    }
    // SAFETY: the handler only stores to atomics, and a shim is never unloaded.
    unsafe { sys::pthread_atfork(None, None, Some(forget_parent)) };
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

    /// Applies the rules to a request and records it. The error is the code that the call must
    /// return.
    #[inline(always)]
    pub fn request<'a>(
        &mut self,
        call: impl Into<ApiCall<'a>>,
        request: Request,
    ) -> Result<(), i32> {
        let SessionState { model, recorder, .. } = &mut *self.state;
        recorder.request(model, call.into(), request)
    }

    /// As [`Self::request`], for something that a call needs on the way to its main request. A
    /// fault does not count this one, so that it counts the call only once.
    pub fn request_in_passing(&mut self, call: ApiCall, request: Request) -> Result<(), i32> {
        let SessionState { model, recorder, .. } = &mut *self.state;
        recorder.general_request(model, call, request, false)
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
        self.state.recorder.has_noted(&Note::Read { query })
    }

    /// Records a note, unless it has been recorded already.
    pub fn note<'a>(&mut self, call: impl Into<ApiCall<'a>>, note: Note) {
        self.state.recorder.note(call.into(), note);
    }

    /// What neighbours and the run's living processes hold on the device.
    pub fn used(&mut self, device: DeviceIndex) -> Bytes {
        self.state.recorder.ledger().used(device)
    }

    /// The system's id of each process that holds memory on the device, once for each API it uses.
    pub fn holders(&mut self, device: DeviceIndex) -> Vec<(u32, Bytes)> {
        self.state.recorder.ledger().holders(device)
    }

    /// What each of the scenario's neighbours holds on the device now, in the scenario's order.
    pub fn neighbours(&mut self, device: DeviceIndex) -> Vec<Bytes> {
        self.state.recorder.ledger().neighbours(device)
    }
}
