//! A JSON text, cut after the token in which it leaves its grammar, and closed.

use crate::grammar::front::schema::{Open, Tail};
use crate::json::{Json, push_key};

pub(super) struct Cut {
    /// `None` if the text up to there is not JSON.
    pub(super) value: Option<Json>,
    pub(super) open: Open,
    /// The pointer of the innermost open container.
    pub(super) container: String,
    /// The last token, if it is a whole key, with the keys before it in its object.
    pub(super) key: Option<(String, Vec<String>)>,
    /// The last token, if it is a number, with its pointer.
    pub(super) number: Option<(String, String)>,
}

/// An open container.
#[derive(Default)]
struct Frame {
    is_object: bool,
    commas: usize,
    keys: Vec<String>,
}

/// What the last token was.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Opening,
    Comma,
    Key,
    Colon,
    Value,
    /// A string without its closing quote, as a key or as a value.
    OpenKey,
    OpenString,
}

impl Cut {
    /// The text before `offset` must be the start of some JSON. A comma is cut together with what it announces.
    pub(super) fn new(text: &str, offset: usize) -> Self {
        let (mut frames, mut last, mut token) = (Vec::<Frame>::new(), Last::Colon, 0..0);
        let mut before_comma = 0;
        while token.end <= offset || last == Last::Comma && token.start == offset {
            let start = text.len() - text[token.end..].trim_ascii_start().len();
            let Some(first) =
                text[start..].chars().next().filter(|_| start <= offset || token.start == offset)
            else {
                break;
            };
            let (len, is_closed) = token_len(&text[start..]);
            let is_key = matches!(last, Last::Opening | Last::Comma)
                && frames.last().is_some_and(|it| it.is_object);
            before_comma = if last == Last::Comma { token.start } else { start };
            token = start..start + len;
            last = match (first, frames.last_mut()) {
                ('{' | '[', _) => {
                    frames.push(Frame { is_object: first == '{', ..Frame::default() });
                    Last::Opening
                }
                ('}' | ']', _) => frames.pop().map_or(Last::Value, |_| Last::Value),
                (',', Some(frame)) => {
                    frame.commas += 1;
                    Last::Comma
                }
                (':', _) => Last::Colon,
                ('"', Some(frame)) if is_key && is_closed => {
                    let key = text[token.clone()].parse::<Json>().ok();
                    frame.keys.push(key.as_ref().and_then(Json::as_str).unwrap_or_default().into());
                    Last::Key
                }
                _ if is_closed => Last::Value,
                _ if is_key => Last::OpenKey,
                _ => Last::OpenString,
            };
        }
        let in_object = frames.last().is_some_and(|it| it.is_object);
        let (end, filler, tail) = match last {
            Last::Opening | Last::Value => (token.end, "", Tail::Whole),
            Last::Comma if in_object => (token.start, "", Tail::Whole),
            Last::OpenKey => (before_comma, "", Tail::Whole),
            Last::Key => (token.end, ":null", Tail::Absent),
            Last::Comma | Last::Colon => (token.end, "null", Tail::Absent),
            Last::OpenString => (token.end, "\"", Tail::Unfinished),
        };
        let closers = frames.iter().rev().map(|it| if it.is_object { "}" } else { "]" });
        let closed = String::from_iter([&text[..end], filler].into_iter().chain(closers));
        let is_number = last == Last::Value
            && text[token.clone()].starts_with(|it: char| it == '-' || it.is_ascii_digit());
        let keys = frames.last().filter(|_| last == Last::Key).and_then(|it| it.keys.split_last());
        Self {
            value: Json::parse_output(&closed).ok(),
            open: Open { depth: frames.len(), tail },
            container: pointer(&frames[..frames.len().saturating_sub(1)]),
            key: keys.map(|(key, earlier)| (key.clone(), earlier.to_vec())),
            number: is_number.then(|| (text[token].to_owned(), pointer(&frames))),
        }
    }
}

/// The pointer of the latest entry of the innermost of these containers.
fn pointer(frames: &[Frame]) -> String {
    frames.iter().fold(String::new(), |mut pointer, frame| {
        push_key(
            &mut pointer,
            &frame.keys.last().cloned().unwrap_or_else(|| frame.commas.to_string()),
        );
        pointer
    })
}

/// The bytes of the token that a text starts with, and whether it is closed. Only a string may not be.
fn token_len(text: &str) -> (usize, bool) {
    let Some(inside) = text.strip_prefix('"') else {
        let word = text.len()
            - text
                .trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "+-.".contains(it))
                .len();
        return (word.max(text.chars().next().map_or(0, char::len_utf8)), true);
    };
    let mut is_escaped = false;
    let end = inside.find(|symbol| {
        let ends = symbol == '"' && !is_escaped;
        is_escaped = symbol == '\\' && !is_escaped;
        ends
    });
    end.map_or((text.len(), false), |end| (end + 2, true))
}
