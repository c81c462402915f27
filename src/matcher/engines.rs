//! Which engines follow a matcher's text, and how they are kept in step.

use std::sync::Arc;

use super::earley::Earley;
use super::lead::Lead;
use super::llguidance::Llguidance;
use super::terminals::TokenTerminal;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::back::llguidance::{lexemes, translate};
use crate::grammar::front::lark::Lark;
use crate::grammar::ir::program::Program;
use crate::grammar::{Form, Grammar};
use crate::vocab::{TokenId, Vocabulary};

/// Where a method takes `left`, that is the number of tokens that may still come, if there is a budget.
#[derive(Clone)]
pub(super) enum Engines {
    /// Our engine alone. This is the default.
    Earley(Earley),
    /// llguidance was asked for, on a grammar that our engine runs too. The masks are llguidance's, and
    /// ours adds what llguidance lacks: endings, the budget, and forced text.
    Both {
        llguidance: Box<Llguidance>,
        earley: Earley,
        /// llguidance can't express all of the grammar, so each of its masks is intersected with ours.
        is_loose: bool,
    },
    /// A Lark grammar that llguidance runs.
    Lark {
        llguidance: Box<Llguidance>,
        lark: Arc<Lark>,
        /// Our engine on a program that is close to the grammar, but may refuse a few of its texts. It
        /// is made when an ending is first wanted, and has a say in masks only under a budget.
        approximate: Option<Earley>,
    },
}

