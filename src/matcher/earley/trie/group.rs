//! Tokens that can be allowed or refused together, by their length alone.

use std::ops::RangeInclusive;

use super::byte_set::ByteSet;
use super::char_class::CharClass;
use crate::mask::bits::{clear_bit, set_bits};
use crate::vocab::TokenId;

/// From this many tokens on, adding a whole bitset is quicker than setting their bits one by one.
const TOKENS_PER_BITSET: usize = 400;

/// The tokens below one trie node whose suffix, the text that follows that node, is all of one class.
///
/// Below the node for ` `, the group of lower-case letters holds ` a`, ` the`, ` together` and so on.
/// A terminal such as `[a-z]{0,3}` allows exactly those whose suffix has up to three characters.
pub(crate) struct Group {
    class: CharClass,
    first_bytes: ByteSet,
    /// Ordered by the length of their suffix.
    tokens: Vec<TokenId>,
    /// `counts[n]` tokens have a suffix of at most `n` characters.
    counts: Vec<usize>,
    /// Ready bitsets, each with the number of tokens from the start of `tokens` that it holds.
    bitsets: Vec<(usize, Box<[u32]>)>,
}

impl Group {
    /// `members` pairs each token with the characters in its suffix. A bitset has `words` words.
    pub(super) fn new(class: CharClass, mut members: Vec<(usize, TokenId)>, words: usize) -> Self {
        members.sort_unstable();
        let longest = members.last().map_or(0, |&(len, _)| len);
        let counts: Vec<_> =
            (0..=longest).map(|most| members.partition_point(|&(len, _)| len <= most)).collect();
        let tokens: Vec<_> = members.into_iter().map(|(_, token)| token).collect();

        let mut bitsets: Vec<(usize, Box<[u32]>)> = Vec::new();
        for &count in &counts {
            let new = count - bitsets.last().map_or(0, |(covered, _)| *covered);
            if new >= TOKENS_PER_BITSET || count == tokens.len() && count >= TOKENS_PER_BITSET {
                let mut bitset = vec![0; words];
                set_bits(&mut bitset, &tokens[..count]);
                bitsets.push((count, bitset.into()));
            }
        }
        let first_bytes =
            class.spellings().iter().flat_map(|spelling| spelling[0].clone()).collect();
        Self { class, first_bytes, tokens, counts, bitsets }
    }

    pub(crate) fn class(&self) -> CharClass {
        self.class
    }

    /// The bytes that a character of the class can start with.
    pub(crate) fn first_bytes(&self) -> &ByteSet {
        &self.first_bytes
    }

    /// The characters in the longest suffix.
    pub(crate) fn longest(&self) -> usize {
        self.counts.len() - 1
    }

    /// The tokens whose suffix has one of these lengths, which start at 1 or more.
    pub(crate) fn with_lengths(&self, lengths: &RangeInclusive<usize>) -> &[TokenId] {
        &self.tokens[self.counts[lengths.start() - 1]..self.counts[*lengths.end()]]
    }

    /// Clears [those tokens](Self::with_lengths) in a mask.
    pub(crate) fn clear_from(&self, lengths: &RangeInclusive<usize>, mask: &mut [u32]) {
        let mut tokens = self.with_lengths(lengths);
        if *lengths.start() == 1
            && let (Some(bitset), others) = self.up_to(*lengths.end())
        {
            mask.iter_mut().zip(bitset).for_each(|(word, cleared)| *word &= !cleared);
            tokens = others;
        }
        tokens.iter().for_each(|&token| clear_bit(mask, token));
    }

    /// The tokens with a suffix of at most `len` characters: a bitset, and a list of those it lacks.
    pub(super) fn up_to(&self, len: usize) -> (Option<&[u32]>, &[TokenId]) {
        let count = self.counts[len.min(self.longest())];
        match self.bitsets.iter().rfind(|(covered, _)| *covered <= count) {
            Some((covered, bitset)) => (Some(bitset), &self.tokens[*covered..count]),
            None => (None, &self.tokens[..count]),
        }
    }
}
