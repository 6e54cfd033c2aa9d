//! Keeping users' text as text, in a terminal and in Markdown.

/// Names come from users' files and programs, and must neither start a line nor steer a terminal.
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

/// The same in a table, which splits its cells before it reads code spans.
pub fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}
