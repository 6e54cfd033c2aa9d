//! `tightfit explain`, and the same text from the other commands.

use crate::support::with_cl;
use crate::with_cu;

const FAILS: &str = "cu take=2000 launch=101968 take=2000";

#[test]
fn run_explain_replay_and_a_failing_trial_say_the_same() {
    let project = with_cu();
    let ran = project.run(&format!("--on dry --device rtx-5080 --trace t -- {FAILS}"));
    let explained = project.tightfit("explain t");
    assert_eq!(explained.exits(0).stdout, ran.stderr);
    assert!(explained.stdout.lines().count() <= 16, "{}", explained.stdout);

    project.write("it.yaml", format!("version: 1\ndevice: rtx-5080\non: [dry]\nrun: {FAILS}"));
    project.tightfit("test it.yaml").says(&explained.stdout);

    project.run(&format!("--on dry --device h200 --trace big -- {FAILS}")).verdict("fits");
    let replayed = project.tightfit("replay big --device rtx-5080 --json outcome.json");
    for key in ["cause", "call_stack", "allocations"] {
        assert_eq!(replayed.json[key], ran.json[key]);
    }
}

#[test]
fn a_pass_is_explained_by_what_was_live_at_its_peak() {
    let project = with_cu();
    project.run(
        "--on dry --device t4 --trace t -- cu take=900 free=0 take=500 take=600 free=1 take=100",
    );
    project.tightfit("explain t").exits(0).says("1100 MiB  2 x cuMemAlloc in perform at cu.c:");
}

#[test]
fn a_buffer_counts_only_for_the_part_that_is_on_the_device() {
    let project = with_cl();
    project.run("--on dry --device t4 --trace t -- cl buffer=4000 sub=0,0,100 write=1 take=300");
    let explained = project.tightfit("explain t");
    explained.says("300 MiB  clEnqueueWriteBuffer").says("100 MiB  clEnqueueWriteBuffer");
}

#[test]
fn a_cut_trace_is_explained_as_far_as_it_goes() {
    let project = with_cu();
    project.run(&format!("--on dry --device rtx-5080 --trace t -- {FAILS}"));
    let trace = std::fs::read(project.path("t")).unwrap();
    project.write("cut", &trace[..trace.len() - 20]);
    project.tightfit("explain cut --html p.html").exits(0).says("truncated").says("prover::big");
}

#[test]
fn bad_input_is_refused_and_loses_nothing() {
    let project = with_cu();
    project.write("notes", "hello\n");
    project.write("p.html", "old");
    project.tightfit("explain notes --html p.html").exits(2).says("notes is not a trace");
    assert_eq!(project.read("p.html"), "old");
    project.run("--on dry --device t4 --trace t -- cu take=1");
    project.tightfit("explain t --html no/p.html").exits(2).says("cannot write no/p.html");
    project.tightfit("explain t --html ./t").exits(2).says("is an input");
    project.tightfit("explain t").exits(0);
}

#[test]
fn a_name_cannot_send_control_codes_to_the_terminal() {
    let project = with_cu();
    let rest = r#"neighbours: [{name: "a\e[2J\nb", holds: 9 GiB}]"#;
    project
        .write("it.yaml", format!("version: 1\ndevice: t4\non: [dry]\nrun: cu take=9000\n{rest}"));
    let ran = project.run("it.yaml");
    assert!(!ran.says(r"a\u{1b}[2J\nb").stderr.contains('\x1b'));
}
