//! What a terminal still needs after one more token.

use rustc_hash::FxHashSet;

use super::{DfaStateId, NodeId, SHORTEST_ALIKE, Scanner, Size, Trie, Wider};
use crate::error::Result;
use crate::grammar::ir::regex::{Node, Rx};

/// Up to this many bytes, a completion is about as long in tokens, so it need not be spelled.
const SHORT_COMPLETION: u32 = 32;

/// One turn of a counted run is taken to be a character: at most a JSON escape of a surrogate pair, and with about as
/// many states as the largest Unicode classes have.
const LONGEST_TURN: u32 = 12;
const MOST_TURN_STATES: usize = 2000;

/// A number of bytes, and the state after them.
type Completion = (u32, DfaStateId);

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

    /// Pairs of a number of bytes and a state. After each token that stays inside the terminal, its shortest text
    /// is in one of those states after at most that state's bytes.
    pub(crate) fn completions(&mut self, start: DfaStateId) -> Result<Vec<Completion>> {
        // What is found first holds for all tokens of up to `covered` bytes.
        let (mut found, mut covered) = (Vec::new(), 0);
        if self.dfa.facts(start).plain {
            (found, covered) = self.after_whole_turns(start)?.unwrap_or_default();
        } else if let Some(Wider::ByCount { state, alike_len }) =
            self.find_wider_by_count(self.dfa.rx(start))?
            && let bytes @ ..=SHORT_COMPLETION = self.longest_completion(state)?
        {
            (found, covered) = (vec![(bytes, DfaStateId::DONE)], alike_len);
        }
        found.extend(self.end_states(start, Trie::ROOT, covered)?.into_iter().map(|end| (0, end)));
        Ok(found)
    }

    /// If `start` begins with a long counted run, the [completions](Self::completions) of the tokens that can't
    /// pass its least count, and that count.
    ///
    /// `\p{L}{500}` has hundreds of states in the middle of a character for each count. Those need not be made, since
    /// each is at most three bytes before `\p{L}{499}`, `\p{L}{498}` or a later one.
    fn after_whole_turns(&mut self, start: DfaStateId) -> Result<Option<(Vec<Completion>, u32)>> {
        let (head, rest) = self.dfa.regexes.head_and_rest(self.dfa.rx(start));
        let &Node::Repeat { item, min: min @ SHORTEST_ALIKE.., max } = self.dfa.regexes.node(head)
        else {
            return Ok(None);
        };
        let Some(bytes) = self.longest_rest_of_turn(item)? else { return Ok(None) };
        let mut found = Vec::new();
        for turns in 1..=min.min(self.trie.longest_token) {
            let fewer = self.dfa.regexes.repeat(item, min - turns, max.map(|max| max - turns));
            let rx = self.dfa.regexes.concat(fewer, rest);
            found.push((bytes, self.dfa.state(rx, self.fuel)?));
        }
        Ok(Some((found, min)))
    }

    /// The most bytes that finish a match of `item` once it has begun. `None` if a match may go on after another
    /// has ended, if one of those bytes is no token, or if `item` is large.
    fn longest_rest_of_turn(&mut self, item: Rx) -> Result<Option<u32>> {
        if let Some(&known) = self.scans.rests_of_turns.get(&item) {
            return Ok(known);
        }
        let mut pending = vec![self.dfa.state(item, self.fuel)?];
        let mut seen = FxHashSet::from_iter([DfaStateId::DEAD, DfaStateId::DONE]);
        let mut longest = Some(0).filter(|_| self.dfa.regexes.facts(item).max_len <= LONGEST_TURN);
        while let (Some(state), Some(_)) = (pending.pop(), longest) {
            for byte in self.dfa.example_bytes(state).iter() {
                let next = self.dfa.next(state, byte, self.fuel)?;
                if seen.insert(next) {
                    let text = self.dfa.shortest(next, usize::MAX, self.fuel)?;
                    let is_spelled = text.iter().all(|&it| self.trie.single_bytes.contains(it));
                    let is_usable =
                        is_spelled && !text.is_empty() && seen.len() <= MOST_TURN_STATES;
                    longest = longest.filter(|_| is_usable).map(|it| it.max(text.len() as u32));
                    pending.push(next);
                }
            }
        }
        self.scans.rests_of_turns.insert(item, longest);
        Ok(longest)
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
