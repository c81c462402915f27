//! JSON with exact numbers.
//!
//! A `serde_json::Value` holds a number in 64 bits, so it reads `100000000000000000001` as `1e20`.
//! When a text has such numbers, it is parsed a second time with each of them in quotes. That gives
//! a *quoted copy*: a value of the same shape, with a string wherever the first may have rounded.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits::{Limit, Limits};

/// serde_json parses, copies and drops a value by recursion, taking less than this for each level.
const STACK_PER_LEVEL: usize = 4 << 10;

/// The deepest JSON that is read, however far the `nesting` limit is raised.
const MAX_DEPTH: usize = 50_000;

/// A JSON value, with its quoted copy if it was parsed from text that needs one.
pub(crate) struct JsonBuf {
    value: Value,
    quoted: Option<Value>,
    /// How deep the text nests.
    depth: usize,
}

/// A borrowed [`JsonBuf`], or a part of one.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    pub(crate) value: &'a Value,
    pub(crate) quoted: Option<&'a Value>,
}

impl JsonBuf {
    /// Parses JSON as deep as the `nesting` limit allows. Faults of syntax get the given `kind`.
    pub(crate) fn parse(text: &str, limits: &Limits, kind: ErrorKind) -> Result<Self> {
        let Scan { depth, inexact } = Scan::of(text);
        // A subschema lies up to two levels below its parent, and a request may wrap the root.
        limits.check(Limit::Nesting, depth.saturating_sub(8).div_ceil(2))?;
        if depth > MAX_DEPTH {
            let message = format!("the JSON nests deeper than {MAX_DEPTH} levels");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let parse = |text: &str| {
            let mut parser = serde_json::Deserializer::from_str(text);
            parser.disable_recursion_limit();
            let value = Value::deserialize(&mut parser);
            let value = value.and_then(|value| parser.end().map(|()| value));
            value.map_err(|error| syntax_error(text, &error, kind))
        };
        with_stack(depth, || {
            let mut json = Self { value: parse(text)?, quoted: None, depth };
            if !inexact.is_empty() {
                json.quoted = Some(parse(&in_quotes(text, &inexact))?);
            }
            Ok(json)
        })
    }

    pub(crate) fn as_json(&self) -> Json<'_> {
        Json { value: &self.value, quoted: self.quoted.as_ref() }
    }
}

impl Drop for JsonBuf {
    fn drop(&mut self) {
        with_stack(self.depth, || drop((self.value.take(), self.quoted.take())));
    }
}

impl<'a> From<&'a Value> for Json<'a> {
    fn from(value: &'a Value) -> Self {
        Self { value, quoted: None }
    }
}

impl<'a> Json<'a> {
    /// The part at a JSON pointer.
    pub(crate) fn at(self, pointer: &str) -> Option<Self> {
        let quoted = self.quoted.and_then(|quoted| quoted.pointer(pointer));
        Some(Self { value: self.value.pointer(pointer)?, quoted })
    }

    /// Each number that the value may have rounded, with the text that it was read from.
    pub(crate) fn exact_numbers(self) -> Vec<(&'a Value, &'a str)> {
        let mut found = Vec::new();
        let mut pending = Vec::from_iter(self.quoted.map(|quoted| (self.value, quoted)));
        while let Some(pair) = pending.pop() {
            match pair {
                (number @ Value::Number(_), Value::String(text)) => found.push((number, &**text)),
                (Value::Array(own), Value::Array(quoted)) => pending.extend(own.iter().zip(quoted)),
                (Value::Object(own), Value::Object(quoted)) => {
                    pending.extend(own.values().zip(quoted.values()));
                }
                _ => {}
            }
        }
        found
    }
}

/// Whether an integer too wide for `i64` and `u64` could have been read as this float.
pub(crate) fn is_past_64_bits(float: f64) -> bool {
    float >= u64::MAX as f64 || float <= i64::MIN as f64
}

/// What one pass over a JSON text shows, before it is known to be well formed.
pub(crate) struct Scan {
    pub(crate) depth: usize,
    /// Where the numbers are that a `Value` may round.
    pub(crate) inexact: Vec<Range<usize>>,
}

impl Scan {
    pub(crate) fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut scan = Self { depth: 0, inexact: Vec::new() };
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'[' | b'{' => {
                    depth += 1;
                    scan.depth = scan.depth.max(depth);
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                b'"' => {
                    while bytes.get(at).is_some_and(|&byte| byte != b'"') {
                        at += if bytes[at] == b'\\' { 2 } else { 1 };
                    }
                    at += 1;
                }
                b'-' | b'0'..=b'9' => {
                    while bytes.get(at).is_some_and(|byte| b"0123456789.eE+-".contains(byte)) {
                        at += 1;
                    }
                    if may_be_rounded(&text[start..at]) {
                        scan.inexact.push(start..at);
                    }
                }
                _ => {}
            }
        }
        scan
    }
}

/// False for a 64-bit integer, and for a float in that range that prints with the same digits.
fn may_be_rounded(numeral: &str) -> bool {
    if numeral.parse::<i64>().is_ok() || numeral.parse::<u64>().is_ok() {
        return false;
    }
    let significant = |numeral: &str| {
        let mantissa = numeral.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    numeral.parse().is_ok_and(|float: f64| {
        is_past_64_bits(float) || significant(numeral) != significant(&format!("{float:e}"))
    })
}

fn in_quotes(text: &str, numerals: &[Range<usize>]) -> String {
    let (mut quoted, mut copied) = (String::with_capacity(text.len() + 2 * numerals.len()), 0);
    for numeral in numerals {
        quoted.extend([&text[copied..numeral.start], "\"", &text[numeral.clone()], "\""]);
        copied = numeral.end;
    }
    quoted + &text[copied..]
}

pub(crate) fn syntax_error(text: &str, error: &serde_json::Error, kind: ErrorKind) -> Error {
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Error::new(kind, format!("not valid JSON: {cause}")).at(Place::in_text(text, offset))
}

pub(crate) fn with_stack<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    if depth <= 32 {
        return work();
    }
    let size = (64 << 10) + depth * STACK_PER_LEVEL;
    stacker::maybe_grow(size, size, work)
}

/// Splits `text` after the array or object that it starts with.
#[cfg(feature = "chat")]
pub(crate) fn split_json(text: &str) -> Option<(&str, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok()?;
    Some(text.split_at(values.byte_offset()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact_numbers(text: &str) -> Vec<String> {
        let json = JsonBuf::parse(text, &Limits::default(), ErrorKind::InvalidGrammar).unwrap();
        let found = json.as_json().exact_numbers();
        found.into_iter().rev().map(|(_, text)| text.to_owned()).collect()
    }

    #[test]
    fn keeps_the_text_of_just_the_numbers_that_may_round() {
        let held = r#"[18446744073709551615, -0.0, 1.50, 0.30000000000000004, 2e16, "\"1e99"]"#;
        assert_eq!(exact_numbers(held), [""; 0]);
        let rounded = ["-9223372036854775809", "1e20", "0.10000000000000001", "1e-400"];
        assert_eq!(exact_numbers(&format!("[{}]", rounded.join(","))), rounded);
        assert_eq!(exact_numbers(r#"{"a": 1e30, "b": 1e40, "a": 1e50}"#), ["1e50", "1e40"]);
    }
}
