//! One step's logits under a mask, and the questions that sampling asks of them.

use super::candidates::Candidate;
use super::kernels::{BLOCK, BLOCK_WORDS, Block, Kernel, Words};
use super::nothing_to_sample;
use crate::error::Result;
use crate::mask::TokenMask;
use crate::vocab::TokenId;

/// A block whose highest logit is this far below the highest of all is too light to change a sum of floats.
const NEGLIGIBLE: f32 = 30.0;

/// The allowed logits, with the highest of each block.
///
/// A token's *weight* is `exp((logit - highest) * scale)`, where `scale` is one over the temperature. It is
/// the token's probability, but for a factor that all tokens share.
pub(crate) struct MaskedLogits<'a> {
    kernel: Kernel,
    blocks: &'a [Block],
    /// `None` allows every token.
    words: Option<&'a [Words]>,
    /// The tokens after the last whole block, filled up with refused ones.
    last: (Words, Block),
    maxima: Vec<f32>,
    highest: f32,
}

impl<'a> MaskedLogits<'a> {
    /// Fails unless some allowed logit is above −∞, and none is NaN.
    pub(crate) fn new(mut logits: &'a [f32], mask: Option<&'a TokenMask>) -> Result<Self> {
        if let Some(mask) = mask {
            mask.check_len(logits)?;
            logits = &logits[..mask.len()];
        }
        let (whole, rest) = logits.split_at(logits.len() / BLOCK * BLOCK);
        let blocks: &[Block] = whole.as_chunks().0.as_chunks().0;
        let mut last = ([!0; BLOCK_WORDS], [[f32::NEG_INFINITY; _]; BLOCK_WORDS]);
        last.1.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
        let words = mask.map(|mask| {
            let (whole, rest) = mask.words().split_at(blocks.len() * BLOCK_WORDS);
            last.0[..rest.len()].copy_from_slice(rest);
            whole.as_chunks().0
        });

        let (kernel, mut maxima) = (Kernel::best(), Vec::with_capacity(blocks.len() + 1));
        let mut has_nan = false;
        match words {
            Some(words) => has_nan |= kernel.maxima(words, blocks, &mut maxima),
            None => {
                let all = [[!0; BLOCK_WORDS]; 64];
                for blocks in blocks.chunks(all.len()) {
                    has_nan |= kernel.maxima(&all, blocks, &mut maxima);
                }
            }
        }
        has_nan |= kernel.maxima(&[last.0], &[last.1], &mut maxima);
        let highest = maxima.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if has_nan || highest == f32::NEG_INFINITY {
            return Err(nothing_to_sample());
        }
        Ok(Self { kernel, blocks, words, last, maxima, highest })
    }

    pub(crate) fn highest(&self) -> f32 {
        self.highest
    }

    /// A token's logit, or −∞ if it is refused.
    pub(super) fn get(&self, token: TokenId) -> f32 {
        let (index, at) = (token as usize / BLOCK, token as usize % BLOCK);
        let (words, block) = self.block(index);
        let is_allowed = index < self.maxima.len() && words[at / 32] >> (at % 32) & 1 == 1;
        if is_allowed { block.as_flattened()[at] } else { f32::NEG_INFINITY }
    }

    fn block(&self, index: usize) -> (&Words, &Block) {
        match self.blocks.get(index) {
            Some(block) => (self.words.map_or(&[!0; BLOCK_WORDS], |words| &words[index]), block),
            None => (&self.last.0, &self.last.1),
        }
    }

    /// The token with the highest logit. Of equals, it is the first.
    pub(super) fn likeliest(&self) -> TokenId {
        let index = self.maxima.iter().position(|&it| it == self.highest).unwrap_or_default();
        let mut found = Vec::new();
        self.collect_block(index, self.highest, &mut found);
        found[0].token
    }

    /// A logit that at least `count` allowed tokens reach, or −∞.
    pub(super) fn reached_by(&self, count: usize) -> f32 {
        if !(1..=self.maxima.len()).contains(&count) {
            return f32::NEG_INFINITY;
        }
        *self.maxima.clone().select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a)).1
    }

    /// Fills `out` with the allowed tokens whose logit is at least `least` and above −∞, in order.
    pub(super) fn collect(&self, least: f32, out: &mut Vec<Candidate>) {
        let least = least.max(f32::MIN);
        out.clear();
        for (index, _) in self.maxima.iter().enumerate().filter(|(_, maximum)| **maximum >= least) {
            self.collect_block(index, least, out);
        }
    }

    /// Appends those of one block.
    pub(super) fn collect_block(&self, index: usize, least: f32, out: &mut Vec<Candidate>) {
        let (words, block) = self.block(index);
        self.kernel.collect(words, block, least, (index * BLOCK) as TokenId, out);
    }

    /// The weight of each block. The highest logit must be finite.
    pub(super) fn block_weights(&self, scale: f32) -> impl Iterator<Item = f64> {
        self.maxima.iter().enumerate().map(move |(index, &maximum)| {
            if (self.highest - maximum) * scale > NEGLIGIBLE {
                return 0.0;
            }
            let (words, block) = self.block(index);
            self.kernel.weigh(words, block, self.highest, scale).into()
        })
    }
}
