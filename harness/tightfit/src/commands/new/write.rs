//! The scenario's text. It is written by hand, for the sake of its comments.

use serde_json::Value;
use tightfit_model::Bytes;

use super::Wishes;
use super::choose::Choice;
use super::describe::Description;
use super::text::whole_mib;
use crate::text::size::Size;

const HEAD: &str = "\
# yaml-language-server: $schema=tightfit.schema.json
# For an editor's checks, save the schema beside this file: tightfit schema > tightfit.schema.json
version: 1";

const TAIL: &str = "\
# on: dry  # Skips the kernels, so it needs no GPU. It is the default for CUDA where there is none.
# expect: {verdict: out-of-memory}  # Pins the failure. The default is `fits`.
";

pub fn scenario(choice: &Choice, description: &Description, wishes: &Wishes) -> String {
    let command = wishes.command.as_slice();
    let mut lines = vec![HEAD.to_owned(), format!("# From {}: {choice}.", choice.card.tool)];
    if choice.alike > 1 {
        lines.push(format!(
            "# The machine has {} of these. For more than one, make `device` a list.",
            choice.alike
        ));
    }
    lines.extend(device(description));
    if !description.assumed.is_empty() {
        lines.push("assumed:".into());
        lines.extend(description.assumed.iter().map(|assumed| format!("  - {}", quoted(assumed))));
    }
    lines.extend(match description.held {
        Some(held) => {
            Some(format!("held: {}  # What was not free as the program started.", Size(held)))
        }
        None => held(choice),
    });
    lines.push(match command {
        [] => "run: [your-program]  # Put the program and its arguments here.".into(),
        _ => format!(
            "run: [{}]",
            command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")
        ),
    });
    lines.extend(wishes.cwd.iter().map(|cwd| format!("cwd: {}", quoted(cwd))));
    lines.push(TAIL.into());
    lines.join("\n")
}

fn device(Description { device, guessed, .. }: &Description) -> Vec<String> {
    let mut lines = vec!["device:".to_owned()];
    lines.extend(device.like.iter().map(|like| format!("  like: {like}")));
    lines.extend(device.name.iter().map(|name| format!("  name: {}", quoted(name))));
    let mut guesses = Vec::new();
    for (key, value) in device.figures() {
        // A figure that is corrected is a guess no more.
        let guess = format!("{key}={}", value.to_string().trim_matches('"'));
        guesses.extend(guessed.contains(&key).then_some(guess));
        let value = match value {
            Value::String(text) if ["api_name", "compute_capability"].contains(&key) => {
                quoted(&text)
            }
            Value::String(word) => word,
            other => other.to_string(),
        };
        let remark = match key {
            _ if guessed.contains(&key) => "  # A guess: see `assumed`.",
            "memory_margin" => "  # How much less, and how much more, `memory` may be.",
            "memory" => "  # What CUDA and OpenCL report.",
            "driver_use" => "  # Counts as used before any program starts.",
            _ => "",
        };
        let exact = key == "memory" && !value.ends_with("MiB");
        let rounded = device.memory.filter(|_| exact).map(|size| format!(" About {}.", size.0));
        lines.push(format!("  {key}: {value}{remark}{}", rounded.unwrap_or_default()));
    }
    if !device.without.is_empty() {
        lines.push(format!("  without: {}", serde_json::json!(device.without)));
    }
    if !guesses.is_empty() {
        lines.push(format!(
            "  sources: [{{of: [{}], basis: estimated, from: the assumptions}}]",
            guesses.join(", ")
        ));
    }
    lines
}

/// Never what the failing program may have held itself.
fn held(choice: &Choice) -> Option<String> {
    let (card, used) = (choice.card, choice.used()?);
    let (own, advice) = match (card.own.filter(|_| choice.slice.is_none()), card.computing) {
        (Some(own), _) => (
            own,
            "What was in use besides the program's own share. Keep it if others held that.".into(),
        ),
        (_, computing) if computing > Bytes::ZERO && choice.slice.is_none() => (
            computing,
            format!(
                "What was in use besides {computing} of computing processes. Add any of those that is not the job."
            ),
        ),
        _ => (
            Bytes::ZERO,
            "What was in use, which may be the job itself. Keep it if others held that.".into(),
        ),
    };
    (used > Bytes::ZERO).then(|| format!("# {advice}\n# held: {}", Size(whole_mib(used - own))))
}

/// JSON's strings are YAML's, but for a few characters that YAML does not allow bare.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.into(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
