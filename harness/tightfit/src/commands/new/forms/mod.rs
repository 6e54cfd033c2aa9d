//! The readers of pasted text. `log` finds labelled figures in any text. The others read the few
//! layouts in which a figure's meaning depends on its position, and skip all other lines.

mod clinfo;
pub mod labelled;
pub mod log;
mod names;
pub mod pytorch;
mod smi_columns;
pub mod smi_query;
mod smi_table;

use super::card::ListedCard;
use super::text::PastedLine;
use crate::target::spec::{NvmlAnswerName, VendorName};

type LayoutReader = fn(&[PastedLine]) -> Vec<ListedCard>;

/// If two readers give the same figure for a card, the earlier reader wins.
pub const LAYOUTS: [LayoutReader; 4] =
    [smi_table::read, smi_query::read, smi_columns::read, clinfo::read];

/// Whether the words for a compute mode name an exclusive one.
fn is_exclusive(lower: &str) -> Option<bool> {
    let is_it = ["exclusive", "e. process", "e. thread"].iter().any(|word| lower.contains(word));
    (is_it || lower.contains("default")).then_some(is_it)
}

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
