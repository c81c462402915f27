//! The output so far: how a token moves the matchers, the text and the counts on.

use std::sync::Arc;

use super::constraint::Constraint;
use super::output::Utf8Stream;
use super::plan::Plan;
use super::transcript::Transcript;
use super::{Event, Finish, Generation, ScoredChoice, ScoredToken, Step, values};
use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
use crate::sampling::chooser::Chooser;
use crate::sampling::{Picker, Sampling};
use crate::vocab::TokenId;

/// What becomes of the tokens that the grammar forces after a choice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forward {
    /// They are taken at once.
    All,
    /// The same, unless the model's opinion of them is wanted. Then they are left in [`Progress::forced`].
    Watched,
    /// They are not looked for.
    None,
}

#[derive(Clone)]
pub(super) struct Progress {
    pub(super) plan: Arc<Plan>,
    /// The prompt, then the output.
    pub(super) tokens: Vec<TokenId>,
    pub(super) constraint: Constraint,
    pub(super) transcript: Transcript,
    pub(super) chooser: Box<dyn Chooser>,
    /// All of the result that the transcript doesn't have.
    pub(super) result: Generation,
    /// Events that the caller has yet to get.
    pub(super) events: Vec<Event>,
    /// The log-probabilities of the token that has been picked, until it is accepted.
    pub(super) score: Option<ScoredToken>,
    /// The same for what the mask has done to that token, with why it has refused the model's own.
    pub(super) step: Option<(Step, Option<String>)>,
    /// What the method of this name gives until the next token, if that has been computed ahead.
    pub(super) mask_before_budget: Option<Option<TokenMask>>,
    pub(super) end: Option<Result<Finish>>,
    /// Tokens that must come next, and have not been taken.
    pub(super) forced: Vec<TokenId>,
    /// The prompt's last token, if healing took it off and the output has not begun.
    backed_up: Option<TokenId>,
    /// How many bytes before the answer's text have been left out of it.
    skipped_bytes: usize,
    pub(super) stream: Utf8Stream,
}

impl Progress {
    /// Goes as far as the model's first choice.
    pub(super) fn start(plan: Arc<Plan>, chooser: Box<dyn Chooser>) -> Result<Self> {
        let Plan { tokenizer, options, prompt, thought, .. } = &*plan;
        let (mut constraint, mut tokens) = (plan.constraint()?, prompt.tokens.clone());
        let prompt_tokens = tokens.len();
        let backs_up = options
            .heals_after(tokenizer.vocabulary().text_bytes(tokens[prompt_tokens - 1]))
            && constraint.heal(&tokens)? < prompt_tokens;
        let forward = if options.confidence { Forward::Watched } else { Forward::All };
        // What the model has thought first is in the prompt now, but it counts as output.
        let prompt_tokens =
            thought.prompt_tokens.max(prompt_tokens.saturating_sub(thought.tokens.len()));
        let mut progress = Self {
            backed_up: tokens.pop_if(|_| backs_up),
            transcript: Transcript::new(&plan)?,
            result: Generation {
                prompt_tokens,
                warnings: plan.warnings.clone(),
                ..thought.clone()
            },
            plan,
            tokens,
            constraint,
            chooser,
            events: Vec::new(),
            score: None,
            step: None,
            mask_before_budget: None,
            end: None,
            forced: Vec::new(),
            skipped_bytes: 0,
            stream: Utf8Stream::default(),
        };
        let finish = progress.run_ahead(forward)?;
        progress.conclude(finish).map(|()| progress)
    }

    /// A copy without the last `drafted` tokens, to try tokens on. It lacks what only the result needs.
    pub(super) fn for_guessing(&self, drafted: usize) -> Result<Self> {
        let Generation { tokens, overruled_at, .. } = &self.result;
        Ok(Self {
            plan: Arc::clone(&self.plan),
            tokens: self.tokens[..self.tokens.len() - drafted].to_vec(),
            constraint: self.constraint.clone(),
            transcript: self.transcript.clone(),
            chooser: Box::new(Picker::new(&Sampling::greedy())?),
            result: Generation {
                tokens: tokens.clone(),
                overruled_at: *overruled_at,
                ..Generation::default()
            },
            events: Vec::new(),
            score: None,
            step: None,
            mask_before_budget: None,
            end: None,
            forced: Vec::new(),
            stream: self.stream.clone(),
            ..*self
        })
    }

    pub(super) fn check_is_running(&self) -> Result<()> {
        let Some(end) = self.end.clone() else { return Ok(()) };
        end.and(Err(Error::new(ErrorKind::InvalidArgument, "the turn is finished")))
    }

    pub(super) fn mask_before_budget(&mut self) -> Result<Option<TokenMask>> {
        match &self.mask_before_budget {
            _ if self.result.overruled_at.is_some() => Ok(None),
            Some(known) => Ok(known.clone()),
            None => self.constraint.mask_before_budget(&self.plan.tokenizer),
        }
    }

