//! Copies of a vocabulary that differ from it in their end tokens.
//!
//! Cached masks, a budget's endings and llguidance's trie all depend on which tokens end the
//! output. Editing each mask afterwards would miss an ending that is spelled with one of the new end
//! tokens. So a matcher with end tokens of its own runs on a copy, which is kept for the next one.

use std::sync::{Mutex, PoisonError};

use super::{Class, TokenId, Vocabulary};
use crate::error::Result;

/// A server's requests have few distinct sets of end tokens. Each copy has caches of its own.
const MOST_COPIES: usize = 8;

/// The copies, with the one that was used last at the end.
#[derive(Default)]
struct Copies(Mutex<Vec<Vocabulary>>);

impl Vocabulary {
    /// The same tokens, of which exactly these end the output. The former end tokens stay special.
    pub(crate) fn with_end_tokens(&self, tokens: &[TokenId]) -> Result<Self> {
        let mut tokens = tokens.to_vec();
        tokens.sort_unstable();
        tokens.dedup();
        if tokens == self.end_tokens() {
            return Ok(self.clone());
        }
        let copies = self.shared(Copies::default);
        let mut copies = copies.0.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = match copies.iter().position(|copy| copy.end_tokens() == tokens) {
            Some(index) => copies.remove(index),
            None => self.copy_ending_in(tokens)?,
        };
        if copies.len() == MOST_COPIES {
            copies.remove(0);
        }
        copies.push(copy.clone());
        Ok(copy)
    }

    fn copy_ending_in(&self, end_tokens: Vec<TokenId>) -> Result<Self> {
        let ids = 0..self.len() as TokenId;
        let special = ids.clone().filter(|&id| self.tokens.classes[id as usize] == Class::Special);
        let builder = Self::builder(ids.map(|id| self.tokens.get(id))).special_tokens(special);
        Ok(builder.end_tokens(end_tokens).build()?.with_cache_limit(self.cache_limit()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{MOST_COPIES, TokenId, Vocabulary};

    #[test]
    fn the_copies_that_were_used_last_are_kept() {
        let vocabulary = Vocabulary::bytes().with_cache_limit(1 << 20);
        let caches = |tokens: &[TokenId]| vocabulary.with_end_tokens(tokens).unwrap().caches;
        assert!(Arc::ptr_eq(&caches(&[256, 256]), &vocabulary.caches));

        let (busy, idle) = (caches(&[256, 0]), caches(&[1]));
        assert_eq!(busy.limit, 1 << 20);
        for token in 2..=MOST_COPIES as TokenId {
            assert!(Arc::ptr_eq(&caches(&[0, 256]), &busy));
            caches(&[token]);
        }
        assert!(!Arc::ptr_eq(&caches(&[1]), &idle));
    }
}
