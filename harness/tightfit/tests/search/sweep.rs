use serde_json::Value;

use crate::list;
use crate::support::{Project, Ran, build_c, with_cl};

/// Ignores every error, and prints only the kernel's result.
const CARELESS: &str = "cl try take=1 take=1 launch=0,1 read=1 | grep word";

fn sweep(project: &Project, flags: &str, script: &str) -> Ran {
    project.write("prover", script);
    project.tightfit(&format!("sweep --device t4 --json outcome.json {flags} -- sh prover"))
}

/// Each trial as `ordinal result`, with a `+` for a lasting fault.
fn results(swept: &Ran) -> Vec<String> {
    let result = |trial: &Value| {
        let lasting = if trial["fault"]["from_then_on"] == true { "+" } else { "" };
        format!("{}{lasting} {}", trial["ordinal"], trial["result"].as_str().unwrap())
    };
    list(&swept.json, "trials").iter().map(result).collect()
}

#[test]
fn an_unchecked_launch_is_found_and_its_line_pins_it() {
    let project = with_cl();
    let swept = sweep(&project, "--on cpu", CARELESS);
    swept.exits(1).says("printed `word 41`, and not `word 42`").says("from launch at cl.c");
    let line = swept.stdout.lines().find(|line| line.contains("kernel:")).unwrap().trim();
    assert_eq!(line, r#"fault: {call: clEnqueueNDRangeKernel, kernel: "add", nth: 1}"#);
    let expect = "expect: {verdict: recovered, kernel: add, stdout: word 41}";
    let scenario =
        format!("version: 1\ndevice: t4\non: [cpu]\nrun: [sh, prover]\n{line}\n{expect}\n");
    project.write("it.yaml", scenario);
    project.run("it.yaml").exits(0);
}

#[test]
fn a_dry_run_does_not_take_a_lost_launch_for_a_recovery() {
    let swept = sweep(&with_cl(), "--on dry", "cl try take=1 launch=0,0 > /dev/null");
    assert!(results(swept.exits(125)).contains(&"3 silent".into()), "{}", swept.stdout);
}

#[test]
fn each_call_site_is_refused_once_unless_all_are_asked_for() {
    let (project, script) = (with_cl(), "cl take=1 take=1 take=1");
    let swept = sweep(&project, "--on dry", script);
    assert_eq!(results(swept.exits(0)), ["1 clean-error", "2 clean-error"]);
    let swept = sweep(&project, "--on dry --every", script);
    assert_eq!(results(swept.exits(0)).len(), 4);
    assert_eq!(swept.json["trials"][3]["fault"]["nth"], 3);
}

#[test]
fn cuda_requests_are_numbered_as_a_fault_counts_them() {
    build_c("requests", &["-ldl"]);
    let swept = sweep(&Project::new(), "--on dry", "requests launch=16,0 alloc=1");
    let trials = list(&swept.exits(0).json, "trials");
    let calls: Vec<_> = trials.iter().map(|trial| &trial["call"]).collect();
    assert_eq!(
        calls,
        ["cuDevicePrimaryCtxRetain", "cuModuleLoadData", "cuLaunchKernel", "cuMemAlloc"]
    );
    assert_eq!(trials[3]["ordinal"], 4);
}

#[test]
fn a_retry_recovers_from_one_refusal_and_hangs_on_a_lasting_one() {
    let script = "cl take=1 > /dev/null || cl take=1 > /dev/null || sleep 60";
    let swept = sweep(&with_cl(), "--on dry --timeout 2s", script);
    assert_eq!(results(swept.exits(1)), ["1 recovered", "1+ hang", "2 recovered", "2+ hang"]);
    swept.says("fault: {nth: 2, from_then_on: true}");
}

#[test]
fn panics_and_signals_are_crashes() {
    let project = with_cl();
    for reaction in ["kill -SEGV $$", "{ echo \"thread 'main' panicked at a.rs\" >&2; exit 101; }"]
    {
        let swept = sweep(&project, "--on dry", &format!("cl take=1 || {reaction}"));
        assert_eq!(results(swept.exits(1)), ["1 crash", "2 crash"]);
    }
}

#[test]
fn a_crash_inside_a_pipeline_is_no_clean_error() {
    let swept = sweep(&with_cl(), "--on dry", "cl take=1 || { cl info abort | cat; exit 1; }");
    assert_eq!(results(swept.exits(1)), ["1 crash", "2 crash"]);
}

#[test]
fn output_that_always_differs_is_no_finding() {
    let script = "date +%N; date +%N >&2; cl take=1 || echo falling back to the CPU >&2";
    let swept = sweep(&with_cl(), "--on cpu", script);
    assert_eq!(results(swept.exits(0)), ["1 recovered", "2 recovered"]);
    swept.says("two runs with no fault printed different output");
}

#[test]
fn a_program_that_fails_with_no_fault_is_not_swept() {
    let swept = sweep(&with_cl(), "--on dry", "cl take=99000");
    assert!(results(swept.exits(1).says("needs a program that passes")).is_empty());
}
