//! Runs the vocabulary through one DFA state. The result holds in any grammar.

use rustc_hash::{FxHashMap, FxHashSet};

use super::automaton::{Dfa, DfaStateId};
use super::boundaries::{Boundaries, BoundaryListId};
use super::class_runs::ClassRuns;
use super::scan_delta::{self, Delta, SHORTEST_ALIKE, Wider};
use crate::error::Result;
use crate::grammar::ir::regex::Rx;
use crate::limits::Fuel;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::trie::{Group, NodeId, TokenSet, TokenSetBuilder, TokenSets, Trie};
use crate::memory::map_bytes;

define_list_id! {
    struct StateListId;
}

/// What a DFA state does with the tokens below a trie node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    /// The tokens that stay inside the terminal.
    pub(crate) inside: TokenSet,
    /// The nodes at which the terminal can end while some tokens go on. Only those tokens depend on
    /// the grammar.
    pub(crate) boundaries: BoundaryListId,
    /// The entries of `boundaries` to ignore. A scan that is derived from a wider state's shares that
    /// one's list, and so its suffix trie, but can't end at all of its nodes.
    pub(crate) excluded: BoundaryListId,
}

/// One cache's scans, and what was worked out for them.
#[derive(Default)]
pub(crate) struct Scans {
    known: FxHashMap<(DfaStateId, NodeId), Scan>,
    /// Expressions with their counts capped at the length of the longest token.
    capped: FxHashMap<Rx, Rx>,
    end_states: FxHashMap<DfaStateId, StateListId>,
    state_lists: Lists<StateListId, DfaStateId>,
    longest_completions: FxHashMap<DfaStateId, u32>,
    boundaries: Boundaries,
    class_runs: ClassRuns,
}

impl Scans {
    pub(crate) fn boundaries(&self) -> &Boundaries {
        &self.boundaries
    }

    pub(crate) fn boundaries_mut(&mut self) -> &mut Boundaries {
        &mut self.boundaries
    }

    pub(crate) fn bytes(&self) -> usize {
        map_bytes(&self.known)
            + map_bytes(&self.capped)
            + map_bytes(&self.end_states)
            + self.state_lists.bytes()
            + map_bytes(&self.longest_completions)
            + self.boundaries.bytes()
            + self.class_runs.bytes()
    }
}

