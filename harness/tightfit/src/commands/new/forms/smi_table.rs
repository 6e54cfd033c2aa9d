//! Plain `nvidia-smi`. Columns move between drivers, and pasting loses spaces, so each row is
//! recognised by its content.

use tightfit_model::Bytes;

use crate::commands::new::card::{ListedCard, MigSlice};
use crate::commands::new::text::{PastedLine, number, pattern, size};

/// A card's rows: its name, its memory, and its MIG mode.
const ROWS: usize = 3;

pub fn read(lines: &[PastedLine]) -> Vec<ListedCard> {
    let mut cards: Vec<ListedCard> = Vec::new();
    let mut by_index = std::collections::HashMap::<_, usize>::new();
    let (mut driver, mut rows_left, mut is_wsl) = (None, 0, None);
    // Outside a code block, Markdown joins the rows into one line.
    let rows = lines.iter().flat_map(|line| line.text.split("| |"));
    for row in rows.filter(|row| row.chars().any(char::is_alphanumeric)) {
        let lower = row.to_lowercase();
        if let Some((_, version)) = ["driver version: ", "kmd version: ", "nvidia-smi "]
            .iter()
            .find_map(|it| lower.split_once(it))
        {
            driver = number(version).filter(|&major| major >= 100).or(driver);
            // Under WSL2 the tool is Linux's and the driver is Windows's, so their versions differ.
            let versions = pattern!(r"nvidia-smi (\d{3}[\d.]+) (?:driver|kmd) version: ([\d.]+)")
                .captures(&lower);
            is_wsl = versions.map(|found| found[1] != found[2]);
        } else if let Some((index, size)) = computing_process(&lower) {
            if let Some(&position) = by_index.get(&Some(index)) {
                cards[position].computing += size;
            }
        } else if let Some(card) = first_row(row) {
            by_index.insert(card.index, cards.len());
            let (windows, linux) =
                (card.windows || is_wsl == Some(true), !card.windows && is_wsl == Some(false));
            cards.push(ListedCard { driver, windows, linux, ..card });
            rows_left = ROWS - 1;
        } else if let Some((index, slice)) = slice_row(&lower) {
            let position = *by_index.entry(Some(index)).or_insert_with(|| {
                cards.push(ListedCard::new("nvidia-smi", Some(index)));
                cards.len() - 1
            });
            cards[position].add_slice(slice);
        } else if let Some(card) = cards.last_mut().filter(|_| rows_left > 0) {
            rows_left -= 1;
            card.mig |= lower.contains("enabled");
            card.exclusive = card.exclusive.or(super::is_exclusive(&lower));
            if let Some(found) = pattern!(r"(\d+ ?Mi?B) ?/ ?(\d+ ?Mi?B)").captures(row) {
                (card.used, card.total) = (size(&found[1]), size(&found[2]));
            } else if rows_left == ROWS - 2 {
                card.nvml_memory = super::nvml_answer(&lower);
            }
        }
    }
    cards
}

fn computing_process(lower: &str) -> Option<(u32, Bytes)> {
    let shape = pattern!(r"(?:^|\|) ?(\d\d?) (?:(?:\d+|n/a) ){1,3}(?:m\+)?c .* (\d+ ?MiB) ?\|?$");
    let found = lower.contains("c ").then(|| shape.captures(lower))??;
    Some((number(&found[1])?, size(&found[2])?))
}

fn first_row(row: &str) -> Option<ListedCard> {
    let shape = pattern!(
        r"(?:^|\|) ?(\d\d?) ([a-z][^|]*?)(?: (on|off|wddm|tcc|mcdm|n/a)\*?)? ?\|? ?"
        r"\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"
    );
    let found =
        (row.matches(':').count() >= 2 && row.contains(".0")).then(|| shape.captures(row))??;
    let windows = found.get(3).is_some_and(|mode| mode.as_str().eq_ignore_ascii_case("wddm"));
    Some(ListedCard { windows, ..ListedCard::named("nvidia-smi", number(&found[1]), &found[2]) })
}

/// A MIG slice's row. The BAR1 row below it looks alike, but lacks the leading numbers.
fn slice_row(lower: &str) -> Option<(u32, MigSlice)> {
    let shape = pattern!(
        r"(?:^|\|) ?(\d\d?) (?:\d+|n/a) (?:\d+|n/a) (\d\d?) ?\|? ?(\d+ ?MiB) ?/ ?(\d+ ?MiB) ?\|? ?(\d+)?"
    );
    let found = lower.contains("mib").then(|| shape.captures(lower))??;
    let slice = MigSlice {
        index: number(&found[2])?,
        profile: None,
        used: size(&found[3]),
        size: size(&found[4]),
        sm_count: found.get(5).and_then(|count| number(count.as_str())),
    };
    Some((number(&found[1])?, slice))
}
