//! `--update`: new cases in the baseline, and everything else in the file as it was.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tightfit_model::Bytes;

use super::baseline::{Baseline, LARGEST_BASELINE, Rule};
use super::collect::Merged;
use crate::outcome::Verdict;
use crate::testing::measure::Measured;
use crate::testing::results::{Ran, State};
use crate::text::size::Size;
use crate::text::{files, yaml};

const TEMPLATE: &str = "\
# The baseline of `tightfit gate`. `--update` rewrites `cases` and keeps the rest.
version: 1
# How much reserved or live bytes may grow: a share of the baseline's, or a size.
tolerance: 1%
# The least that must stay free: a share of the device's memory, or a size.
headroom_floor: 0 MiB
# Such as: [{case: \"keccak@*\", allow: [skipped], reason: needs a GPU}]
waivers: []
";

/// A baseline that is about to be rewritten.
pub struct Update<'a> {
    path: &'a Path,
    text: String,
    pub baseline: Baseline,
}

/// Reads the file, so that a fault in it shows before any case is run.
pub fn update(path: &Path) -> Result<Update<'_>> {
    files::check_writable(path)?;
    let text = path.exists().then(|| files::read_text(path, LARGEST_BASELINE)).transpose()?;
    let text = text.filter(|text| !text.trim().is_empty()).unwrap_or(TEMPLATE.into());
    Ok(Update { path, baseline: yaml::parse(&text, path)?, text })
}

impl Update<'_> {
    /// Gives the new baseline, and the names that left it. Writes nothing if no case has figures.
    pub fn write(
        self,
        results: &BTreeMap<String, Merged>,
    ) -> Result<Option<(Baseline, Vec<String>)>> {
        let Self { path, text, mut baseline } = self;
        let mut cases: BTreeMap<String, Measured> = BTreeMap::new();
        for (name, merged) in results {
            if let State::Ran(ran) = &merged.state
                && is_a_measurement(ran)
            {
                cases.insert(name.clone(), ran.measured.clone());
            }
        }
        if cases.is_empty() {
            return Ok(None);
        }
        let mut dropped = Vec::new();
        for (name, old) in std::mem::take(&mut baseline.cases) {
            let is_gone = match results.get(&name).map(|merged| &merged.state) {
                None => baseline.waiver(&name, Rule::Removed).is_none(),
                Some(State::Ran(ran)) => ran.is_cpu_only,
                Some(_) => false,
            };
            if is_gone {
                dropped.push(name);
            } else {
                cases.entry(name).or_insert(old);
            }
        }
        baseline.cases = cases;
        let reads_back =
            |text: &str| yaml::parse::<Baseline>(text, path).map(|read| read == baseline);
        let mut text = with_cases(&text, &baseline.cases)?;
        // A file that is not in block style cannot be spliced.
        if !reads_back(&text).unwrap_or(false) {
            text = to_yaml(&baseline)?;
        }
        let too_large =
            || format!("{} cases do not fit in one baseline; split them", baseline.cases.len());
        ensure!(text.len() as u64 <= LARGEST_BASELINE.0, too_large());
        ensure!(reads_back(&text).with_context(too_large)?, "a name cannot be written as YAML");
        files::write_whole(path, text.as_bytes())?;
        Ok(Some((baseline, dropped)))
    }
}

/// A broken program makes no baseline: the gate would pass for as long as it stayed broken.
fn is_a_measurement(ran: &Ran) -> bool {
    match ran.measured.verdict {
        Verdict::Inconclusive => false,
        verdict @ (Verdict::Failed | Verdict::Timeout) => verdict == ran.expected,
        _ => true,
    }
}

/// Replaces the `cases` block alone, which keeps the comments round it.
fn with_cases(text: &str, cases: &BTreeMap<String, Measured>) -> Result<String> {
    let lines: Vec<&str> = text.lines().collect();
    let key = |line: &str| line.split(':').next().unwrap_or_default().trim_end().to_lowercase();
    let start = lines.iter().position(|line| key(line).trim_matches(['"', '\'']) == "cases");
    let (start, end) = start.map_or((lines.len(), lines.len()), |start| {
        let indented = |line: &&str| line.starts_with(' ');
        let inside = |line: &&&str| indented(line) || line.is_empty() || line.starts_with('#');
        let block: Vec<&str> = lines[start + 1..].iter().take_while(inside).copied().collect();
        (start, start + 1 + block.iter().rposition(indented).map_or(0, |last| last + 1))
    });
    let block = to_yaml(&BTreeMap::from([("cases", cases)]))?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let all =
        lines[..start].iter().copied().chain(block.lines()).chain(lines[end..].iter().copied());
    Ok(all.flat_map(|line| [line, newline]).collect())
}

/// Sizes are exact, so a long one gets a rounded one in a comment.
fn to_yaml(value: &impl Serialize) -> Result<String> {
    let annotate = |line: &str| {
        let size = line.rsplit_once(": ").and_then(|(_, size)| size.parse::<Size>().ok());
        match size.filter(|size| size.0 > Bytes::mib(1) && !line.ends_with("MiB")) {
            Some(size) => format!("{line} # {}\n", size.0),
            None => format!("{line}\n"),
        }
    };
    Ok(serde_saphyr::to_string(value)?.lines().map(annotate).collect())
}
