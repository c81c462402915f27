//! Sets of tokens, made of parts that are stored once each: short lists, and whole masks.

use rustc_hash::FxHashMap;

use super::slices::{Slices, table_bytes};
use super::trie::Group;
use crate::mask::bits::{clear_bit, ones, set_bits};
use crate::vocab::TokenId;

/// A whole mask with a few tokens cleared, and two lists. Each is a number in [`TokenSets`], and 0
/// is none. Most states differ from some other in a handful of tokens, and store only those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct TokenSet {
    mask: u32,
    /// Sorted.
    cleared: u32,
    lists: [u32; 2],
}

#[derive(Default)]
pub(super) struct TokenSets {
    masks: Slices<u32>,
    lists: Slices<TokenId>,
    /// The union of two masks, each with its cleared tokens.
    unions: FxHashMap<[(u32, u32); 2], u32>,
}

/// A set under construction.
#[derive(Default)]
pub(super) struct Gather<'a> {
    pub(super) tokens: Vec<TokenId>,
    /// Masks that belong to the trie.
    masks: Vec<&'a [u32]>,
    /// Stored masks, each with its cleared tokens.
    stored: Vec<(u32, u32)>,
    /// The longest stored list so far, which need not be copied.
    longest: u32,
}

impl<'a> Gather<'a> {
    /// Adds the group's tokens whose rest has at most `len` characters.
    pub(super) fn add_group(&mut self, group: &'a Group, len: usize) {
        let (mask, list) = group.up_to(len);
        self.masks.extend(mask);
        self.tokens.extend_from_slice(list);
    }

    pub(super) fn add(&mut self, sets: &TokenSets, set: TokenSet) {
        for mut list in set.lists.into_iter().filter(|&list| list != 0) {
            if sets.lists.get(list).len() > sets.lists.get(self.longest).len() {
                std::mem::swap(&mut list, &mut self.longest);
            }
            self.tokens.extend_from_slice(sets.lists.get(list));
        }
        self.stored.extend((set.mask != 0).then_some((set.mask, set.cleared)));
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
            gather.stored.push((self.masks.intern(&mask), 0));
        }
        gather.stored.sort_unstable();
        gather.stored.dedup();
        let (mask, cleared) =
            gather.stored.into_iter().reduce(|a, b| (self.union([a, b]), 0)).unwrap_or_default();
        TokenSet { mask, cleared, lists: [gather.longest, self.lists.intern(&gather.tokens)] }
    }

    fn union(&mut self, parts: [(u32, u32); 2]) -> u32 {
        if let Some(&known) = self.unions.get(&parts) {
            return known;
        }
        let [mut mask, more] = parts.map(|(mask, cleared)| {
            let mut words = vec![0; self.masks.get(mask).len()];
            self.write(TokenSet { mask, cleared, lists: [0; 2] }, &mut words);
            words
        });
        or(&mut mask, &more);
        let union = self.masks.intern(&mask);
        *self.unions.entry(parts).or_insert(union)
    }

    /// `removed` is sorted.
    pub(super) fn without(&mut self, mut set: TokenSet, removed: &[TokenId]) -> TokenSet {
        if removed.is_empty() {
            return set;
        }
        for list in &mut set.lists {
            let kept =
                self.lists.get(*list).iter().filter(|token| removed.binary_search(token).is_err());
            *list = self.lists.intern(&kept.copied().collect::<Vec<_>>());
        }
        if set.mask != 0 {
            let mut cleared = [self.lists.get(set.cleared), removed].concat();
            cleared.sort();
            set.cleared = self.lists.intern(&cleared);
        }
        set
    }

    /// Overwrites `mask` with the set.
    pub(super) fn write(&self, set: TokenSet, mask: &mut [u32]) {
        match set.mask {
            0 => mask.fill(0),
            stored => mask.copy_from_slice(self.masks.get(stored)),
        }
        self.lists.get(set.cleared).iter().for_each(|&token| clear_bit(mask, token));
        set.lists.into_iter().for_each(|list| set_bits(mask, self.lists.get(list)));
    }

    /// Each member, some perhaps twice.
    pub(super) fn iter(&self, set: TokenSet) -> impl Iterator<Item = TokenId> + '_ {
        let cleared = self.lists.get(set.cleared);
        let in_mask = ones(self.masks.get(set.mask))
            .filter(move |token| cleared.binary_search(token).is_err());
        in_mask.chain(set.lists.into_iter().flat_map(|list| self.lists.get(list)).copied())
    }

    pub(super) fn bytes(&self) -> usize {
        self.masks.bytes() + self.lists.bytes() + table_bytes(&self.unions)
    }
}

fn or(mask: &mut [u32], more: &[u32]) {
    mask.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
}
