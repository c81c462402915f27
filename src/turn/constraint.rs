//! One request's matchers: first the reasoning's, then the answer's, each with its budget.
//!
//! Two matchers in turn, where one grammar could hold both, give the reasoning a budget of its own
//! and put it before any grammar, Lark included. The first also has the markers that a template
//! puts before an answer, so it may be there with no reasoning.

use std::borrow::Cow;

use super::prompt::Prompt;
use super::request::Options;
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::mask::TokenMask;
use crate::matcher::Matcher;
use crate::testing::Reason;
use crate::vocab::{TokenId, Vocabulary};

#[derive(Clone)]
pub(super) struct Constraint {
    /// `None` once the reasoning has closed.
    reasoning: Option<Matcher>,
    /// `None` for a free answer.
    answer: Option<Matcher>,
    /// The tokens left, if the answer is to close within them.
    budget: Option<usize>,
    /// Whether the answer may start with a space after the reasoning's closing marker.
    heals_after_reasoning: bool,
}

impl Constraint {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        grammar: Option<&Grammar>,
        options: &Options,
        prompt: &Prompt,
        limit: usize,
    ) -> Result<Self> {
        let matcher = |grammar: &Grammar| {
            Matcher::builder(vocabulary, grammar).engine(options.engine).build()
        };
        let Prompt { reasoning: markers, header, tokens, prefill, .. } = prompt;
        let reasoning = (markers.is_some() || !header.is_empty())
            .then(|| matcher(&Grammar::before_answer(markers.as_ref(), header, vocabulary)?));
        let mut answer = grammar.map(matcher).transpose()?;
        if let Some(answer) = &mut answer {
            take_up(answer, &tokens[tokens.len() - prefill.tokens..])?;
        }
        let mut constraint = Self {
            reasoning: reasoning.transpose()?,
            answer,
            budget: (!options.no_steer).then_some(limit),
            heals_after_reasoning: options.heals_after(b""),
        };
        // A free answer after fixed markers needs no budget: it is cut off wherever it is.
        if markers.is_some() || grammar.is_some() {
            constraint.share_out(limit, options.reasoning_budget)?;
        }
        Ok(constraint)
    }

    fn share_out(&mut self, limit: usize, reasoning_budget: Option<usize>) -> Result<()> {
        let mut for_answer = 0;
        if let (Some(answer), Some(_)) = (&mut self.answer, self.budget) {
            // Without reasoning to share the tokens with, a budget that is far needs no ending yet.
            let needed = match self.reasoning {
                Some(_) => answer.ending().map(|ending| ending.len()),
                None => answer.set_budget(self.budget).map(|()| 0),
            };
            match needed {
                Ok(tokens) => for_answer = tokens,
                // Some Lark grammars have no ending that can be found. They run, unsteered.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::DeadEnd) =>
                {
                    self.budget = None
                }
                Err(error) => return Err(error),
            }
        }
        let Some(reasoning) = &mut self.reasoning else { return Ok(()) };
        let markers = reasoning.ending()?.len();
        let needed = markers + for_answer;
        if self.budget.is_some() && limit < needed {
            let message = format!("{limit} tokens are too few for the markers and an answer");
            return Err(Error::new(ErrorKind::Budget, message)
                .with_hint(format!("a budget of {needed} works")));
        }
        let spare = limit.saturating_sub(needed);
        reasoning.set_budget(Some(
            markers + reasoning_budget.map_or(spare / 2, |asked| asked.min(spare)),
        ))
    }

    /// The fewest tokens in which the output can end, as far as that is known.
    pub(super) fn shortest(&mut self) -> usize {
        let matchers = self.reasoning.iter_mut().chain(&mut self.answer);
        matchers.map(|matcher| matcher.ending().map_or(0, |ending| ending.len())).sum()
    }

    /// Heals the start of an answer that comes straight after the prompt. Gives how many of the
    /// prompt's tokens to decode.
    pub(super) fn heal(&mut self, prompt: &[TokenId]) -> Result<usize> {
        match &mut self.answer {
            Some(answer) if self.reasoning.is_none() && answer.tokens().is_empty() => {
                answer.heal(prompt)
            }
            _ => Ok(prompt.len()),
        }
    }

    /// Gives the answer back the token that it spent on repeating the end of the prompt. It has
    /// consumed `others` more tokens that [`Self::advance`] has not counted yet.
    pub(super) fn refund_token(&mut self, others: usize) -> Result<()> {
        match (&mut self.answer, self.budget) {
            (Some(answer), Some(left)) => answer.set_budget(Some(left.saturating_sub(others))),
            _ => Ok(()),
        }
    }

    /// The matcher for the next token.
    pub(super) fn matcher(&mut self) -> Option<&mut Matcher> {
        self.reasoning.as_mut().or(self.answer.as_mut())
    }

    pub(super) fn answer(&mut self) -> Option<&mut Matcher> {
        self.answer.as_mut()
    }

    pub(super) fn is_before_answer(&self) -> bool {
        self.reasoning.is_some()
    }

    /// Counts tokens that the current matcher has consumed, and moves on if they close the reasoning.
    pub(super) fn advance(&mut self, tokens: usize) -> Result<()> {
        self.budget = self.budget.map(|left| left.saturating_sub(tokens));
        let Some(closed) = self.reasoning.take_if(|reasoning| reasoning.is_accepting()) else {
            return Ok(());
        };
        if self.heals_after_reasoning
            && let (Some(answer), Some(&last)) = (&mut self.answer, closed.tokens().last())
        {
            // A prompt of one token is never shortened, so this can only allow a space.
            answer.heal(&[last])?;
        }
        match &mut self.answer {
            Some(answer) if self.budget.is_some() => answer.set_budget(self.budget),
            _ => Ok(()),
        }
    }

    /// Whether only end tokens are left.
    pub(super) fn must_end(&mut self) -> Result<bool> {
        let has_no_token_left = self.budget == Some(0);
        let Some(matcher) = self.matcher() else { return Ok(false) };
        // A grammar that names the end token as its last terminal isn't accepting before it.
        if !matcher.is_accepting() && !has_no_token_left {
            return Ok(false);
        }
        let end_tokens = matcher.vocabulary().end_tokens().len();
        Ok(matcher.compute_mask()?.count() <= end_tokens)
    }

    /// The tokens that may be sampled next. `None` allows all.
    pub(super) fn mask<'a>(
        &'a mut self,
        tokenizer: &'a Tokenizer,
    ) -> Result<Option<Cow<'a, TokenMask>>> {
        Ok(tokenizer.suppression.apply(self.matcher().map(Matcher::compute_mask).transpose()?))
    }

    /// What the answer's grammar alone allows next, if the budget takes some of that away.
    pub(super) fn mask_before_budget(
        &mut self,
        tokenizer: &Tokenizer,
    ) -> Result<Option<TokenMask>> {
        let answer = self.answer.as_mut().filter(|_| self.reasoning.is_none());
        let mask = answer.map_or(Ok(None), Matcher::mask_before_budget)?;
        Ok(mask.and_then(|mask| tokenizer.suppression.apply(Some(&mask)).map(Cow::into_owned)))
    }

    /// Why the answer's grammar refuses a token. `None` if it is the budget or the reasoning that does.
    pub(super) fn reason_against(&self, token: TokenId) -> Option<Reason> {
        let answer = self.answer.as_ref().filter(|_| self.reasoning.is_none())?;
        let vocabulary = answer.vocabulary();
        let written = Vec::from_iter(
            answer.tokens().iter().flat_map(|&token| vocabulary.text_bytes(token)).copied(),
        );
        let next =
            vocabulary.token_bytes(token).filter(|_| !vocabulary.end_tokens().contains(&token));
        Reason::for_refusing(&answer.grammar, written.get(answer.text_start()..)?, next)
    }

    /// How many bytes of the answer's tokens so far come before its text.
    pub(super) fn text_start(&self) -> usize {
        self.answer.as_ref().map_or(0, Matcher::text_start)
    }
}

/// Moves a matcher past the text that the caller has given it to continue.
fn take_up(matcher: &mut Matcher, tokens: &[TokenId]) -> Result<()> {
    for (index, &token) in tokens.iter().enumerate() {
        match matcher.consume(token) {
            Err(error) if error.kind() == ErrorKind::TokenRefused => {
                let bytes = |&token: &TokenId| matcher.vocabulary().text_bytes(token);
                let start: Vec<_> = tokens[..=index].iter().map(bytes).collect();
                let start = String::from_utf8_lossy(&start.concat()).into_owned();
                let message = format!(
                    "the text to continue leaves the grammar: no output can start with {start:?}"
                );
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            consumed => consumed?,
        }
    }
    Ok(())
}
