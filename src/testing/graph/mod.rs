//! A grammar as one graph of sequences, choices and repetitions, down to single characters.
//!
//! The rules stop at their terminals. Here the terminals' regular expressions are taken apart too, so that one
//! piece of code can choose among alternatives of either kind. The first nodes are the rules' expressions, with the
//! same ids.

mod build;
mod contexts;
mod describe;
mod writer;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Index;
use std::sync::Arc;

use self::build::Builder;
pub(super) use self::contexts::Contexts;
pub(super) use self::writer::Writer;
use crate::error::Result;
use crate::grammar::ir::marks::NumberRange;
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::grammar::ir::rules::{ExprId, Unordered};
use crate::grammar::written::Written;

pub(super) type NodeId = ExprId;

/// The length of a node that matches nothing.
pub(super) const NEVER: usize = usize::MAX;

#[derive(Clone)]
pub(super) enum Node {
    Literal(Box<str>),
    /// One character.
    Class(CharSet),
    Rule(NodeId),
    Seq(Vec<NodeId>),
    /// Each option matches something, and the shortest comes first. With none, it matches nothing.
    Choice(Vec<NodeId>),
    Repeat {
        item: NodeId,
        min: u32,
        max: Option<u32>,
    },
    /// With a choice among the entries that are not required.
    Entries(Box<Unordered>, NodeId),
    /// One of a schema's strings, numbers or words. Each use has a node of its own, so that it is covered by itself.
    Value(Arc<Value>),
    /// An intersection, a difference or an index, which can't be taken apart. A text of one of its `guides` comes near.
    Automaton {
        rx: Rx,
        guides: Vec<NodeId>,
        shortest: Box<str>,
    },
    /// Where Lark ignores any number of texts of this node.
    Gap(NodeId),
    /// A container in which the texts of its [`Node::Distinct`] parts must differ.
    Guarded(NodeId),
    Distinct(NodeId),
}

pub(super) struct Value {
    pub(super) rx: Rx,
    /// Its spellings without the rare ones, such as leap seconds and exponents.
    pub(super) usual: NodeId,
    pub(super) any: NodeId,
    pub(super) range: Option<NumberRange>,
}

pub(super) struct Graph {
    pub(super) written: Arc<Written>,
    /// The arena of the nodes' regular expressions.
    pub(super) regexes: Regexes,
    pub(super) start: NodeId,
    /// The whitespace that keeps two of Lark's terminals apart, if it ignores any.
    separator: Box<str>,
    nodes: Vec<Node>,
    facts: Vec<Facts>,
}

#[derive(Clone, Copy)]
struct Facts {
    /// The bytes of its shortest text.
    len: usize,
    /// Equal for the nodes that can reach each other.
    component: usize,
    /// For a choice, its options with those of the choices directly inside it. Otherwise 1.
    leaves: u64,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Graph {
    pub(super) fn new(written: Arc<Written>) -> Result<Self> {
        let (nodes, regexes, separator) = Builder::run(&written)?;
        let facts = vec![Facts { len: NEVER, component: 0, leaves: 1 }; nodes.len()];
        let mut graph =
            Self { start: written.rules.start, written, regexes, separator, nodes, facts };
        graph.measure();
        graph.find_components();
        Ok(graph)
    }

    pub(super) fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(ExprId)
    }

    /// The bytes of a node's shortest text, or [`NEVER`].
    pub(super) fn len(&self, id: NodeId) -> usize {
        self.facts[id.0 as usize].len
    }

    pub(super) fn leaves(&self, id: NodeId) -> u64 {
        self.facts[id.0 as usize].leaves
    }

    /// Whether `part`, which is inside `whole`, can lead back to it.
    pub(super) fn recurs(&self, whole: NodeId, part: NodeId) -> bool {
        self.facts[whole.0 as usize].component == self.facts[part.0 as usize].component
    }

    /// The node inside any rules and marks.
    pub(super) fn inner(&self, mut id: NodeId) -> NodeId {
        while self.len(id) != NEVER {
            match &self[id] {
                &Node::Rule(body) => id = body,
                Node::Seq(parts) if parts.len() == 1 => id = parts[0],
                Node::Value(value) if value.range.is_none() && value.usual == value.any => {
                    id = value.any
                }
                _ => break,
            }
        }
        id
    }

    /// Whether a node is whitespace, as far as its shortest text shows.
    pub(super) fn is_blank(&self, id: NodeId) -> bool {
        match &self[self.inner(id)] {
            Node::Class(set) => {
                set.example().and_then(char::from_u32).is_some_and(char::is_whitespace)
                    && set.width() < 30
            }
            Node::Literal(text) => !text.is_empty() && text.trim().is_empty(),
            // Such as a schema's layout.
            Node::Choice(options) if options.len() <= 2 && self.len(id) == 1 => {
                matches!(self[options[0]], Node::Repeat { item, .. } if matches!(self[item], Node::Class(_)) && self.is_blank(item))
            }
            _ => false,
        }
    }

