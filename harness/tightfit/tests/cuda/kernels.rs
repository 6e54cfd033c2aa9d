//! Modules, launches and graphs.

use crate::program::{dry, dry_on, scenario};

#[test]
fn stacks_grow_at_launches_and_shrink_with_the_limit() {
    dry("kernels stacks_grow_and_shrink").verdict("fits");
}

#[test]
fn a_refused_launch_drops_the_stacks_until_the_next() {
    let ran = dry("kernels refused_launch_drops_the_stacks");
    ran.verdict("out-of-memory").refused("cuLaunchKernel", 2);
    assert_eq!(ran.json["refusal"]["kernel"], "work");
}

#[test]
fn a_launch_that_the_driver_rejects_takes_nothing() {
    dry("kernels bad_launch_takes_nothing").verdict("fits");
}

#[test]
fn an_enumerated_function_is_charged() {
    dry("kernels enumerated_function").verdict("fits");
}

#[test]
fn a_module_takes_its_globals_at_once() {
    dry("kernels module_globals").only_looked();
    dry("kernels linked_ptx").only_looked();
    dry("kernels no_code").verdict("inconclusive").says("its image could not be read");
}

#[test]
fn a_library_waits_for_its_first_launch_unless_loading_is_eager() {
    dry("kernels library_globals").verdict("fits");
    let eager = "device: rtx-5080\nenv: {CUDA_MODULE_LOADING: EAGER}";
    scenario(eager, "kernels library_globals at-once").verdict("fits");
}

#[test]
fn code_for_a_newer_card_does_not_load() {
    dry_on("--device t4", "kernels code_for_a_newer_card").refused("cuModuleLoadData", 209);
}

#[test]
fn shared_memory_is_the_targets() {
    dry_on("--device rtx-4090", "kernels shared_memory")
        .says("101376\n")
        .verdict("unsupported")
        .refused("cuFuncSetAttribute", 1);
    dry_on("--device h200", "kernels shared_memory").says("232448\n").verdict("fits");
}

#[test]
fn a_fault_counts_each_launch_once() {
    scenario("device: rtx-5080\nfault: {call: cuLaunchKernel, nth: 2}", "kernels three_launches")
        .says("0 alone\n2 alone\n0 alone\n");
}

#[test]
fn a_neighbour_arrives_at_a_launch_that_takes_nothing() {
    let keys = "device: rtx-5080\nneighbours: [{name: miner, holds: 10GiB, arrives: {kernel: work, nth: 2}}]";
    scenario(keys, "kernels three_launches").says("0 alone\n0 crowded\n0 crowded\n");
}

#[test]
fn calls_during_capture_take_nothing_until_the_graph_runs() {
    dry("kernels capture_takes_nothing").verdict("fits");
}

#[test]
fn branches_of_a_graph_do_not_share_memory() {
    dry("kernels branches_do_not_share").verdict("fits");
}

#[test]
fn a_graphs_allocation_outlives_its_launch() {
    dry("kernels graph_allocation_outlives_the_launch")
        .verdict("out-of-memory")
        .refused("cuGraphLaunch", 2);
}

#[test]
fn kernels_in_child_graphs_and_updates_take_stacks() {
    dry("kernels child_graphs_and_updates").verdict("fits");
}
