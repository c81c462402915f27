//! What a terminal still needs after one more token.

use rustc_hash::FxHashSet;

use super::{DfaStateId, NodeId, Scanner, Size, Trie, Wider};
use crate::error::Result;

/// Up to this many bytes, a completion is about as long in tokens, so it need not be spelled.
const SHORT_COMPLETION: u32 = 32;

impl Scanner<'_> {
    /// The most bytes that the terminal still needs after any one token from `state`.
    pub(super) fn longest_completion(&mut self, state: DfaStateId) -> Result<u32> {
        if let Some(&known) = self.scans.longest_completions.get(&state) {
            return Ok(known);
        }
        let mut longest = 0;
        for end in self.end_states(state, Trie::ROOT, 0)? {
            longest = longest.max(self.dfa.shortest_len(end, self.fuel)?);
        }
        self.scans.longest_completions.insert(state, longest);
        Ok(longest)
    }

    /// After each token that stays inside the terminal, either it can be finished in the given number of bytes,
    /// or it is in one of the given states.
    pub(crate) fn completions(
        &mut self,
        start: DfaStateId,
    ) -> Result<(Option<u32>, Vec<DfaStateId>)> {
        if !self.dfa.facts(start).plain
            && let Some(Wider::ByCount { state, alike_len }) =
                self.find_wider_by_count(self.dfa.rx(start))?
            && let bytes @ ..=SHORT_COMPLETION = self.longest_completion(state)?
        {
            return Ok((Some(bytes), self.end_states(start, Trie::ROOT, alike_len)?));
        }
        Ok((None, self.end_states(start, Trie::ROOT, 0)?))
    }

    /// Every state that a token below `top` with over `shortest` bytes leads to while it stays inside the
    /// terminal, and perhaps some others.
    fn end_states(
        &mut self,
        start: DfaStateId,
        top: NodeId,
        shortest: u32,
    ) -> Result<Vec<DfaStateId>> {
        if let Some(&known) = self.scans.end_states.get(&(start, top, shortest)) {
            return Ok(self.scans.state_lists.get(known).to_vec());
        }
        let (trie, shares_subtries) = (self.trie, self.shares_subtries(start, top));
        let mut found = FxHashSet::default();
        let mut pending = vec![(top, start)];
        while let Some((node, state)) = pending.pop() {
            let node = trie.node(node);
            if shortest == 0
                && let Some(group) = trie.group(node)
                && let Some(len) = self.decide_group(state, group)?
            {
                let (len, visit) = (len.min(group.longest()), |end| _ = found.insert(end));
                let class_runs = &mut self.scans.class_runs;
                let runs =
                    class_runs.follow(self.dfa, state, group.class(), len, self.fuel, visit)?;
                if runs.sure_len >= len {
                    continue;
                }
            }
            self.fuel.spend(1)?;
            for child in node.children().filter(|&it| trie.node(it).has_token_over(shortest)) {
                let next = self.dfa.next(state, trie.byte(child), self.fuel)?;
                if next == DfaStateId::DEAD {
                    continue;
                }
                if trie.node(child).token().is_some() {
                    found.insert(next);
                }
                if shares_subtries && trie.node(child).size() == Size::Huge {
                    found.extend(self.end_states(next, child, shortest)?);
                } else if !trie.node(child).is_leaf() {
                    pending.push((child, next));
                }
            }
            pending.extend(node.group_nodes().map(|group_node| (group_node, state)));
        }
        let found = Vec::from_iter(found);
        self.scans.end_states.insert((start, top, shortest), self.scans.state_lists.intern(&found));
        Ok(found)
    }
}
