//! Chooses how many guessed tokens go into a decode, from their chances and from what a decode costs.

use std::borrow::BorrowMut;
use std::mem;
use std::time::Duration;

use super::{Scheduler, State};
use crate::llama::Generator;
use crate::llama::generator::context::up_to_first_row;
use crate::turn::{Draft, Guess, Turn};

/// Under `auto`, a guess has at most this many tokens, and at least this chance.
const MOST_AUTO_TOKENS: usize = 15;
const LEAST_AUTO_CHANCE: f32 = 0.1;

/// Chances and costs are estimates, so only this share of a guess's expected saving is counted on.
const TRUST: f32 = 0.9;

/// llama.cpp's CPU kernels multiply four tokens at a time. This is the further cost when 0, 1, 2 or 3 are left over.
const LEFT_OVER: [f32; 4] = [0.0, 0.2, 0.1, 0.4];

/// Decodes of up to this many tokens are measured.
const MEASURED_SIZES: usize = 64;

/// How much of each measurement goes into an average.
const WEIGHT: f32 = 0.15;

/// With each decode, what was measured of the other sizes fades by this much, so that they get another try.
const FADING: f32 = 0.001;

/// What a decode of each number of tokens costs, where one token costs about 1.
#[derive(Clone)]
pub(in crate::llama) struct Costs {
    /// The seconds for a cost of 1. It follows the length of the context and the machine's load.
    unit: Option<f32>,
    /// For each size, its measured cost over its usual one.
    factors: [f32; MEASURED_SIZES + 1],
}

impl Costs {
    /// A rough curve for a Q8_0 or Q4_0 model on one core.
    pub(in crate::llama) const USUAL: Self =
        Self { unit: None, factors: [1.0; MEASURED_SIZES + 1] };

    pub(super) fn of(&self, tokens: usize) -> f32 {
        let usual =
            if tokens <= 1 { 1.0 } else { 1.0 + 0.4 * tokens as f32 + LEFT_OVER[tokens % 4] };
        usual * self.factors[tokens.min(MEASURED_SIZES)]
    }

    pub(super) fn record(&mut self, tokens: usize, time: Duration) {
        if tokens > MEASURED_SIZES || time.is_zero() {
            return;
        }
        let seconds = time.as_secs_f32() / self.of(tokens);
        let unit = self.unit.get_or_insert(seconds);
        // One decode that was interrupted shouldn't count for much.
        let surprise = (seconds / *unit).clamp(0.5, 2.0);
        *unit *= surprise.powf(WEIGHT / 2.0);
        self.factors.iter_mut().for_each(|factor| *factor += (1.0 - *factor) * FADING);
        self.factors[tokens] *= surprise.powf(WEIGHT);
    }

    /// How many of `guesses`, the likeliest first, gain the most in a decode that has `tokens` for so many
    /// `requests`. A right guess saves its request's part of a later decode.
    fn worth(&self, guesses: &[&Guess], tokens: usize, requests: usize) -> usize {
        let (mut size, mut saved, mut best) = (tokens, 0.0, (0, 0.0));
        for (count, guess) in (1..).zip(guesses) {
            let forced = self.of(requests + guess.tokens.len() - 1) - self.of(requests);
            saved += TRUST * guess.chance * (self.of(requests) / requests as f32 + forced);
            size += guess.tokens.len();
            let gain = saved - (self.of(size) - self.of(tokens));
            best = if gain > best.1 { (count, gain) } else { best };
        }
        best.0
    }
}

/// Has a turn that is ready for logits work out its guesses. That needs its grammar, so it is a worker's job.
pub(super) fn guess(turn: &mut Turn) {
    match turn.draft_setting() {
        Draft::Auto => turn.guess_ahead(MOST_AUTO_TOKENS, LEAST_AUTO_CHANCE),
        Draft::Off => {}
        Draft::Tokens(most) => turn.guess_ahead(most, 0.0),
    }
}

