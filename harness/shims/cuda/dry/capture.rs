//! The calls that are forbidden during a stream's capture, as `cuThreadExchangeStreamCaptureMode`
//! in `cuda.h` describes. A forbidden call fails, and invalidates the capture.

use std::cell::Cell;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{Code, INVALID_VALUE, Ptr, Raw, Status};

use crate::context::Context;
use crate::{initialised, lock, require};

pub const UNSUPPORTED: Code = 900;
const INVALIDATED: Code = 901;

/// `CUstreamCaptureMode`.
pub const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

struct CaptureSequence {
    graph: Raw,
    mode: u32,
    thread: usize,
    context: &'static Context,
    is_valid: bool,
}

static SEQUENCES: Mutex<Vec<CaptureSequence>> = Mutex::new(Vec::new());

/// Lets calls skip every lock while nothing is being captured.
static COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local!(static MODE: Cell<u32> = const { Cell::new(GLOBAL) });

fn this_thread() -> usize {
    MODE.with(|mode| ptr::from_ref(mode).addr())
}

#[inline]
pub fn is_any() -> bool {
    COUNT.load(Relaxed) > 0
}

pub fn begin(graph: Raw, mode: u32, context: &'static Context) {
    let mut sequences = lock(&SEQUENCES);
    sequences.push(CaptureSequence { graph, mode, thread: this_thread(), context, is_valid: true });
    COUNT.store(sequences.len(), Relaxed);
}

pub fn check(graph: Raw) -> Status {
    require(lock(&SEQUENCES).iter().all(|it| it.graph != graph || it.is_valid), INVALIDATED)
}

fn forget(has_ended: impl Fn(&CaptureSequence) -> bool) {
    let mut sequences = lock(&SEQUENCES);
    sequences.retain(|sequence| !has_ended(sequence));
    COUNT.store(sequences.len(), Relaxed);
}

pub fn end(graph: Raw) -> Status {
    let status = check(graph);
    forget(|sequence| sequence.graph == graph);
    status
}

pub fn end_all_of(context: &Context) {
    forget(|sequence| ptr::eq(sequence.context, context));
}

#[cold]
fn forbid(conflicts: impl Fn(&CaptureSequence) -> bool) -> Status {
    let mut status = Ok(());
    for sequence in lock(&SEQUENCES).iter_mut().filter(|it| conflicts(it)) {
        sequence.is_valid = false;
        status = Err(UNSUPPORTED);
    }
    status
}

pub fn invalidate(graph: Raw) -> Status {
    forbid(|sequence| sequence.graph == graph)
}

/// Checks a call that a graph would not repeat, such as an allocation that is not on a stream.
#[inline]
pub fn allows_unsafe_call() -> Status {
    if !is_any() || MODE.get() == RELAXED {
        return Ok(());
    }
    forbid(|sequence| match sequence.thread == this_thread() {
        true => sequence.mode != RELAXED,
        false => sequence.mode == GLOBAL && MODE.get() == GLOBAL,
    })
}

/// In no mode may a program wait for a capturing stream, or for that stream's context.
#[inline]
pub fn allows_waiting_for(context: &Context) -> Status {
    if is_any() { forbid(|sequence| ptr::eq(sequence.context, context)) } else { Ok(()) }
}

exports! {
    after initialised;

    cuThreadExchangeStreamCaptureMode(mode: Ptr<u32>) {
        require(mode.get()? <= RELAXED, INVALID_VALUE)?;
        mode.set(MODE.replace(mode.get()?))
    }
}
