//! Brings a slot in step with a request's tokens, with as little decoding as the model's cache allows.
//!
//! A full cache can go back to any token. The others can't, so they go back to a [checkpoint](super::checkpoints),
//! and decode the tokens after it again. This file also decides where checkpoints are worth having.

use std::sync::Arc;

use llama_cpp_2::context::session::LlamaStateSeqFlags;

use super::checkpoints::Purpose;
use super::{BRANCH_TOKENS, Context};
use crate::llama::architecture::Memory;
use crate::turn::Wanted;
use crate::vocab::{TokenId, Vocabulary};

/// All of a slot's state but the layers that attend to every token.
const PARTIAL: LlamaStateSeqFlags = LlamaStateSeqFlags::PARTIAL_ONLY;

/// A checkpoint costs a copy and often a decode, so it must save a later prompt this many tokens.
const SHARING_SLACK: usize = 16;

/// The same for a place that a request has gone back to. A repair returns there many times.
const RETURN_SLACK: usize = 4;

/// A recurrent state gets a checkpoint after about so many tokens, in case its request goes back.
const RECURRENT_SPACING: usize = 64;

/// The same for a sliding window, unless that is longer. Its cache has about this many cells to spare, so it needs
/// no checkpoint for a short way back.
const WINDOW_SPACING: usize = 512;

