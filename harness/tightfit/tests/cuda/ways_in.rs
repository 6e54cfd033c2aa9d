//! However a program finds the driver, it gets the shim or the run is inconclusive.

use crate::program::{command, dry, on_gpu, program, scenario_on_gpu};
use crate::support::Ran;
use crate::support::mock_card::{mock_driver, mock_library};

fn was_capped(ran: Ran) {
    ran.verdict("out-of-memory").refused("cuMemAlloc", 2);
}

fn host_path() -> String {
    shell_words::quote(mock_driver().to_str().unwrap()).into_owned()
}

#[test]
fn by_either_name_or_an_absolute_path() {
    for name in ["libcuda.so", "libcuda.so.1", &host_path()] {
        was_capped(dry(&format!("ways_in by_name {name}")));
        was_capped(on_gpu(&format!("ways_in by_name {name}"), &[]));
    }
}

#[test]
fn by_either_name_with_the_audit_library_off() {
    for name in ["libcuda.so", "libcuda.so.1"] {
        was_capped(on_gpu(&format!("ways_in by_name {name}"), &[("TIGHTFIT_AUDIT", "off")]));
    }
}

#[test]
fn through_both_versions_of_the_address_look_up() {
    was_capped(dry("ways_in by_address libcuda.so.1 11080"));
    was_capped(dry("ways_in by_address libcuda.so.1 13000"));
    was_capped(on_gpu("ways_in by_address libcuda.so.1 11040", &[]));
}

#[test]
fn an_allocator_that_is_not_wrapped_makes_the_run_inconclusive() {
    on_gpu("ways_in by_address libcuda.so.1 99000", &[]).exits(125).says("a version of cuMemAlloc");
}

#[test]
fn through_a_driver_that_only_loads_another() {
    let inner = mock_library("mock-card.c", "store/libcuda.so.1.1", &[]);
    let inner = format!("-DINNER=\"{}\"", inner.display());
    let loader = mock_library("mock/loader.c", "loader/libcuda.so.1", &[&inner, "-ldl"]);
    let path = [("LD_LIBRARY_PATH", loader.parent().unwrap().to_str().unwrap())];
    was_capped(on_gpu("ways_in by_name libcuda.so.1", &path));
    was_capped(on_gpu("ways_in by_address libcuda.so.1 11040", &path));
}

#[test]
fn a_newer_driver_on_the_scenarios_path_is_the_one_beneath() {
    let newer = mock_library("mock-card.c", "compat/libcuda.so.1", &["-DMOCK_VERSION=13000"]);
    let env = serde_json::json!({"LD_LIBRARY_PATH": newer.parent()});
    let case = "ways_in identity libcuda.so.1 0";
    scenario_on_gpu(&format!("device: t4\nenv: {env}"), case, &[]).says("version 13000");
    scenario_on_gpu("device: t4", case, &[]).says("version 11080");
}

#[test]
fn beside_a_library_with_static_thread_storage_and_a_small_stack() {
    let library = mock_library("mock/storage.c", "libstorage.so.1", &["-pthread"]);
    let preload = shell_words::quote(library.to_str().unwrap());
    was_capped(in_a_child(&format!("env LD_PRELOAD={preload}"), "by_name libcuda.so.1", &[]));
}

#[test]
fn per_thread_variants_keep_their_meaning() {
    let ran = dry("ways_in per_thread_streams libcuda.so.1");
    ran.verdict("out-of-memory").refused("cuMemAllocAsync", 2);
    assert_eq!(ran.number("/refusals"), 1);
}

#[test]
fn through_an_rpath() {
    was_capped(on_gpu("host allocate 20", &[]));
}

fn in_a_child(prefix: &str, case: &str, variables: &[(&str, &str)]) -> Ran {
    let line = format!(
        "run --json outcome.json --device rtx-5080 -- {prefix} {} {case}",
        program("ways_in")
    );
    command(&line, variables)
}

#[test]
fn from_a_child_with_its_own_search_path() {
    was_capped(in_a_child("env LD_LIBRARY_PATH=/nowhere", "by_name libcuda.so.1", &[]));
}

#[test]
fn from_a_child_with_no_environment() {
    was_capped(in_a_child("env -i", "by_name libcuda.so.1", &[]));
}

#[test]
fn a_process_that_gets_round_the_shim_makes_the_run_inconclusive() {
    let case = format!("lingering {} 700", host_path());
    in_a_child("", &case, &[("TIGHTFIT_AUDIT", "off")]).exits(125).says("without the shim");
}

#[test]
fn a_second_driver_in_a_namespace_of_its_own_makes_the_run_inconclusive() {
    let ran = on_gpu(&format!("ways_in in_a_namespace libcuda.so.1 {}", host_path()), &[]);
    assert_eq!(ran.verdict("inconclusive").json["command"]["exited"], 0);
}

#[test]
fn what_an_older_driver_lacks_is_hidden() {
    let case = "ways_in exports libcuda.so.1 cuMemAlloc_v2 cuMemAllocAsync cuGetProcAddress_v2 cuCtxSetCurrent";
    assert_eq!(on_gpu(case, &[]).stdout, "1001");
    assert_eq!(dry(case).stdout, "1111");
}

#[test]
fn a_request_for_a_private_table_names_the_file_that_made_it() {
    dry("ways_in private_tables libcuda.so.1").exits(125).says("ways_in has NVIDIA's CUDA runtime");
}
