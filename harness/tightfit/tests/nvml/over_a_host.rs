//! With a mock in the place of the host's own library.

use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::error::NvmlError;

use crate::inside_with;
use crate::memory::second_version;
use crate::support::{MIB, Project};

#[test]
fn the_target_is_posed_and_the_rest_is_the_hosts() {
    inside_with("run --device t4 --device l4 --on gpu", Project::give_mock_card, |nvml| {
        let [first, second] = [0, 1].map(|index| nvml.device_by_index(index).unwrap());
        assert_eq!((nvml.device_count().unwrap(), first.name().unwrap().as_str()), (2, "Tesla T4"));
        assert_eq!(second_version(nvml, &first).unwrap().total, 15360 * MIB);

        assert_eq!(nvml.sys_driver_version().unwrap(), "555.1");
        assert_eq!(first.cuda_compute_capability().unwrap().minor, 9);
        assert_eq!(first.temperature(TemperatureSensor::Gpu).unwrap(), 41);
        // The host has no second card, so it is handed one of our own handles.
        assert!(matches!(second.temperature(TemperatureSensor::Gpu), Err(NvmlError::InvalidArg)));
        assert!(matches!(first.power_usage(), Err(NvmlError::FailedToLoadSymbol(_))));
    })
    .only_looked();
}

#[test]
fn a_recording_poses_nothing() {
    inside_with("record --out report --device t4", Project::give_mock_card, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        assert_eq!(
            (nvml.device_count().unwrap(), card.name().unwrap().as_str()),
            (3, "NVIDIA Mock: 8GB #1")
        );
        assert_eq!(second_version(nvml, &card).unwrap().total, 8192 * MIB);
    })
    .only_looked();
}
