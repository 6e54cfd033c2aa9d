//! PyTorch's out-of-memory messages. They give CUDA's total, rounded, and no name.

use regex_lite::Regex;

use crate::commands::new::card::ListedCard;
use crate::commands::new::text::{PastedLine, number, pattern, size, whole_mib};
use crate::target::spec::VendorName;

/// A message's figures lie within this many bytes of its total.
const BEFORE: usize = 120;
const AFTER: usize = 700;

pub fn read(lines: &[PastedLine]) -> Vec<ListedCard> {
    // Terminals wrap the message.
    let text = lines.iter().map(|line| line.lower.as_str()).collect::<Vec<_>>().join(" ");
    let mut cards = Vec::new();
    for anchor in ["total capac", "device limit"] {
        let starts: Vec<usize> =
            text.match_indices(anchor).map(|(at, _)| at.saturating_sub(BEFORE)).collect();
        for (position, &start) in starts.iter().enumerate() {
            let next = starts.get(position + 1).map_or(text.len(), |next| next + BEFORE);
            cards.extend(card(&text[start..next.min(start + BEFORE + AFTER)]));
        }
    }
    cards
}

fn card(message: &str) -> Option<ListedCard> {
    let figure = |pattern: &Regex| {
        let found = pattern.captures(message)?;
        size(found.iter().skip(1).flatten().next()?.as_str())
    };
    let memory = figure(pattern!(
        r"total capaci?ty of ([\d.]+ \w+)|; ([\d.]+ \w+) total capacity|device limit ?: ([\d.]+ \w+)"
    ))?;
    let free = figure(pattern!(
        r"of which ([\d.]+ \w+) is free|; ([\d.]+ \w+) free|to cuda\) ?: ([\d.]+ \w+)"
    ));
    let allocated = figure(pattern!(r"([\d.]+ \w+) (?:is allocated by pytorch|already allocated)"));
    let cached = figure(pattern!(r"([\d.]+ \w+) (?:is reserved by pytorch|cached)"));
    let reserved = figure(pattern!(r"; ([\d.]+ \w+) reserved in total"))
        .or(allocated.map(|allocated| allocated + cached.unwrap_or_default()));
    // In a container, PyTorch cannot tell which process is its own. Take the smallest one that is
    // large enough to hold PyTorch's allocations.
    let process = figure(pattern!(r"this process has ([\d.]+ \w+)")).or_else(|| {
        let (processes, allocated) = (pattern!(r"process \d+ has ([\d.]+ \w+)"), allocated?);
        let sizes = processes.captures_iter(message).filter_map(|found| size(&found[1]));
        sizes.filter(|&it| it >= allocated).min()
    });
    let index =
        pattern!(r"\bgpu (\d\d?)[; ]").captures(message).and_then(|found| number(&found[1]));
    Some(ListedCard {
        memory: Some(whole_mib(memory)),
        used: free.map(|free| whole_mib(memory - free)),
        own: process.or(reserved).map(whole_mib),
        own_lacks_context: process.is_none(),
        vendor: message.contains("hip out of memory").then_some(VendorName::Amd),
        ..ListedCard::new("PyTorch", index)
    })
}
