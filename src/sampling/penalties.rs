//! Lowers the logits of the tokens in the recent output.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::vocab::TokenId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Penalties {
    pub(crate) repeat: f32,
    pub(crate) frequency: f32,
    pub(crate) presence: f32,
    pub(crate) window: u16,
}

impl Penalties {
    /// The logit of a token that the recent output holds `count` times, which is once or more.
    pub(super) fn apply(&self, logit: f32, count: u32) -> f32 {
        // Dividing a negative logit would raise it.
        let scaled = if logit <= 0.0 { logit * self.repeat } else { logit / self.repeat };
        scaled - (count as f32 * self.frequency + self.presence)
    }
}

/// The recent output.
#[derive(Clone, Debug, Default)]
pub(super) struct Recent {
    tokens: VecDeque<TokenId>,
    pub(super) counts: FxHashMap<TokenId, u32>,
}

impl Recent {
    pub(super) fn push(&mut self, token: TokenId, window: usize) {
        self.tokens.push_back(token);
        *self.counts.entry(token).or_default() += 1;
        if self.tokens.len() > window
            && let Some(oldest) = self.tokens.pop_front()
            && let Some(count) = self.counts.remove(&oldest).filter(|&count| count > 1)
        {
            self.counts.insert(oldest, count - 1);
        }
    }
}
