//! The decode loop, for any number of requests.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;
use std::time::Instant;

use super::context::Context;
use super::request::Settings;
use super::sequence::Sequence;
use super::{Event, Finish, Generation, Generator, Request};
use crate::error::{ErrorKind, Result};
use crate::llama::interop::BackendMask;
use crate::llama::interop::sampler::logits_at;

/// In-graph `dist` rarely misses, so several misses in a row mean unusable logits.
const MAX_REDRAWS: u32 = 4;

/// Requests that share a [`Generator`]'s context, as an iterator over their events.
///
/// Each item pairs an event with its request's index, in the order of adding. Every request ends
/// with one [`Event::Done`], whatever happens to the others. Decoding happens inside `next`, so
/// dropping the batch stops it.
#[must_use = "nothing is decoded until the batch is iterated"]
pub struct Batch<'a> {
    generator: &'a mut Generator,
    added: usize,
    waiting: VecDeque<(usize, Settings)>,
    running: Vec<Running>,
    events: VecDeque<(usize, Event)>,
}

struct Running {
    index: usize,
    slot: usize,
    sequence: Sequence,
    /// Where its logits are in the current batch, if it has any.
    output: Option<i32>,
    redraws: u32,
    outcome: Option<Result<Finish>>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(generator: &'a mut Generator) -> Self {
        Self {
            generator,
            added: 0,
            waiting: VecDeque::new(),
            running: Vec::new(),
            events: VecDeque::new(),
        }
    }

    /// Adds a request, also while others run, and gives its index.
    pub fn push(&mut self, request: Request) -> usize {
        self.waiting.push_back((self.added, request.settings));
        self.added += 1;
        self.added - 1
    }

    /// Ends a request with [`Finish::Cancelled`] and its output so far, unless it has ended.
    pub fn cancel(&mut self, index: usize) {
        if let Ok(at) = self.waiting.binary_search_by_key(&index, |(index, _)| *index) {
            self.waiting.remove(at);
            self.report(index, Ok(Generation::default()));
        } else if let Some(running) = self.running.iter_mut().find(|running| running.index == index)
        {
            running.outcome = Some(Ok(Finish::Cancelled));
            self.collect();
        }
    }

    fn report(&mut self, index: usize, result: Result<Generation>) {
        self.events.push_back((index, Event::Done(result)));
    }

    /// Starts the next request, if there is a slot. Prompts are decoded one after another, so that
    /// each can reuse what it shares with those before it.
    fn admit(&mut self) {
        let context = &mut self.generator.context;
        let is_free = |slot: &usize| self.running.iter().all(|running| running.slot != *slot);
        let free: Vec<_> = (0..context.slots()).filter(is_free).collect();
        if free.is_empty() || self.running.iter().any(|running| !running.sequence.has_sampled()) {
            return;
        }
        let Some((index, settings)) = self.waiting.pop_front() else { return };
        let mut sequence = match self.generator.start(settings) {
            Ok(sequence) => sequence,
            Err(error) => return self.report(index, Err(error)),
        };
        let outcome = sequence.run_ahead().transpose();

        // The slot with the least to lose, and then the most to give.
        let context = &mut self.generator.context;
        let cost = |&slot: &usize| {
            let shared = context.shared(slot, &sequence.tokens);
            (context.held(slot) - shared, Reverse(shared))
        };
        let slot = free.into_iter().min_by_key(cost).unwrap_or_default();
        if outcome.is_none() {
            context.reuse(slot, &sequence.tokens);
            sequence.result.reused_tokens = context.held(slot).min(sequence.result.prompt_tokens);
        }
        self.running.push(Running { index, slot, sequence, output: None, redraws: 0, outcome });
    }

    /// Decodes one batch, and samples for each sequence that got logits.
    fn step(&mut self) {
        let Generator { context, overlap, backend_masks, .. } = &mut *self.generator;
        // In order of age, so that the one prompt takes only the room that the others leave.
        for running in &mut self.running {
            running.output = context.add(running.slot, &running.sequence.tokens);
            if let (Some(input), Some(_)) = (backend_masks.get(running.slot), running.output) {
                // The graph reads its inputs first, so this mask can't overlap the decode.
                let start = Instant::now();
                running.outcome = running.set_graph_mask(input).err().map(Err);
                running.sequence.charge(start.elapsed());
            }
        }
        let mut sequences: Vec<_> =
            self.running.iter_mut().map(|running| &mut running.sequence).collect();
        let decoded = overlap.decode(context, &mut sequences);

        for running in self.running.iter_mut().filter(|running| running.outcome.is_none()) {
            running.outcome =
                decoded.clone().and_then(|()| running.sample(self.generator)).transpose();
        }
    }

    /// Passes on the sequences' events, and retires those that have ended.
    fn collect(&mut self) {
        for mut running in std::mem::take(&mut self.running) {
            self.events
                .extend(running.sequence.events.drain(..).map(|event| (running.index, event)));
            match running.outcome {
                Some(outcome) => self.report(
                    running.index,
                    outcome.and_then(|finish| running.sequence.finish(finish)),
                ),
                None => self.running.push(running),
            }
        }
    }
}

impl Running {
    /// The logits stay on the device, so the only way to learn whether the budget overrules the
    /// model is to draw without the budget first.
    fn set_graph_mask(&mut self, input: &BackendMask) -> Result<()> {
        match self.sequence.contested_mask()? {
            Some(mask) => input.set(&mask),
            None => input.replace(self.sequence.mask()?.as_deref()),
        }
        Ok(())
    }

    fn sample(&mut self, generator: &mut Generator) -> Result<Option<Finish>> {
        let Generator { context, backend_masks, .. } = generator;
        if !self.sequence.has_sampled() {
            let total = self.sequence.result.prompt_tokens;
            // Healing may have taken the last token off the prompt.
            let decoded = if self.output.is_some() { total } else { context.held(self.slot) };
            self.sequence.events.push(Event::Prompt { decoded: decoded.min(total), total });
        }
        let Some(output) = self.output else { return Ok(None) };
        let token =
            match backend_masks.get(self.slot).map(|mask| mask.sampled(context.llama(), output)) {
                None => self.sequence.pick(logits_at(context.llama(), output)?)?,
                Some(Err(error))
                    if error.kind() == ErrorKind::Sampling && self.redraws < MAX_REDRAWS =>
                {
                    self.redraws += 1;
                    return self.draw_again(context);
                }
                Some(token) => token?.0 as u32,
            };
        if self.sequence.overrules(token)? {
            return self.draw_again(context);
        }
        self.redraws = 0;
        self.sequence.accept(token)
    }

    /// Has the next batch decode the last token again, so that the graph samples once more.
    fn draw_again(&self, context: &mut Context) -> Result<Option<Finish>> {
        context.truncate(self.slot, self.sequence.tokens.len() - 1);
        Ok(None)
    }
}

impl Iterator for Batch<'_> {
    type Item = (usize, Event);

    fn next(&mut self) -> Option<Self::Item> {
        while self.events.is_empty() && !(self.waiting.is_empty() && self.running.is_empty()) {
            self.admit();
            self.collect();
            if !self.running.is_empty() {
                self.step();
                self.collect();
            }
        }
        self.events.pop_front()
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("waiting", &self.waiting.len())
            .field("running", &self.running.len())
            .finish_non_exhaustive()
    }
}
