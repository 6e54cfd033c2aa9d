//! The gate's rules.

use std::collections::{BTreeMap, BTreeSet};

use tightfit_model::layout::PAGE;
use tightfit_model::{Bytes, Kind};

use super::baseline::{Baseline, Rule};
use super::changes::{self, cause, change, culprits};
use super::collect::MergedResult;
use super::update::objection;
use crate::outcome::note::NoteCode;
use crate::outcome::{RanOn, Verdict};
use crate::run::origin::Freshness;
use crate::testing::measure::{Measurement, rank};
use crate::testing::results::{RunResult, State};
use crate::text::size::Size;

/// A saving of at least a tenth and at least this much gets a note, since a later regression could
/// hide in it.
const LARGE_SAVING: Bytes = Bytes::mib(64);

pub struct Comparison {
    pub rows: Vec<CaseRow>,
    pub cpu_only: usize,
    /// How many results were left out, as being of an earlier run.
    pub earlier: usize,
    /// The patterns of the waivers that excused nothing.
    pub idle_waivers: Vec<String>,
    /// The command that records today's figures.
    pub update_command: String,
}

#[derive(Default)]
pub struct CaseRow {
    pub name: String,
    pub before: Option<Measurement>,
    /// `None` when there are no figures to vouch for.
    pub now: Option<Measurement>,
    pub marginal: bool,
    /// The device that it ran out of memory on, and by how much.
    pub shortfall: Option<(usize, Bytes)>,
    /// Whether `--update` would record it.
    pub can_be_recorded: bool,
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

pub fn compare(
    baseline: &Baseline,
    results: &BTreeMap<String, MergedResult>,
    earlier: usize,
    update_command: String,
) -> Comparison {
    let (mut rows, mut cpu_only, mut used) = (Vec::new(), 0, BTreeSet::new());
    for name in baseline.cases.keys().chain(results.keys()).collect::<BTreeSet<_>>() {
        let before = baseline.cases.get(name).cloned();
        let mut row = CaseRow { name: name.clone(), before, ..CaseRow::default() };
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
        if let Some(MergedResult { count: count @ 2.., .. }) = merged {
            row.notes.push(format!("this is the worst of {count} results"));
        }
        for finding in &mut row.findings {
            if let Some(position) = baseline.waiver(name, finding.rule) {
                finding.waived = Some(baseline.waivers[position].reason.clone());
                used.insert(position);
            }
        }
        rows.push(row);
    }
    rows.sort_by_key(CaseRow::standing);
    let idle = baseline.waivers.iter().enumerate().filter(|(position, _)| !used.contains(position));
    Comparison {
        rows,
        cpu_only,
        earlier,
        idle_waivers: idle.map(|(_, idle)| idle.case.clone()).collect(),
        update_command,
    }
}

impl Comparison {
    /// The cases with figures on both sides.
    pub fn compared(&self) -> usize {
        self.rows.iter().filter(|row| row.before.is_some() && row.now.is_some()).count()
    }

    pub fn count(&self, standing: Standing) -> usize {
        self.rows.iter().filter(|row| row.standing() == standing).count()
    }

    /// Whether every case of the baseline has a result, or need not have one.
    pub fn is_complete(&self) -> bool {
        let mut findings = self.rows.iter().flat_map(|row| &row.findings);
        findings.all(|finding| finding.rule != Rule::Removed || finding.waived.is_some())
    }

    pub fn passes(&self) -> bool {
        self.compared() > 0 && self.count(Standing::Failed) == 0
    }
}

impl CaseRow {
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

    fn judge(&mut self, ran: &RunResult, baseline: &Baseline) {
        let now = &ran.measured;
        let ran_live = self.before.as_ref().is_some_and(|before| before.ran_on != RanOn::Replay);
        match &ran.freshness {
            Freshness::Stale(text) => return self.find(Rule::Stale, text),
            Freshness::Unbuilt(text) if ran_live => return self.find(Rule::Stale, text),
            Freshness::Unknown(text) => self.notes.push(text.clone()),
            Freshness::Fresh | Freshness::Unbuilt(_) => {}
        }
        if now.verdict == Verdict::Inconclusive {
            let text = "tightfit cannot vouch for this run".into();
            return self.find_with(Rule::Inconclusive, text, ran.outcome.notes.texts());
        }
        self.shortfall = changes::shortfall(ran);
        self.can_be_recorded = objection(&self.name, ran, baseline).is_none();
        match self.before.clone() {
            Some(before) => self.judge_change(&before, ran, baseline),
            None if ran.passes() || now.verdict == ran.expected => {}
            None => {
                let text = format!("it is new, and its verdict is `{}`", now.verdict);
                self.find_with(Rule::Verdict, text, cause(ran));
            }
        }
        for device in now.used().filter(|_| now.verdict.is_success()) {
            let (headroom, floor) =
                (device.headroom.0, baseline.headroom_floor.of(device.memory.0));
            if headroom < floor {
                let (name, short) = (&device.name, floor - headroom);
                let text =
                    format!("{headroom} to spare on {name}, {short} below the floor of {floor}");
                self.find(Rule::Headroom, text);
            }
        }
        if ran.passes() && ran.outcome.marginal {
            self.find(
                Rule::Marginal,
                "it passes here, and may not with another driver or other timing",
            );
        }
        // The word `partial` already says that results were skipped.
        let notes = ran
            .outcome
            .notes
            .iter()
            .filter(|it| !now.partial || it.code != NoteCode::SkippedResults);
        self.notes.extend(notes.map(|note| note.text.clone()));
        self.marginal = ran.outcome.marginal;
        self.now = Some(now.clone());
    }

