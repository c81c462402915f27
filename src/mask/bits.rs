//! Single tokens in the words of a mask.

use crate::vocab::TokenId;

pub(crate) fn set_bits(mask: &mut [u32], tokens: &[TokenId]) {
    for &token in tokens {
        mask[token as usize / 32] |= 1 << (token % 32);
    }
}

pub(crate) fn clear_bit(mask: &mut [u32], token: TokenId) {
    mask[token as usize / 32] &= !(1 << (token % 32));
}

pub(crate) fn has_bit(mask: &[u32], token: TokenId) -> bool {
    mask[token as usize / 32] >> (token % 32) & 1 == 1
}

pub(crate) fn ones(mask: &[u32]) -> impl Iterator<Item = TokenId> + '_ {
    let words = (0..).step_by(32).zip(mask).filter(|&(_, &word)| word != 0);
    words.flat_map(|(first, &word)| {
        (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
    })
}
