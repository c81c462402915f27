//! One decode, and a token for each request that gets logits from it.

use std::borrow::BorrowMut;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::pace::{Load, is_like_a_prompt};
use super::workers::Lane;
use super::{PATIENCE, Scheduler, State, drafts};
use crate::error::{ErrorKind, Result};
use crate::llama::Generator;
use crate::llama::interop::BackendMask;
use crate::llama::interop::sampler::logits_at;
use crate::threads;
use crate::turn::{Event, Turn};
use crate::vocab::TokenId;

/// In-graph `dist` rarely misses, so several misses in a row mean unusable logits.
const MAX_REDRAWS: u32 = 4;

/// Picking from this many logits takes several times as long as starting a thread.
const LOGITS_PER_THREAD: usize = 2_000_000;

/// One request's part in a decode.
pub(super) struct Row {
    index: usize,
    slot: usize,
    pub(super) turn: Box<Turn>,
    pub(super) is_in_prompt: bool,
    /// Where its logits are in the batch, if it gets any.
    output: Option<Range<i32>>,
    /// The same for the further branches of a request that scores choices.
    branches: Vec<Range<i32>>,
    /// What the host has taken from those logits, or a fault.
    picked: Result<Option<Picked>>,
}

enum Picked {
    OnHost(TokenId),
    InGraph(TokenId),
    /// A copy of the logits, since the turn needs its grammar to make use of them.
    Rows(Vec<Vec<f32>>),
}

impl<G: BorrowMut<Generator>> Scheduler<G> {
    /// Decodes for the ready requests that have slots. Gives whether there were any.
    pub(super) fn decode(&mut self) -> bool {
        let (rows, load) = self.fill_batch();
        if rows.is_empty() {
            return false;
        }
        let indexes = Vec::from_iter(rows.iter().map(|row| row.index));
        let Generator { context, overlap, .. } = self.generator.borrow_mut();
        let size = context.pending();
        let (start, mut decoded_at) = ((self.clock)(), None);
        let decode = || context.decode().inspect(|()| decoded_at = Some((self.clock)()));
        let mut rows = match overlap.compute_masks_during(decode, rows, &mut self.for_steps) {
            Ok(rows) => rows,
            Err(error) => {
                indexes.into_iter().for_each(|index| self.end(index, Err(error.clone())));
                return true;
            }
        };
        let (decoded_at, now) = (decoded_at.unwrap_or(start), (self.clock)());
        self.pick_on_host(&mut rows);
        // A GPU's decode has ended only once its logits have been read.
        self.record_time(size, load, (self.clock)() - start);
        for mut row in rows {
            let entry = self.entry(row.index);
            entry.timings.decode += (decoded_at - start) / indexes.len() as u32;
            if row.is_in_prompt {
                entry.first_logits = row.output.as_ref().map(|_| now);
                self.report_prompt(&row);
            } else {
                entry.decodes += 1;
                entry.timings.constraint += now - decoded_at;
                // The caller of a batch can cancel only between two events.
                if self.keeps_in_step && !row.turn.streams() {
                    self.events.push((row.index, Event::Decoded));
                }
            }
            match self.sampled(&mut row) {
                Ok(Some(picked)) => self.advance(row, picked),
                Ok(None) => self.settle(row.index, Ok(row.turn)),
                Err(error) => self.end(row.index, Err(error)),
            }
        }
        true
    }

    fn record_time(&mut self, tokens: usize, load: Load, mut time: Duration) {
        if load.prompt_tokens == 0 && tokens > 0 {
            let costs = &mut self.generator.borrow_mut().costs;
            costs.record(tokens, time);
            // Slices are measured in plain steps, so that drafts don't make them longer.
            time = time.mul_f32(costs.of(tokens.saturating_sub(load.guessed)) / costs.of(tokens));
        }
        self.pace.record(load, time);
    }

    fn fill_batch(&mut self) -> (Vec<Row>, Load) {
        let entries = &self.entries;
        self.forked
            .take_if(|(index, slot)| entries.get(index).is_none_or(|it| it.slot != Some(*slot)));
        if self.forked.is_none() {
            self.generator.borrow_mut().context.clear_spares();
        }
        let ready = self.active().filter(|(_, entry)| entry.turn().is_some());
        let mut ready = Vec::from_iter(ready.filter_map(|(index, it)| {
            Some((it.first_logits.is_none(), it.started, index, it.slot?))
        }));
        // Prompts come last, so that they take only the room that the others leave.
        ready.sort_unstable();
        let mut load = Load { guessed: self.add_drafts(), ..Load::default() };
        let row = |(is_in_prompt, _, index, slot)| {
            // The shapes of a batch's decodes, or of a lone request's, must not depend on the clock.
            let is_paced = !self.keeps_in_step && self.is_another_generating(index);
            let entry = self.entry(index);
            let State::Ready(mut turn) = mem::take(&mut entry.state) else { return None };
            let Generator { context, backend_masks, .. } = self.generator.borrow_mut();
            let wanted = (turn.tokens(), turn.wanted());
            let (trunk, branches) = turn.branches().unwrap_or_default();
            let may_fork =
                !branches.is_empty() && *self.forked.get_or_insert((index, slot)) == (index, slot);
            let spares = if may_fork { context.fork(slot, trunk, &branches) } else { Vec::new() };
            context.follow(slot, wanted, &branches);
            let held = context.held(slot);
            let has_prompt = is_in_prompt || is_like_a_prompt(wanted.0.len() - wanted.1 - held);
            let most = match is_paced && has_prompt {
                true if is_in_prompt && self.pace.needs_a_step(load) => 0,
                true => self.pace.room(load),
                false => usize::MAX,
            };
            let (output, mut picked) = (context.add(slot, wanted, most), Ok(None));
            match has_prompt {
                true => load.prompt_tokens += context.held(slot) - held,
                false => load.streams += 1,
            }
            let add = |(spare, branch)| {
                output.as_ref().and_then(|_| context.add(spare, branch, usize::MAX))
            };
            let branches = spares.into_iter().zip(branches).map_while(add).collect();
            if let (Some(input), Some(_)) = (backend_masks.get(slot), &output) {
                // The graph reads its inputs first, so this mask can't overlap the decode.
                let start = (self.clock)();
                picked = set_graph_mask(&mut turn, input).map(|()| None);
                let time = (self.clock)() - start;
                self.entry(index).timings.constraint += time * u32::from(!is_in_prompt);
            }
            Some(Row { index, slot, turn, is_in_prompt, output, branches, picked })
        };
        (ready.into_iter().filter_map(row).collect(), load)
    }

