//! One request's matchers: first the reasoning's, then the answer's, each with its budget.
//!
//! Two matchers in turn, where one grammar could hold both, give the reasoning a budget of its own
//! and put it before any grammar, Lark included. The first also has the markers that a template
//! puts before an answer, so it may be there with no reasoning.

use super::prompt::Prompt;
use super::request::Settings;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::mask::TokenMask;
use crate::matcher::Matcher;
use crate::vocab::{TokenId, Vocabulary};

pub(super) struct Constraint {
    /// `None` once the reasoning has closed.
    thinking: Option<Matcher>,
    /// `None` for a free answer.
    answer: Option<Matcher>,
    /// The tokens left, if the answer is to close within them.
    budget: Option<usize>,
    thinking_was_steered: bool,
    /// Whether the answer may start with a space after the reasoning's closing marker.
    heals_after_reasoning: bool,
}

impl Constraint {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        grammar: Option<&Grammar>,
        settings: &Settings,
        prompt: &Prompt,
        limit: usize,
    ) -> Result<Self> {
        let matcher = |grammar: &Grammar| {
            Matcher::builder(vocabulary, grammar).engine(settings.engine).build()
        };
        let Prompt { reasoning, header, tokens, prefill, .. } = prompt;
        let thinking = (reasoning.is_some() || !header.is_empty())
            .then(|| matcher(&Grammar::opening(reasoning.as_ref(), header, vocabulary)?));
        let mut answer = grammar.map(matcher).transpose()?;
        if let Some(answer) = &mut answer {
            take_up(answer, &tokens[tokens.len() - prefill.tokens..])?;
        }
        let mut constraint = Self {
            thinking: thinking.transpose()?,
            answer,
            budget: settings.steer.unwrap_or(true).then_some(limit),
            thinking_was_steered: false,
            heals_after_reasoning: settings.heals_after(b""),
        };
        // A free answer after fixed markers needs no budget: it is cut off wherever it is.
        if reasoning.is_some() || grammar.is_some() {
            constraint.share_out(limit, settings.reasoning_budget)?;
        }
        Ok(constraint)
    }

    fn share_out(&mut self, limit: usize, reasoning_budget: Option<usize>) -> Result<()> {
        let mut for_answer = 0;
        if let (Some(answer), Some(_)) = (&mut self.answer, self.budget) {
            // Without reasoning to share the tokens with, a budget that is far needs no ending yet.
            let needed = match self.thinking {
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
        let Some(thinking) = &mut self.thinking else { return Ok(()) };
        let markers = thinking.ending()?.len();
        let needed = markers + for_answer;
        if self.budget.is_some() && limit < needed {
            let message = format!("{limit} tokens are too few for the markers and an answer");
            return Err(Error::new(ErrorKind::Budget, message)
                .with_hint(format!("a budget of {needed} works")));
        }
        let spare = limit.saturating_sub(needed);
        thinking.set_budget(Some(
            markers + reasoning_budget.map_or(spare / 2, |asked| asked.min(spare)),
        ))
    }

    fn start_answer(&mut self) -> Result<()> {
        match &mut self.answer {
            Some(answer) if self.budget.is_some() => answer.set_budget(self.budget),
            _ => Ok(()),
        }
    }

    /// Heals the start of an answer that comes straight after the prompt. Gives how many of the
    /// prompt's tokens to decode.
    pub(super) fn heal(&mut self, prompt: &[TokenId]) -> Result<usize> {
        match &mut self.answer {
            Some(answer) if self.thinking.is_none() && answer.tokens().is_empty() => {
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
        self.thinking.as_mut().or(self.answer.as_mut())
    }

    pub(super) fn answer(&mut self) -> Option<&mut Matcher> {
        self.answer.as_mut()
    }

    pub(super) fn is_thinking(&self) -> bool {
        self.thinking.is_some()
    }

    /// Counts tokens that the current matcher has consumed, and moves on if they close the reasoning.
    pub(super) fn advance(&mut self, tokens: usize) -> Result<()> {
        self.budget = self.budget.map(|left| left.saturating_sub(tokens));
        let Some(closed) = self.thinking.take_if(|thinking| thinking.is_accepting()) else {
            return Ok(());
        };
        self.thinking_was_steered = closed.has_steered();
        if self.heals_after_reasoning
            && let (Some(answer), Some(&last)) = (&mut self.answer, closed.tokens().last())
        {
            // A prompt of one token is never shortened, so this can only allow a space.
            answer.heal(&[last])?;
        }
        self.start_answer()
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

    /// What the answer's grammar alone allows next, if the budget takes some of that away.
    pub(super) fn mask_before_budget(&mut self) -> Result<Option<TokenMask>> {
        match &mut self.answer {
            Some(answer) if self.thinking.is_none() => answer.mask_before_budget(),
            _ => Ok(None),
        }
    }

    /// How many bytes of the answer's tokens so far come before its text.
    pub(super) fn text_start(&self) -> usize {
        self.answer.as_ref().map_or(0, Matcher::text_start)
    }

    pub(super) fn has_steered(&self) -> bool {
        self.thinking_was_steered
            || self.thinking.iter().chain(&self.answer).any(Matcher::has_steered)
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
