//! Runs the vocabulary through one DFA state. The result holds in any grammar.

mod completions;

use rustc_hash::{FxHashMap, FxHashSet};

use super::automaton::{Dfa, DfaStateId};
use super::banned;
use super::boundaries::{Boundaries, BoundaryListId};
use super::class_runs::ClassRuns;
use super::scan_delta::{self, Delta, SHORTEST_ALIKE, Wider};
use crate::error::Result;
use crate::grammar::ir::regex::{Node, Rx};
use crate::limits::Fuel;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::trie::{
    Group, NodeId, Size, TokenSet, TokenSetBuilder, TokenSets, Trie,
};
use crate::memory::{map_bytes, set_bytes};

/// A scan that takes more work than this is slow enough to derive the next similar one from a wider state.
const COSTLY_SCAN: u64 = 20_000;

/// Few tokens are longer than this, so a state is quickly compared with one that lacks such a bound.
const LOWEST_INNER_BOUND: u32 = 32;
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

/// What a walk through the trie has found so far.
#[derive(Default)]
struct Found<'a> {
    inside: TokenSetBuilder<'a>,
    boundaries: Vec<NodeId>,
    /// If the walk takes the large subtries from scans of their own, their tokens that stay inside.
    subtries: Option<Vec<TokenSet>>,
    nodes: u64,
}

/// One cache's scans, and what was worked out for them.
#[derive(Default)]
pub(crate) struct Scans {
    known: FxHashMap<(DfaStateId, NodeId), Scan>,
    /// Expressions with their counts capped at the length of the longest token.
    capped: FxHashMap<Rx, Rx>,
    /// Expressions without upper bounds, for which a scan with such bounds has been costly.
    costly: FxHashSet<Rx>,
    end_states: FxHashMap<(DfaStateId, NodeId, u32), StateListId>,
    state_lists: Lists<StateListId, DfaStateId>,
    longest_completions: FxHashMap<DfaStateId, u32>,
    rests_of_turns: FxHashMap<Rx, Option<u32>>,
    pub(crate) boundaries: Boundaries,
    class_runs: ClassRuns,
}

impl Scans {
    pub(crate) fn bytes(&self) -> usize {
        map_bytes(&self.known)
            + map_bytes(&self.capped)
            + set_bytes(&self.costly)
            + map_bytes(&self.end_states)
            + self.state_lists.bytes()
            + map_bytes(&self.longest_completions)
            + map_bytes(&self.rests_of_turns)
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
        let capped = self.dfa.regexes.up_to(rx, self.trie.longest_token, &mut self.scans.capped);
        let scan = if capped != rx {
            let capped = self.dfa.state(capped, self.fuel)?;
            self.scan(capped, node)?
        } else if let Some(conditions) = banned::split(&mut self.dfa.regexes, rx) {
            self.scan_both(conditions, node)?
        } else if let Some(wider) = self.find_wider(rx, node)? {
            self.derive_scan(state, wider, node)?
        } else {
            self.scan_anew(state, node)?
        };
        self.scans.known.insert((state, node), scan);
        Ok(scan)
    }

    fn scan_anew(&mut self, state: DfaStateId, node: NodeId) -> Result<Scan> {
        let (before, words) = (self.fuel.spent(), self.trie.mask_words);
        let subtries = self.shares_subtries(state, node).then(Vec::new);
        let mut found = Found { subtries, ..Found::default() };
        self.walk(state, node, &mut found)?;
        if self.fuel.spent() - before + found.nodes > COSTLY_SCAN && self.dfa.facts(state).plain {
            let rx = self.dfa.rx(state);
            let (wider, _) = self.dfa.regexes.without_upper_bounds(rx, SHORTEST_ALIKE);
            if wider != rx {
                self.scans.costly.insert(wider);
            }
        }
        let mut inside = self.sets.store(found.inside, words);
        if let Some(mut sets) = found.subtries.filter(|sets| !sets.is_empty()) {
            sets.push(inside);
            inside = self.sets.combine(&sets, words, |a, b| a | b);
        }
        let boundaries = self.scans.boundaries.intern(&found.boundaries);
        Ok(Scan { inside, boundaries, excluded: BoundaryListId::EMPTY })
    }

    /// Whether to remember the work below each large child of the root. It pays for a search for banned
    /// parts: its states take nearly all tokens, but after one byte most of them are in the same state.
    fn shares_subtries(&self, state: DfaStateId, node: NodeId) -> bool {
        let regexes = &self.dfa.regexes;
        let head = regexes.head_and_rest(self.dfa.rx(state)).0;
        node == Trie::ROOT
            && matches!(*regexes.node(head), Node::Minus(_, what) if regexes.facts(what).is_endless())
    }

    fn scan_both(&mut self, conditions: banned::Conditions, node: NodeId) -> Result<Scan> {
        let mut scan = |rx| self.dfa.state(rx, self.fuel).and_then(|state| self.scan(state, node));
        let (first, second) = (scan(conditions.length)?, scan(conditions.not_banned)?);
        let words = self.trie.mask_words;
        let inside = self.sets.combine(&[first.inside, second.inside], words, |a, b| a & b);
        let lists = &mut self.scans.boundaries;
        let mut in_first = FxHashSet::from_iter(lists.get(first.boundaries).iter().copied());
        lists.get(first.excluded).iter().for_each(|node| _ = in_first.remove(node));
        let missing = lists.get(second.boundaries).iter().filter(|node| !in_first.contains(node));
        let excluded: Vec<_> = missing.chain(lists.get(second.excluded)).copied().collect();
        Ok(Scan { inside, boundaries: second.boundaries, excluded: lists.intern(&excluded) })
    }

