//! `nvidia-smi --query-gpu=... --format=csv`. The user picks the columns and their order.

use tightfit_model::Bytes;

use crate::commands::new::card::{ListedCard, tidy_name};
use crate::commands::new::text::{PastedLine, number, size, ungrouped};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub fn read(lines: &[PastedLine]) -> Vec<ListedCard> {
    let mut cards = Vec::new();
    let (mut columns, mut row) = (Vec::new(), 0);
    for line in lines {
        // With `noheader`, only the command names the columns.
        let header = match line.lower.split_once("--query-gpu") {
            Some((_, rest)) => {
                names(rest.trim_start_matches(['=', ' ']).split(" -").next().unwrap_or_default())
            }
            None => names(&line.tabbed),
        };
        let has = |column: &str| header.iter().any(|name| name == column);
        if has("memory.total")
            || has("name")
                && (has("memory.free")
                    || has("memory.used")
                    || has("driver_version")
                    || line.lower.contains("--query-gpu"))
        {
            (columns, row) = (header, 0);
        } else if let Some(card) = card(&columns, &line.tabbed, row) {
            cards.push(card);
            row += 1;
        } else if row > 0 {
            columns.clear();
        }
    }
    cards
}

/// Splits a line at `separators`, except inside double quotes.
fn cells<'a>(line: &'a str, separators: &[char]) -> Vec<&'a str> {
    let line = line.trim_matches('|');
    let (mut cells, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, letter) in line.char_indices() {
        is_quoted ^= letter == '"';
        if separators.contains(&letter) && !is_quoted {
            cells.push(&line[start..at]);
            start = at + 1;
        }
    }
    cells.push(&line[start..]);
    cells.into_iter().map(|cell| cell.trim_matches([' ', '"', '\''])).collect()
}

fn names(header: &str) -> Vec<String> {
    let name = |cell: &str| {
        cell.split('[').next().unwrap_or_default().trim().to_lowercase().replace("gpu_name", "name")
    };
    cells(&header.replace('"', ""), &SEPARATORS).into_iter().map(name).collect()
}

fn card(columns: &[String], line: &str, row: u32) -> Option<ListedCard> {
    // A spreadsheet may put commas in numbers, if it quotes them or uses another separator.
    let unquoted = line.replace('"', "");
    let splits =
        [cells(&unquoted, &SEPARATORS), cells(line, &SEPARATORS), cells(line, &SEPARATORS[1..])];
    let cells = splits.into_iter().find(|cells| cells.len() == columns.len())?;
    let cell = |name: &str| columns.iter().position(|column| column == name).map(|at| cells[at]);
    // With `nounits`, sizes are in MiB.
    let mib = |name: &str| {
        cell(name).and_then(|cell| {
            size(&ungrouped(&format!("{cell} MiB"))).or_else(|| size(&ungrouped(cell)))
        })
    };
    let (used, free, reserved) = (mib("memory.used"), mib("memory.free"), mib("memory.reserved"));
    let mut card = ListedCard {
        name: cell("name").and_then(tidy_name).filter(|name| name.contains(char::is_alphabetic)),
        total: mib("memory.total"),
        used,
        reserved,
        compute_capability: cell("compute_cap")
            .and_then(|cell| cell.replace(',', ".").parse().ok()),
        driver: cell("driver_version").and_then(number),
        exclusive: cell("compute_mode").and_then(|cell| super::is_exclusive(&cell.to_lowercase())),
        nvml_memory: cell("memory.total").and_then(|cell| super::nvml_answer(&cell.to_lowercase())),
        mig: cell("mig.mode.current").is_some_and(|cell| cell.eq_ignore_ascii_case("enabled")),
        windows: cell("driver_model.current").is_some_and(|cell| cell.eq_ignore_ascii_case("wddm")),
        ..ListedCard::new("nvidia-smi --query-gpu", cell("index").and_then(number).or(Some(row)))
    };
    match (card.total, used, free) {
        (None, Some(used), Some(free)) => card.memory = Some(used + free),
        (Some(total), None, Some(free)) => {
            card.used = reserved.map(|reserved| total - reserved - free)
        }
        _ => {}
    }
    let is_row = match cell("memory.total") {
        Some(total) => {
            card.total > Some(Bytes::ZERO) || total.starts_with('[') && card.name.is_some()
        }
        None => card
            .name
            .as_deref()
            .is_some_and(|name| name.contains(char::is_numeric) || super::vendor(name).is_some()),
    };
    is_row.then_some(card)
}
