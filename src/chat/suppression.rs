//! The tokens that a model's makers say are never to be sampled.
//!
//! They are taken out of each mask, unless the mask has no other token. The matcher promises that
//! every token in a mask leads to an ending within the budget, so any part of a mask that is not
//! empty keeps that promise.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::mask::TokenMask;
use crate::mask::bits::set_bits;
use crate::vocab::TokenId;

#[derive(Clone, Default)]
pub(crate) struct Suppression {
    /// Allows every token that is not suppressed. It is `None` if no token is.
    others: Option<Arc<TokenMask>>,
}

impl Suppression {
    pub(crate) fn new(suppressed: &[TokenId], tokens: usize) -> Self {
        let others = || {
            let (mut others, suppressed) =
                (TokenMask::none(tokens), BTreeSet::from_iter(suppressed));
            let kept = (0..tokens as TokenId).filter(|token| !suppressed.contains(token));
            set_bits(others.words_mut(), &Vec::from_iter(kept));
            Arc::new(others)
        };
        Self { others: (!suppressed.is_empty()).then(others) }
    }

    pub(crate) fn has(&self, token: TokenId) -> bool {
        self.others.as_ref().is_some_and(|others| !others.is_allowed(token))
    }

    /// The tokens to sample from. In the argument and the result, `None` stands for all tokens.
    pub(crate) fn apply<'a>(&'a self, mask: Option<&'a TokenMask>) -> Option<Cow<'a, TokenMask>> {
        let Some(others) = &self.others else { return mask.map(Cow::Borrowed) };
        let Some(mask) = mask else { return Some(Cow::Borrowed(others)) };
        let mut narrowed = mask.clone();
        for (word, kept) in narrowed.words_mut().iter_mut().zip(others.words()) {
            *word &= kept;
        }
        Some(if narrowed.count() == 0 { Cow::Borrowed(mask) } else { Cow::Owned(narrowed) })
    }
}
