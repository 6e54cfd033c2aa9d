//! The cards that a line names, each with any size and count that stand beside its name.

use regex_lite::Regex;
use tightfit_model::Bytes;

use crate::commands::new::card::ListedCard;
use crate::commands::new::text::{PastedLine, number, pattern, size, ungrouped};
use crate::target::catalogue;

/// How many bytes may lie between a name and its size.
const NEAR: usize = 100;

/// The first group is the name, and the second a GeForce card's number if that stands alone.
fn names() -> &'static Regex {
    pattern!(
        r"\b(?:\d\d?x)?((?:(?:nvidia|amd|intel(?:\(r\))?)[ /-]?)?(?:(?:geforce|tesla|quadro|grid|radeon)[ -]?)?(?:"
        r"(?:(?:rtx|gtx|gt|mx)[ -]?(?:pro[ -]?)?a?\d{3,4}[de]?|a(?:[12456]000|[45]500)|t(?:[456]00|550|1[02]00|2000)|g?p(?:[1-6][02]00)|gv100)"
        r"(?:[ -]?(?:ti|super|sff|ada|pro|oem|d|v2|a|blackwell|max-q|workstation|server|edition|generation|mobile|laptop(?:[ -]gpu)?|with max-q design|\d\d?gb[ -]laptop[ -]gpu)\b|tisuper)*(?:-\d\d?[abcq]\b)?"
        r"|(?:gh200[ -](?:(?:120|240|480) ?gb|144g[ -]hbm3e)|t4g?|l20?|l4|l40s?|a10[gm]?|a16|a30|a40|h20|g?[ahvpb][1238]00(?:[lsdx]|dx|xm)?|k80|p40|gb10|(?:tesla|nvidia)[ -](?:p[46]|t10|a2))"
        r"(?:-(?:sxm\d?|pcie|3e|nvl|ac|hbm\de?|\d{2,3}gb|(?:[1-7]-)?\d{1,3}[abcq])\b)*(?: (?:nvl|pcie|sxm\d?(?: ac)?|\d\dgb (?:hbm\de?|pcie))\b)?"
        r"(?:(?: \d\dgb)?[ -](?:mig[ -])?(?:\dc\.)?\dg\.\d+gb)?"
        r"|titan[ -](?:xp?|v|rtx)|cmp[ -]?\d{2,3}hx|p10[246]-100|rx[ -]?(?:\d{3,4}|vega[ -]\d\d)(?:[ -]?(?:xtx?|gre))?|radeon[ -]vii|(?:ai[ -])?pro[ -][wr]\d{4}"
        r"|(?:instinct[ -])?mi\d{2,3}[xa]?|gfx\d{2,4}[a-f]?|arc(?:\(tm\))?[ -](?:pro[ -])?[ab]\d{2,3}"
        r"|jetson(?:[ -](?:agx|orin|xavier|thor|nano|nx|tx2))*|(?:agx|igx|nvidia)[ -](?:orin|xavier|thor)|orin[ -](?:nx|nano)|dgx[ -]?spark"
        r"|((?:10|16|20|30|40|50)[5-9]0)(?:[ -]?ti)?(?:[ -]?super)?(?:[ -]laptop|[ -]mobile)?"
        r"))(?:s|x\d)?\b"
    )
}

