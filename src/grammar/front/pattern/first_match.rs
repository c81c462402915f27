//! Where the match that Python's `re.match` finds at a position ends.
//!
//! A backtracking engine finds one match of the many that a pattern may have. Which one can depend
//! on the text after it: `[a-z]+` ends after `ab` only if no letter follows. So the end of a match
//! is a [`Gap`], which holds a condition on the rest of the text, and the next match starts there.
//!
//! The automaton that finds these ends is a Pike VM, made deterministic. A state is a list of
//! *threads* in order of preference, each at a node of the NFA and with the condition that its
//! lookaheads leave. A thread that reaches the end of the pattern wins if its condition holds and
//! none of the threads before it goes on to a match.

use std::rc::Rc;

use index_vec::{IndexVec, define_index_type};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::assertions::{Assertions, Class, HistoryId};
use super::graph::Graph;
use super::nfa::{Nfa, Node, NodeId};
use crate::error::Result;
use crate::grammar::ir::bdd::Diagram;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::Rules;
use crate::limits::Fuel;

define_index_type! {
    /// A position between two matches, with all that is known about it: the condition that the
    /// matches before it put on the rest of the text, and the history for lookbehinds.
    pub(crate) struct Gap = u32;
}

define_index_type! {
    /// The edges out of a state. Attempts to match that start with the same edges go the same way.
    pub(crate) struct EdgesId = u32;
}

define_index_type! {
    struct StateId = u32;
}

type Thread = (NodeId, Diagram);

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    threads: Vec<Thread>,
    history: HistoryId,
    /// The condition under which the match ends here.
    ends_if: Diagram,
}

pub(crate) struct FirstMatch {
    assertions: Assertions,
    gaps: IndexSet<(Diagram, HistoryId), FxBuildHasher>,
    states: IndexSet<State, FxBuildHasher>,
    /// The state that some threads are in once they have made all moves that take no character.
    settled: FxHashMap<(Vec<Thread>, HistoryId), StateId>,
    edges_of: IndexVec<StateId, Option<EdgesId>>,
    edges: IndexSet<Rc<[(Class, StateId)]>, FxBuildHasher>,
}

impl FirstMatch {
    /// The start of the text.
    pub(crate) const START: Gap = Gap::from_raw_unchecked(0);

    pub(crate) fn new(nfa: Nfa, fuel: &mut Fuel) -> Result<Self> {
        Ok(Self {
            assertions: Assertions::new(nfa, fuel)?,
            gaps: IndexSet::from_iter([(Diagram::TRUE, Assertions::START)]),
            states: IndexSet::default(),
            settled: FxHashMap::default(),
            edges_of: IndexVec::new(),
            edges: IndexSet::default(),
        })
    }

    pub(crate) fn may_end_text(&self, gap: Gap) -> bool {
        self.assertions.holds_at_end(self.gaps[gap.index()].0)
    }

    /// Starts an attempt to match a pattern at `gap`. An empty match is never reported.
    pub(crate) fn attempt(
        &mut self,
        pattern: NodeId,
        gap: Gap,
        fuel: &mut Fuel,
    ) -> Result<EdgesId> {
        let (condition, history) = self.gaps[gap.index()];
        let state = self.settle(vec![(pattern, condition)], history, fuel)?;
        self.edges(state, fuel)
    }

    /// The gaps that an attempt can end in, sorted.
    pub(crate) fn ends(&mut self, attempt: EdgesId, fuel: &mut Fuel) -> Result<Vec<Gap>> {
        let mut ends: Vec<_> =
            self.explore(attempt, fuel)?.into_keys().filter_map(|key| key.0).collect();
        ends.sort_unstable();
        ends.dedup();
        Ok(ends)
    }

    /// The matches with which an attempt ends in one of the sorted gaps `ends`, and the number of
    /// states that it took to tell.
    pub(crate) fn texts(
        &mut self,
        attempt: EdgesId,
        ends: &[Gap],
        rules: &mut Rules,
    ) -> Result<(Rx, usize)> {
        let mut graph = Graph::default();
        for ((end, _), edges) in self.explore(attempt, &mut rules.fuel)? {
            graph.push(end.is_some_and(|end| ends.binary_search(&end).is_ok()), edges);
        }
        let size = graph.len();
        Ok((
            graph.into_regex(rules, |regexes, classes| self.assertions.union(regexes, classes))?,
            size,
        ))
    }

