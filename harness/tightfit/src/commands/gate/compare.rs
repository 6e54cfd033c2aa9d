//! The gate's rules.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tightfit_model::Bytes;

use super::baseline::{Baseline, Rule};
use super::collect::Merged;
use crate::outcome::Verdict;
use crate::testing::measure::{Figures, Measured, rank};
use crate::testing::results::{Ran, State};

const MOST_CULPRITS: usize = 5;

pub struct Comparison {
    pub rows: Vec<Row>,
    pub cpu_only: usize,
    /// The patterns of the waivers that excused nothing.
    pub idle_waivers: Vec<String>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub before: Option<Measured>,
    /// `None` when there are no figures to vouch for.
    pub now: Option<Measured>,
    pub marginal: bool,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

pub struct Finding {
    pub rule: Rule,
    pub text: String,
    pub details: Vec<String>,
    /// The waiver's reason.
    pub waived: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed,
    Waived,
    New,
    Passed,
}

pub fn compare(baseline: &Baseline, results: &BTreeMap<String, Merged>) -> Comparison {
    let (mut rows, mut cpu_only, mut used) = (Vec::new(), 0, BTreeSet::new());
    for name in baseline.cases.keys().chain(results.keys()).collect::<BTreeSet<_>>() {
        let before = baseline.cases.get(name).cloned();
        let mut row = Row { name: name.clone(), before, ..Row::default() };
        let merged = results.get(name);
        match merged.map(|merged| &merged.state) {
            None => row.find(
                Rule::Removed,
                "it has no result: was it removed, ignored or filtered out, or is a shard missing?",
            ),
            Some(State::Skipped(reason)) => row.find(Rule::Skipped, reason),
            Some(State::Error(error)) => row.find(Rule::Error, error),
            Some(State::Ran(ran)) if ran.is_cpu_only && row.before.is_none() => {
                cpu_only += 1;
                continue;
            }
            Some(State::Ran(ran)) => row.judge(ran, baseline),
        }
        if let Some(Merged { count: count @ 2.., .. }) = merged {
            row.notes.push(format!("this is the worst of {count} results"));
        }
        for finding in &mut row.findings {
            let waiver = baseline.waiver(name, finding.rule);
            finding.waived = waiver.map(|position| baseline.waivers[position].reason.clone());
            used.extend(waiver);
        }
        rows.push(row);
    }
    rows.sort_by_key(Row::standing);
    let idle = baseline.waivers.iter().enumerate().filter(|(position, _)| !used.contains(position));
    Comparison { rows, cpu_only, idle_waivers: idle.map(|(_, idle)| idle.case.clone()).collect() }
}

impl Comparison {
    /// The cases with figures on both sides.
    pub fn compared(&self) -> usize {
        self.rows.iter().filter(|row| row.before.is_some() && row.now.is_some()).count()
    }

    pub fn count(&self, standing: Standing) -> usize {
        self.rows.iter().filter(|row| row.standing() == standing).count()
    }

    pub fn passes(&self) -> bool {
        self.compared() > 0 && self.count(Standing::Failed) == 0
    }
}

impl Row {
    pub fn standing(&self) -> Standing {
        match (self.findings.as_slice(), &self.before) {
            ([], None) => Standing::New,
            ([], Some(_)) => Standing::Passed,
            (all, _) if all.iter().all(|finding| finding.waived.is_some()) => Standing::Waived,
            _ => Standing::Failed,
        }
    }

    fn find(&mut self, rule: Rule, text: impl Into<String>) {
        self.find_with(rule, text.into(), Vec::new());
    }

    fn find_with(&mut self, rule: Rule, text: String, details: Vec<String>) {
        self.findings.push(Finding { rule, text, details, waived: None });
    }

    fn judge(&mut self, ran: &Ran, baseline: &Baseline) {
        let now = &ran.measured;
        if now.verdict == Verdict::Inconclusive {
            let text = "tightfit cannot vouch for this run".into();
            return self.find_with(Rule::Inconclusive, text, ran.outcome.notes.texts());
        }
        match self.before.clone() {
            Some(before) => self.judge_change(&before, ran, baseline),
            None if now.verdict == Verdict::Fits || now.verdict == ran.expected => {}
            None => {
                let text = format!("it is new, and its verdict is `{}`", now.verdict);
                self.find_with(Rule::Verdict, text, cause(ran));
            }
        }
        for device in now.used().filter(|_| now.verdict.is_pass()) {
            let (headroom, floor) =
                (device.headroom.0, baseline.headroom_floor.of(device.memory.0));
            if headroom < floor {
                let (name, short) = (&device.name, floor - headroom);
                let text =
                    format!("{headroom} to spare on {name}, {short} below the floor of {floor}");
                self.find(Rule::Headroom, text);
            }
        }
        self.marginal = ran.outcome.marginal;
        self.now = Some(now.clone());
    }

