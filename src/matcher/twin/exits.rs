//! The places in tokens where a terminal can end, and what follows them there.
//!
//! A thousand tokens close a string, but `",` and `.",` and `)",` all go on alike. So the rests
//! below a list of exits are merged into one small trie, and the grammar meets each rest once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::slices::{Slices, table_bytes};
use super::trie::{NodeId, Trie};
use crate::vocab::TokenId;

/// A number for a list of trie nodes. 0 is the empty list.
pub(super) type ExitsId = u32;

/// A node of a merged trie.
#[derive(Clone, Default)]
pub(super) struct Rest {
    pub(super) byte: u8,
    pub(super) children: Range<u32>,
    tokens: Range<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Merged {
    pub(super) root: u32,
    /// The exits with too many tokens below them to merge.
    pub(super) large: ExitsId,
}

#[derive(Default)]
pub(super) struct Exits {
    pub(super) lists: Slices<NodeId>,
    merged: FxHashMap<ExitsId, Merged>,
    rests: Vec<Rest>,
    tokens: Vec<TokenId>,
    /// A list in `token_lists`: the tokens below a list of exits, sorted.
    below: FxHashMap<ExitsId, u32>,
    token_lists: Slices<TokenId>,
}

impl Exits {
    pub(super) fn rest(&self, index: u32) -> &Rest {
        &self.rests[index as usize]
    }

    /// The tokens that end with this rest.
    pub(super) fn tokens(&self, rest: &Rest) -> &[TokenId] {
        &self.tokens[rest.tokens.start as usize..rest.tokens.end as usize]
    }

    /// Also gives the steps of work that it took.
    pub(super) fn merged(&mut self, trie: &Trie, exits: ExitsId) -> (Merged, usize) {
        if let Some(&known) = self.merged.get(&exits) {
            return (known, 0);
        }
        let (large, small): (Vec<_>, _) =
            self.lists.get(exits).iter().partition(|&&node| trie.node(node).is_huge);
        let merged = Merged { root: self.rests.len() as u32, large: self.lists.intern(&large) };
        self.rests.push(Rest::default());
        let mut pending = vec![(merged.root as usize, small)];
        let (mut edges, mut work) = (Vec::new(), 0);
        while let Some((rest, mut nodes)) = pending.pop() {
            while let Some(node) = nodes.pop() {
                edges.extend(trie.node(node).children().map(|child| (trie.byte(child), child)));
                nodes.extend(trie.node(node).groups());
            }
            work += edges.len();
            edges.sort_unstable();
            let first = self.rests.len() as u32;
            for alike in edges.chunk_by(|a, b| a.0 == b.0) {
                let start = self.tokens.len() as u32;
                self.tokens.extend(alike.iter().filter_map(|&(_, node)| trie.node(node).token()));
                let inner: Vec<_> = alike
                    .iter()
                    .map(|&(_, node)| node)
                    .filter(|&node| !trie.node(node).is_leaf())
                    .collect();
                pending.extend((!inner.is_empty()).then_some((self.rests.len(), inner)));
                self.rests.push(Rest {
                    byte: alike[0].0,
                    children: 0..0,
                    tokens: start..self.tokens.len() as u32,
                });
            }
            self.rests[rest].children = first..self.rests.len() as u32;
            edges.clear();
        }
        self.merged.insert(exits, merged);
        (merged, work)
    }

    /// The tokens at and below the exits, sorted.
    pub(super) fn tokens_below(&mut self, trie: &Trie, exits: ExitsId) -> &[TokenId] {
        let list = *self.below.entry(exits).or_insert_with(|| {
            let mut tokens = Vec::new();
            for &node in self.lists.get(exits) {
                trie.for_each_token(node, |token| tokens.push(token));
            }
            tokens.sort_unstable();
            self.token_lists.intern(&tokens)
        });
        self.token_lists.get(list)
    }

    pub(super) fn bytes(&self) -> usize {
        let tries = size_of_val(&self.rests[..])
            + size_of_val(&self.tokens[..])
            + table_bytes(&self.merged);
        self.lists.bytes() + tries + table_bytes(&self.below) + self.token_lists.bytes()
    }
}
