//! Free text, and the markers that end it.
//!
//! A marker is written as one string, such as `"</think>\n\n"`. The parts of it that name special
//! tokens of the vocabulary are those tokens, and the rest is text.

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules, TokenName, TokenTerm};
use crate::vocab::{TokenId, Vocabulary};

/// Adds markers and free text to some rules.
pub(crate) struct Markers<'a> {
    pub(crate) rules: &'a mut Rules,
    pub(crate) vocabulary: &'a Vocabulary,
}

enum Piece<'a> {
    Text(&'a str),
    Token(TokenId, &'a str),
}

impl Markers<'_> {
    /// Matches exactly `marker`.
    pub(crate) fn exact(&mut self, mut marker: &str) -> Result<ExprId> {
        let mut parts = Vec::new();
        while !marker.is_empty() {
            let (Piece::Text(text) | Piece::Token(_, text)) = self.first_piece(marker);
            parts.push(match self.first_piece(marker) {
                Piece::Text(text) => self.rules.literal(text),
                Piece::Token(token, name) => self.token(token, name)?,
            });
            marker = &marker[text.len()..];
        }
        Ok(self.rules.seq(parts))
    }

    /// Matches free text that lacks the marker's trigger.
    pub(crate) fn free_text_without(&mut self, marker: &str) -> Result<ExprId> {
        let free = self.lacking_trigger(marker)?;
        Ok(self.rules.text(free))
    }

    /// The texts that lack the marker's trigger.
    pub(crate) fn lacking_trigger(&mut self, marker: &str) -> Result<Rx> {
        Ok(self.lacking(self.trigger(marker)?.0))
    }

    /// Matches free text up to the first trigger, and then the rest of the marker.
    ///
    /// A trigger that is a special token also fires when the model spells its name, since the
    /// output reads the same.
    pub(crate) fn free_text_then(&mut self, marker: &str) -> Result<ExprId> {
        let (trigger, rest) = self.trigger(marker)?;
        // Text that ends in the trigger, and has no earlier one, overlapping or not.
        let regexes = &mut self.rules.regexes;
        let (anything, literal) = (regexes.anything(), regexes.literal(trigger));
        let ends_in_it = regexes.concat(anything, literal);
        let something = regexes.minus(anything, Rx::EMPTY);
        let goes_on = regexes.concat(ends_in_it, something);
        let spelled = regexes.minus(ends_in_it, goes_on);
        let mut ways = vec![self.rules.text(spelled)];
        let lead = match self.first_piece(trigger) {
            Piece::Text(text) => text,
            Piece::Token(..) => "",
        };
        if let Piece::Token(token, name) = self.first_piece(&trigger[lead.len()..]) {
            let free = self.lacking(trigger);
            let regexes = &mut self.rules.regexes;
            let literal = regexes.literal(lead);
            let ends_in_lead = regexes.concat(anything, literal);
            let free = regexes.and(&[free, ends_in_lead]);
            let parts = [self.rules.text(free), self.token(token, name)?];
            ways.push(self.rules.seq(parts));
        }
        let parts = [self.rules.alt(ways), self.exact(rest)?];
        Ok(self.rules.seq(parts))
    }

    /// The first special token's name or the first character, by which a marker can be told from
    /// text that starts in the same place.
    pub(crate) fn lead<'m>(&self, marker: &'m str) -> &'m str {
        match self.first_piece(marker) {
            Piece::Token(_, name) => name,
            Piece::Text(text) => &text[..text.chars().next().map_or(0, char::len_utf8)],
        }
    }

    /// The texts after which `marker` occurs for the first time, also counting overlaps.
    pub(crate) fn ending_at(&mut self, marker: &str) -> Rx {
        self.ending_at_any(&[marker])
    }

    /// The texts that any of `markers` can follow with none of them starting inside the text.
    pub(crate) fn ending_at_any(&mut self, markers: &[impl AsRef<str>]) -> Rx {
        let markers = || markers.iter().map(AsRef::as_ref);
        let lacking: Vec<_> = markers().map(|marker| self.lacking(marker)).collect();
        let regexes = &mut self.rules.regexes;
        let mut texts = regexes.and(&lacking);
        for marker in markers() {
            for (at, _) in marker.char_indices().skip(1) {
                let (start, rest) = marker.split_at(at);
                if markers().any(|next| next.starts_with(rest) || rest.starts_with(next)) {
                    let (anything, start) = (regexes.anything(), regexes.literal(start));
                    let overlapping = regexes.concat(anything, start);
                    texts = regexes.minus(texts, overlapping);
                }
            }
        }
        texts
    }

    /// Those of `texts` that don't start with `start`.
    pub(crate) fn not_starting_with(&mut self, texts: Rx, start: &str) -> Rx {
        let regexes = &mut self.rules.regexes;
        let (literal, anything) = (regexes.literal(start), regexes.anything());
        let starting = regexes.concat(literal, anything);
        regexes.minus(texts, starting)
    }

    fn lacking(&mut self, text: &str) -> Rx {
        let regexes = &mut self.rules.regexes;
        let (anything, literal) = (regexes.anything(), regexes.literal(text));
        let holding = regexes.seq(&[anything, literal, anything]);
        regexes.minus(anything, holding)
    }

    /// Splits a marker into the part that ends free text, and the part that is then forced. The
    /// first is its first token or run of text; whitespace before it is left to the free text.
    /// Punctuation alone is too common to end free text, so it takes the token after it along.
    fn trigger<'m>(&self, marker: &'m str) -> Result<(&'m str, &'m str)> {
        let marker = if marker.trim().is_empty() { marker } else { marker.trim_start() };
        let len = match self.first_piece(marker) {
            Piece::Text("") => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    "a marker that ends free text is empty",
                ));
            }
            Piece::Text(text)
                if text.len() < marker.len() && !text.contains(char::is_alphanumeric) =>
            {
                let (Piece::Text(name) | Piece::Token(_, name)) =
                    self.first_piece(&marker[text.len()..]);
                text.len() + name.len()
            }
            Piece::Text(text) if !text.trim().is_empty() => text.trim_end().len(),
            Piece::Text(text) | Piece::Token(_, text) => text.len(),
        };
        Ok(marker.split_at(len))
    }

    fn first_piece<'m>(&self, marker: &'m str) -> Piece<'m> {
        let special = |(at, _)| Some((at, self.vocabulary.special_at(&marker[at..])?));
        match marker.char_indices().find_map(special) {
            Some((0, (token, len))) => Piece::Token(token, &marker[..len]),
            Some((at, _)) => Piece::Text(&marker[..at]),
            None => Piece::Text(marker),
        }
    }

    fn token(&mut self, token: TokenId, name: &str) -> Result<ExprId> {
        if self.vocabulary.end_tokens().contains(&token) {
            let message =
                format!("the marker {name:?} is an end token, after which nothing can come");
            return Err(Error::new(ErrorKind::InvalidArgument, message).with_hint("leave it out"));
        }
        let name = TokenName::Text(name.into());
        Ok(self.rules.add(Expr::Token(TokenTerm { name, negated: false, place: None })))
    }
}