impl<G: BorrowMut<Generator>> Scheduler<G> {
    /// Gives the ready requests that have slots their drafts for the next decode, and counts those tokens.
    pub(super) fn add_drafts(&mut self) -> usize {
        let Generator { context, costs, .. } = self.generator.borrow();
        let (mut tokens, mut is_reproducible, mut turns) = (0, false, Vec::new());
        for entry in self.entries.values_mut().take_while(|it| !it.is_queued()) {
            let (State::Ready(turn), Some(slot)) = (&mut entry.state, entry.slot) else { continue };
            turn.draft_guesses(0);
            let known = up_to_first_row((turn.tokens(), turn.wanted()));
            tokens += turn.tokens().len() - context.shared(slot, known, turn.cache_salt());
            is_reproducible |= entry.is_reproducible;
            // In a batch, what the memory holds mustn't depend on when a request was prepared.
            if self.keeps_in_step && !mem::replace(&mut entry.has_guessed, true) {
                guess(turn);
            }
            turns.push(turn);
        }
        // Logits depend slightly on a decode's size, so where the text must repeat, that can't depend on the clock.
        let is_fixed = is_reproducible && (self.keeps_in_step || turns.len() == 1);
        let costs = if is_fixed { &Costs::USUAL } else { costs };

        let is_auto = |row: usize| turns[row].draft_setting() == Draft::Auto;
        let each = turns
            .iter()
            .enumerate()
            .flat_map(|(row, it)| it.guesses().iter().map(move |it| (row, it)));
        let mut all = Vec::from_iter(each);
        all.sort_by(|a, b| is_auto(a.0).cmp(&is_auto(b.0)).then(b.1.chance.total_cmp(&a.1.chance)));
        let mut size = tokens;
        all.retain(|(_, guess)| {
            size += guess.tokens.len();
            size <= context.batch_size()
        });
        let (asked, optional) = all.split_at(all.partition_point(|&(row, _)| !is_auto(row)));
        tokens += asked.iter().map(|(_, guess)| guess.tokens.len()).sum::<usize>();
        let optional = Vec::from_iter(optional.iter().map(|&(_, guess)| guess));
        let mut counts = vec![0; turns.len()];
        let taken = asked.len() + costs.worth(&optional, tokens, turns.len());
        all[..taken].iter().for_each(|&(row, _)| counts[row] += 1);
        turns.into_iter().zip(counts).map(|(turn, count)| turn.draft_guesses(count)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(costs: &Costs, chances: &[f32], requests: usize) -> usize {
        let guesses =
            Vec::from_iter(chances.iter().map(|&chance| Guess { tokens: vec![0], chance }));
        costs.worth(&Vec::from_iter(&guesses), requests, requests)
    }

    #[test]
    fn a_guess_is_taken_only_where_it_pays() {
        let chances = [0.9, 0.8, 0.6, 0.3, 0.2];
        assert_eq!(taken(&Costs::USUAL, &chances, 1), 3);
        assert_eq!(taken(&Costs::USUAL, &chances, 8), 0);
        assert_eq!(taken(&Costs::USUAL, &[0.95, 0.95, 0.95, 0.95, 0.5], 8), 4);
        assert_eq!(taken(&Costs::USUAL, &[0.6, 0.4], 1), 0);
    }

    #[test]
    fn the_measured_costs_replace_the_usual_ones() {
        for (milliseconds, expected) in
            [([20, 20, 21, 21, 22, 22], 5), ([20, 45, 65, 85, 99, 120], 0)]
        {
            let mut costs = Costs::USUAL;
            for (tokens, time) in (1..).zip(milliseconds).cycle().take(300) {
                costs.record(tokens, Duration::from_millis(time));
            }
            assert_eq!(taken(&costs, &[0.9, 0.8, 0.6, 0.3, 0.2], 1), expected);
        }
    }
}
