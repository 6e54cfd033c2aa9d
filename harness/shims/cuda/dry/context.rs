//! Contexts, and each thread's stack of them.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};

use tightfit_cuda_abi::{
    CONTEXT_IS_DESTROYED, Code, INVALID_CONTEXT, INVALID_VALUE, LARGEST_FRAME, LIMIT_HEAP,
    LIMIT_PRINTF, LIMIT_STACK, Ordinal, Ptr, Raw, Status,
};
use tightfit_model::{DeviceRuntime, MAX_DEVICES};

use crate::arena::Arena;
use crate::device::device;
use crate::heap::Heap;
use crate::space::Use;
use crate::{capture, initialised, lock, new_handle, queue, reach, require, space, turns};

/// By `CUlimit`. The first three are as recorded.
const DEFAULT_LIMITS: [usize; 7] = [1024, 8_650_752, 8 << 20, 2, 2048, 64, 0];

pub struct Context {
    pub ordinal: Ordinal,
    alive: AtomicBool,
    life: AtomicUsize,
    /// The error of a kernel that stopped. It stays until the context ends.
    fault: AtomicI32,
    /// Whether a call that waits has returned it. Until then, the calls that do not wait succeed.
    fault_is_known: AtomicBool,
    heap: Mutex<Option<Heap>>,
    flags: AtomicU32,
    /// A bit for each limit that a kernel has used, and that can no longer be set.
    fixed_limits: AtomicU32,
    limits: [AtomicUsize; DEFAULT_LIMITS.len()],
}

pub type Handle = Option<&'static Context>;

/// Each device's primary context, and how often it is retained.
static PRIMARIES: Mutex<[(Handle, u32); MAX_DEVICES]> = Mutex::new([(None, 0); MAX_DEVICES]);

static EVERY: Arena<Context> = Arena::new();

thread_local! {
    // Apart from the rest, since it must stay readable in a thread's destructors.
    static TOP: Cell<Handle> = const { Cell::new(None) };
    static BELOW: RefCell<Vec<&'static Context>> = const { RefCell::new(Vec::new()) };
}

impl Context {
    fn new(ordinal: Ordinal) -> Result<&'static Self, Code> {
        let limits = DEFAULT_LIMITS.map(AtomicUsize::new);
        EVERY.add(Self {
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

    /// Tells this context from every other, and from itself before a reset.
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

    /// The end of every call that waits for the device: after these jobs, it gives any fault.
    #[inline]
    pub fn wait_for(&self, jobs: &[Raw], call: &'static str) -> Status {
        queue::wait_for(jobs);
        reach::host_waited(call);
        if self.fault() != 0 {
            self.fault_is_known.store(true, Relaxed);
        }
        self.known_fault()
    }

    #[inline]
    pub fn synchronize(&self, call: &'static str) -> Status {
        self.wait_for(&queue::left_in(|lane| ptr::eq(lane.context, self)), call)
    }

    /// The heap is made when a kernel first uses it, with the size that its limit has then.
    pub fn with_heap<T>(&'static self, act: impl FnOnce(&mut Heap) -> T) -> Option<T> {
        let mut heap = lock(&self.heap);
        if heap.is_none() {
            let size = self.limits[LIMIT_HEAP as usize].load(Relaxed);
            *heap = Some(Heap::new(space::take(size, Use::Heap, Some(self)).ok()?, size));
        }
        heap.as_mut().map(act)
    }

    fn end(&'static self) {
        self.alive.store(false, Relaxed);
        self.limits.iter().zip(DEFAULT_LIMITS).for_each(|(limit, to)| limit.store(to, Relaxed));
        self.life.store(new_handle(), Relaxed);
        self.fault_is_known.store(false, Relaxed);
        self.fault.store(0, Relaxed);
        self.fixed_limits.store(0, Relaxed);
        *lock(&self.heap) = None;
        capture::end_all_of(self);
        space::free_all_of(self);
        crate::peer::forget(self);
    }

    fn limit(&self, which: u32) -> Result<&AtomicUsize, Code> {
        self.limits.get(which as usize).ok_or(INVALID_VALUE)
    }
}

#[inline]
pub fn current() -> Result<&'static Context, Code> {
    initialised()?;
    living(TOP.get())
}

#[inline]
fn living(context: Handle) -> Result<&'static Context, Code> {
    let context = context.ok_or(INVALID_CONTEXT)?;
    require(context.alive.load(Relaxed), CONTEXT_IS_DESTROYED)?;
    Ok(context)
}

pub fn given(handle: Raw) -> Result<Handle, Code> {
    (handle != 0).then(|| EVERY.get(handle).ok_or(INVALID_CONTEXT)).transpose()
}

fn or_current(context: Handle) -> Result<&'static Context, Code> {
    living(context.or(TOP.get()))
}

fn synchronize(context: &Context) -> Status {
    capture::allows_waiting_for(context)?;
    context.synchronize("cuCtxSynchronize")
}

fn push(context: &'static Context) {
    turns::await_own();
    if let Some(top) = TOP.replace(Some(context)) {
        let _ = BELOW.try_with(|below| below.borrow_mut().push(top));
    }
}

fn pop() -> Handle {
    TOP.replace(BELOW.try_with(|below| below.borrow_mut().pop()).ok().flatten())
}

