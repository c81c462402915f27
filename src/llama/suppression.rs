//! The tokens that a model's file says are never to be sampled (`tokenizer.ggml.suppress_tokens`).
//!
//! They are taken out of each mask, unless the mask has no other token. The matcher promises that
//! every token in a mask leads to an ending within the budget, so any part of a mask that is not
//! empty keeps that promise.

use std::borrow::Cow;
use std::sync::Arc;

use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;

use crate::mask::TokenMask;
use crate::vocab::TokenId;

#[derive(Clone)]
pub(super) struct Suppression {
    /// Allows every token that is not suppressed. It is `None` if no token is.
    others: Option<Arc<TokenMask>>,
}

impl Suppression {
    pub(super) fn of(model: &LlamaModel) -> Self {
        let vocab = model.vocab();
        if vocab.suppress_tokens().is_empty() {
            return Self { others: None };
        }
        let mut others = TokenMask::none(vocab.n_tokens() as usize);
        let words = others.words_mut();
        for LlamaToken(id) in vocab.tokens() {
            words[id as usize / 32] |= 1 << (id % 32);
        }
        // llama.cpp has dropped the ids that are out of range.
        for &LlamaToken(id) in vocab.suppress_tokens() {
            words[id as usize / 32] &= !(1 << (id % 32));
        }
        Self { others: Some(Arc::new(others)) }
    }

    pub(super) fn has(&self, token: TokenId) -> bool {
        self.others.as_ref().is_some_and(|others| !others.is_allowed(token))
    }

    /// The tokens to sample from. In the argument and the result, `None` stands for all tokens.
    pub(super) fn apply<'a>(&'a self, mask: Option<&'a TokenMask>) -> Option<Cow<'a, TokenMask>> {
        let Some(others) = &self.others else { return mask.map(Cow::Borrowed) };
        let Some(mask) = mask else { return Some(Cow::Borrowed(others)) };
        let mut narrowed = mask.clone();
        for (word, kept) in narrowed.words_mut().iter_mut().zip(others.words()) {
            *word &= kept;
        }
        Some(if narrowed.count() == 0 { Cow::Borrowed(mask) } else { Cow::Owned(narrowed) })
    }
}
