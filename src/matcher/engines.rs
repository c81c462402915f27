//! The one or two engines that follow a matcher's text, kept in step.

use std::sync::Arc;

use super::lead::Lead;
use super::reference::Reference;
use super::terminals::TokenTerminal;
use super::twin::Twin;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::lark::Lark;
use crate::grammar::program::Program;
use crate::grammar::{Form, Grammar, lexemes, lower};
use crate::vocab::{TokenId, Vocabulary};

#[derive(Clone)]
pub(super) struct Engines {
    twin: Option<Twin>,
    /// Where it is present, the masks are its own.
    reference: Option<Box<Reference>>,
    role: TwinRole,
    lead: Lead,
}

#[derive(Clone)]
enum TwinRole {
    /// It has a say in every mask: it is alone, or llguidance's grammar is looser than its own.
    Decides,
    /// It agrees with llguidance, so it is asked only about endings and the budget.
    Follows,
    /// It is made only once an ending is wanted, and may refuse a few texts that llguidance takes.
    /// With no budget, it is then dropped.
    Advises(Arc<Lark>),
}

impl Engines {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        use_llguidance: bool,
    ) -> Result<Self> {
        let program = match &grammar.form {
            Form::Program(program) => Some(Arc::clone(program)),
            Form::Lark(lark) => (!use_llguidance).then(|| lark.exact_program()).flatten(),
        };
        let twin = program.map(|program| Twin::new(vocabulary, program)).transpose()?;
        let (reference, role) = match &grammar.form {
            _ if twin.is_some() && !use_llguidance => (None, TwinRole::Decides),
            Form::Program(program) => {
                let (reference, is_loose) = lowered(vocabulary, program)?;
                (Some(reference), if is_loose { TwinRole::Decides } else { TwinRole::Follows })
            }
            Form::Lark(lark) => {
                let compiled = lark.compile(Some(vocabulary.tok_env().clone()))?;
                let reference =
                    lark.with_stack(|| Reference::new(vocabulary, compiled, lark.limits))?;
                (Some(reference), TwinRole::Advises(Arc::clone(lark)))
            }
        };
        Ok(Self { twin, reference: reference.map(Box::new), role, lead: Lead::default() })
    }

    pub(super) fn lead(&self) -> &Lead {
        &self.lead
    }

    /// The twin, for endings. `tokens` is the text so far.
    pub(super) fn adviser(
        &mut self,
        vocabulary: &Vocabulary,
        tokens: &[TokenId],
    ) -> Result<&mut Twin> {
        let unsupported = || {
            Error::new(ErrorKind::Unsupported, "endings can't be worked out for this Lark grammar")
                .with_hint("parameters, `stop=`, `max_tokens=` and very large lexemes prevent it")
        };
        if let (None, TwinRole::Advises(lark)) = (&self.twin, &self.role) {
            let mut twin = Twin::new(
                vocabulary,
                lark.approximate_program(vocabulary.tok_env()).ok_or_else(unsupported)?,
            )?;
            twin.restart(self.lead.clone());
            for &token in tokens {
                twin.consume(token, None)?.then_some(()).ok_or_else(unsupported)?;
            }
            self.twin = Some(twin);
        }
        self.twin.as_mut().ok_or_else(unsupported)
    }

    /// The twin, if its language is the grammar's own.
    pub(super) fn exact_twin(&mut self) -> Option<&mut Twin> {
        self.twin.as_mut().filter(|_| !matches!(self.role, TwinRole::Advises(_)))
    }

    /// The same for matchers whose masks come from the same cache, which one thread uses at a time.
    pub(super) fn cache_id(&self) -> Option<usize> {
        self.twin.as_ref().filter(|_| matches!(self.role, TwinRole::Decides))?.cache_id()
    }

    pub(super) fn prepare(&mut self, work: u64) -> Result<()> {
        self.twin
            .as_mut()
            .filter(|_| self.reference.is_none())
            .map_or(Ok(()), |twin| twin.prepare(work))
    }

    pub(super) fn is_accepting(&mut self) -> Result<bool> {
        let by_reference =
            self.reference.as_mut().map_or(Ok(true), |reference| reference.is_accepting())?;
        Ok(by_reference && self.exact_twin().is_none_or(|twin| twin.is_accepting))
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        let by_twin = self.exact_twin().map_or(Ok(true), |twin| twin.may_end_with(token))?;
        Ok(by_twin
            && self
                .reference
                .as_mut()
                .map_or(Ok(true), |reference| reference.may_end_with(token))?)
    }

    /// Says whether the budget removed a token.
    pub(super) fn fill(
        &mut self,
        words: &mut [u32],
        left: Option<usize>,
        end_tokens: &[TokenId],
    ) -> Result<bool> {
        let twin =
            self.twin.as_mut().filter(|_| matches!(self.role, TwinRole::Decides) || left.is_some());
        let Some(reference) = &mut self.reference else {
            return twin.map_or(Ok(false), |twin| twin.fill(words, left));
        };
        reference.fill(words, end_tokens)?;
        let Some(twin) = twin else { return Ok(false) };
        let mut filter = vec![0; words.len()];
        let mut steered = twin.fill(&mut filter, left)?;
        if matches!(self.role, TwinRole::Advises(_)) {
            // An approximate program may lack tokens, and is asked only because of the budget.
            steered = words.iter().zip(&filter).any(|(word, filter)| word & !filter != 0);
        }
        words.iter_mut().zip(filter).for_each(|(word, filter)| *word &= filter);
        Ok(steered)
    }

    /// Both engines take the token, or neither does. `before` is how many they have taken.
    pub(super) fn consume(
        &mut self,
        token: TokenId,
        left: Option<usize>,
        before: usize,
    ) -> Result<bool> {
        if !self.reference.as_mut().map_or(Ok(true), |reference| reference.consume(token))? {
            return Ok(false);
        }
        let taken = self.twin.as_mut().map_or(Ok(true), |twin| twin.consume(token, left));
        if !matches!(taken, Ok(true)) {
            if left.is_none() && matches!(self.role, TwinRole::Advises(_)) {
                self.twin = None;
                return Ok(true);
            }
            self.reference.iter_mut().for_each(|reference| reference.rewind(before));
        }
        taken
    }

    /// Goes back to just after the first `kept` of `tokens`.
    pub(super) fn rewind(&mut self, tokens: &[TokenId], kept: usize) -> Result<()> {
        self.reference.iter_mut().for_each(|reference| reference.rewind(kept));
        self.twin.as_mut().map_or(Ok(()), |twin| twin.rewind(tokens, kept))
    }

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: Lead) {
        self.reference.iter_mut().for_each(|reference| reference.restart(lead.clone()));
        self.twin.iter_mut().for_each(|twin| twin.restart(lead.clone()));
        self.lead = lead;
    }
}

/// llguidance's matcher for a program, and whether it allows more than the program does.
fn lowered(vocabulary: &Vocabulary, program: &Program) -> Result<(Reference, bool)> {
    let recut = (!program.rules.greedy_safe).then(|| Program::new(lexemes::cut(&program.rules)?));
    let recut = recut.transpose()?;
    let program = recut.as_ref().unwrap_or(program);
    let terminals = TokenTerminal::all_of(program, vocabulary)?;
    let ids: Vec<_> = terminals.iter().map(|terminal| terminal.0.clone()).collect();
    let lowered = lower::lower(program, &ids)?;
    Ok((Reference::new(vocabulary, lowered.grammar, program.rules.limits)?, lowered.is_loose))
}
