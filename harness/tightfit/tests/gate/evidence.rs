//! A result counts only if it is of this build, this command and this run.

use std::fs;

use crate::support::{MIB, Project, build_c};
use crate::{BASELINE, Gated, with_copes};

const RUNNER: &str = "runner --device t4 --on dry";

fn record(project: &Project, name: &str, command: &str) {
    project.recording("results", &format!("{RUNNER} --name {name} {command}")).exits(0);
}

fn with_two_results() -> Project {
    let project = with_copes();
    record(&project, "a", "copes take=100");
    record(&project, "b", "copes take=100");
    project.gate("--update results").exits(0);
    project
}

#[test]
fn results_that_a_gate_has_judged_do_not_fill_the_gaps_of_a_later_run() {
    let project = with_two_results();
    project.gate("results").exits(0).says("2 compared");
    record(&project, "b", "copes take=100");
    for _ in 0..2 {
        project.gate("results").exits(1).says("2 results are of an earlier run").says("removed");
    }
    record(&project, "a", "copes take=100");
    project.gate("results").exits(0);
}

#[test]
fn a_test_that_now_skips_itself_is_not_covered_by_its_other_result() {
    let project = with_two_results();
    project.write("test", "[ -e no-gpu ] || copes take=100\n");
    record(&project, "a", "copes take=100");
    record(&project, "b", "sh test");
    project.write("no-gpu", "");
    record(&project, "b", "sh test");
    project.gate("results").exits(1).says("no device call was seen");
}

#[test]
fn results_of_an_earlier_build_do_not_count() {
    let project = with_two_results();
    project.write("test.sh", "copes take=100\n");
    record(&project, "a", "sh test.sh");
    project.write("test.sh", "copes take=100 launch\n");
    record(&project, "b", "sh test.sh");
    project.gate("results").exits(1).says("FAILED a@");
}

#[test]
fn shards_merge_only_with_those_of_the_same_named_run() {
    let project = with_two_results();
    for (name, run, code) in [("a", 1, 1), ("b", 2, 1), ("a", 2, 0)] {
        let variables = format!("export TIGHTFIT_RUN={run} TIGHTFIT_RESULTS=shards/{name}");
        project
            .shell(&format!("{variables}; tightfit {RUNNER} --name {name} copes take=100"))
            .exits(0);
        project.gate("shards").exits(code);
    }
}

#[test]
fn two_commands_never_share_a_name() {
    let project = with_copes();
    for size in [9000, 100] {
        project.recording("results", &format!("{RUNNER} copes take={size}")).exits(0);
    }
    project.gate("--update results").exits(1).says("two commands have this name");
}

#[test]
fn an_update_drops_a_case_only_on_request() {
    let project = with_copes();
    project.copes("a", "take=1").copes("b", "take=1").gate("--update").exits(0);
    project.gate("--update scenarios/a.yaml").says("--prune drops it");
    project.copes("b", "take=11000").gate("").exits(1).says("growth");
    project.gate("--update --prune scenarios/a.yaml").exits(0).says("dropped \"b\"");
}

#[test]
fn a_marginal_pass_fails_unless_it_is_waived() {
    let project = with_copes();
    let spare = project.run("--on dry --device t4 -- copes take=2").number("/headroom_bytes") / MIB;
    project.copes("a", &format!("take={spare}")).gate("--update");
    project.gate("").exits(1).says("marginal: it passes here");
    project.edit_baseline("waivers: []", "waivers: [{case: a, allow: marginal, reason: known}]");
    project.gate("").exits(0);
}

#[test]
fn a_partial_pass_claims_no_headroom_and_excuses_no_shortage() {
    build_c("results", &["-ldl"]);
    let (project, runner) = (Project::new(), format!("{RUNNER} --allow-wrong-results"));
    let ran = project.recording("results", &format!("{runner} results compute check"));
    assert!(!ran.exits(0).says("partial").stderr.contains("to spare"), "{}", ran.stderr);
    let gate = project.gate("--update results");
    assert!(!gate.exits(0).says("partial (dry), at least").stdout.contains("to spare"));
    let ran = project.recording("results", &format!("{runner} results compute log wants=20000"));
    assert!(!ran.exits(1).stderr.contains("to spare"), "{}", ran.stderr);
    let gate = project.gate("results");
    assert!(!gate.exits(1).says("at least").stdout.contains("to spare"), "{}", gate.stdout);
}

#[test]
fn a_test_binary_that_needs_the_driver_is_listed_and_may_leave_it_unused() {
    let program = build_c("results", &["-ldl"]);
    let project = with_copes();
    project.write(
        "gpu-0123456789abcdef",
        format!("#!/bin/sh\n{} && echo a: test\n", program.display()),
    );
    project.shell("chmod +x gpu-*").exits(0);
    let listed = project.tightfit(&format!("{RUNNER} ./gpu-0123456789abcdef --list"));
    assert_eq!(listed.exits(0).stdout, "a: test\n");
    // With no step, it only makes a context.
    record(&project, "idle", "copes");
    record(&project, "busy", "copes take=1");
    project.gate("--update results").exits(0).says("1 used no GPU");
    assert!(!fs::read_to_string(project.path(BASELINE)).unwrap().contains("idle"));
}

#[test]
fn the_reports_of_an_earlier_gate_do_not_survive_a_failed_one() {
    let project = with_two_results();
    let reports = "--junit g.xml --markdown g.md --html g.html";
    project.gate(&format!("{reports} results")).exits(0);
    project.gate(&format!("{reports} missing")).exits(2);
    for report in ["g.xml", "g.md", "g.html"] {
        assert!(!project.path(report).exists(), "{report}");
    }
    project.write("g.md", "My notes\n");
    project.gate(&format!("{reports} missing")).exits(2);
    assert_eq!(project.read("g.md"), "My notes\n");
}
