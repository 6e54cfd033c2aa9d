//! `--update`: new cases in the baseline, and everything else in the file as it was.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tightfit_model::Bytes;

use super::baseline::{Baseline, CLOSING, LARGEST_BASELINE, OPENING, Rule};
use super::changes::differences;
use super::collect::MergedResult;
use crate::outcome::{RanOn, Verdict};
use crate::run::origin::Freshness;
use crate::testing::measure::Measurement;
use crate::testing::results::{RunResult, State};
use crate::text::files;
use crate::text::size::Size;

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

/// What `--update` did.
pub struct Update {
    /// As it now stands.
    pub baseline: Baseline,
    /// False if no case had figures.
    pub written: bool,
    /// A line for each case that changed, or was held back.
    pub changes: Vec<String>,
    /// A case was refused, and nothing says that it should be.
    pub withheld_a_refusal: bool,
}

/// The file's text and what it says, or the template's.
pub fn read_for_update(path: &Path) -> Result<(String, Baseline)> {
    files::check_writable(path)?;
    let text = path.exists().then(|| files::read_text(path, LARGEST_BASELINE)).transpose()?;
    let text = text.filter(|text| !text.trim().is_empty()).unwrap_or(TEMPLATE.into());
    Baseline::parse(&text, path).map(|baseline| (text, baseline))
}

/// Reads the file anew, since someone may have edited it during the runs.
pub fn update(
    path: &Path,
    results: &BTreeMap<String, MergedResult>,
    prune: bool,
) -> Result<Update> {
    let (text, mut baseline) = read_for_update(path)?;
    let (mut cases, mut changes) = (BTreeMap::<String, Measurement>::new(), Vec::new());
    let mut withheld_a_refusal = false;
    for (name, merged) in results {
        let State::Ran(ran) = &merged.state else { continue };
        let now = &ran.measured;
        match objection(name, ran, &baseline) {
            Some(_) if ran.is_cpu_only => {}
            Some(why) => {
                withheld_a_refusal |= !ran.passes()
                    && matches!(
                        now.verdict,
                        Verdict::OutOfMemory | Verdict::Unsupported | Verdict::Recovered
                    );
                changes.push(format!("did not record {name:?}: {why}"));
            }
            None => {
                match baseline.cases.get(name) {
                    None => changes.push(format!(
                        "added {name:?}: {}, {} reserved",
                        now.describe_verdict(),
                        now.reserved()
                    )),
                    Some(old) if old != now => {
                        changes.push(format!("changed {name:?}: {}", differences(old, now)))
                    }
                    Some(_) => {}
                }
                cases.insert(name.clone(), now.clone());
            }
        }
    }
    let written = !cases.is_empty();
    if written {
        for (name, old) in std::mem::take(&mut baseline.cases) {
            let is_gone = match results.get(&name).map(|merged| &merged.state) {
                None => baseline.waiver(&name, Rule::Removed).is_none(),
                Some(State::Ran(ran)) => ran.is_cpu_only,
                Some(_) => false,
            };
            if is_gone && prune {
                changes.push(format!("dropped {name:?}"));
                continue;
            } else if is_gone {
                changes.push(format!("kept {name:?}, which has no figures; --prune drops it"));
            }
            cases.entry(name).or_insert(old);
        }
        baseline.cases = cases;
        write(path, &text, &baseline)?;
    }
    Ok(Update { baseline, written, changes, withheld_a_refusal })
}

fn write(path: &Path, text: &str, baseline: &Baseline) -> Result<()> {
    let reads_back = |text: &str| Baseline::parse(text, path).map(|read| read == *baseline);
    let mut text = with_cases(text, &baseline.cases)?;
    // A file that is not in block style cannot be spliced.
    if !reads_back(&text).unwrap_or(false) {
        text = with_cases(&to_yaml(baseline)?, &baseline.cases)?;
    }
    let too_large =
        || format!("{} cases do not fit in one baseline; split them", baseline.cases.len());
    ensure!(text.len() as u64 <= LARGEST_BASELINE.0, too_large());
    ensure!(reads_back(&text).with_context(too_large)?, "a name cannot be written as YAML");
    files::write_whole(path, text.as_bytes())
}

/// A broken program makes no baseline: the gate would pass for as long as it stayed broken.
pub fn objection(name: &str, ran: &RunResult, baseline: &Baseline) -> Option<String> {
    let verdict = ran.measured.verdict;
    let is_accepted = ran.passes()
        || verdict == ran.expected
        || baseline.waiver(name, Rule::Verdict).is_some()
        || baseline
            .cases
            .get(name)
            .is_some_and(|old| old.verdict == verdict && !verdict.is_success());
    let ran_live = baseline.cases.get(name).is_some_and(|old| old.ran_on != RanOn::Replay);
    match (verdict, &ran.freshness) {
        (_, Freshness::Stale(_)) => Some("its trace is stale".into()),
        (_, Freshness::Unbuilt(why)) if ran_live => Some(why.clone()),
        (Verdict::Inconclusive, _) => Some("tightfit cannot vouch for the run".into()),
        _ if is_accepted => None,
        _ => Some(format!("it is `{verdict}`, and `{}` is expected", ran.expected)),
    }
}

/// Replaces the `cases` block alone, which keeps the comments round it.
fn with_cases(text: &str, cases: &BTreeMap<String, Measurement>) -> Result<String> {
    let lines: Vec<&str> = text.lines().collect();
    let key = |line: &str| line.split(':').next().unwrap_or_default().trim_end().to_lowercase();
    let start = lines.iter().position(|line| key(line).trim_matches(['"', '\'']) == "cases");
    let last = lines.iter().position(|line| line.trim_end() == "...").unwrap_or(lines.len());
    let (start, end) = start.map_or((last, last), |start| {
        let indented = |line: &&str| line.starts_with(' ') || line.trim() == CLOSING;
        let inside = |line: &&&str| indented(line) || line.is_empty() || line.starts_with('#');
        let block: Vec<&str> = lines[start + 1..].iter().take_while(inside).copied().collect();
        (start, start + 1 + block.iter().rposition(indented).map_or(0, |last| last + 1))
    });
    let block = to_yaml(&BTreeMap::from([("cases", cases)]))?;
    let block = format!("{}  {CLOSING}", block.replacen('\n', &format!("\n  {OPENING}\n"), 1));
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
