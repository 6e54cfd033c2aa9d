//! The rows of `matrix`, for a terminal and in Markdown.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use tightfit_model::Bytes;

use super::Row;
use crate::commands::repeat::CaseAnswer;
use crate::outcome::note::NoteCode;
use crate::outcome::{RanOn, Verdict};
use crate::text::quote;

#[derive(Serialize)]
pub struct Table {
    pub rows: Vec<Row>,
}

fn memory(row: &Row) -> Bytes {
    Bytes(row.outcome.devices[0].memory_bytes)
}

/// Only a run that fits has headroom to show.
fn headroom(row: &Row) -> String {
    match row.outcome.verdict == Verdict::Fits {
        true => Bytes(row.outcome.headroom_bytes).to_string(),
        false => "-".into(),
    }
}

fn obtained(row: &Row) -> String {
    match row.outcome.recorded_on {
        Some(on) => format!("replayed, recorded {}", RanOn::from(on)),
        None => format!("live, {}", row.outcome.ran_on),
    }
}

/// What a reader of the row must know, beyond its verdict.
fn remarks(row: &Row) -> Vec<String> {
    let refusal = row
        .outcome
        .headline()
        .0
        .into_iter()
        .map(|first| format!("refused {} for {}", first.signature(), first.wanted));
    let need = row.outcome.describe_need().map(|need| format!("needs {need}"));
    need.into_iter().chain(refusal).chain(row.outcome.notes.texts()).collect()
}

/// The remarks of all rows, each once, and every row's numbers among them.
fn footnotes(rows: &[Row], of: impl Fn(&Row) -> Vec<String>) -> (Vec<String>, Vec<String>) {
    let mut notes = Vec::new();
    let mut number = |text: String| {
        let known = notes.iter().position(|note| *note == text);
        let position = known.unwrap_or(notes.len());
        if known.is_none() {
            notes.push(text);
        }
        (position + 1).to_string()
    };
    let marks = rows
        .iter()
        .map(|row| of(row).into_iter().map(&mut number).collect::<Vec<_>>().join(", "))
        .collect();
    (notes, marks)
}

/// With `excuse`, a run that failed only for its wrong results is shown as partial.
pub fn for_terminal(rows: &[Row], excuse: bool) -> Result<String> {
    let is_excused = |row: &Row| excuse && row.outcome.fails_only_on_unknown_bytes();
    let verdict = |row: &Row| match is_excused(row) {
        true => row.outcome.qualify("partial"),
        false => row.outcome.qualified_verdict(),
    };
    let (notes, marks) = footnotes(rows, |row| {
        let why = row.live_because.iter().map(|why| format!("run live: {why}"));
        let said = row.last_words.iter().map(|words| format!("it said: {words}"));
        let rest = row.outcome.notes.iter().filter(|note| note.code != NoteCode::SkippedResults);
        match is_excused(row) {
            true => rest.map(|note| note.text.clone()).chain(why).collect(),
            false => remarks(row).into_iter().chain(said).chain(why).collect(),
        }
    });
    let width = rows.iter().map(|row| row.device.chars().count()).fold("device".len(), usize::max);
    let verdict_width = rows.iter().map(|row| verdict(row).len()).fold(13, usize::max);
    let line = |[device, memory, verdict, headroom, obtained, notes]: [&str; 6]| {
        let line = format!(
            "{device:<width$}  {memory:>10}  {verdict:<verdict_width$}  {headroom:>10}  {obtained:<29}  {notes}"
        );
        format!("{}\n", line.trim_end())
    };
    let mut text = line(["device", "memory", "verdict", "headroom", "obtained", "notes"]);
    for (row, marks) in rows.iter().zip(&marks) {
        let (memory, verdict) = (memory(row).to_string(), verdict(row));
        text += &line([&row.device, &memory, &verdict, &headroom(row), &obtained(row), marks]);
    }
    let fitting = rows.iter().filter(|row| row.outcome.passes()).count();
    let live = rows.iter().filter(|row| row.replayed_from.is_none()).count();
    writeln!(
        text,
        "\ntightfit: fits on {fitting} of {}; {live} live, {} replayed",
        rows.len(),
        rows.len() - live
    )?;
    for (number, note) in (1..).zip(notes) {
        writeln!(text, "{number:>4}  {note}")?;
    }
    Ok(text)
}

pub fn as_markdown(tables: &[CaseAnswer<Table>]) -> Result<String> {
    let mut text = String::new();
    for CaseAnswer { case, value: Table { rows } } in tables {
        if tables.len() > 1 {
            writeln!(
                text,
                "{}### {}\n",
                if text.is_empty() { "" } else { "\n" },
                quote::code(case)
            )?;
        }
        let (notes, marks) = footnotes(rows, remarks);
        text +=
            "| GPU | Memory | Verdict | Headroom | Obtained | Notes |\n|---|--:|---|--:|---|---|\n";
        for (row, marks) in rows.iter().zip(marks) {
            let (device, verdict) = (quote::cell(&row.device), row.outcome.qualified_verdict());
            writeln!(
                text,
                "| {device} | {} | {verdict} | {} | {} | {marks} |",
                memory(row),
                headroom(row),
                obtained(row)
            )?;
        }
        if !notes.is_empty() {
            text.push('\n');
        }
        for (number, note) in (1..).zip(notes) {
            writeln!(text, "{number}. {}", quote::code(&note))?;
        }
    }
    Ok(text)
}
