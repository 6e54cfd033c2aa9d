//! Pasted text, less what terminals, logs and Markdown put round a tool's output.

use tightfit_model::Bytes;

use crate::text::size::Size;

/// A regular expression that ignores case and is compiled once.
macro_rules! pattern {
    ($($part:literal)+) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!("(?i)", $($part),+)).expect("the tests use every pattern")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

const MARKUP: [(&str, &str); 14] = [
    ("\r", "\n"),
    ("<br>", "\n"),
    ("<br/>", "\n"),
    ("<br />", "\n"),
    ("&nbsp;", " "),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("\\|", "|"),
    ("│", "|"),
    ("…", "..."),
    ("“", "\""),
    ("”", "\""),
    ("×", "x"),
    ("**", ""),
];

/// Printable ASCII with single spaces, so it can be cut anywhere and put in any comment.
pub struct Line {
    pub text: String,
    pub lower: String,
    /// The same with its tabs, for columns.
    pub tabbed: String,
}

pub fn lines(pasted: &str) -> Vec<Line> {
    let plain = MARKUP.iter().fold(pasted.to_owned(), |text, (from, to)| text.replace(from, to));
    let line = |line: &str| {
        let line = printable(&anstream::adapter::strip_str(line).to_string());
        let quoted = |letter: char| " \t>#*`".contains(letter);
        let mut line = line.trim_start_matches(quoted).trim_end_matches([' ', '\t', '`', '\\']);
        if line.starts_with(['2', '[']) {
            let stamp = pattern!(r"^\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.,]+Z?\]? ").find(line);
            line = &line[stamp.map_or(0, |stamp| stamp.end())..];
        }
        let text = line.split_whitespace().collect::<Vec<_>>().join(" ");
        Line { lower: text.to_lowercase(), text, tabbed: line.to_owned() }
    };
    plain.lines().map(line).filter(|line| !line.text.is_empty()).collect()
}

pub fn printable(text: &str) -> String {
    let keep = |letter: char| match letter {
        '\t' | '!'..='~' => Some(letter),
        _ => letter.is_whitespace().then_some(' '),
    };
    text.chars().filter_map(keep).collect()
}

impl Line {
    /// What follows one of these labels, which are in lower case, and any colon.
    pub fn after(&self, labels: &[&str]) -> Option<&str> {
        labels.iter().find_map(|label| {
            let rest = &self.text[self.lower.starts_with(label).then_some(label.len())?..];
            rest.starts_with([' ', ':']).then(|| rest.trim_start_matches([' ', ':']))
        })
    }
}

pub fn size(text: &str) -> Option<Bytes> {
    text.parse().ok().map(|Size(size)| size)
}

/// The number that the text starts with.
pub fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

pub fn whole_mib(size: Bytes) -> Bytes {
    (size + Bytes::kib(512)).round_down(Bytes::mib(1))
}
