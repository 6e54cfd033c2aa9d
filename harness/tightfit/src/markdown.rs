//! Users' text in Markdown.

/// A code span on one line, in which markup, links and mentions are all plain text.
pub fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", text.replace(char::is_control, " "))
}

/// The same in a table, which splits its cells before it reads code spans.
pub fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}
