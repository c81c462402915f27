//! What a token means to the tracker, with its first string or number set apart.

use super::{Cursor, Mode, Tracker, hash, hash_word, is_word_byte};
use crate::vocab::TokenId;

/// Two tokens with equal shapes have the same effect on the guards. If their shapes differ only in `value`, they
/// write the same JSON but for one scalar. Inside a string, `ab",` and `xyz" ,` are such a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// The tracker's hash of the first string or word that the token adds to, as far as the token takes it.
    pub(crate) value: Option<u64>,
    /// A hash of the bytes around that scalar, without the whitespace that is surely outside strings.
    frame: u64,
    /// Where in that scalar the token ends. It is `AfterValue` if the token goes past its end.
    mode: Mode,
}

impl Shape {
    /// `cursor` must be on. This doesn't invalidate later cursors.
    pub(crate) fn of(tracker: &Tracker, mut cursor: Cursor, text: &[u8]) -> Self {
        let (mut before, mut rest) = (&text[..0], text);
        if matches!(cursor.mode, Mode::BeforeValue | Mode::AfterValue) {
            // A closing bracket may end the guarded container, so no scalar is looked for past one.
            let is_layout = |it: &&u8| it.is_ascii_whitespace() || b",:[{".contains(it);
            let layout = text.iter().take_while(is_layout).count();
            let has_quote = text.get(layout) == Some(&b'"');
            (before, rest) = text.split_at(layout + usize::from(has_quote));
            if has_quote {
                (cursor.mode, cursor.value) = (Mode::Text, 0);
            }
        }
        let mut value = None;
        if cursor.in_string() {
            while let [byte, after @ ..] = rest
                && !(cursor.in_text() && *byte == b'"')
            {
                cursor.read_in_string(*byte, |cursor| value = Some(cursor.value));
                rest = after;
            }
            if let [_quote, after @ ..] = rest {
                (cursor.mode, rest) = (Mode::AfterValue, after);
            }
        } else {
            let added;
            (added, rest) = rest.split_at(rest.iter().take_while(|&&it| is_word_byte(it)).count());
            value = (!added.is_empty()).then(|| match cursor.mode {
                Mode::Word(start) => {
                    hash_word(&[&tracker.words[start..cursor.lengths.words], added].concat())
                }
                _ => hash_word(added),
            });
            let is_open = value.is_some() && rest.is_empty();
            cursor.mode = if is_open { Mode::Word(0) } else { Mode::AfterValue };
        }
        let (outside, unknown) = rest.split_at(rest.iter().take_while(|&&it| it != b'"').count());
        let frame = (without_whitespace(before), without_whitespace(outside), unknown);
        Self { value, frame: hash((frame, value.is_some(), cursor.high)), mode: cursor.mode }
    }

    /// A shape that no other token has.
    pub(crate) fn only_of(token: TokenId) -> Self {
        Self { value: None, frame: token.into(), mode: Mode::Off }
    }

    /// Stands for all shapes that differ from this one only in their value.
    pub(crate) fn with_any_value(self) -> Self {
        Self { value: None, ..self }
    }

    /// Whether the next byte could still add to the value, and that is a number or word.
    pub(crate) fn ends_in_word(&self) -> bool {
        matches!(self.mode, Mode::Word(_))
    }

    /// From the hash of a string's prefix, the hash with one more byte.
    pub(crate) fn extended(prefix: u64, byte: u8) -> u64 {
        hash((prefix, byte))
    }
}

fn without_whitespace(bytes: &[u8]) -> u64 {
    let visible = bytes.iter().filter(|byte| !byte.is_ascii_whitespace());
    visible.fold(0, |so_far, &byte| Shape::extended(so_far, byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_differ_as_the_json_does() {
        // The text, two tokens, and whether their frames and their values are the same.
        for (text, tokens, expected) in [
            (r#"["a"#, [r#"b","#, "xyz\" ,\n"], (true, false)),
            (r#"["a"#, ["b", r"\u0062"], (true, true)),
            (r#"["a"#, ["b", r"b\"], (false, true)),
            (r#"["a"#, [r#"b"," "#, r#"b",""#], (false, true)),
            (r#"["a"#, [r#"b""#, r#"b\""#], (false, false)),
            ("[1,", [r#" "a"#, r#""b"#], (true, false)),
            ("[1,", [r#""1"#, "1"], (false, false)),
            ("[1", ["0,", "e1 ,"], (true, true)),
            ("[1", ["0", "0 "], (false, true)),
            ("[[1", ["],2", "],3"], (false, true)),
        ] {
            let (mut tracker, mut cursor) = (Tracker::default(), Cursor::default());
            text.bytes().for_each(|byte| tracker.push(&mut cursor, byte).unwrap());
            let [a, b] = tokens.map(|it| Shape::of(&tracker, cursor, it.as_bytes()));
            let same = (a.with_any_value() == b.with_any_value(), a.value == b.value);
            assert_eq!(same, expected, "{text} {tokens:?}");
        }
    }
}
