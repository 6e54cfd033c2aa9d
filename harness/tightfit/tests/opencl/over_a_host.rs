//! With the mock in the place of NVIDIA's OpenCL driver.

use crate::support::mock_card::mock_library;
use crate::support::{Project, build_c};

#[test]
fn the_card_keeps_its_uuid_place_and_architecture() {
    build_c("cl-identity", &["-lOpenCL"]);
    let driver = mock_library("mock-card.c", "opencl/libmock-opencl.so.1", &[]);
    let settings =
        [("TIGHTFIT_OPENCL_DRIVER", driver.to_str().unwrap()), ("CUDA_VISIBLE_DEVICES", "1,0")];
    Project::new()
        .on_mock_card(&settings, "run --on gpu --device t4 -- cl-identity")
        .says("1 x Tesla T4, UUID c2c3, at 1:57:6, on bus 57, architecture 8.9")
        .says("not the target's 7.5");
}

#[test]
fn what_the_driver_does_through_cuda_on_its_own_thread_is_not_charged() {
    build_c("cl-identity", &["-lOpenCL"]);
    let driver = mock_library("mock-card.c", "opencl/libmock-opencl.so.1", &[]);
    let settings = [
        ("TIGHTFIT_OPENCL_DRIVER", driver.to_str().unwrap()),
        ("MOCK_LARGE", "1"),
        ("MOCK_OPENCL_WORKER", "1"),
    ];
    Project::new()
        .on_mock_card(&settings, "run --on gpu --device t4 -- cl-identity")
        .says("the driver's own thread got error 0");
}