    fn judge_change(&mut self, before: &Measured, ran: &Ran, baseline: &Baseline) {
        let now = &ran.measured;
        let improved = rank(now.verdict) < rank(before.verdict);
        if now.ran_on != before.ran_on {
            self.notes.push(format!("this run: {}; the baseline: {}", now.ran_on, before.ran_on));
        }
        if improved {
            self.notes.push(format!("better than `{}`; --update records it", before.verdict));
        } else if now.verdict != before.verdict {
            let text = format!("`{}` became `{}`", before.verdict, now.verdict);
            self.find_with(Rule::Verdict, text, cause(ran));
        }
        if !now.has_the_devices_of(before) {
            let (old, new) = (before.describe_devices(), now.describe_devices());
            return self.find(Rule::Device, format!("{old} became {new}"));
        }
        // A run that was refused stopped short of the memory that it now gets.
        if improved {
            return;
        }
        // What the model alone decides cannot be held against the program when the model has changed.
        let modelled: &[&str] = match (now.model == before.model, ran.uses_opencl) {
            (true, _) => &[],
            (false, false) => &["context", "libraries", "runtime"],
            (false, true) => &["context", "libraries", "runtime", "stacks", "modules"],
        };
        for (position, (old, new)) in before.devices.iter().zip(&now.devices).enumerate() {
            if !modelled.is_empty() && (old.reserved, old.memory) != (new.reserved, new.memory) {
                self.notes.push(format!(
                    "tightfit's model went from version {} to {}, and with it {} of {} became {} of {}; --update records that",
                    before.model, now.model, old.reserved.0, old.memory.0, new.reserved.0, new.memory.0
                ));
            }
            let reserved = [old, new].map(|figures| figures.reserved_but(modelled));
            let figures =
                [("reserved", reserved[0], reserved[1]), ("live", old.live.0, new.live.0)];
            let grown: Vec<String> = figures
                .into_iter()
                .filter(|&(_, old, new)| new > old && new - old > baseline.tolerance.of(old))
                .map(|(what, old, new)| format!("{what} {}", growth(old, new)))
                .collect();
            if !grown.is_empty() {
                let place = if now.devices.len() > 1 {
                    format!("on device {position}, ")
                } else {
                    String::new()
                };
                let text =
                    format!("{place}{}; the tolerance is {}", grown.join(", "), baseline.tolerance);
                self.find_with(Rule::Growth, text, culprits(old, new));
            }
        }
    }
}

fn growth(old: Bytes, new: Bytes) -> String {
    format!("{old} to {new} (+{})", new - old)
}

/// Why the verdict is not `fits`.
fn cause(ran: &Ran) -> Vec<String> {
    let refusal = ran.outcome.refusal.iter().map(|refusal| {
        let (call, code, wanted) = (refusal.signature(), &refusal.code_name, &refusal.wanted);
        match [refusal.requested_bytes, refusal.free_bytes].map(Bytes) {
            [Bytes::ZERO, _] => format!("{call} got {code}: it asked for {wanted}"),
            [asked, free] => {
                format!("{call} got {code}: it asked {asked} for {wanted}, with {free} free")
            }
        }
    });
    let status = ran.outcome.command.filter(|status| status.is_failure());
    refusal.chain(status.map(|status| format!("the program {status}"))).collect()
}

/// What holds more at the peak than it did, by how much more.
fn culprits(old: &Figures, new: &Figures) -> Vec<String> {
    let mut grown: Vec<(Bytes, String)> = Vec::new();
    for (label, now) in &new.at_peak {
        match old.at_peak.get(label) {
            None => grown.push((now.0, format!("{label}: {}, not in the baseline", now.0))),
            Some(was) if was.0 < now.0 => {
                grown.push((now.0 - was.0, format!("{label}: {}", growth(was.0, now.0))));
            }
            Some(_) => {}
        }
    }
    grown.sort_by_key(|&(more, _)| Reverse(more));
    grown.into_iter().take(MOST_CULPRITS).map(|(_, text)| text).collect()
}
