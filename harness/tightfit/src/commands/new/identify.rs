//! Finding a card in the catalogue, or the entry that is most like it.

use std::cmp::Reverse;
use std::sync::LazyLock;

use tightfit_model::{Bytes, Partition, Vendor};

use super::card::{self, ListedCard, Slice};
use super::text::pattern;
use crate::target::{SettledDevice, catalogue};

static CATALOGUE: LazyLock<Vec<SettledDevice>> = LazyLock::new(catalogue::all);

pub enum Match {
    /// By its whole name.
    Named(&'static SettledDevice),
    /// By a cut name and its size. The first is the closest.
    Cut(Vec<&'static SettledDevice>),
    Nearest(&'static SettledDevice),
}

impl Match {
    pub fn profile(&self) -> &'static SettledDevice {
        match self {
            Self::Named(profile) | Self::Nearest(profile) => profile,
            Self::Cut(profiles) => profiles[0],
        }
    }
}

/// The driver's name for the card, which for a slice is its parent's.
pub fn card_name(profile: &SettledDevice) -> &str {
    let name = &profile.device.api_name;
    card::split_profile(name).map_or(name, |(card, _)| card)
}

/// The catalogue's cards of that name. `A100` has two.
pub fn named(name: &str) -> Vec<&'static SettledDevice> {
    let model = card::model(name);
    let searches = |profile: &&SettledDevice| {
        let own = &profile.device.name;
        let sizeless = own
            .rsplit_once('-')
            .filter(|(_, size)| size.ends_with("gb"))
            .map_or(own.as_str(), |(name, _)| name);
        profile.device.partition != Partition::Mig
            && [card_name(profile), own, sizeless].iter().any(|name| card::model(name) == model)
    };
    CATALOGUE.iter().filter(searches).collect()
}

/// From the nearer of its two totals, since the tools count differently.
fn gap(profile: &SettledDevice, size: Bytes) -> u64 {
    let device = &profile.device;
    device.total.0.abs_diff(size.0).min(device.memory.0.abs_diff(size.0))
}

/// Where several are as close, the one with most SMs comes first: it has the least room for stacks.
pub fn card(card: &ListedCard, size: Option<Bytes>) -> Match {
    let order = |profile: &&SettledDevice| {
        (size.map(|size| gap(profile, size)), Reverse(profile.device.sm_count))
    };
    let whole = card.whole_name().map(named).unwrap_or_default();
    if let Some(profile) = whole.into_iter().min_by_key(order) {
        return Match::Named(profile);
    }
    let name = card.name.as_deref().unwrap_or_default();
    let mut cut: Vec<&SettledDevice> =
        CATALOGUE.iter().filter(|profile| profile.device.partition != Partition::Mig).collect();
    cut.retain(|profile| {
        name.ends_with("...")
            && card::same_name(name, card_name(profile))
            && size.is_some_and(|size| gap(profile, size) <= size.0 / 32)
    });
    cut.sort_by_key(order);
    if !cut.is_empty() {
        return Match::Cut(cut);
    }
    let vendor = card.vendor.map_or(Vendor::Nvidia, Into::into);
    let distance = |profile: &&SettledDevice| {
        let device = &profile.device;
        let other_architecture =
            card.compute_capability.is_some_and(|own| own.0 != device.compute_capability);
        let unlike =
            (device.vendor != vendor, device.partition != Partition::Whole, other_architecture);
        let likeness = likeness(name, &device.api_name);
        // With only the size to go by, more SMs are the safer guess.
        let unrelated = likeness == 0 && !card::model(name).is_empty();
        let near = size.is_some_and(|size| card::close(size, device.total));
        let sm_count = (unrelated && near).then_some(device.sm_count);
        (unlike, Reverse((likeness, sm_count)), order(profile))
    };
    Match::Nearest(CATALOGUE.iter().min_by_key(distance).expect("the catalogue is not empty"))
}

/// How far two names agree, if that reaches the series: `RTX 30` or `A100`, but not `RTX` alone.
fn likeness(one: &str, another: &str) -> usize {
    let stem = card::model(one.split('-').next().unwrap_or_default());
    let (one, another) = (card::model(one).replace("grid", ""), card::model(another));
    let shared: String = one
        .chars()
        .zip(another.chars())
        .take_while(|(a, b)| a == b)
        .map(|(letter, _)| letter)
        .collect();
    // An L4-6Q is an L4, and an L40 is not.
    let in_series = shared.contains(char::is_numeric) && (shared.len() > 2 || shared == stem);
    if in_series { shared.len() } else { 0 }
}

/// The catalogue's slices of this card, with the one that this slice is, if any, apart.
pub fn slices(
    card: &ListedCard,
    parent: &SettledDevice,
    slice: &Slice,
) -> (Option<&'static SettledDevice>, Vec<&'static SettledDevice>) {
    let name = card.whole_name().filter(|name| named(name).is_empty()).unwrap_or(card_name(parent));
    let of_card = |profile: &&SettledDevice| {
        profile.device.partition == Partition::Mig && card::same_name(name, card_name(profile))
    };
    let siblings: Vec<&SettledDevice> = CATALOGUE.iter().filter(of_card).collect();
    let is_it = |profile: &&SettledDevice| match &slice.profile {
        Some(own) => profile.device.api_name.ends_with(&format!(" {own}")),
        None => {
            slice.sm_count == Some(profile.device.sm_count)
                && slice.size.is_some_and(|size| card::close(size, profile.device.memory))
        }
    };
    (siblings.iter().copied().find(is_it), siblings)
}

/// The sevenths of the card and the nominal size in a profile such as `3g.40gb`.
pub fn shares(profile: &str) -> Option<(u32, Bytes)> {
    let found = pattern!(r"([1-8])g\.([1-9]\d{0,2})gb").captures(profile)?;
    Some((found[1].parse().ok()?, Bytes::gib(found[2].parse().ok()?)))
}

/// Completes a cut or missing name from the prose round the listing, if just one card there can be it.
pub fn name_from(card: &mut ListedCard, mentioned: &[ListedCard]) {
    let possible = |other: &&ListedCard| {
        let name = other.name.as_deref().unwrap_or_default();
        let known = named(name);
        let right_size = |size| {
            known.is_empty() || known.iter().any(|profile| card::close(size, profile.device.total))
        };
        let as_cut = ListedCard { name: Some(format!("GeForce {name}")), ..(*other).clone() };
        (card.may_be(other) || card.may_be(&as_cut)) && card.size().is_none_or(right_size)
    };
    if let [only] = mentioned.iter().filter(possible).collect::<Vec<_>>()[..] {
        card.name.clone_from(&only.name);
        card.vendor = card.vendor.or(only.vendor);
        card.assumed.push(
            "the card is the one that the text names, since the listing has no whole name".into(),
        );
    }
}

/// The name with each word that the catalogue knows in the catalogue's letter case.
pub fn respelt(name: &str) -> String {
    let known = || CATALOGUE.iter().flat_map(|profile| profile.device.api_name.split(' '));
    let words = name
        .split(' ')
        .map(|word| known().find(|known| known.eq_ignore_ascii_case(word)).unwrap_or(word));
    words.collect::<Vec<_>>().join(" ")
}
