//! Finds a listed card in the catalogue.

use std::cmp::Reverse;

use tightfit_model::Bytes;

use super::card::{self, ListedCard};
use crate::target::catalogue::{self, Card};
use crate::target::spec::VendorName;

pub struct CatalogueMatch {
    /// The likeliest first. Never empty.
    pub cards: Vec<&'static Card>,
    /// If false, the name did not identify the card. `cards` then only resemble it, and serve for
    /// guesses.
    pub is_named: bool,
}

/// Keeps the cards that pass, or all of them if none does. Returns whether any passed.
fn narrow(cards: &mut Vec<&'static Card>, passes: impl Fn(&Card) -> bool) -> bool {
    let any = cards.iter().any(|card| passes(card));
    cards.retain(|card| !any || passes(card));
    any
}

pub fn card(listed: &ListedCard, size: Option<Bytes>) -> CatalogueMatch {
    let names = [&listed.board, &listed.name];
    let mut cards = names
        .into_iter()
        .flatten()
        .map(|name| catalogue::matching(name))
        .find(|it| !it.is_empty())
        .unwrap_or_default();
    let capability = listed.compute_capability.map(|it| it.0);
    cards.retain(|card| capability.is_none_or(|own| own == card.capability()));
    let has_size = |card: &Card, loosely| size.is_some_and(|size| card.has_size(size, loosely));
    if listed.whole_name().is_none() && size.is_some() {
        cards.retain(|card| has_size(card, true));
    }
    let tells_the_model = listed.name.iter().any(|name| name.contains(char::is_numeric));
    let has_a_name = !cards.is_empty();
    if cards.is_empty() {
        let vendor = listed.vendor.unwrap_or(VendorName::Nvidia);
        cards = catalogue::cards().iter().filter(|card| card.vendor() == vendor).collect();
        narrow(&mut cards, |card| Some(card.capability()) == capability);
    }
    let fits_a_size = narrow(&mut cards, |card| has_size(card, false))
        || narrow(&mut cards, |card| has_size(card, true));
    narrow(&mut cards, |card| Some(card.sm_count) == listed.sm_count);
    // Generations differ by a few MiB in the total that `nvidia-smi` shows.
    narrow(&mut cards, |card| Some(card.total()) == listed.total);
    // More SMs leave the least room for stacks, so they are the safer guess.
    let usual =
        catalogue::preferred(&cards).filter(|_| listed.whole_name().is_some()).map(|it| it.name);
    cards.sort_by_key(|card| {
        let distance = size.filter(|_| !fits_a_size).map(|size| card.total().0.abs_diff(size.0));
        (distance, Some(card.name) != usual, Reverse(card.sm_count))
    });
    let is_named =
        has_a_name && (listed.whole_name().is_some() || tells_the_model || cards.len() == 1);
    CatalogueMatch { cards, is_named }
}

/// Completes a cut or missing name, if exactly one card in the text around the listing could be it.
pub fn name_from(card: &mut ListedCard, mentioned: &[ListedCard]) {
    let cut = card.name.as_deref().map(catalogue::matching).unwrap_or_default();
    let possible = |other: &&ListedCard| {
        let name = other.name.as_deref().unwrap_or_default();
        let mut known = catalogue::matching(name);
        if known.is_empty() {
            let as_cut = ListedCard { name: Some(format!("GeForce {name}")), ..(*other).clone() };
            return card.may_be(other) || card.may_be(&as_cut);
        }
        known.retain(|it| card.name.is_none() || cut.iter().any(|own| own.name == it.name));
        known.iter().any(|it| {
            card.size().is_none_or(|size| it.has_size(size, true) || card::close(size, it.total()))
        })
    };
    if let [only] = mentioned.iter().filter(possible).collect::<Vec<_>>()[..] {
        card.name.clone_from(&only.name);
        card.vendor = card.vendor.or(only.vendor);
        card.assumed.push(
            "the card is the one that the text names, since the listing has no whole name".into(),
        );
    }
}
