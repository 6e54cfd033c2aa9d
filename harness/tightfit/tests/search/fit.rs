use crate::support::{GIB, MIB, Project, Ran, build_c, with_cl};
use crate::{READ_MIB, list};

fn fit(project: &Project, arguments: &str) -> Ran {
    project.tightfit(&format!("fit --on dry --json outcome.json {arguments}"))
}

/// Checks the minimum with two runs of `run`, which knows nothing of the search.
fn proven(project: &Project, arguments: &str) -> Ran {
    let found = fit(project, arguments);
    let minimum = found.exits(0).verdict("fits").number("/minimum_bytes");
    let run = |memory| project.run(&format!("--on dry --memory {memory}B {arguments}"));
    run(minimum).verdict("fits");
    assert_ne!(run(minimum - 2 * MIB).json["verdict"], "fits");
    found
}

#[test]
fn a_program_that_does_not_adapt_takes_three_runs() {
    let arguments = "--device t4 -- cl take=1000 take=500 release=0 take=700";
    let found = proven(&with_cl(), arguments);
    assert_eq!(list(&found.json, "runs").len(), 3);
    // 1500 of buffers, 64 of stacks, and 44 for the context and what the driver keeps.
    assert_eq!(found.number("/minimum_bytes"), 1608 * MIB);
    assert_eq!(found.json["monotonic"], true);
    found.says("needs 1608 MiB on t4 (dry; 3 runs)").says("fails     in 1606 MiB: out-of-memory");
}

#[test]
fn the_minimum_can_be_more_than_the_device_has() {
    let found = proven(&with_cl(), "--device gtx-1070 --held 1GiB -- cl take=6000 take=6000");
    assert!(found.number("/minimum_bytes") > 12000 * MIB + GIB);
    found.says("too little");
}

#[test]
fn the_largest_buffer_can_decide_it() {
    let found = proven(&with_cl(), "--device rx-6800-xt -- cl take=4000");
    assert!(found.number("/minimum_bytes") > 4400 * MIB);
    assert_eq!(list(&found.json, "runs").len(), 3);
}

#[test]
fn what_an_idle_pool_gives_back_is_not_needed() {
    build_c("requests", &["-ldl"]);
    let found =
        proven(&Project::new(), "--device t4 -- requests pooled=1024000 free=0 alloc=2048000");
    assert_eq!(found.number("/minimum_bytes"), 2108 * MIB);
    assert_eq!(list(&found.json, "runs").len(), 3);
}

#[test]
fn a_recovery_is_not_a_fit() {
    let found = proven(&with_cl(), "--device t4 -- cl try take=2000");
    assert!(found.number("/minimum_bytes") > 2000 * MIB);
    found.says("recovered");
}

#[test]
fn a_program_can_size_its_work_from_the_device() {
    let found = proven(&with_cl(), "--device t4 -- cl share=50 take=500");
    assert!((1206 * MIB..1226 * MIB).contains(&found.number("/minimum_bytes")));
    assert_eq!(found.json["monotonic"], true);
    found.says("reads the device's memory");
}

#[test]
fn a_pass_below_a_failure_is_found_and_reported() {
    let project = with_cl();
    let script = "if [ $mib -ge 8000 ]; then cl take=9000; else cl take=1000; fi";
    project.write("prover", format!("{READ_MIB}\n{script}\n"));
    let found = proven(&project, "--device t4 -- sh prover");
    assert_eq!(found.number("/minimum_bytes"), 1108 * MIB);
    assert_eq!(found.json["monotonic"], false);
    found.says("passing is not monotonic");
}

#[test]
fn leaving_a_small_device_alone_is_not_fitting_on_it() {
    let project = with_cl();
    project.write("prover", format!("{READ_MIB}\n[ $mib -lt 4096 ] || cl take=1000\n"));
    let found = fit(&project, "--device t4 -- sh prover");
    assert_eq!(found.exits(0).says("did not use the device").number("/minimum_bytes"), 4 * GIB);
}

