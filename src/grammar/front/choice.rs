//! A grammar for one of some strings, which may be millions.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::intern::{self, Source};
use crate::grammar::ir::rules::{Expr, Rules};
use crate::grammar::{Grammar, GrammarBuilder};
use crate::limits::Limit;
use crate::text_index::TextIndex;

/// Up to this many bytes of choices are written out as an expression. More are put into an index.
const MOST_BYTES_WRITTEN_OUT: usize = 16 << 10;

/// Follows each choice in a list of them. UTF-8 has no such byte.
const END: u8 = 0xFF;

impl Grammar {
    /// Matches exactly one of some strings. There may be millions, and a repeat counts once.
    ///
    /// ```
    /// let sentiment = tokenmask::Grammar::choice(["positive", "negative", "mixed (a bit of both)"])?;
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsatisfiable`] if there are none, and [`ErrorKind::Limit`].
    pub fn choice(options: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::builder().choice(options)
    }
}

impl GrammarBuilder {
    /// See [`Grammar::choice`].
    pub fn choice(&self, options: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Grammar> {
        let mut list = Vec::new();
        for option in options {
            list.extend_from_slice(option.as_ref().as_bytes());
            list.push(END);
            self.limits.check(Limit::ChoiceBytes, list.len())?;
        }
        if list.is_empty() {
            return Err(Error::new(ErrorKind::Unsatisfiable, "there is nothing to choose from"));
        }
        list.shrink_to_fit();
        let list = Arc::new(list);
        let texts = || {
            let texts = list[..list.len() - 1].split(|&byte| byte == END);
            texts.filter_map(|text| str::from_utf8(text).ok())
        };
        let index = || Arc::new(TextIndex::of_choices(texts().collect()));
        let grammar = intern::find_or(Source::Choice(Arc::clone(&list)), self.limits, || {
            let mut rules = Rules::new(self.limits);
            let any = match list.len() <= MOST_BYTES_WRITTEN_OUT {
                true => rules.literals(texts())?,
                false => rules.regexes.members(&index()),
            };
            rules.start = rules.text(any);
            Grammar::from_rules(rules, Vec::new())
        })?;
        let own = grammar.rules().and_then(|rules| match *rules.expr(rules.start) {
            Expr::Text(rx) => rules.regexes.index_of(rx).cloned(),
            _ => None,
        });
        Ok(Grammar { choices: Some(own.unwrap_or_else(index)), ..grammar })
    }
}
