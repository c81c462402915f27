//! Sets of tokens that share their storage.
//!
//! A bitset of a whole vocabulary takes 16 KiB or more, and most masks differ from some other mask in
//! a handful of tokens. So a set is a shared bitset with small corrections.

use rustc_hash::FxHashMap;

use super::group::Group;
use crate::mask::bits::{clear_bit, ones, set_bits};
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

define_list_id! {
    struct BitsetId;
}

define_list_id! {
    struct TokenListId;
}

/// A stored bitset, less the tokens of a sorted list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Base {
    bitset: BitsetId,
    cleared: TokenListId,
}

/// The tokens of a [`Base`] and of two lists. It is valid only with the [`TokenSets`] that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TokenSet {
    base: Base,
    lists: [TokenListId; 2],
}

impl TokenSet {
    /// Whether it had too many tokens for a list.
    pub(crate) fn is_large(&self) -> bool {
        self.base.bitset != BitsetId::EMPTY
    }
}

/// The storage behind [`TokenSet`]s.
#[derive(Default)]
pub(crate) struct TokenSets {
    bitsets: Lists<BitsetId, u32>,
    lists: Lists<TokenListId, TokenId>,
    unions: FxHashMap<[Base; 2], BitsetId>,
}

/// Collects the parts of a new set, for [`TokenSets::store`].
#[derive(Default)]
pub(crate) struct TokenSetBuilder<'trie> {
    tokens: Vec<TokenId>,
    group_bitsets: Vec<&'trie [u32]>,
    bases: Vec<Base>,
    /// The longest stored list that has been added. It is referred to, and the others are copied.
    longest_list: TokenListId,
}

impl<'trie> TokenSetBuilder<'trie> {
    pub(crate) fn with_capacity(tokens: usize) -> Self {
        Self { tokens: Vec::with_capacity(tokens), ..Self::default() }
    }

    pub(crate) fn add_tokens(&mut self, tokens: impl IntoIterator<Item = TokenId>) {
        self.tokens.extend(tokens);
    }

    /// Adds the group's tokens whose suffix has at most `len` characters.
    pub(crate) fn add_group(&mut self, group: &'trie Group, len: usize) {
        let (bitset, list) = group.up_to(len);
        self.group_bitsets.extend(bitset);
        self.tokens.extend_from_slice(list);
    }

    pub(crate) fn add_set(&mut self, sets: &TokenSets, set: TokenSet) {
        for mut list in set.lists {
            if list == TokenListId::EMPTY {
                continue;
            }
            if sets.lists.get(list).len() > sets.lists.get(self.longest_list).len() {
                std::mem::swap(&mut list, &mut self.longest_list);
            }
            self.tokens.extend_from_slice(sets.lists.get(list));
        }
        if set.base.bitset != BitsetId::EMPTY {
            self.bases.push(set.base);
        }
    }
}

impl TokenSets {
    /// Finishes a set. A bitset of the whole vocabulary has `words` words.
    pub(crate) fn store(&mut self, builder: TokenSetBuilder, words: usize) -> TokenSet {
        let TokenSetBuilder { mut tokens, mut group_bitsets, mut bases, longest_list } = builder;
        // Setting this many scattered bits takes about as long as copying a whole bitset.
        let most_in_a_list = (words / 8).max(64);
        if !group_bitsets.is_empty() || tokens.len() > most_in_a_list {
            let mut bitset = group_bitsets.pop().map_or_else(|| vec![0; words], <[u32]>::to_vec);
            group_bitsets.iter().for_each(|more| add_bits(&mut bitset, more));
            set_bits(&mut bitset, &tokens);
            tokens.clear();
            bases.push(Base { bitset: self.bitsets.intern(&bitset), cleared: TokenListId::EMPTY });
        }
        bases.sort_unstable();
        bases.dedup();
        let base = bases.into_iter().reduce(|a, b| self.union([a, b])).unwrap_or_default();
        TokenSet { base, lists: [longest_list, self.lists.intern(&tokens)] }
    }

