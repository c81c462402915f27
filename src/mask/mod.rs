//! The set of allowed tokens, and the kernels that apply it to logits.

pub(crate) mod bits;
mod kernels;
mod words;

use std::fmt;

use bitvec::prelude::{BitBox, BitVec, Lsb0};

use self::kernels::Kernel;
use crate::error::{Error, ErrorKind, Result};
use crate::vocab::TokenId;

/// The tokens that may come next.
///
/// The layout is the one that llguidance, XGrammar and their GPU kernels use: token `t` is bit
/// `t % 32` of word `t / 32`, and a set bit allows it.
#[derive(Clone)]
pub struct TokenMask {
    /// Bits past the length are zero, since the kernels and `==` read whole words.
    bits: BitBox<u32, Lsb0>,
}

impl TokenMask {
    /// A mask over `len` tokens that allows none.
    pub(crate) fn none(len: usize) -> Self {
        Self { bits: BitVec::repeat(false, len).into_boxed_bitslice() }
    }

    /// The words, to fill. The caller keeps the bits past [`TokenMask::len`] at zero.
    pub(crate) fn words_mut(&mut self) -> &mut [u32] {
        self.bits.as_raw_mut_slice()
    }

    /// The number of tokens in the vocabulary, allowed or not.
    #[expect(clippy::len_without_is_empty, reason = "it would read as `count() == 0`")]
    pub fn len(&self) -> usize {
        self.bits.len()
    }

    /// Whether a token may come next. One that is out of range may not.
    pub fn is_allowed(&self, token: TokenId) -> bool {
        self.bits.get(token as usize).is_some_and(|bit| *bit)
    }

    /// The number of allowed tokens.
    pub fn count(&self) -> usize {
        self.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The allowed tokens, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = TokenId> + '_ {
        self.bits.iter_ones().map(|index| index as TokenId)
    }

    /// The mask as `len().div_ceil(32)` words. Bits past the last token are zero.
    pub fn words(&self) -> &[u32] {
        self.bits.as_raw_slice()
    }

    /// Sets the logit of each refused token to −∞, and leaves the others bit for bit. Logits past
    /// the vocabulary, which many models pad, are refused.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if there are fewer logits than tokens.
    pub fn apply(&self, logits: &mut [f32]) -> Result<()> {
        self.check_len(logits)?;
        Kernel::best().apply(self.words(), logits);
        Ok(())
    }

    pub(crate) fn check_len(&self, logits: &[f32]) -> Result<()> {
        if logits.len() < self.len() {
            let message = format!("{} logits for {} tokens", logits.len(), self.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }
}

impl PartialEq for TokenMask {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.words() == other.words()
    }
}

impl Eq for TokenMask {}

impl fmt::Debug for TokenMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first: Vec<_> = self.iter().take(32).collect();
        write!(f, "TokenMask({} of {}, starting {first:?})", self.count(), self.len())
    }
}
