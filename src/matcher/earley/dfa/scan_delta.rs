//! Derives a state's scan from the scan of a wider state, one that matches all that it does and more.
//!
//! "Any key but these three" is a new DFA state in each object, but differs from "any key" in only a
//! handful of tokens. A pattern under `maxLength` is a new state after each character, but differs
//! from the pattern alone only in tokens that are nearly as long as the room that is left. Finding
//! those differences is much quicker than a scan.

use super::automaton::{Dfa, DfaStateId};
use super::boundaries::{Boundaries, BoundaryListId};
use super::class_runs::ClassRuns;
use crate::error::Result;
use crate::grammar::ir::regex::{Node, Regexes, Rx, UNBOUNDED};
use crate::limits::Fuel;
use crate::matcher::earley::trie::{NodeId, Trie};
use crate::vocab::TokenId;

/// If two states may differ on tokens shorter than this, so many must be compared that a new scan is
/// quicker.
pub(super) const SHORTEST_ALIKE: u32 = 12;
/// How many concatenations deep to look for exceptions at the front of an expression.
const MOST_DEPTH: usize = 4;

/// A wider state, and how it differs from the state that is being scanned.
#[derive(Clone, Copy)]
pub(super) enum Wider {
    /// It also matches finitely many texts that the other excludes.
    ByFinitelyMany(DfaStateId),
    /// It lacks an upper bound on a repetition. Tokens of up to `alike_len` bytes can't reach that.
    ByCount { state: DfaStateId, alike_len: u32 },
}

impl Wider {
    pub(super) fn state(self) -> DfaStateId {
        match self {
            Self::ByFinitelyMany(state) | Self::ByCount { state, .. } => state,
        }
    }
}

/// `rx` without a subtraction of finitely many texts at its front, if it has one.
pub(super) fn without_exceptions(regexes: &mut Regexes, rx: Rx) -> Rx {
    fn strip(regexes: &mut Regexes, rx: Rx, depth: usize) -> Rx {
        let is_finite = |regexes: &Regexes, rx| regexes.facts(rx).max_len < UNBOUNDED;
        match *regexes.node(rx) {
            Node::Minus(from, what) if is_finite(regexes, what) => from,
            Node::Concat(head, rest)
                if depth > 0 && !regexes.facts(head).plain && is_finite(regexes, rest) =>
            {
                let head = strip(regexes, head, depth - 1);
                regexes.concat(head, rest)
            }
            _ => rx,
        }
    }
    strip(regexes, rx, MOST_DEPTH)
}

/// If `rx` starts with an intersection that has a bounded repetition: `rx` without that upper bound,
/// and the bound.
pub(super) fn without_count(regexes: &mut Regexes, rx: Rx) -> Option<(Rx, u32)> {
    let (head, rest) = regexes.head_and_rest(rx);
    let Node::And(parts) = regexes.node(head) else { return None };
    let (index, item, min, most) =
        parts.iter().enumerate().find_map(|(index, &part)| match *regexes.node(part) {
            Node::Repeat { item, min, max: Some(most @ SHORTEST_ALIKE..) } => {
                Some((index, item, min, most))
            }
            _ => None,
        })?;
    let mut parts = parts.to_vec();
    parts[index] = regexes.repeat(item, min, None);
    let head = regexes.and(&parts);
    Some((regexes.concat(head, rest), most))
}

/// How a state's scan differs from that of a wider state.
#[derive(Default)]
pub(super) struct Delta {
    /// The tokens that only the wider state keeps inside, sorted.
    removed_tokens: Vec<TokenId>,
    /// Among the trie nodes at which the two are in different states: the boundaries of the wider
    /// state, and those of the narrower.
    wider_boundaries: Vec<NodeId>,
    own_boundaries: Vec<NodeId>,
    /// At one of those nodes the terminal can both end and go on. A token may then be below two
    /// boundaries, so it can't be ruled out for being below one that is excluded.
    has_nested_boundaries: bool,
}