    fn union(&mut self, parts: [Base; 2]) -> Base {
        if let Some(&bitset) = self.unions.get(&parts) {
            return Base { bitset, cleared: TokenListId::EMPTY };
        }
        let [mut words, more] = parts.map(|base| {
            let mut words = vec![0; self.bitsets.get(base.bitset).len()];
            self.write(TokenSet { base, ..TokenSet::default() }, &mut words);
            words
        });
        add_bits(&mut words, &more);
        let bitset = self.bitsets.intern(&words);
        self.unions.insert(parts, bitset);
        Base { bitset, cleared: TokenListId::EMPTY }
    }

    /// The intersection of `sets` if `operator` is `&`, and their union if it is `|`. A bitset has `words` words.
    pub(crate) fn combine(
        &mut self,
        sets: &[TokenSet],
        words: usize,
        operator: impl Fn(u32, u32) -> u32,
    ) -> TokenSet {
        let (mut bitset, mut more) = (vec![0; words], vec![0; words]);
        self.write(sets[0], &mut bitset);
        for &set in &sets[1..] {
            self.write(set, &mut more);
            bitset.iter_mut().zip(&more).for_each(|(word, &more)| *word = operator(*word, more));
        }
        let base = Base { bitset: self.bitsets.intern(&bitset), cleared: TokenListId::EMPTY };
        TokenSet { base, ..TokenSet::default() }
    }

    /// `set` less the tokens in `removed`, which is sorted.
    pub(crate) fn without(&mut self, mut set: TokenSet, removed: &[TokenId]) -> TokenSet {
        debug_assert!(removed.is_sorted());
        if removed.is_empty() {
            return set;
        }
        for list in &mut set.lists {
            let mut kept = self.lists.get(*list).to_vec();
            kept.retain(|token| removed.binary_search(token).is_err());
            *list = self.lists.intern(&kept);
        }
        if set.base.bitset != BitsetId::EMPTY {
            let mut cleared = [self.lists.get(set.base.cleared), removed].concat();
            cleared.sort();
            set.base.cleared = self.lists.intern(&cleared);
        }
        set
    }

    /// Overwrites `mask` with the set.
    pub(crate) fn write(&self, set: TokenSet, mask: &mut [u32]) {
        match set.base.bitset {
            BitsetId::EMPTY => mask.fill(0),
            bitset => mask.copy_from_slice(self.bitsets.get(bitset)),
        }
        self.lists.get(set.base.cleared).iter().for_each(|&token| clear_bit(mask, token));
        set.lists.into_iter().for_each(|list| set_bits(mask, self.lists.get(list)));
    }

    /// The tokens that a builder has so far, as a bitset of `words` words.
    pub(crate) fn to_mask(&self, builder: &TokenSetBuilder, words: usize) -> Vec<u32> {
        let (mut mask, mut more) = (vec![0; words], vec![0; words]);
        for &base in &builder.bases {
            self.write(TokenSet { base, ..TokenSet::default() }, &mut more);
            add_bits(&mut mask, &more);
        }
        builder.group_bitsets.iter().for_each(|more| add_bits(&mut mask, more));
        set_bits(&mut mask, &builder.tokens);
        set_bits(&mut mask, self.lists.get(builder.longest_list));
        mask
    }

    /// Each member, in no order. A member may come twice.
    pub(crate) fn iter(&self, set: TokenSet) -> impl Iterator<Item = TokenId> + '_ {
        let cleared = self.lists.get(set.base.cleared);
        let in_base = ones(self.bitsets.get(set.base.bitset))
            .filter(move |token| cleared.binary_search(token).is_err());
        in_base.chain(set.lists.into_iter().flat_map(|list| self.lists.get(list)).copied())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bitsets.bytes() + self.lists.bytes() + map_bytes(&self.unions)
    }
}

fn add_bits(words: &mut [u32], more: &[u32]) {
    words.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
}
