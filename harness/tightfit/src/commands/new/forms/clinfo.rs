//! `clinfo`: the usual one, its `--raw` form, and AMD's, which prints the name after the sizes.

use std::collections::HashMap;

use tightfit_model::Bytes;

use crate::commands::new::card::{ListedCard, tidy_name};
use crate::commands::new::text::{self, PastedLine, number};
use crate::target::spec::VendorName;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ClinfoKey {
    Name,
    Board,
    Vendor,
    Type,
    Units,
    Memory,
    Free,
    Largest,
    Capability,
}

/// AMD's `clinfo` uses labels so generic that they count only after a memory size has been seen.
const PLAIN: [(ClinfoKey, &[&str]); 2] =
    [(ClinfoKey::Name, &["name"]), (ClinfoKey::Vendor, &["vendor"])];

const LABELS: [(ClinfoKey, &[&str]); 9] = [
    (ClinfoKey::Name, &["device name", "cl_device_name"]),
    (ClinfoKey::Board, &["device board name (amd)", "board name", "cl_device_board_name_amd"]),
    (ClinfoKey::Vendor, &["device vendor", "cl_device_vendor"]),
    (ClinfoKey::Type, &["device type", "cl_device_type"]),
    (ClinfoKey::Units, &["max compute units", "cl_device_max_compute_units"]),
    (ClinfoKey::Memory, &["global memory size", "cl_device_global_mem_size"]),
    (ClinfoKey::Free, &["global free memory (amd)", "cl_device_global_free_memory_amd"]),
    (ClinfoKey::Largest, &["max memory allocation", "cl_device_max_mem_alloc_size"]),
    (ClinfoKey::Capability, &["compute capability (nv)"]),
];

type DeviceFields = HashMap<ClinfoKey, String>;

pub fn read(lines: &[PastedLine]) -> Vec<ListedCard> {
    let (mut blocks, mut block) = (Vec::new(), DeviceFields::new());
    for line in lines.iter().filter(|line| !line.lower.contains("vendor id")) {
        // The raw form starts each line with the platform and device, as in `[NV/0]`.
        let raw =
            line.text.strip_prefix('[').and_then(|rest| text::lines(rest.split_once(']')?.1).pop());
        let line = raw.as_ref().unwrap_or(line);
        let plain = PLAIN
            .iter()
            .filter(|(key, _)| block.contains_key(&ClinfoKey::Memory) && !block.contains_key(key));
        let found =
            LABELS.iter().chain(plain).find_map(|(key, labels)| Some((*key, line.after(labels)?)));
        if let Some((key, value)) = found {
            if block.contains_key(&key) {
                blocks.push(std::mem::take(&mut block));
            }
            block.insert(key, value.to_owned());
        }
    }
    blocks.push(block);
    let cards = blocks.iter().filter_map(card).zip(0..);
    cards.map(|(card, index)| ListedCard { index: Some(index), ..card }).collect()
}

/// A block without a size is one of the repeats at the end of the listing.
fn card(block: &DeviceFields) -> Option<ListedCard> {
    let value = |key| block.get(&key).map(String::as_str);
    let bytes = |key| {
        let value = value(key)?;
        text::size(value).or_else(|| number(value).map(Bytes))
    };
    let memory = bytes(ClinfoKey::Memory)?;
    let kind = value(ClinfoKey::Type).or(value(ClinfoKey::Name)).unwrap_or_default().to_lowercase();
    if !kind.contains("gpu")
        && ["cpu", "pthread", "accelerator"].iter().any(|word| kind.contains(word))
    {
        return None;
    }
    let mut card = ListedCard {
        name: value(ClinfoKey::Name).and_then(tidy_name),
        board: value(ClinfoKey::Board).and_then(tidy_name),
        vendor: [ClinfoKey::Vendor, ClinfoKey::Name, ClinfoKey::Board]
            .into_iter()
            .find_map(|key| super::vendor(value(key)?)),
        memory: Some(memory),
        used: value(ClinfoKey::Free).and_then(number).map(|kib| memory - Bytes::kib(1) * kib),
        largest_buffer: bytes(ClinfoKey::Largest),
        sm_count: value(ClinfoKey::Units).and_then(number),
        compute_capability: value(ClinfoKey::Capability).and_then(|value| value.parse().ok()),
        ..ListedCard::new("clinfo", None)
    };
    if card.vendor.is_none() && value(ClinfoKey::Vendor).is_some() {
        card.vendor = Some(VendorName::Amd);
        card.assumed
            .push("this vendor's driver is not modelled, so it spends memory as AMD's does".into());
    }
    Some(card)
}