/// The cards in a line, each with the position of its name.
pub fn in_line(line: &PastedLine) -> Vec<(usize, ListedCard)> {
    let words = ["titan", "jetson", "orin", "xavier", "spark", "vii"];
    if !line.text.contains(char::is_numeric) && !words.iter().any(|it| line.lower.contains(it)) {
        return Vec::new();
    }
    let (text, lower) = (line.text.replace('_', "-"), line.lower.replace('_', "-"));
    let (mut cards, mut last_end): (Vec<(usize, ListedCard)>, _) = (Vec::new(), None);
    for found in names().captures_iter(&text) {
        let Some(name) = found.get(1) else { continue };
        let before = &lower[name.start().saturating_sub(NEAR)..name.start()];
        let after = &lower[name.end()..lower.len().min(name.end() + NEAR)];
        let after = after.strip_prefix('s').unwrap_or(after);
        let since_last = last_end.map(|end| lower[end..name.start()].trim());
        let follows_another =
            since_last.is_some_and(|between| ["/", "+", "and", "or"].contains(&between));
        if !follows_another && is_something_else(&lower[name.range()], before, after) {
            continue;
        }
        let mut card = ListedCard::named(super::log::TOOL, None, &spaced(name.as_str()));
        card.vendor = super::vendor(name.as_str());
        if let Some(digits) = found.get(2) {
            let series = if digits.as_str().starts_with('1') { "GTX" } else { "RTX" };
            card.name = Some(format!("{series} {}", spaced(&text[digits.start()..name.end()])));
        }
        let after = take_count(&mut card, before, after);
        // A size that is part of the previous name belongs to that card.
        let own_start = name.start().saturating_sub(NEAR).max(last_end.unwrap_or(0));
        take_size(&mut card, &lower[own_start..name.start()], &ungrouped(after));
        // A bare number may be a port or a year.
        let is_bare = found.get(2).is_some_and(|digits| digits.range() == name.range());
        let introduced = pattern!(
            r"(?:\b(?:an?|my|our) |(?:gpu|card|graphic|vga|rig|hardware|\^)s?(?: model| type| name| is)? ?[:=-]? ?)$"
        );
        let has_figures =
            card.size().is_some() || card.count.is_some() || card.unread_size.is_some();
        if is_bare
            && !has_figures
            && !follows_another
            && text != name.as_str()
            && !introduced.is_match(before)
        {
            continue;
        }
        card.follows_a_plus = since_last.is_some_and(|between| between.contains('+'));
        last_end = Some(name.end());
        // "DGX Spark (GB10, 128 GB)" is one card.
        match cards.last_mut() {
            Some((_, last)) if !card.follows_a_plus && last.may_be(&card) => last.absorb(card),
            _ => cards.push((name.start(), card)),
        }
    }
    cards
}

/// Whether a match is really part of a URL, a path or a number, or is a cut name in a row of
/// `nvidia-smi`'s table, which another reader handles.
fn is_something_else(name: &str, before: &str, after: &str) -> bool {
    let is_plainly_a_card =
        pattern!(r"nvidia|geforce|tesla|quadro|radeon|[rg]tx|^g?[ahvb][1238]00").is_match(name);
    let is_a_value =
        pattern!(r"(?:gpus?|cards?|accelerator|type|gres|model|name)[=/-]$").is_match(before);
    let word = before.rsplit(' ').next().unwrap_or_default();
    word.contains("://")
        || word.starts_with(['/', '~']) && word.len() > 1
        || before.ends_with(['#', '/', '.', '-', '=']) && !is_plainly_a_card && !is_a_value
        || pattern!(r"^(?:\.\d|:\d\d|[/-]\d+(?:$|[^\dgm ])| ?(?:[kmg]i?b|bytes|ms|cache|mhz)\b)")
            .is_match(after)
            && !pattern!(r"^/[1-5]0[5-9]0\b").is_match(after)
        || pattern!(r"^[\w -]{0,12}\.\.\. (?:on|off|wddm|tcc|mcdm|\|) ?[|0]").is_match(after)
}

/// Restores the spaces in a name whose words were joined, as in a Kubernetes label.
pub fn spaced(name: &str) -> String {
    let name = pattern!(r"^(nvidia|tesla|grid|amd)[/_-]").replace(name, "$1 ");
    let name = pattern!(r"[ _-](?:mig[ _-])?((?:\dc\.)?\dg\.\d+gb)").replace(&name, " MIG $1");
    // The data centre cards and the vGPUs have hyphens in their own names.
    match pattern!(r"-(?:sxm|pcie-|100\b|3e\b|\d{1,3}[abcq]\b)|max-q").is_match(&name) {
        true => name.into_owned(),
        false => name.replace(['-', '_'], " "),
    }
}

