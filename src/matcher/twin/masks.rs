//! A state's mask: the scans of its terminals, and the tokens that go on past their ends.

use rustc_hash::FxHashSet;

use super::chart::{ContextId, NO_STATE, StateId, Thread};
use super::exits::ExitsId;
use super::runner::Runner;
use super::token_set::{Gather, TokenSet};
use super::trie::{NodeId, Trie};
use crate::error::Result;

/// A state with more first bytes than this may well take much of a large subtrie.
const FEW_BYTES: u32 = 16;

impl Runner<'_> {
    /// The tokens that the grammar allows, guards aside.
    #[inline]
    pub(super) fn mask(&mut self, state: StateId) -> Result<TokenSet> {
        match self.chart.memo.masks.get(state as usize) {
            Some(&Some(known)) => Ok(known),
            _ => self.mask_anew(state),
        }
    }

    fn mask_anew(&mut self, state: StateId) -> Result<TokenSet> {
        let mut gather = Gather::default();
        gather.tokens.reserve(128);
        if self.program.lexer.is_some() {
            self.walk_greedily(self.trie, state, &mut gather)?;
        } else {
            for index in 0..self.chart.texts(state).len() {
                for part in self.thread_tokens(self.chart.texts(state)[index])? {
                    gather.add(&self.scans.sets, part);
                }
            }
        }
        let ends = self.vocabulary.end_tokens();
        for thread in self.chart.tokens(state) {
            let named = self.token_terminals[thread.terminal as usize].iter();
            gather.tokens.extend(named.filter(|token| !ends.contains(token)));
            self.lexicon.spend(gather.tokens.len() / 16)?;
        }
        for &token in ends {
            gather.tokens.extend(self.may_end_with(state, token)?.then_some(token));
        }
        self.lexicon.spend(8)?;
        let mask = self.scans.sets.store(gather, self.trie.words);
        let masks = &mut self.chart.memo.masks;
        masks.resize(masks.len().max(state as usize + 1), None);
        Ok(*masks[state as usize].insert(mask))
    }

    /// The tokens that stay inside a thread's terminal, and those that go on past its end.
    pub(super) fn thread_tokens(&mut self, thread: Thread) -> Result<[TokenSet; 2]> {
        self.lexicon.spend(2)?;
        let scan = self.scans.scan(self.lexicon, self.trie, thread.terminal, Trie::ROOT)?;
        let mut beyond = self.beyond(scan.exits, thread.context)?;
        if scan.closed != 0 {
            beyond = self
                .scans
                .sets
                .without(beyond, self.scans.exits.tokens_below(self.trie, scan.closed));
        }
        Ok([scan.inside, beyond])
    }

    /// The tokens that end a terminal at one of `exits`, and go on as `context` allows.
    fn beyond(&mut self, exits: ExitsId, context: ContextId) -> Result<TokenSet> {
        if exits == 0 {
            return Ok(TokenSet::default());
        }
        if let Some(&known) = self.chart.memo.beyond.get(&(exits, context)) {
            return Ok(known);
        }
        let mut gather = Gather::default();
        let state = self.resume(&[context], false)?;
        let (merged, work) = self.scans.exits.merged(self.trie, exits);
        self.lexicon.spend(4 + work)?;
        self.walk_rests(merged.root, state, &mut gather)?;
        if merged.large != 0 {
            let nodes = self.scans.exits.lists.get(merged.large).iter();
            self.walk_trie(nodes.map(|&node| (node, state)).collect(), &mut gather)?;
        }
        let tokens = self.scans.sets.store(gather, self.trie.words);
        self.chart.memo.beyond.insert((exits, context), tokens);
        Ok(tokens)
    }

    fn walk_rests(&mut self, rest: u32, state: StateId, gather: &mut Gather) -> Result<()> {
        let children = self.scans.exits.rest(rest).children.clone();
        if children.is_empty() {
            return Ok(());
        }
        self.lexicon.spend(1 + children.len() / 16)?;
        let first = self.first_bytes(state);
        for child in children {
            let byte = self.scans.exits.rest(child).byte;
            let next = if first.contains(byte) { self.step(state, byte, false)? } else { NO_STATE };
            if next != NO_STATE {
                gather
                    .tokens
                    .extend_from_slice(self.scans.exits.tokens(self.scans.exits.rest(child)));
                self.walk_rests(child, next, gather)?;
            }
        }
        Ok(())
    }

    /// Gathers the tokens below each node that the state beside it allows.
    fn walk_trie(
        &mut self,
        mut pending: Vec<(NodeId, StateId)>,
        gather: &mut Gather,
    ) -> Result<()> {
        let trie = self.trie;
        let mut scanned = FxHashSet::default();
        while let Some((id, state)) = pending.pop() {
            let (node, first) = (trie.node(id), self.first_bytes(state));
            if trie.group(node).is_some_and(|group| !group.first_bytes.overlaps(&first)) {
                continue;
            }
            if node.is_large && first.len() > FEW_BYTES {
                if scanned.insert((id, state)) {
                    self.scan_below(id, state, gather, &mut pending)?;
                }
                continue;
            }
            self.walk_children(id, state, gather, &mut pending)?;
        }
        Ok(())
    }

    /// Gathers the children of a node that `state` allows, and leaves what is below them pending.
    pub(super) fn walk_children(
        &mut self,
        node: NodeId,
        state: StateId,
        gather: &mut Gather,
        pending: &mut Vec<(NodeId, StateId)>,
    ) -> Result<()> {
        let (trie, first) = (self.trie, self.first_bytes(state));
        let node = trie.node(node);
        self.lexicon.spend(1 + node.children().len() / 16)?;
        for child in node.children().filter(|&child| first.contains(trie.byte(child))) {
            let next = self.step(state, trie.byte(child), false)?;
            if next != NO_STATE {
                gather.tokens.extend(trie.node(child).token());
                pending.extend((!trie.node(child).is_leaf()).then_some((child, next)));
            }
        }
        pending.extend(node.groups().map(|group| (group, state)));
        Ok(())
    }

    /// Takes a large subtrie terminal by terminal, so that the work is shared and groups settle.
    fn scan_below(
        &mut self,
        node: NodeId,
        state: StateId,
        gather: &mut Gather,
        pending: &mut Vec<(NodeId, StateId)>,
    ) -> Result<()> {
        for thread in self.chart.texts(state).to_vec() {
            let scan = self.scans.scan(self.lexicon, self.trie, thread.terminal, node)?;
            gather.add(&self.scans.sets, scan.inside);
            self.lexicon.spend(4)?;
            if scan.exits != 0 {
                let next = self.resume(&[thread.context], false)?;
                let lists = &self.scans.exits.lists;
                let open = lists
                    .get(scan.exits)
                    .iter()
                    .filter(|exit| !lists.get(scan.closed).contains(exit));
                pending.extend(open.map(|&exit| (exit, next)));
            }
        }
        Ok(())
    }
}
