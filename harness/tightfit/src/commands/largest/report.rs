//! What `largest` found, for a terminal and in Markdown.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use tightfit_model::Bytes;

use super::{CardRow, Largest};
use crate::commands::repeat::CaseAnswer;
use crate::text::quote;

/// A shorter range gets a column for each value, and a longer one for each card's answer.
const MOST_COLUMNS: u64 = 12;

impl CardRow {
    pub(super) fn describe_largest(&self) -> String {
        match (self.largest, self.is_in_doubt()) {
            (Some(value), false) => value.to_string(),
            (Some(value), true) => format!("at least {value}"),
            (None, false) => "none".into(),
            (None, true) => "unknown".into(),
        }
    }

    pub(super) fn describe_peak(&self) -> String {
        self.answer().map_or("-".into(), |run| Bytes(run.outcome.peak_bytes).to_string())
    }

    pub(super) fn describe_next(&self) -> String {
        let Some(next) = self.next() else { return "the range ends here".into() };
        let (needs, at_least) = (next.outcome.need.needs_bytes, next.outcome.before_the_need());
        let needs = needs.map(|needs| format!(", needs {at_least}{}", Bytes(needs)));
        format!("{}: {}{}", next.value, next.outcome.qualified_verdict(), needs.unwrap_or_default())
    }
}

impl Largest {
    /// What the reader of the answers must know, each once.
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for row in &self.rows {
            let fails =
                row.runs.iter().filter(|run| !run.passes() && Some(run.value) < row.largest);
            let fails = Vec::from_iter(fails.map(|run| run.value.to_string())).join(", ");
            if !row.monotonic {
                let Self { name, .. } = self;
                remarks.push(format!(
                    "passing is not monotonic: {} fails with {name} {fails}",
                    row.device
                ));
            }
            let unvouched = row.next().filter(|_| row.is_in_doubt());
            for note in
                row.answer().into_iter().chain(unvouched).flat_map(|it| it.outcome.notes.iter())
            {
                if !remarks.contains(&note.text) {
                    remarks.push(note.text.clone());
                }
            }
        }
        remarks
    }

    pub(super) fn obtained(&self) -> String {
        let runs = Vec::from_iter(self.rows.iter().flat_map(|row| &row.runs));
        let places = BTreeSet::from_iter(runs.iter().map(|run| run.outcome.ran_on.to_string()));
        format!("{} runs, {}", runs.len(), Vec::from_iter(places).join(" and "))
    }

    fn columns(&self) -> BTreeSet<u64> {
        match self.high - self.low < MOST_COLUMNS {
            true => (self.low..=self.high).collect(),
            false => self.rows.iter().filter_map(|row| row.largest).collect(),
        }
    }
}

pub fn for_terminal(found: &Largest) -> Result<String> {
    let heading = format!("largest {}", found.name);
    let width =
        found.rows.iter().map(|row| row.device.chars().count()).fold("device".len(), usize::max);
    let answers =
        found.rows.iter().map(|row| row.describe_largest().len()).fold(heading.len(), usize::max);
    let line = |[device, memory, largest, peak, next]: [&str; 5]| {
        format!("{device:<width$}  {memory:>10}  {largest:>answers$}  {peak:>10}  {next}\n")
    };
    let mut text = line(["device", "memory", &heading, "peak", "the next value"]);
    for row in &found.rows {
        let (memory, largest) = (Bytes(row.memory_bytes).to_string(), row.describe_largest());
        text += &line([&row.device, &memory, &largest, &row.describe_peak(), &row.describe_next()]);
    }
    let Largest { name, low, high, .. } = found;
    writeln!(text, "\ntightfit: searched {name} from {low} to {high} ({})", found.obtained())?;
    for remark in found.remarks() {
        writeln!(text, "  {}", quote::one_line(&remark))?;
    }
    Ok(text)
}

pub fn as_markdown(searches: &[CaseAnswer<Largest>]) -> Result<String> {
    let mut parts = Vec::new();
    for CaseAnswer { case, value: found } in searches {
        let (mut text, columns, name) = (String::new(), found.columns(), quote::cell(&found.name));
        if searches.len() > 1 {
            writeln!(text, "### {}\n", quote::code(case))?;
        }
        let headings: String = columns.iter().map(|value| format!(" {value} |")).collect();
        writeln!(text, "| GPU | Memory | Largest {name} |{headings}")?;
        writeln!(text, "|---|--:|--:|{}", ":-:|".repeat(columns.len()))?;
        for row in &found.rows {
            let cells: String = columns.iter().map(|&it| format!(" {} |", cell(row, it))).collect();
            let (device, memory) = (quote::cell(&row.device), Bytes(row.memory_bytes));
            writeln!(text, "| {device} | {memory} | {} |{cells}", row.describe_largest())?;
        }
        writeln!(
            text,
            "\nEach card's largest value and the next were run ({}). The other cells follow from those.",
            found.obtained()
        )?;
        for remark in found.remarks() {
            writeln!(text, "\n{}", quote::code(&remark))?;
        }
        parts.push(text);
    }
    Ok(parts.join("\n"))
}

fn cell(row: &CardRow, value: u64) -> &'static str {
    match row.runs.iter().find(|run| run.value == value) {
        Some(run) if run.passes() => "yes",
        Some(run) if run.outcome.passes() => "marginal",
        _ if Some(value) > row.largest && row.is_in_doubt() => "unknown",
        Some(_) => "no",
        None if !row.monotonic => "unknown",
        None if Some(value) < row.largest => "yes",
        None => "no",
    }
}
