//! Programs on the CUDA runtime, built by nvcc and run with no GPU. With no nvcc they show as ignored.

mod nvcc;
#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
use nvcc::Linkage::{self, Relinked, Shared, Static, Stripped};
use nvcc::program;
use support::{GIB, Project, Ran};

/// The cases of `api.cu` that check their own answers.
const SELF_CHECKING: [&str; 18] = [
    "properties",
    "linear_memory",
    "nothing_at_all",
    "arrays",
    "pools",
    "copies",
    "large_buffers",
    "symbols",
    "limits_and_reset",
    "attributes",
    "launch chevrons",
    "launch plain",
    "launch cooperative",
    "launch configured",
    "launch captured",
    "launch node",
    "graph_memory",
    "last_error",
];

macro_rules! named {
    ($($test:ident),*) => { [$((stringify!($test), $test as _)),*] };
}

type Case = (&'static str, fn(Linkage));

fn main() -> ExitCode {
    let mut tests: Vec<(String, Box<dyn FnOnce() + Send>)> = Vec::new();
    for linkage in [Shared, Static, Relinked] {
        for case in SELF_CHECKING {
            let test =
                move || assert_eq!(api(linkage, case).passes_its_checks().number("/refusals"), 0);
            tests.push((format!("{linkage:?}::{case}"), Box::new(test)));
        }
        let each: [Case; _] = named![
            a_request_past_the_card_is_refused,
            a_launch_can_be_refused,
            a_missing_function_is_named,
            each_device_is_charged_for_itself,
            thrust_needs_room_for_its_data_twice
        ];
        for (name, test) in each {
            tests.push((format!("{linkage:?}::{name}"), Box::new(move || test(linkage))));
        }
    }
    let once: [(&str, fn()); _] = named![
        a_stripped_program_is_told_how_to_relink,
        a_relinked_program_uses_the_vendors_library_outside_a_run,
        a_size_that_is_stored_on_the_device_steers_the_program,
        a_failure_after_reading_skipped_results_says_so,
        thrust_sorts_on_the_cpu,
        relocatable_code_is_linked_again_for_a_newer_card,
        a_failed_assertion_is_printed_and_gives_its_error,
        asking_about_a_device_starts_no_context,
        occupancy_is_what_nvidias_calculator_gives,
        registers_limit_a_block,
        a_kernel_that_only_the_device_launches_counts_for_the_stacks
    ];
    tests.extend(once.map(|(name, test)| (name.to_owned(), Box::new(test) as _)));
    let skipped = !nvcc::is_installed();
    let trial = |(name, test): (String, Box<dyn FnOnce() + Send>)| {
        let run = || {
            test();
            Ok(())
        };
        let kind = if skipped { "no nvcc on PATH" } else { "" };
        Trial::test(name, run).with_ignored_flag(skipped).with_kind(kind)
    };
    libtest_mimic::run(&Arguments::from_args(), tests.into_iter().map(trial).collect()).exit_code()
}

fn dry(devices: &str, command: &str) -> Ran {
    Project::new().run(&format!("--on dry --device {devices} -- {command}"))
}

fn api(linkage: Linkage, case: &str) -> Ran {
    dry("rtx-5080", &format!("{} {case}", program("api", linkage)))
}

fn a_request_past_the_card_is_refused(linkage: Linkage) {
    api(linkage, "allocate 15").verdict("fits");
    api(linkage, "allocate 16").exits(1).refused("cuMemAlloc", 2).says("out of memory\n");
}

fn a_launch_can_be_refused(linkage: Linkage) {
    api(linkage, "launch_on_a_full_card").exits(1).refused("cuLaunchKernel", 2).says("deep");
}

fn a_missing_function_is_named(linkage: Linkage) {
    api(linkage, "lacking").verdict("inconclusive").says("ImportExternalMemory");
}

fn each_device_is_charged_for_itself(linkage: Linkage) {
    dry("rtx-5080 --device rtx-5080", &format!("{} two_devices", program("api", linkage)))
        .verdict("fits");
}

/// The sort's scratch space is as large as its data.
fn thrust_needs_room_for_its_data_twice(linkage: Linkage) {
    let sort = |millions: u32| dry("t4", &format!("{} {millions}", program("thrust", linkage)));
    let peak = sort(1500).verdict("fits").number("/devices/0/peak_bytes");
    assert!((12_000_000_000..12_000_000_000 + GIB).contains(&peak), "{peak}");
    sort(2000).exits(1).refused("cuMemAlloc", 2).says("bad_alloc");
}

fn a_stripped_program_is_told_how_to_relink() {
    let mend = r#"NVCC_PREPEND_FLAGS="-L$(tightfit static-runtime)""#;
    api(Stripped, "allocate 1").verdict("inconclusive").says("api-Stripped").says(mend);
}

fn a_relinked_program_uses_the_vendors_library_outside_a_run() {
    let libraries = r#"$(dirname "$(command -v nvcc)")/../lib64"#;
    let line = format!("LD_LIBRARY_PATH={libraries} {} allocate 0", program("api", Relinked));
    let output = Command::new("sh").args(["-c", &line]).output().unwrap();
    // With a driver or without one, NVIDIA's runtime has a message for the result.
    assert!(output.stderr.is_empty() && output.stdout.len() > 5, "{output:?}");
}

fn a_size_that_is_stored_on_the_device_steers_the_program() {
    api(Static, "steered_by_a_stored_size 15").verdict("fits");
    api(Static, "steered_by_a_stored_size 16").exits(1).refused("cuMemAlloc", 2);
}

fn a_failure_after_reading_skipped_results_says_so() {
    let ran = api(Static, "checks_a_result");
    assert_eq!(ran.json["notes"][0]["code"], "skipped-results", "{}", ran.stderr);
}

fn asking_about_a_device_starts_no_context() {
    assert_eq!(api(Static, "properties").number("/devices/0/peak_bytes"), 0);
}

fn on_cpu(device: &str, command: &str) -> Ran {
    Project::new().run(&format!("--on cpu --device {device} -- {command}"))
}

fn thrust_sorts_on_the_cpu() {
    let sort = format!("{} 1", program("thrust", Static));
    let peak = dry("t4", &sort).number("/peak_bytes");
    assert_eq!(on_cpu("t4", &format!("{sort} check")).verdict("fits").number("/peak_bytes"), peak);
}

fn relocatable_code_is_linked_again_for_a_newer_card() {
    let program = nvcc::relocatable_program();
    for device in ["rtx-3060", "rtx-5080"] {
        on_cpu(device, &program).verdict("fits").says("heap 1000 0.5\n");
    }
    dry("rtx-5080", &format!("{program} assert")).verdict("fits");
    dry("t4", &format!("{program} assert")).verdict("unsupported");
}

fn a_failed_assertion_is_printed_and_gives_its_error() {
    on_cpu("rtx-3060", &format!("{} assert", nvcc::relocatable_program()))
        .says("Assertion `value == 1` failed.")
        .says("device-side assert triggered");
}

fn with_ptxas(device: &str, command: &str) -> Ran {
    let run = format!("tightfit run --json outcome.json --on dry --device {device} -- {command}");
    Project::new().shell(&format!("unset TIGHTFIT_PTXAS; {run}"))
}

fn occupancy_is_what_nvidias_calculator_gives() {
    let program = nvcc::built_with("blocks", "");
    for device in ["t4", "a100-80gb", "rtx-3060", "rtx-4090", "h100", "b200", "rtx-5080"] {
        with_ptxas(device, &format!("{program} occupancy")).passes_its_checks().says("168 255");
    }
    for device in ["p100-16gb", "gtx-1080-ti", "v100-16gb"] {
        dry(device, &format!("{program} old")).passes_its_checks();
    }
}

/// The second card compiles the PTX.
fn registers_limit_a_block() {
    let program = nvcc::built_with("blocks", "");
    for device in ["t4", "rtx-5080"] {
        with_ptxas(device, &format!("{program} 256")).verdict("fits");
        with_ptxas(device, &format!("{program} 257")).refused("cuLaunchKernel", 701);
    }
}

/// Stacks of 16 KiB take 660 MiB on this card.
fn a_kernel_that_only_the_device_launches_counts_for_the_stacks() {
    let ran = dry("t4", &nvcc::built_with("parent", "-rdc=true"));
    assert!(ran.verdict("fits").number("/peak_bytes") > GIB * 2 / 3, "{}", ran.stderr);
}