impl Delta {
    /// Compares the two states on the tokens below `node`.
    pub(super) fn find(
        dfa: &mut Dfa,
        trie: &Trie,
        class_runs: &mut ClassRuns,
        fuel: &mut Fuel,
        state: DfaStateId,
        wider: Wider,
        node: NodeId,
    ) -> Result<Self> {
        let delta = Self::default();
        let mut comparison = Comparison { dfa, trie, class_runs, fuel, kind: wider, delta };
        comparison.compare(state, wider.state(), node)?;
        comparison.delta.removed_tokens.sort_unstable();
        Ok(comparison.delta)
    }

    pub(super) fn removed_tokens(&self) -> &[TokenId] {
        &self.removed_tokens
    }

    /// From the wider scan's boundaries and those excluded from them, the same for the narrower.
    pub(super) fn correct(
        self,
        store: &mut Boundaries,
        boundaries: BoundaryListId,
        excluded: BoundaryListId,
    ) -> (BoundaryListId, BoundaryListId) {
        let Self { wider_boundaries: mut dropped, own_boundaries: mut kept, .. } = self;
        if self.has_nested_boundaries && excluded == BoundaryListId::EMPTY && dropped == kept {
            return (boundaries, excluded);
        }
        dropped.extend(store.get(excluded));
        if !self.has_nested_boundaries {
            return (boundaries, store.intern(&dropped));
        }
        dropped.sort_unstable();
        kept.extend(
            store.get(boundaries).iter().filter(|node| dropped.binary_search(node).is_err()),
        );
        (store.intern(&kept), BoundaryListId::EMPTY)
    }
}

struct Comparison<'a> {
    dfa: &'a mut Dfa,
    trie: &'a Trie,
    class_runs: &'a mut ClassRuns,
    fuel: &'a mut Fuel,
    kind: Wider,
    delta: Delta,
}

impl Comparison<'_> {
    /// Follows both states down from `node`, for as long as they can differ.
    fn compare(&mut self, state: DfaStateId, wider: DfaStateId, node: NodeId) -> Result<()> {
        let trie = self.trie;
        let node = trie.node(node);
        let alike_len = match self.kind {
            Wider::ByCount { alike_len, .. } => alike_len,
            Wider::ByFinitelyMany(_) => {
                // If the wider state can continue in infinitely many ways after each token of a
                // group, excluding finitely many texts can't make any of them a dead end.
                if let Some(group) = trie.group(node)
                    && let Some(runs) =
                        self.class_runs.decide(self.dfa, trie, wider, group, self.fuel)?
                    && (runs.sure_len == 0 || runs.stays_infinite && state != DfaStateId::DEAD)
                {
                    return Ok(());
                }
                0
            }
        };
        self.fuel.spend(1 + node.children().len() / 8)?;
        let may_differ = |&node: &NodeId| trie.node(node).has_token_over(alike_len);
        for child in node.children().filter(may_differ) {
            self.compare_child(state, wider, child)?;
        }
        for group_node in node.group_nodes().filter(may_differ) {
            self.compare(state, wider, group_node)?;
        }
        Ok(())
    }

    fn compare_child(&mut self, state: DfaStateId, wider: DfaStateId, child: NodeId) -> Result<()> {
        let (node, byte) = (self.trie.node(child), self.trie.byte(child));
        let next_wider = self.dfa.next(wider, byte, self.fuel)?;
        if next_wider == DfaStateId::DEAD {
            return Ok(());
        }
        let next = self.dfa.next(state, byte, self.fuel)?;
        if next == next_wider {
            return Ok(());
        }
        if next == DfaStateId::DEAD {
            self.delta.removed_tokens.extend(node.token());
        }
        if node.is_leaf() {
            return Ok(());
        }
        if self.dfa.is_accepting(next_wider) {
            self.delta.wider_boundaries.push(child);
            if self.dfa.is_accepting(next) {
                self.delta.own_boundaries.push(child);
            }
            self.delta.has_nested_boundaries |= next_wider != DfaStateId::DONE;
        }
        if next_wider != DfaStateId::DONE {
            self.compare(next, next_wider, child)?;
        }
        Ok(())
    }
}
