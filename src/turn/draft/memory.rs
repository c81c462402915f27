//! What guessing has learnt from outputs: their layout, their keys, and how often each kind of hint is right.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::vocab::TokenId;

/// A table that grows past this is emptied. Both then hold a few MiB.
const MOST_ENTRIES: usize = 1 << 16;

/// A hint's expected rate counts as this many observations.
const PRIOR_WEIGHT: f32 = 3.0;

/// Each observation fades the earlier ones by this factor.
const FADING: f32 = 0.97;

/// Every key is a hash that includes the request's cache salt, so requests with different salts share nothing.
/// A clone is the same memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory(Arc<Mutex<Tables>>);

#[derive(Debug, Default)]
struct Tables {
    /// The token that last came in a context.
    tokens: FxHashMap<u64, TokenId>,
    /// How often a kind of hint was right, and how often it was tried.
    hits: FxHashMap<u64, (f32, f32)>,
}

impl Memory {
    pub(super) fn token(&self, context: u64) -> Option<TokenId> {
        self.lock().tokens.get(&context).copied()
    }

    pub(super) fn set_token(&self, context: u64, token: TokenId) {
        *entry(&mut self.lock().tokens, context) = token;
    }

    /// How likely a kind of hint is to be right, given what it is expected to be at first.
    pub(super) fn chance(&self, kind: u64, prior: f32) -> f32 {
        let (hits, tries) = self.lock().hits.get(&kind).copied().unwrap_or_default();
        (hits + prior * PRIOR_WEIGHT) / (tries + PRIOR_WEIGHT)
    }

    pub(super) fn count(&self, kind: u64, is_right: bool) {
        let mut tables = self.lock();
        let (hits, tries) = entry(&mut tables.hits, kind);
        (*hits, *tries) = (*hits * FADING + f32::from(is_right), *tries * FADING + 1.0);
    }

    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn entry<T: Default>(table: &mut FxHashMap<u64, T>, key: u64) -> &mut T {
    if table.len() >= MOST_ENTRIES {
        table.clear();
    }
    table.entry(key).or_default()
}