impl Engines {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        use_llguidance: bool,
    ) -> Result<Self> {
        let earley = |program| Earley::new(vocabulary, program);
        match &grammar.form {
            Form::Program(program) if use_llguidance => {
                let earley = earley(Arc::clone(program))?;
                let (llguidance, is_loose) = translated(vocabulary, program)?;
                Ok(Self::Both { llguidance: llguidance.into(), earley, is_loose })
            }
            Form::Program(program) => earley(Arc::clone(program)).map(Self::Earley),
            Form::Lark(lark) => {
                if !use_llguidance && let Some(program) = lark.exact_program() {
                    return earley(program).map(Self::Earley);
                }
                let compiled = lark.compile(Some(vocabulary.tok_env().clone()))?;
                let llguidance =
                    lark.with_stack(|| Llguidance::new(vocabulary, compiled, lark.limits))?;
                Ok(Self::Lark {
                    llguidance: llguidance.into(),
                    lark: Arc::clone(lark),
                    approximate: None,
                })
            }
        }
    }

    /// Whose masks the matcher gives.
    pub(super) fn name(&self) -> &'static str {
        if matches!(self, Self::Earley(_)) { "Earley" } else { "llguidance" }
    }

    fn each(&mut self) -> (Option<&mut Llguidance>, Option<&mut Earley>) {
        match self {
            Self::Earley(earley) => (None, Some(earley)),
            Self::Both { llguidance, earley, .. } => (Some(llguidance), Some(earley)),
            Self::Lark { llguidance, approximate, .. } => (Some(llguidance), approximate.as_mut()),
        }
    }

    /// Our engine, to find endings with. `lead` and `tokens` are the output so far.
    pub(super) fn for_endings(
        &mut self,
        vocabulary: &Vocabulary,
        lead: &Lead,
        tokens: &[TokenId],
    ) -> Result<&mut Earley> {
        match self {
            Self::Earley(earley) | Self::Both { earley, .. } => Ok(earley),
            Self::Lark { approximate: Some(earley), .. } => Ok(earley),
            Self::Lark { lark, approximate, .. } => {
                let program =
                    lark.approximate_program(vocabulary.tok_env()).ok_or_else(no_endings)?;
                let mut earley = Earley::new(vocabulary, program)?;
                earley.restart(lead.clone());
                for &token in tokens {
                    if !earley.consume(token, None)? {
                        return Err(no_endings());
                    }
                }
                Ok(approximate.insert(earley))
            }
        }
    }

    /// A number that is the same for matchers whose masks come from the same cache.
    pub(super) fn cache_id(&self) -> Option<usize> {
        match self {
            Self::Earley(earley) | Self::Both { earley, is_loose: true, .. } => earley.cache_id(),
            _ => None,
        }
    }

    pub(super) fn prepare(&mut self, work: u64) -> Result<()> {
        match self {
            Self::Earley(earley) => earley.prepare(work),
            _ => Ok(()),
        }
    }

    pub(super) fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        match self {
            Self::Earley(earley) | Self::Both { earley, .. } => earley.forced_bytes(),
            Self::Lark { .. } => Ok(Vec::new()),
        }
    }

    pub(super) fn is_accepting(&mut self) -> Result<bool> {
        match self {
            Self::Earley(earley) => Ok(earley.is_accepting()),
            Self::Both { llguidance, earley, .. } => {
                Ok(llguidance.is_accepting()? && earley.is_accepting())
            }
            Self::Lark { llguidance, .. } => llguidance.is_accepting(),
        }
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        match self {
            Self::Earley(earley) => earley.may_end_with(token),
            Self::Both { llguidance, earley, .. } => {
                Ok(earley.may_end_with(token)? && llguidance.may_end_with(token)?)
            }
            Self::Lark { llguidance, .. } => llguidance.may_end_with(token),
        }
    }

    /// Writes the mask, and says whether the budget removed a token from it.
    pub(super) fn fill(&mut self, mask: &mut [u32], left: Option<usize>) -> Result<bool> {
        match self {
            Self::Earley(earley) => earley.fill(mask, left),
            Self::Both { llguidance, earley, is_loose } if *is_loose || left.is_some() => {
                llguidance.fill(mask)?;
                let mut ours = vec![0; mask.len()];
                let is_steered = earley.fill(&mut ours, left)?;
                intersect(mask, &ours);
                Ok(is_steered)
            }
            Self::Lark { llguidance, approximate: Some(earley), .. } if left.is_some() => {
                llguidance.fill(mask)?;
                let mut ours = vec![0; mask.len()];
                earley.fill(&mut ours, left)?;
                // A token that the approximate program lacks is also lost because of the budget.
                Ok(intersect(mask, &ours))
            }
            Self::Both { llguidance, .. } | Self::Lark { llguidance, .. } => {
                llguidance.fill(mask).map(|()| false)
            }
        }
    }

    /// Either all engines take the token, or none does. `len` is how many they have taken so far.
    pub(super) fn consume(
        &mut self,
        token: TokenId,
        left: Option<usize>,
        len: usize,
    ) -> Result<bool> {
        let (llguidance, earley) = match self {
            Self::Earley(earley) => return earley.consume(token, left),
            Self::Both { llguidance, earley, .. } => (llguidance, earley),
            Self::Lark { llguidance, approximate: Some(earley), .. } if left.is_some() => {
                (llguidance, earley)
            }
            Self::Lark { llguidance, approximate, .. } => {
                let is_taken = llguidance.consume(token)?;
                if is_taken {
                    // With no budget, the approximate program is dropped if it can't follow.
                    approximate.take_if(|earley| !matches!(earley.consume(token, None), Ok(true)));
                }
                return Ok(is_taken);
            }
        };
        if !llguidance.consume(token)? {
            return Ok(false);
        }
        let is_taken = earley.consume(token, left);
        if !matches!(is_taken, Ok(true)) {
            llguidance.rewind(len);
        }
        is_taken
    }

    /// Goes back to just after the first `len` of `tokens`.
    pub(super) fn rewind(&mut self, tokens: &[TokenId], len: usize) -> Result<()> {
        let (llguidance, earley) = self.each();
        if let Some(llguidance) = llguidance {
            llguidance.rewind(len);
        }
        earley.map_or(Ok(()), |earley| earley.rewind(tokens, len))
    }

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: &Lead) {
        let (llguidance, earley) = self.each();
        if let Some(llguidance) = llguidance {
            llguidance.restart(lead.clone());
        }
        if let Some(earley) = earley {
            earley.restart(lead.clone());
        }
    }
}

/// Clears the bits of `mask` that `other` lacks, and says whether there were any.
fn intersect(mask: &mut [u32], other: &[u32]) -> bool {
    let mut cleared = 0;
    for (word, other) in mask.iter_mut().zip(other) {
        cleared |= *word & !other;
        *word &= other;
    }
    cleared != 0
}

fn no_endings() -> Error {
    Error::new(ErrorKind::Unsupported, "endings can't be worked out for this Lark grammar")
        .with_hint("parameters, `stop=`, `max_tokens=` and very large lexemes prevent it")
}

/// llguidance's matcher for a program, and whether it allows more than the program does.
fn translated(vocabulary: &Vocabulary, program: &Program) -> Result<(Llguidance, bool)> {
    let recut = (!program.rules.greedy_safe).then(|| Program::new(lexemes::cut(&program.rules)?));
    let recut = recut.transpose()?;
    let program = recut.as_ref().unwrap_or(program);
    let terminals = TokenTerminal::all_of(program, vocabulary)?;
    let ids = terminals.into_iter().map(TokenTerminal::into_ranges).collect();
    let translated = translate::translate(program, &ids)?;
    Ok((
        Llguidance::new(vocabulary, translated.grammar, program.rules.limits)?,
        translated.is_loose,
    ))
}
