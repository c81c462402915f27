//! llama.cpp's context, as *slots* that each remember the tokens that they hold.
#![allow(unsafe_code)]

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;

use crate::error::{Error, ErrorKind, Result};
use crate::llama::architecture::Memory;
use crate::llama::{interop, log};
use crate::turn::{MOST_BRANCHES, Wanted};
use crate::vocab::TokenId;

pub(in crate::llama) struct Context {
    /// Borrows `_model`, so it is declared, and dropped, first.
    llama: LlamaContext<'static>,
    _model: Arc<LlamaModel>,
    memory: Memory,
    batch: LlamaBatch<'static>,
    /// Each slot's tokens: those decoded, then those in `batch`.
    slots: Vec<Vec<TokenId>>,
    /// For each slot, the salt of the requests that may reuse its tokens.
    salts: Vec<Arc<str>>,
    /// How many of the last slots are *spare*. Those only hold branches of a request in another slot.
    spares: usize,
}

/// A spare slot has at most this many tokens of its own. The cache has room for those.
const BRANCH_TOKENS: usize = 32;

/// llama.cpp's own bound, past which it throws.
pub(super) const MAX_SEQUENCES: usize = 256;

pub(in crate::llama) struct Shape {
    pub(in crate::llama) slots: u32,
    pub(in crate::llama) slot_size: u32,
    pub(in crate::llama) batch_size: u32,
    pub(in crate::llama) threads: i32,
}

