//! `nvidia-smi -q`, as text or as XML. `Total` and `Used` occur in many sections, so the reader
//! tracks which one it is in.

use crate::commands::new::card::{ListedCard, MigSlice, tidy_name};
use crate::commands::new::text::{PastedLine, number, pattern, size};

pub const TOOL: &str = "nvidia-smi -q";

pub fn read(lines: &[PastedLine]) -> Vec<ListedCard> {
    let mut cards: Vec<ListedCard> = Vec::new();
    let (mut driver, mut section, mut position) = (None, String::new(), 0);
    // A slice comes before its card's own memory, and ends with its BAR1 section.
    let mut slice: Option<MigSlice> = None;
    for line in lines {
        let (key, value) = entry(line);
        let heading = key.starts_with("gpu")
            && pattern!(r#"^<?gpu (id=")?[0-9a-f]{4,8}:[0-9a-f]+:"#).is_match(&line.lower);
        let unheaded = match key.as_str() {
            "product name" => cards.last().is_none_or(|card| card.name.is_some()) && is_gpu(value),
            "fb memory usage" => cards.is_empty(),
            _ => false,
        };
        if heading || unheaded {
            cards.push(ListedCard { driver, ..ListedCard::new(TOOL, Some(position)) });
            position += 1;
        }
        if key == "attached gpus" {
            position = 0;
        } else if key == "driver version" || key == "kmd version" {
            driver = number(value);
        } else if value.is_empty() {
            section.clone_from(&key);
        }
        let Some(card) = cards.last_mut() else { continue };
        let lower = value.to_lowercase();
        let memory = ["fb memory usage", "shared fb memory usage", "memory usage"]
            .contains(&section.as_str());
        match (key.as_str(), &mut slice) {
            ("mig device", _) => slice = Some(MigSlice::default()),
            ("index", Some(slice)) => slice.index = number(value).unwrap_or_default(),
            ("multiprocessor count", Some(slice)) => slice.sm_count = number(value),
            ("total", Some(slice)) if memory => slice.size = size(value),
            ("used", Some(slice)) if memory => slice.used = size(value),
            (key, Some(finished)) if key.contains("bar1") => {
                card.add_slice(std::mem::take(finished));
                slice = None;
            }
            (_, Some(_)) => {}
            ("product name", _) if card.name.is_none() => card.name = tidy_name(value),
            ("total", _) if memory => {
                (card.total, card.nvml_memory) = (size(value), super::nvml_answer(&lower))
            }
            ("reserved", _) if memory => card.reserved = size(value),
            ("used", _) if memory => card.used = size(value),
            ("compute mode", _) => card.exclusive = super::is_exclusive(&lower),
            ("virtualization mode", _) => card.vgpu |= lower == "vgpu",
            ("current" | "current mig" | "current dm", _) => {
                card.mig |= section == "mig mode" && lower == "enabled";
                card.windows |= lower == "wddm";
            }
            _ => {}
        }
    }
    cards.retain(|card| card.name.is_some() || card.total.is_some() || !card.slices.is_empty());
    cards
}

/// `dmidecode` and issue forms have a `Product Name` too.
fn is_gpu(name: &str) -> bool {
    pattern!(r"^(nvidia|geforce|tesla|quadro|grid|titan|a100)").is_match(name)
}

/// The line's key in lower case, and its value. The value is empty for a section's heading.
fn entry(line: &PastedLine) -> (String, &str) {
    let (key, value) = match line.text.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
        Some((tag, rest)) => (tag, rest.split('<').next().unwrap_or_default()),
        None => line.text.split_once(':').unwrap_or((&line.text, "")),
    };
    (key.trim().to_lowercase().replace('_', " "), value.trim())
}