/// Looks scans up, and makes those that are missing.
pub(crate) struct Scanner<'a> {
    trie: &'a Trie,
    dfa: &'a mut Dfa,
    scans: &'a mut Scans,
    sets: &'a mut TokenSets,
    fuel: &'a mut Fuel,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(
        trie: &'a Trie,
        dfa: &'a mut Dfa,
        scans: &'a mut Scans,
        sets: &'a mut TokenSets,
        fuel: &'a mut Fuel,
    ) -> Self {
        Self { trie, dfa, scans, sets, fuel }
    }

    /// What `state` does with the tokens below `node`.
    pub(crate) fn scan(&mut self, state: DfaStateId, node: NodeId) -> Result<Scan> {
        if let Some(&known) = self.scans.known.get(&(state, node)) {
            return Ok(known);
        }
        self.fuel.spend(16)?;
        // No token can tell "up to 900 more characters" from "up to 901", so they share a scan.
        let rx = self.dfa.rx(state);
        let capped =
            self.dfa.regexes_mut().up_to(rx, self.trie.longest_token(), &mut self.scans.capped);
        let scan = if capped != rx {
            let capped = self.dfa.state(capped, self.fuel)?;
            self.scan(capped, node)?
        } else if let Some(wider) = self.find_wider(rx, node)? {
            self.derive_scan(state, wider, node)?
        } else {
            let (mut inside, mut boundaries) = (TokenSetBuilder::default(), Vec::new());
            self.walk(state, node, &mut inside, &mut boundaries)?;
            Scan {
                inside: self.sets.store(inside, self.trie.mask_words()),
                boundaries: self.scans.boundaries.intern(&boundaries),
                excluded: BoundaryListId::EMPTY,
            }
        };
        self.scans.known.insert((state, node), scan);
        Ok(scan)
    }

    /// The length up to which `state` keeps a group's tokens inside, if length alone decides.
    pub(crate) fn decide_group(
        &mut self,
        state: DfaStateId,
        group: &Group,
    ) -> Result<Option<usize>> {
        let runs = self.scans.class_runs.decide(self.dfa, self.trie, state, group, self.fuel)?;
        Ok(runs.map(|runs| runs.sure_len))
    }

    /// Collects the tokens below `node` that stay inside the terminal, and the boundaries. Says
    /// whether all tokens stay inside.
    fn walk(
        &mut self,
        state: DfaStateId,
        node: NodeId,
        inside: &mut TokenSetBuilder<'a>,
        boundaries: &mut Vec<NodeId>,
    ) -> Result<bool> {
        let trie = self.trie;
        let node = trie.node(node);
        if let Some(group) = trie.group(node)
            && let Some(len) = self.decide_group(state, group)?
        {
            inside.add_group(group, len);
            return Ok(len >= group.longest());
        }
        let mut children = node.children();
        if children.len() > 8 {
            let (low, high) = self.dfa.first_byte_bounds(state);
            children = trie.children_between(node, low, high);
            self.fuel.spend(children.len())?;
        }
        let mut all_inside = children == node.children();
        for child in children {
            let next = self.dfa.next(state, trie.byte(child), self.fuel)?;
            if next == DfaStateId::DEAD {
                all_inside = false;
                continue;
            }
            inside.add_tokens(trie.node(child).token());
            if trie.node(child).is_leaf() {
                continue;
            }
            // Where all longer tokens are allowed anyway, a boundary would add none.
            if next == DfaStateId::DONE || !self.walk(next, child, inside, boundaries)? {
                all_inside = false;
                if self.dfa.is_accepting(next) {
                    boundaries.push(child);
                }
            }
        }
        for group_node in node.group_nodes() {
            all_inside &= self.walk(state, group_node, inside, boundaries)?;
        }
        Ok(all_inside)
    }

    /// A state that matches more than `rx`, and whose scan is quicker to correct than to redo.
    fn find_wider(&mut self, rx: Rx, node: NodeId) -> Result<Option<Wider>> {
        let wider = scan_delta::without_exceptions(self.dfa.regexes_mut(), rx);
        if wider != rx {
            let state = self.dfa.state(wider, self.fuel)?;
            return Ok(Some(Wider::ByFinitelyMany(state)));
        }
        let Some((wider, most)) = scan_delta::without_count(self.dfa.regexes_mut(), rx) else {
            return Ok(None);
        };
        let spare = most.saturating_sub(self.dfa.regexes().facts(rx).min_len);
        if node != Trie::ROOT || spare < SHORTEST_ALIKE {
            return Ok(None);
        }
        // Each turn of the repetition takes at least one byte. So the count can't refuse a token if
        // its bytes, plus those that complete the terminal after it, are within the count.
        let state = self.dfa.state(wider, self.fuel)?;
        let alike_len = most.saturating_sub(self.longest_completion(state)?);
        Ok((alike_len >= SHORTEST_ALIKE).then_some(Wider::ByCount { state, alike_len }))
    }

    fn derive_scan(&mut self, state: DfaStateId, wider: Wider, node: NodeId) -> Result<Scan> {
        let base = self.scan(wider.state(), node)?;
        let Scans { class_runs, boundaries, .. } = self.scans;
        let delta = Delta::find(self.dfa, self.trie, class_runs, self.fuel, state, wider, node)?;
        let inside = self.sets.without(base.inside, delta.removed_tokens());
        let (kept, excluded) = delta.correct(boundaries, base.boundaries, base.excluded);
        Ok(Scan { inside, boundaries: kept, excluded })
    }

    /// The most bytes that the terminal still needs after any one token from `state`.
    fn longest_completion(&mut self, state: DfaStateId) -> Result<u32> {
        if let Some(&known) = self.scans.longest_completions.get(&state) {
            return Ok(known);
        }
        let mut longest = 0;
        for end in self.end_states(state)? {
            longest = longest.max(self.dfa.shortest_len(end, self.fuel)?);
        }
        self.scans.longest_completions.insert(state, longest);
        Ok(longest)
    }

    /// Every state that a token which stays inside the terminal leads to, and perhaps some others.
    pub(crate) fn end_states(&mut self, start: DfaStateId) -> Result<Vec<DfaStateId>> {
        if let Some(&known) = self.scans.end_states.get(&start) {
            return Ok(self.scans.state_lists.get(known).to_vec());
        }
        let trie = self.trie;
        let mut found = FxHashSet::default();
        let mut pending = vec![(Trie::ROOT, start)];
        while let Some((node, state)) = pending.pop() {
            let node = trie.node(node);
            if let Some(group) = trie.group(node)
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
            for child in node.children() {
                let next = self.dfa.next(state, trie.byte(child), self.fuel)?;
                if next == DfaStateId::DEAD {
                    continue;
                }
                if trie.node(child).token().is_some() {
                    found.insert(next);
                }
                if !trie.node(child).is_leaf() {
                    pending.push((child, next));
                }
            }
            pending.extend(node.group_nodes().map(|group_node| (group_node, state)));
        }
        let found = Vec::from_iter(found);
        self.scans.end_states.insert(start, self.scans.state_lists.intern(&found));
        Ok(found)
    }
}
