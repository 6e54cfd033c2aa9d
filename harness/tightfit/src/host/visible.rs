//! The cards that a driver shows under a `CUDA_VISIBLE_DEVICES`.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use tightfit_model::identity::Order;
use tightfit_protocol::gauge::Figure;

use super::gauge::{self, Reading};
use super::{SEARCH_PATH, search_path};

pub const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Clone)]
pub struct VisibleCard {
    /// How the variable names the card: the user's own entry, or else the card's index.
    pub entry: String,
    pub uuid: String,
}

/// The cards in CUDA's order. A driver that cannot start shows none, and the run then says why.
pub fn cards(driver: &Path, list: Option<&str>, order: Order) -> Result<Vec<VisibleCard>> {
    type CacheKey = (PathBuf, Option<String>, &'static str);
    // Starting a driver is slow, and a search makes many runs.
    static KNOWN: Mutex<BTreeMap<CacheKey, Vec<VisibleCard>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let order = if order == Order::Bus { "PCI_BUS_ID" } else { "FASTEST_FIRST" };
    let question = (driver.to_owned(), list.map(str::to_owned), order);
    if let Some(cards) = known.get(&question) {
        return Ok(cards.clone());
    }
    let folders = driver.parent().map(Path::to_owned).into_iter().chain(search_path());
    let mut variables =
        vec![(SEARCH_PATH, env::join_paths(folders)?), (Order::VARIABLE, order.into())];
    if let Some(list) = list {
        variables.push((VARIABLE, list.into()));
    }
    let reading = Reading::from(gauge::start_with(&["list"], &variables)?.wait_with_output()?);
    let uuids = reading.figures.text(Figure::Uuids).unwrap_or_default().split_terminator(',');
    let card = |(position, uuid): (usize, &str)| {
        let written = list.and_then(|list| list.split(',').nth(position));
        let entry = written.map_or(position.to_string(), |entry| entry.trim().to_owned());
        VisibleCard { entry, uuid: uuid.to_owned() }
    };
    let cards: Vec<_> = uuids.enumerate().map(card).collect();
    if !cards.is_empty() {
        known.insert(question, cards.clone());
    }
    Ok(cards)
}
