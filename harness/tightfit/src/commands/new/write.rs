//! Writes the scenario. A YAML library could not add the comments.

use serde_json::Value;

use super::Wishes;
use super::choose::ChosenGpu;
use super::describe::{Assumption, DeviceDraft, HeldMemory};
use crate::text::size::Size;

const HEAD: &str = "\
# yaml-language-server: $schema=tightfit.schema.json
# For an editor's checks, save the schema beside this file: tightfit schema > tightfit.schema.json
version: 1";

const TAIL: &str = "\
# on: dry  # Skips the kernels, so it needs no GPU. It is the default for CUDA where there is none.
# expect: {verdict: out-of-memory}  # Pins the failure. The default is `fits`.
";

pub fn scenario(choices: &[ChosenGpu], described: &[DeviceDraft], wishes: &Wishes) -> String {
    let command = wishes.command.as_slice();
    let mut lines = vec![HEAD.to_owned()];
    lines.extend(choices.iter().map(|choice| format!("# From {}: {choice}.", choice.card.tool)));
    lines.dedup();
    let (first, count) = (&choices[0], choices.len());
    if first.alike > count {
        lines.push(match count {
            1 => format!(
                "# The text has {} of these. For more than one, make `device` a list.",
                first.alike
            ),
            _ => format!("# The text has {} of these, and a run has at most {count}.", first.alike),
        });
    }
    lines.push("device:".into());
    for description in described {
        for (position, line) in device(description).into_iter().enumerate() {
            let indent = match (count, position) {
                (1, _) => "  ",
                (_, 0) => "  - ",
                _ => "    ",
            };
            lines.push(format!("{indent}{line}"));
        }
    }
    let mut assumed = Vec::new();
    for Assumption { text: line, .. } in described.iter().flat_map(|draft| &draft.assumed) {
        if !assumed.contains(&line) {
            assumed.push(line);
        }
    }
    if !assumed.is_empty() {
        lines.push("assumed:".into());
        lines.extend(assumed.iter().map(|assumed| format!("  - {}", quoted(assumed))));
    }
    lines.extend(held(described));
    lines.push(match command {
        [] => "run: [your-program]  # Put the program and its arguments here.".into(),
        _ => format!(
            "run: [{}]",
            command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")
        ),
    });
    if let Some(cwd) = &wishes.cwd {
        lines.push(format!("cwd: {}", quoted(cwd)));
    }
    lines.push(TAIL.into());
    lines.join("\n")
}

fn device(draft @ DeviceDraft { device, driver, .. }: &DeviceDraft) -> Vec<String> {
    let guessed = draft.guessed();
    let mut lines = Vec::new();
    let driver = driver.map(|branch| format!(" Driver {branch}.")).unwrap_or_default();
    let of_the_version =
        format!("  #{driver} Code that is built with a later toolkit may be refused.");
    if let Some(like) = &device.like {
        lines.push(format!("like: {like}"));
    }
    if let Some(name) = &device.name {
        lines.push(format!("name: {}", quoted(name)));
    }
    let mut guesses = Vec::new();
    for (key, value) in device.figures() {
        // The source names the value too, so it stops applying once the user corrects the figure.
        if guessed.contains(&key) {
            guesses.push(format!("{key}={}", value.to_string().trim_matches('"')));
        }
        let value = match value {
            Value::String(text)
                if ["api_name", "compute_capability", "cuda_version"].contains(&key) =>
            {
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
            "cuda_version" => &of_the_version,
            "process_limit" => "  # The most that one process may take.",
            _ => "",
        };
        let uneven =
            device.memory.filter(|size| key == "memory" && !size.0.0.is_multiple_of(1 << 20));
        let rounded = uneven.map(|size| format!(" About {}.", size.0));
        lines.push(format!("{key}: {value}{remark}{}", rounded.unwrap_or_default()));
    }
    if !device.without.is_empty() {
        lines.push(format!("without: {}", serde_json::json!(device.without)));
    }
    if !guesses.is_empty() {
        lines.push(format!(
            "sources: [{{of: [{}], basis: estimated, from: the assumptions}}]",
            guesses.join(", ")
        ));
    }
    lines
}

/// The memory that other programs held on each card. It is commented out if it may have been the
/// failing job's own.
fn held(described: &[DeviceDraft]) -> Vec<String> {
    let all: Vec<(usize, &HeldMemory)> =
        described.iter().enumerate().filter_map(|(at, it)| Some((at, it.held.as_ref()?))).collect();
    let Some(&(_, first)) = all.first() else { return Vec::new() };
    let is_sure = all.iter().all(|(_, held)| held.is_sure);
    let mut lines = Vec::new();
    if all.len() == described.len() && all.iter().all(|(_, held)| held.size == first.size) {
        lines.push(format!("held: {}", Size(first.size)));
    } else {
        lines.push("neighbours:".into());
        lines.extend(
            all.iter()
                .map(|(at, held)| format!("  - {{device: {at}, holds: {}}}", Size(held.size))),
        );
    }
    let advice = all.iter().find(|(_, held)| !held.is_sure).map_or(first, |&(_, held)| held);
    let mark = if is_sure { "" } else { "# " };
    let lines = lines.into_iter().map(|line| format!("{mark}{line}"));
    [format!("# {}", advice.advice)].into_iter().chain(lines).collect()
}

/// A JSON string is a YAML string too, except for a few characters that YAML needs escaped.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.into(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
