//! JSON as Python's `json.dumps` writes it, which is how models saw it in training.

use std::fmt::Write as _;
use std::io::{self, Write};

use minijinja::value::Kwargs;
use minijinja::{Error, State, Value as Jinja};
use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use super::values::{MAX_DEPTH, json_of, value_of};
use super::{escape_of, invalid};
use crate::json::{Json, Number};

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
    let text = write(&json, Layout { item, key, indent, depth: 0, is_empty: false });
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
    write(value, Layout { item: ", ", key: ": ", indent: None, depth: 0, is_empty: false })
}

fn write(value: &Json, layout: Layout<'_>) -> String {
    let mut bytes = Vec::new();
    let written = value.serialize(&mut Serializer::with_formatter(&mut bytes, layout));
    written.expect("a value's keys are strings, and a vector takes every write");
    String::from_utf8_lossy(&bytes).into_owned()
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

struct Layout<'a> {
    item: &'a str,
    key: &'a str,
    indent: Option<usize>,
    depth: usize,
    /// Whether the container that was opened last is still open, and has no item.
    is_empty: bool,
}

impl Layout<'_> {
    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.is_empty = true;
        out.write_all(bracket)
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) {
            self.start_line(out)?;
        }
        out.write_all(bracket)
    }

    fn start_item(&mut self, out: &mut (impl Write + ?Sized), first: bool) -> io::Result<()> {
        self.is_empty = false;
        if !first {
            out.write_all(self.item.as_bytes())?;
        }
        self.start_line(out)
    }

    fn start_line(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        match self.indent {
            Some(width) => write!(out, "\n{}", " ".repeat(width * self.depth)),
            None => Ok(()),
        }
    }
}

impl Formatter for Layout<'_> {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.start_item(out, first)
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.start_item(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(self.key.as_bytes())
    }

    /// Gets the text of a float. Only a wide one is written as it was read.
    fn write_raw_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        match (Number::parse(text), text.parse()) {
            (Some(number), Ok(float)) if number.wide().is_none() => self.write_f64(out, float),
            _ => out.write_all(text.as_bytes()),
        }
    }

    /// Rust's `Debug` takes an exponent at the same sizes as Python, which writes it with a sign
    /// and at least two digits.
    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        let text = format!("{number:?}");
        match text.split_once('e') {
            Some((digits, exponent)) => {
                write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
            }
            None => out.write_all(text.as_bytes()),
        }
    }
}
