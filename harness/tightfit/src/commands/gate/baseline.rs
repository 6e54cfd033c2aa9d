//! The baseline file: the rules that people write, and the cases that `--update` writes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tightfit_model::Bytes;

use crate::testing::matches;
use crate::testing::measure::Measurement;
use crate::text::files;
use crate::text::size::Size;
use crate::text::yaml::{self, Version, text_value};

/// Room for more cases than one scenario can make.
pub const LARGEST_BASELINE: Bytes = Bytes::mib(32);

/// These comments enclose the cases, so that a truncated file is noticed: YAML that is cut at a
/// line's end is still valid. A count of cases would be wrong after every merge.
pub const OPENING: &str = "# These go on to the line \"end of cases\".";
pub const CLOSING: &str = "# end of cases";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: Version,
    #[serde(default)]
    pub tolerance: Margin,
    #[serde(default)]
    pub headroom_floor: Margin,
    #[serde(default, deserialize_with = "or_empty")]
    pub waivers: Vec<Waiver>,
    #[serde(default, deserialize_with = "or_empty")]
    pub cases: BTreeMap<String, Measurement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// A case's name, in which `*` stands for any text.
    pub case: String,
    #[serde(deserialize_with = "yaml::several")]
    pub allow: Vec<Rule>,
    pub reason: String,
}

/// A way to fail the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Verdict,
    Growth,
    Headroom,
    Marginal,
    Device,
    Removed,
    Skipped,
    Inconclusive,
    Stale,
    /// The case could not be read or started, which nothing excuses.
    #[serde(skip_deserializing)]
    Error,
}

/// A size, or a share of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Margin {
    Fixed(Size),
    Percent(f64),
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.exists(), "there is no baseline {}; make it with --update", path.display());
        Self::parse(&files::read_text(path, LARGEST_BASELINE)?, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let has = |comment| text.split(['\n', '\r']).any(|line| line.trim() == comment);
        ensure!(
            !has(OPENING) || has(CLOSING),
            "{} is cut off: it lacks the line `{CLOSING}`; restore it from version control",
            path.display()
        );
        yaml::parse(text, path)
    }

    /// The position of the first waiver that excuses this.
    pub fn waiver(&self, case: &str, rule: Rule) -> Option<usize> {
        self.waivers
            .iter()
            .position(|waiver| waiver.allow.contains(&rule) && matches(waiver.case.trim(), case))
    }
}

/// Accepts a key with no value, as when the user has deleted its last item.
fn or_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl Margin {
    pub fn of(self, whole: Bytes) -> Bytes {
        match self {
            Self::Fixed(size) => size.0,
            Self::Percent(percent) => Bytes((whole.0 as f64 * percent / 100.0) as u64),
        }
    }
}

impl Default for Margin {
    fn default() -> Self {
        Self::Fixed(Size::default())
    }
}

impl FromStr for Margin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match (text.strip_suffix('%'), text.parse()) {
            (Some(number), _) => (number.trim().parse().ok())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Self::Percent)
                .ok_or_else(|| format!("`{text}` is not a share from 0% to 100%, like `2.5%`")),
            (None, Ok(size)) => Ok(Self::Fixed(size)),
            (None, Err(_)) if text.parse::<f64>().is_ok() => Err(format!(
                "`{text}` has no unit; write a share like `2%` or a size like `64 MiB`"
            )),
            (None, Err(error)) => Err(error),
        }
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

text_value!(Margin, "a share like `2%`, or a size like `64 MiB`");
