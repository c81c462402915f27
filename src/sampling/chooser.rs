//! What a [`Picker`] and a chain of llama.cpp's samplers have in common.

use std::fmt::Debug;

use super::Picker;
use crate::error::Result;
use crate::mask::TokenMask;
use crate::vocab::TokenId;

/// Each method is described on [`Picker`].
pub(crate) trait Chooser: Debug + Send + Sync {
    fn pick(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<TokenId>;
    fn accept(&mut self, token: TokenId);
    /// With `keeps_draws`, the random draws go on where they are, if they can.
    fn restart(&mut self, keeps_draws: bool);
    fn boxed_clone(&self) -> Box<dyn Chooser>;
}

impl Clone for Box<dyn Chooser> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

impl Chooser for Picker {
    fn pick(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<TokenId> {
        self.pick(logits, mask)
    }

    fn accept(&mut self, token: TokenId) {
        self.accept(token);
    }

    fn restart(&mut self, keeps_draws: bool) {
        if keeps_draws { self.recent = Default::default() } else { self.reset() }
    }

    fn boxed_clone(&self) -> Box<dyn Chooser> {
        Box::new(self.clone())
    }
}
