//! How replay, `matrix` and `test` scale: `cargo bench -p tightfit --bench scale`.
//!
//! Each figure is that of the whole command with all that it starts, in the fastest of five runs.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Stdio;
use std::time::Instant;

use support::{MIB, Project, build_c, with_cl};
use wait4::Wait4;

const RUNS: usize = 5;
const SCENARIOS: usize = 200;

fn main() {
    build_c("requests", &["-ldl"]);
    let project = with_cl();
    println!("{:<58}{:>8}{:>8}{:>12}", "", "wall", "CPU", "most memory");
    for (events, live) in
        [(100_000, 1000), (1_000_000, 1000), (10_000_000, 1000), (1_000_000, 100_000)]
    {
        let churn = format!("requests churn={},{live}", (events + live) / 2);
        project.run(&format!("--on dry --device h200 --trace it.trace -- {churn}")).verdict("fits");
        let name = format!("replay {events} events, {live} allocations live");
        measure(&project, &name, "replay it.trace --device rtx-5080");
    }
    let buffers = "take=100 ".repeat(20);
    measure(
        &project,
        "matrix, whole catalogue, OpenCL",
        &format!("matrix --on dry -- cl {buffers}"),
    );
    let families = "--family geforce,datacenter,mig,vgpu";
    let matrix = format!("matrix --on dry {families} -- requests launch=2000,64 churn=5000,100");
    measure(&project, "matrix, every NVIDIA device, CUDA, 10000 events", &matrix);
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
        measure(&project, &format!("test {SCENARIOS} dry {api} scenarios, with snapshots"), &test);
    }
}

fn measure(project: &Project, name: &str, arguments: &str) {
    let once = |_| {
        let mut command = project.command(arguments.split_whitespace());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let started = Instant::now();
        let ended = command.spawn().and_then(Wait4::wait4).unwrap();
        assert!(ended.status.success(), "`tightfit {arguments}` ended with {}", ended.status);
        (started.elapsed(), ended.rusage.utime + ended.rusage.stime, ended.rusage.maxrss)
    };
    let (wall, cpu, memory) = (0..RUNS).map(once).min().unwrap();
    let (wall, cpu) = (wall.as_secs_f64(), cpu.as_secs_f64());
    println!("{name:<58}{wall:>6.3} s{cpu:>6.3} s{:>8} MiB", memory / MIB);
}