impl Context {
    /// `samplers` is empty, or holds one in-graph chain for each slot.
    pub(in crate::llama) fn new(
        model: Arc<LlamaModel>,
        shape: &Shape,
        samplers: Vec<LlamaSampler>,
    ) -> Result<Self> {
        /// Making a context may write to the model.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        // Only a full cache shares a prompt at no cost, and never loses a part of it.
        let memory = Memory::of(&model);
        let room = shape.batch_size.min(MAX_SEQUENCES as u32).saturating_sub(shape.slots);
        let has_spares = memory == Memory::Full && samplers.is_empty();
        let spares = if has_spares { room.min(MOST_BRANCHES as u32 - 1) } else { 0 };
        let cells = shape.slots * shape.slot_size + spares * BRANCH_TOKENS as u32;
        let params = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(cells))
            .with_n_batch(shape.batch_size)
            .with_n_seq_max(shape.slots + spares)
            // In one shared cache, slots can share a prefix without a copy.
            .with_kv_unified(true)
            .with_n_threads(shape.threads)
            .with_n_threads_batch(shape.threads);
        // SAFETY: the model is on the heap, and `Self` keeps it alive until after `llama` has been
        // dropped. `llama` is lent out only with the lifetime of `Self`'s own borrow.
        let borrowed: &'static LlamaModel = unsafe { &*Arc::as_ptr(&model) };
        let _turn = ONE_AT_A_TIME.lock();
        let llama = log::with_cause(|| {
            borrowed.new_context_with_samplers(interop::backend(), params, (0..).zip(samplers))
        })
        .map_err(|cause| Error::new(ErrorKind::Model, format!("can't make a context: {cause}")))?;
        let batch = LlamaBatch::new(llama.n_batch() as usize, 1);
        let slots = vec![Vec::new(); (shape.slots + spares) as usize];
        let salts = vec![Arc::default(); slots.len()];
        Ok(Self { llama, memory, _model: model, batch, slots, salts, spares: spares as usize })
    }

    pub(in crate::llama) fn llama(&self) -> &LlamaContext<'_> {
        &self.llama
    }

    /// How many slots there are for requests.
    pub(in crate::llama) fn slots(&self) -> usize {
        self.slots.len() - self.spares
    }

    /// The most tokens in one decode.
    pub(in crate::llama) fn batch_size(&self) -> usize {
        self.llama.n_batch() as usize
    }

    /// How many tokens have been added for the next decode.
    pub(in crate::llama) fn pending(&self) -> usize {
        self.batch.n_tokens() as usize
    }

    /// Whether one slot can take over the start of another's tokens.
    pub(in crate::llama) fn can_copy(&self) -> bool {
        !matches!(self.memory, Memory::Recurrent)
    }

    pub(in crate::llama) fn held(&self, slot: usize) -> usize {
        self.slots[slot].len()
    }

    /// How many of `tokens` need no decoding if they go into this slot as it is. That never
    /// includes the last one, whose logits are wanted.
    pub(in crate::llama) fn shared(&self, slot: usize, tokens: &[TokenId], salt: &str) -> usize {
        if *self.salts[slot] != *salt {
            return 0;
        }
        let wanted = &tokens[..tokens.len() - 1];
        let len = self.slots[slot].iter().zip(wanted).take_while(|(held, new)| held == new).count();
        if self.can_resume(slot, len) { len } else { 0 }
    }

    /// Whether the cache has all that a token needs which follows the slot's first `len` tokens.
    fn can_resume(&self, slot: usize, len: usize) -> bool {
        match self.memory {
            _ if len == self.held(slot) => true,
            Memory::Full => true,
            Memory::Recurrent => false,
            // llama.cpp removes and copies a range without complaint even if it has overwritten
            // a part of it. It keeps every position from the oldest one that it reports.
            Memory::SlidingWindow(window) => {
                let first_needed = (len + 1).saturating_sub(window);
                let oldest = self.llama.kv_cache_seq_pos_min(slot as i32);
                usize::try_from(oldest).is_ok_and(|oldest| oldest <= first_needed)
            }
        }
    }

    /// Leaves `slot` with the longest start of `tokens` that any slot can give it.
    pub(in crate::llama) fn reuse(&mut self, slot: usize, tokens: &[TokenId], salt: &Arc<str>) {
        let others = if self.can_copy() { 0..self.slots() } else { 0..0 };
        self.reuse_from(others, slot, tokens, salt);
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
            let known = &tokens[..=tokens.len() - rows];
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

    /// Keeps `len` tokens or, if the model can't go on from there, none.
    pub(in crate::llama) fn truncate(&mut self, slot: usize, len: usize) {
        if len == 0 || len < self.held(slot) {
            let kept = len > 0
                && self.can_resume(slot, len)
                && self.llama.kv_cache_seq_rm(slot as i32, Some(len as u32), None).is_ok();
            if !kept {
                self.llama
                    .kv_cache_seq_rm(slot as i32, None, None)
                    .expect("a whole sequence can be removed");
            }
            self.slots[slot].truncate(if kept { len } else { 0 });
        }
    }

    /// Adds to the batch as many of `tokens` as the slot lacks and the batch has room for. The last `rows`,
    /// whose logits are wanted, go in together or not at all. If they do, gives the indexes of their logits.
    pub(in crate::llama) fn add(
        &mut self,
        slot: usize,
        tokens: &[TokenId],
        rows: usize,
    ) -> Option<Range<i32>> {
        let first_row = tokens.len() - rows;
        for (position, &token) in tokens.iter().enumerate().skip(self.held(slot)) {
            if position == first_row && self.batch.n_tokens() as usize + rows > self.batch_size() {
                return None;
            }
            let token_id = LlamaToken(token as i32);
            self.batch
                .add(token_id, position as i32, &[slot as i32], position >= first_row)
                .ok()?;
            self.slots[slot].push(token);
        }
        Some(self.batch.n_tokens() - rows as i32..self.batch.n_tokens())
    }

    /// Decodes and empties the batch. After a failure nothing is known to be held.
    pub(in crate::llama) fn decode(&mut self) -> Result<()> {
        let decoded = log::with_cause(|| self.llama.decode(&mut self.batch));
        self.batch.clear();
        decoded.map_err(|cause| {
            (0..self.slots.len()).for_each(|slot| self.truncate(slot, 0));
            Error::new(ErrorKind::Model, format!("llama.cpp could not decode: {cause}"))
        })
    }
}