#[test]
fn a_failure_that_memory_cannot_mend_has_no_minimum() {
    let project = with_cl();
    for (command, code, verdict) in [
        ("cl take=1 abort", 1, "failed"),
        ("cl take=1 local=90000 launch=0,0", 1, "unsupported"),
        ("true", 125, "inconclusive"),
    ] {
        let found = fit(&project, &format!("--device t4 -- {command}"));
        assert!(found.exits(code).verdict(verdict).json["minimum_bytes"].is_null());
        assert_eq!(list(&found.json, "runs").len(), 1);
    }
}

#[test]
fn json_can_have_standard_output_to_itself() {
    let found = with_cl().tightfit("fit --on dry --device t4 --json - -- cl take=1000");
    let json: serde_json::Value = serde_json::from_str(&found.stdout).unwrap();
    assert_eq!(json["minimum_bytes"], 1108 * MIB);
}

fn coping(steps: &str) -> Ran {
    build_c("copes", &["-ldl"]);
    fit(&Project::new(), &format!("--device t4 -- copes {steps}"))
}

#[test]
fn a_program_that_frees_its_cache_and_retries_needs_only_what_it_succeeds_in() {
    let [alone, found] = ["cached=3000", "cached=2000 cached=3000 cached=1000"].map(coping);
    let minimum = alone.number("/minimum_bytes");
    assert_eq!(found.exits(0).verdict("recovered").number("/minimum_bytes"), minimum);
    assert_eq!(found.number("/minimum_without_retries_bytes"), minimum + 3000 * MIB);
    assert_eq!([&alone.json["needs_retries"], &found.json["needs_retries"]], [false, true]);
    found.says("the minimum needs retries").says("MiB: out-of-memory");
    assert!(coping("halving=12000").number("/minimum_bytes") > 12000 * MIB);
    let allowed = fit(&Project::new(), "--allow-recovered --device t4 -- copes halving=12000");
    assert_eq!(allowed.number("/minimum_bytes"), minimum);
    // More than the device has at its high-water mark.
    assert_eq!(coping(&"cached=3000 ".repeat(6)).number("/minimum_bytes"), minimum);
}

#[test]
fn a_fall_back_to_the_cpu_is_no_retry() {
    for steps in [
        "or-cpu=3000",
        "take=10 launch or-cpu=3000 take=10 launch",
        // The second buffer looks like a retry, but a kernel is missing.
        "or-cpu=3000 take=2000 launch",
    ] {
        let found = coping(steps);
        assert!(found.exits(0).verdict("fits").number("/minimum_bytes") > 3000 * MIB, "{steps}");
    }
}

#[test]
fn a_device_near_the_minimum_is_marginal_here_and_in_matrix() {
    build_c("copes", &["-ldl"]);
    let project = Project::new();
    let spare = project.run("--on dry --device t4 -- copes take=2").number("/headroom_bytes") / MIB;
    assert_eq!(coping(&format!("take={spare}")).says("this is marginal").json["marginal"], true);
    assert_eq!(coping("take=1000").json["marginal"], false);
    let flags = "--on dry --device t4,quadro-rtx-8000 --json outcome.json";
    let table = project.tightfit(&format!("matrix {flags} -- copes take={spare}"));
    let rows = list(&table.says("fits, marginal").json, "rows");
    assert_eq!([&rows[0]["marginal"], &rows[1]["marginal"]], [true, false]);
}

#[test]
fn a_search_whose_runs_disagree_says_so() {
    let project = with_cl();
    project.write("runs", "");
    let by_turns = "sh -c 'echo >> runs; cl take=$((1000 + $(wc -l < runs) % 2 * 400))'";
    let found = fit(&project, &format!("--device t4 --keep-writes runs -- {by_turns}"));
    found.says("the runs disagree");
    assert!(!fit(&project, "--device t4 -- cl take=1000").stdout.contains("disagree"));
}
