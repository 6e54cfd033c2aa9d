//! What the CUDA shim adds to a call: `cargo bench --bench cuda_cost [-- gpu]`.
//!
//! The benchmark runs itself under `tightfit`, where it opens both the shim and the driver beneath
//! it, and times the two in turn.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, mem, ptr, thread};

const BARE: &CStr = c"libtightfit-cuda-driver.so";
const SHIM: &CStr = c"libcuda.so.1";
const PTX: &CStr =
    c".version 6.0\n.target sm_60\n.address_size 64\n.visible .entry idle() { ret; }";

const ROUNDS: usize = 15;
const CALLS: u32 = 16_000;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
}

/// Every argument of the functions that are timed is a word or less.
type Word = usize;

macro_rules! driver {
    ($($name:ident($($argument:ident)*))*) => {
        #[allow(non_snake_case)]
        struct Driver { $($name: unsafe extern "C" fn($($argument: Word),*) -> c_int,)* }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            fn open(name: &CStr) -> Self {
                // SAFETY: the names end in a NUL, and the signatures are those of `cuda.h`.
                unsafe {
                    let library = dlopen(name.as_ptr(), 2);
                    assert!(!library.is_null(), "cannot open {name:?}");
                    let find = |name| dlsym(library, CString::new(name).unwrap().as_ptr());
                    Self { $($name: mem::transmute_copy(&find(stringify!($name))),)* }
                }
            }

            $(fn $name(&self, $($argument: Word),*) {
                // SAFETY: the callers pass handles that the driver gave, and live places.
                assert_eq!(unsafe { (self.$name)($($argument),*) }, 0, stringify!($name));
            })*
        }
    };
}

driver! {
    cuInit(flags) cuDevicePrimaryCtxRetain(out device) cuCtxSetCurrent(context) cuCtxSynchronize()
    cuModuleLoadData(out image) cuModuleGetFunction(out module name)
    cuLaunchKernel(function x y z i j k shared stream arguments extra)
    cuMemAlloc_v2(out size) cuMemFree_v2(address)
    cuMemAllocAsync(out size stream) cuMemFreeAsync(address stream)
}

fn result(call: impl FnOnce(Word)) -> Word {
    let mut value: Word = 0;
    call(ptr::from_mut(&mut value).expose_provenance());
    value
}

fn start(driver: &Driver) -> Word {
    driver.cuInit(0);
    let context = result(|out| driver.cuDevicePrimaryCtxRetain(out, 0));
    driver.cuCtxSetCurrent(context);
    context
}

/// This thread's processor time, which other users of the machine do not lengthen.
fn processor_time() -> Duration {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of `timespec`, and 3 is `CLOCK_THREAD_CPUTIME_ID`.
    unsafe { clock_gettime(3, &mut time) };
    Duration::new(time[0] as u64, time[1] as u32)
}

/// Processor time and elapsed time for each call, in nanoseconds.
fn time(driver: &Driver, context: Word, threads: u32, call: &(dyn Fn(&Driver) + Sync)) -> [f64; 2] {
    let together = Barrier::new(threads as usize);
    let work = || {
        driver.cuCtxSetCurrent(context);
        call(driver);
        together.wait();
        let (began, before) = (Instant::now(), processor_time());
        (0..CALLS / threads).for_each(|_| call(driver));
        (processor_time() - before, began, Instant::now())
    };
    let times: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    driver.cuCtxSynchronize();
    let began = times.iter().map(|time| time.1).min().unwrap();
    let ended = times.iter().map(|time| time.2).max().unwrap();
    let totals = [times.iter().map(|time| time.0).sum(), ended - began];
    totals.map(|total: Duration| total.as_nanos() as f64 / f64::from(CALLS))
}

/// Measures the bare driver and the shim in turn, and prints the best of each.
fn compare(what: &str, unit: &str, mut measure: impl FnMut(usize) -> [f64; 2]) {
    let mut best = [[f64::MAX; 2]; 2];
    for side in [0, 1].repeat(ROUNDS) {
        let times = measure(side);
        best[side] = [0, 1].map(|clock| best[side][clock].min(times[clock]));
    }
    let [[bare, bare_elapsed], [shim, shim_elapsed]] = best;
    let (added, elapsed) = (shim - bare, shim_elapsed - bare_elapsed);
    println!("| {what} | {bare:.0} {unit} | {added:.0} {unit} | {elapsed:.0} {unit} |");
}

fn measure() {
    let drivers = [BARE, SHIM].map(Driver::open);
    let (shim, context) = (&drivers[1], start(&drivers[1]));
    let module = result(|out| shim.cuModuleLoadData(out, PTX.as_ptr() as Word));
    let idle = result(|out| shim.cuModuleGetFunction(out, module, c"idle".as_ptr() as Word));
    let launch = |driver: &Driver| driver.cuLaunchKernel(idle, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
    let small =
        |driver: &Driver| driver.cuMemFree_v2(result(|out| driver.cuMemAlloc_v2(out, 4096)));
    let pooled = |driver: &Driver| {
        driver.cuMemFreeAsync(result(|out| driver.cuMemAllocAsync(out, 1 << 20, 0)), 0)
    };
    println!("| Call | Bare driver | Added | Added, elapsed |\n|---|---|---|---|");
    for (what, call) in [
        ("launch", &launch as &(dyn Fn(&Driver) + Sync)),
        ("4 KiB allocation and free", &small),
        ("1 MiB from a pool and free", &pooled),
    ] {
        for (threads, plural) in [(1, ""), (16, "s")] {
            let what = format!("{what}, {threads} thread{plural}");
            compare(&what, "ns", |side| time(&drivers[side], context, threads, call));
        }
    }
    compare("a process's start, to its first context", "µs", time_start);
}

fn time_start(side: usize) -> [f64; 2] {
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(["start-bare", "start-shim"][side]).stderr(Stdio::inherit());
    if side == 0 {
        child.env_remove("LD_AUDIT");
    }
    let began = Instant::now();
    let printed = String::from_utf8(child.output().unwrap().stdout).unwrap();
    [printed.parse().unwrap(), began.elapsed().as_micros() as f64]
}

fn main() {
    match env::args().nth(1).as_deref() {
        Some("measure") => measure(),
        Some(which @ ("start-bare" | "start-shim")) => {
            start(&Driver::open(if which == "start-bare" { BARE } else { SHIM }));
            print!("{}", processor_time().as_micros());
        }
        // Cargo passes `--bench`.
        place => {
            let place = place.filter(|&place| place == "gpu").unwrap_or("dry");
            let mut run = Command::new(env!("CARGO_BIN_EXE_tightfit"));
            run.args(["run", "--device", "t4", "--on", place, "--"]);
            assert!(
                run.arg(env::current_exe().unwrap()).arg("measure").status().unwrap().success()
            );
        }
    }
}
