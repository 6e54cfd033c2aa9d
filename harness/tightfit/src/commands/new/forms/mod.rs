//! One reader for each tool's output. Each skips the lines that are not its own.

mod clinfo;
mod device_query;
mod labelled;
pub mod prose;
mod pytorch;
mod rocm_smi;
mod smi_columns;
mod smi_list;
pub mod smi_query;
mod smi_table;

use super::card::ListedCard;
use super::text::Line;
use crate::target::spec::{NvmlAnswerName, VendorName};

type Form = fn(&[Line]) -> Vec<ListedCard>;

/// Where two give the same figure for a card, the earlier one's is kept.
pub const ALL: [Form; 8] = [
    smi_table::read,
    smi_query::read,
    smi_columns::read,
    smi_list::read,
    device_query::read,
    clinfo::read,
    rocm_smi::read,
    pytorch::read,
];

/// What NVML answered, from the words that `nvidia-smi` prints in place of a size.
fn nvml_answer(lower: &str) -> Option<NvmlAnswerName> {
    let answers = [
        ("insufficient permissions", NvmlAnswerName::NoPermission),
        ("not supported", NvmlAnswerName::NotSupported),
    ];
    answers.into_iter().find_map(|(words, answer)| lower.contains(words).then_some(answer))
}

/// From a vendor's or a product's name.
pub fn vendor(name: &str) -> Option<VendorName> {
    let words = [
        (VendorName::Nvidia, &["nvidia", "geforce"][..]),
        (VendorName::Amd, &["amd", "advanced micro", "radeon", "gfx", "rx"]),
        (VendorName::Intel, &["intel", "arc"]),
    ];
    let name = name.to_lowercase();
    words.into_iter().find_map(|(vendor, words)| {
        words.iter().any(|word| name.starts_with(word)).then_some(vendor)
    })
}
