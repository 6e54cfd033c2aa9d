//! Which of a listing's GPUs the scenario is about.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use tightfit_model::{Bytes, MAX_DEVICES};

use super::Wishes;
use super::card::{self, ListedCard, MigSlice};
use crate::target::catalogue;

/// `N` is a card, and `N:M` a MIG slice of it.
#[derive(Clone, Copy, Debug)]
pub struct Selector {
    card: u32,
    slice: Option<u32>,
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| "write a GPU like `1`, or a MIG slice like `0:2`")
        };
        let (card, slice) =
            text.split_once(':').map_or((text, None), |(card, slice)| (card, Some(slice)));
        Ok(Self { card: number(card)?, slice: slice.map(number).transpose()? })
    }
}

/// What a program can run on: a MIG slice, or a card that is not split.
#[derive(Clone, Copy)]
pub struct ChosenGpu<'a> {
    pub card: &'a ListedCard,
    pub slice: Option<&'a MigSlice>,
    /// How many identical ones the listing has, including this one.
    pub alike: usize,
}

/// Returns all the cards if they are in one machine. Otherwise the flags or the text must single
/// out one, and the error lists the choices.
pub fn choose<'a>(
    cards: &'a [ListedCard],
    wishes: &Wishes,
    is_one_machine: bool,
) -> Result<Vec<ChosenGpu<'a>>> {
    let selector = wishes.gpu;
    let mut all = Vec::new();
    for card in cards {
        let slices = card.slices.iter().map(Some).chain(card.slices.is_empty().then_some(None));
        all.extend(slices.map(|slice| ChosenGpu { card, slice, alike: 1 }));
    }
    let selected = |choice: &&ChosenGpu| {
        selector.is_none_or(|Selector { card, slice }| {
            card == choice.card.number
                && (slice.is_none() || slice == choice.slice.map(|slice| slice.index))
        })
    };
    let candidates: Vec<&ChosenGpu> = all.iter().filter(selected).collect();
    let counted = |choice: &ChosenGpu<'a>| ChosenGpu {
        alike: all.iter().filter(|other| choice.is_like(other)).count(),
        ..*choice
    };
    let are_alike = candidates.iter().all(|other| candidates[0].is_like(other));
    // A program gets only one of the listed slices, and a board such as a Jetson is a whole
    // machine.
    let is_one_of_several = |choice: &ChosenGpu| {
        (choice.slice.is_none() || choice.card.count.is_some() && choice.size().is_none())
            && choice.card.whole_name().and_then(catalogue::shared_memory_board).is_none()
    };
    if selector.is_none()
        && is_one_machine
        && all.iter().all(is_one_of_several)
        && (are_alike || wishes.memory.is_none())
    {
        return Ok(all.iter().take(MAX_DEVICES).map(counted).collect());
    }
    let problem = match candidates.first() {
        Some(first) if are_alike => return Ok(vec![counted(first)]),
        Some(_) => "there are several different GPUs or slices; say which one the program ran on",
        None => "there is no such GPU; choose one of these",
    };
    let options: String =
        all.iter().map(|choice| format!("\n  --gpu {:<5} {choice}", choice.selector())).collect();
    bail!("{problem}:{options}")
}

impl ChosenGpu<'_> {
    fn selector(&self) -> String {
        let slice = self.slice.map(|slice| format!(":{}", slice.index));
        format!("{}{}", self.card.number, slice.unwrap_or_default())
    }

    pub fn size(&self) -> Option<Bytes> {
        self.slice.map_or(self.card.size(), |slice| slice.size)
    }

    pub fn used(&self) -> Option<Bytes> {
        self.slice.map_or(self.card.used, |slice| slice.used)
    }

    fn is_like(&self, other: &Self) -> bool {
        let name = |choice: &Self| choice.card.name.as_deref().map(card::model);
        let cut = |choice: &Self| choice.slice.map(|slice| (slice.profile.clone(), slice.sm_count));
        // On old drivers, a card with a display shows a few MiB less than one without.
        let gap = self.size().unwrap_or_default().0.abs_diff(other.size().unwrap_or_default().0);
        name(self) == name(other) && cut(self) == cut(other) && Bytes(gap) <= Bytes::mib(16)
    }
}

impl fmt::Display for ChosenGpu<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.card
                .board
                .as_deref()
                .or(self.card.name.as_deref())
                .unwrap_or("a GPU with no name"),
        )?;
        if let Some(slice) = self.slice {
            write!(f, ", MIG {}", slice.profile.as_deref().unwrap_or("slice"))?;
        }
        self.size().map_or(Ok(()), |size| write!(f, ", {size}"))?;
        self.used().map_or(Ok(()), |used| write!(f, ", {used} in use"))
    }
}
