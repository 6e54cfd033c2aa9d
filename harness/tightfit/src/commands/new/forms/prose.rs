//! Cards that a sentence or a log line names, with any size that stands beside the name.

use tightfit_model::Bytes;

use crate::commands::new::card::ListedCard;
use crate::commands::new::identify;
use crate::commands::new::text::{Line, pattern, size};

/// How far from a name its size may be.
const NEAR: usize = 100;

pub fn read(lines: &[Line]) -> Vec<ListedCard> {
    let names = pattern!(
        r"\b(?:\d\d?x)?((?:(?:nvidia|amd|intel(?:\(r\))?) )?(?:(?:geforce|tesla|quadro|grid|radeon) )?(?:"
        r"(?:rtx|gtx|gt|mx)[ -]?(?:pro )?a?\d{3,4}(?:[ -]?ti)?(?:[ -]?super)?(?: laptop(?: gpu)?| mobile| ada(?: generation)?)?"
        r"|(?:t4|l4|l40s?|a10g?|a16|a30|a40|[ahvpb][128]00l?|k80|p40|gb10|gh200)"
        r"(?:-(?:sxm\d?|pcie|\d\d?\d?(?:gb|[abcq])?))*(?: (?:nvl|pcie|\d\dgb (?:hbm\de?|pcie)))?(?: mig (?:\dc\.)?\dg\.\d+gb)?"
        r"|titan (?:xp?|v|rtx)|rx[ -]?\d{3,4}(?: ?xtx?)?|gfx\d{3,4}[a-f]?|arc(?:\(tm\))? [ab]\d{3}"
        r"|((?:10|16|20|30|40|50)[5-9]0)( ?ti)?( ?super)?"
        r"))s?\b"
    );
    let mut cards = Vec::new();
    for line in lines
        .iter()
        .filter(|line| line.text.contains(char::is_numeric) || line.lower.contains("titan"))
    {
        for found in names.captures_iter(&line.text) {
            let (Some(all), Some(name)) = (found.get(0), found.get(1)) else { continue };
            let before = &line.lower[name.start().saturating_sub(NEAR)..name.start()];
            let after = &line.lower[all.end()..line.lower.len().min(all.end() + NEAR)];
            // A part of an address, a path or a figure.
            if before.ends_with(['#', '/', '.', '_', '-', '='])
                || pattern!(r"^(?:[.:/_-]\d| ?(?:[kmg]i?b|bytes|ms|cache)\b)").is_match(after)
            {
                continue;
            }
            // The cut name in a table's row.
            if pattern!(r"^[\w -]{0,12}\.\.\. (?:on|off|wddm|tcc|mcdm|\|) ?[|0]").is_match(after) {
                continue;
            }
            let mut card = ListedCard::named("the text", None, name.as_str());
            card.vendor = super::vendor(name.as_str());
            if let Some(digits) = found.get(2) {
                let series = if digits.as_str().starts_with('1') { "GTX" } else { "RTX" };
                card.name = Some(format!("{series} {}", &line.text[digits.start()..name.end()]));
            }
            take_size(&mut card, before, after);
            // A bare number may be a port or a year.
            let bare = found.get(2).is_some_and(|digits| digits.range() == name.range());
            let introduced = pattern!(r"(?:\d ?x ?|\b(?:an?|my|our|two|dual|gpus?:?|cards?:?) )$");
            if bare
                && line.text != name.as_str()
                && card.size().is_none()
                && !introduced.is_match(before)
            {
                continue;
            }
            cards.push(card);
        }
    }
    cards
}

fn take_size(card: &mut ListedCard, before: &str, after: &str) {
    // Several sizes in a row are columns without a header, of which the largest is the total.
    let following = pattern!(
        r"^(?: gpus?| cards?)?[ ,(:-]*(?:with |has |w/ |vram:? )?((?:[\d.]+ ?[mg](?:i?b)?\b,? ?)+)(.*)"
    );
    let not_the_card = pattern!(
        r"^(?:of )?(?:is )?(?:ram|system|host|ddr|free|used|left|avail|in use|ssd|nvme|disk|swap)"
    );
    let sizes = match following.captures(after).filter(|found| !not_the_card.is_match(&found[2])) {
        Some(found) => found[1].to_owned(),
        // Columns with no header and no units.
        None if pattern!(r"^(?:, \d+)+$").is_match(after) => {
            format!("{after},").replace(',', " mib,")
        }
        None => pattern!(r"\b(\d+ ?gi?b) $")
            .captures(before)
            .map(|found| found[1].to_owned())
            .unwrap_or_default(),
    };
    let largest = sizes.split(',').filter_map(size).max().filter(|&size| size >= Bytes::gib(1));
    let Some(largest) = largest else { return };
    // Editions of a card run from half its size to a fifth more. Any other figure is something else's.
    let known = identify::named(card.name.as_deref().unwrap_or_default());
    let mut totals = known.iter().map(|profile| profile.device.total);
    if known.is_empty() {
        card.assumed.push("the size beside the card's name is the card's".into());
    } else if !totals.any(|total| largest * 9 >= total * 4 && largest * 4 <= total * 5) {
        return;
    }
    if sizes.contains('m') {
        card.total = Some(largest);
    } else {
        card.nominal = Some(largest);
    }
}
