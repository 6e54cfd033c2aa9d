//! The devices that tightfit knows: cards from a table, and the MIG slices and vGPU profiles
//! derived from them.

mod card;
pub mod driver;
pub mod mig;
mod name;
pub mod vgpu;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
pub use card::{Card, cards, has_peers, usual_hardware};
pub use name::{find, find_stored, matching, preferred, shared_memory_board};

use super::{DeviceSpec, SettledDevice};
use crate::text::suggest;

/// The devices that `tightfit devices` lists. More slices and profiles can be found by name.
fn listed() -> impl Iterator<Item = DeviceSpec> {
    cards().iter().map(Card::spec).chain(mig::listed()).chain(vgpu::listed())
}

pub fn all() -> Vec<SettledDevice> {
    listed().map(|spec| SettledDevice::complete(spec).expect("a test settles them all")).collect()
}

pub fn family(typed: &str) -> Result<Vec<SettledDevice>> {
    let (mut members, wanted) = (all(), suggest::fold(typed));
    let known: BTreeSet<String> = members.iter().flat_map(|it| it.spec.family.clone()).collect();
    members.retain(|it| it.spec.family.as_ref() == Some(&wanted));
    if members.is_empty() {
        bail!("unknown family `{typed}`; the families are {}", Vec::from_iter(known).join(", "));
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Basis, End};

    #[test]
    fn every_device_has_a_name_of_its_own_and_a_source_for_each_figure() {
        let mut names = BTreeSet::new();
        for settled in all() {
            let name = &settled.device.name;
            assert!(names.insert(name.clone()), "{name}");
            assert_eq!(find(name).unwrap().name.as_ref(), Some(name));
            for (figure, _) in settled.spec.figures() {
                let (basis, from) = settled.source(figure);
                assert!(basis != Basis::Stated && from.len() > 12, "{name} {figure}");
            }
        }
    }

    #[test]
    fn each_range_holds_the_public_readings() {
        for (name, readings) in [
            ("a100-80gb", &[81051, 81152, 81228][..]),
            ("gh200-96gb", &[96768, 97280]),
            ("h200-mig-2g.35gb", &[33024]),
            ("b200-mig-1g.23gb", &[20992, 22528]),
            ("gb200-mig-1g.23gb", &[20480, 22528]),
        ] {
            let settled = SettledDevice::complete(find(name).unwrap()).unwrap();
            let [least, most] = [End::High, End::Low].map(|end| settled.at(end).memory.0 >> 20);
            assert!(
                readings.iter().all(|it| (least..=most).contains(it)),
                "{name}: {least} to {most}"
            );
        }
    }

    #[test]
    fn slices_and_profiles_have_nvidias_figures() {
        let device = |name| SettledDevice::complete(find(name).unwrap()).unwrap().device;
        for (name, sm_count) in
            [("b200-mig-1g.45gb", 30), ("b200-mig-2g.45gb", 36), ("gb200-mig-3g.93gb", 72)]
        {
            assert_eq!(device(name).sm_count, sm_count, "{name}");
        }
        assert_eq!(device("h200-mig-1g.35gb").memory.0 >> 20, 33024);
        for (name, reserve) in
            [("a100d-80c", 5264), ("t4-16q", 2220), ("a10-4q", 549), ("l4-6q", 1119)]
        {
            assert_eq!(device(name).driver_use.0 >> 20, reserve, "{name}");
        }
    }

    #[test]
    fn a_card_answers_to_its_drivers_name() {
        for card in cards() {
            assert!(
                matching(card.api_name()).iter().any(|it| it.name == card.name),
                "{}",
                card.name
            );
        }
    }
}
