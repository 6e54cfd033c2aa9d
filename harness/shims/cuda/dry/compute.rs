//! Runs a launch on the CPU, with the engine in `tightfit-ptx`.

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tightfit_cuda_abi::{Address, Code, Geometry, LIMIT_HEAP, NO_BINARY_FOR_GPU, Status, note};
use tightfit_model::Note;
use tightfit_ptx::{Error, Host, KernelFault, Region, UndefinedResult};

use crate::backing::Backing;
use crate::code::ModulePtx;
use crate::context::Context;
use crate::device::device;
use crate::heap::Heap;
use crate::launch::{CALL, SavedLaunch};
use crate::space::{self, RegionKind};
use crate::{LAUNCH_FAILED, cannot_compute, lock, shortage};

const ILLEGAL_ADDRESS: Code = 700;
const ASSERT: Code = 710;
const HARDWARE_STACK_ERROR: Code = 714;
const MISALIGNED_ADDRESS: Code = 716;
const INVALID_PC: Code = 718;

unsafe extern "C" {
    static stdout: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> c_int;
}

/// What the engine needs from the driver during one launch.
struct LaunchHost<'a> {
    context: &'static Context,
    life: usize,
    /// The memory that the kernel has used, which must stay mapped until the launch ends.
    held: Mutex<Vec<Arc<Backing>>>,
    has_printed: AtomicBool,
    waiting: &'a (dyn Fn() + Sync),
}

impl LaunchHost<'_> {
    /// The heap is made when a kernel first uses it, with the size that its limit has then.
    fn with_heap<T>(&self, act: impl FnOnce(&mut Heap) -> T) -> Option<T> {
        let mut heap = lock(&self.context.heap);
        if heap.is_none() {
            let size = self.context.limit(LIMIT_HEAP).ok()?.load(Relaxed);
            *heap = Some(Heap::new(
                space::take(size, RegionKind::Heap, Some(self.context)).ok()?,
                size,
            ));
        }
        heap.as_mut().map(act)
    }
}

impl Host for LaunchHost<'_> {
    fn region(&self, address: u64) -> Option<Region<'_>> {
        let found = space::open().host_range(address as Address)?;
        let (start, size) = (found.range.start as u64, found.range.len() as u64);
        lock(&self.held).extend(found.backing);
        let is_writable = !matches!(found.used_as, RegionKind::Constant | RegionKind::ReadOnly);
        // SAFETY: we hold its backing until the launch ends. Registered memory has none, and the
        // program must keep that for as long as a kernel uses it.
        Some(unsafe { Region::new(start, found.host as *mut u8, size, is_writable) })
    }

    fn malloc(&self, size: u64) -> u64 {
        self.with_heap(|heap| heap.take(size as usize)).flatten().unwrap_or(0) as u64
    }

    fn free(&self, address: u64) -> bool {
        self.with_heap(|heap| heap.give_back(address as Address)) == Some(true)
    }

    /// Prints through C's `stdout`, so that the text stays in order with the host's own.
    fn print(&self, text: &[u8]) {
        self.has_printed.store(true, Relaxed);
        // SAFETY: the stream is the C library's, and the text has that length.
        unsafe { fwrite(text.as_ptr(), 1, text.len(), stdout) };
    }

    fn should_stop(&self) -> bool {
        self.context.life() != self.life || shortage::is_near()
    }

    fn waiting(&self) {
        (self.waiting)();
    }
}

/// Fails at once for a kernel with no PTX, as a card does for one with no code.
pub fn check(launch: &SavedLaunch, context: &Context) -> Status {
    let name = &launch.function.name.text;
    let lacks = |ptx: &ModulePtx| ptx.program.as_ref().is_ok_and(|it| it.kernel(name).is_none());
    if launch.function.ptx().is_none_or(|ptx| lacks(&ptx)) {
        note(CALL, Note::NoPtx { kernel: name.clone() });
        context.fail(NO_BINARY_FOR_GPU);
        return Err(NO_BINARY_FOR_GPU);
    }
    Ok(())
}

pub fn run(launch: &SavedLaunch, context: &'static Context, waiting: &(dyn Fn() + Sync)) -> Status {
    check(launch, context)?;
    let (function, life) = (launch.function, context.life());
    let (name, ptx) = (&function.name.text, function.ptx().ok_or(NO_BINARY_FOR_GPU)?);
    let program = ptx.program.as_ref().map_err(|error| cannot_compute(CALL, name, error))?;
    let kernel = program.kernel(name).ok_or(NO_BINARY_FOR_GPU)?;
    let variables = function.addresses(program, context);
    let variables = variables.map_err(|_| cannot_compute(CALL, name, shortage::REASON))?;
    let Geometry { grid, block, shared } = launch.node.first.geometry;
    let shape = tightfit_ptx::Launch {
        grid,
        block,
        dynamic_shared: shared,
        parameters: &launch.parameters,
        variables: &variables,
        cooperative: launch.is_cooperative,
        multiprocessors: device(context.ordinal)?.sm_count,
        ..Default::default()
    };
    let (held, has_printed) = Default::default();
    let host = LaunchHost { context, life, held, has_printed, waiting };
    function.name.count_launch();
    let ended = program.launch(kernel, &shape, &host);
    if host.has_printed.into_inner() {
        // SAFETY: the stream is the C library's.
        unsafe { fflush(stdout) };
    }
    match ended {
        // The program has ended the context, and the kernel with it.
        _ if context.life() != life => Ok(()),
        Ok(undefined) => {
            note_undefined(name, undefined);
            Ok(())
        }
        Err(error) => Err(report(name, error)),
    }
}

fn note_undefined(kernel: &str, undefined: UndefinedResult) {
    for (count, what) in [
        (undefined.absent_lane_reads, "shuffled from a lane that took no part, and got zero"),
        (
            undefined.unmet_lanes,
            "ran a warp-wide instruction that named lanes which never reached it",
        ),
    ] {
        if count > 0 {
            note(CALL, Note::Undefined { kernel: kernel.to_owned(), what: what.to_owned() });
        }
    }
}

/// Records why a kernel stopped, and returns the error that its context has from now on.
fn report(kernel: &str, Error { fault, place }: Error) -> Code {
    let code = match &fault {
        KernelFault::IllegalAddress { .. } => ILLEGAL_ADDRESS,
        KernelFault::Misaligned { .. } => MISALIGNED_ADDRESS,
        KernelFault::BadCall { .. } => INVALID_PC,
        KernelFault::StackOverflow => HARDWARE_STACK_ERROR,
        KernelFault::Trap => LAUNCH_FAILED,
        KernelFault::Assert(line) => {
            let _ = writeln!(io::stderr(), "{line}");
            ASSERT
        }
        KernelFault::Stopped => return cannot_compute(CALL, kernel, shortage::REASON),
        KernelFault::Lacking(what) => {
            return cannot_compute(CALL, kernel, format!("tightfit lacks `{what}`"));
        }
        // A real card has no error code for a deadlock, and the engine may have caused it.
        KernelFault::BadPtx(_) | KernelFault::BadLaunch(_) | KernelFault::Deadlock => {
            return cannot_compute(CALL, kernel, fault);
        }
    };
    // An assertion's line has its block and thread.
    let fault = match place.filter(|_| code != ASSERT) {
        Some(place) => format!("{fault}, in block {:?}, thread {:?}", place.block, place.thread),
        None => fault.to_string(),
    };
    note(CALL, Note::KernelFault { kernel: kernel.to_owned(), fault });
    code
}
