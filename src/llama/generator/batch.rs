//! The decode loop, for any number of requests.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;
use std::time::Instant;

use super::context::Context;
use super::queue::{Queue, Starter};
use super::sequence::Sequence;
use super::{Event, Finish, Generation, Generator, Request};
use crate::error::{ErrorKind, Result};
use crate::llama::interop::BackendMask;
use crate::llama::interop::sampler::logits_at;
use crate::threads;
use crate::vocab::TokenId;

/// In-graph `dist` rarely misses, so several misses in a row mean unusable logits.
const MAX_REDRAWS: u32 = 4;

/// A prompt waits for an earlier one to be decoded if it can then reuse this many more tokens.
const WORTH_WAITING_FOR: usize = 16;

/// Picking from this many logits takes several times as long as starting a thread.
const LOGITS_PER_THREAD: usize = 2_000_000;

/// Requests that share a [`Generator`]'s context, as an iterator over their events.
///
/// Each item pairs an event with its request's index, in the order of adding. Every request ends
/// with one [`Event::Done`], whatever happens to the others. Decoding happens inside `next`, so
/// dropping the batch stops it.
#[must_use = "nothing is decoded until the batch is iterated"]
pub struct Batch<'a> {
    generator: &'a mut Generator,
    added: usize,
    waiting: Queue,
    running: Vec<Running>,
    events: VecDeque<(usize, Event)>,
}

struct Running {
    index: usize,
    slot: usize,
    sequence: Sequence,
    /// Where its logits are in the current batch, if it has any.
    output: Option<i32>,
    /// The token that the host has picked from those logits.
    picked: Option<Result<TokenId>>,
    has_prompt_ended: bool,
    redraws: u32,
    outcome: Option<Result<Finish>>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(generator: &'a mut Generator) -> Self {
        let starter = Starter {
            model: generator.model.clone(),
            context_size: generator.context_size,
            samples_in_graph: !generator.backend_masks.is_empty(),
        };
        let ahead = if generator.overlap.is_enabled() { generator.context.slots() } else { 0 };
        let waiting = Queue::new(starter, ahead);
        Self { generator, added: 0, waiting, running: Vec::new(), events: VecDeque::new() }
    }

    /// Adds a request, also while others run, and gives its index.
    pub fn push(&mut self, request: Request) -> usize {
        self.waiting.push(self.added, request.settings);
        self.added += 1;
        self.added - 1
    }

    /// Ends a request with [`Finish::Cancelled`] and its output so far, unless it has ended.
    pub fn cancel(&mut self, index: usize) {
        if self.waiting.remove(index) {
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

    /// Starts requests while there are free slots, and room for their prompts in the next decode.
    fn admit(&mut self) {
        while self.running.len() < self.generator.context.slots()
            && self.tokens_to_decode() < self.generator.context.batch_size()
            && let Some((index, sequence)) = self.waiting.pop(self.running.is_empty())
        {
            match sequence {
                Ok(sequence) if self.gains_by_waiting(&sequence.tokens) => {
                    return self.waiting.put_back(index, sequence);
                }
                Ok(sequence) => self.start(index, sequence),
                Err(error) => return self.report(index, Err(error)),
            }
        }
    }

    fn tokens_to_decode(&self) -> usize {
        let held = |running: &Running| self.generator.context.held(running.slot);
        self.running.iter().map(|it| it.sequence.tokens.len().saturating_sub(held(it))).sum()
    }

    /// Whether a prompt shares much more with one that is still to be decoded than with any that has been.
    fn gains_by_waiting(&self, prompt: &[TokenId]) -> bool {
        let context = &self.generator.context;
        let coming = self.running.iter().filter(|it| !it.has_prompt_ended && it.outcome.is_none());
        let shared = |it: &Running| {
            it.sequence.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
        };
        let Some(later) = coming.map(shared).max() else { return false };
        let now = (0..context.slots()).map(|slot| context.shared(slot, prompt)).max();
        context.can_copy() && later >= now.unwrap_or(0) + WORTH_WAITING_FOR
    }

    fn start(&mut self, index: usize, mut sequence: Sequence) {
        sequence.started = Instant::now();
        let outcome = sequence.run_ahead().transpose();

        // The slot with the least to lose, and then the most to give.
        let context = &mut self.generator.context;
        let cost = |&slot: &usize| {
            let shared = context.shared(slot, &sequence.tokens);
            (context.held(slot) - shared, Reverse(shared))
        };
        let is_free = |slot: &usize| self.running.iter().all(|running| running.slot != *slot);
        let slot = (0..context.slots()).filter(is_free).min_by_key(cost).unwrap_or_default();
        if outcome.is_none() {
            context.reuse(slot, &sequence.tokens);
            sequence.result.reused_tokens = context.held(slot).min(sequence.result.prompt_tokens);
        }
        self.running.push(Running {
            index,
            slot,
            sequence,
            output: None,
            picked: None,
            has_prompt_ended: false,
            redraws: 0,
            outcome,
        });
    }

    /// Decodes one batch, and samples for each sequence that got logits.
    fn step(&mut self) {
        let Generator { context, overlap, backend_masks, .. } = &mut *self.generator;
        // In order of age, so that prompts take only the room that the others leave.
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
        if decoded.is_ok() && backend_masks.is_empty() {
            self.pick_on_host();
        }

        for running in self.running.iter_mut().filter(|running| running.outcome.is_none()) {
            running.outcome =
                decoded.clone().and_then(|()| running.sample(self.generator)).transpose();
        }
    }

    /// Picks a token for each sequence that got logits, on several threads if there are many.
    fn pick_on_host(&mut self) {
        let mut rows = Vec::new();
        for running in self.running.iter_mut().filter(|running| running.outcome.is_none()) {
            match running.output.map(|output| logits_at(self.generator.context.llama(), output)) {
                Some(Ok(logits)) => rows.push((running, logits)),
                Some(Err(error)) => running.picked = Some(Err(error)),
                None => {}
            }
        }
        let logits: usize = rows.iter().map(|(_, logits)| logits.len()).sum();
        let threads = self.generator.threads.min(logits / LOGITS_PER_THREAD);
        threads::for_each(rows, threads, |(running, logits)| {
            running.picked = Some(running.sequence.pick(logits));
        });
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
        if !self.has_prompt_ended {
            self.has_prompt_ended = self.output.is_some();
            let total = self.sequence.result.prompt_tokens;
            // Healing may have taken the last token off the prompt.
            let decoded = if self.output.is_some() { total } else { context.held(self.slot) };
            self.sequence.events.push(Event::Prompt { decoded: decoded.min(total), total });
        }
        let Some(output) = self.output else { return Ok(None) };
        if let Some(picked) = self.picked.take() {
            return self.sequence.accept(picked?);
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
        while self.events.is_empty() && self.waiting.len() + self.running.len() > 0 {
            self.admit();
            self.collect();
            if !self.running.is_empty() {
                self.waiting.work_ahead();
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
