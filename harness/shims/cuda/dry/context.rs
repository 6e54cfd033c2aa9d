//! Contexts, and each thread's stack of them.

use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};

use tightfit_cuda_abi::{
    CONTEXT_IS_DESTROYED, Code, INVALID_CONTEXT, INVALID_VALUE, LIMIT_HEAP, LIMIT_PRINTF, Ordinal,
    Raw, Status,
};
use tightfit_model::DeviceRuntime;

use crate::arena::Arena;
use crate::heap::Heap;
use crate::{initialised, lock, new_handle, require, thread_order};

/// Indexed by `CUlimit`. The first three are from the recording of a real driver.
const DEFAULT_LIMITS: [usize; 7] = [1024, 8_650_752, 8 << 20, 2, 2048, 64, 0];

pub struct Context {
    pub ordinal: Ordinal,
    pub alive: AtomicBool,
    life: AtomicUsize,
    /// The error of a kernel that stopped. It stays until the context ends.
    fault: AtomicI32,
    /// Whether a call that waits has returned the fault. Until then, other calls still succeed.
    fault_is_known: AtomicBool,
    pub heap: Mutex<Option<Heap>>,
    pub flags: AtomicU32,
    /// A bit for each limit that a kernel has used, and that can no longer be set.
    pub fixed_limits: AtomicU32,
    limits: [AtomicUsize; DEFAULT_LIMITS.len()],
}

pub type ContextHandle = Option<&'static Context>;

pub static CONTEXTS: Arena<Context> = Arena::new();

thread_local! {
    // The top of the stack has no destructor, so it stays readable while a thread exits.
    pub static TOP: Cell<ContextHandle> = const { Cell::new(None) };
    static BELOW: RefCell<Vec<&'static Context>> = const { RefCell::new(Vec::new()) };
}

impl Context {
    pub fn new(ordinal: Ordinal) -> Result<&'static Self, Code> {
        let limits = DEFAULT_LIMITS.map(AtomicUsize::new);
        CONTEXTS.add(Self {
            ordinal,
            alive: false.into(),
            life: new_handle().into(),
            fault: 0.into(),
            fault_is_known: false.into(),
            heap: None.into(),
            flags: 0.into(),
            fixed_limits: 0.into(),
            limits,
        })
    }

    /// A number that differs between contexts, and changes when a context is reset.
    #[inline]
    pub fn life(&self) -> usize {
        self.life.load(Relaxed)
    }

    #[inline]
    pub fn has_run(&self, runtime: DeviceRuntime) {
        let limit = match runtime {
            DeviceRuntime::None => return,
            DeviceRuntime::Printf => LIMIT_PRINTF,
            DeviceRuntime::Malloc => LIMIT_HEAP,
        };
        self.fixed_limits.fetch_or(1 << limit, Relaxed);
    }

    pub fn fail(&self, code: Code) {
        let _ = self.fault.compare_exchange(0, code, Relaxed, Relaxed);
    }

    pub fn fault(&self) -> Code {
        self.fault.load(Relaxed)
    }

    #[inline]
    pub fn known_fault(&self) -> Status {
        require(!self.fault_is_known.load(Relaxed), self.fault())
    }

    /// Call it after waiting for the device: from now on, every call returns a kernel's fault.
    #[inline]
    pub fn report_fault(&self) -> Status {
        if self.fault() != 0 {
            self.fault_is_known.store(true, Relaxed);
        }
        self.known_fault()
    }

    /// Marks the context as destroyed, and readies it for a primary context's next life.
    pub fn reset(&self) {
        self.alive.store(false, Relaxed);
        for (limit, default) in self.limits.iter().zip(DEFAULT_LIMITS) {
            limit.store(default, Relaxed);
        }
        self.life.store(new_handle(), Relaxed);
        self.fault_is_known.store(false, Relaxed);
        self.fault.store(0, Relaxed);
        self.fixed_limits.store(0, Relaxed);
        *lock(&self.heap) = None;
    }

    pub fn limit(&self, which: u32) -> Result<&AtomicUsize, Code> {
        self.limits.get(which as usize).ok_or(INVALID_VALUE)
    }
}

#[inline]
pub fn current() -> Result<&'static Context, Code> {
    initialised()?;
    living(TOP.get())
}

#[inline]
pub fn living(context: ContextHandle) -> Result<&'static Context, Code> {
    let context = context.ok_or(INVALID_CONTEXT)?;
    require(context.alive.load(Relaxed), CONTEXT_IS_DESTROYED)?;
    Ok(context)
}

pub fn given(handle: Raw) -> Result<ContextHandle, Code> {
    (handle != 0).then(|| CONTEXTS.get(handle).ok_or(INVALID_CONTEXT)).transpose()
}

pub fn or_current(context: ContextHandle) -> Result<&'static Context, Code> {
    living(context.or(TOP.get()))
}

pub fn push(context: &'static Context) {
    thread_order::wait_for_turn();
    if let Some(top) = TOP.replace(Some(context)) {
        let _ = BELOW.try_with(|below| below.borrow_mut().push(top));
    }
}

pub fn pop() -> ContextHandle {
    TOP.replace(BELOW.try_with(|below| below.borrow_mut().pop()).ok().flatten())
}
