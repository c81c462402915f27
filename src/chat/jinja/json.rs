//! JSON as Python's `json.dumps` writes it, which is how models saw it in training.

use std::fmt::Write as _;

use minijinja::value::Kwargs;
use minijinja::{Error, State, Value as Jinja};

use super::values::{MAX_DEPTH, json_of, value_of};
use super::{escape_of, invalid};
use crate::json::{Json, Number};
use crate::limits::deeper;

const MAX_INDENT: usize = 64;

/// Transformers' `tojson`. Jinja's own filter escapes `<`, `>`, `&` and `'` for HTML.
pub(super) fn to_json(
    state: &State,
    value: &Jinja,
    indent: Option<usize>,
    options: Kwargs,
) -> Result<String, Error> {
    let mut json = json_of(value, 0)?;
    if options.get::<Option<bool>>("sort_keys")? == Some(true) {
        sort_keys(&mut json);
    }
    let indent = indent.or(options.get("indent")?).map(|width| width.min(MAX_INDENT));
    let separators: Option<Vec<String>> = options.get("separators")?;
    let (item, key) = match (separators.as_deref(), indent) {
        (Some([item, key]), _) => (&item[..], &key[..]),
        (_, Some(_)) => (",", ": "),
        (_, None) => (", ", ": "),
    };
    let text = Layout { item, key, indent }.text_of(&json);
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Ok(to_ascii(&text, escape_of(state)?.mark()));
    }
    Ok(text)
}

/// A filter that Transformers lacks, but that some templates in GGUF files use.
pub(super) fn from_json(text: &str) -> Result<Jinja, Error> {
    let json: Json = text.parse().map_err(invalid)?;
    if json.depth() > MAX_DEPTH {
        return Err(invalid(format!("the JSON nests deeper than {MAX_DEPTH} levels")));
    }
    Ok(value_of(&json))
}

fn sort_keys(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(sort_keys),
        Json::Object(fields) => {
            fields.sort_keys();
            fields.values_mut().for_each(sort_keys);
        }
        _ => {}
    }
}

/// JSON on one line, with `", "` and `": "`.
pub(crate) fn spaced_json(value: &Json) -> String {
    Layout { item: ", ", key: ": ", indent: None }.text_of(value)
}

/// Writes each character outside ASCII as `\uXXXX`, except for `kept`.
fn to_ascii(json: &str, kept: char) -> String {
    let mut ascii = String::with_capacity(json.len());
    for symbol in json.chars() {
        if symbol < '\x7f' || symbol == kept {
            ascii.push(symbol);
        } else {
            for unit in symbol.encode_utf16(&mut [0; 2]) {
                let _ = write!(ascii, "\\u{unit:04x}");
            }
        }
    }
    ascii
}

/// What follows an item and a key, and the spaces for each level if items get lines of their own.
struct Layout<'a> {
    item: &'a str,
    key: &'a str,
    indent: Option<usize>,
}

impl Layout<'_> {
    fn text_of(&self, value: &Json) -> String {
        let mut out = String::new();
        self.write(value, 0, &mut out);
        out
    }

    fn write(&self, value: &Json, depth: usize, out: &mut String) {
        let (open, entries, close): (_, Vec<_>, _) = match value {
            Json::Array(items) => ('[', items.iter().map(|item| (None, item)).collect(), ']'),
            Json::Object(fields) => {
                ('{', fields.iter().map(|(key, it)| (Some(key), it)).collect(), '}')
            }
            Json::Number(number) => return out.push_str(&numeral(number)),
            _ => return out.push_str(&value.to_string()),
        };
        out.push(open);
        for (index, &(key, value)) in entries.iter().enumerate() {
            if index > 0 {
                out.push_str(self.item);
            }
            self.start_line(depth + 1, out);
            if let Some(key) = key {
                let _ = write!(out, "{}{}", Json::from(key.as_str()), self.key);
            }
            deeper(|| self.write(value, depth + 1, out));
        }
        if !entries.is_empty() {
            self.start_line(depth, out);
        }
        out.push(close);
    }

    fn start_line(&self, depth: usize, out: &mut String) {
        if let Some(width) = self.indent {
            let _ = write!(out, "\n{}", " ".repeat(width * depth));
        }
    }
}

/// An integer or a wide number as it was read, and any other as Python writes a float.
fn numeral(number: &Number) -> String {
    let Some(float) = number.as_float() else { return number.to_string() };
    // Rust's `Debug` takes an exponent at the same sizes as Python, which writes it with a sign
    // and at least two digits.
    let text = format!("{float:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        None => text,
    }
}
