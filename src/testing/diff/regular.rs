//! Turns the regular parts of a [`Graph`] into regular expressions.
//!
//! A node with no recursion is regular if its parts are. A cycle of nodes is regular if it is *linear*: all its
//! recursion is at the right end, as in `list ::= item ("," list)?`, or all at the left. Its nodes are then the
//! states of a finite automaton.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::graph::{Graph, Node, NodeId};
use crate::error::Result;
use crate::grammar::front::Automaton;
use crate::grammar::ir::regex::Rx;
use crate::limits::deeper;

#[derive(Clone)]
pub(super) enum Regularity {
    Unseen,
    /// It is at this position on the stack of the search for cycles.
    OnStack(usize),
    Irregular,
    Regular(Rx),
    /// It is in a linear cycle, and its expression has not been needed yet.
    Linear(Rc<Cycle>),
}

pub(super) struct Cycle {
    members: IndexSet<NodeId, FxBuildHasher>,
    ways: Vec<Way>,
    recurses_left: bool,
}

/// One way for a member of a cycle to match: some text, with at most one other member beside it.
struct Way {
    member: usize,
    text: Rx,
    inner: Option<usize>,
}

impl Graph {
    /// The node's expression, if it is regular.
    pub(super) fn regex(&mut self, id: NodeId) -> Result<Option<Rx>> {
        self.mark_regular(id)?;
        if let Regularity::Linear(cycle) = self.regularity[id].clone() {
            self.regularity[id] = Regularity::Regular(self.eliminate(&cycle, id)?);
        }
        self.known_regex(id)
    }

    /// The node's expression, unless it has none or that would take solving a cycle once more.
    pub(super) fn known_regex(&mut self, id: NodeId) -> Result<Option<Rx>> {
        self.mark_regular(id)?;
        Ok(if let Regularity::Regular(rx) = self.regularity[id] { Some(rx) } else { None })
    }

    pub(super) fn mark_regular(&mut self, id: NodeId) -> Result<()> {
        if let Regularity::Unseen = self.regularity[id] {
            let mut stack = Vec::new();
            let search = self.find_cycles(id, &mut stack);
            // An error leaves nodes on the stack, whose positions would mislead the next search.
            stack.into_iter().for_each(|id| self.regularity[id] = Regularity::Irregular);
            search?;
        }
        Ok(())
    }

    /// Tarjan's algorithm. Gives the lowest position on the stack that the node leads to.
    fn find_cycles(&mut self, id: NodeId, stack: &mut Vec<NodeId>) -> Result<usize> {
        let (position, parts) = (stack.len(), self.parts(id));
        self.arena.spend(8 + parts.len())?;
        self.regularity[id] = Regularity::OnStack(position);
        stack.push(id);
        let mut lowest = usize::MAX;
        for &part in parts.iter() {
            lowest = lowest.min(match self.regularity[part] {
                Regularity::Unseen => deeper(|| self.find_cycles(part, stack))?,
                Regularity::OnStack(position) => position,
                _ => usize::MAX,
            });
        }
        if lowest < position {
            return Ok(lowest);
        }
        let members = stack.split_off(position);
        members.iter().for_each(|&member| self.regularity[member] = Regularity::Irregular);
        let found = match lowest == position {
            true => self.linear_cycle(&members)?.map(|cycle| Regularity::Linear(cycle.into())),
            false => self.join_parts(id)?.map(Regularity::Regular),
        };
        for member in members {
            self.regularity[member] = found.clone().unwrap_or(Regularity::Irregular);
        }
        Ok(usize::MAX)
    }

    fn regexes(&mut self, parts: &[NodeId]) -> Result<Option<Vec<Rx>>> {
        if parts.iter().any(|&part| matches!(self.regularity[part], Regularity::Irregular)) {
            return Ok(None);
        }
        parts.iter().map(|&part| self.regex(part)).collect()
    }

    /// The expression for a node that is in no cycle.
    fn join_parts(&mut self, id: NodeId) -> Result<Option<Rx>> {
        let Some(parts) = self.regexes(&self.parts(id))? else { return Ok(None) };
        let (node, regexes) = (self.node(id).clone(), &mut self.arena.regexes);
        Ok(match node {
            Node::Text(rx) => Some(rx),
            Node::Token(..) => None,
            Node::Rule(_) | Node::Seq(_) => Some(regexes.seq(&parts)),
            Node::Alt(_) => Some(regexes.alt(&parts)),
            Node::Repeat { min, max, .. } => Some(regexes.repeat(parts[0], min, max)),
        })
    }

    /// `None` if the cycle is not linear, or leads to something that is not regular.
    fn linear_cycle(&mut self, nodes: &[NodeId]) -> Result<Option<Cycle>> {
        let members = IndexSet::<_, FxBuildHasher>::from_iter(nodes.iter().copied());
        let (mut ways, mut has_before, mut has_after) = (Vec::new(), false, false);
        for (member, &id) in nodes.iter().enumerate() {
            let parts = self.parts(id);
            let sequences = match self.node(id) {
                Node::Repeat { min: 0, max: Some(1), .. } => vec![&parts[..], &[]],
                Node::Repeat { .. } => return Ok(None),
                Node::Alt(_) => parts.chunks(1).collect(),
                _ => vec![&parts[..]],
            };
            for sequence in sequences {
                let at = sequence.iter().position(|part| members.contains(part));
                let (before, after) =
                    at.map_or((sequence, &[][..]), |at| (&sequence[..at], &sequence[at + 1..]));
                // The members count as irregular here, so a second one in a sequence ends the attempt.
                let Some((before, after)) = self.regexes(before)?.zip(self.regexes(after)?) else {
                    return Ok(None);
                };
                let regexes = &mut self.arena.regexes;
                let (before, after) = (regexes.seq(&before), regexes.seq(&after));
                has_before |= at.is_some() && before != Rx::EMPTY;
                has_after |= after != Rx::EMPTY;
                let inner = at.and_then(|at| members.get_index_of(&sequence[at]));
                ways.push(Way { member, text: regexes.concat(before, after), inner });
            }
        }
        Ok((!has_before || !has_after).then_some(Cycle { members, ways, recurses_left: has_after }))
    }

    /// The expression for one member of a cycle.
    fn eliminate(&mut self, cycle: &Cycle, id: NodeId) -> Result<Rx> {
        self.arena.spend(8 * cycle.ways.len())?;
        // State 0 is the start and state 1 the end. The members follow.
        let mut edges = vec![Vec::new(); cycle.members.len() + 2];
        let entry = cycle.members.get_index_of(&id).unwrap_or_default() + 2;
        let (from, to) = if cycle.recurses_left { (entry, 1) } else { (0, entry) };
        edges[from].push((Rx::EMPTY.0, to));
        for way in &cycle.ways {
            let (member, inner) = (way.member + 2, way.inner.map(|inner| inner + 2));
            let (from, to) = match cycle.recurses_left {
                true => (inner.unwrap_or(0), member),
                false => (member, inner.unwrap_or(1)),
            };
            edges[from].push((way.text.0, to));
        }
        let mut automaton = Automaton::default();
        edges.into_iter().enumerate().for_each(|(state, edges)| automaton.push(state == 1, edges));
        automaton.into_regex(&mut self.arena, |regexes, labels| {
            regexes.alt(&Vec::from_iter(labels.iter().copied().map(Rx)))
        })
    }
}
