//! A state's mask: the scans of its terminals, and the tokens that go on past their ends.

use rustc_hash::FxHashSet;

use super::chart::{ContextId, NO_STATE, StateId};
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
        if self.program.lexer.is_some() {
            self.walk_greedily(self.trie, state, &mut gather)?;
        } else {
            self.gather_texts(state, &mut gather)?;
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
        let mask = self.scans.sets.store(gather, self.trie.words);
        let masks = &mut self.chart.memo.masks;
        masks.resize(masks.len().max(state as usize + 1), None);
        Ok(*masks[state as usize].insert(mask))
    }

    fn gather_texts(&mut self, state: StateId, gather: &mut Gather) -> Result<()> {
        for thread in self.chart.texts(state).to_vec() {
            let scan = self.scans.scan(self.lexicon, self.trie, thread.terminal, Trie::ROOT)?;
            gather.add(&self.scans.sets, scan.inside);
            let beyond = self.beyond(scan.exits, thread.context)?;
            gather.add(&self.scans.sets, beyond);
            self.lexicon.spend(4)?;
        }
        Ok(())
    }

    /// The tokens that end a terminal at one of `exits`, and go on as `context` allows.
    pub(super) fn beyond(&mut self, exits: u32, context: ContextId) -> Result<TokenSet> {
        if exits == 0 {
            return Ok(TokenSet::default());
        }
        if let Some(&known) = self.chart.memo.beyond.get(&(exits, context)) {
            return Ok(known);
        }
        let mut gather = Gather::default();
        let mut scanned = FxHashSet::default();
        let mut pending = Vec::new();
        self.push_exits(exits, context, &mut pending)?;
        let mut first = (NO_STATE, self.first_bytes(NO_STATE));
        while let Some((id, state)) = pending.pop() {
            if first.0 != state {
                first = (state, self.first_bytes(state));
            }
            let (trie, first) = (self.trie, &first.1);
            let node = trie.node(id);
            if trie.group(node).is_some_and(|group| !group.first_bytes.overlaps(first)) {
                continue;
            }
            if node.is_large && first.len() > FEW_BYTES {
                if scanned.insert((id, state)) {
                    self.scan_below(id, state, &mut gather, &mut pending)?;
                }
                continue;
            }
            self.lexicon.spend(1)?;
            for child in node.children().filter(|&child| first.contains(trie.byte(child))) {
                let next = self.step(state, trie.byte(child), false)?;
                if next != NO_STATE {
                    gather.tokens.extend(trie.node(child).token());
                    pending.extend((!trie.node(child).is_leaf()).then_some((child, next)));
                }
            }
            pending.extend(node.groups().map(|group| (group, state)));
        }
        let tokens = self.scans.sets.store(gather, self.trie.words);
        self.chart.memo.beyond.insert((exits, context), tokens);
        Ok(tokens)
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
            self.push_exits(scan.exits, thread.context, pending)?;
        }
        Ok(())
    }

    fn push_exits(
        &mut self,
        exits: u32,
        context: ContextId,
        pending: &mut Vec<(NodeId, StateId)>,
    ) -> Result<()> {
        if exits != 0 {
            let state = self.resume(&[context], false)?;
            pending.extend(self.scans.exits.get(exits).iter().map(|&node| (node, state)));
        }
        self.lexicon.spend(4 + self.scans.exits.get(exits).len() / 4)
    }
}
