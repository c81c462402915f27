//! The places inside tokens where a terminal can end, and the text that follows them there.
//!
//! A *boundary* is a trie node at which a terminal can end while some tokens go on. About a thousand
//! tokens close a JSON string and go on, but `",` and `.",` and `)",` all go on with the same suffix,
//! `,`. So the subtries below a list of boundaries are merged into one small *suffix trie*, and the
//! parser looks at each distinct suffix once.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;

use crate::limits::Fuel;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::trie::{NodeId, Size, Trie};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

define_list_id! {
    /// A list of boundaries in one cache's [`Boundaries`].
    pub(crate) struct BoundaryListId;
}

define_list_id! {
    struct TokenListId;
}

define_index_type! {
    /// A node of a suffix trie in one cache's [`Boundaries`].
    pub(crate) struct SuffixId = u32;
}

#[derive(Clone, Default)]
struct Suffix {
    last_byte: u8,
    /// A range of [`Boundaries::suffixes`].
    children: Range<u32>,
    /// A range of [`Boundaries::suffix_tokens`].
    tokens: Range<u32>,
}

#[derive(Default)]
pub(crate) struct Boundaries {
    lists: Lists<BoundaryListId, NodeId>,
    /// What [`Boundaries::merge`] has returned.
    merged: FxHashMap<BoundaryListId, (SuffixId, BoundaryListId)>,
    suffixes: IndexVec<SuffixId, Suffix>,
    suffix_tokens: Vec<TokenId>,
    tokens_below: FxHashMap<BoundaryListId, TokenListId>,
    token_lists: Lists<TokenListId, TokenId>,
}

impl Boundaries {
    pub(super) fn intern(&mut self, boundaries: &[NodeId]) -> BoundaryListId {
        self.lists.intern(boundaries)
    }

    pub(crate) fn get(&self, list: BoundaryListId) -> &[NodeId] {
        self.lists.get(list)
    }

    pub(crate) fn last_byte(&self, suffix: SuffixId) -> u8 {
        self.suffixes[suffix].last_byte
    }

    /// The suffixes that are one byte longer.
    pub(crate) fn children(
        &self,
        suffix: SuffixId,
    ) -> impl ExactSizeIterator<Item = SuffixId> + use<> {
        self.suffixes[suffix].children.clone().map(SuffixId::from_raw_unchecked)
    }

    /// The tokens that have exactly this suffix after a boundary.
    pub(crate) fn tokens(&self, suffix: SuffixId) -> &[TokenId] {
        let Range { start, end } = self.suffixes[suffix].tokens;
        &self.suffix_tokens[start as usize..end as usize]
    }

    /// The root of the suffix trie for a list of boundaries, and the boundaries that are left out of
    /// it because too many tokens are below them.
    pub(crate) fn merge(
        &mut self,
        trie: &Trie,
        list: BoundaryListId,
        fuel: &mut Fuel,
    ) -> (SuffixId, BoundaryListId) {
        if let Some(&known) = self.merged.get(&list) {
            return known;
        }
        let (huge, others): (Vec<_>, _) =
            self.lists.get(list).iter().partition(|&&node| trie.node(node).size() == Size::Huge);
        let merged = (self.suffixes.push(Suffix::default()), self.lists.intern(&huge));
        // Each suffix whose children are still to be made, with the trie nodes that it stands for.
        let mut pending = vec![(merged.0, others)];
        let mut edges = Vec::new();
        while let Some((suffix, mut nodes)) = pending.pop() {
            while let Some(node) = nodes.pop() {
                edges.extend(trie.node(node).children().map(|child| (trie.byte(child), child)));
                nodes.extend(trie.node(node).group_nodes());
            }
            fuel.charge(edges.len());
            edges.sort_unstable();
            let first_child = self.suffixes.len() as u32;
            for same_byte in edges.chunk_by(|a, b| a.0 == b.0) {
                let nodes = same_byte.iter().map(|&(_, node)| node);
                let first_token = self.suffix_tokens.len() as u32;
                self.suffix_tokens.extend(nodes.clone().filter_map(|node| trie.node(node).token()));
                let child = self.suffixes.push(Suffix {
                    last_byte: same_byte[0].0,
                    children: 0..0,
                    tokens: first_token..self.suffix_tokens.len() as u32,
                });
                let inner: Vec<_> = nodes.filter(|&node| !trie.node(node).is_leaf()).collect();
                if !inner.is_empty() {
                    pending.push((child, inner));
                }
            }
            self.suffixes[suffix].children = first_child..self.suffixes.len() as u32;
            edges.clear();
        }
        self.merged.insert(list, merged);
        merged
    }

    /// The tokens at and below the boundaries, sorted.
    pub(crate) fn tokens_below(&mut self, trie: &Trie, list: BoundaryListId) -> &[TokenId] {
        let tokens = *self.tokens_below.entry(list).or_insert_with(|| {
            let mut tokens = Vec::new();
            self.lists.get(list).iter().for_each(|&node| trie.collect_tokens(node, &mut tokens));
            self.token_lists.intern_set(&mut tokens)
        });
        self.token_lists.get(tokens)
    }

    pub(super) fn bytes(&self) -> usize {
        self.lists.bytes()
            + map_bytes(&self.merged)
            + size_of_val(&self.suffixes.raw[..])
            + size_of_val(&self.suffix_tokens[..])
            + map_bytes(&self.tokens_below)
            + self.token_lists.bytes()
    }
}
