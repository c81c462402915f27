//! Compares texts by whole *units*, so that a difference never falls inside a marker.
//!
//! A unit is a special token, a marker in brackets such as `</call>`, one of a format's
//! placeholders, a word, a number, or else one character. By characters, `<think>` and `<tool_call>`
//! would have `<t` in common; by units they have nothing.

use crate::vocab::Vocabulary;

const BRACKETS: [(char, char); 7] =
    [('<', '>'), ('[', ']'), ('⟦', '⟧'), ('«', '»'), ('‹', '›'), ('《', '》'), ('【', '】')];

const PLACEHOLDERS: [&str; 3] = ["{name}", "{id}", "{index}"];

/// No marker is longer, in bytes.
const MAX_MARKER: usize = 80;

#[derive(Clone, Copy)]
pub(super) struct Units<'a>(pub(super) &'a Vocabulary);

impl Units<'_> {
    pub(super) fn of(self, mut text: &str) -> Vec<&str> {
        let mut units = Vec::new();
        while let Some(first) = text.chars().next() {
            let run = |test: fn(char) -> bool| {
                test(first).then(|| text.find(|symbol| !test(symbol)).unwrap_or(text.len()))
            };
            let placeholder = || PLACEHOLDERS.iter().find(|one| text.starts_with(**one));
            let length = self
                .marker_at(text)
                .or_else(|| placeholder().map(|one| one.len()))
                .or_else(|| run(char::is_alphabetic))
                .or_else(|| run(|symbol| symbol.is_ascii_digit()));
            let unit;
            (unit, text) = text.split_at(length.unwrap_or(first.len_utf8()));
            units.push(unit);
        }
        units
    }

    /// The length of the marker that `text` starts with, if it starts with one.
    fn marker_at(self, text: &str) -> Option<usize> {
        self.0.special_at(text).map(|(_, length)| length).or_else(|| {
            let &(open, close) = BRACKETS.iter().find(|(open, _)| text.starts_with(*open))?;
            let inside = text.trim_start_matches(open);
            let depth = (text.len() - inside.len()) / open.len_utf8();
            let (end, _) = inside.char_indices().take(MAX_MARKER).find(|&(_, one)| one == close)?;
            let is_foreign = |one: char| {
                one.is_whitespace()
                    || one == open
                    || one == '{'
                    || open == '[' && "<\"'".contains(one)
            };
            let closing = close.to_string().repeat(depth);
            (end > 0 && !inside[..end].contains(is_foreign) && inside[end..].starts_with(&closing))
                .then(|| text.len() - inside.len() + end + closing.len())
        })
    }

    pub(super) fn is_marker(self, unit: &str) -> bool {
        self.marker_at(unit) == Some(unit.len())
    }

    pub(super) fn common_start<'t>(self, text: &'t str, other: &str) -> &'t str {
        &text[..common_length(self.of(text).into_iter(), self.of(other).into_iter())]
    }

    pub(super) fn common_end<'t>(self, text: &'t str, other: &str) -> &'t str {
        let length =
            common_length(self.of(text).into_iter().rev(), self.of(other).into_iter().rev());
        &text[text.len() - length..]
    }

    /// The start of `text` up to the first unit that passes a test, if one does.
    pub(super) fn before(self, text: &str, test: impl Fn(&str) -> bool) -> Option<&str> {
        let units = self.of(text);
        let index = units.iter().position(|unit| test(unit))?;
        Some(&text[..units[..index].concat().len()])
    }

    /// Each end of `text` that starts with a marker, shortest first.
    pub(super) fn ends_from_markers(self, text: &str) -> Vec<&str> {
        let (mut ends, mut at) = (Vec::new(), text.len());
        for unit in self.of(text).into_iter().rev() {
            at -= unit.len();
            if self.is_marker(unit) {
                ends.push(&text[at..]);
            }
        }
        ends
    }
}

fn common_length<'t>(
    one: impl Iterator<Item = &'t str>,
    other: impl Iterator<Item = &'t str>,
) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).map(|(unit, _)| unit.len()).sum()
}
