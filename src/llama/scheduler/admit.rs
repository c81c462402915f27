//! Has requests prepared, and gives them slots.
//!
//! Requests start in the order in which they came, except that they pass one that is slow to prepare.

use std::borrow::BorrowMut;
use std::cmp::Reverse;
use std::mem;
use std::time::Duration;

use super::decode::look_ahead;
use super::workers::Lane;
use super::{Entry, Scheduler, State};
use crate::cancel;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Generator;
use crate::llama::generator::context::{common_len, up_to_first_row};
use crate::llama::generator::samplers::{host_chooser, is_reproducible};
use crate::turn::{Draft, Memory, Turn};

/// Each request that is slow to prepare takes a thread, and may take much memory. Behind this many, the
/// others wait.
const MOST_SLOW_REQUESTS: usize = 8;

/// A prompt waits for an earlier one to be decoded if it can then reuse this many more tokens.
const WORTH_WAITING_FOR: usize = 16;

impl<G: BorrowMut<Generator>> Scheduler<G> {
    /// Gives out slots while there are free ones, and room for more prompts in the next decode. Then it has
    /// the next few requests prepared, which goes on during that decode.
    pub(super) fn admit(&mut self) {
        let Generator { overlap, context, .. } = self.generator.borrow();
        let has_threads = !self.keeps_in_step || overlap.is_enabled();
        let ahead = if has_threads { context.slots() } else { 0 };
        // A checkpoint must be planned before its place is decoded. So after giving out a slot, we look at the next
        // prompt even if there is no room for it.
        let (takes_checkpoints, mut looks_ahead) = (context.takes_checkpoints(), false);
        let mut next = 0;
        while (self.has_room() || looks_ahead)
            && let Some((&index, entry)) =
                self.entries.range(next..).find(|(_, it)| it.slot.is_none())
        {
            next = index + 1;
            let is_alone = self.keeps_in_step && self.taken_slots().next().is_none();
            let lane = if has_threads && !is_alone { Lane::Shared } else { Lane::Caller };
            if entry.is_queued() && !self.prepare(index, lane) {
                break;
            }
            self.take_back(index, true);
            let Some(turn) = self.entries.get(&index).and_then(Entry::turn) else { continue };
            if let Some((slot, len)) = self.worth_waiting_for(turn) {
                self.generator.borrow_mut().context.expect_to_share(slot, len);
                if self.generator.borrow().context.can_share_later() {
                    break;
                }
            }
            if !self.has_room() {
                break;
            }
            self.give_slot(index);
            looks_ahead = takes_checkpoints;
        }
        let is_ahead = |(_, entry): &(_, &Entry)| entry.started.is_none() && !entry.is_slow();
        while self.active().filter(is_ahead).count() < ahead
            && let Some(&index) = self.entries.keys().nth(self.active().count())
            && self.prepare(index, Lane::Shared)
        {}
        self.for_preparing.start();
    }

