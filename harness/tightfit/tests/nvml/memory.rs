use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::{nvmlMemory_t, nvmlMemory_v2_t};

use crate::support::{GIB, MIB};
use crate::{inside, inside_scenario};

pub fn first_version(nvml: &Nvml, device: &Device) -> Result<nvmlMemory_t, u32> {
    let mut memory = nvmlMemory_t { total: 0, free: 0, used: 0 };
    // SAFETY: the handle is the library's own, and the struct is the header's.
    match unsafe { nvml.lib().nvmlDeviceGetMemoryInfo(device.handle(), &mut memory) } {
        0 => Ok(memory),
        code => Err(code),
    }
}

pub fn second_version(nvml: &Nvml, device: &Device) -> Result<nvmlMemory_v2_t, u32> {
    let version = size_of::<nvmlMemory_v2_t>() as u32 | 2 << 24;
    let mut memory = nvmlMemory_v2_t { version, total: 0, reserved: 0, free: 0, used: 0 };
    // SAFETY: the handle is the library's own, and the struct is the header's.
    match unsafe { nvml.lib().nvmlDeviceGetMemoryInfo_v2(device.handle(), &mut memory) } {
        0 => Ok(memory),
        code => Err(code),
    }
}

#[test]
fn the_two_queries_count_the_reserve_differently() {
    let device = "device: {total: 8192 MiB, memory: 7800 MiB, driver_use: 10 MiB}\nheld: 1 GiB";
    inside_scenario(device, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        let new = second_version(nvml, &card).unwrap();
        assert_eq!(
            [new.total, new.reserved, new.used, new.free],
            [8192, 402, 1024, 6766].map(|size| size * MIB)
        );
        let old = first_version(nvml, &card).unwrap();
        assert_eq!([old.total, old.used, old.free], [8192, 1426, 6766].map(|size| size * MIB));
    });
}

#[test]
fn a_neighbour_moves_at_a_query() {
    let keys = "device: t4\nneighbours:\n  - holds: 2 GiB\n    \
        arrives: {call: nvmlDeviceGetMemoryInfo_v2}\n    leaves: {call: nvmlDeviceGetMemoryInfo_v2, nth: 3}";
    inside_scenario(keys, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        let used = [(); 4].map(|()| second_version(nvml, &card).unwrap().used);
        assert_eq!(used, [0, 2 * GIB, 2 * GIB, 0]);
    });
}

/// The figures are those of the `nvidia-smi` listing in the device's report.
#[test]
fn a_vgpu_has_a_smaller_slice_behind_it() {
    inside("--device h100l-1-12c", |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        let slice = crate::refusals::slice(nvml, &card);
        assert_eq!(card.name().unwrap(), "NVIDIA H100L-1-12C");
        assert_eq!(
            [&card, &slice].map(|device| second_version(nvml, device).unwrap().total / MIB),
            [12288, 10565]
        );
        assert_eq!(slice.attributes().unwrap().multiprocessor_count, 16);
    });
}