    /// Takes a sampled token, and then whatever follows without the model.
    pub(super) fn accept(&mut self, token: TokenId, forward: Forward) -> Result<()> {
        self.check_is_running()?;
        let vocabulary = self.plan.tokenizer.vocabulary();
        if token as usize >= vocabulary.len() {
            let message = format!("there is no token {token} among {}", vocabulary.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.constraint.matcher().map_or(Ok(()), |matcher| matcher.consume(token))?;
        self.mask_before_budget = None;
        self.forced.clear();
        if let Some((step, reason)) = self.step.take() {
            self.result.reasons.extend(reason.clone().map(|it| (self.result.steps.len(), it)));
            self.result.steps.push(step);
            self.events.push(Event::Step { step, reason });
        }
        let finish = match vocabulary.end_tokens().contains(&token) {
            true => {
                // Those who score a prompt ask for one more token, and then drop the last score unseen.
                self.record_score(self.plan.options.scores_prompt);
                Ok(Some(Finish::Stop))
            }
            false => self.append(&[token]).and_then(|_| self.run_ahead(forward)),
        };
        let concluded = finish.and_then(|finish| self.conclude(finish));
        concluded.inspect_err(|error| self.end = Some(Err(error.clone())))
    }

    /// Takes the forced tokens, and gives the finish if the model has nothing left to decide.
    fn run_ahead(&mut self, forward: Forward) -> Result<Option<Finish>> {
        let Plan { tokenizer, options, limit, .. } = &*Arc::clone(&self.plan);
        while forward != Forward::None
            && !options.no_fast_forward
            && !options.needs_logits()
            && !self.transcript.has_stopped()
            && let Some(matcher) = self.constraint.matcher()
        {
            let encode = |text: &str| tokenizer.encode_text(text).unwrap_or_default();
            let mut forced =
                matcher.fast_forward_at_most(limit - self.result.tokens.len(), encode)?;
            // The model may know another way to spell the text of a suppressed token.
            if let Some(at) = forced.iter().position(|&token| tokenizer.suppression.has(token)) {
                matcher.rollback(forced.len() - at)?;
                forced.truncate(at);
            }
            let was_before_answer = self.constraint.is_before_answer();
            let is_watched =
                forward == Forward::Watched && !was_before_answer && !forced.is_empty();
            if is_watched && (options.confidence || values::is_in_restricted_value(self)) {
                self.constraint.matcher().map_or(Ok(()), |it| it.rollback(forced.len()))?;
                self.forced = forced;
                return Ok(None);
            }
            self.result.forced_tokens += self.append(&forced)?;
            if self.constraint.is_before_answer() == was_before_answer {
                break;
            }
        }
        let is_full = self.result.tokens.len() >= *limit;
        // Only the model can say whether a number that must end here is the one that it means.
        let asks_model = options.explain || forward != Forward::All && values::is_in_number(self);
        if (is_full || !asks_model) && self.constraint.must_end()? {
            // If it is the budget that ends the text, only the model can say whether that is early.
            return Ok(self.mask_before_budget()?.is_none().then_some(Finish::Stop));
        }
        Ok(is_full.then_some(Finish::Length))
    }

    /// Records tokens that the current matcher has consumed, and gives how many of them are output.
    fn append(&mut self, mut tokens: &[TokenId]) -> Result<usize> {
        let Some((&first, others)) = tokens.split_first() else { return Ok(0) };
        let vocabulary = self.plan.tokenizer.vocabulary();
        let bytes =
            Vec::from_iter(tokens.iter().filter_map(|&token| vocabulary.token_bytes(token)));
        let text_start = self.constraint.text_start();
        let skipped = text_start - std::mem::replace(&mut self.skipped_bytes, text_start);
        let piece = self.stream.push(&bytes.concat()[skipped..]);

        self.tokens.extend(tokens);
        if self.backed_up.take() == Some(first) {
            // The model has put the prompt's last token back, so that token is not output.
            self.constraint.refund_token(others.len())?;
            tokens = others;
        }
        tokens.iter().for_each(|&token| self.chooser.accept(token));
        self.result.tokens.extend(tokens);
        if self.plan.tokenizer.vocabulary().is_special(first) {
            self.transcript.note_special_token();
        }
        let is_before_answer = self.constraint.is_before_answer();
        let mut is_reasoning = self.transcript.is_in_unasked_reasoning();
        if is_before_answer {
            self.transcript.push_before_answer(&piece);
            is_reasoning = self.transcript.has_reasoning();
        } else {
            self.transcript.push_answer(&piece)?;
            is_reasoning |= self.transcript.is_in_unasked_reasoning();
        }
        is_reasoning |= self.plan.is_thinking();
        if is_reasoning {
            self.result.reasoning_tokens += tokens.len();
        }
        let is_answer = !is_before_answer && !is_reasoning && !tokens.is_empty();
        self.record_score(is_answer);
        self.constraint.advance(tokens.len())?;
        Ok(tokens.len())
    }

    fn record_score(&mut self, is_wanted: bool) {
        if let Some(score) = self.score.take().filter(|_| is_wanted) {
            self.result.scores.push(score.clone());
            self.events.push(Event::Score(score));
        }
    }

    /// Ends with the likeliest of some choices for the text.
    pub(super) fn end_with(&mut self, choices: Vec<ScoredChoice>) -> Result<()> {
        self.transcript.push_answer(choices.first().map_or("", |best| &best.text))?;
        self.result.choices = choices;
        self.conclude(Some(Finish::Stop))
    }

    /// Passes on the events so far. At the end, it adds those that were held back, and judges the output.
    fn conclude(&mut self, finish: Option<Finish>) -> Result<()> {
        if let Some(finish) = finish {
            self.transcript.end(finish)?;
        }
        self.events.extend(self.transcript.take_events());
        if self.transcript.has_stopped() || finish == Some(Finish::Stop) {
            self.transcript.write_into(&mut self.result, true);
            self.end = Some(Ok(self.plan.judge(&self.result)));
        } else {
            self.end = finish.map(Ok);
        }
        Ok(())
    }

    pub(super) fn generation(&self) -> Result<Generation> {
        let finish = self.end.clone().unwrap_or(Ok(Finish::Cancelled))?;
        let mut generation = Generation { finish, ..self.result.clone() };
        self.transcript.write_into(&mut generation, false);
        Ok(generation)
    }
}
