//! `tightfit new`: turns pasted text into a scenario.
//!
//! `text` cleans the lines, and `forms` finds the cards in them. `choose` picks the cards that the
//! scenario is about, `describe` makes a device of each, and `write` prints the YAML.

mod card;
mod choose;
mod describe;
mod forms;
mod identify;
mod machine;
mod text;
pub mod this_machine;
mod write;

use anyhow::{Context, Result, bail, ensure};
use card::ListedCard;
pub use choose::Selector;
use tightfit_model::Bytes;

pub const LARGEST_LISTING: Bytes = Bytes::mib(1);
const MOST_CARDS: usize = 64;

pub const WHAT_TO_PASTE: &str = "paste the whole output of `nvidia-smi` (or, for AMD and Intel, of \
    `clinfo`) from the machine that failed";

/// What the command line adds to a listing.
#[derive(Default)]
pub struct Wishes {
    pub gpu: Option<Selector>,
    pub memory: Option<Bytes>,
    pub command: Vec<String>,
    /// Where the command is to run, as seen from the scenario.
    pub cwd: Option<String>,
}

/// The GPUs that a text shows, each once.
#[derive(Default)]
pub struct Listing {
    cards: Vec<ListedCard>,
    /// If false, the text may be comparing cards, or quoting several machines.
    is_one_machine: bool,
}

impl Listing {
    /// Logs put a prefix before each line. This tries removing prefixes of several lengths, and
    /// keeps the reading that finds the most figures.
    pub fn read(pasted: &str) -> Result<Self> {
        let lines = text::lines(pasted);
        let mut best = Self::of_lines(&lines)?;
        let figures = |listing: &Self| listing.cards.iter().map(ListedCard::figure_count).max();
        for listing in
            text::without_prefixes(&lines).filter_map(|lines| Self::of_lines(&lines).ok())
        {
            if figures(&listing) > figures(&best) {
                best = listing;
            }
        }
        if best.cards.is_empty() {
            bail!("the text names no GPU and shows none; {WHAT_TO_PASTE}");
        }
        Ok(best)
    }

    fn of_lines(lines: &[text::PastedLine]) -> Result<Self> {
        let (mut listing, log) = (Self::default(), forms::log::read(lines));
        for form in forms::LAYOUTS {
            listing.add(form(lines))?;
        }
        for list in log.listed {
            listing.add(list)?;
        }
        listing.add(forms::pytorch::read(lines))?;
        // Prose names other cards too ("it works on my 4090"), so a listing overrules it.
        if listing.cards.iter().all(|card| card.whole_name().is_none()) {
            let mut mentioned = Self::default();
            mentioned.add(log.mentioned)?;
            if listing.cards.is_empty() {
                listing = mentioned;
            } else {
                for card in &mut listing.cards {
                    identify::name_from(card, &mentioned.cards);
                }
            }
        } else if let [card] = &mut listing.cards[..]
            && card.tool != forms::smi_query::TOOL
        {
            // The program's own log may add figures that the listing lacks. Not so with `nvidia-smi
            // -q`, whose lines look like a log's but label other figures.
            let has_no_size = card.size().is_none();
            let adds = |it: &ListedCard| has_no_size || it.memory.or(it.free).is_some();
            for other in log.mentioned.into_iter().filter(adds) {
                if card.may_be(&other) {
                    card.absorb(other);
                }
            }
        }
        if listing.cards.is_empty() && log.machine.cap.is_some() {
            listing.cards.push(ListedCard::new(forms::log::TOOL, None));
        }
        for card in &mut listing.cards {
            log.machine.apply_to(card);
        }
        listing.count_cards();
        Ok(listing)
    }

    /// Decides whether the cards are in one machine, and expands a count such as "8 x" into copies.
    fn count_cards(&mut self) {
        let is_numbered =
            |card: &ListedCard| card.index == Some(card.number) && card.tool == self.cards[0].tool;
        self.is_one_machine = self.cards.iter().all(is_numbered)
            || self.cards.iter().skip(1).all(|card| card.follows_a_plus);
        if !self.is_one_machine || self.cards.len() > 1 && self.cards[0].index.is_some() {
            return;
        }
        let copies = |card: ListedCard| {
            let count = card.count.map_or(1, |count| count.clamp(1, MOST_CARDS as u32));
            std::iter::repeat_n(card, count as usize)
        };
        self.cards = std::mem::take(&mut self.cards).into_iter().flat_map(copies).collect();
        let first = self.cards.first().map_or(0, |card| card.number);
        for (card, number) in self.cards.iter_mut().zip(first..) {
            card.number = number;
        }
    }

