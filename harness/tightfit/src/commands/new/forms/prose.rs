//! Cards that a sentence or a log line names, with any size that stands beside the name.

use tightfit_model::Bytes;

use crate::commands::new::card::ListedCard;
use crate::commands::new::text::{Line, pattern, size};
use crate::target::catalogue;

/// How far from a name its size may be.
const NEAR: usize = 100;

pub fn read(lines: &[Line]) -> Vec<ListedCard> {
    let names = pattern!(
        r"\b(?:\d\d?x)?((?:(?:nvidia|amd|intel(?:\(r\))?) )?(?:(?:geforce|tesla|quadro|grid|radeon) )?(?:"
        r"(?:(?:rtx|gtx|gt|mx)[ -]?(?:pro )?a?\d{3,4}[de]?|a(?:[12456]000|[45]500)|t(?:[456]00|550|1[02]00|2000)|g?p(?:[1-6][02]00)|gv100)"
        r"(?:[ -]?(?:ti|super|sff|ada|pro|oem|d|v2|a|blackwell|max-q|workstation|server|edition|generation|mobile|laptop(?: gpu)?|with max-q design|\d\d?gb laptop gpu)\b|tisuper)*"
        r"|(?:t4g?|l20?|l4|l40s?|a10[gm]?|a16|a30|a40|h20|g?[ahvpb][1238]00(?:[lsdx]|dx|xm)?|k80|p40|gb10|(?:tesla|nvidia) (?:p[46]|t10|a2))"
        r"(?:-(?:sxm\d?|pcie|3e|\d\d?\d?(?:gb|[abcq])?))*(?: (?:nvl|pcie|sxm\d?|\d\dgb (?:hbm\de?|pcie)))?(?: (?:mig )?(?:\dc\.)?\dg\.\d+gb)?"
        r"|titan (?:xp?|v|rtx)|cmp ?\d{2,3}hx|p10[246]-100|rx[ -]?(?:\d{3,4}|vega \d\d)(?: ?(?:xtx?|gre))?|radeon vii|(?:ai )?pro [wr]\d{4}"
        r"|(?:instinct )?mi\d{2,3}[xa]?|gfx\d{3,4}[a-f]?|arc(?:\(tm\))? (?:pro )?[ab]\d{2,3}"
        r"|jetson(?: (?:agx|orin|xavier|thor|nano|nx|tx2))*|(?:agx|igx|nvidia) (?:orin|xavier|thor)|orin (?:nx|nano)|dgx spark"
        r"|((?:10|16|20|30|40|50)[5-9]0)( ?ti)?( ?super)?( laptop| mobile)?"
        r"))s?\b"
    );
    let mut cards: Vec<ListedCard> = Vec::new();
    let has_a_word = |line: &Line| {
        ["titan", "jetson", "orin", "xavier", "spark", "vii"]
            .iter()
            .any(|it| line.lower.contains(it))
    };
    for line in lines.iter().filter(|line| line.text.contains(char::is_numeric) || has_a_word(line))
    {
        let earlier = cards.len();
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
        // A line's figures are those of the one card that it names, or else of the last one named.
        if let Some(card) = (cards.len() <= earlier + 1).then(|| cards.last_mut()).flatten() {
            super::labelled::take(card, &line.lower);
        }
    }
    let driver = lines.iter().find_map(|line| super::labelled::driver(&line.lower));
    cards.iter_mut().for_each(|card| card.driver = driver);
    cards
}

fn take_size(card: &mut ListedCard, before: &str, after: &str) {
    // Several sizes in a row are columns without a header, of which the largest is the total.
    let following = pattern!(
        r"^(?: gpus?| cards?)?[ ,(:-]*(?:sm_\d+, )?(?:with |has |w/ |vram:? )?((?:[\d.]+ ?[mg](?:i?b)?\b,? ?)+)(.*)"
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
    let known = catalogue::matching(card.name.as_deref().unwrap_or_default());
    let mut totals = known.iter().map(|card| card.total());
    if known.is_empty() {
        card.assumed.push("the size beside the card's name is the card's".into());
    } else if !totals.any(|total| {
        largest * 9 >= total * 4
            && largest * 4 <= total * 8
            && (sizes.contains('m') || largest * 4 <= total * 5 || after.contains("mod"))
    }) {
        return;
    }
    if sizes.contains('m') {
        card.total = Some(largest);
    } else {
        card.nominal = Some(largest);
    }
}
