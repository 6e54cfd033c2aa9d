//! Reading and writing users' text.

pub mod files;
mod lenient;
pub mod log;
pub mod quote;
pub mod size;
pub mod suggest;
pub mod yaml;

/// A regular expression that ignores case and is compiled once.
macro_rules! pattern {
    ($($part:literal)+) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!("(?i)", $($part),+)).expect("the tests use every pattern")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;
