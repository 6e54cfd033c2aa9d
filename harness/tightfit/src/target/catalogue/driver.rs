//! How much of a card's memory NVIDIA's driver takes, from the coefficients in `driver.tsv`.

use std::sync::LazyLock;

use tightfit_model::{Bytes, ComputeCapability};

pub const FIT: &str = "fitted to public readings of real cards, by tools/generate/driver-fit";

/// From Turing on, a driver may run the card through firmware that lives in the card's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    None,
    Early,
    Recent,
}

impl Firmware {
    /// The firmware modes that this driver branch may use, or that any may if it is unknown. The
    /// last is the default.
    pub fn possible(capability: ComputeCapability, family: &str, driver: Option<u32>) -> Vec<Self> {
        let has_a_choice =
            capability >= (ComputeCapability { major: 7, minor: 5 }) && capability.major < 10;
        match (family, driver) {
            _ if !has_a_choice => vec![Self::Recent],
            (_, Some(555..)) => vec![Self::Recent],
            ("datacenter", None) => vec![Self::None, Self::Early, Self::Recent],
            ("datacenter", Some(510..)) => vec![Self::None, Self::Early],
            (_, None) => vec![Self::None, Self::Recent],
            (_, Some(_)) => vec![Self::None],
        }
    }
}

/// A coefficient's name, its architecture (`None` for all cards), and its value.
type Coefficient = (&'static str, Option<ComputeCapability>, f64);

static ROWS: LazyLock<Vec<Coefficient>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut fields = line.split('\t');
        Some((fields.next()?, fields.next()?.parse().ok(), fields.next()?.parse().ok()?))
    };
    include_str!("../../../catalogue/driver.tsv").lines().filter_map(row).collect()
});

/// The coefficient for all cards, plus that of the latest architecture up to this one.
fn coefficient(name: &str, capability: ComputeCapability) -> f64 {
    let architecture = ROWS.iter().filter_map(|row| row.1).filter(|&from| from <= capability).max();
    let applies = |row: &&Coefficient| row.0 == name && (row.1.is_none() || row.1 == architecture);
    ROWS.iter().filter(applies).map(|row| row.2).sum()
}

fn sum(capability: ComputeCapability, terms: &[(&str, f64)]) -> Bytes {
    let mib: f64 = terms.iter().map(|(name, times)| coefficient(name, capability) * times).sum();
    Bytes::mib(mib.round() as u64)
}

fn gib(size: Bytes) -> f64 {
    size.0 as f64 / f64::from(1 << 30)
}

/// The part of `nvidia-smi`'s total that CUDA never shows, on Linux.
pub fn reserve(capability: ComputeCapability, total: Bytes, firmware: Firmware) -> Bytes {
    let is = |wanted| f64::from(firmware == wanted);
    let terms = [
        ("reserve", 1.0),
        ("reserve per GiB", gib(total)),
        ("no firmware", is(Firmware::None)),
        ("early firmware", is(Firmware::Early)),
    ];
    sum(capability, &terms).min(Bytes(total.0 / 4))
}

/// The most by which the fit misses the reserve of a card that it has not seen.
pub fn reserve_error(capability: ComputeCapability) -> Bytes {
    sum(capability, &[("reserve error", 1.0)])
}

/// How much less, and how much more, than `memory` these drivers may leave of the `total`.
pub fn margin(
    capability: ComputeCapability,
    [total, memory]: [Bytes; 2],
    firmwares: &[Firmware],
    error: Bytes,
) -> [Bytes; 2] {
    let ends = firmwares.iter().map(|&it| total - reserve(capability, total, it));
    let (least, most) = ends.fold((memory, memory), |(a, b), it| (a.min(it), b.max(it)));
    [memory - least + error, most - memory + error]
}

/// The memory in use once one context exists, not counting its thread stacks.
pub fn used_by_a_context(
    capability: ComputeCapability,
    sm_count: u32,
    threads_per_sm: u32,
) -> Bytes {
    let (count, threads) = (f64::from(sm_count), f64::from(threads_per_sm) / 1024.0);
    let terms = [
        ("context", 1.0),
        ("context per SM", count),
        ("context per 1024 threads", count * threads),
    ];
    sum(capability, &terms)
}

/// What Windows leaves out of a program's budget, beyond what Linux would show as used.
pub fn windows_share(total: Bytes) -> Bytes {
    let terms = [("windows", 1.0), ("windows per doubling", gib(total).max(1.0).log2())];
    sum(ComputeCapability::default(), &terms)
}

pub fn windows_error() -> Bytes {
    sum(ComputeCapability::default(), &[("windows error", 1.0)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_architecture_takes_its_own_coefficients_in_whatever_order_they_stand() {
        for &(name, from, value) in ROWS.iter() {
            let Some(from) = from else { continue };
            let common = ROWS.iter().find(|row| row.0 == name && row.1.is_none());
            assert_eq!(
                coefficient(name, from),
                value + common.map_or(0.0, |row| row.2),
                "{name} {from}"
            );
        }
    }
}
