//! A comparison as a summary for a pull request.

use super::compare::{CaseRow, Comparison, Standing};
use crate::text::quote::{cell, code};

/// GitHub takes 65,536 characters in a comment.
const ROOM: usize = 60_000;
const HEADER: &str =
    "| | Case | Verdict | Reserved | Change | Headroom |\n|---|---|---|--:|--:|--:|\n";

impl Comparison {
    pub fn markdown(&self) -> String {
        let (mut table, mut details) = (String::new(), String::new());
        let mut left_out = self.rows.len();
        for row in &self.rows {
            let (line, detail) = (table_line(row), detail(row));
            if table.len() + details.len() + line.len() + detail.len() > ROOM {
                break;
            }
            table += &line;
            details += &detail;
            left_out -= 1;
        }
        let mut text = format!("### The tightfit gate {}\n", self.headline());
        text.extend(self.remarks().iter().map(|remark| format!("\n{}\n", code(remark))));
        text += &details;
        if !table.is_empty() {
            text += &format!("\n{HEADER}{table}");
        }
        if left_out > 0 {
            text += &format!("\nThe log has {left_out} more.\n");
        }
        text
    }
}

fn table_line(row: &CaseRow) -> String {
    let figures = row.now.as_ref().map_or(" | | |".into(), |now| {
        let [change, headroom] = [row.change(), row.headroom()].map(Option::unwrap_or_default);
        let reserved = now.reserved();
        format!("{} | {reserved} | {change} | {headroom}", row.verdict().unwrap_or_default())
    });
    format!("| {} | {} | {figures} |\n", row.standing(), cell(&row.name))
}

fn detail(row: &CaseRow) -> String {
    if matches!(row.standing(), Standing::Passed | Standing::New) && row.notes.is_empty() {
        return String::new();
    }
    // An indented block shows any text as it is.
    let lines: String = row.lines().iter().map(|line| format!("    {line}\n")).collect();
    format!("\n**{}** {}\n\n{lines}", row.standing(), code(&row.name))
}
