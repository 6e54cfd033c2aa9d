//! Figures that say what they are, wherever they stand: in a sentence, or in a program's log.

use regex_lite::Regex;
use tightfit_model::Bytes;

use crate::commands::new::card::ListedCard;
use crate::commands::new::text::{number, pattern, size, whole_mib};

fn find<'a>(line: &'a str, pattern: &Regex) -> Option<&'a str> {
    Some(pattern.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

fn amount(text: &str) -> Option<Bytes> {
    let plain = pattern!(r"(\d),(\d{3})").replace_all(text, "$1$2");
    let bytes = size(&plain).or_else(|| size(&format!("{plain} MiB")))?;
    Some(if plain.contains('.') { whole_mib(bytes) } else { bytes })
        .filter(|&it| it >= Bytes::mib(64))
}

pub fn driver(line: &str) -> Option<u32> {
    let pattern = pattern!(r"\bdrivers?(?: version)?(?: is| ?[:=])? v?([3-9]\d\d)\b");
    line.contains("driver").then(|| number(find(line, pattern)?))?
}

/// Gives the card what the line says, and it lacks. The line is in lower case.
pub fn take(card: &mut ListedCard, line: &str) {
    // What is free when a request fails is not what the program started with.
    if line.contains("out of memory") && line.contains("free") {
        return;
    }
    let memory = pattern!(
        r"\d/(\d+) mb(?:,| \()|(?:^total|total_memory|, vram|\btotal) ?[:=] ?[^\d ]?([\d.]+ ?[mg]i?b)"
        r"|\((\d+ mib), \d+ mib free\)|([\d,.]+ ?[mg]i?b) (?:\w+ )?(?:to|in|by|under) (?:cuda|opencl|pytorch)\b"
        r"|(?:cuda|opencl|pytorch) (?:reports|sees|shows) (?:only )?([\d,.]+ ?[mg]i?b)"
    );
    let free = pattern!(
        r"(\d+)/\d+ mb, \d+mcu|(?:^free ?: |available=.)([\d.]+ ?[mg]i?b)|(?:\) -|mib,) (\d+ mib) free"
    );
    let sm_count = pattern!(
        r"\b(\d{1,3}) ?(?:mcu|sms|multiprocessors)\b|(?:sm count|multi_?processor[_ ]?count) ?[:=] ?(\d+)"
    );
    let capability = pattern!(r"compute(?: capability)? ?[:=]? ?(\d\d?\.\d)\b");
    card.memory = card.memory.or_else(|| amount(find(line, memory)?));
    card.free = card.free.or_else(|| amount(find(line, free)?));
    card.sm_count = card.sm_count.or_else(|| number(find(line, sm_count)?));
    card.compute_capability =
        card.compute_capability.or_else(|| find(line, capability)?.parse().ok());
    card.threads_per_sm =
        card.threads_per_sm.or_else(|| number(find(line, pattern!(r"threads per sm ?: ?(\d+)"))?));
    // The same figure may have been taken for the size beside the name.
    card.total = card.total.filter(|&total| Some(total) != card.memory && Some(total) != card.free);
}
