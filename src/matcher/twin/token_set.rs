//! Sets of tokens, stored once each: short lists, and whole masks for the rest.

use super::slices::Slices;
use super::trie::Group;
use crate::vocab::TokenId;

/// The union of a whole mask and a list, each a number in [`TokenSets`]. 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct TokenSet {
    mask: u32,
    list: u32,
}

#[derive(Default)]
pub(super) struct TokenSets {
    masks: Slices<u32>,
    lists: Slices<TokenId>,
    /// The union of two masks, by their numbers.
    unions: rustc_hash::FxHashMap<(u32, u32), u32>,
}

/// A set under construction.
#[derive(Default)]
pub(super) struct Gather<'a> {
    pub(super) tokens: Vec<TokenId>,
    /// Masks that belong to the trie.
    masks: Vec<&'a [u32]>,
    stored: Vec<u32>,
}

impl<'a> Gather<'a> {
    /// Adds the group's tokens whose rest has at most `len` characters.
    pub(super) fn add_group(&mut self, group: &'a Group, len: usize) {
        let (mask, list) = group.up_to(len);
        self.masks.extend(mask);
        self.tokens.extend_from_slice(list);
    }

    pub(super) fn add(&mut self, sets: &TokenSets, set: TokenSet) {
        self.tokens.extend_from_slice(sets.lists.get(set.list));
        self.stored.extend((set.mask != 0).then_some(set.mask));
    }
}

impl TokenSets {
    /// `words` is the length of a whole mask.
    pub(super) fn store(&mut self, mut gather: Gather, words: usize) -> TokenSet {
        // Setting this many scattered bits takes about as long as copying a whole mask.
        if !gather.masks.is_empty() || gather.tokens.len() > (words / 8).max(64) {
            let mut mask = gather.masks.pop().map_or_else(|| vec![0; words], <[u32]>::to_vec);
            gather.masks.iter().for_each(|more| or(&mut mask, more));
            set_bits(&mut mask, &gather.tokens);
            gather.tokens.clear();
            gather.stored.push(self.masks.intern(&mask));
        }
        gather.stored.sort_unstable();
        gather.stored.dedup();
        let mask = gather.stored.into_iter().reduce(|a, b| self.union(a, b)).unwrap_or(0);
        TokenSet { mask, list: self.lists.intern(&gather.tokens) }
    }

    fn union(&mut self, a: u32, b: u32) -> u32 {
        *self.unions.entry((a, b)).or_insert_with(|| {
            let mut mask = self.masks.get(a).to_vec();
            or(&mut mask, self.masks.get(b));
            self.masks.intern(&mask)
        })
    }

    pub(super) fn without(&mut self, set: TokenSet, removed: &[TokenId], words: usize) -> TokenSet {
        if removed.is_empty() {
            return set;
        }
        let mut mask = vec![0; words];
        self.write(set, &mut mask);
        removed.iter().for_each(|&token| clear_bit(&mut mask, token));
        TokenSet { mask: self.masks.intern(&mask), list: 0 }
    }

    /// Overwrites `mask` with the set.
    pub(super) fn write(&self, set: TokenSet, mask: &mut [u32]) {
        match set.mask {
            0 => mask.fill(0),
            stored => mask.copy_from_slice(self.masks.get(stored)),
        }
        set_bits(mask, self.lists.get(set.list));
    }

    /// Each member, some perhaps twice.
    pub(super) fn iter(&self, set: TokenSet) -> impl Iterator<Item = TokenId> + '_ {
        ones(self.masks.get(set.mask)).chain(self.lists.get(set.list).iter().copied())
    }

    pub(super) fn bytes(&self) -> usize {
        self.masks.bytes() + self.lists.bytes() + super::slices::table_bytes(&self.unions)
    }
}

fn or(mask: &mut [u32], more: &[u32]) {
    mask.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
}

pub(super) fn set_bits(mask: &mut [u32], tokens: &[TokenId]) {
    for &token in tokens {
        mask[token as usize / 32] |= 1 << (token % 32);
    }
}

pub(super) fn clear_bit(mask: &mut [u32], token: TokenId) {
    mask[token as usize / 32] &= !(1 << (token % 32));
}

pub(super) fn has_bit(mask: &[u32], token: TokenId) -> bool {
    mask[token as usize / 32] >> (token % 32) & 1 == 1
}

pub(super) fn ones(mask: &[u32]) -> impl Iterator<Item = TokenId> + '_ {
    let words = (0..).step_by(32).zip(mask).filter(|&(_, &word)| word != 0);
    words.flat_map(|(first, &word)| {
        (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
    })
}
