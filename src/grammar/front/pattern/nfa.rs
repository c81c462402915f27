//! Patterns as a Thompson automaton, whose choices keep the order of a backtracking engine.

use index_vec::{IndexVec, define_index_type};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::parse::unsupported;
use super::term::Term;
use crate::error::Result;
use crate::grammar::ir::regex::CharSet;
use crate::limits::Fuel;

const WORK_PER_NODE: usize = 12;

define_index_type! {
    /// A state of an [`Nfa`].
    pub(crate) struct NodeId = u32;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Match,
    /// Takes one character of the set with this index in [`Nfa::sets`].
    Char {
        set: usize,
        next: NodeId,
    },
    /// Tries these in order.
    Split(Vec<NodeId>),
    /// Goes on if `inner` leads to a match in the rest of the text.
    Ahead {
        inner: NodeId,
        negated: bool,
        next: NodeId,
    },
    /// Goes on if the text so far ends in one that leads to `end`, which is a [`Node::BehindEnd`].
    Behind {
        end: NodeId,
        negated: bool,
        next: NodeId,
    },
    BehindEnd,
    /// The start of an optional round of a repetition whose item may match the empty text.
    Enter(NodeId),
    /// The end of that round. After an empty round Python tries no other, and goes to `exit`.
    /// This also means that no path of the automaton can loop without taking a character.
    Leave {
        again: NodeId,
        exit: NodeId,
    },
}

/// Any number of patterns, which share the node [`Nfa::MATCH`].
pub(crate) struct Nfa {
    pub(super) nodes: IndexVec<NodeId, Node>,
    pub(super) sets: IndexSet<CharSet, FxBuildHasher>,
    /// The first node of each lookbehind.
    pub(super) lookbehinds: Vec<NodeId>,
    /// For each node, the first one known to find a match in the same texts. All the optional
    /// rounds of `a{1,99}` have the same one, since each finds a match just if an `a` comes next.
    pub(super) alike: IndexVec<NodeId, NodeId>,
    by_shape: FxHashMap<Node, NodeId>,
    /// The word characters of [`Term::WordBoundary`].
    word: CharSet,
}

impl Nfa {
    pub(super) const MATCH: NodeId = NodeId::from_raw_unchecked(0);

    pub(crate) fn new(word: CharSet) -> Self {
        Self {
            nodes: IndexVec::from_vec(vec![Node::Match]),
            sets: IndexSet::from_iter([CharSet::any()]),
            lookbehinds: Vec::new(),
            alike: IndexVec::from_vec(vec![Self::MATCH]),
            by_shape: FxHashMap::default(),
            word,
        }
    }

    /// Adds a pattern, and gives its first node.
    pub(crate) fn add(&mut self, term: &Term, fuel: &mut Fuel) -> Result<NodeId> {
        self.before(term, Self::MATCH, fuel)
    }

    /// A node that matches `term`, and then goes on to `next`.
    fn before(&mut self, term: &Term, next: NodeId, fuel: &mut Fuel) -> Result<NodeId> {
        fuel.spend(WORK_PER_NODE)?;
        let any = || Term::Set(CharSet::any());
        let node = match term {
            Term::Char(_) | Term::Set(_) => {
                let set = term.as_set().unwrap_or_default();
                fuel.spend(set.ranges().len() / 8)?;
                Node::Char { set: self.sets.insert_full(set).0, next }
            }
            Term::Seq(parts) => {
                return parts
                    .iter()
                    .rev()
                    .try_fold(next, |next, part| self.before(part, next, fuel));
            }
            Term::Alt(choices) => {
                let choices = choices.iter().map(|choice| self.before(choice, next, fuel));
                Node::Split(choices.collect::<Result<_>>()?)
            }
            &Term::Repeat { ref item, min, max, lazy } => {
                let optional =
                    self.optional_rounds(item, max.map(|max| max - min), lazy, next, fuel)?;
                return (0..min).try_fold(optional, |next, _| self.before(item, next, fuel));
            }
            Term::Start => return self.before(&Term::behind(any(), true), next, fuel),
            Term::End => return self.before(&Term::ahead(any(), true), next, fuel),
            &Term::WordBoundary { negated } => {
                return self.before(&Term::boundary(&self.word, negated), next, fuel);
            }
            &Term::Ahead { ref inner, negated } => {
                Node::Ahead { inner: self.add(inner, fuel)?, negated, next }
            }
            &Term::Behind { ref inner, negated } => {
                return self.lookbehind(inner, negated, next, fuel);
            }
        };
        Ok(self.push(node))
    }

    fn lookbehind(
        &mut self,
        inner: &Term,
        negated: bool,
        next: NodeId,
        fuel: &mut Fuel,
    ) -> Result<NodeId> {
        if inner.any(&Term::is_assertion) {
            return Err(unsupported("an assertion inside a lookbehind")
                .with_hint("move it out of the lookbehind, as in `(?:^|(?<=,))`"));
        }
        let end = self.push(Node::BehindEnd);
        let start = self.before(inner, end, fuel)?;
        self.lookbehinds.push(start);
        Ok(self.push(Node::Behind { end, negated, next }))
    }

    fn optional_rounds(
        &mut self,
        item: &Term,
        count: Option<u32>,
        lazy: bool,
        exit: NodeId,
        fuel: &mut Fuel,
    ) -> Result<NodeId> {
        let may_be_empty = item.width().0 == 0;
        let mut round = |this: &mut Self, again| -> Result<Node> {
            let body = if may_be_empty {
                let leave = this.push(Node::Leave { again, exit });
                let body = this.before(item, leave, fuel)?;
                this.push(Node::Enter(body))
            } else {
                this.before(item, again, fuel)?
            };
            Ok(Node::Split(if lazy { vec![exit, body] } else { vec![body, exit] }))
        };
        let Some(count) = count else {
            // The loop's first node is needed before its body exists.
            let head = self.nodes.push(Node::Split(Vec::new()));
            self.alike.push(if self.alike[exit] == Self::MATCH { Self::MATCH } else { head });
            self.nodes[head] = round(self, head)?;
            return Ok(head);
        };
        (0..count).try_fold(exit, |again, _| round(self, again).map(|split| self.push(split)))
    }

    fn push(&mut self, node: Node) -> NodeId {
        let id = self.nodes.next_idx();
        let alike = match node {
            Node::Split(ref choices)
                if choices.iter().any(|&one| self.alike[one] == Self::MATCH) =>
            {
                Self::MATCH
            }
            Node::Split(ref choices) => {
                let shape = Node::Split(choices.iter().map(|&one| self.alike[one]).collect());
                *self.by_shape.entry(shape).or_insert(id)
            }
            Node::Char { set, next } => {
                *self.by_shape.entry(Node::Char { set, next: self.alike[next] }).or_insert(id)
            }
            Node::Leave { exit, .. } if self.alike[exit] == Self::MATCH => Self::MATCH,
            _ => id,
        };
        self.alike.push(alike);
        self.nodes.push(node)
    }
}
