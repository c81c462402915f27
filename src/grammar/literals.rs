//! Lets a literal such as `"</think>"` match the special token of that name.
//!
//! A special token has no text, so by itself such a literal could only be spelled in ordinary tokens, which
//! the model never does. A grammar that was written as text therefore keeps its source. If that mentions
//! special tokens of a matcher's vocabulary, the matcher gets a grammar with a token terminal beside each
//! literal name. An output is still one of the grammar's texts, once each token is written as its name.
//!
//! Only characters that are written out count. A class or a `.` never helps to match a special token.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::intern::{self, Source};
use super::ir::literal_tokens::add_literal_tokens;
use super::{Form, Grammar};
use crate::error::Result;
use crate::vocab::Vocabulary;

impl Grammar {
    /// This grammar, in which a literal also matches the vocabulary's special token of that name.
    pub(crate) fn with_literal_tokens(&self, vocabulary: &Vocabulary) -> Result<Cow<'_, Self>> {
        let named = vocabulary.specials_in(self.source.as_ref().map_or("", |it| &it.unescaped));
        // An end token would end the output, and leave its name out of it.
        let named = named.filter(|(_, token, _)| !vocabulary.end_tokens().contains(token));
        let tokens: BTreeMap<_, _> = named.map(|(_, token, name)| (name, token)).collect();
        if tokens.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let source = Source::with_markers("literal tokens", Vec::new(), vocabulary, &[self]);
        let compile = || match (self.to_rules(), &self.form) {
            (Ok(rules), _) => {
                let mut rules = rules.into_owned();
                add_literal_tokens(&mut rules, &tokens)?;
                Self::from_rules(rules, self.warnings().to_vec())
            }
            (Err(_), Form::Lark(lark)) => {
                let form = Form::Lark(lark.with_literal_tokens(vocabulary)?.into());
                Ok(Self::from_form(form, self.warnings.clone()))
            }
            (Err(error), Form::Program(_)) => Err(error),
        };
        intern::find_or(source, self.limits(), compile).map(Cow::Owned)
    }
}

/// The source with its escapes resolved, well enough for all its languages to find names in it.
pub(super) fn without_escapes(source: &str) -> String {
    let mut pieces = source.split('\\');
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let braced = piece.get(1..).and_then(|rest| rest.strip_prefix('{')?.split_once('}'));
        let code = match piece.bytes().next() {
            Some(b'x' | b'u' | b'U') if braced.is_some() => braced,
            Some(b'x') => piece[1..].split_at_checked(2),
            Some(b'u') => piece[1..].split_at_checked(4),
            Some(b'U') => piece[1..].split_at_checked(8),
            _ => None,
        };
        let symbol = |digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
        match code.and_then(|(digits, rest)| Some((symbol(digits)?, rest))) {
            Some((symbol, rest)) => text.extend([symbol].into_iter().chain(rest.chars())),
            None => text += piece,
        }
    }
    text
}
