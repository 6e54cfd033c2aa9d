//! A run's result in one word.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing was refused, and the program succeeded.
    #[default]
    Fits,
    /// Something was refused, yet every refused process succeeded.
    Recovered,
    /// Refused for size, and that process or the program failed.
    OutOfMemory,
    /// Refused for a capability, and that process or the program failed.
    Unsupported,
    /// The program failed, and no refusal was the cause.
    Failed,
    Timeout,
    /// A pass cannot be vouched for.
    Inconclusive,
}

impl Verdict {
    /// Whether the program succeeded. [`super::Outcome::passes`] says whether that is a pass.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Fits | Self::Recovered)
    }

    pub fn refused(for_a_capability: bool) -> Self {
        if for_a_capability { Self::Unsupported } else { Self::OutOfMemory }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}
