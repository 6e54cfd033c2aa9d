//! Relocatable code: a linked fatbin, followed by those of the objects that it was linked from.
//!
//! Only the objects have PTX. With no cubin for its card, a driver compiles that and links again:
//! <https://docs.nvidia.com/cuda/cuda-compiler-driver-nvcc/#jit-linking-support>.

use std::collections::BTreeSet;

use tightfit_model::ComputeCapability;
use tightfit_model::module_code::{Entry, Format, ModuleCode};

use super::fatbin::{self, FatbinEntry};
use super::ptx;

/// The most that the joined text may come to.
const MAX_TEXT: usize = 2 << 30;

/// The entries of each fatbin, with the linked one first.
fn fatbins(mut rest: &[u8]) -> Option<Vec<Vec<FatbinEntry<'_>>>> {
    let mut all = Vec::new();
    while !rest.is_empty() {
        all.push(fatbin::list(rest.split_off(..fatbin::length(rest)?)?)?);
    }
    Some(all)
}

fn has_ptx(entries: &[FatbinEntry]) -> bool {
    entries.iter().any(|entry| entry.format == Format::Ptx)
}

/// The objects' PTX for a device, as one text. Objects whose PTX is too new for the device are left
/// out, unless all of them are. This drops CUDA's device runtime, which has PTX only for the newest
/// card.
fn join(
    objects: &[Vec<FatbinEntry>],
    device: ComputeCapability,
) -> Option<(ComputeCapability, String)> {
    let mut chosen: Vec<_> = objects.iter().filter_map(|it| fatbin::best_ptx(it, device)).collect();
    let oldest = chosen.iter().map(|entry| entry.architecture).min()?;
    chosen.retain(|entry| entry.architecture <= device.max(oldest));
    let mut text = String::new();
    for entry in &chosen {
        let part = entry.text()?;
        if text.len() + part.len() > MAX_TEXT {
            return None;
        }
        text += &part;
        text.push('\n');
    }
    Some((oldest, text))
}

pub(super) fn best_ptx(
    image: &[u8],
    device: ComputeCapability,
) -> Option<(ComputeCapability, String)> {
    let all = fatbins(image)?;
    let (linked, objects) = all.split_at_checked(1)?;
    // With link-time optimisation, the linked fatbin has PTX for the whole program.
    join(linked, device).or_else(|| join(objects, device))
}

pub(super) fn read(image: &[u8]) -> Option<ModuleCode> {
    let (mut code, all) = (fatbin::read(image)?, fatbins(image)?);
    let (linked, objects) = all.split_first()?;
    if has_ptx(linked) || !objects.iter().all(|entries| entries.is_empty() || has_ptx(entries)) {
        return Some(code);
    }
    let texts = objects.iter().flatten().filter(|entry| entry.format == Format::Ptx);
    let architectures: BTreeSet<_> = texts.map(|entry| entry.architecture).collect();
    for architecture in architectures.into_iter().take(16) {
        match join(objects, architecture).and_then(|(_, text)| ptx::read(text.as_bytes())) {
            Some(entry) => code.entries.push(Entry { architecture, ..entry }),
            None => code.incomplete = true,
        }
    }
    Some(code)
}
