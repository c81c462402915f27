//! Fast-forward with a model's own tokenizer.

use super::Model;
use crate::error::Result;
use crate::matcher::Matcher;
use crate::vocab::TokenId;

impl Model {
    /// [`Matcher::fast_forward`] with this model's tokenizer.
    ///
    /// # Errors
    ///
    /// Those of [`Matcher::compute_mask`].
    pub fn fast_forward(&self, matcher: &mut Matcher) -> Result<Vec<TokenId>> {
        self.fast_forward_at_most(matcher, usize::MAX)
    }

    pub(super) fn fast_forward_at_most(
        &self,
        matcher: &mut Matcher,
        limit: usize,
    ) -> Result<Vec<TokenId>> {
        matcher.fast_forward_at_most(limit, |text| self.encode_inner(text, false))
    }
}
