//! The mock host is of architecture 9.0, and its programs choose their kernels for that.

use crate::program::{program, run_with, scenario_on_gpu};
use crate::support::{Project, Ran};

fn opting_in(device: &str, kib: u32) -> Ran {
    run_with(&format!("--on gpu --device {device}"), &format!("host shared_memory {kib}"), &[])
}

#[test]
fn on_another_architecture_the_hosts_shared_memory_is_let_through() {
    for device in ["rtx-4090", "t4"] {
        opting_in(device, 192)
            .verdict("fits")
            .says("the limit is 232448")
            .says("work takes 192 KiB");
    }
}

#[test]
fn what_neither_card_has_is_refused() {
    opting_in("rtx-4090", 300).verdict("unsupported").refused("cuFuncSetAttribute", 1);
}

#[test]
fn it_is_enforced_when_the_scenario_asks_or_the_architectures_match() {
    for keys in [
        "device: rtx-4090\nstrict_shared_memory: true",
        "device: {like: h200, shared_memory: 99 KiB}",
    ] {
        let ran = scenario_on_gpu(keys, "host shared_memory 192", &[]);
        ran.verdict("unsupported").refused("cuFuncSetAttribute", 1).says("the limit is 101376");
    }
}

#[test]
fn a_replay_lets_it_through_too_and_notes_it_only_where_it_is_lacking() {
    let project = Project::new();
    let record = format!(
        "run --on gpu --device h200 --trace it.trace -- {} shared_memory 192",
        program("host")
    );
    let live = project.on_mock_card(&[("MOCK_LARGE", "1")], &record);
    let replayed = project.tightfit("replay it.trace --device rtx-4090 --json outcome.json");
    replayed.verdict("fits").says("work takes 192 KiB");
    assert!(!live.exits(0).stderr.contains("work takes"), "{}", live.stderr);
}

#[test]
fn a_cluster_is_let_through_only_for_a_program_that_read_the_architecture() {
    let run = |case| run_with("--on gpu --device rtx-4090", case, &[]);
    run("host cluster chosen").verdict("fits").says("not the target's 8.9");
    run("host cluster").verdict("unsupported");
}
