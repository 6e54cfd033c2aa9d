//! With no input. The machine is one that `tightfit run` poses.

use std::fs::File;

use crate::support::Project;
use crate::{assert_has, listing};

fn described(flags: &str) -> String {
    let program = env!("CARGO_BIN_EXE_tightfit");
    Project::new().tightfit(&format!("run --on dry {flags} -- '{program}' new")).stdout
}

#[test]
fn an_nvidia_card_comes_from_nvml() {
    let scenario = described("--device rtx-5080 --held 2GiB");
    assert_has(&scenario, &["like: rtx-5080", "total: 16303 MiB", "memory: 15880 MiB"]);
    assert!(scenario.contains("NVML") && scenario.contains("# held: 2048 MiB"), "{scenario}");
}

#[test]
fn slices_and_vgpus_are_recognised() {
    assert_has(
        &described("--device a100-mig-2g.20gb"),
        &["like: a100-mig-2g.20gb", "memory: 19968 MiB"],
    );
    let vgpu = described("--device h100l-1-12c");
    assert_has(&vgpu, &["like: h100l-1-12c", "memory: 12100 MiB"]);
    assert!(!vgpu.contains("held"), "{vgpu}");
}

#[test]
fn another_vendor_comes_from_opencl() {
    assert_has(
        &described("--device arc-a770 --memory 15GiB"),
        &["like: arc-a770", "memory: 15360 MiB"],
    );
}

#[test]
fn input_is_read_when_there_is_some() {
    let project = Project::new();
    let input = File::open(project.write("pasted", listing("table.txt"))).unwrap();
    project
        .finish(project.command(["new"]).stdin(input).output().unwrap())
        .exits(0)
        .says("like: rtx-3090");
}

#[test]
fn the_binary_starts_without_either_library() {
    let needed =
        std::process::Command::new("ldd").arg(env!("CARGO_BIN_EXE_tightfit")).output().unwrap();
    let needed = String::from_utf8_lossy(&needed.stdout);
    assert!(
        needed.contains("libc.so") && !needed.contains("OpenCL") && !needed.contains("nvidia"),
        "{needed}"
    );
}
