//! A comparison in words: for the terminal, and in pieces for the other formats.

use std::fmt::{self, Display, Formatter};

use tightfit_model::Bytes;

use super::compare::{Comparison, Finding, Row, Standing};
use crate::testing::measure::Measured;
use crate::text::quote::one_line;

pub const NOTHING_COMPARED: &str = "no case has both a result and an entry in the baseline";

impl Comparison {
    pub fn headline(&self) -> String {
        let mut counts = vec![format!("{} compared", self.compared())];
        for (count, what) in [
            (self.count(Standing::Failed), "failed"),
            (self.count(Standing::Waived), "waived"),
            (self.count(Standing::New), "new"),
            (self.cpu_only, "made no device call"),
        ] {
            counts.extend((count > 0).then(|| format!("{count} {what}")));
        }
        let result = if self.passes() { "passed" } else { "failed" };
        format!("{result}: {}", counts.join(", "))
    }

    /// What concerns no single case.
    pub fn remarks(&self) -> Vec<String> {
        let idle =
            self.idle_waivers.iter().map(|case| format!("the waiver of `{case}` excused nothing"));
        idle.chain((self.compared() == 0).then(|| NOTHING_COMPARED.into())).collect()
    }
}

impl Row {
    /// The verdict, how it was obtained, and the main figures.
    pub fn summary(&self) -> Option<String> {
        let now = self.now.as_ref()?;
        let (reserved, headroom) = (now.reserved(), now.headroom());
        Some(format!("{}, {reserved} reserved, {headroom} to spare", self.verdict()?))
    }

    pub fn verdict(&self) -> Option<String> {
        let (now, marginal) = (self.now.as_ref()?, if self.marginal { ", marginal" } else { "" });
        Some(format!("{}{marginal} ({})", now.verdict, now.ran_on))
    }

    /// Each finding with its details indented below it, then the notes.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for finding in &self.findings {
            lines.push(finding.to_string());
            lines.extend(finding.details.iter().map(|detail| format!("  {}", one_line(detail))));
        }
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines
    }
}

impl Measured {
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
        self.waived
            .iter()
            .try_for_each(|reason| write!(f, " (waived: {})", one_line(reason.trim())))
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The failures come last, where a long log ends.
        for row in self.rows.chunk_by(|a, b| a.standing() == b.standing()).rev().flatten() {
            let summary = row.summary().map(|summary| format!(": {summary}")).unwrap_or_default();
            writeln!(f, "{:<7}{}{summary}", row.standing(), one_line(&row.name))?;
            row.lines().iter().try_for_each(|line| writeln!(f, "       {line}"))?;
        }
        self.remarks().iter().try_for_each(|remark| writeln!(f, "{}", one_line(remark)))?;
        writeln!(f, "tightfit: the gate {}", self.headline())
    }
}
