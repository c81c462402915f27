//! A matcher's options.

use super::Matcher;
use super::engines::Engines;
use crate::error::Result;
use crate::grammar::Grammar;
use crate::vocab::Vocabulary;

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
}

impl MatcherBuilder<'_> {
    /// Chooses the engine.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        self
    }

    /// Makes the matcher. The errors are those of [`Matcher::new`].
    pub fn build(self) -> Result<Matcher> {
        let grammar = self.grammar.for_vocabulary(self.vocabulary)?;
        let engines = Engines::new(self.vocabulary, &grammar, self.engine == Engine::Llguidance)?;
        Matcher::with_engines(self.vocabulary, engines)
    }
}
