//! The words of Lark source.

use crate::error::Result;
use crate::grammar::front::cursor::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    RuleName,
    TerminalName,
    /// `"text"`, with its quotes and any flag.
    String,
    /// `/pattern/`, with its slashes and any flags.
    Regex,
    Number,
    /// Such as `%import`.
    Directive,
    /// Punctuation, or any other character.
    Sign,
    /// The end of a statement: line ends that no `|` follows.
    LineEnd,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: Cursor<'a>,
}

pub(super) fn next<'a>(cursor: &mut Cursor<'a>) -> Result<Token<'a>> {
    if let Some(start) = skip_space(cursor)
        && cursor.peek() != Some('|')
    {
        return Ok(Token { kind: Kind::LineEnd, text: "", start });
    }
    let (start, rest) = (*cursor, cursor.rest());
    let run_from = |from: usize, goes_on: fn(char) -> bool| {
        rest.len() - rest[from..].trim_start_matches(goes_on).len()
    };
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (kind, len) = match rest.as_bytes() {
        [] => (Kind::End, 0),
        [b'"', ..] => {
            let end = closing(start, "string")?;
            (Kind::String, end + usize::from(rest[end..].starts_with('i')))
        }
        [b'/', ..] => (Kind::Regex, run_from(closing(start, "pattern")?, |c| "imslux".contains(c))),
        [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..] => {
            (Kind::Number, run_from(1, |c| c.is_ascii_digit()))
        }
        [b'%', ..] => (Kind::Directive, run_from(1, in_name)),
        [b'-', b'>', ..] | [b'.', b'.', ..] => (Kind::Sign, 2),
        _ => match run_from(0, in_name) {
            0 => (Kind::Sign, cursor.peek().map_or(0, char::len_utf8)),
            len => (kind_of_name(&rest[..len], start)?, len),
        },
    };
    Ok(Token { kind, text: cursor.take(len), start })
}

/// Skips blanks, comments and line ends, and gives the position of the first line end that counts.
fn skip_space<'a>(cursor: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    let mut line_end = None;
    loop {
        cursor.take_while(|c| c.is_whitespace() && c != '\n');
        let rest = cursor.rest();
        let continued = rest.strip_prefix('\\').map(|after| after.trim_start_matches([' ', '\r']));
        if rest.starts_with('#') || rest.starts_with("//") {
            cursor.take_while(|c| c != '\n');
        } else if let Some(after) = continued.and_then(|after| after.strip_prefix('\n')) {
            cursor.take(rest.len() - after.len());
        } else if rest.starts_with('\n') {
            line_end.get_or_insert(*cursor);
            cursor.bump();
        } else {
            return line_end;
        }
    }
}

/// The length of the string or pattern that opens at `start`, without its flags.
fn closing(start: Cursor<'_>, what: &str) -> Result<usize> {
    let bytes = start.rest().as_bytes();
    let (quote, mut at) = (bytes[0], 1);
    loop {
        match bytes[at..] {
            [b'\\', escaped, ..] if escaped == quote || escaped == b'\\' => at += 2,
            [byte, ..] if byte == quote => return Ok(at + 1),
            [byte, ..] if byte != b'\n' || quote == b'/' => at += 1,
            _ => {
                let hint = format!("add `{}`", char::from(quote));
                return Err(start.error(format!("this {what} is never closed"), hint));
            }
        }
    }
}

fn kind_of_name(name: &str, start: Cursor<'_>) -> Result<Kind> {
    let word = name.strip_prefix('_').unwrap_or(name);
    let is_all = |has_case: fn(char) -> bool| {
        word.starts_with(has_case) && word.chars().all(|c| has_case(c) || !c.is_alphabetic())
    };
    if is_all(char::is_lowercase) {
        Ok(Kind::RuleName)
    } else if is_all(char::is_uppercase) {
        Ok(Kind::TerminalName)
    } else {
        let hint = "a rule is named like `my_rule` or `_my_rule`, and a terminal like `MY_WORD`";
        Err(start.error(format!("`{name}` is not a name"), hint))
    }
}