/// How many tokens two texts start with in common.
pub(in crate::llama) fn common_len(a: &[TokenId], b: &[TokenId]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The tokens up to the first one whose logits are wanted.
pub(in crate::llama) fn up_to_first_row((tokens, rows): Wanted<'_>) -> &[TokenId] {
    &tokens[..=tokens.len() - rows]
}

fn before_rows((tokens, rows): Wanted<'_>) -> &[TokenId] {
    &tokens[..tokens.len() - rows]
}

/// Where a later prompt is likely to part from this one: after its first message, which has the system prompt and
/// the tools, and after its last two. A message is taken to end at the first special token after some length.
fn message_ends(prompt: &[TokenId], vocabulary: &Vocabulary) -> Vec<usize> {
    let mut ends = Vec::new();
    for (position, &token) in prompt.iter().enumerate() {
        if position >= ends.last().unwrap_or(&0) + SHARING_SLACK && vocabulary.is_special(token) {
            ends.push(position);
        }
    }
    if ends.len() > 3 {
        ends.drain(1..ends.len() - 2);
    }
    ends
}

impl Context {
    /// Whether a request can take back its last few tokens with nothing to decode again. If not, each rejected draft
    /// costs the restoring of a checkpoint, and a decode of the tokens since.
    pub(in crate::llama) fn goes_back_cheaply(&self) -> bool {
        matches!(self.memory, Memory::Full | Memory::SlidingWindow(_))
    }

    pub(in crate::llama) fn takes_checkpoints(&self) -> bool {
        self.checkpoints.are_enabled()
    }

    /// Whether one slot can take over a start of another's tokens that is yet to be decoded.
    pub(in crate::llama) fn can_share_later(&self) -> bool {
        self.memory.can_copy() && (self.goes_back_cheaply() || self.takes_checkpoints())
    }

    /// How many of `tokens` need no decoding if they go into this slot as it is. That never
    /// includes the last one, whose logits are wanted.
    pub(in crate::llama) fn shared(&self, slot: usize, tokens: &[TokenId], salt: &str) -> usize {
        self.resumable(slot, self.matching(slot, tokens, salt))
    }

    /// What [`Self::shared`] would be in a full cache.
    fn matching(&self, slot: usize, tokens: &[TokenId], salt: &str) -> usize {
        let is_own = *self.salts[slot] == *salt;
        if is_own { common_len(&self.slots[slot], &tokens[..tokens.len() - 1]) } else { 0 }
    }

    /// The most of the slot's first `len` tokens that the model can go on from.
    fn resumable(&self, slot: usize, len: usize) -> usize {
        if self.is_in_cache(slot, len) { len } else { self.checkpoints.last_within(slot, len) }
    }

    /// Whether the cache itself has all that a token needs which follows the slot's first `len` tokens.
    fn is_in_cache(&self, slot: usize, len: usize) -> bool {
        match self.memory {
            _ if len == self.held(slot) => true,
            Memory::Full => true,
            Memory::Recurrent { .. } => false,
            // llama.cpp removes and copies a range without complaint even if it has overwritten
            // a part of it. It keeps every position from the oldest one that it reports.
            Memory::SlidingWindow(window) => {
                let first_needed = (len + 1).saturating_sub(window);
                let oldest = self.llama.kv_cache_seq_pos_min(slot as i32);
                usize::try_from(oldest).is_ok_and(|oldest| oldest <= first_needed)
            }
        }
    }

    /// Gives `slot` to a new request. It is left with the longest start of `tokens` that any slot can give it, and
    /// with plans for the checkpoints that later prompts may need.
    pub(in crate::llama) fn reuse(
        &mut self,
        slot: usize,
        tokens: &[TokenId],
        salt: &Arc<str>,
        vocabulary: &Vocabulary,
    ) {
        let sources = if self.memory.can_copy() { 0..self.slots() } else { slot..slot + 1 };
        // Where two prompts have parted, a third is likely to.
        let parting = sources.clone().map(|it| self.matching(it, tokens, salt)).max();
        self.checkpoints.forget_plans(slot);
        self.reuse_from(sources, slot, tokens, salt);
        if self.takes_checkpoints() {
            let places = message_ends(tokens, vocabulary).into_iter().chain(parting);
            places.chain([tokens.len()]).for_each(|len| self.expect_to_share(slot, len));
        }
    }

    /// Notes that another prompt will start with the first `len` tokens of the request in `slot`.
    pub(in crate::llama) fn expect_to_share(&mut self, slot: usize, len: usize) {
        self.plan(slot, len, SHARING_SLACK, Purpose::Sharing);
    }

    fn reuse_from(
        &mut self,
        others: impl Iterator<Item = usize>,
        slot: usize,
        tokens: &[TokenId],
        salt: &Arc<str>,
    ) {
        let source = others.chain([slot]).max_by_key(|&it| self.shared(it, tokens, salt));
        let source = source.unwrap_or(slot);
        let len = self.shared(source, tokens, salt);
        self.salts[slot] = Arc::clone(salt);
        if source == slot {
            return self.truncate(slot, len);
        }
        self.truncate(slot, 0);
        self.llama.copy_cache(source as i32, slot as i32, len as i32);
        self.slots[slot] = tokens[..len].to_vec();
        self.checkpoints.share(source, slot, len);
        let is_ready = match self.memory {
            Memory::Full => true,
            _ if self.is_in_cache(source, len) => self.unshare(slot),
            _ => self.restore(slot, len),
        };
        if !is_ready {
            self.truncate(slot, 0);
        }
    }

    /// Gives a slot cells of its own for its window. llama.cpp never overwrites a cell that two slots share, so
    /// those would fill a window's small cache, and the next decode would fail.
    fn unshare(&mut self, slot: usize) -> bool {
        let state = self.llama.state_seq_get(slot as i32, PARTIAL);
        state.and_then(|state| self.llama.state_seq_set(&state, slot as i32)).is_ok()
    }

    fn restore(&mut self, slot: usize, len: usize) -> bool {
        let state = self.checkpoints.state(slot, len);
        state.is_some_and(|state| self.llama.state_seq_set(state, slot as i32).is_ok())
    }

    /// Takes from a slot what its request no longer has, since that may have gone back, or want the logits of a
    /// token again. `later` are the branches that the request will want after this one.
    pub(in crate::llama) fn follow(
        &mut self,
        slot: usize,
        wanted: Wanted<'_>,
        later: &[Wanted<'_>],
    ) {
        let known = before_rows(wanted);
        let len = common_len(known, &self.slots[slot]);
        let fork = later.iter().map(|&branch| common_len(before_rows(branch), known)).min();
        self.truncate(slot, len);
        let slack = match self.memory {
            _ if self.held(slot) < len => RETURN_SLACK,
            Memory::SlidingWindow(window) => window.max(WINDOW_SPACING),
            _ => RECURRENT_SPACING,
        };
        if let Some(fork) = fork.filter(|_| !self.goes_back_cheaply()) {
            self.plan(slot, fork, 1, Purpose::GoingBack);
        }
        self.plan(slot, len, slack, Purpose::GoingBack);
    }

    /// The slot must have no tokens in the batch.
    fn plan(&mut self, slot: usize, len: usize, slack: usize, purpose: Purpose) {
        self.checkpoints.plan(slot, len, slack, purpose);
        self.save_if_due(slot);
    }

    pub(super) fn save_if_due(&mut self, slot: usize) {
        let len = self.held(slot);
        if let Some(purpose) = self.checkpoints.take_due(slot, len) {
            let bytes = self.llama.state_seq_get_size_ext(slot as i32, PARTIAL);
            let copy = || self.llama.state_seq_get(slot as i32, PARTIAL).ok();
            self.checkpoints.save((slot, len), purpose, bytes, copy);
        }
    }

    /// Gets a spare slot ready for each of the first few branches of the request in `slot`, and gives those slots. Call it
    /// before that request is [added](Self::add), since only decoded tokens can be copied.
    pub(in crate::llama) fn fork(
        &mut self,
        slot: usize,
        trunk: usize,
        branches: &[Wanted<'_>],
    ) -> Vec<usize> {
        let (spares, salt) = (self.slots()..self.slots.len(), Arc::clone(&self.salts[slot]));
        let mut taken = Vec::new();
        for &(tokens, rows) in branches {
            let known = up_to_first_row((tokens, rows));
            let free = spares.clone().filter(|spare| !taken.contains(spare));
            let fits =
                tokens.len() <= trunk + BRANCH_TOKENS && self.shared(slot, known, &salt) >= trunk;
            let best = free.max_by_key(|&spare| self.shared(spare, known, &salt));
            let Some(spare) = best.filter(|_| fits) else { break };
            self.reuse_from(spares.clone().chain([slot]), spare, known, &salt);
            taken.push(spare);
        }
        taken
    }

    /// Empties the spare slots, which would otherwise keep the cells of a prompt that its own slot has given up.
    pub(in crate::llama) fn clear_spares(&mut self) {
        for spare in self.slots()..self.slots.len() {
            if self.held(spare) > 0 {
                self.truncate(spare, 0);
            }
        }
    }

    /// Keeps as many of the first `len` tokens as the model can go on from.
    pub(super) fn truncate(&mut self, slot: usize, len: usize) {
        if len > 0 && len >= self.held(slot) {
            return;
        }
        let len = self.resumable(slot, len);
        let is_kept = len > 0
            && (self.is_in_cache(slot, len) || self.restore(slot, len))
            && self.llama.kv_cache_seq_rm(slot as i32, Some(len as u32), None).is_ok();
        if !is_kept {
            self.llama
                .kv_cache_seq_rm(slot as i32, None, None)
                .expect("a whole sequence can be removed");
        }
        self.slots[slot].truncate(if is_kept { len } else { 0 });
        self.checkpoints.truncate(slot, self.held(slot));
    }
}
