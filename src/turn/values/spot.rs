//! What the model's logits say of a value, as opposed to the layout around it.
//!
//! Many tokens differ only in layout: `"`, `",` and `"}` all end a string. A token's *content* is the part
//! of its text that belongs to the value, and tokens with the same content count as one choice.

use super::outline::{Outline, State, is_in_word};
use crate::error::Result;
use crate::mask::TokenMask;
use crate::sampling::LogProbabilities;
use crate::vocab::{TokenId, Vocabulary};

/// How many of the likeliest tokens are searched for those with the same content.
pub(super) const LIKELIEST: usize = 24;

/// Where in a value the next token comes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spot {
    /// Before its first character, or in no value.
    Start,
    String,
    Number,
    /// In `true`, `false` or `null`.
    Literal,
}

/// The word that a text ends in.
pub(super) fn last_word(raw: &str) -> &str {
    &raw[raw.trim_end_matches(is_in_word).len()..]
}

fn begins_number(byte: &u8) -> bool {
    byte.is_ascii_digit() || *byte == b'-'
}

impl Spot {
    /// `raw` is the output as the model wrote it.
    pub(super) fn of(outline: &Outline, raw: &str) -> Self {
        match outline.state() {
            State::InString { .. } => Self::String,
            State::BeforeValue | State::InWord => match last_word(raw).as_bytes().first() {
                Some(first) if begins_number(first) => Self::Number,
                Some(_) => Self::Literal,
                None => Self::Start,
            },
            _ => Self::Start,
        }
    }

    pub(super) fn content(self, text: &[u8]) -> &[u8] {
        let to_quote = |from: usize, text: &[u8]| {
            text.iter().skip(from).position(|&it| it == b'"').map_or(text.len(), |at| from + at + 1)
        };
        let word = |text: &[u8]| text.iter().take_while(|&&it| is_in_word(it.into())).count();
        match (self, text.trim_ascii_start()) {
            (Self::String, _) => &text[..to_quote(0, text)],
            (Self::Number, _) if text.first().is_some_and(|it| it.is_ascii_alphabetic()) => {
                // Of the words, such as units, only an exponent's letter can go on with a number.
                if text.eq_ignore_ascii_case(b"e") { text } else { &[] }
            }
            (Self::Number | Self::Literal, _) => &text[..word(text)],
            (Self::Start, text @ [b'"', ..]) => &text[..to_quote(1, text)],
            (Self::Start, text) => text,
        }
    }

    /// Whether a refusal of this token changes the value that the model is writing. It doesn't if the mask
    /// allows the same content. Nor does it at the start, if the model wants another type of value.
    pub(super) fn is_bent(
        self,
        wanted: TokenId,
        mask: &TokenMask,
        vocabulary: &Vocabulary,
    ) -> bool {
        let content = |token| self.content(vocabulary.text_bytes(token));
        let class = |content: &[u8]| match content.first()? {
            first if begins_number(first) => Some(b'0'),
            first if first.is_ascii_alphabetic() => Some(b'a'),
            first => (*first == b'"').then_some(b'"'),
        };
        let wanted = content(wanted);
        let has_type =
            || class(wanted).is_some() && mask.iter().any(|it| class(content(it)) == class(wanted));
        (self != Self::Start || has_type()) && mask.iter().all(|token| content(token) != wanted)
    }
}

/// The model's own probabilities for the next content, before any mask.
pub(super) struct Opinion<'a> {
    spot: Spot,
    vocabulary: &'a Vocabulary,
    all: LogProbabilities<'a>,
    likeliest: Vec<(TokenId, f32)>,
}

impl<'a> Opinion<'a> {
    pub(super) fn new(spot: Spot, logits: &'a [f32], vocabulary: &'a Vocabulary) -> Result<Self> {
        let all = LogProbabilities::new(logits, None)?;
        Ok(Self { spot, vocabulary, likeliest: all.likeliest(LIKELIEST.min(logits.len())), all })
    }

    pub(super) fn content(&self, token: TokenId) -> &'a [u8] {
        self.spot.content(self.vocabulary.text_bytes(token))
    }

    pub(super) fn wanted(&self) -> TokenId {
        self.likeliest[0].0
    }

    /// The logarithm of the probability of a token's content.
    pub(super) fn of(&self, token: TokenId) -> f32 {
        let content = self.content(token);
        let same = self.likeliest.iter().filter(|&&(other, _)| self.content(other) == content);
        same.map(|(_, it)| it.exp()).sum::<f32>().min(1.0).ln().max(self.all.of(token))
    }

    /// The probability that the model agrees with a token. Whether whitespace comes first is no disagreement.
    pub(super) fn agreement(&self, token: TokenId) -> f32 {
        let is_blank = |token| self.spot == Spot::Start && self.content(token).is_empty();
        let has_space =
            self.vocabulary.text_bytes(token).first().is_some_and(u8::is_ascii_whitespace);
        let whole = match self.likeliest.iter().find(|(token, _)| is_blank(*token)) {
            _ if is_blank(token) => self.of(self.wanted()).exp(),
            Some(&(blank, _)) if !has_space => 1.0 - self.of(blank).exp(),
            _ => 1.0,
        };
        (self.of(token).exp() / whole.max(f32::EPSILON)).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_leaves_out_the_layout() {
        for (spot, token, content) in [
            (Spot::Start, " \"", "\""),
            (Spot::Start, " \"\",", "\"\""),
            (Spot::Start, "\n  ", ""),
            (Spot::String, " it.\"},", " it.\""),
            (Spot::Number, "50,", "50"),
            (Spot::Number, "kg", ""),
            (Spot::Number, "E", "E"),
            (Spot::Literal, "ll}", "ll"),
        ] {
            assert_eq!(spot.content(token.as_bytes()), content.as_bytes(), "{spot:?} {token:?}");
        }
    }
}
