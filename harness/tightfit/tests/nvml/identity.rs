use std::ptr;

use nvml_wrapper::enums::device::DeviceArchitecture;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper_sys::bindings::{nvmlDevice_t, nvmlPciInfoExt_v1_t};

use crate::inside;
use crate::support::Project;

#[test]
fn lists_the_nvidia_devices_and_finds_each_again() {
    inside("--device t4 --device arc-a770 --device rtx-5080", |nvml| {
        assert_eq!(nvml.device_count().unwrap(), 2);
        let [t4, rtx] = [0, 1].map(|index| nvml.device_by_index(index).unwrap());
        assert_eq!(
            [t4.name().unwrap(), rtx.name().unwrap()],
            ["Tesla T4", "NVIDIA GeForce RTX 5080"]
        );
        assert_eq!([t4.num_cores().unwrap(), rtx.num_cores().unwrap()], [2560, 10752]);
        assert_eq!(t4.architecture().unwrap(), DeviceArchitecture::Turing);
        let capability = rtx.cuda_compute_capability().unwrap();
        assert_eq!((capability.major, capability.minor), (12, 0));

        let (uuid, pci) = (rtx.uuid().unwrap(), rtx.pci_info().unwrap());
        assert_eq!((uuid.len(), pci.bus, pci.bus_id.as_str()), (40, 3, "00000000:03:00.0"));
        assert_eq!(nvml.device_by_uuid(uuid).unwrap().index().unwrap(), 1);
        for bus_id in ["00000000:03:00.0", "0000:03:00.0", "3:0.0"] {
            assert_eq!(nvml.device_by_pci_bus_id(bus_id).unwrap().index().unwrap(), 1);
        }
        assert!(matches!(nvml.device_by_pci_bus_id("0000:02:00.0"), Err(NvmlError::NotFound)));
        assert!(matches!(nvml.device_by_pci_bus_id("bus"), Err(NvmlError::InvalidArg)));
        assert!(matches!(nvml.device_by_uuid("GPU-1"), Err(NvmlError::NotFound)));
        assert!(matches!(nvml.device_by_index(2), Err(NvmlError::InvalidArg)));
        assert!(matches!(t4.power_usage(), Err(NvmlError::NotSupported)));
    })
    .only_looked();
}

#[test]
fn a_whole_card_that_could_be_partitioned_says_that_it_is_not() {
    inside("--device h200 --device rtx-4090", |nvml| {
        let mode = |index| {
            let (card, mut current) = (nvml.device_by_index(index).unwrap(), 9);
            // SAFETY: the handle is the library's, and both places are live.
            (
                unsafe { nvml.lib().nvmlDeviceGetMigMode(card.handle(), &mut current, &mut 0) },
                current,
            )
        };
        assert_eq!([mode(0), mode(1)], [(0, 0), (3, 9)]);
    });
}

#[test]
fn bad_calls_get_the_real_librarys_codes() {
    inside("--device t4", |nvml| {
        let (library, device) = (nvml.lib(), nvml.device_by_index(0).unwrap());
        let mut name = [0; 9];
        // SAFETY: every pointer is null or has the room that is stated, and the stray handle is
        // only compared.
        unsafe {
            let handle = device.handle();
            assert_eq!(library.nvmlDeviceGetName(handle, name.as_mut_ptr(), 8), 7);
            assert_eq!(library.nvmlDeviceGetName(handle, name.as_mut_ptr(), 9), 0);
            assert_eq!(library.nvmlDeviceGetName(handle, ptr::null_mut(), 9), 2);
            assert_eq!(library.nvmlDeviceGetName(8 as nvmlDevice_t, name.as_mut_ptr(), 9), 2);
            assert_eq!(library.nvmlDeviceGetMemoryInfo(handle, ptr::null_mut()), 2);
            assert_eq!(library.nvmlDeviceGetMemoryInfo_v2(handle, &mut std::mem::zeroed()), 25);

            let version = size_of::<nvmlPciInfoExt_v1_t>() as u32 | 1 << 24;
            let mut pci = nvmlPciInfoExt_v1_t { version, ..std::mem::zeroed() };
            assert_eq!((library.nvmlDeviceGetPciInfoExt(handle, &mut pci), pci.bus), (0, 1));

            assert_eq!([library.nvmlShutdown(), library.nvmlShutdown()], [0, 1]);
            assert_eq!(library.nvmlDeviceGetCount_v2(&mut 0), 1);
            assert_eq!(library.nvmlInit_v2(), 0);
        }
    });
}

#[test]
fn a_machine_without_an_nvidia_device_has_no_driver() {
    let start = "import ctypes; print('code', ctypes.CDLL('libnvidia-ml.so').nvmlInit_v2())";
    Project::new()
        .run(&format!("--device arc-a770 --on dry -- python3 -c \"{start}\""))
        .says("code 9");
}
