//! Our code is never the reason that a program fails.

use std::env;
use std::process::Command;

use crate::program::{built_with, dry, program, run_with};
use crate::support::Project;

#[test]
fn host_functions_run_in_order_on_a_thread_of_their_own() {
    for on in ["dry", "cpu"] {
        run_with(&format!("--on {on} --device t4"), "processes host_functions", &[]).says("abc\n");
    }
}

#[test]
fn memory_that_processes_share_holds_the_same_bytes_and_is_charged_once() {
    for on in ["dry", "cpu"] {
        let flags = format!("--on {on} --device rtx-5080");
        run_with(&flags, "processes shared_buffer", &[]).verdict("fits");
    }
    dry("processes shared_descriptor").verdict("fits");
}

/// `SOAK_SEEDS="1 1000"` makes it longer, or repeats the seed that a failure printed last.
#[test]
fn threads_forks_and_exits_neither_hang_nor_crash() {
    let ran = dry(&format!("processes soak {}", env::var("SOAK_SEEDS").unwrap_or("1 8".into())));
    assert_eq!(ran.json["command"]["exited"], 0, "{}\n{}", ran.stdout, ran.stderr);
    assert!(!ran.stderr.contains("panic"), "{}", ran.stderr);
}

#[test]
fn a_program_with_address_sanitizer_runs() {
    let program = built_with("rules", &["-fsanitize=address"]);
    let line = format!("--on dry --device rtx-5080 -- {program} heap sized");
    Project::new().run(&line).verdict("fits");
}

/// The worker has no frame of the program's, so each refusal has us read the main thread's stack,
/// which frees its frames meanwhile.
#[test]
fn a_python_thread_may_return_while_its_stack_is_read() {
    let project = Project::new();
    project.write(
        "race.py",
        r#"
import concurrent.futures, ctypes, time
cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
pool = concurrent.futures.ThreadPoolExecutor(1, initializer=cuda.cuCtxSetCurrent, initargs=[context])

def descend(depth):
    descend(depth - 1) if depth else time.sleep(0.00005)

calls = map(cuda.cuMemAlloc_v2, [ctypes.byref(address)] * 2500, [ctypes.c_size_t(1 << 40)] * 2500)
asking = pool.submit(list, calls)
while not asking.done():
    descend(500)
"#,
    );
    let ran = project.run("--on dry --device t4 -- python3 race.py");
    assert_eq!(ran.json["command"]["exited"], 0, "{}", ran.stderr);
}

/// Rust binds `execvp` and `posix_spawn` with no PLT, where the loader asks no auditor.
#[test]
fn a_rust_parent_that_clears_the_environment_does_not_lose_its_child() {
    let project = Project::new();
    let source = project.write(
        "parent.rs",
        "fn main() {
            let words: Vec<_> = std::env::args().collect();
            std::process::Command::new(&words[1]).args(&words[2..]).env_clear().status().unwrap();
        }",
    );
    let mut compiler = Command::new("rustc");
    assert!(compiler.arg(source).arg("-o").arg(project.path("parent")).status().unwrap().success());
    let child = format!("{} by_name libcuda.so.1", program("ways_in"));
    project.run(&format!("--on dry --device t4 -- ./parent {child}")).refused("cuMemAlloc", 2);
}