    /// A state that allows all that `state` does, and after each token that `state` allows has the same
    /// shortest texts. It is the same for many states that differ only in a count.
    pub(crate) fn without_length(&mut self, state: DfaStateId) -> Result<DfaStateId> {
        let (rx, longest) = (self.dfa.rx(state), self.trie.longest_token);
        let regexes = &mut self.dfa.regexes;
        let wider = match banned::split(regexes, rx) {
            Some(conditions) => conditions.not_banned,
            None if !regexes.facts(rx).plain => rx,
            None => regexes.without_upper_bounds(rx, longest.saturating_add(1)).0,
        };
        self.dfa.state(wider, self.fuel)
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

    /// Whether `state` goes to one and the same state on every character of the group's class. If that is
    /// the dead state, it must refuse the character's first byte.
    pub(crate) fn treats_alike(&mut self, state: DfaStateId, group: &Group) -> Result<bool> {
        let first_bytes = self.dfa.first_bytes(state);
        if !first_bytes.includes(group.first_bytes()) {
            return Ok(!first_bytes.overlaps(group.first_bytes()));
        }
        let after = self.scans.class_runs.step(self.dfa, state, group.class(), self.fuel)?;
        Ok(matches!(*after, [only] if only != DfaStateId::DEAD))
    }

    /// Collects the tokens below `node` that stay inside the terminal, and the boundaries. Says
    /// whether all tokens stay inside.
    fn walk(&mut self, state: DfaStateId, node: NodeId, found: &mut Found<'a>) -> Result<bool> {
        let trie = self.trie;
        let node = trie.node(node);
        if let Some(group) = trie.group(node)
            && let Some(len) = self.decide_group(state, group)?
        {
            found.inside.add_group(group, len);
            return Ok(len >= group.longest());
        }
        let mut children = node.children();
        if children.len() > 8 {
            let (low, high) = self.dfa.first_byte_bounds(state);
            children = trie.children_between(node, low, high);
            self.fuel.spend(children.len())?;
        }
        found.nodes += children.len() as u64;
        let mut all_inside = children == node.children();
        for child in children {
            let next = self.dfa.next(state, trie.byte(child), self.fuel)?;
            if next == DfaStateId::DEAD {
                all_inside = false;
                continue;
            }
            found.inside.add_tokens(trie.node(child).token());
            if trie.node(child).is_leaf() {
                continue;
            }
            // Where all longer tokens are allowed anyway, a boundary would add none.
            if next == DfaStateId::DONE || !self.walk_child(next, child, found)? {
                all_inside = false;
                if self.dfa.is_accepting(next) {
                    found.boundaries.push(child);
                }
            }
        }
        for group_node in node.group_nodes() {
            all_inside &= self.walk(state, group_node, found)?;
        }
        Ok(all_inside)
    }

    #[inline]
    fn walk_child(
        &mut self,
        state: DfaStateId,
        node: NodeId,
        found: &mut Found<'a>,
    ) -> Result<bool> {
        match &mut found.subtries {
            Some(subtries) if self.trie.node(node).size() == Size::Huge => {
                let scan = self.scan(state, node)?;
                let lists = &self.scans.boundaries;
                let (all, excluded) = (lists.get(scan.boundaries), lists.get(scan.excluded));
                found.boundaries.extend(all.iter().filter(|node| !excluded.contains(node)));
                subtries.push(scan.inside);
                Ok(false)
            }
            _ => self.walk(state, node, found),
        }
    }

    /// A state that matches more than `rx`, and whose scan is quicker to correct than to redo.
    fn find_wider(&mut self, rx: Rx, node: NodeId) -> Result<Option<Wider>> {
        let wider = scan_delta::without_exceptions(&mut self.dfa.regexes, rx);
        if wider != rx {
            let state = self.dfa.state(wider, self.fuel)?;
            return Ok(Some(Wider::ByFinitelyMany(state)));
        }
        if node == Trie::ROOT { self.find_wider_by_count(rx) } else { Ok(None) }
    }

    /// Each turn of a repetition takes at least one byte. So its upper bound can't refuse a token if the
    /// token's bytes, plus those that complete the terminal after it, are within that bound.
    fn find_wider_by_count(&mut self, rx: Rx) -> Result<Option<Wider>> {
        let regexes = &mut self.dfa.regexes;
        if regexes.facts(rx).plain {
            // Here a completion never needs a turn that the bound could refuse.
            if self.scans.costly.is_empty() {
                return Ok(None);
            }
            let (wider, alike_len) = regexes.without_upper_bounds(rx, SHORTEST_ALIKE);
            if wider == rx || !self.scans.costly.contains(&wider) {
                return Ok(None);
            }
            return Ok(Some(Wider::ByCount {
                state: self.dfa.state(wider, self.fuel)?,
                alike_len,
            }));
        }
        // Without any of its bounds, it has the fewest states. But then the lowest of them decides.
        let (mut wider, mut most) = regexes.without_upper_bounds(rx, LOWEST_INNER_BOUND);
        if wider == rx {
            let Some(without_length) = scan_delta::without_count(regexes, rx) else {
                return Ok(None);
            };
            (wider, most) = without_length;
        }
        if most.saturating_sub(regexes.facts(rx).min_len) < SHORTEST_ALIKE {
            return Ok(None);
        }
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
}
