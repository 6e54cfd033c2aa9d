//! How replay, `matrix` and `test` scale: `cargo bench -p tightfit --bench scale`. It ends with
//! what `--jobs` gains, and `-- jobs` measures that alone.
//!
//! Each figure is that of the whole command with all that it starts, in the fastest of five runs.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use support::{MIB, Project, build_c, with_cl};
use wait4::Wait4;

const RUNS: usize = 5;
const SCENARIOS: usize = 200;

fn main() {
    build_c("requests", &["-ldl"]);
    let project = with_cl();
    if !std::env::args().any(|word| word == "jobs") {
        sizes(&project);
    }
    jobs(&project);
}

/// One job against one for each core, in turns, so that both meet the same load.
fn jobs(project: &Project) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let program = "requests churn=30000,100 launch=2000,64";
    let sizes: Vec<String> = (1..=4 * cores).map(|size| format!("{size}000")).collect();
    let each = format!("each: {{size: [{}]}}", sizes.join(", "));
    project.write(
        "jobs.yaml",
        format!("device: t4\non: dry\n{each}\nrun: {program} alloc={{{{size}}}}\n"),
    );
    let many = "alloc=4096 ".repeat(12 * cores);
    println!("\n{:<50}{:>10}{:>10}{:>12}", "", "1 job", format!("{cores} jobs"), "of ideal");
    for (name, command, rest) in [
        ("matrix, replayed", "matrix", format!("--on dry --family datacenter -- {program}")),
        (
            "matrix, live as it reads the SM count",
            "matrix",
            format!("--on dry --family datacenter -- {program} grid"),
        ),
        ("sweep", "sweep", format!("--on dry --device t4 --every -- requests {many}")),
        ("fit, a scenario's cases", "fit", "jobs.yaml".into()),
        ("gate", "gate", "--baseline jobs-baseline.yaml --update jobs.yaml".into()),
    ] {
        let time = |jobs| once(project, &format!("{command} --jobs {jobs} {rest}")).0;
        let pairs: Vec<_> = (0..RUNS).map(|_| [1, cores].map(time)).collect();
        let [one, all] =
            [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).min().unwrap().as_secs_f64());
        println!("{name:<50}{one:>8.3} s{all:>8.3} s{:>12.2}", one / all / cores as f64);
    }
}

fn sizes(project: &Project) {
    println!("{:<58}{:>8}{:>8}{:>12}", "", "wall", "CPU", "most memory");
    for (events, live) in
        [(100_000, 1000), (1_000_000, 1000), (10_000_000, 1000), (1_000_000, 100_000)]
    {
        let churn = format!("requests churn={},{live}", (events + live) / 2);
        project.run(&format!("--on dry --device h200 --trace it.trace -- {churn}")).verdict("fits");
        let name = format!("replay {events} events, {live} allocations live");
        measure(project, &name, "replay it.trace --device rtx-5080");
    }
    let buffers = "take=100 ".repeat(20);
    measure(
        project,
        "matrix, whole catalogue, OpenCL",
        &format!("matrix --on dry -- cl {buffers}"),
    );
    let families = "--family geforce,datacenter,mig,vgpu";
    let matrix = format!("matrix --on dry {families} -- requests launch=2000,64 churn=5000,100");
    measure(project, "matrix, every NVIDIA device, CUDA, 10000 events", &matrix);
    for (api, steps) in
        [("CUDA", "requests, alloc={}, 'launch=2000,64'"), ("OpenCL", "cl, take={}, take=1")]
    {
        for size in 1..=SCENARIOS {
            let run = steps.replace("{}", &size.to_string());
            let scenario = format!("version: 1\ndevice: t4\non: [dry]\nrun: [{run}]\n");
            project.write(&format!("{api}/scenarios/{size}.yaml"), scenario);
        }
        let test = format!("test {api}/scenarios");
        let accepted = project.command(test.split(' ')).env("INSTA_UPDATE", "always").output();
        project.finish(accepted.unwrap()).exits(0).says(&format!("{SCENARIOS} passed"));
        measure(project, &format!("test {SCENARIOS} dry {api} scenarios, with snapshots"), &test);
    }
}

/// The wall time, the CPU time and the most memory.
fn once(project: &Project, arguments: &str) -> (Duration, Duration, u64) {
    let mut command = project.command(arguments.split_whitespace());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let started = Instant::now();
    let ended = command.spawn().and_then(Wait4::wait4).unwrap();
    // In a matrix, some cards are too small.
    let most = i32::from(arguments.starts_with("matrix"));
    let is_expected = ended.status.code().is_some_and(|code| code <= most);
    assert!(is_expected, "`tightfit {arguments}` ended with {}", ended.status);
    (started.elapsed(), ended.rusage.utime + ended.rusage.stime, ended.rusage.maxrss)
}

fn measure(project: &Project, name: &str, arguments: &str) {
    let (wall, cpu, memory) = (0..RUNS).map(|_| once(project, arguments)).min().unwrap();
    let (wall, cpu) = (wall.as_secs_f64(), cpu.as_secs_f64());
    println!("{name:<58}{wall:>6.3} s{cpu:>6.3} s{:>8} MiB", memory / MIB);
}
