//! Reads any text line by line, and tracks which card each line's figures belong to.

use super::{labelled, names};
use crate::commands::new::card::{ListedCard, MigSlice, tidy_name};
use crate::commands::new::machine::MachineFacts;
use crate::commands::new::text::{PastedLine, amount, number, pattern};

pub const TOOL: &str = "the text";

#[derive(Default)]
pub struct LogFindings {
    /// The cards that a program numbered or labelled, in one list for each API that it used.
    pub listed: Vec<Vec<ListedCard>>,
    /// Cards that are only mentioned, and may be in another machine: "it works on my 4090".
    pub mentioned: Vec<ListedCard>,
    pub machine: MachineFacts,
}

#[derive(Default)]
struct LogReader {
    log: LogFindings,
    /// Each card so far, and whether it was listed instead of only mentioned.
    seen: Vec<(ListedCard, bool)>,
    /// The index in `seen` of the card that a line with no name is about.
    current: Option<usize>,
    /// Figures seen before their card's name. Kubernetes sorts its labels, so the name comes late.
    ahead: ListedCard,
}

pub fn read(lines: &[PastedLine]) -> LogFindings {
    let mut reader = LogReader::default();
    for line in lines {
        reader.line(line);
    }
    if reader.seen.is_empty() && reader.ahead.size().is_some() {
        let unnamed = ListedCard { tool: TOOL, ..std::mem::take(&mut reader.ahead) };
        reader.seen.push((unnamed, true));
    }
    reader.end_list();
    reader.log
}

/// The card's number in a phrase such as `GPU 1` or `cuda:0`, and the phrase's place in the line.
fn index(lower: &str) -> Option<(u32, std::ops::Range<usize>)> {
    let shape = pattern!(r"\b(?:(?:gpu|device)(?: id)?(?: ?#| |\[|:)?|cuda:?|device: )(\d\d?)\b");
    let found = shape.captures(lower)?;
    let place = found.get(0)?.range();
    let is_another_figure =
        pattern!(r"^(?:[.,]\d| ?(?:[x*]|[mg]i?[bo]?)\b| ?\^)").is_match(&lower[place.end..]);
    Some((number(&found[1])?, place)).filter(|_| !is_another_figure)
}

/// A row of a miner's table starts with the card's number and its bus, and has its size somewhere.
fn row(mut card: ListedCard, lower: &str) -> Option<ListedCard> {
    let start = pattern!(r"^\|? ?(\d\d?)(?: [0-9a-f]{2}:[0-9a-f]{2}\.\d |\| ?\d+\|)");
    card.index = number(&start.captures(lower)?[1]);
    let sizes = pattern!(r"\b(?:\d+\.\d+ ?g|\d{4,6} ?m)(?:i?b)?\b").find_iter(lower);
    let mut sizes = sizes.filter_map(|found| amount(found.as_str()));
    card.total = sizes.find(|&size| names::may_have(&card, size, true));
    Some(card.with_size_from_a_program())
}

/// A name that is clearly labelled as a GPU's, so it is accepted even if we do not know it.
fn labelled_name(text: &str) -> Option<&str> {
    let shape = pattern!(
        r#"gpu\.product"? ?[:=] ?"?([\w.-]+)|\b(?:gpu|device) \d\d?: ?(?:"([^"]+)"$|(.+?) ?\((?:uuid|s/n))"#
        r"|\bcard series ?: ?(.+)|\bdevice #\d\d?: ([^,]+), \d+/\d+ mb|\bname: ([^,]+), pci bus id"
    );
    Some(shape.captures(text)?.iter().skip(1).flatten().next()?.as_str())
}

