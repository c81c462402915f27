//! Follows lookaheads and lookbehinds through a text, one character at a time.
//!
//! A **condition** is a demand on the rest of the text. It is a Boolean formula with one variable
//! for each [`Node::Char`], which says "from this node, the rest of the text leads to a match".
//! `(?!ab)` is the condition "not `a`-node". After an `a` it becomes "not `b`-node", and after any
//! other character it becomes true.
//!
//! A **history** is what the lookbehinds need to know of the text so far: the set of their nodes
//! that some suffix of it leads to.
//!
//! There are finitely many of both, so together they make the states of a deterministic automaton.

use index_vec::define_index_type;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::Graph;
use super::nfa::{Nfa, Node, NodeId};
use crate::error::Result;
use crate::grammar::ir::bdd::{Bdd, Diagram};
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::grammar::ir::rules::Rules;
use crate::limits::{Fuel, deeper};

define_index_type! {
    pub(super) struct HistoryId = u32;
}

/// An index into [`Assertions::classes`].
pub(super) type Class = u32;

pub(super) struct Assertions {
    pub(super) nfa: Nfa,
    pub(super) bdd: Bdd,
    /// The sets of characters that no pattern tells apart, in order.
    classes: Vec<CharSet>,
    /// For each of the automaton's sets, the classes in it, in order.
    pub(super) members: Vec<Vec<Class>>,
    histories: IndexSet<Vec<NodeId>, FxBuildHasher>,
    next_histories: FxHashMap<(HistoryId, Class), HistoryId>,
    conditions: FxHashMap<(NodeId, u32, HistoryId), Diagram>,
    next_conditions: FxHashMap<(Diagram, Class, HistoryId), Diagram>,
    unions: FxHashMap<Vec<Class>, Rx>,
}

impl Assertions {
    /// The history of the empty text.
    pub(super) const START: HistoryId = HistoryId::from_raw_unchecked(0);

    pub(super) fn new(nfa: Nfa, fuel: &mut Fuel) -> Result<Self> {
        // Each range may cover all the stretches between the ends of the others.
        let ranges: usize = nfa.sets.iter().map(|set| set.ranges().len()).sum();
        let is_wide = |set: &&CharSet| set.single().is_none();
        fuel.spend(ranges.saturating_mul(1 + nfa.sets.iter().filter(is_wide).count() / 8))?;
        let mut classes = CharSet::partition(&nfa.sets.iter().collect::<Vec<_>>());
        classes.sort_by_key(|class| class.ranges()[0]);
        let classes_in = |&(low, high): &(u32, u32)| {
            let before =
                |code| classes.partition_point(|class| class.ranges()[0].0 < code) as Class;
            before(low)..before(high + 1)
        };
        let members = nfa.sets.iter().map(|set| set.ranges().iter().flat_map(classes_in).collect());
        let mut this = Self {
            members: members.collect(),
            classes,
            nfa,
            bdd: Bdd::default(),
            histories: IndexSet::default(),
            next_histories: FxHashMap::default(),
            conditions: FxHashMap::default(),
            next_conditions: FxHashMap::default(),
            unions: FxHashMap::default(),
        };
        this.history_of(Vec::new(), fuel)?;
        Ok(this)
    }

    /// Where `node` leads, if it takes a character of `class`.
    pub(super) fn after(&self, node: NodeId, class: Class) -> Option<NodeId> {
        let Node::Char { set, next } = self.nfa.nodes[node] else { return None };
        self.members[set].binary_search(&class).ok().map(|_| next)
    }

    pub(super) fn next_history(
        &mut self,
        history: HistoryId,
        class: Class,
        fuel: &mut Fuel,
    ) -> Result<HistoryId> {
        if let Some(&known) = self.next_histories.get(&(history, class)) {
            return Ok(known);
        }
        let nodes = self.histories[history.index()].iter();
        let next =
            self.history_of(nodes.filter_map(|&node| self.after(node, class)).collect(), fuel)?;
        self.next_histories.insert((history, class), next);
        Ok(next)
    }

    /// The history that has the `pending` nodes, and in which each lookbehind may also start anew.
    fn history_of(&mut self, mut pending: Vec<NodeId>, fuel: &mut Fuel) -> Result<HistoryId> {
        pending.extend(&self.nfa.lookbehinds);
        let (mut seen, mut nodes) = (FxHashSet::default(), Vec::new());
        while let Some(node) = pending.pop() {
            fuel.spend(2)?;
            match &self.nfa.nodes[node] {
                _ if !seen.insert(node) => {}
                Node::Split(choices) => pending.extend(choices),
                Node::Enter(next) => pending.push(*next),
                Node::Leave { again, exit } => pending.extend([again, exit]),
                _ => nodes.push(node),
            }
        }
        nodes.sort_unstable();
        Ok(HistoryId::new(self.histories.insert_full(nodes).0))
    }

