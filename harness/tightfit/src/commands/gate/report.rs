//! A comparison in words: for the terminal, and in pieces for the other formats.

use std::fmt::{self, Display, Formatter};

use tightfit_model::Bytes;

use super::baseline::Rule;
use super::changes::signed;
use super::compare::{CaseRow, Comparison, Finding, Standing};
use crate::testing::measure::Measurement;
use crate::text::quote::one_line;

pub const NOTHING_COMPARED: &str = "no case has both a result and an entry in the baseline";

impl Comparison {
    pub fn headline(&self) -> String {
        let mut counts = vec![format!("{} compared", self.compared())];
        for (count, what) in [
            (self.count(Standing::Failed), "failed"),
            (self.count(Standing::Waived), "waived"),
            (self.count(Standing::New), "new"),
            (self.cpu_only, "used no GPU"),
        ] {
            if count > 0 {
                counts.push(format!("{count} {what}"));
            }
        }
        let result = if self.passes() { "passed" } else { "failed" };
        format!("{result}: {}", counts.join(", "))
    }

    /// What concerns no single case.
    pub fn remarks(&self) -> Vec<String> {
        let idle =
            self.idle_waivers.iter().map(|case| format!("the waiver of `{case}` excused nothing"));
        let needs_update = self.rows.iter().flat_map(|row| &row.findings).any(|finding| {
            finding.waived.is_none()
                && matches!(
                    finding.rule,
                    Rule::Removed | Rule::Verdict | Rule::Growth | Rule::Device
                )
        });
        let update =
            needs_update.then(|| format!("to update the baseline: {}", self.update_command));
        let earlier = (self.earlier > 0)
            .then(|| format!("{} results are of an earlier run, and do not count", self.earlier));
        earlier
            .into_iter()
            .chain(idle)
            .chain((self.compared() == 0).then(|| NOTHING_COMPARED.into()))
            .chain(update)
            .collect()
    }
}

impl CaseRow {
    /// The verdict, how it was obtained, and the main figures.
    pub fn summary(&self) -> Option<String> {
        let (now, verdict) = (self.now.as_ref()?, self.verdict()?);
        let spare = if self.shortfall.is_none() { " to spare" } else { "" };
        Some(match self.headroom() {
            Some(headroom) => format!("{verdict}, {} reserved, {headroom}{spare}", now.reserved()),
            None => format!("{verdict}, at least {} reserved", now.reserved()),
        })
    }

    pub fn verdict(&self) -> Option<String> {
        let (now, marginal) = (self.now.as_ref()?, if self.marginal { ", marginal" } else { "" });
        Some(format!("{}{marginal} ({})", now.describe_verdict(), now.ran_on))
    }

    /// What is left; or what is missing, for a run that ran out. A run that stopped early for
    /// another reason has neither.
    pub fn headroom(&self) -> Option<String> {
        let now = self.now.as_ref().filter(|now| !now.partial)?;
        match self.shortfall {
            Some((_, short)) => Some(format!("{short} short")),
            None => now.verdict.is_success().then(|| now.headroom().to_string()),
        }
    }

    /// In reserved memory, counting what a run that used to pass was refused.
    pub fn change(&self) -> Option<String> {
        let (before, now) = (self.before.as_ref()?, self.now.as_ref()?);
        match self.shortfall.filter(|_| before.verdict.is_success()) {
            Some((position, short)) => {
                let device = now.devices.get(position)?;
                let wanted = device.reserved.0 + device.headroom.0 + short;
                Some(format!("{} or more", signed(before.reserved(), wanted)))
            }
            None => (before.reserved() != now.reserved())
                .then(|| signed(before.reserved(), now.reserved())),
        }
    }

    /// What would accept the findings that fail it.
    fn remedies(&self) -> Vec<String> {
        let remedy = |finding: &Finding| match finding.rule {
            Rule::Error | Rule::Stale => None,
            Rule::Removed => Some("run --update --prune".into()),
            Rule::Verdict | Rule::Growth | Rule::Device if self.can_be_recorded => {
                Some("run --update".into())
            }
            Rule::Verdict | Rule::Growth | Rule::Device => Some(format!(
                "expect that verdict in its scenario or add {} to `waivers`, then run --update",
                self.waiver(Rule::Verdict)
            )),
            Rule::Headroom => Some("lower `headroom_floor`".into()),
            rule => Some(format!("add {} to `waivers`", self.waiver(rule))),
        };
        let failing = self.findings.iter().filter(|finding| finding.waived.is_none());
        let mut remedies: Vec<String> = failing.filter_map(remedy).collect();
        remedies.dedup();
        remedies
    }

    fn waiver(&self, rule: Rule) -> String {
        format!("{{case: {}, allow: {rule}, reason: WHY}}", serde_json::json!(self.name))
    }

    /// Each finding with its details indented below it, then the notes.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for finding in &self.findings {
            lines.push(finding.to_string());
            lines.extend(finding.details.iter().map(|detail| format!("  {}", one_line(detail))));
        }
        lines.extend(self.notes.iter().map(|note| format!("note: {}", one_line(note))));
        lines.extend(self.remedies().iter().map(|it| format!("to accept it: {}", one_line(it))));
        lines
    }
}

impl Measurement {
    pub fn describe_verdict(&self) -> String {
        if self.partial { "partial".into() } else { self.verdict.to_string() }
    }

    /// On the device that has the most.
    pub fn reserved(&self) -> Bytes {
        self.devices.iter().map(|device| device.reserved.0).max().unwrap_or_default()
    }

    /// On the used device that has the least.
    pub fn headroom(&self) -> Bytes {
        let idle = self.devices.first().map(|device| device.headroom.0);
        self.used().map(|device| device.headroom.0).min().or(idle).unwrap_or_default()
    }
}

impl Display for Standing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "FAILED",
            Self::Waived => "waived",
            Self::New => "new",
            Self::Passed => "ok",
        })
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, one_line(&self.text))?;
        if let Some(reason) = &self.waived {
            write!(f, " (waived: {})", one_line(reason.trim()))?;
        }
        Ok(())
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The failures come last, where a long log ends.
        for row in self.rows.chunk_by(|a, b| a.standing() == b.standing()).rev().flatten() {
            let summary = row.summary().map(|summary| format!(": {summary}")).unwrap_or_default();
            writeln!(f, "{:<7}{}{summary}", row.standing(), one_line(&row.name))?;
            for line in row.lines() {
                writeln!(f, "       {line}")?;
            }
        }
        for remark in self.remarks() {
            writeln!(f, "{}", one_line(&remark))?;
        }
        writeln!(f, "tightfit: the gate {}", self.headline())
    }
}
