//! Our picker and a chain of llama.cpp's samplers, behind one interface.

use std::time::Duration;

use super::chain::Chain;
use crate::error::Result;
use crate::mask::TokenMask;
use crate::sampling::Picker;
use crate::vocab::TokenId;

#[derive(Clone, Debug)]
pub(crate) enum Chooser {
    Picker(Box<Picker>),
    Chain(Chain),
}

impl Chooser {
    /// Picks a token, without accepting it.
    pub(crate) fn pick(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<TokenId> {
        match self {
            Self::Picker(picker) => picker.pick(logits, mask),
            Self::Chain(chain) => chain.pick(logits, mask),
        }
    }

    pub(crate) fn accept(&mut self, token: TokenId) {
        match self {
            Self::Picker(picker) => picker.accept(token),
            Self::Chain(chain) => chain.accept(token),
        }
    }

    pub(crate) fn reset(&mut self) {
        match self {
            Self::Picker(picker) => picker.reset(),
            Self::Chain(chain) => chain.reset(),
        }
    }

    /// The time spent on masking logits. Our picker masks them as it reads them, at no cost of its own.
    pub(crate) fn masking(&self) -> Duration {
        if let Self::Chain(chain) = self { chain.masking } else { Duration::ZERO }
    }
}
