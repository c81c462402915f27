//! Reads JSON text.

use std::str::FromStr;

use json_event_parser::{JsonEvent, LowLevelJsonParser};
use serde::de::IgnoredAny;

use super::{Json, Map, Number};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits::{Limit, Limits};

/// The deepest JSON that is read, however far the `nesting` limit is raised.
const MAX_DEPTH: usize = 50_000;

impl Json {
    /// Reads one value. It may nest about twice as deep as the `nesting` limit, which counts
    /// subschemas, and never past 50,000 levels. `FromStr` has the default limits.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for a fault of syntax or a number past the range of `f64`,
    /// and [`ErrorKind::Limit`]. Both have a place in the text.
    pub fn parse(text: &str, limits: &Limits) -> Result<Self> {
        Self::read(text, |depth| check_depth(depth, limits))
    }

    /// Reads what a model has written. Its grammar has allowed the depth, and its budget bounds it.
    pub(crate) fn parse_output(text: &str) -> Result<Self> {
        Self::read(text, |_| Ok(()))
    }

    fn read(text: &str, check_depth: impl Fn(usize) -> Result<()>) -> Result<Self> {
        // The parser would skip this.
        if text.starts_with('\u{FEFF}') {
            return Err(syntax_error(text, 0, "it starts with a byte order mark"));
        }
        let (mut parser, mut at) = (LowLevelJsonParser::new().with_max_stack_size(usize::MAX), 0);
        // Each array or object that is open, with the key that it will get in its parent.
        let mut open: Vec<(String, Json)> = Vec::new();
        let (mut key, mut whole) = (String::new(), Self::Null);
        loop {
            let next = parser.parse_next(&text.as_bytes()[at..], true);
            at += next.consumed_bytes;
            let Some(event) = next.event else { return Ok(whole) };
            let event = event.map_err(|error| {
                syntax_error(text, error.location().start.offset as usize, error.message())
            })?;
            let value = match event {
                JsonEvent::Null => Self::Null,
                JsonEvent::Boolean(truth) => Self::Bool(truth),
                JsonEvent::String(string) => Self::String(string.into_owned()),
                JsonEvent::Number(numeral) => Number::parse(&numeral)
                    .map(Self::Number)
                    .ok_or_else(|| syntax_error(text, at - numeral.len(), "number out of range"))?,
                JsonEvent::ObjectKey(name) => {
                    key = name.into_owned();
                    continue;
                }
                JsonEvent::StartArray | JsonEvent::StartObject => {
                    check_depth(open.len() + 1)
                        .map_err(|error| error.at(Place::in_text(text, at - 1)))?;
                    let empty = match event {
                        JsonEvent::StartArray => Self::Array(Vec::new()),
                        _ => Self::Object(Map::default()),
                    };
                    open.push((std::mem::take(&mut key), empty));
                    continue;
                }
                JsonEvent::EndArray | JsonEvent::EndObject => {
                    let closed;
                    (key, closed) = open.pop().expect("the parser pairs the brackets");
                    closed
                }
            };
            match open.last_mut() {
                Some((_, Self::Array(items))) => items.push(value),
                Some((_, Self::Object(fields))) => fields.push(std::mem::take(&mut key), value),
                _ => whole = value,
            }
        }
    }
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &Limits::default())
    }
}

fn check_depth(depth: usize, limits: &Limits) -> Result<()> {
    if depth > MAX_DEPTH {
        let message = format!("the JSON nests deeper than {MAX_DEPTH} levels");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    // A subschema lies up to two levels below its parent, and a request may wrap the root.
    limits.check(Limit::Nesting, depth.saturating_sub(8).div_ceil(2)).map_err(|error| {
        let limit = limits.get(Limit::Nesting);
        error.restated(format!("the JSON is past the `nesting` limit of {limit}"))
    })
}

fn syntax_error(text: &str, offset: usize, cause: &str) -> Error {
    // The parser's messages start with a capital, and quote control characters as they are.
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    let cause: String = cause.replace("end of file", "EOF").chars().map(escape).collect();
    let (first, rest) = cause.split_at_checked(1).unwrap_or(("", &cause));
    let message = format!("not valid JSON: {}{rest}", first.to_lowercase());
    let error = Error::new(ErrorKind::InvalidArgument, message).at(Place::in_text(text, offset));
    likely_cause(text, offset).into_iter().fold(error, Error::with_hint)
}

fn likely_cause(text: &str, offset: usize) -> Option<&'static str> {
    let is_yaml =
        |line: &str| line.starts_with("---") || line.contains(": ") || line.ends_with(':');
    let first_line =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    match text.as_bytes().get(offset..)? {
        [b'/', b'/' | b'*', ..] => Some("JSON has no comments; remove them"),
        [b'`', ..] => Some("remove the Markdown fence around the JSON"),
        _ if first_line.is_some_and(|line| !line.starts_with(['{', '[']) && is_yaml(line)) => {
            Some("this looks like YAML; convert it to JSON")
        }
        [b'#', ..] => Some("JSON has no comments; remove them"),
        [b'\'', ..] | [0xE2, 0x80, 0x9C, ..] => Some("JSON strings take straight double quotes"),
        _ => None,
    }
}

/// Splits `text` after the array or object that it starts with.
pub(crate) fn split_json(text: &str) -> Option<(&str, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(text.split_at(values.byte_offset()))
}
