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
            let (Piece::Text(text) | Piece::Token(_, text)) = first_piece(self.vocabulary, marker);
            parts.push(match first_piece(self.vocabulary, marker) {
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
        Ok(self.lacking(split_at_trigger(self.vocabulary, marker)?.0))
    }

    /// Matches free text up to the first trigger, and then the rest of the marker.
    ///
    /// A trigger that is a special token also fires when the model spells its name, since whoever
    /// reads the output as text can't tell the two apart.
    pub(crate) fn free_text_then(&mut self, marker: &str) -> Result<ExprId> {
        let (trigger, rest) = split_at_trigger(self.vocabulary, marker)?;
        // Text that ends in the trigger, and has no earlier one, overlapping or not.
        let regexes = &mut self.rules.regexes;
        let (anything, literal) = (regexes.anything(), regexes.literal(trigger));
        let ends_in_it = regexes.concat(anything, literal);
        let something = regexes.minus(anything, Rx::EMPTY);
        let goes_on = regexes.concat(ends_in_it, something);
        let spelled = regexes.minus(ends_in_it, goes_on);
        let free = self.lacking(trigger);
        let ways = [self.rules.text(spelled), self.up_to_token(free, trigger)?];
        let parts = [self.rules.alt(ways), self.exact(rest)?];
        Ok(self.rules.seq(parts))
    }

    /// Like [`Self::free_text_then`], but the free text may quote the name of a special token.
    pub(crate) fn quoting_text_then(&mut self, marker: &str) -> Result<ExprId> {
        if !is_triggered_by_token(self.vocabulary, marker) {
            return self.free_text_then(marker);
        }
        let (trigger, rest) = split_at_trigger(self.vocabulary, marker)?;
        let anything = self.rules.regexes.anything();
        let parts = [self.up_to_token(anything, trigger)?, self.exact(rest)?];
        Ok(self.rules.seq(parts))
    }

    /// Matches one of the `free` texts that ends in any text of the trigger, and then the trigger's
    /// special token. If it has none, this matches nothing.
    fn up_to_token(&mut self, free: Rx, trigger: &str) -> Result<ExprId> {
        let Some((lead, token)) = token_of(self.vocabulary, trigger) else {
            return Ok(Rules::NOTHING);
        };
        let regexes = &mut self.rules.regexes;
        let (anything, literal) = (regexes.anything(), regexes.literal(lead));
        let ends_in_lead = regexes.concat(anything, literal);
        let free = regexes.and(&[free, ends_in_lead]);
        let parts = [self.rules.text(free), self.token(token, &trigger[lead.len()..])?];
        Ok(self.rules.seq(parts))
    }

    /// The first special token's name or the first character, by which a marker can be told from
    /// text that starts in the same place.
    pub(crate) fn lead<'m>(&self, marker: &'m str) -> &'m str {
        match first_piece(self.vocabulary, marker) {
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

/// Whether it takes a special token to end the free text before `marker`.
pub(crate) fn is_triggered_by_token(vocabulary: &Vocabulary, marker: &str) -> bool {
    split_at_trigger(vocabulary, marker)
        .is_ok_and(|(trigger, _)| token_of(vocabulary, trigger).is_some())
}

/// The special token that a trigger ends in, with the text before it.
fn token_of<'m>(vocabulary: &Vocabulary, trigger: &'m str) -> Option<(&'m str, TokenId)> {
    let (at, token, _) = vocabulary.specials_in(trigger).next()?;
    Some((&trigger[..at], token))
}

/// Splits a marker into its *trigger*, which ends free text, and the part that is then forced. The
/// trigger is its first token or run of text. Whitespace and punctuation alone are too common to end
/// free text, so they take the token after them along.
fn split_at_trigger<'m>(vocabulary: &Vocabulary, marker: &'m str) -> Result<(&'m str, &'m str)> {
    let len = match first_piece(vocabulary, marker) {
        Piece::Text("") => {
            let message = "a marker that ends free text is empty";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Piece::Text(text) if text.len() < marker.len() && !text.contains(char::is_alphanumeric) => {
            let (Piece::Text(name) | Piece::Token(_, name)) =
                first_piece(vocabulary, &marker[text.len()..]);
            text.len() + name.len()
        }
        Piece::Text(text) if !text.trim().is_empty() => text.trim_end().len(),
        Piece::Text(text) | Piece::Token(_, text) => text.len(),
    };
    Ok(marker.split_at(len))
}

fn first_piece<'m>(vocabulary: &Vocabulary, marker: &'m str) -> Piece<'m> {
    match vocabulary.specials_in(marker).next() {
        Some((0, token, name)) => Piece::Token(token, name),
        Some((at, ..)) => Piece::Text(&marker[..at]),
        None => Piece::Text(marker),
    }
}
