//! Kernels that run on the CPU.

use crate::program::run_with;
use crate::support::Ran;

const KERNELS: &str = "tests/cuda/programs/computed.ptx";

fn on(flags: &str, case: &str, module: &str) -> Ran {
    let module = format!("{}/{module}", env!("CARGO_MANIFEST_DIR"));
    run_with(flags, &format!("computed {case} {}", shell_words::quote(&module)), &[])
}

fn computed(case: &str) -> Ran {
    on("--on cpu --device rtx-5080 --timeout 100s", case, KERNELS)
}

#[test]
fn kernels_give_real_results() {
    for case in ["variables", "one_block_of_arguments", "graph", "heap", "linked"] {
        assert_eq!(computed(case).verdict("fits").json["ran_on"], "cpu", "{case}");
    }
    computed("print").says("before\nword 2\nafter\n");
}

#[test]
fn the_model_charges_what_it_charges_dry() {
    let dry = on("--on dry --device rtx-5080", "print", KERNELS);
    assert_eq!(computed("print").json["devices"], dry.json["devices"]);
}

#[test]
fn memory_is_backed_only_where_it_is_in_use() {
    computed("untouched_and_freed_memory_cost_nothing").verdict("fits");
}

#[test]
fn virtual_memory_keeps_its_contents_when_it_is_mapped_again() {
    let ran = computed("mapped_again");
    assert_eq!(ran.json["command"]["exited"], 0, "{}", ran.stderr);
}

#[test]
fn work_can_wait_for_what_the_host_does_later() {
    computed("flag_from_the_host").verdict("fits");
    computed("flag_from_another_stream").verdict("fits");
}

#[test]
fn a_fault_stays_until_a_reset_and_names_its_kernel_and_address() {
    let ran = computed("faults");
    let own = ran.stdout.trim();
    ran.verdict("failed").says(&format!("add stopped: an illegal read of global memory at {own},"));
    ran.says("misaligned").says("stop stopped: a trap");
}

#[test]
fn an_instruction_that_is_lacking_is_named() {
    computed("lacking").verdict("inconclusive").says("sample cannot run on the CPU").says("tex.1d");
}

#[test]
fn an_endless_kernel_ends_at_the_time_limit() {
    on("--on cpu --device rtx-5080 --timeout 1s", "endless", KERNELS)
        .verdict("timeout")
        .says("far slower on the CPU");
}

#[test]
fn ptx_comes_out_of_compressed_fatbins_and_a_cubin_has_none() {
    let load = |device, file| {
        on(
            &format!("--on cpu --device {device}"),
            "fatbin",
            &format!("src/device_code/fixtures/{file}"),
        )
    };
    load("t4", "cuda-12-lz4.fatbin").says("launched 0").verdict("fits");
    load("rtx-3060", "cuda-13-zstd.fatbin").says("launched 0").verdict("fits");
    let ran = load("h100", "relocatable.cubin");
    ran.says("launched 209").verdict("inconclusive").says("big_parameter has no PTX");
}