    pub(super) fn parts(&self, id: NodeId) -> Vec<NodeId> {
        match &self[id] {
            Node::Literal(_) | Node::Class(_) | Node::Automaton { .. } => Vec::new(),
            Node::Seq(parts) | Node::Choice(parts) => parts.clone(),
            Node::Entries(set, _) => set
                .members
                .iter()
                .map(|it| it.entry)
                .chain(set.other)
                .chain([set.separator])
                .collect(),
            Node::Value(value) => vec![value.usual],
            &(Node::Rule(only) | Node::Gap(only) | Node::Guarded(only) | Node::Distinct(only)) => {
                vec![only]
            }
            &Node::Repeat { item, .. } => vec![item],
        }
    }

    /// The parts that a node's shortest text depends on, each with its count there. A choice needs only one of its own.
    fn needs(&self, id: NodeId) -> Vec<(NodeId, usize)> {
        match &self[id] {
            Node::Gap(_) | Node::Repeat { min: 0, .. } => Vec::new(),
            &Node::Repeat { item, min, .. } => vec![(item, min as usize)],
            Node::Entries(set, spare) => {
                let mut needs = Vec::from_iter(
                    set.members.iter().filter(|it| it.required).map(|it| (it.entry, 1)),
                );
                let (required, count) = (needs.len(), needs.len().max(set.min as usize));
                needs
                    .extend([(*spare, count - required), (set.separator, count.saturating_sub(1))]);
                needs.retain(|&(_, count)| count > 0);
                needs
            }
            _ => self.parts(id).into_iter().map(|part| (part, 1)).collect(),
        }
    }

    /// Finds the shortest lengths with Knuth's extension of Dijkstra's algorithm, and sorts each choice in the order
    /// in which its options were settled. Always taking the first option therefore comes to an end.
    fn measure(&mut self) {
        let count = self.nodes.len();
        let (mut users, mut missing, mut sums) =
            (vec![Vec::new(); count], vec![0; count], vec![0_usize; count]);
        let mut ready = BinaryHeap::new();
        for id in self.ids() {
            let needs = self.needs(id);
            needs.iter().for_each(|&(part, times)| users[part.0 as usize].push((id, times)));
            missing[id.0 as usize] =
                if matches!(self[id], Node::Choice(_)) { 1 } else { needs.len() };
            let len = match &self[id] {
                Node::Literal(text) | Node::Automaton { shortest: text, .. } => text.len(),
                Node::Class(set) => {
                    set.example().and_then(char::from_u32).map_or(1, char::len_utf8)
                }
                _ => 0,
            };
            ready.extend((missing[id.0 as usize] == 0).then_some(Reverse((len, id))));
        }
        let (mut ranks, mut settled) = (vec![0; count], 0);
        while let Some(Reverse((len, id))) = ready.pop() {
            settled += 1;
            (self.facts[id.0 as usize].len, ranks[id.0 as usize]) = (len, settled);
            for &(user, times) in &users[id.0 as usize] {
                let at = user.0 as usize;
                if missing[at] > 0 {
                    missing[at] -= 1;
                    sums[at] = sums[at].saturating_add(len.saturating_mul(times)).min(NEVER / 2);
                    ready.extend((missing[at] == 0).then_some(Reverse((sums[at], user))));
                }
            }
        }
        for (at, node) in self.nodes.iter_mut().enumerate() {
            if let Node::Choice(options) = node {
                options.retain(|option| ranks[option.0 as usize] > 0);
                options.sort_by_key(|option| ranks[option.0 as usize]);
                // A choice that is directly inside another has the lower id.
                let leaves = options.iter().map(|option| self.facts[option.0 as usize].leaves);
                self.facts[at].leaves = leaves.sum::<u64>().clamp(1, u32::MAX.into());
            }
        }
    }

    /// Finds the strongly connected components with Kosaraju's algorithm.
    fn find_components(&mut self) {
        let count = self.nodes.len();
        let (mut users, mut is_seen, mut finished) =
            (vec![Vec::new(); count], vec![false; count], Vec::new());
        let mut pending = Vec::from_iter(self.ids().map(|id| (id, false)));
        while let Some((id, is_done)) = pending.pop() {
            if is_done {
                finished.push(id);
            } else if !std::mem::replace(&mut is_seen[id.0 as usize], true) {
                pending.push((id, true));
                for part in self.parts(id) {
                    users[part.0 as usize].push(id);
                    pending.push((part, false));
                }
            }
        }
        for (component, root) in (1..).zip(finished.into_iter().rev()) {
            let mut pending = vec![root];
            while let Some(id) = pending.pop() {
                if self.facts[id.0 as usize].component == 0 {
                    self.facts[id.0 as usize].component = component;
                    pending.append(&mut users[id.0 as usize]);
                }
            }
        }
    }
}
