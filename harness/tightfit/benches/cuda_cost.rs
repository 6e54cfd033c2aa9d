//! What the CUDA shim adds to a call: `cargo bench --bench cuda_cost [-- [gpu] [OTHER_TIGHTFIT]]`.
//!
//! The benchmark runs itself under `tightfit`, where it opens both the shim and the driver beneath
//! it, and times the two in turn. Given another build, it takes turns with that one too. Every
//! figure is the best of its rounds. `TIGHTFIT` names the build to measure. The 16 threads
//! share the machine's cores, so their figures can double from one run to the next.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, mem, ptr, thread};

const BARE: &CStr = c"libtightfit-cuda-driver.so";
const SHIM: &CStr = c"libcuda.so.1";
const PTX: &CStr =
    c".version 6.0\n.target sm_60\n.address_size 64\n.visible .entry idle() { ret; }";

const POOLS_SUPPORTED: Word = 115;

/// Runs under each build, and rounds in each run.
const RUNS: usize = 20;
const RUNS_ON_A_GPU: usize = 3;
const ROUNDS: usize = 4;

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
    cuDeviceGetAttribute(out which device)
    cuModuleLoadData(out image) cuModuleGetFunction(out module name)
    cuLibraryLoadData(out image jit jit_values jit_count options values count)
    cuLibraryGetKernel(out library name)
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
fn time(
    driver: &Driver,
    context: Word,
    threads: u32,
    calls: u32,
    call: &(dyn Fn(&Driver) + Sync),
) -> [f64; 2] {
    let together = Barrier::new(threads as usize);
    let work = || {
        driver.cuCtxSetCurrent(context);
        call(driver);
        together.wait();
        let (began, before) = (Instant::now(), processor_time());
        for _ in 0..calls / threads {
            call(driver);
        }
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
    totals.map(|total: Duration| total.as_nanos() as f64 / f64::from(calls))
}

/// Prints a line for each round: what was timed, 0 for the driver or 1 for the shim, and both times.
fn measure() {
    // The shim first: the real driver has its SONAME, and would be taken for it.
    let (shim, bare) = (Driver::open(SHIM), Driver::open(BARE));
    let context = start(&shim);
    let module = result(|out| shim.cuModuleLoadData(out, PTX.as_ptr() as Word));
    let idle = result(|out| shim.cuModuleGetFunction(out, module, c"idle".as_ptr() as Word));
    let library = result(|out| shim.cuLibraryLoadData(out, PTX.as_ptr() as Word, 0, 0, 0, 0, 0, 0));
    let kernel = result(|out| shim.cuLibraryGetKernel(out, library, c"idle".as_ptr() as Word));
    // With no other alive, each small allocation would take a page and give it back.
    result(|out| shim.cuMemAlloc_v2(out, 4096));
    let launch =
        |what| move |driver: &Driver| driver.cuLaunchKernel(what, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
    let plain = |size| {
        move |driver: &Driver| driver.cuMemFree_v2(result(|out| driver.cuMemAlloc_v2(out, size)))
    };
    let in_order = |driver: &Driver| {
        let taken = [4096; 16].map(|size| result(|out| driver.cuMemAlloc_v2(out, size)));
        for address in taken {
            driver.cuMemFree_v2(address);
        }
    };
    let has_pools = result(|out| bare.cuDeviceGetAttribute(out, POOLS_SUPPORTED, 0)) != 0;
    let pooled = |driver: &Driver| {
        driver.cuMemFreeAsync(result(|out| driver.cuMemAllocAsync(out, 1 << 20, 0)), 0)
    };
    for (what, calls, call) in [
        ("launch", 16_000, &launch(idle) as &(dyn Fn(&Driver) + Sync)),
        ("launch of a library's kernel", 16_000, &launch(kernel)),
        ("4 KiB allocation and free", 4000, &plain(4096)),
        ("16 of 4 KiB, freed oldest first", 256, &in_order),
        ("1 MiB from a pool and free", 4000, &pooled),
        ("64 MiB allocation and free", 800, &plain(64 << 20)),
    ] {
        if what.contains("pool") && !has_pools {
            continue;
        }
        for (threads, plural) in [(1, ""), (16, "s")] {
            for side in [0, 1].repeat(ROUNDS) {
                let [own, elapsed] = time([&bare, &shim][side], context, threads, calls, call);
                println!("{what}, {threads} thread{plural} (ns)|{side}|{own}|{elapsed}");
            }
        }
    }
}

/// The same line for this process's start. It is a run of its own, so that no process in a run
/// has the bare driver of a GPU.
fn measure_start(side: &str, library: &str) {
    let began = Instant::now();
    start(&Driver::open(&CString::new(library).unwrap()));
    let (own, elapsed) = (processor_time().as_micros(), began.elapsed().as_micros());
    println!("a process's start, to its first context (µs)|{side}|{own}|{elapsed}");
}

/// One turn of a build's: the lines of `measure` and of both starts.
fn take_turn(tightfit: &str, place: &str) -> String {
    let own = env::current_exe().unwrap().display().to_string();
    let (shim, bare) = (SHIM.to_str().unwrap(), BARE.to_str().unwrap());
    let run = [tightfit, "run", "--device", "t4", "--on", place, "--"];
    // Each goes through `env`, whose own start counts towards the process's time.
    let bare_start = match place {
        "gpu" => vec!["env", &own, "start", "0", shim],
        // The dry driver exists only inside a run.
        _ => [&run[..], &["env", "-u", "LD_AUDIT", &own, "start", "0", bare]].concat(),
    };
    let output = |words: Vec<&str>| {
        let output = Command::new(words[0]).args(&words[1..]).output().unwrap();
        // A run that only starts is inconclusive.
        let passed =
            output.status.success() || words.contains(&"start") && !output.stdout.is_empty();
        assert!(passed, "{words:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let in_a_run = |words: &[&str]| output([&run[..], &["env", &own], words].concat());
    in_a_run(&["measure"]) + &output(bare_start) + &in_a_run(&["start", "1", shim])
}

/// For each thing timed, the best processor time and elapsed time of the driver and of the shim.
#[derive(Default)]
struct Best(Vec<(String, [[f64; 2]; 2])>);

impl Best {
    fn add(&mut self, line: &str) {
        let [what, side, own, elapsed] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let at = self.0.iter().position(|row| row.0 == what).unwrap_or_else(|| {
            self.0.push((what.to_owned(), [[f64::MAX; 2]; 2]));
            self.0.len() - 1
        });
        let best = &mut self.0[at].1[side.parse::<usize>().unwrap()];
        *best = [best[0].min(own.parse().unwrap()), best[1].min(elapsed.parse().unwrap())];
    }
}

fn compare(builds: &[&str], place: &str) {
    let mut best: Vec<Best> = builds.iter().map(|_| Best::default()).collect();
    for _ in 0..if place == "gpu" { RUNS_ON_A_GPU } else { RUNS } {
        for (build, best) in builds.iter().zip(&mut best) {
            for line in take_turn(build, place).lines() {
                best.add(line);
            }
        }
    }
    let (more, rule) =
        if builds.len() > 1 { (" The other build adds | Ratio |", 6) } else { ("", 4) };
    println!("| Call | Bare driver | Added | Added, elapsed |{more}\n|{}", "---|".repeat(rule));
    for (at, (what, [bare, shim])) in best[0].0.iter().enumerate() {
        let added = shim[0] - bare[0];
        print!("| {what} | {:.0} | {added:.0} | {:.0} |", bare[0], shim[1] - bare[1]);
        if let Some([bare, shim]) = best.get(1).map(|other| other.0[at].1) {
            print!(" {:.0} | {:.2} |", shim[0] - bare[0], added / (shim[0] - bare[0]));
        }
        println!();
    }
}

fn main() {
    // Cargo passes `--bench`.
    let words: Vec<_> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let own = env::var("TIGHTFIT");
    let own = own.as_deref().ok().or(option_env!("CARGO_BIN_EXE_tightfit")).unwrap_or("tightfit");
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["measure"] => measure(),
        ["start", side, library] => measure_start(side, library),
        ["gpu", other @ ..] => compare(&[&[own], other].concat(), "gpu"),
        other => compare(&[&[own], other].concat(), "dry"),
    }
}
