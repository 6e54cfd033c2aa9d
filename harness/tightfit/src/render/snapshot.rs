//! An outcome as a snapshot: the same text on every runner. Stored snapshots depend on each byte.

use std::fmt::Write;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use tightfit_model::Bytes;

use crate::outcome::Outcome;

/// How much of the outcome the snapshot holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pin {
    /// No snapshot is kept.
    Nothing,
    /// The verdict alone.
    Verdict,
    /// Also the first refusal's call and code, and the output lines.
    Call,
    /// Also every figure. A program whose threads or processes race needs less.
    #[default]
    All,
}

/// What differs from run to run in a line of output, and what stands for it.
static REDACTIONS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"\x1b\[[0-9;]*m", ""),
        (r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?", "[time]"),
        (r"\b\d+(\.\d+)? ?(ns|µs|us|ms|s|secs?|seconds)\b", "[time]"),
        (r"\b0x[0-9a-fA-F]{6,}\b", "[address]"),
        (r"(?i)\b(pid|tid|process)([ =:]+)\d+", "$1$2[id]"),
        (r"(thread '[^']*') \(\d+\)", "$1"),
        (r#"(^|[\s"'`(\[=@])/([^\s/"'`]+/)+"#, "$1[path]/"),
    ]
    .into_iter()
    .map(|(pattern, replacement)| {
        (Regex::new(pattern).expect("a test compiles the patterns"), replacement)
    })
    .collect()
});

fn redact(line: &str) -> String {
    REDACTIONS.iter().fold(line.to_owned(), |line, (pattern, replacement)| {
        pattern.replace_all(&line, *replacement).into_owned()
    })
}

fn exact(bytes: u64) -> String {
    format!("{bytes} ({})", Bytes(bytes))
}

impl Outcome {
    /// `lines` are the output lines that the scenario asks for, each with its stream's name.
    pub fn snapshot(&self, pin: Pin, lines: &[(&str, &str)]) -> String {
        let mut text = String::new();
        let mut line = |level: Pin, line: std::fmt::Arguments| {
            if pin >= level {
                let _ = writeln!(text, "{line}");
            }
        };
        line(Pin::Verdict, format_args!("verdict: {}", self.verdict));
        line(Pin::Verdict, format_args!("device: {}", self.device_names()));
        line(Pin::All, format_args!("refusals: {}", self.refusals));
        if let Some(refusal) = &self.refusal {
            line(Pin::Call, format_args!("first refusal:\n  call: {}", refusal.call));
            line(Pin::Call, format_args!("  code: {} ({})", refusal.code, refusal.code_name));
            if let Some(kernel) = &refusal.kernel {
                line(Pin::Call, format_args!("  kernel: {kernel}"));
            }
            line(
                Pin::All,
                format_args!(
                    "  asked: {}\n  free: {}",
                    exact(refusal.requested_bytes),
                    exact(refusal.free_bytes)
                ),
            );
            if !refusal.holders.is_empty() {
                line(Pin::All, format_args!("  held by:"));
            }
            for holder in &refusal.holders {
                // Another process's name is its executable's, which varies: `python3.11`.
                let name = match holder.owner.is_some() && !holder.is_a_neighbour() {
                    true => format!("{} of another process", holder.kind),
                    false => holder.to_string(),
                };
                line(Pin::All, format_args!("    {name}: {}", exact(holder.bytes)));
            }
        }
        for device in &self.devices {
            line(Pin::All, format_args!("peak: {}", exact(device.peak_bytes)));
        }
        for (stream, found) in lines {
            line(Pin::Call, format_args!("{stream}: {}", redact(found)));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn times_addresses_ids_and_paths_are_redacted_and_figures_are_kept() {
        assert_eq!(
            redact(
                "[2026-01-02T03:04:05.678Z WARN] thread 'main' (4242) panicked at /home/a/src/api.cu:47 after 1.5 s"
            ),
            "[[time] WARN] thread 'main' panicked at [path]/api.cu:47 after [time]"
        );
        assert_eq!(
            redact("pid 17 at 0x7f00dead0000: 21511413760 bytes, a/b/c"),
            "pid [id] at [address]: 21511413760 bytes, a/b/c"
        );
    }
}