    /// Sets about making a queued request's turn, unless too many are slow. Gives whether it did.
    fn prepare(&mut self, index: usize, lane: Lane) -> bool {
        let is_slow = |(_, entry): &(_, &Entry)| entry.started.is_none() && entry.is_slow();
        if self.active().filter(is_slow).count() >= MOST_SLOW_REQUESTS {
            return false;
        }
        let State::Queued(mut request) = mem::take(&mut self.entry(index).state) else {
            unreachable!("only a queued request is prepared")
        };
        let Generator { model, context, context_size, backend_masks, memory, .. } =
            self.generator.borrow();
        request.options.most_rows = Some(context.batch_size());
        request.options.no_repair |= !backend_masks.is_empty();
        if !backend_masks.is_empty() || !context.goes_back_cheaply() {
            request.options.draft = Draft::Off;
        }
        // Earlier outputs change the sizes of decodes, and so may change the text.
        let is_reproducible = is_reproducible(&request, model);
        let is_apart = is_reproducible && request.options.draft == Draft::Auto;
        let memory = if is_apart { Memory::default() } else { memory.clone() };
        let (model, context_size) = (model.clone(), *context_size);
        let (samples_in_graph, keeps_in_step) = (!backend_masks.is_empty(), self.keeps_in_step);
        let work = move || -> Result<_> {
            cancel::check()?;
            let options = &request.options;
            let has_own_sampling = options.sampling.is_some() || !options.logit_bias.is_empty();
            if samples_in_graph
                && (has_own_sampling
                    || options.needs_logits()
                    || options.confidence
                    || options.likeliest.is_some())
            {
                let message = "with backend sampling, a request can't have its own sampling, \
                               probabilities or confidence, or be explained";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            let chooser = host_chooser(&request, &model)?;
            let mut turn = Turn::with_chooser(*request, model.tokenizer(), context_size, chooser)?;
            turn.guess_from(memory);
            // A batch computes masks during the decode, since it can wait for them afterwards.
            if !keeps_in_step {
                look_ahead(&mut turn)?;
            }
            Ok(Box::new(turn))
        };
        let pending = self.for_preparing.run(lane, || (work(), Duration::ZERO));
        let entry = self.entry(index);
        (entry.state, entry.is_reproducible) = (State::Working(pending), is_reproducible);
        true
    }

    fn has_room(&self) -> bool {
        let context = &self.generator.borrow().context;
        let undecoded = |(_, entry): (_, &Entry)| {
            Some(entry.turn()?.tokens().len().saturating_sub(context.held(entry.slot?)))
        };
        self.taken_slots().count() < context.slots()
            && self.active().filter_map(undecoded).sum::<usize>() < context.batch_size()
    }

    fn taken_slots(&self) -> impl Iterator<Item = usize> {
        self.active().filter_map(|(_, entry)| entry.slot)
    }

    /// A slot whose prompt is still to be decoded, and how many tokens it shares with this turn, if that is much
    /// more than any slot can give now.
    fn worth_waiting_for(&self, turn: &Turn) -> Option<(usize, usize)> {
        let (prompt, salt) = (up_to_first_row((turn.tokens(), turn.wanted())), turn.cache_salt());
        let context = &self.generator.borrow().context;
        let coming = self.active().filter(|(_, it)| it.first_logits.is_none());
        let coming = coming.filter_map(|(_, it)| it.slot.zip(it.turn()));
        let (slot, later) = coming
            .filter(|(_, it)| it.cache_salt() == salt)
            .map(|(slot, it)| (slot, common_len(it.tokens(), &prompt[..prompt.len() - 1])))
            .max_by_key(|&(_, len)| len)?;
        let now = (0..context.slots()).map(|slot| context.shared(slot, prompt, salt)).max();
        (later >= now.unwrap_or(0) + WORTH_WAITING_FOR).then_some((slot, later))
    }

    /// Gives a ready request the free slot with the least to lose, and then the most to give.
    fn give_slot(&mut self, index: usize) {
        let taken = Vec::from_iter(self.taken_slots());
        let Generator { context, model, .. } = self.generator.borrow_mut();
        let Some(entry) = self.entries.get_mut(&index) else { return };
        let State::Ready(turn) = &entry.state else { return };
        let tokens = up_to_first_row((turn.tokens(), turn.wanted()));
        let cost = |&slot: &usize| {
            let shared = context.shared(slot, tokens, turn.cache_salt());
            (context.held(slot) - shared, Reverse(shared))
        };
        let free = (0..context.slots()).filter(|slot| !taken.contains(slot));
        let Some(slot) = free.min_by_key(cost) else { return };
        context.reuse(slot, tokens, turn.cache_salt(), model.vocabulary());
        (entry.slot, entry.grammar_time) = (Some(slot), Duration::ZERO);
        if entry.started.is_none() {
            entry.started = Some((self.clock)());
            entry.reused_tokens = context.held(slot).min(turn.prompt_tokens());
        }
    }
}

impl Entry {
    /// Its turn, if it is ready.
    pub(super) fn turn(&self) -> Option<&Turn> {
        if let State::Ready(turn) = &self.state { Some(turn) } else { None }
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(self.state, State::Queued(_))
    }

    fn is_slow(&self) -> bool {
        matches!(&self.state, State::Working(pending) if pending.is_slow())
    }
}