/// Reads a count, as in "2x RTX 3090" or "A100 x8". Returns the text in which to look for a size.
fn take_count<'a>(card: &mut ListedCard, before: &str, after: &'a str) -> &'a str {
    const WORDS: [(&str, u32); 6] =
        [("two", 2), ("dual", 2), ("three", 3), ("four", 4), ("six", 6), ("eight", 8)];
    let leading = pattern!(
        r"(?:^|[^\w.#])(?:(\d\d?) ?(?:[x*]|gpus?:?|cards?:?)|(two|dual|three|four|six|eight)|(?:on|have|has|with|using|gpus:) ([2-9])) ?$"
    );
    // A higher number, as in "x16", is a PCIe slot's width.
    let trailing = pattern!(r"^(?: \d\d?gb)?( ?\(?[x*] ?|:)([2-9]|10)\b\)?(?:$|[^.\d]|\.$|\. )");
    if let Some(found) =
        leading.captures(before).and_then(|found| found.iter().skip(1).flatten().next())
    {
        let word = WORDS.iter().find(|(word, _)| *word == found.as_str());
        card.count = word.map(|&(_, count)| count).or(number(found.as_str()));
    } else if let Some(found) = trailing.captures(after)
        && !pattern!(r"^ ?(?:[gm]i?[bo]?\b|\^)")
            .is_match(&after[found.get(2).map_or(0, |it| it.end())..])
    {
        card.count = number(&found[2]);
        if found.get(1).is_some_and(|joint| joint.start() == 0) {
            return &after[found.get(2).map_or(0, |count| count.end())..];
        }
    }
    after
}

fn editions(card: &ListedCard) -> Vec<&'static catalogue::Card> {
    catalogue::matching(card.name.as_deref().unwrap_or_default())
}

/// Whether a size could be this card's. Normally it must be close to a known edition's. If the text
/// clearly gives it as the card's, it may be up to double, because people change the memory chips.
pub fn may_have(card: &ListedCard, size: Bytes, is_clearly_the_cards: bool) -> bool {
    let known = editions(card);
    let is_near = |edition: &&catalogue::Card| match is_clearly_the_cards {
        true => size * 9 >= edition.total() * 4 && size <= edition.total() * 2,
        false => edition.has_size(size, true),
    };
    let has_a_subject = card.name.is_some() || card.index.is_some();
    known.iter().any(is_near) || known.is_empty() && has_a_subject
}

fn take_size(card: &mut ListedCard, before: &str, after: &str) {
    // Several sizes in a row are columns without a header, of which the largest is the total.
    let following = pattern!(
        r"^(?: gpus?| cards?)?[ ,()\[:/|-]*(?:sm-\d+, )?(?:with |has |w/ |vram:? )?((?:[\d.]+ ?[mg](?:i?b)?\b,? ?)+)(.*)"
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
    let Some(largest) = largest else {
        card.unread_size = unread_size(card, before, after);
        return;
    };
    // Editions of a card have from half its size to a fifth more. Any other size is not the card's.
    let known = editions(card);
    let is_exact = sizes.contains('m');
    let is_possible = may_have(card, largest, true)
        && (is_exact
            || after.contains("mod")
            || known.iter().any(|it| largest * 4 <= it.total() * 5));
    if known.is_empty() {
        card.assumed.push("the size beside the card's name is the card's".into());
    } else if !is_possible {
        return;
    }
    if is_exact {
        card.total = Some(largest);
    } else {
        card.nominal = Some(largest);
    }
}

/// A number near the name that may be the card's size, in a unit or a phrase that we cannot read.
fn unread_size(card: &ListedCard, before: &str, after: &str) -> Option<String> {
    let after = after.replace("gddr", "");
    let is_host_memory = |rest: &str| pattern!(r"\bram\b|ddr[345]\b|free").is_match(rest);
    let foreign = pattern!(
        r"^\D{0,24}?(?:(\d+,\d\d? ?[gm]i?b|\d+\.\d{3} ?mi?b|\b[a-z]+ gig(?:abyte)?s)"
        r"|([2-9]|\d{2,5}|\d+[.,]\d+) ?(?:[gm]i?o\b|gig|meg|[gm]byte|\^)).{0,12}"
    );
    if let Some(found) = foreign.captures(&after).filter(|found| !is_host_memory(&found[0])) {
        return Some(found.get(1).or(found.get(2))?.as_str().to_owned());
    }
    // A readable size a few words away matters only if it would mean another edition of the card.
    let known = editions(card);
    let usual = catalogue::preferred(&known).map(|card| card.gb);
    let near = [
        pattern!(r"^\D{0,24}?(\d+) ?g(?:i?b)?\b.{0,12}").captures(&after),
        pattern!(r"\b(\d+) ?g(?:i?b)?\b\D{0,24}$").captures(before),
    ];
    let mut sizes = near.into_iter().flatten().filter(|found| !is_host_memory(&found[0]));
    let found = sizes.find(|found| {
        let gb = number(&found[1]);
        gb != usual && known.iter().any(|edition| Some(edition.gb) == gb)
    })?;
    Some(found[1].to_owned())
}
