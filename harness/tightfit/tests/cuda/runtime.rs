//! What can be shown of the CUDA runtime with no nvcc. The rest is in `tests/runtime`.

use crate::support::{Project, Ran, build_c};

fn run(arguments: &str) -> Ran {
    build_c("runtime-versions", &["-ldl"]);
    Project::new().run(&format!("--on dry --device t4 -- runtime-versions {arguments}"))
}

#[test]
fn each_major_version_has_its_own_library_and_layouts() {
    for (soname, function, said) in [
        ("libcudart.so.11.0", "cudaGetDeviceProperties", "CUDA 11, 728"),
        ("libcudart.so.12", "cudaGetDeviceProperties_v2", "CUDA 12, 1032"),
        ("libcudart.so.13", "cudaGetDeviceProperties", "CUDA 13, 1008"),
    ] {
        let ran = run(&format!("{soname} {function}"));
        ran.verdict("fits").says(&format!("{said} bytes for Tesla T4, error 0"));
    }
}

#[test]
fn a_damaged_image_gets_an_error_and_a_note() {
    for promised in [4000, 500_000, i64::MAX] {
        let ran = run(&format!("libcudart.so.13 damaged {promised}"));
        ran.verdict("inconclusive").says("error 200").says("the image is damaged");
    }
}

#[test]
fn an_archive_is_offered_only_for_a_known_version() {
    Project::new().tightfit("static-runtime --cuda 9").exits(2).says("CUDA 11, 12 and 13");
}
