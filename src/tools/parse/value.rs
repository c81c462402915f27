//! Turns a list, an object or a quoted string in any notation into compact JSON, as it arrives.

use super::input::{Cursor, Input, Stall, Step, push_escaped};
use crate::json::WORDS;
use crate::tools::layout::{KEY_PART_ENDS, Notation};

/// It leaves the syntax to be checked by whoever parses the JSON.
#[derive(Clone, Debug, Default)]
pub(super) struct ValueReader {
    /// The opening brackets that have yet to be closed.
    open: Vec<char>,
    expects_key: bool,
    string: Option<Quote>,
}

#[derive(Clone, Copy, Debug)]
enum Quote {
    /// A string with escapes, which this character ends.
    Symbol(char),
    /// A string between the notation's markers.
    Marker,
}

impl ValueReader {
    /// Reads to the end of the value. After a stall, another call goes on where this one stopped.
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        notation: &Notation,
        json: &mut String,
    ) -> Step<()> {
        loop {
            match (self.string, notation) {
                (Some(Quote::Symbol(quote)), _) => {
                    read_escaped(input, quote, json)?;
                    self.end_string(json);
                }
                (Some(Quote::Marker), Notation::Delimited(quote)) => {
                    input.copy_raw(&[quote], json)?;
                    input.expect(quote)?;
                    self.end_string(json);
                }
                _ => self.read_token(input, notation, json)?,
            }
            if self.open.is_empty() && self.string.is_none() {
                return Ok(());
            }
        }
    }

    fn end_string(&mut self, json: &mut String) {
        self.string = None;
        json.push('"');
    }

    fn read_token(
        &mut self,
        input: &mut Input,
        notation: &Notation,
        json: &mut String,
    ) -> Step<()> {
        let next = input.peek()?;
        if let Notation::Delimited(quote) = notation {
            if input.take(quote)? {
                self.string = Some(Quote::Marker);
                json.push('"');
                return Ok(());
            } else if self.expects_key && !"\"}:".contains(next) && !next.is_whitespace() {
                let key = bare_key(input.cursor(), quote)?;
                json.push_str(&serde_json::Value::from(key).to_string());
                input.at += key.len();
                return Ok(());
            }
        }
        match next {
            '"' | '\'' if next == '"' || *notation == Notation::Python => {
                self.string = Some(Quote::Symbol(next));
                json.push('"');
            }
            '[' | '{' | ']' | '}' | ',' | ':' => {
                match next {
                    '[' | '{' => self.open.push(next),
                    ']' | '}' => _ = self.open.pop(),
                    _ => {}
                }
                self.expects_key = "{,".contains(next) && self.open.last() == Some(&'{');
                json.push(next);
            }
            ' ' | '\t' | '\r' | '\n' if !self.open.is_empty() => {}
            _ => {
                let in_word =
                    |symbol: char| symbol.is_ascii_alphanumeric() || "+-.".contains(symbol);
                let word = input.cursor().run(in_word)?;
                if word.is_empty() {
                    return Err(Stall::Malformed);
                }
                let known = WORDS.into_iter().find(|&(_, python)| python == word);
                json.push_str(known.map_or(word, |(json, _)| json));
                input.at += word.len();
                return Ok(());
            }
        }
        input.at += 1;
        Ok(())
    }
}

/// A key with no quotes. It ends at a colon, unless a word and another colon follow, as in
/// `dc:title:`. No value is followed by a colon.
fn bare_key<'a>(cursor: Cursor<'a>, quote: &str) -> Step<&'a str> {
    let in_part = |symbol: char| !KEY_PART_ENDS.contains(symbol) && !quote.starts_with(symbol);
    let mut length = cursor.run(|symbol| symbol != ':')?.len();
    loop {
        let end = length + 1 + cursor.skip(length + 1).run(in_part)?.len();
        if !cursor.rest[end..].starts_with(':') {
            return Ok(&cursor.rest[..length]);
        }
        length = end;
    }
}

/// Reads the rest of a string with JSON's or Python's escapes, and its closing quote.
fn read_escaped(input: &mut Input, quote: char, json: &mut String) -> Step<()> {
    loop {
        let next = input.peek()?;
        if next == '\\' {
            input.at += read_escape(input, json)?;
            continue;
        }
        input.at += next.len_utf8();
        match next {
            _ if next == quote => return Ok(()),
            '"' => json.push_str("\\\""),
            _ => json.push(next),
        }
    }
}

/// Adds the escape that comes next to `json`, and gives its length.
fn read_escape(input: &Input, json: &mut String) -> Step<usize> {
    let start = input.cursor().ascii(2)?;
    let length = match start {
        r"\x" => 4,
        r"\U" => 10,
        _ => {
            json.push_str(if start == r"\'" { "'" } else { start });
            return Ok(2);
        }
    };
    let code = u32::from_str_radix(&input.cursor().ascii(length)?[2..], 16).ok();
    let symbol = code.and_then(char::from_u32).ok_or(Stall::Malformed)?;
    push_escaped(json, symbol.encode_utf8(&mut [0; 4]));
    Ok(length)
}
