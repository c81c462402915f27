//! Applies a mask that the caller holds as plain words.

use super::TokenMask;
use super::kernels::{Kernel, apply_16_bit};

const F16_NEG_INFINITY: u16 = 0xFC00;
const BF16_NEG_INFINITY: u16 = 0xFF80;

impl TokenMask {
    /// [`apply`](Self::apply) for a mask in your own buffer, such as a row that
    /// [`Matcher::fill_masks`](crate::Matcher::fill_masks) wrote. Logits past the last word are
    /// refused, and bits past the last logit are ignored.
    ///
    /// ```
    /// let mut logits = [1.0, 2.0, 3.0];
    /// tokenmask::TokenMask::apply_words(&[0b101], &mut logits);
    /// assert_eq!(logits, [1.0, f32::NEG_INFINITY, 3.0]);
    /// ```
    pub fn apply_words(words: &[u32], logits: &mut [f32]) {
        Kernel::best().apply(words, logits);
    }

    /// [`apply_words`](Self::apply_words) for the bits of IEEE half-precision logits.
    pub fn apply_words_f16(words: &[u32], logits: &mut [u16]) {
        apply_16_bit(words, logits, F16_NEG_INFINITY);
    }

    /// [`apply_words`](Self::apply_words) for the bits of bfloat16 logits.
    pub fn apply_words_bf16(words: &[u32], logits: &mut [u16]) {
        apply_16_bit(words, logits, BF16_NEG_INFINITY);
    }
}