    /// The automaton of one attempt. A state is the gap that the match ends in if it ends there,
    /// and its edges; it comes with those edges as indexes into the result.
    fn explore(&mut self, attempt: EdgesId, fuel: &mut Fuel) -> Result<Explored> {
        let mut found = Explored::from_iter([((None, attempt), Vec::new())]);
        let mut index = 0;
        while let Some((&(_, edges), _)) = found.get_index(index) {
            let edges = Rc::clone(&self.edges[edges.index()]);
            fuel.spend(2 + edges.len())?;
            for &(class, target) in edges.iter() {
                let State { ends_if, history, .. } = self.states[target.index()];
                let end = (ends_if != Diagram::FALSE)
                    .then(|| Gap::new(self.gaps.insert_full((ends_if, history)).0));
                let entry = found.entry((end, self.edges(target, fuel)?));
                let edge = (class, entry.index());
                entry.or_default();
                found[index].push(edge);
            }
            index += 1;
        }
        Ok(found)
    }

    fn edges(&mut self, state: StateId, fuel: &mut Fuel) -> Result<EdgesId> {
        if let Some(known) = self.edges_of[state] {
            return Ok(known);
        }
        let State { threads, history, .. } = self.states[state.index()].clone();
        let mut moved: IndexMap<Class, Vec<Thread>, FxBuildHasher> = IndexMap::default();
        for (node, condition) in threads {
            let Node::Char { set, next } = self.assertions.nfa.nodes[node] else { continue };
            fuel.spend(self.assertions.members[set].len())?;
            for &class in &self.assertions.members[set] {
                moved.entry(class).or_default().push((next, condition));
            }
        }
        moved.sort_unstable_keys();
        let mut edges = Vec::with_capacity(moved.len());
        for (class, mut threads) in moved {
            let history = self.assertions.next_history(history, class, fuel)?;
            for (_, condition) in &mut threads {
                *condition = self.assertions.next_condition(*condition, class, history, fuel)?;
            }
            threads.retain(|&(_, condition)| condition != Diagram::FALSE);
            if !threads.is_empty() {
                edges.push((class, self.settle(threads, history, fuel)?));
            }
        }
        let id = EdgesId::new(self.edges.insert_full(edges.into()).0);
        self.edges_of[state] = Some(id);
        Ok(id)
    }

    /// Moves each thread on, in order, until it needs a character or has matched.
    fn settle(
        &mut self,
        threads: Vec<Thread>,
        history: HistoryId,
        fuel: &mut Fuel,
    ) -> Result<StateId> {
        fuel.spend(2)?;
        let key = (threads, history);
        if let Some(&known) = self.settled.get(&key) {
            return Ok(known);
        }
        let assertions = &mut self.assertions;
        let mut state = State { threads: Vec::new(), history, ends_if: Diagram::FALSE };
        // The conditions under which an earlier thread has been at a node, or has matched. A later
        // thread counts only where those fail.
        let mut visited: FxHashMap<(NodeId, u32), Diagram> = FxHashMap::default();
        let mut matched = Diagram::FALSE;
        let mut pending: Vec<_> = key.0.iter().rev().map(|&thread| (thread, 0)).collect();
        while let Some(((node, condition), empty_rounds)) = pending.pop() {
            fuel.spend(6)?;
            let takes_character = matches!(assertions.nfa.nodes[node], Node::Char { .. });
            let place = (node, if takes_character { 0 } else { empty_rounds });
            let earlier = visited.entry(place).or_insert(Diagram::FALSE);
            let beaten = assertions.bdd.or(*earlier, matched, fuel)?;
            let condition = assertions.bdd.and(condition, !beaten, fuel)?;
            if condition == Diagram::FALSE {
                continue;
            }
            *earlier = assertions.bdd.or(*earlier, condition, fuel)?;
            if takes_character {
                state.threads.push((node, condition));
            } else if node == Nfa::MATCH {
                let outlasted = any_goes_on(assertions, &state, fuel)?;
                let wins = assertions.bdd.and(condition, !outlasted, fuel)?;
                state.ends_if = assertions.bdd.or(state.ends_if, wins, fuel)?;
                matched = assertions.bdd.or(matched, condition, fuel)?;
            } else {
                let (moves, allowed) = assertions.moves(node, empty_rounds, history, fuel)?;
                let condition = assertions.bdd.and(condition, allowed, fuel)?;
                pending.extend(
                    moves.into_iter().rev().map(|(next, rounds)| ((next, condition), rounds)),
                );
            }
        }
        let id = StateId::new(self.states.insert_full(state).0);
        self.edges_of.resize(self.states.len(), None);
        self.settled.insert(key, id);
        Ok(id)
    }
}

type Explored = IndexMap<(Option<Gap>, EdgesId), Vec<(Class, usize)>, FxBuildHasher>;

/// The condition that one of the state's threads goes on to a match.
fn any_goes_on(assertions: &mut Assertions, state: &State, fuel: &mut Fuel) -> Result<Diagram> {
    fuel.spend(state.threads.len())?;
    let mut each = Vec::with_capacity(state.threads.len());
    for &(node, condition) in &state.threads {
        let found = assertions.finds_match(node, 0, state.history, fuel)?;
        each.push(assertions.bdd.and(condition, found, fuel)?);
    }
    assertions.bdd.any(&each, fuel)
}
