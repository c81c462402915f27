//! One pick, from the first stage that drops tokens to the draw.

use super::candidates::{self, Candidate};
use super::logits::MaskedLogits;
use super::penalties::Recent;
use super::stages::Stage;
use crate::vocab::TokenId;

/// With top-p and no top-k, the candidates are first looked for this far below the highest logit, and then
/// further by this much each time.
const FIRST_DEPTH: f32 = 5.0;
const MORE_DEPTH: f32 = 2.0;
/// Past this depth, all tokens are taken.
const LAST_DEPTH: f32 = 25.0;

pub(super) struct Step<'a> {
    pub(super) logits: MaskedLogits<'a>,
    /// What `logits` are still to be divided by.
    pub(super) temperature: f32,
    pub(super) stages: &'a [Stage],
    pub(super) is_greedy: bool,
    pub(super) recent: &'a Recent,
    pub(super) list: &'a mut Vec<Candidate>,
}

impl Step<'_> {
    /// `draw` is from 0 to 1. llama.cpp lays the candidates out by rank once a stage has sorted them, and
    /// else by token. The same order is used here, so that a draw falls on the same token.
    pub(super) fn pick(&mut self, draw: f64) -> TokenId {
        if self.is_greedy {
            return self.logits.likeliest();
        } else if self.stages.is_empty() && self.logits.highest().is_finite() {
            return self.pick_among_all(draw);
        }
        self.narrow();
        let sum = candidates::weigh(self.list) * draw;
        let is_ranked = self.stages.iter().any(|it| matches!(it, Stage::TopK(_) | Stage::TopP(_)));
        let index = if is_ranked {
            candidates::reach_by_rank(self.list, sum)
        } else {
            candidates::reach_in_order(self.list, sum)
        };
        self.list[index].token
    }

    pub(super) fn candidates(&mut self) -> Vec<(TokenId, f32)> {
        if self.is_greedy {
            return vec![(self.logits.likeliest(), 1.0)];
        }
        self.narrow();
        let total = candidates::weigh(self.list) as f32;
        self.list.sort_unstable_by(Candidate::by_rank);
        self.list.iter().map(|it| (it.token, it.weight / total)).collect()
    }

    /// Draws a block by its weight, and then a token in it.
    fn pick_among_all(&mut self, draw: f64) -> TokenId {
        let (scale, highest) = (self.temperature.recip(), self.logits.highest());
        let weights: Vec<_> = self.logits.block_weights(scale).collect();
        let (mut sum, mut block) = (weights.iter().sum::<f64>() * draw, 0);
        for (index, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            block = index;
            if sum <= weight {
                break;
            }
            sum -= weight;
        }
        self.list.clear();
        self.logits.collect_block(block, f32::MIN, self.list);
        self.list.iter_mut().for_each(|it| it.weight = ((it.logit - highest) * scale).exp());
        self.list[candidates::reach_in_order(self.list, sum)].token
    }

    /// Leaves in the list the candidates that pass all stages.
    fn narrow(&mut self) {
        let (highest, mut stages) = (self.logits.highest(), self.stages);
        match stages.first() {
            // Softmax turns +∞ into NaN. Its limit gives those tokens equal shares, and the rest none.
            _ if highest == f32::INFINITY => {
                self.logits.collect(highest, self.list);
                self.list.iter_mut().for_each(|it| it.logit = 0.0);
            }
            Some(&Stage::TopK(count)) => self.collect(self.logits.reached_by(count)),
            // The stage itself decides the tokens at the very edge, which rounding could move.
            Some(&Stage::MinP(p)) => self.collect(highest + (p.ln() - 0.01) * self.temperature),
            Some(&Stage::TopP(p)) => {
                self.collect_top_p(p);
                stages = &stages[1..];
            }
            _ => self.collect(f32::NEG_INFINITY),
        }
        stages.iter().for_each(|&stage| self.apply(stage));
    }

    fn collect(&mut self, least: f32) {
        self.logits.collect(least, self.list);
        self.list.iter_mut().for_each(|it| it.logit /= self.temperature);
    }

    /// Top-p as the first stage. It needs the weight of all tokens, but a list of only the likeliest.
    fn collect_top_p(&mut self, p: f32) {
        let total: f64 = self.logits.block_weights(self.temperature.recip()).sum();
        let (wanted, mut depth) = (total * f64::from(p), FIRST_DEPTH);
        loop {
            let least = self.logits.highest() - depth * self.temperature;
            self.collect(if depth > LAST_DEPTH { f32::NEG_INFINITY } else { least });
            let found = candidates::weigh(self.list);
            if found >= wanted || depth > LAST_DEPTH {
                break;
            }
            // The further the weight is from enough, the further to go.
            depth += MORE_DEPTH.max(((total - found) / (total - wanted)).ln() as f32);
        }
        let last = candidates::reach_by_rank(self.list, wanted);
        self.list.truncate(last + 1);
    }

    fn apply(&mut self, stage: Stage) {
        let list = &mut *self.list;
        match stage {
            Stage::TopK(count) => candidates::keep_likeliest(list, count),
            Stage::TopP(p) => {
                let wanted = candidates::weigh(list) * f64::from(p);
                let last = candidates::reach_by_rank(list, wanted);
                list.truncate(last + 1);
            }
            Stage::MinP(p) => {
                let least = candidates::highest(list) + p.ln();
                list.retain(|it| it.logit >= least);
            }
            Stage::Temperature(value) => list.iter_mut().for_each(|it| it.logit /= value),
            Stage::Penalties(penalties) => {
                for candidate in list {
                    if let Some(&count) = self.recent.counts.get(&candidate.token) {
                        candidate.logit = penalties.apply(candidate.logit, count);
                    }
                }
            }
        }
    }
}
