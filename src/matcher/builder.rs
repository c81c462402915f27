//! A matcher's options.

use super::Matcher;
use super::engines::Engines;
use crate::error::Result;
use crate::grammar::Grammar;
use crate::vocab::{TokenId, Vocabulary};

/// What computes a [`Matcher`]'s masks. Every engine gives the same ones, but where one token fits
/// both a GBNF token terminal and text: llguidance then follows only the terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// The fastest that can run the grammar: our own, which remembers states and masks, or else
    /// llguidance's.
    #[default]
    Auto,
    /// llguidance's matcher. Guards and the token budget still apply.
    Llguidance,
}

/// Makes a [`Matcher`] with options; see [`Matcher::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MatcherBuilder<'a> {
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) grammar: &'a Grammar,
    pub(super) engine: Engine,
    pub(super) end_tokens: Option<Vec<TokenId>>,
}

impl MatcherBuilder<'_> {
    /// Chooses the engine.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        self
    }

    /// Sets the tokens that end this matcher's output, in place of the vocabulary's, as for a
    /// request's stop tokens. An ordinary token among them is no longer allowed as text, which can
    /// make a dead end if the grammar needs it. [`Matcher::vocabulary`] has these end tokens.
    ///
    /// The first matcher with a new set of end tokens indexes the vocabulary again. Matchers with
    /// the same set share caches, which the vocabulary keeps for the last eight sets.
    pub fn end_tokens(mut self, tokens: impl IntoIterator<Item = TokenId>) -> Self {
        self.end_tokens = Some(tokens.into_iter().collect());
        self
    }

    /// Makes the matcher.
    ///
    /// # Errors
    ///
    /// Those of [`Matcher::new`], and [`ErrorKind::Vocabulary`](crate::ErrorKind::Vocabulary) if
    /// the end tokens are none, or one is out of range.
    pub fn build(self) -> Result<Matcher> {
        let own = self.end_tokens.map(|tokens| self.vocabulary.with_end_tokens(&tokens));
        let own = own.transpose()?;
        let vocabulary = own.as_ref().unwrap_or(self.vocabulary);
        self.grammar.check_has_sources()?;
        let grammar = self.grammar.for_vocabulary(vocabulary)?;
        let engines = Engines::new(vocabulary, &grammar, self.engine == Engine::Llguidance)?;
        Matcher::with_engines(vocabulary, self.grammar, engines)
    }
}