    /// The nodes that `node` leads to without taking a character, in order of preference, and the
    /// condition for going to any of them.
    ///
    /// `empty_rounds` counts the [`Node::Enter`]s that were passed since the last character and
    /// have not been left. Each node comes with the new count.
    pub(super) fn moves(
        &mut self,
        node: NodeId,
        empty_rounds: u32,
        history: HistoryId,
        fuel: &mut Fuel,
    ) -> Result<(Vec<(NodeId, u32)>, Diagram)> {
        let (next, condition) = match self.nfa.nodes[node] {
            Node::Match | Node::Char { .. } | Node::BehindEnd => {
                return Ok((Vec::new(), Diagram::FALSE));
            }
            Node::Split(ref choices) => {
                fuel.spend(choices.len())?;
                let choices = choices.iter().map(|&choice| (choice, empty_rounds));
                return Ok((choices.collect(), Diagram::TRUE));
            }
            Node::Ahead { inner, negated, next } => {
                let found = self.finds_match(inner, 0, history, fuel)?;
                ((next, empty_rounds), found.negated_if(negated))
            }
            Node::Behind { end, negated, next } => {
                let found = self.histories[history.index()].binary_search(&end).is_ok();
                ((next, empty_rounds), Diagram::TRUE.negated_if(found == negated))
            }
            Node::Enter(next) => ((next, empty_rounds + 1), Diagram::TRUE),
            Node::Leave { again, exit } => {
                (empty_rounds.checked_sub(1).map_or((again, 0), |left| (exit, left)), Diagram::TRUE)
            }
        };
        Ok((vec![next], condition))
    }

    /// The condition that the rest of the text leads from `node` to a match.
    pub(super) fn finds_match(
        &mut self,
        node: NodeId,
        empty_rounds: u32,
        history: HistoryId,
        fuel: &mut Fuel,
    ) -> Result<Diagram> {
        if self.nfa.alike[node] == Nfa::MATCH {
            return Ok(Diagram::TRUE);
        } else if let Node::Char { .. } = self.nfa.nodes[node] {
            return Ok(self.bdd.variable(self.nfa.alike[node].raw()));
        } else if let Some(&known) = self.conditions.get(&(node, empty_rounds, history)) {
            return Ok(known);
        }
        fuel.spend(4)?;
        let found = deeper(|| {
            let (moves, allowed) = self.moves(node, empty_rounds, history, fuel)?;
            let each =
                moves.iter().map(|&(next, rounds)| self.finds_match(next, rounds, history, fuel));
            let each = each.collect::<Result<Vec<_>>>()?;
            let any = self.bdd.any(&each, fuel)?;
            self.bdd.and(allowed, any, fuel)
        })?;
        self.conditions.insert((node, empty_rounds, history), found);
        Ok(found)
    }

    /// What is left of `condition` after a character of `class`. `history` includes that character.
    pub(super) fn next_condition(
        &mut self,
        condition: Diagram,
        class: Class,
        history: HistoryId,
        fuel: &mut Fuel,
    ) -> Result<Diagram> {
        let Some((variable, yes, no)) = self.bdd.branches(condition) else { return Ok(condition) };
        if let Some(&known) = self.next_conditions.get(&(condition, class, history)) {
            return Ok(known);
        }
        fuel.spend(4)?;
        let left = deeper(|| {
            let no = self.next_condition(no, class, history, fuel)?;
            let Some(next) = self.after(NodeId::from_raw(variable), class) else { return Ok(no) };
            let found = self.finds_match(next, 0, history, fuel)?;
            let yes = self.next_condition(yes, class, history, fuel)?;
            let (yes, no) = (self.bdd.and(found, yes, fuel)?, self.bdd.and(!found, no, fuel)?);
            self.bdd.or(yes, no, fuel)
        })?;
        self.next_conditions.insert((condition, class, history), left);
        Ok(left)
    }

    /// Whether `condition` holds if the text ends here, where no node can take a character.
    pub(super) fn holds_at_end(&self, mut condition: Diagram) -> bool {
        while let Some((_, _, no)) = self.bdd.branches(condition) {
            condition = no;
        }
        condition == Diagram::TRUE
    }

    /// Any one character of these classes.
    pub(super) fn union(&mut self, regexes: &mut Regexes, classes: &[Class]) -> Rx {
        *self.unions.entry(classes.to_vec()).or_insert_with(|| {
            let ranges = classes.iter().flat_map(|&class| self.classes[class as usize].ranges());
            regexes.set(CharSet::new(ranges.copied()))
        })
    }

    /// The texts that lead from `start` to a match, with anything after it.
    pub(super) fn texts_with_match(mut self, start: NodeId, rules: &mut Rules) -> Result<Rx> {
        let fuel = &mut rules.fuel;
        let first = (self.finds_match(start, 0, Self::START, fuel)?, Self::START);
        let mut states = IndexSet::<_, FxBuildHasher>::from_iter([first]);
        let mut graph = Graph::default();
        while let Some(&(condition, history)) = states.get_index(graph.len()) {
            fuel.spend(4 * self.classes.len())?;
            let mut edges = Vec::new();
            for class in 0..self.classes.len() as Class {
                let history = self.next_history(history, class, fuel)?;
                let condition = self.next_condition(condition, class, history, fuel)?;
                edges.push((class, states.insert_full((condition, history)).0));
            }
            graph.push(self.holds_at_end(condition), edges);
        }
        graph.into_regex(rules, |regexes, classes| self.union(regexes, classes))
    }
}
