//! What NVIDIA's driver keeps of a card, by the coefficients in `driver.tsv`.

use tightfit_model::{Bytes, ComputeCapability};

pub const FIT: &str = "fitted to public readings of real cards, by ci/checks/driver-fit";

/// From Turing on, a driver may run the card through firmware that lives in the card's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    None,
    Early,
    Recent,
}

impl Firmware {
    pub fn of(capability: ComputeCapability, family: &str, driver: u32) -> Self {
        match (capability.major, family, driver) {
            _ if capability < (ComputeCapability { major: 7, minor: 5 }) => Self::Recent,
            (10.., ..) | (_, _, 555..) => Self::Recent,
            (_, "datacenter", 510..) => Self::Early,
            _ => Self::None,
        }
    }
}

/// The coefficient for all cards, plus that of the latest architecture up to this one.
fn coefficient(name: &str, capability: ComputeCapability) -> f64 {
    let (mut common, mut own) = (0.0, 0.0);
    for line in include_str!("../../../catalogue/driver.tsv").lines() {
        let Some((from, value)) =
            line.strip_prefix(name).and_then(|it| it.strip_prefix('\t')?.split_once('\t'))
        else {
            continue;
        };
        let value = value.parse().expect("a test settles every card");
        match from.parse::<ComputeCapability>() {
            Ok(from) if from <= capability => own = value,
            Ok(_) => {}
            Err(_) => common = value,
        }
    }
    common + own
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

/// What is in use once one context exists, but for its thread stacks.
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
