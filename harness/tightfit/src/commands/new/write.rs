//! The scenario's text. It is written by hand, for the sake of its comments.

use serde_json::Value;
use tightfit_model::Bytes;

use super::choose::Choice;
use super::describe::Description;
use super::text::whole_mib;
use crate::text::size::Size;

const HEAD: &str = "\
# yaml-language-server: $schema=tightfit.schema.json
# For an editor's checks, save the schema beside this file: tightfit schema > tightfit.schema.json
version: 1";

const TAIL: &str = "\
# on: dry  # Skips the kernels, so it needs no GPU. The default is this machine's GPU, else PoCL.
# expect: {verdict: out-of-memory}  # Pins the failure. The default is `fits`.
";

pub fn scenario(choice: &Choice, description: &Description, command: &[String]) -> String {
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
    lines.extend(held(choice));
    lines.push(match command {
        [] => "run: [your-program]  # Put the program and its arguments here.".into(),
        _ => format!(
            "run: [{}]",
            command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")
        ),
    });
    lines.push(TAIL.into());
    lines.join("\n")
}

fn device(Description { device, estimated, .. }: &Description) -> Vec<String> {
    let mut lines = vec!["device:".to_owned()];
    lines.extend(device.like.iter().map(|like| format!("  like: {like}")));
    lines.extend(device.name.iter().map(|name| format!("  name: {}", quoted(name))));
    for (key, value) in device.figures() {
        let value = match value {
            Value::String(text) if ["api_name", "compute_capability"].contains(&key) => {
                quoted(&text)
            }
            Value::String(word) => word,
            other => other.to_string(),
        };
        let remark = match key {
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
    if !estimated.is_empty() {
        lines.push(format!(
            "  sources: [{{of: [{}], basis: estimated, from: the assumptions}}]",
            estimated.join(", ")
        ));
    }
    lines
}

fn held(choice: &Choice) -> Option<String> {
    let own = choice.card.own.filter(|_| choice.slice.is_none());
    let held = whole_mib(choice.used()? - own.unwrap_or_default());
    let advice = match own {
        Some(_) => "What was in use besides the program's own share. Keep it if others held that.",
        None => "What was in use, which may be the job itself. Keep it if others held that.",
    };
    (held > Bytes::ZERO).then(|| format!("# {advice}\n# held: {}", Size(held)))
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
