//! The stand-ins for NVIDIA's libraries, and what a Python program's report says.

#![cfg(target_arch = "x86_64")]

#[path = "../support/mod.rs"]
mod support;

mod python;

use support::{MIB, Project, Ran, build_c};

fn run(flags: &str, case: &str) -> Ran {
    build_c("libraries", &["-ldl", "-std=gnu17"]);
    Project::new().run(&format!("--on dry {flags} -- libraries {case}"))
}

#[test]
fn objects_keep_their_settings_and_calls_check_their_pointers() {
    run("--device t4", "behaves").verdict("fits");
}

#[test]
fn code_is_charged_once_and_each_living_handle_by_the_architecture() {
    for (device, mib) in [("t4", 4 + 2 * 8), ("h100", 4 + 2 * 64)] {
        let ran = run(&format!("--device {device}"), "handles");
        ran.verdict("fits").says("NVIDIA's libraries take for themselves");
        assert_eq!(ran.number("/devices/0/at_peak/libraries"), mib * MIB);
        assert_eq!(ran.number("/devices/0/peak_live_bytes"), 4 * MIB);
        assert!(ran.number("/range/peak_bytes/1") >= ran.number("/peak_bytes") + 48 * MIB);
    }
}

#[test]
fn the_workspace_variable_sizes_a_handle() {
    build_c("libraries", &["-ldl", "-std=gnu17"]);
    let ran = Project::new()
        .run("--on dry --device t4 -- env CUBLAS_WORKSPACE_CONFIG=:4096:8 libraries one");
    assert_eq!(ran.number("/devices/0/at_peak/libraries"), (4 + 32) * MIB);
}

#[test]
fn a_handle_can_be_what_does_not_fit() {
    let peak = run("--device h100", "one").number("/peak_bytes");
    let ran = run(&format!("--device h100 --memory {}B", peak - 32 * MIB), "one");
    ran.verdict("out-of-memory").refused("cublasCreate_v2", 2).says("a library's own memory");
}

#[test]
fn workspaces_follow_the_problems_sizes() {
    run("--device t4", "workspaces").verdict("fits");
}

#[test]
fn a_plan_holds_its_work_area_and_the_manuals_range_can_make_a_pass_marginal() {
    let ran = run("--device t4", "transforms");
    assert_eq!(ran.verdict("fits").json["marginal"], false);
    assert_eq!(ran.number("/devices/0/at_peak/libraries"), (4 + 8 + 4 + 64) * MIB);
    let tight = run(
        &format!("--device t4 --memory {}B", ran.number("/peak_bytes") + 500 * MIB),
        "transforms",
    );
    tight.verdict("fits").says("a library's real workspace may be up to");
}

#[test]
fn narrow_floats_need_a_card_that_computes_in_them() {
    run("--device rtx-3060", "narrow 28").verdict("unsupported").says("FP8 needs 8.9");
    run("--device rtx-4090", "narrow 28").verdict("fits");
    run("--device rtx-4090", "narrow 33").verdict("unsupported").says("FP4 needs 10.0");
}

#[test]
fn the_libraries_of_cuda_13_refuse_an_old_card() {
    let ran = run("--device v100-16gb", "newest");
    ran.verdict("unsupported").says("status 8").says("use a build for CUDA 12");
    run("--device t4", "newest").says("status 0");
    run("--device v100-16gb", "workspaces").verdict("fits").says("cuDNN 9.11 and later do not run");
}

#[test]
fn a_function_with_no_stand_in_is_named() {
    run("--device t4", "lacking")
        .verdict("inconclusive")
        .says("cublasXtCreate")
        .says("cudnnCTCLoss_v8");
}

#[test]
fn a_call_that_would_compute_fails_on_the_cpu_and_is_named() {
    build_c("libraries", &["-ldl", "-std=gnu17"]);
    let ran = Project::new().run("--on cpu --device t4 -- libraries multiplies");
    ran.says("status 13").verdict("inconclusive").says("cublasSgemm_v2 cannot run on the CPU");
}
