//! Reading the YAML that users write, with errors that give the file, the line and a hint.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Result, anyhow};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    Error, ExternalMessageSource, Location, MessageFormatter, UserMessageFormatter,
};
use tightfit_model::Bytes;

use crate::text::lenient::lenient;
use crate::text::{files, quote, suggest};

pub const LARGEST_FILE: Bytes = Bytes::mib(1);

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&files::read_text(path, LARGEST_FILE)?, path)
}

/// `path` only names the text in errors. Keys and fixed words may be in any letter case.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    // Stops aliases from expanding a small file into a huge one. No file without them has more
    // nodes than bytes.
    let most_nodes = text.len().max(100_000);
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: false,
        budget: serde_saphyr::budget! { max_depth: 32, max_aliases: 1000, max_nodes: most_nodes, max_events: 2 * most_nodes },
    };
    let read = |input: serde_saphyr::Deserializer| T::deserialize(lenient(input));
    serde_saphyr::with_deserializer_from_str_with_options(text, options, read).map_err(|error| {
        let location = error.location().unwrap_or(Location::UNKNOWN);
        let line = location.line().max(1);
        // YAML also ends a line at a lone carriage return.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let source: String =
            text.lines().nth(line as usize - 1).unwrap_or_default().chars().take(160).collect();
        let message = describe(&error) + syntax_hint(&text, &source, &error);
        anyhow!("{}\n{line:>5} | {}", at(path, location, message), source.trim_end())
    })
}

fn describe(error: &Error) -> String {
    let unknown = |what: &str, typed: &str, expected: &[&str]| {
        let is_near = suggest::closest(typed, expected.iter().copied()).is_some();
        let newer = if is_near { "" } else { "; if a newer tightfit wrote this file, upgrade" };
        format!(
            "unknown {what} `{}`; {}{newer}",
            quote::brief(typed),
            suggest::hint(typed, expected)
        )
    };
    match error.without_snippet() {
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::Message { msg, .. } => msg.clone(),
        Error::AliasError { error, .. } => describe(error),
        other => UserMessageFormatter.format_message(other).into_owned(),
    }
}

/// A hint for common mistakes that the parser's own message does not explain.
fn syntax_hint(text: &str, line: &str, error: &Error) -> &'static str {
    let is_stray_colon = matches!(error.without_snippet(), Error::ExternalMessage { source, .. }
        if matches!(&**source, ExternalMessageSource::Parser(it) if *it.kind() == ErrorKind::MappingValueNotAllowed));
    match line.trim() {
        _ if text.trim().is_empty() => "; the file is empty",
        _ if line.contains('\u{a0}') => "; the line has a no-break space: retype its spaces",
        fence if fence.starts_with("```") => "; remove the Markdown fence",
        _ if is_stray_colon => "; check the indentation, and put quotes round text that holds `: `",
        _ => "",
    }
}

/// For an optional key. A blank value is an error, because the user may have forgotten to fill it
/// in.
pub fn not_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// An error about the value at `location`.
pub fn at(path: &Path, location: Location, message: impl fmt::Display) -> anyhow::Error {
    anyhow!("{}:{}:{}: {message}", path.display(), location.line().max(1), location.column().max(1))
}

/// Makes a type with `FromStr` and `Display` read and write as that text in YAML and JSON.
macro_rules! text_value {
    ($type:ident, $description:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_str($crate::text::yaml::TextVisitor($description, std::marker::PhantomData))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"], "description": $description})
            }
        }
    };
}
pub(crate) use text_value;

/// Parses inside the visitor, so that the error has the value's own line.
pub struct TextVisitor<T>(pub &'static str, pub PhantomData<T>);

impl<T: std::str::FromStr<Err: fmt::Display>> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// The format's version, which is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version;

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match OneOrMore::<String>::deserialize(input)?.0.join(", ").trim() {
            "1" => Ok(Self),
            other => Err(de::Error::custom(format!(
                "this tightfit reads version 1, not {other}; upgrade it"
            ))),
        }
    }
}

impl Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u32(1)
    }
}

impl JsonSchema for Version {
    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"const": 1})
    }
}

/// A value that is written as a word or as a map or list. Unlike an untagged enum's, its errors
/// name the key at fault.
#[derive(Clone, Debug)]
pub enum Either<Short, Long> {
    Short(Short),
    Long(Long),
}

impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Deserialize<'de>
    for Either<Short, Long>
{
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ShapeVisitor { maps_are_short: false, result: PhantomData })
    }
}

struct ShapeVisitor<Short, Long> {
    maps_are_short: bool,
    result: PhantomData<(Short, Long)>,
}

impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Visitor<'de>
    for ShapeVisitor<Short, Long>
{
    type Value = Either<Short, Long>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "text, a list or a map (put quotes round text that YAML reads as something else)",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Short::deserialize(lenient(StrDeserializer::new(text))).map(Either::Short)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Long::deserialize(SeqAccessDeserializer::new(items)).map(Either::Long)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        let entries = lenient(MapAccessDeserializer::new(entries));
        match self.maps_are_short {
            true => Short::deserialize(entries).map(Either::Short),
            false => Long::deserialize(entries).map(Either::Long),
        }
    }
}

impl<Short: JsonSchema, Long: JsonSchema> JsonSchema for Either<Short, Long> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}Or{}", Short::schema_name(), Long::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<Short>(), generator.subschema_for::<Long>()]})
    }
}

/// A list, which may be written as its only item.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(inline, with = "Either<T, Vec<T>>", bound = "T: JsonSchema")]
pub struct OneOrMore<T>(pub Vec<T>);

pub fn several<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    OneOrMore::deserialize(input).map(|items| items.0)
}

impl<T> Default for OneOrMore<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(
            match input
                .deserialize_any(ShapeVisitor { maps_are_short: true, result: PhantomData })?
            {
                Either::Short(one) => vec![one],
                Either::Long(many) => many,
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn an_error_quotes_its_own_line_whatever_the_line_ends() {
        for end in ["\n", "\r\n", "\r"] {
            let text = ["a: x", "b: y: z", "c: x"].join(end);
            let error = parse::<BTreeMap<String, String>>(&text, Path::new("f")).unwrap_err();
            assert_eq!(
                error.to_string(),
                "f:2:5: mapping values are not allowed in this context; check the indentation, and \
                 put quotes round text that holds `: `\n    2 | b: y: z"
            );
        }
    }
}