    fn judge_change(&mut self, before: &Measurement, ran: &RunResult, baseline: &Baseline) {
        let now = &ran.measured;
        let improved = rank(now.verdict) < rank(before.verdict);
        if now.ran_on != before.ran_on {
            self.notes.push(format!("this run: {}; the baseline: {}", now.ran_on, before.ran_on));
        }
        if now.verdict == Verdict::Recovered && !ran.passes() {
            let text = "it succeeds only without what it was refused".into();
            self.find_with(Rule::Verdict, text, cause(ran));
        } else if improved {
            self.notes.push(format!("better than `{}`; --update records it", before.verdict));
        } else if before.verdict == Verdict::Fits && now.verdict != before.verdict && ran.passes() {
            self.notes.push("`fits` became `recovered`, which passes".into());
        } else if now.verdict != before.verdict {
            let text = format!("`{}` became `{}`", before.verdict, now.verdict);
            self.find_with(Rule::Verdict, text, cause(ran));
        } else if now.partial
            && !before.partial
            && matches!(before.ran_on, RanOn::Dry | RanOn::Replay)
        {
            let text =
                "it ran to its end, and now stops at a check of results, so later growth is unseen";
            self.find(Rule::Verdict, text);
        } else if !now.verdict.is_success() && now.verdict != ran.expected {
            self.notes.push(format!(
                "the baseline accepts `{}`, though `{}` is expected",
                now.verdict, ran.expected
            ));
        }
        let conditions = changes::conditions(before, now);
        if !conditions.is_empty() && now.has_the_devices_of(before) {
            self.find(
                Rule::Device,
                format!("it runs under other conditions: {}", conditions.join(", ")),
            );
        }
        if !now.has_the_devices_of(before) {
            let (old, new) = (before.describe_devices(), now.describe_devices());
            return self.find(Rule::Device, format!("{old} became {new}"));
        }
        // A run that was refused stopped short of the memory that it now gets.
        if improved {
            return;
        }
        self.judge_growth(before, ran, baseline);
    }

    fn judge_growth(&mut self, before: &Measurement, ran: &RunResult, baseline: &Baseline) {
        let (now, tolerance) = (&ran.measured, baseline.tolerance);
        let grew = |old: Bytes, new: Bytes| new > old && new - old > tolerance.of(old);
        if let (Some(Size(old)), Some(Size(new))) = (before.managed, now.managed)
            && grew(old, new)
            && new - old > PAGE
        {
            let text = format!("managed memory {}; the tolerance is {tolerance}", change(old, new));
            self.find(Rule::Growth, text);
        }
        // If tightfit's model has changed, the kinds of memory that it alone decides are not the
        // program's growth.
        let mut modelled = Vec::new();
        if now.model != before.model {
            modelled.extend([Kind::Context, Kind::Libraries, Kind::Runtime]);
            if ran.uses_opencl {
                modelled.extend([Kind::Stacks, Kind::Modules]);
            }
        }
        for (position, (old, new)) in before.devices.iter().zip(&now.devices).enumerate() {
            let reserved = [old, new].map(|figures| figures.reserved_but(&modelled));
            let drivers = [old.reserved.0 - reserved[0], new.reserved.0 - reserved[1]];
            let moved = [
                ("the driver's share", drivers),
                ("the device's memory", [old.memory.0, new.memory.0]),
            ];
            for (what, [old, new]) in moved.into_iter().filter(|(_, [old, new])| old != new) {
                self.notes.push(format!(
                    "tightfit's model went from version {} to {}, and {what} from {}; --update records that",
                    before.model, now.model, change(old, new)
                ));
            }
            let short = self.shortfall.filter(|it| it.0 == position && before.verdict.is_success());
            let mut grown = Vec::new();
            if let Some((_, short)) = short {
                // It stopped at the refusal, so what it held is less than what it wanted.
                let more = new.headroom.0 + short;
                if grew(reserved[0], reserved[1] + more) {
                    let (old, new) = (old.reserved.0, new.reserved.0 + more);
                    grown.push(format!(
                        "reserved {old} to at least {new} ({})",
                        changes::signed(old, new)
                    ));
                }
            } else if grew(reserved[0], reserved[1]) {
                let but = if modelled.is_empty() { "" } else { " without the driver's share" };
                grown.push(format!("reserved {}{but}", change(reserved[0], reserved[1])));
            }
            let only_live_grew = grown.is_empty();
            if grew(old.live.0, new.live.0) {
                grown.push(format!("live {}", change(old.live.0, new.live.0)));
            }
            let several = now.devices.len() > 1;
            let place = if several { format!("on device {position}, ") } else { String::new() };
            let saved = reserved[0] - reserved[1];
            if !grown.is_empty() {
                let text = format!("{place}{}; the tolerance is {tolerance}", grown.join(", "));
                let is_live = only_live_grew && !new.at_live_peak.is_empty();
                let peak_sites = ran.peak_sites.get(position).into_iter().flatten();
                let peak_sites =
                    Vec::from_iter(peak_sites.filter(|it| it.is_at_live_peak == is_live).cloned());
                let [old, new] = [old, new]
                    .map(|it| if only_live_grew { it.when_most_was_live() } else { it.clone() });
                self.find_with(
                    Rule::Growth,
                    text,
                    culprits(&old, &new, &peak_sites, short.is_some()),
                );
            } else if saved >= LARGE_SAVING
                && saved * 10 >= reserved[0]
                && (now.verdict, now.partial) == (before.verdict, before.partial)
            {
                self.notes.push(format!(
                    "{place}it reserves {saved} less; record that with --update, or it can grow back unseen"
                ));
            }
        }
    }
}
