//! Sizes and spans of time, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use tightfit_model::Bytes;

use crate::text::suggest;
use crate::text::yaml::text_value;

/// A size. Every unit is binary, as on a card's box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size(pub Bytes);

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let bad = |hint: &str| format!("`{text}` is not a size; {hint}");
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let number = number.trim();
        if number.contains(',') {
            let (grouped, decimal) = (number.replace(',', ""), number.replace(',', "."));
            return Err(bad(&format!(
                "a comma is ambiguous: did you mean `{grouped} {unit}` or `{decimal} {unit}`?"
            )));
        }
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = [whole, fraction].concat().replace('_', "");
        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return Err(bad("write a number and a unit, like `16 GiB` or `3673 MiB`"));
        }
        if fraction.len() == 3
            && (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && !unit.starts_with(['g', 'G', 't', 'T'])
            && !unit.is_empty()
        {
            return Err(bad(&format!(
                "the point is ambiguous: did you mean `{digits} {unit}` or `{number}0 {unit}`?"
            )));
        }
        let power = match unit.to_lowercase().as_str() {
            "" if digits.bytes().all(|digit| digit == b'0') => 0,
            // Nobody means a card of 16 or 11170 bytes.
            "" if whole.len() > 6 => 0,
            "" => {
                let likely = if whole.len() > 2 { "MiB" } else { "GiB" };
                return Err(bad(&format!("it has no unit: did you mean `{number} {likely}`?")));
            }
            "b" | "byte" | "bytes" => 0,
            "k" | "kb" | "ki" | "kib" => 1,
            "m" | "mb" | "mi" | "mib" => 2,
            "g" | "gb" | "gi" | "gib" => 3,
            "t" | "tb" | "ti" | "tib" => 4,
            other => {
                let by_letter = UNITS.into_iter().find(|unit| {
                    other.get(..1).is_some_and(|first| unit[..1].eq_ignore_ascii_case(first))
                });
                let likely = by_letter.or(suggest::closest(other, UNITS)).unwrap_or("GiB");
                return Err(bad(&format!("did you mean `{number} {likely}`?")));
            }
        };
        let exact = || {
            let scaled = digits.parse::<u128>().ok()?.checked_mul(1 << (10 * power))?;
            u64::try_from(scaled / 10u128.checked_pow(fraction.len().try_into().ok()?)?).ok()
        };
        let bytes = exact().map(Bytes).filter(|&bytes| bytes <= Bytes::gib(1 << 20));
        bytes.map(Self).ok_or_else(|| bad("the limit is 1024 TiB"))
    }
}

/// Prints the exact size, in the largest unit up to MiB that divides it.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.0.trailing_zeros() / 10).min(2);
        write!(f, "{} {}", self.0.0 >> (10 * power), UNITS[power as usize])
    }
}

text_value!(Size, "a size, like `16 GiB` or `3673 MiB`");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        // Lower case, because humantime reads `M` as months.
        let time = seconds.or_else(|| humantime::parse_duration(&text.to_lowercase()).ok());
        let time = time.filter(|time| !time.is_zero());
        time.map(Self)
            .ok_or_else(|| format!("`{text}` is not a time; write it like `30s`, `5m` or `1h 30m`"))
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

text_value!(Timeout, "a time, like `30s` or `5m`");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_binary() {
        for text in [
            "16GB",
            "16 GiB",
            "16g",
            "17179869184B",
            "17179869184",
            " 16384\u{a0}mib ",
            "16.0 Gb",
            "0.015625T",
        ] {
            assert_eq!(text.parse(), Ok(Size(Bytes::gib(16))), "{text}");
        }
    }

    #[test]
    fn a_bad_size_gets_a_hint() {
        for (text, hint) in [
            ("16 GiG", "did you mean `16 GiB`?"),
            ("3673", "did you mean `3673 MiB`?"),
            ("16", "did you mean `16 GiB`?"),
            ("1,5 GB", "`15 GB` or `1.5 GB`"),
            ("-1 GiB", "a number and a unit"),
            ("1.2.3 GiB", "a number and a unit"),
            ("5 é", "did you mean"),
            ("99999999999999999999999999999999999999999 TiB", "the limit"),
        ] {
            let error = text.parse::<Size>().unwrap_err();
            assert!(error.contains(hint), "{error}");
        }
    }

    #[test]
    fn a_written_size_reads_back_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let size = Size(Bytes(random.u64(..1 << 20) << random.u32(..30)));
            assert_eq!(size.to_string().parse(), Ok(size));
        }
    }

    #[test]
    fn a_capital_m_is_minutes() {
        assert_eq!("5M".parse(), Ok(Timeout(Duration::from_secs(300))));
        assert_eq!("1.5".parse(), Ok(Timeout(Duration::from_millis(1500))));
    }
}