fn create(out: Ptr<Handle>, flags: u32, ordinal: Ordinal) -> Status {
    device(ordinal)?;
    let context = Context::new(ordinal)?;
    out.set(Some(context))?;
    context.flags.store(flags, Relaxed);
    context.alive.store(true, Relaxed);
    push(context);
    Ok(())
}

fn primary(ordinal: Ordinal, change: impl FnOnce(&'static Context, &mut u32) -> Status) -> Status {
    device(ordinal)?;
    let (context, retained) = &mut lock(&PRIMARIES)[ordinal as usize];
    let made = context.map_or_else(|| Context::new(ordinal), Ok)?;
    change(context.insert(made), retained)
}

exports! {
    after initialised;

    cuCtxCreate | cuCtxCreate_v2(out: Ptr<Handle>, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxCreate_v3(out: Ptr<Handle>, _: Raw, _: i32, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxCreate_v4(out: Ptr<Handle>, _: Raw, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxDestroy | cuCtxDestroy_v2 | cuCtxDetach(context: Raw) {
        let context = living(Some(given(context)?.ok_or(INVALID_VALUE)?))?;
        let is_it = |other: Handle| other.is_some_and(|other| ptr::eq(other, context));
        require(!is_it(lock(&PRIMARIES)[context.ordinal as usize].0), INVALID_CONTEXT)?;
        context.end();
        if is_it(TOP.get()) {
            pop();
        }
        Ok(())
    }

    cuDevicePrimaryCtxRetain(out: Ptr<Handle>, ordinal: Ordinal) {
        primary(ordinal, |context, retained| {
            out.set(Some(context))?;
            *retained += 1;
            context.alive.store(true, Relaxed);
            Ok(())
        })
    }

    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(ordinal: Ordinal) {
        primary(ordinal, |context, retained| {
            *retained = retained.checked_sub(1).ok_or(INVALID_CONTEXT)?;
            if *retained == 0 {
                context.end();
            }
            Ok(())
        })
    }

    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(ordinal: Ordinal) {
        primary(ordinal, |context, _| {
            context.end();
            Ok(())
        })
    }

    cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(ordinal: Ordinal, flags: u32) {
        primary(ordinal, |context, _| {
            context.flags.store(flags, Relaxed);
            Ok(())
        })
    }

    cuDevicePrimaryCtxGetState(ordinal: Ordinal, flags: Ptr<u32>, active: Ptr<i32>) {
        primary(ordinal, |context, _| {
            flags.set(context.flags.load(Relaxed))?;
            active.set(context.alive.load(Relaxed).into())
        })
    }

    cuCtxGetCurrent(out: Ptr<Handle>) {
        out.set(TOP.get())
    }

    cuCtxSetCurrent(context: Raw) {
        match given(context)? {
            Some(context) => {
                turns::await_own();
                TOP.set(Some(context));
            }
            None => _ = pop(),
        }
        Ok(())
    }

    cuCtxPushCurrent | cuCtxPushCurrent_v2(context: Raw) {
        given(context)?.map(push).ok_or(INVALID_VALUE)
    }

    cuCtxPopCurrent | cuCtxPopCurrent_v2(out: Ptr<Handle>) {
        out.offer(Some(pop().ok_or(INVALID_CONTEXT)?));
        Ok(())
    }

    cuCtxGetDevice(out: Ptr<Ordinal>) {
        out.set(current()?.ordinal)
    }

    // Numba 0.60 takes any `_v2` export for the old call, so the new argument can be garbage.
    cuCtxGetDevice_v2(out: Ptr<Ordinal>, context: Raw) {
        out.set(or_current(EVERY.get(context))?.ordinal)
    }

    cuCtxSynchronize() {
        synchronize(current()?)
    }

    cuCtxSynchronize_v2(context: Raw) {
        synchronize(or_current(EVERY.get(context))?)
    }

    cuCtxGetId(context: Raw, id: Ptr<usize>) {
        id.set(ptr::from_ref(or_current(given(context)?)?).addr())
    }

    cuCtxGetApiVersion(context: Raw, version: Ptr<u32>) {
        or_current(given(context)?)?;
        version.set(3020)
    }

    cuCtxGetFlags(flags: Ptr<u32>) {
        flags.set(current()?.flags.load(Relaxed))
    }

    cuCtxSetFlags(flags: u32) {
        current()?.flags.store(flags, Relaxed);
        Ok(())
    }

    cuCtxGetLimit(value: Ptr<usize>, which: u32) {
        value.set(current()?.limit(which)?.load(Relaxed))
    }

    cuCtxSetLimit(which: u32, value: usize) {
        let context = current()?;
        let limit = context.limit(which)?;
        require(context.fixed_limits.load(Relaxed) & 1 << which == 0, INVALID_VALUE)?;
        require(which != LIMIT_STACK || value <= LARGEST_FRAME, INVALID_VALUE)?;
        limit.store(value, Relaxed);
        Ok(())
    }

    cuCtxGetCacheConfig | cuCtxGetSharedMemConfig(config: Ptr<u32>) {
        current()?;
        config.set(0)
    }

    cuCtxGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) {
        current()?;
        least.offer(0);
        greatest.offer(-5);
        Ok(())
    }
}
