//! With a mock in the place of the host's own library.

use std::process::Command;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::error::NvmlError;

use crate::inside_with;
use crate::memory::second_version;
use crate::support::{MIB, Project};

const THIRD_CARD: &str = "GPU-c2c3c4c5-c6c7-c8c9-cacb-cccdcecfd0d1";
const THIRD_PLACE: &str = "00000001:57:06.0";

fn with_list(list: &str) -> impl FnOnce(&Project, &mut Command) {
    move |project, command| {
        project.give_mock_card(command);
        command.env("CUDA_VISIBLE_DEVICES", list);
    }
}

/// The cards are the host's, and the third alone is spoofed.
fn check_the_third_card(nvml: &Nvml) {
    let cards = [0, 1, 2, 3].map(|index| nvml.device_by_index(index).unwrap());
    let spoofed = cards.each_ref().map(|card| card.name().unwrap() == "Tesla T4");
    assert_eq!((nvml.device_count().unwrap(), spoofed), (4, [false, false, true, false]));
    let card = &cards[2];
    assert_eq!(second_version(nvml, card).unwrap().total, 15360 * MIB);
    assert_eq!(second_version(nvml, &cards[0]).unwrap().total, 8192 * MIB);

    assert_eq!([card.uuid().unwrap(), card.pci_info().unwrap().bus_id], [THIRD_CARD, THIRD_PLACE]);
    for found in [nvml.device_by_uuid(THIRD_CARD), nvml.device_by_pci_bus_id(THIRD_PLACE)] {
        assert_eq!(found.unwrap().index().unwrap(), 2);
    }
    assert_eq!(nvml.sys_driver_version().unwrap(), "555.1");
    assert_eq!(card.cuda_compute_capability().unwrap().minor, 9);
    assert_eq!(card.temperature(TemperatureSensor::Gpu).unwrap(), 43);
    assert!(matches!(card.power_usage(), Err(NvmlError::FailedToLoadSymbol(_))));
}

/// CUDA numbers the mock's cards from the other end.
#[test]
fn the_card_that_cuda_has_at_an_index_is_posed() {
    inside_with("run --device t4 --on gpu", with_list("1"), check_the_third_card).only_looked();
}

#[test]
fn the_card_with_a_uuid_is_posed() {
    inside_with("run --device t4 --on gpu", with_list(THIRD_CARD), check_the_third_card)
        .only_looked();
}

#[test]
fn a_posed_slice_has_its_cards_digits_and_place() {
    inside_with("run --device a100-mig-2g.20gb --on gpu", with_list("1"), |nvml| {
        let slice = nvml.device_by_uuid(THIRD_CARD.replace("GPU", "MIG")).unwrap();
        assert!(slice.name().unwrap().contains("MIG 2g.20gb"));
        assert_eq!(slice.pci_info().unwrap().bus_id, THIRD_PLACE);
        // The host's library is handed one of our own handles.
        assert!(matches!(slice.temperature(TemperatureSensor::Gpu), Err(NvmlError::InvalidArg)));
    })
    .only_looked();
}

#[test]
fn a_recording_poses_nothing() {
    inside_with("record --out report --device t4", Project::give_mock_card, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        assert_eq!(
            (nvml.device_count().unwrap(), card.name().unwrap().as_str()),
            (4, "NVIDIA Mock: 8GB #1")
        );
        assert_eq!(second_version(nvml, &card).unwrap().total, 8192 * MIB);
    })
    .only_looked();
}
