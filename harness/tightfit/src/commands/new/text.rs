//! Cleans pasted text of what terminals, logs and Markdown add to a tool's output.

use tightfit_model::Bytes;

pub(super) use crate::text::pattern;
use crate::text::size::Size;

const MARKUP: [(&str, &str); 18] = [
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
    ("–", "-"),
    ("—", "-"),
    ("：", ":"),
    ("，", ","),
    ("**", ""),
];

/// Printable ASCII with single spaces, so it can be cut anywhere and put in any comment.
pub struct PastedLine {
    pub text: String,
    pub lower: String,
    /// The line with its tabs kept, for reading columns.
    pub tabbed: String,
}

pub fn lines(pasted: &str) -> Vec<PastedLine> {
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
        PastedLine { lower: text.to_lowercase(), text, tabbed: line.to_owned() }
    };
    plain.lines().map(line).filter(|line| !line.text.is_empty()).collect()
}

/// The lines with their first word removed, then their first two, and so on, for as long as at
/// least a third of the lines share such a prefix.
pub fn without_prefixes(all: &[PastedLine]) -> impl Iterator<Item = Vec<PastedLine>> {
    const MOST_WORDS: usize = 10;
    const MOST_LINES: usize = 5000;
    // Numbers and log levels vary from line to line.
    let shape = |words: &[&str]| {
        pattern!(r"\d+|info|warn(?:ing)?|debug|error")
            .replace_all(&words.join(" "), "0")
            .into_owned()
    };
    let all = if all.len() > MOST_LINES { &[] } else { all };
    (1..=MOST_WORDS).map_while(move |count| {
        let words: Vec<Vec<&str>> =
            all.iter().map(|line| line.text.splitn(count + 1, ' ').collect()).collect();
        let shapes: Vec<_> =
            words.iter().map(|words| shape(&words[..count.min(words.len())])).collect();
        let mut counts = std::collections::BTreeMap::<&str, usize>::new();
        for shape in &shapes {
            *counts.entry(shape).or_default() += 1;
        }
        let (usual, _) = counts
            .into_iter()
            .max_by_key(|&(_, lines)| lines)
            .filter(|&(_, lines)| lines > 1 && lines * 3 >= all.len())?;
        let rest = all.iter().zip(&words).zip(&shapes).map(|((line, words), shape)| {
            match shape == usual {
                true => words.get(count).copied().unwrap_or_default(),
                false => &line.tabbed,
            }
        });
        Some(lines(&rest.collect::<Vec<_>>().join("\n")))
    })
}

/// Reduces text to printable ASCII. Any other letter becomes `^`, so that patterns can still see
/// where a unit in another alphabet stood.
pub fn printable(text: &str) -> String {
    let keep = |letter: char| match letter {
        '\t' | '!'..='~' => Some(letter),
        _ if letter.is_alphabetic() => Some('^'),
        _ => letter.is_whitespace().then_some(' '),
    };
    text.chars().filter_map(keep).collect()
}

impl PastedLine {
    /// The value after one of these lower-case labels, without any colon.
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

/// Removes thousands separators from sizes.
pub fn ungrouped(text: &str) -> String {
    pattern!(r"\b(\d{1,3}),(\d{3} ?[km]i?b)").replace_all(text, "$1$2").into_owned()
}

/// Parses an amount of GPU memory. A bare number is in bytes if it is long, and otherwise in MiB.
pub fn amount(text: &str) -> Option<Bytes> {
    let short = pattern!(r"([kmg])i?bytes?").replace(text, "${1}b");
    let bytes = size(&short).or_else(|| size(&format!("{short} MiB")))?;
    Some(if text.contains('.') { whole_mib(bytes) } else { bytes })
        .filter(|&it| it >= Bytes::mib(64))
}

/// The number that the text starts with.
pub fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

pub fn whole_mib(size: Bytes) -> Bytes {
    (size + Bytes::kib(512)).round_down(Bytes::mib(1))
}
