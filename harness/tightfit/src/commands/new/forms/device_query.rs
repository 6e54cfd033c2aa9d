//! `deviceQuery` and `deviceQueryDrv`, from NVIDIA's samples.

use crate::commands::new::card::ListedCard;
use crate::commands::new::text::{Line, number, pattern, size};

const TOOL: &str = "deviceQuery";

pub fn read(lines: &[Line]) -> Vec<ListedCard> {
    let mut cards: Vec<ListedCard> = Vec::new();
    for line in lines {
        let memory = line.after(&["total amount of global memory"]);
        if line.lower.starts_with("device ")
            && let Some(found) = pattern!(r#"^Device (\d\d?): ?"(.+)""#).captures(&line.text)
        {
            cards.push(ListedCard::named(TOOL, number(&found[1]), &found[2]));
        } else if memory.is_some() && cards.last().is_none_or(|card| card.memory.is_some()) {
            cards.push(ListedCard::new(TOOL, None));
        }
        let Some(card) = cards.last_mut() else { continue };
        if let Some(value) = memory {
            // The exact figure, where there is one, comes last.
            let sizes = pattern!(r"([\d.]+) ?([KMG]?)i?B").captures_iter(value).take(2);
            card.memory =
                sizes.last().and_then(|found| size(&format!("{} {}B", &found[1], &found[2])));
        } else if let Some(value) = line.after(&["cuda capability major/minor version number"]) {
            card.compute_capability = value.parse().ok();
        } else if let Some(value) = line.after(&["maximum number of threads per multiprocessor"]) {
            card.threads_per_sm = number(value);
        } else if let Some(value) = line.after(&["device supports managed memory"]) {
            card.managed = Some(value.eq_ignore_ascii_case("yes"));
        } else if let Some(value) = line.after(&["number of multiprocessors"]) {
            card.sm_count = number(value);
        } else if let Some((count, _)) = line.lower.split_once(") multiprocessors") {
            card.sm_count = number(count.trim_start_matches(['(', ' ']));
        } else if line.lower.starts_with("cuda device driver mode") {
            card.windows = line.lower.contains(": wddm");
        }
    }
    cards
}
