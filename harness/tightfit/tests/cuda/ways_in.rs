//! However a program finds the driver, it gets the shim or the run is inconclusive.

use crate::program::{command, dry, host_driver, on_gpu, program};
use crate::support::Ran;

fn was_capped(ran: Ran) {
    ran.verdict("out-of-memory").refused("cuMemAlloc", 2);
}

fn host_path() -> String {
    shell_words::quote(host_driver().to_str().unwrap()).into_owned()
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
fn what_an_older_driver_lacks_is_hidden() {
    let case = "ways_in exports libcuda.so.1 cuMemAlloc_v2 cuMemAllocAsync cuGetProcAddress_v2 cuCtxSetCurrent";
    assert_eq!(on_gpu(case, &[]).stdout, "1001");
    assert_eq!(dry(case).stdout, "1111");
}

#[test]
fn a_request_for_a_private_table_names_the_file_that_made_it() {
    dry("ways_in private_tables libcuda.so.1").exits(125).says("ways_in has NVIDIA's CUDA runtime");
}
