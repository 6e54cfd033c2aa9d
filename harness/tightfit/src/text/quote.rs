//! Escapes users' text, so that a terminal, a CI log or Markdown cannot interpret it.

/// Replaces control characters with spaces. Names come from users' files and programs, and must not
/// be able to start a line or control a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}

/// A Markdown code span on one line, in which markup, links and mentions are all plain text.
pub fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", one_line(text))
}

/// Like [`code`], for a table's cell. Markdown splits cells at `|` before it reads code spans.
pub fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}

/// The start of a text that is echoed in an error.
pub fn brief(text: &str) -> String {
    let start: String = text.chars().take(80).collect();
    one_line(&start) + if start.len() < text.len() { "…" } else { "" }
}

/// Escapes control characters, and anything that a CI runner would take for a command.
pub fn inert(report: &str) -> String {
    let line = |line: &str| {
        let (line, end) = line.strip_suffix('\n').map_or((line, ""), |line| (line, "\n"));
        let shown = |it: char| {
            if it.is_control() && it != '\t' { it.escape_default().to_string() } else { it.into() }
        };
        let line = line.chars().map(shown).collect::<String>().replace("##[", "# #[");
        let is_command = line.trim_start().starts_with("::");
        (if is_command { line.replacen("::", ": :", 1) } else { line }) + end
    };
    report.split_inclusive('\n').map(line).collect()
}