    /// Adds the cards that one tool printed, merging each with any earlier description of that
    /// card.
    fn add(&mut self, found: Vec<ListedCard>) -> Result<()> {
        let earlier = self.cards.len();
        for mut card in found.into_iter().map(ListedCard::with_slice_from_name) {
            let same = self
                .cards
                .iter()
                .position(|known| known.index == card.index && known.may_be(&card));
            // Tools number the cards differently.
            let elsewhere = || self.cards[..earlier].iter().position(|known| known.may_be(&card));
            let unnumbered =
                || self.cards.iter().position(|known| card.index.is_none() && known.may_be(&card));
            match same.or_else(elsewhere).or_else(unnumbered) {
                Some(position) if !card.follows_a_plus => {
                    self.cards[position].absorb(card);
                    continue;
                }
                // A log's line about some GPU, such as its temperature.
                None if card.name.is_none()
                    && card.size().is_none()
                    && card.tool == forms::log::TOOL =>
                {
                    continue;
                }
                _ => {}
            }
            ensure!(
                self.cards.len() < MOST_CARDS,
                "the text shows more than {MOST_CARDS} GPUs; paste one machine's listing"
            );
            let free = |number: &u32| self.cards.iter().all(|known| known.number != *number);
            card.number = card.index.into_iter().chain(0..).find(free).unwrap_or_default();
            self.cards.push(card);
        }
        Ok(())
    }

    /// The scenario, and a question for the reporter if it rests on a guess of the card.
    pub fn scenario(&self, wishes: &Wishes) -> Result<(String, Option<String>)> {
        let choices = choose::choose(&self.cards, wishes, self.is_one_machine)?;
        let mut described = Vec::new();
        for choice in &choices {
            let description = describe::describe(choice, wishes.memory);
            let hint = || {
                format!(
                    "cannot describe GPU {} (`--gpu N` describes just one card)",
                    choice.card.number
                )
            };
            described.push(if choices.len() > 1 {
                description.with_context(hint)?
            } else {
                description?
            });
        }
        let question = described.iter().find_map(|description| description.question.clone());
        Ok((write::scenario(&choices, &described, wishes), question))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::scenario::file::ScenarioFile;

    const PIECES: [&str; 14] = [
        "0",
        "99999999999999999999",
        "...",
        "|",
        "\n",
        "\"",
        ": ",
        " MIG 9g.0gb",
        "-0Q",
        "é\u{2028}",
        " MiB",
        "#",
        "\nrun: [x]\n",
        "\u{1b}[",
    ];

    #[test]
    fn a_damaged_listing_gives_a_valid_scenario_or_a_message() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/new/listings");
        let mut paths: Vec<_> =
            folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let mut random = fastrand::Rng::with_seed(5);
        let mut written = 0;
        for path in paths.iter().cycle().take(400) {
            let mut text: Vec<char> = std::fs::read_to_string(path).unwrap().chars().collect();
            for _ in 0..random.usize(1..8) {
                let start = random.usize(..=text.len());
                let end = text.len().min(start + random.usize(..12));
                text.splice(start..end, PIECES[random.usize(..PIECES.len())].chars());
            }
            let text: String = text.into_iter().collect();
            let wishes = Wishes { command: vec!["mine".into()], ..Wishes::default() };
            if let Ok((scenario, _)) =
                Listing::read(&text).and_then(|found| found.scenario(&wishes))
            {
                crate::text::yaml::parse::<ScenarioFile>(&scenario, path).expect(&text);
                let commands: Vec<_> =
                    scenario.lines().filter(|line| line.starts_with("run")).collect();
                assert_eq!(commands, [r#"run: ["mine"]"#]);
                written += 1;
            }
        }
        assert!(written > 100, "only {written} were still listings");
    }
}
