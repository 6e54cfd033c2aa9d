//! `--update`: which of today's results go into the baseline.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::baseline::{Baseline, LARGEST_BASELINE, Rule};
use super::changes::differences;
use super::collect::MergedResult;
use super::write::write;
use crate::outcome::{RanOn, Verdict};
use crate::run::origin::Freshness;
use crate::testing::measure::Measurement;
use crate::testing::results::{RunResult, State};
use crate::text::files;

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
