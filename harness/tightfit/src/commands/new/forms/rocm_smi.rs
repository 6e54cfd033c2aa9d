//! `rocm-smi`, in which each line starts with its card's number.

use std::collections::BTreeMap;

use tightfit_model::Bytes;

use crate::commands::new::card::{ListedCard, tidy_name};
use crate::commands::new::text::{Line, number, pattern};
use crate::target::spec::VendorName;

pub fn read(lines: &[Line]) -> Vec<ListedCard> {
    let mut cards = BTreeMap::new();
    for line in lines.iter().filter(|line| line.lower.starts_with("gpu[")) {
        let Some(found) = pattern!(r"^GPU\[(\d\d?)\] ?: (.+?): ?(.+)").captures(&line.text) else {
            continue;
        };
        let index = number(&found[1]);
        let new =
            || ListedCard { vendor: Some(VendorName::Amd), ..ListedCard::new("rocm-smi", index) };
        let card = cards.entry(index).or_insert_with(new);
        match found[2].to_lowercase().as_str() {
            "vram total memory (b)" => card.memory = number(&found[3]).map(Bytes),
            "vram total used memory (b)" => card.used = number(&found[3]).map(Bytes),
            "card series" => card.board = tidy_name(&found[3]),
            "gfx version" => card.name = tidy_name(&found[3]),
            _ => {}
        }
    }
    cards.into_values().filter(|card| card.memory.is_some() || card.board.is_some()).collect()
}
