//! Writing the baseline. People keep their comments in it, so only the entry `cases` is replaced.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};
use tightfit_model::Bytes;

use super::baseline::{Baseline, CLOSING, LARGEST_BASELINE, OPENING};
use crate::testing::measure::Measurement;
use crate::text::files;
use crate::text::size::Size;

/// `text` is the file as it stands.
pub fn write(path: &Path, text: &str, baseline: &Baseline) -> Result<()> {
    let text = with_cases(text, &baseline.cases)?;
    ensure!(
        text.len() as u64 <= LARGEST_BASELINE.0,
        "{} cases do not fit in one baseline; split them",
        baseline.cases.len()
    );
    let left = || format!("{} was left as it is, since it would not read back", path.display());
    ensure!(Baseline::parse(&text, path).with_context(left)? == *baseline, left());
    files::write_whole(path, text.as_bytes())
}

fn with_cases(text: &str, cases: &BTreeMap<String, Measurement>) -> Result<String> {
    let CasesEntry { bytes, column, is_in_braces } = CasesEntry::find(text)?;
    let newline = ["\r\n", "\r"].into_iter().find(|it| text.contains(it)).unwrap_or("\n");
    let next_line = format!("{newline}{:column$}", "");
    let entry = match is_in_braces {
        true => format!("\"cases\": {}", serde_json::to_string_pretty(cases)?),
        false => in_block_style(cases)?,
    };
    let entry = entry.replace('\n', &next_line);
    let (before, after) = (&text[..bytes.start], &text[bytes.end..]);
    Ok(match (bytes.is_empty(), is_in_braces) {
        (false, _) => [before, &entry, after].concat(),
        (true, true) => [before, &entry, ",", after].concat(),
        (true, false) => [before.trim_end(), &next_line, &entry, newline, after].concat(),
    })
}

/// Where the YAML parser finds `cases`.
#[derive(Default)]
struct CasesEntry {
    /// From its key to its last indented comment. In a file without it, the place for it.
    bytes: Range<usize>,
    /// The indentation of the file's keys.
    column: usize,
    /// The whole file is in flow style, as JSON is.
    is_in_braces: bool,
}

impl CasesEntry {
    fn find(text: &str) -> Result<Self> {
        let mut found = Self::default();
        let (mut depth, mut is_at_key, mut is_inside) = (0, false, false);
        for event in Parser::new_from_str(text) {
            let (event, span) = event?;
            let Some(bytes) = span.byte_range() else { continue };
            match event {
                Event::MappingStart { style, .. } if depth == 0 => {
                    (found.bytes, depth) = (bytes.end..bytes.end, 1);
                    found.is_in_braces = style == StructureStyle::Flow;
                }
                Event::MappingEnd { .. } if depth == 1 => {
                    if found.bytes.is_empty() && !found.is_in_braces {
                        found.bytes = bytes;
                    }
                    return Ok(found);
                }
                Event::Scalar { value, .. } if is_at_key => {
                    (found.column, is_at_key) = (span.start.col(), false);
                    is_inside = value.trim().eq_ignore_ascii_case("cases");
                    if is_inside {
                        found.bytes = bytes;
                    }
                    continue;
                }
                Event::MappingStart { .. } | Event::SequenceStart { .. } => depth += 1,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => depth -= 1,
                _ => {}
            }
            // The end of a block has no text, and lies past the comments that follow the block.
            let has_text = !bytes.is_empty() || matches!(event, Event::Scalar { .. });
            let mut belongs = is_inside && has_text;
            if matches!(event, Event::Comment { .. }) {
                let is_indented = !found.is_in_braces && span.start.col() > found.column;
                belongs &= is_indented || text[bytes.clone()].trim_end() == CLOSING;
            } else {
                is_at_key = depth == 1;
            }
            if belongs {
                // The parser puts a missing value just before its colon.
                let colon = usize::from(text[bytes.end..].starts_with(':'));
                found.bytes.end = found.bytes.end.max(bytes.end + colon);
            }
        }
        bail!("the baseline is not a map of keys")
    }
}

/// Sizes are exact, so a long one gets a rounded one in a comment.
fn in_block_style(cases: &BTreeMap<String, Measurement>) -> Result<String> {
    let annotate = |line: &str| {
        let size = line.rsplit_once(": ").and_then(|(_, size)| size.parse::<Size>().ok());
        match size.filter(|size| size.0 > Bytes::mib(1) && !line.ends_with("MiB")) {
            Some(size) => format!("  {line} # {}\n", size.0),
            None => format!("  {line}\n"),
        }
    };
    let cases: String = serde_saphyr::to_string(cases)?.lines().map(annotate).collect();
    Ok(format!("cases:\n  {OPENING}\n{cases}  {CLOSING}"))
}
