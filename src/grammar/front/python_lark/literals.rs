//! Strings and patterns, as Lark hands them to Python's `re`.

use super::tokens::{Kind, Token};
use crate::error::Result;

/// A string, or the text of a pattern.
#[derive(Clone, Default)]
pub(super) struct Pattern {
    pub(super) text: String,
    pub(super) is_string: bool,
    /// Letters such as `i`, each once.
    pub(super) flags: String,
    /// How much longer the text is in Python, where the standard terminals are written otherwise.
    pub(super) padding: isize,
}

impl Pattern {
    pub(super) fn regex(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// The text for `re`, with the flags in it.
    pub(super) fn to_regex(&self) -> String {
        let mut regex = String::with_capacity(self.text.len());
        for c in self.text.chars() {
            if self.is_string && "()[]{}?*+-|^$\\.&~# \t\n\r\x0B\x0C".contains(c) {
                regex.push('\\');
            }
            regex.push(c);
        }
        self.flags.chars().fold(regex, |regex, flag| format!("(?{flag}:{regex})"))
    }
}

pub(super) fn literal(token: Token<'_>) -> Result<Pattern> {
    let is_string = token.kind == Kind::String;
    let (inside, flags) = token.text[1..].rsplit_once(['"', '/']).unwrap_or_default();
    if inside.contains('\n') && !flags.contains('x') {
        let hint = "close it on this line, or give it the flag `x`";
        return Err(token.start.error("this pattern goes past the end of its line", hint));
    }
    let text = unescape(inside, token)?;
    if text.is_empty() {
        return Err(token.start.error("a string can't be empty", "leave it out"));
    }
    Ok(Pattern {
        text: if is_string { text.replace(r"\\", r"\") } else { text },
        is_string,
        flags: "imslux".chars().filter(|&flag| flags.contains(flag)).collect(),
        padding: 0,
    })
}

/// `"a".."z"`
pub(super) fn range(low: Token<'_>, high: Token<'_>) -> Result<Pattern> {
    let end = |token: Token<'_>| {
        let is_one_character = token.kind == Kind::String
            && token.text.ends_with('"')
            && literal(token)?.text.chars().count() == 1;
        let hint = "write a range as \"a\"..\"z\"";
        match is_one_character {
            true => Ok(token.text[1..token.text.len() - 1].to_owned()),
            false => Err(token.start.error("each end of a range must be one character", hint)),
        }
    };
    Ok(Pattern::regex(format!("[{}-{}]", end(low)?, end(high)?)))
}

/// Lark resolves `\"`, `\n`, `\f`, `\t`, `\r` and the escapes with hex digits before `re` sees a
/// pattern, so that `/\x2e/` matches any character. Every other backslash stays.
fn unescape(mut rest: &str, token: Token<'_>) -> Result<String> {
    let mut text = String::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        text += before;
        let mut chars = after.chars();
        let letter = chars.next().unwrap_or('\\');
        rest = chars.as_str();
        match letter {
            // Lark takes the second backslash as part of `\"`.
            '\\' if rest.starts_with('"') => text.push('\\'),
            '"' => text.push('"'),
            'n' => text.push('\n'),
            'f' => text.push('\x0C'),
            't' => text.push('\t'),
            'r' => text.push('\r'),
            'x' | 'u' | 'U' => {
                let len = if letter == 'x' {
                    2
                } else if letter == 'u' {
                    4
                } else {
                    8
                };
                let bad = || {
                    let message = format!("`\\{letter}` needs the {len} hex digits of a character");
                    token.start.error(message, "write `\\\\` for a backslash")
                };
                let (digits, after) = rest.split_at_checked(len).ok_or_else(bad)?;
                let code = digits.chars().try_fold(0, |code, c| Some(code << 4 | c.to_digit(16)?));
                match char::from_u32(code.ok_or_else(bad)?) {
                    Some(c) => text.push(c),
                    // A surrogate may be the end of a range.
                    None if token.kind == Kind::Regex => text += &format!("\\{letter}{digits}"),
                    None => return Err(bad()),
                }
                rest = after;
            }
            other => text.extend(['\\', other]),
        }
    }
    Ok(text + rest)
}
