//! MIG slices, derived from their card. The sizes are those of `nvidia-smi mig -lgip`.

use tightfit_model::{Bytes, Hardware};

use super::{Card, cards, usual_hardware};
use crate::target::spec::PartitionName;
use crate::target::{Basis, DeviceSpec};
use crate::text::size::Size;

/// Each profile's compute units, and its eighths of the memory.
const OF_SEVEN: [(u32, u64); 6] = [(1, 1), (1, 2), (2, 2), (3, 4), (4, 4), (7, 8)];
const OF_FOUR: [(u32, u64); 3] = [(1, 2), (2, 4), (4, 8)];

/// For a card's major compute capability and GB: the MiB in one, two, four and eight eighths of it,
/// on the driver that gives the least. 0 means that no listing was found.
const SIZES: [(u32, u64, [u64; 4]); 9] = [
    (8, 24, [0, 5952, 11968, 24062]),
    (8, 40, [4864, 9856, 19968, 40192]),
    (8, 80, [9728, 19968, 40192, 80896]),
    (9, 80, [9984, 20096, 40448, 81152]),
    (9, 94, [11008, 22144, 47488, 95360]),
    (9, 141, [16384, 33024, 71168, 143360]),
    (9, 144, [17920, 36096, 0, 0]),
    (10, 180, [20992, 45312, 0, 0]),
    (10, 186, [20480, 46592, 93696, 188416]),
];

/// The most that any driver gives the smallest slices of the B200 and GB200.
const SMALLEST_AT_MOST: Bytes = Bytes::mib(22528);

/// For a card's SM count: the SMs of each profile. Slices of other cards get an even share.
const SM_COUNTS: [(u32, [u32; 6]); 5] = [
    (108, [14, 14, 28, 42, 56, 98]),
    (114, [14, 14, 30, 46, 62, 114]),
    (132, [16, 26, 32, 60, 64, 132]),
    (148, [18, 30, 36, 72, 72, 148]),
    (152, [18, 32, 38, 72, 76, 152]),
];

const SOURCE: &str = "public listings of this card's profiles, such as \
    https://github.com/NVIDIA/gpu-operator/pull/900 https://github.com/NVIDIA/gpu-operator/pull/1351 \
    https://github.com/NVIDIA/mig-parted/issues/120 https://github.com/NVIDIA/mig-parted/issues/227 \
    https://github.com/XuehaiPan/nvitop/pull/8";

/// The cards whose slices `tightfit devices` shows.
const LISTED: [&str; 7] = ["a30", "a100-40gb", "a100-80gb", "h100", "h100-nvl", "h200", "b200"];

pub fn listed() -> impl Iterator<Item = DeviceSpec> {
    cards().iter().filter(|card| LISTED.contains(&card.name)).flat_map(slices)
}

/// Empty for a card that MIG cannot split.
pub fn slices(card: &Card) -> Vec<DeviceSpec> {
    let capability = card.capability();
    let profiles: &[_] = match (capability.major, capability.minor, card.family) {
        (8, 0, "datacenter") if card.gb == 24 => &OF_FOUR,
        (8, 0, "datacenter") | (9 | 10, ..) => &OF_SEVEN,
        (12, ..) if card.gb >= 84 => &OF_FOUR,
        _ => &[],
    };
    (0..profiles.len()).map(|position| slice(card, profiles, position)).collect()
}

/// Such as `3g.40gb`.
pub fn profile_of(slice: &DeviceSpec) -> &str {
    slice.api_name.as_deref().and_then(|name| name.rsplit(' ').next()).unwrap_or_default()
}

/// Drivers round the sizes of Blackwell's profiles differently: a GB200 has `1g.23gb` or `1g.24gb`.
pub fn is_named(slice: &DeviceSpec, profile: &str) -> bool {
    let parts = |profile: &str| {
        let (units, gb) = profile.strip_suffix("gb")?.split_once("g.")?;
        Some((units.parse::<u32>().ok()?, gb.parse::<u32>().ok()?))
    };
    let leeway = u32::from(slice.compute_capability.is_some_and(|it| it.0.major == 10));
    let both = parts(profile_of(slice)).zip(parts(profile));
    both.is_some_and(|(own, other)| own.0 == other.0 && own.1.abs_diff(other.1) <= leeway)
}

fn slice(card: &Card, profiles: &[(u32, u64)], position: usize) -> DeviceSpec {
    let ((units, eighths), (all_units, _)) = (profiles[position], profiles[profiles.len() - 1]);
    let profile = format!("{units}g.{}gb", (card.gb * eighths + 4) / 8);
    let row = SIZES.iter().find(|row| (row.0, row.1) == (card.capability().major, card.gb));
    let seen = row.map(|row| Bytes::mib(row.2[eighths.ilog2() as usize])).filter(|it| it.0 > 0);
    // Known slices fall up to twice this far below their share, so an estimate takes the middle.
    let gap = Bytes::mib(if eighths <= 2 { 1600 } else { 384 });
    let share = Bytes(card.memory().0 / 8 * eighths);
    let size = seen.unwrap_or((share - gap).round_down(Bytes::mib(128)));
    let margin = match seen {
        Some(_) if card.capability().major == 10 && eighths == 1 => {
            [Bytes::ZERO, SMALLEST_AT_MOST - size]
        }
        Some(_) => [Bytes::ZERO, Bytes::mib(128)],
        None => [gap, share - size + Bytes::mib(256)],
    };
    let counts = SM_COUNTS.iter().find(|row| row.0 == card.sm_count);
    let sm_count = counts.map_or((card.sm_count * units / all_units) & !1, |row| row.1[position]);
    // The A100's two sizes share a name, wherever the profile tells them apart.
    let stem = match card.name {
        "a100-40gb" | "a100-80gb" if (units, eighths) != (1, 2) => "a100",
        name => name,
    };
    let mut spec = DeviceSpec {
        name: Some(format!("{stem}-mig-{profile}")),
        family: Some("mig".into()),
        api_name: Some(format!("{} MIG {profile}", card.product)),
        partition: Some(PartitionName::Mig),
        total: Some(Size(size)),
        memory: Some(Size(size)),
        memory_margin: Some(margin.map(|size| Size(size + Bytes::mib(16)))),
        driver_use: Some(Size(Bytes::mib(8) * u64::from(units))),
        sm_count: Some(sm_count),
        compute_capability: card.spec().compute_capability,
        ..DeviceSpec::default()
    };
    spec.cite(
        &["driver_use", "memory_margin"],
        Basis::Estimated,
        "as idle slices of the H100 and H200 show",
    );
    let whole = card.hardware().unwrap_or_else(|| usual_hardware(card.capability(), card.sm_count));
    let hardware = Hardware {
        l2_cache: Bytes(whole.l2_cache.0 / 8 * eighths),
        memory_bus_bits: whole.memory_bus_bits / 8 * eighths as u32,
        ..whole
    };
    spec.set_hardware(hardware, "the profile's share of its card");
    if seen.is_none() {
        spec.cite(&["total", "memory"], Basis::Estimated, "the profile's share of its card");
    }
    if counts.is_none() {
        spec.cite(&["sm_count"], Basis::Estimated, "the profile's share of its card");
    }
    spec.cite_the_rest(Basis::Measured, SOURCE);
    spec
}