    fn is_another_generating(&self, index: usize) -> bool {
        self.active().any(|(other, it)| other != index && it.slot.and(it.first_logits).is_some())
    }

    fn report_prompt(&mut self, row: &Row) {
        let (total, held) =
            (row.turn.prompt_tokens(), self.generator.borrow().context.held(row.slot));
        // Healing may have taken the last token off the prompt.
        let decoded = if row.output.is_some() { total } else { held.min(total) };
        self.events.push((row.index, Event::Prompt { decoded, total }));
    }

    /// Picks a token for each row that got logits, on several threads if there are many.
    fn pick_on_host(&self, rows: &mut [Row]) {
        let Generator { context, backend_masks, threads, model, .. } = self.generator.borrow();
        let on_host = rows.iter_mut().filter(|_| backend_masks.is_empty());
        let picks = on_host.filter_map(|row| {
            let places = row.output.clone()?.chain(row.branches.iter().cloned().flatten());
            Some((places.map(|at| logits_at(context.llama(), at)).collect(), row))
        });
        let picks = Vec::from_iter(picks);
        let threads = (picks.len() * model.vocabulary().len() / LOGITS_PER_THREAD).min(*threads);
        threads::for_each(picks, threads, |(logits, row): (Result<Vec<&[f32]>>, _)| {
            let picked = logits.and_then(|logits| match row.turn.picks_one() {
                true => row.turn.pick(logits[0]).map(Picked::OnHost),
                false => Ok(Picked::Rows(logits.into_iter().map(Vec::from).collect())),
            });
            row.picked = picked.map(Some);
        });
    }

    /// What the decode gave a row. With nothing, the next decode has its turn's last token.
    fn sampled(&mut self, row: &mut Row) -> Result<Option<Picked>> {
        let Generator { context, backend_masks, .. } = self.generator.borrow();
        let (Ok(None), Some(output)) = (&row.picked, &row.output) else {
            return mem::replace(&mut row.picked, Ok(None));
        };
        let drawn = backend_masks[row.slot].sampled(context.llama(), output.start);
        let redraws = &mut self.entry(row.index).redraws;
        if drawn.as_ref().is_err_and(|error| error.kind() == ErrorKind::Sampling)
            && *redraws < MAX_REDRAWS
        {
            *redraws += 1;
            return Ok(None);
        }
        *redraws = 0;
        let token = drawn?.0 as TokenId;
        Ok((!row.turn.overrules(token)?).then_some(Picked::InGraph(token)))
    }

    /// Has a turn take its token, and do the grammar's work up to the next one.
    fn advance(&mut self, Row { index, mut turn, .. }: Row, picked: Picked) {
        let (clock, keeps_in_step) = (Arc::clone(&self.clock), self.keeps_in_step);
        let entry = self.entry(index);
        (entry.step_began, entry.has_guessed) = (Some(clock()), false);
        let lane = match entry.last_step {
            _ if keeps_in_step => Lane::Caller,
            time if time < PATIENCE => Lane::Shared,
            _ => Lane::Own,
        };
        let pending = self.for_steps.run(lane, move || {
            let start = clock();
            let accepted = match picked {
                Picked::OnHost(token) => turn.take(token),
                Picked::InGraph(token) => turn.accept(token),
                Picked::Rows(rows) => turn.feed_branches(&rows),
            };
            let masks = |()| if keeps_in_step { Ok(()) } else { look_ahead(&mut turn) };
            if let Err(error) = accepted.and_then(masks) {
                turn.abandon(Some(error));
            }
            (Ok(turn), clock() - start)
        });
        self.entry(index).state = State::Working(pending);
    }
}

/// Does all that the next decode and the next pick need of a turn's grammar.
pub(super) fn look_ahead(turn: &mut Turn) -> Result<()> {
    turn.compute_masks().map(|()| drafts::guess(turn))
}

/// The logits stay on the device, so the only way to learn whether the budget overrules the model is to
/// draw without the budget first.
fn set_graph_mask(turn: &mut Turn, input: &BackendMask) -> Result<()> {
    match turn.mask_before_budget()? {
        Some(mask) => input.set(&mask),
        None => input.replace(turn.mask()?.as_deref()),
    }
    Ok(())
}
