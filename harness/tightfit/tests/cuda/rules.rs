//! What an image states, and what NVIDIA's documents allow. What needs a cubin is in `tests/runtime`.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use crate::program::{dry, dry_on, on_gpu, run_with, scenario};
use crate::support::{MIB, Project};

#[test]
fn a_block_may_not_pass_its_kernels_launch_bound() {
    dry("rules launch_bound").verdict("unsupported").refused("cuLaunchKernel", 1).says("of 128");
}

#[test]
fn a_cooperative_grid_fits_if_it_is_sized_by_the_occupancy() {
    for on in ["dry", "gpu"] {
        let run = |case| run_with(&format!("--on {on} --device rtx-5080"), case, &[]);
        run("rules cooperative 0").verdict("fits").says("504 blocks");
        run("rules cooperative 1").verdict("unsupported").refused("cuLaunchCooperativeKernel", 720);
    }
}

#[test]
fn code_that_only_the_host_lacks_is_not_held_against_the_program() {
    on_gpu("rules built_for sm_120", &[("MOCK_NO_CODE", "1")])
        .verdict("inconclusive")
        .says("build it for sm_90 too");
}

#[test]
fn code_that_was_chosen_for_the_host_is_not_held_against_the_target() {
    let run = |case| run_with("--on gpu --device t4", case, &[]);
    run("rules built_for sm_90 asking").verdict("inconclusive").says("whether it has other code");
    run("rules built_for sm_90").verdict("unsupported");
}

#[test]
fn a_debug_build_is_named() {
    dry("rules built_for debug").verdict("fits").says("built with -G");
}

#[test]
fn a_managed_variable_needs_managed_memory() {
    dry("rules managed_variable").verdict("fits");
    dry_on("--device t4 --without managed", "rules managed_variable").verdict("unsupported");
}

#[test]
fn a_look_up_is_a_refusal_only_for_a_program_that_does_not_get_past_it() {
    assert_eq!(
        dry_on("--device t4", "rules look_up another").verdict("fits").number("/refusals"),
        0
    );
    dry_on("--device t4", "rules look_up nothing").verdict("unsupported");
}

#[test]
fn the_spills_of_ptx_get_a_bound() {
    let ran = dry("rules spills 8000");
    let range = |end: u32| ran.number(&format!("/range/peak_bytes/{end}"));
    ran.verdict("fits").says("put ptxas on the PATH");
    assert!(range(1) - range(0) > 900 * MIB, "{}", ran.stderr);
    dry("rules spills 800").verdict("inconclusive").says("the spills of kernels");
}

#[test]
fn a_ptxas_that_fails_leaves_the_bound() {
    let project = Project::new();
    let ptxas = project.write("ptxas", "#!/bin/sh\nexit 255\n");
    set_permissions(&ptxas, Permissions::from_mode(0o755)).unwrap();
    let named = [("TIGHTFIT_PTXAS", ptxas.to_str().unwrap())];
    run_with("--verbose --on dry --device rtx-5080", "rules spills 800", &named)
        .verdict("inconclusive")
        .says("ptxas took")
        .says("LD_AUDIT starts with");
}

#[test]
fn a_heap_is_fixed_by_its_first_use_and_the_default_one_is_checked_only_by_computing() {
    dry("rules heap sized").verdict("fits");
    dry("rules heap default").verdict("inconclusive").says("the default heap");
    run_with("--on cpu --device rtx-5080", "rules heap default", &[]).verdict("fits");
}

#[test]
fn a_capture_forbids_what_its_graph_could_not_repeat() {
    dry("rules capture").verdict("fits");
}

#[test]
fn a_thread_with_no_context_may_free() {
    dry("rules free_with_no_context").verdict("fits");
}

#[test]
fn memory_that_has_no_rule_gets_a_note_or_a_doubt_by_its_bound() {
    assert!(!dry("rules many_events 9000").verdict("fits").stderr.contains("events"));
    dry("rules many_events 1000").verdict("fits").says("events may take up to");
    dry("rules many_events 60").verdict("inconclusive");
}

#[test]
fn managed_memory_needs_somewhere_to_be() {
    dry("rules managed 20").verdict("fits");
    dry("rules managed 40").verdict("inconclusive");
    dry_on("--device gtx-1050-ti", "rules managed 9").verdict("inconclusive");
}

#[test]
fn a_scenario_may_call_a_launch_by_its_former_name() {
    let keys = "device: rtx-5080\nfault: {call: cuLaunchKernelEx, nth: 2}";
    scenario(keys, "kernels three_launches").says("0 alone\n2 alone\n0 alone\n");
    let keys = "device: rtx-5080\nexpect: {verdict: out-of-memory, call: cuLaunchKernelEx}";
    scenario(keys, "kernels refused_launch_drops_the_stacks").exits(0);
}
