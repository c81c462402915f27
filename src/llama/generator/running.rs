//! A request that has a slot in the context, and its part in each decode step.

use std::time::{Duration, Instant};

use super::context::Context;
use super::sequence::Sequence;
use super::{Event, Finish, Generator};
use crate::cancel;
use crate::error::{ErrorKind, Result};
use crate::llama::interop::BackendMask;
use crate::vocab::TokenId;

/// In-graph `dist` rarely misses, so several misses in a row mean unusable logits.
const MAX_REDRAWS: u32 = 4;

pub(super) struct Running {
    pub(super) index: usize,
    pub(super) slot: usize,
    pub(super) sequence: Sequence,
    /// Where its logits are in the current batch, if it has any.
    pub(super) output: Option<i32>,
    /// The token that the host has picked from those logits.
    pub(super) picked: Option<Result<TokenId>>,
    pub(super) has_prompt_ended: bool,
    pub(super) outcome: Option<Result<Finish>>,
    /// How long the last [`Self::advance`] took.
    pub(super) step_time: Duration,
    /// How long all of them have taken since it got its slot.
    pub(super) grammar_time: Duration,
    redraws: u32,
}

/// A request's new events, and the request unless the last of them is [`Event::Done`].
pub(super) type Progress = (Vec<Event>, Option<Running>);

impl Running {
    pub(super) fn new(index: usize, slot: usize, sequence: Sequence) -> Self {
        Self {
            index,
            slot,
            sequence,
            output: None,
            picked: None,
            has_prompt_ended: false,
            outcome: None,
            step_time: Duration::ZERO,
            grammar_time: Duration::ZERO,
            redraws: 0,
        }
    }

    /// The logits stay on the device, so the only way to learn whether the budget overrules the
    /// model is to draw without the budget first.
    pub(super) fn set_graph_mask(&mut self, input: &BackendMask) -> Result<()> {
        match self.sequence.contested_mask()? {
            Some(mask) => input.set(&mask),
            None => input.replace(self.sequence.mask()?.as_deref()),
        }
        Ok(())
    }

    /// The token that the last decode gave this request, if it gave one.
    pub(super) fn sampled(&mut self, generator: &mut Generator) -> Result<Option<TokenId>> {
        let Generator { context, backend_masks, .. } = generator;
        if !self.has_prompt_ended {
            self.has_prompt_ended = self.output.is_some();
            let total = self.sequence.result.prompt_tokens;
            // Healing may have taken the last token off the prompt.
            let decoded = if self.output.is_some() { total } else { context.held(self.slot) };
            self.sequence.events.push(Event::Prompt { decoded: decoded.min(total), total });
        }
        let Some(output) = self.output else { return Ok(None) };
        if let Some(picked) = self.picked.take() {
            return picked.map(Some);
        }
        let token = match backend_masks[self.slot].sampled(context.llama(), output) {
            Err(error) if error.kind() == ErrorKind::Sampling && self.redraws < MAX_REDRAWS => {
                self.redraws += 1;
                return self.draw_again(context);
            }
            token => token?.0 as u32,
        };
        if self.sequence.overrules(token)? {
            return self.draw_again(context);
        }
        self.redraws = 0;
        Ok(Some(token))
    }

    /// Has the next batch decode the last token again, so that the graph samples once more.
    fn draw_again(&self, context: &mut Context) -> Result<Option<TokenId>> {
        context.truncate(self.slot, self.sequence.tokens.len() - 1);
        Ok(None)
    }

    /// Takes a sampled token, and does all of the grammar's work up to the next one. This needs no
    /// context, so it can run on any thread.
    pub(super) fn advance(mut self, token: TokenId) -> Progress {
        let start = Instant::now();
        self.outcome = match self.sequence.accept(token) {
            Ok(None) => self.sequence.compute_masks().err().map(Err),
            ended => ended.transpose(),
        };
        if cancel::check().is_err() {
            self.outcome = Some(Ok(Finish::Cancelled));
        }
        self.step_time = start.elapsed();
        self.grammar_time += self.step_time;
        self.progress()
    }

    pub(super) fn progress(mut self) -> Progress {
        let mut events = std::mem::take(&mut self.sequence.events);
        let Some(outcome) = self.outcome else { return (events, Some(self)) };
        events.push(Event::Done(outcome.and_then(|finish| self.sequence.finish(finish))));
        (events, None)
    }
}
