//! The text of an image's PTX, for running its kernels on the CPU.

use tightfit_model::ComputeCapability;
use tightfit_protocol::device_code::{FATBIN_MAGIC, LINKED_MAGIC, Ptx};

use super::{fatbin, linked, ptx};

pub(super) fn best(image: &[u8], device: ComputeCapability) -> Option<Ptx> {
    let (architecture, text) = if let Some(fatbins) = image.strip_prefix(&LINKED_MAGIC) {
        linked::best_ptx(fatbins, device)?
    } else if image.starts_with(&FATBIN_MAGIC) {
        let entries = fatbin::list(image)?;
        let entry = fatbin::best_ptx(&entries, device)?;
        (entry.architecture, entry.text()?)
    } else {
        (ptx::architecture(image)?, ptx::text_of(image).into_owned())
    };
    Some((architecture, modules(&text)))
}

/// Splits joined PTX back into its modules, each of which starts with `.version`.
fn modules(text: &str) -> Vec<String> {
    let (mut modules, mut start, mut has_version) = (Vec::new(), 0, false);
    for (at, _) in text.match_indices(".version") {
        if text[..at].trim_end_matches([' ', '\t']).ends_with('\n') && has_version {
            modules.push(text[start..at].to_owned());
            start = at;
        }
        has_version =
            has_version || !text[..at].rsplit('\n').next().is_some_and(|it| it.contains("//"));
    }
    modules.push(text[start..].to_owned());
    modules
}
