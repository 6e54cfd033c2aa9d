//! vGPU profiles, by rule from their card. A vGPU shows its whole profile as its total, and counts
//! its reserve as used.

use regex_lite::Regex;
use tightfit_model::Bytes;

use super::{matching, mig};
use crate::target::spec::PartitionName;
use crate::target::{Basis, DeviceSpec};
use crate::text::size::Size;

/// How profiles name the cards that they do not name as the card's own driver does.
const CARDS: [(&str, &str); 12] = [
    ("a100", "a100-pcie-40gb"),
    ("a100x", "a100-40gb"),
    ("a100d", "a100-pcie-80gb"),
    ("a100dx", "a100-80gb"),
    ("h100", "h100-pcie"),
    ("h100l", "h100-nvl"),
    ("h100xm", "h100"),
    ("h200x", "h200"),
    ("v100x", "v100-16gb"),
    ("v100d", "v100-pcie-32gb"),
    ("v100dx", "v100-32gb"),
    ("p100x", "p100-sxm2-16gb"),
];

const WITHOUT_UNIFIED_MEMORY: &str = "as on vGPUs without unified memory: \
    https://github.com/AcademySoftwareFoundation/openvdb/issues/2255 \
    https://github.com/ptal/turbo/issues/17 https://github.com/openxla/xla/issues/49252";
const L4_PROFILES: &str =
    "the line through the reserves of the L4-3Q, L4-6Q and L4-12Q, on driver 580";

pub fn listed() -> impl Iterator<Item = DeviceSpec> {
    ["h100l-1-12c", "l4-3q"].into_iter().filter_map(profile)
}

pub fn reserve(total: Bytes) -> Bytes {
    Bytes::mib(210 + (total.0 >> 20) * 14_795 / 100_000)
}

/// From a name such as `A10-4Q`, `GRID T4-8C` or `NVIDIA H100L-1-12C MIG 1g.12gb`.
pub fn profile(typed: &str) -> Option<DeviceSpec> {
    let shape = r"^(?:nvidia|grid)?[ _-]*(\w.*?)(?:[ _-]([1-7]))?[ _-]([1-9]\d{0,2})([abcq])\d?(?:[ _-]mig.*)?$";
    let typed = typed.trim().to_lowercase();
    let found = Regex::new(shape).expect("the pattern is fixed").captures(&typed)?;
    let (stem, gb) = (found[1].replace([' ', '_'], "-"), found[3].parse::<u64>().ok()?);
    let own_name = CARDS.iter().find(|row| row.0 == stem).map_or(stem.as_str(), |row| row.1);
    let card = matching(own_name).into_iter().find(|it| it.gb >= gb && it.family != "laptop")?;
    let units = found.get(2).map(|units| units.as_str());
    let name = [Some(stem.as_str()), units, Some(&format!("{gb}{}", &found[4]))];
    let name = name.into_iter().flatten().collect::<Vec<_>>().join("-");
    let maker =
        if card.capability().major < 8 || stem.starts_with("a100") { "GRID" } else { "NVIDIA" };
    let (mut api_name, mut sm_count) = (format!("{maker} {}", name.to_uppercase()), card.sm_count);
    if let Some(units) = units {
        let wanted = format!("{units}g.{gb}gb");
        sm_count = mig::slices(card).iter().find(|it| mig::profile_of(it) == wanted)?.sm_count?;
        api_name += &format!(" MIG {wanted}");
    }
    let (total, reserve) = (Bytes::gib(gb), reserve(Bytes::gib(gb)));
    let mut spec = DeviceSpec {
        family: Some("vgpu".into()),
        api_name: Some(api_name),
        partition: Some(PartitionName::Vgpu),
        total: Some(Size(total)),
        memory: Some(Size(total)),
        memory_margin: Some([Bytes::mib(64), Bytes(reserve.0 / 2)].map(Size)),
        driver_use: Some(Size(reserve)),
        sm_count: Some(sm_count),
        compute_capability: card.spec().compute_capability,
        pools: Some(false),
        managed: Some(false),
        vmm: Some(false),
        ..DeviceSpec::default()
    };
    if name == "h100l-1-12c" || stem == "l4" {
        spec.memory_margin = Some([Size(Bytes::mib(64)); 2]);
    }
    if name == "h100l-1-12c" {
        spec.memory = Some(Size(Bytes::mib(12100)));
        (spec.driver_use, spec.context) =
            (Some(Size(Bytes::mib(1535))), Some(Size(Bytes::mib(40))));
        let seen = ["api_name", "total", "memory", "driver_use", "context", "sm_count", "pools"];
        spec.cite(&seen, Basis::Measured, "https://github.com/cms-sw/cmssw/issues/47270");
    }
    spec.cite(&["driver_use", "memory_margin"], Basis::Estimated, L4_PROFILES);
    spec.cite(&["pools", "managed", "vmm"], Basis::Estimated, WITHOUT_UNIFIED_MEMORY);
    spec.cite(
        &["sm_count", "compute_capability"],
        Basis::Measured,
        &format!("those of its card, {}", card.name),
    );
    spec.cite_the_rest(Basis::Estimated, "follows from the profile's name");
    Some(DeviceSpec { name: Some(name), ..spec })
}
