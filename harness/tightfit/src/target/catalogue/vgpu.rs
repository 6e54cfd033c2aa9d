//! vGPU profiles, derived from their card. A vGPU shows its whole profile as its total, and counts
//! its reserve as used.

use tightfit_model::Bytes;

use super::card::is_for_data_centres;
use super::{Card, matching, mig};
use crate::target::spec::PartitionName;
use crate::target::{Basis, DeviceSpec};
use crate::text::pattern;
use crate::text::size::Size;

/// Each prefix of a profile's name that is not simply its card's name, with that card.
const CARDS: [(&str, &str); 17] = [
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
    ("b200x", "b200"),
    ("rtx6000", "quadro-rtx-6000"),
    ("rtx6000p", "quadro-rtx-6000"),
    ("rtx8000", "quadro-rtx-8000"),
    ("rtx8000p", "quadro-rtx-8000"),
];

const WITHOUT_UNIFIED_MEMORY: &str = "as on vGPUs without unified memory: \
    https://github.com/AcademySoftwareFoundation/openvdb/issues/2255 \
    https://github.com/ptal/turbo/issues/17 https://github.com/openxla/xla/issues/49252";
const FORMULA: &str = "the formula in NVIDIA AI Enterprise's known limitations, under \"Total frame \
    buffer for vGPUs is less than the total frame buffer on the physical GPU\", with ECC on";
/// How much of its MIG slice the H100L-1-12C profile reserves.
const KEPT_OF_A_SLICE: Bytes = Bytes::mib(443);
const L4_PROFILES: &str =
    "the line through the reserves of the L4-3Q, L4-6Q and L4-12Q, on driver 580";

/// The workstation cards that NVIDIA's vGPU software runs on, beside the data centre ones.
const WORKSTATION_CARDS: [&str; 8] = [
    "quadro-rtx-6000",
    "quadro-rtx-8000",
    "rtx-a5000",
    "rtx-a5500",
    "rtx-a6000",
    "rtx-5000-ada",
    "rtx-5880-ada",
    "rtx-6000-ada",
];

pub fn listed() -> impl Iterator<Item = DeviceSpec> {
    ["h100l-1-12c", "l4-3q"].into_iter().filter_map(|name| profile(name)?.ok())
}

/// What a vGPU reserves of its `total`, and how much more and how much less that may be.
pub fn reserve(card: &Card, total: Bytes) -> [Bytes; 3] {
    let mib = total.0 >> 20;
    if card.name == "l4" {
        return [210 + mib * 14_795 / 100_000, 64, 64].map(Bytes::mib);
    }
    let capability = card.capability();
    let ecc = if is_for_data_centres(capability) { 0 } else { mib / 16 };
    let retired_pages = 128 / (card.gb * 1024 / mib.max(1)).max(1);
    let compression = match (card.name, mib >> 10) {
        _ if (capability.major, capability.minor) != (7, 5) => 0,
        (_, ..12) => 0,
        ("t4", _) => 28,
        (_, ..16) => 32,
        (_, ..24) => 64,
        ("quadro-rtx-6000", _) => 104,
        (_, ..48) => 96,
        _ => 238,
    };
    // The L4's readings are above the formula by up to this much. ECC may be off.
    let (more, less) = (200 + mib / 50, 64 + ecc);
    [mib / 16 + 16 + ecc + retired_pages + compression, more, less].map(Bytes::mib)
}

/// Parses a name such as `A10-4Q`, `GRID T4-8C` or `NVIDIA H100L-1-12C MIG 1g.12gb`. Returns `None`
/// if it is no profile's name, and an error if no program can compute on that profile.
pub fn profile(typed: &str) -> Option<Result<DeviceSpec, String>> {
    let shape = pattern!(
        r"^(?:nvidia|grid)?[ _-]*(\w.*?)(?:[ _-]([1-7]))?[ _-]([1-9]\d{0,2})([abcq])\d?(?:[ _-]mig.*)?$"
    );
    let typed = typed.trim().to_lowercase();
    let found = shape.captures(&typed)?;
    let (stem, gb) = (found[1].replace([' ', '_'], "-"), found[3].parse::<u64>().ok()?);
    let own_name = CARDS.iter().find(|row| row.0 == stem).map_or(stem.as_str(), |row| row.1);
    let card = matching(own_name).into_iter().find(|it| it.gb >= gb && it.family != "laptop")?;
    if card.family != "datacenter" && !WORKSTATION_CARDS.contains(&card.name) {
        return Some(Err(format!(
            "{} has no vGPU profiles; for a part of it, give --memory",
            card.name
        )));
    }
    if let series @ ("a" | "b") = &found[4] {
        return Some(Err(format!(
            "vGPUs of the {} series run neither CUDA nor OpenCL; those that do end in Q or C, as {stem}-{gb}q",
            series.to_uppercase()
        )));
    }
    let units = found.get(2).map(|units| units.as_str());
    let name = [Some(stem.as_str()), units, Some(&format!("{gb}{}", &found[4]))];
    let name = name.into_iter().flatten().collect::<Vec<_>>().join("-");
    let maker =
        if card.capability().major < 8 || stem.starts_with("a100") { "GRID" } else { "NVIDIA" };
    let (mut api_name, mut sm_count) = (format!("{maker} {}", name.to_uppercase()), card.sm_count);
    let total = Bytes::gib(gb);
    let [mut reserve, more, less] = reserve(card, total);
    let mut whole = card.spec();
    if let Some(units) = units {
        let wanted = format!("{units}g.{gb}gb");
        whole = mig::slices(card).into_iter().find(|it| mig::profile_of(it) == wanted)?;
        sm_count = whole.sm_count?;
        reserve = reserve.max(total - whole.memory?.0 + KEPT_OF_A_SLICE);
        api_name += &format!(" MIG {wanted}");
    }
    let mut spec = DeviceSpec {
        family: Some("vgpu".into()),
        api_name: Some(api_name),
        partition: Some(PartitionName::Vgpu),
        total: Some(Size(total)),
        memory: Some(Size(total)),
        memory_margin: Some([more, less].map(Size)),
        driver_use: Some(Size(reserve)),
        sm_count: Some(sm_count),
        compute_capability: whole.compute_capability,
        l2_cache: whole.l2_cache,
        clock_mhz: whole.clock_mhz,
        memory_clock_mhz: whole.memory_clock_mhz,
        memory_bus_bits: whole.memory_bus_bits,
        pools: Some(false),
        managed: Some(false),
        vmm: Some(false),
        ..DeviceSpec::default()
    };
    if name == "h100l-1-12c" {
        spec.memory_margin = Some([Size(Bytes::mib(64)); 2]);
        spec.memory = Some(Size(Bytes::mib(12100)));
        (spec.driver_use, spec.context) =
            (Some(Size(Bytes::mib(1535))), Some(Size(Bytes::mib(40))));
        let seen = ["api_name", "total", "memory", "driver_use", "context", "sm_count", "pools"];
        spec.cite(&seen, Basis::Measured, "https://github.com/cms-sw/cmssw/issues/47270");
    }
    let from = if card.name == "l4" { L4_PROFILES } else { FORMULA };
    spec.cite(&["driver_use", "memory_margin"], Basis::Estimated, from);
    spec.cite(&["pools", "managed", "vmm"], Basis::Estimated, WITHOUT_UNIFIED_MEMORY);
    spec.cite(
        &["sm_count", "compute_capability"],
        Basis::Measured,
        &format!("those of its card, {}", card.name),
    );
    spec.cite_the_rest(Basis::Estimated, "follows from the profile's name");
    Some(Ok(DeviceSpec { name: Some(name), ..spec }))
}
