//! llama.cpp's context, as *slots* that each remember the tokens that they hold.
#![allow(unsafe_code)]

mod checkpoints;
mod pool;
mod reuse;

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::context::session::SeqState;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;

use self::checkpoints::Checkpoints;
use self::pool::ThreadPool;
pub(in crate::llama) use self::reuse::{common_len, up_to_first_row};
use super::CacheType;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::architecture::Memory;
use crate::llama::{interop, log};
use crate::turn::{MOST_BRANCHES, Wanted};
use crate::vocab::TokenId;

pub(in crate::llama) struct Context {
    /// Uses `_model` and `_pool`, so it is declared, and dropped, first.
    llama: LlamaContext<'static>,
    _model: Arc<LlamaModel>,
    _pool: Option<ThreadPool>,
    memory: Memory,
    batch: LlamaBatch<'static>,
    /// Each slot's tokens: those decoded, then those in `batch`.
    slots: Vec<Vec<TokenId>>,
    /// For each slot, the salt of the requests that may reuse its tokens.
    salts: Vec<Arc<str>>,
    /// How many of the last slots are *spare*. Those only hold branches of a request in another slot.
    spares: usize,
    checkpoints: Checkpoints<SeqState>,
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
    pub(in crate::llama) cache: CacheSettings,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::llama) struct CacheSettings {
    pub(in crate::llama) keys: CacheType,
    pub(in crate::llama) values: CacheType,
    pub(in crate::llama) swa_full: bool,
    pub(in crate::llama) checkpoint_bytes: usize,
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
            .with_swa_full(shape.cache.swa_full)
            .with_type_k(shape.cache.keys.for_llama())
            .with_type_v(shape.cache.values.for_llama())
            .with_n_threads(shape.threads)
            .with_n_threads_batch(shape.threads);
        // SAFETY: the model is on the heap, and `Self` keeps it alive until after `llama` has been
        // dropped. `llama` is lent out only with the lifetime of `Self`'s own borrow.
        let borrowed: &'static LlamaModel = unsafe { &*Arc::as_ptr(&model) };
        let _turn = ONE_AT_A_TIME.lock();
        let mut llama = log::with_cause(|| {
            borrowed.new_context_with_samplers(interop::backend(), params, (0..).zip(samplers))
        })
        .map_err(|cause| Error::new(ErrorKind::Model, format!("can't make a context: {cause}")))?;
        // SAFETY: `Self` keeps the pool until after `llama` has been dropped.
        let _pool = unsafe { ThreadPool::attach(&mut llama, shape.threads) };
        let batch = LlamaBatch::new(llama.n_batch() as usize, 1);
        let slots = vec![Vec::new(); (shape.slots + spares) as usize];
        let salts = vec![Arc::default(); slots.len()];
        let checkpoint_bytes =
            if memory == Memory::Full { 0 } else { shape.cache.checkpoint_bytes };
        let checkpoints = Checkpoints::new(slots.len(), checkpoint_bytes);
        let spares = spares as usize;
        Ok(Self { llama, _model: model, _pool, memory, batch, slots, salts, spares, checkpoints })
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

    pub(in crate::llama) fn held(&self, slot: usize) -> usize {
        self.slots[slot].len()
    }

    /// Adds to the batch as many of `tokens` as the slot lacks and the batch has room for. The last `rows`,
    /// whose logits are wanted, go in together or not at all. If they do, gives the indexes of their logits.
    ///
    /// Before those rows, it stops at a planned checkpoint, or once it has added `most` tokens.
    pub(in crate::llama) fn add(
        &mut self,
        slot: usize,
        (tokens, rows): Wanted<'_>,
        most: usize,
    ) -> Option<Range<i32>> {
        let first_row = tokens.len() - rows;
        let planned = self.checkpoints.next_planned(slot).unwrap_or(usize::MAX);
        let stop = planned.min(self.held(slot).saturating_add(most));
        for (position, &token) in tokens.iter().enumerate().skip(self.held(slot)) {
            if position == stop && position <= first_row {
                return None;
            }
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
        if let Err(cause) = decoded {
            (0..self.slots.len()).for_each(|slot| self.truncate(slot, 0));
            return Err(Error::new(
                ErrorKind::Model,
                format!("llama.cpp could not decode: {cause}"),
            ));
        }
        (0..self.slots()).for_each(|slot| self.save_if_due(slot));
        Ok(())
    }
}