impl LogReader {
    fn line(&mut self, line: &PastedLine) {
        let lower = &line.lower;
        // A miner lists the same cards again under each API.
        if pattern!(r"^(?:cuda|opencl|hip) (?:api|info)\b").is_match(lower) {
            self.end_list();
        }
        if lower.ends_with(", skipped") || self.slice(lower) {
            return;
        }
        if lower.contains("com/mig-") && !lower.contains("gpu.product") {
            return self.slices_in_labels(lower);
        }
        let numbered = index(lower);
        let index = numbered.as_ref().map(|(index, _)| *index);
        let mut named = names::in_line(line);
        if let Some(name) = labelled_name(&line.text) {
            let mut card =
                ListedCard::named(TOOL, index, &names::spaced(name.trim_end_matches("-SHARED")));
            card.vendor = card.name.as_deref().and_then(super::vendor);
            if lower.contains("gpu.product") {
                card.absorb(std::mem::take(&mut self.ahead));
            }
            self.begin(card, true);
        } else if named.len() > 1 {
            // The line's figures could be of any of them.
            self.seen.extend(named.into_iter().map(|(_, card)| (card, false)));
            self.current = None;
        } else if let Some((start, card)) = named.pop() {
            match numbered.filter(|(_, place)| place.end <= start) {
                Some(_) => {
                    self.begin(ListedCard { index, ..card }.with_size_from_a_program(), true)
                }
                None => match row(card.clone(), lower) {
                    Some(card) => self.begin(card, true),
                    None => self.name_or_mention(card, lower),
                },
            }
        } else if let Some((index, place)) = numbered {
            self.turn_to(index, place.start == 0 || lower.starts_with("backend"));
        }
        let is_ahead = pattern!(r"gpu\.(?:count|memory|compute|multiprocessors)").is_match(lower)
            && !lower.contains("gpu.product");
        let awaits_labels = |(card, is_listed): &(ListedCard, bool)| {
            *is_listed && card.total.and(card.count).is_none()
        };
        let card = match self.current {
            Some(at) if !is_ahead || awaits_labels(&self.seen[at]) => &mut self.seen[at].0,
            _ => &mut self.ahead,
        };
        labelled::take(card, &mut self.log.machine, lower);
        self.slices_in_labels(lower);
    }

    /// A node that is split by MIG has labels for each profile.
    fn slices_in_labels(&mut self, lower: &str) {
        let shape = pattern!(r#"com/mig-(\dg\.\d+gb)(?:\.count)?"? ?[:=] ?"?[1-9]"#);
        let Some(at) = self.current.filter(|_| lower.contains("com/mig-")) else { return };
        for found in shape.captures_iter(lower) {
            let card = &mut self.seen[at].0;
            let (index, profile) = (card.slices.len() as u32, tidy_name(&found[1]));
            card.add_slice(MigSlice { index, profile, ..MigSlice::default() });
        }
    }

    fn begin(&mut self, card: ListedCard, is_listed: bool) {
        self.current = Some(self.seen.len());
        self.seen.push((card, is_listed));
    }

    /// A list may give a card's number on one line, and its name on a later one.
    fn name_or_mention(&mut self, card: ListedCard, lower: &str) {
        match self.current.map(|at| &mut self.seen[at].0) {
            Some(own) if own.name.is_none() && pattern!(r"^name\b|gfx version").is_match(lower) => {
                own.absorb(card);
            }
            Some(own) if lower.contains("gfx version") => {
                own.board = own.name.replace(card.name.unwrap_or_default())
            }
            _ => self.begin(card, false),
        }
    }

    /// Makes the card with this number the current one. An unknown number in mid-sentence, as in
    /// "on cuda:0", still refers to a card that was just mentioned.
    fn turn_to(&mut self, index: u32, starts_the_line: bool) {
        match self.seen.iter().rposition(|(card, _)| card.index == Some(index)) {
            Some(at) => self.current = Some(at),
            None if starts_the_line || self.current.is_none_or(|at| self.seen[at].1) => {
                self.begin(ListedCard::new(TOOL, Some(index)), true);
            }
            None => {}
        }
    }

    /// Reads a MIG slice's line from `nvidia-smi -L`, and returns whether the line was one.
    fn slice(&mut self, lower: &str) -> bool {
        let shape = pattern!(r"\bmig (\d[\w.+-]{1,20}) device (\d\d?):");
        let Some(found) = lower.contains("mig ").then(|| shape.captures(lower)).flatten() else {
            return false;
        };
        if let Some(at) = self.current {
            let (index, profile) = (number(&found[2]).unwrap_or_default(), tidy_name(&found[1]));
            self.seen[at].0.add_slice(MigSlice { index, profile, ..MigSlice::default() });
        }
        true
    }

    fn end_list(&mut self) {
        let mut list = Vec::new();
        for (card, is_listed) in self.seen.drain(..) {
            if is_listed { list.push(card) } else { self.log.mentioned.push(card) }
        }
        self.log.listed.push(list);
        self.current = None;
    }
}
