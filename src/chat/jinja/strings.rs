//! The string methods and filters that minijinja lacks, or has in another form than we need.
//!
//! Methods that search for a pattern must look past the marks of [`Escape`]. minijinja's own would
//! split a marked `</think>` from its mark, and leave the mark behind. The other methods of
//! strings, lists and maps come from minijinja-contrib.

use std::ops::Range;

use minijinja::value::{Kwargs, from_args};
use minijinja::{Error, State, Value};
use minijinja_contrib::pycompat::unknown_method_callback;

use super::escape_of;
use crate::chat::escape_special::Escape;

pub(super) fn call_method(
    state: &mut State,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    let Some(text) = value.as_str() else {
        return unknown_method_callback(state, value, method, args);
    };
    let escape = escape_of(state)?;
    let pattern = args.first().and_then(Value::as_str).filter(|pattern| !pattern.is_empty());
    match (method, pattern) {
        ("startswith" | "endswith" | "count", _) => {
            unknown_method_callback(state, &escape.unmark(text).into(), method, args)
        }
        ("split" | "rsplit", Some(pattern)) => {
            let (_, limit): (&str, Option<i64>) = from_args(args)?;
            let found = limited(escape.find(text, pattern), limit, method == "rsplit");
            Ok(pieces_between(text, &found, &escape).into())
        }
        ("partition" | "rpartition", Some(pattern)) => {
            let from_end = method == "rpartition";
            let found = limited(escape.find(text, pattern), Some(1), from_end);
            let pieces = pieces_between(text, &found, &escape);
            let parts = match &found[..] {
                [range] => [&pieces[0], &text[range.clone()], &pieces[1]],
                _ if from_end => ["", "", text],
                _ => [text, "", ""],
            };
            Ok(parts.map(Value::from).to_vec().into())
        }
        ("removeprefix", Some(pattern)) => match escape.find(text, pattern).first() {
            Some(range) if range.start == 0 => Ok(text[range.end..].into()),
            _ => Ok(value.clone()),
        },
        ("removesuffix", Some(pattern)) => match escape.find(text, pattern).last() {
            Some(range) if range.end == text.len() => {
                Ok(escape.mark_unfinished_name(&text[..range.start]).into())
            }
            _ => Ok(value.clone()),
        },
        ("replace", Some(pattern)) => {
            let (_, new, limit): (&str, &str, Option<i64>) = from_args(args)?;
            let found = limited(escape.find(text, pattern), limit, false);
            // The result can be far longer than the input, so it is paid for before it is made.
            state.consume_fuel((found.len().saturating_mul(new.len()) / 64) as u64)?;
            Ok(pieces_between(text, &found, &escape).join(new).into())
        }
        _ => unknown_method_callback(state, value, method, args),
    }
}

/// Jinja2's filter is the method, after it has made strings of its operands.
pub(super) fn replace_filter(
    state: &mut State,
    text: String,
    old: String,
    new: String,
    limit: Option<i64>,
) -> Result<Value, Error> {
    let args = [old.into(), new.into(), limit.unwrap_or(-1).into()];
    call_method(state, &text.into(), "replace", &args)
}

/// minijinja's filter drops a line break at the end, and Jinja2's keeps it.
pub(super) fn indent_filter(
    state: &State,
    text: String,
    width: Option<usize>,
    first: Option<bool>,
    options: Kwargs,
) -> Result<String, Error> {
    let width = width.or(options.get("width")?).unwrap_or(4);
    let first = first.or(options.get("first")?).unwrap_or(false);
    let blank = options.get::<Option<bool>>("blank")?.unwrap_or(false);
    let mut lines = Vec::new();
    for (index, line) in text.split('\n').enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        let width = if is_indented { width } else { 0 };
        state.consume_fuel(width as u64)?;
        lines.push(" ".repeat(width) + line);
    }
    Ok(lines.join("\n"))
}

/// Keeps `limit` matches, from the start or the end. As in Python, a negative limit keeps all.
fn limited(mut found: Vec<Range<usize>>, limit: Option<i64>, from_end: bool) -> Vec<Range<usize>> {
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    if from_end {
        return found.split_off(found.len().saturating_sub(limit));
    }
    found.truncate(limit);
    found
}

/// The text before, between and after the matches. The template may join two pieces, so a piece
/// that ends in the start of a special token's name gets a mark.
fn pieces_between(text: &str, found: &[Range<usize>], escape: &Escape) -> Vec<String> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for range in found {
        pieces.push(escape.mark_unfinished_name(&text[start..range.start]));
        start = range.end;
    }
    pieces.push(text[start..].to_owned());
    pieces
}
