//! Chooses the engines for a grammar.

use super::reference::Reference;
use super::terminals::TokenTerminal;
use super::twin::Twin;
use super::{Matcher, Runs};
use crate::error::Result;
use crate::grammar::program::Program;
use crate::grammar::{Form, Grammar, lexemes, lower};
use crate::vocab::Vocabulary;

/// What computes a [`Matcher`]'s masks. Every engine gives the same ones.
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
        let vocabulary = self.vocabulary;
        let runs = match &self.grammar.form {
            Form::Program(program) => {
                let twin = Twin::new(
                    vocabulary,
                    program.clone(),
                    TokenTerminal::all_of(program, vocabulary)?,
                )?;
                match self.engine {
                    Engine::Auto => Runs { twin: Some(twin), reference: None, twin_filters: true },
                    Engine::Llguidance => {
                        let (reference, is_loose) = self.lowered(program)?;
                        Runs {
                            twin: Some(twin),
                            reference: Some(reference),
                            twin_filters: is_loose,
                        }
                    }
                }
            }
            Form::Lark(lark) => {
                let compiled = lark.compile(Some(vocabulary.tok_env().clone()))?;
                let reference =
                    lark.with_stack(|| Reference::new(vocabulary, compiled, lark.limits))?;
                Runs { twin: None, reference: Some(reference.into()), twin_filters: false }
            }
        };
        Matcher::with_engines(vocabulary, runs)
    }

    /// llguidance's matcher for a program, and whether it allows more than the program does.
    fn lowered(&self, program: &Program) -> Result<(Box<Reference>, bool)> {
        let recut =
            (!program.rules.greedy_safe).then(|| Program::new(lexemes::cut(&program.rules)?));
        let recut = recut.transpose()?;
        let program = recut.as_ref().unwrap_or(program);
        let terminals = TokenTerminal::all_of(program, self.vocabulary)?;
        let ids: Vec<_> = terminals.iter().map(|terminal| terminal.0.clone()).collect();
        let lowered = lower::lower(program, &ids)?;
        Ok((
            Reference::new(self.vocabulary, lowered.grammar, program.rules.limits)?.into(),
            lowered.is_loose,
        ))
    }
}
