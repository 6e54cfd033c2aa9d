use std::ptr;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use crate::memory::{first_version, second_version};
use crate::support::Project;
use crate::{inside, inside_scenario};

pub fn slice<'a>(nvml: &'a Nvml, card: &Device) -> Device<'a> {
    let mut slice = ptr::null_mut();
    // SAFETY: the handles are the library's own.
    unsafe {
        assert_eq!(nvml.lib().nvmlDeviceGetMigDeviceHandleByIndex(card.handle(), 1, &mut slice), 6);
        assert_eq!(nvml.lib().nvmlDeviceGetMigDeviceHandleByIndex(card.handle(), 0, &mut slice), 0);
        Device::new(slice, nvml)
    }
}

#[test]
fn in_a_container_only_the_slice_answers() {
    let keys = "device: {like: a100-mig-2g.20gb, nvml_memory: no-permission, nvml_processes: no-permission}";
    let ran = inside_scenario(keys, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        assert_eq!(first_version(nvml, &card).err(), Some(4));
        assert!(matches!(card.running_compute_processes(), Err(NvmlError::NoPermission)));
        let slice = nvml.device_by_uuid(slice(nvml, &card).uuid().unwrap()).unwrap();
        assert!(
            slice.name().unwrap().ends_with(" MIG 2g.20gb")
                && !card.name().unwrap().contains("MIG")
        );
        assert_eq!(first_version(nvml, &slice).unwrap().total >> 30, 19);
        assert_eq!(slice.running_compute_processes().unwrap().len(), 0);
    });
    ran.verdict("recovered").refused("nvmlDeviceGetMemoryInfo", 4);
}

#[test]
fn unified_memory_has_no_figures_but_has_processes() {
    let ran = inside_scenario("device: {like: t4, nvml_memory: not-supported}", |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        assert_eq!(
            [second_version(nvml, &card).err(), first_version(nvml, &card).err()],
            [Some(3); 2]
        );
        assert!(card.running_compute_processes().is_ok());
    });
    ran.refused("nvmlDeviceGetMemoryInfo_v2", 3);
}

#[test]
fn a_whole_card_has_no_slice() {
    inside("--device t4", |nvml| {
        let (card, mut count) = (nvml.device_by_index(0).unwrap(), 9);
        // SAFETY: the handle is the library's own.
        unsafe {
            assert_eq!(nvml.lib().nvmlDeviceGetMigMode(card.handle(), &mut 0, &mut 0), 3);
            assert_eq!(nvml.lib().nvmlDeviceGetMaxMigDeviceCount(card.handle(), &mut count), 0);
        }
        assert_eq!(count, 0);
    });
}

#[test]
fn a_program_that_needs_the_figures_is_unsupported_live_and_on_replay() {
    let project = Project::new();
    project.write("unified.yaml", "like: t4\nnvml_memory: not-supported");
    project.write(
        "size.py",
        "from ctypes import *\nnvml, card = CDLL('libnvidia-ml.so.1'), c_void_p()\nnvml.nvmlInit_v2()\n\
         nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(card))\nexit(nvml.nvmlDeviceGetMemoryInfo(card, (c_uint64 * 3)()))",
    );
    project
        .run("--device unified.yaml --on dry -- python3 size.py")
        .verdict("unsupported")
        .exits(1);
    project.run("--device t4 --on dry --trace t -- python3 size.py").only_looked();
    project.tightfit("replay t --device unified.yaml --json outcome.json").verdict("unsupported");
    project
        .tightfit("replay t --device l4")
        .says("the program read the device's size, free memory");
}
