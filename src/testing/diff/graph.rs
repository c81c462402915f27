//! The rules of several grammars in one arena, in which equal expressions have equal ids.

use std::rc::Rc;

use index_vec::{IndexVec, define_index_type};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::regular::Regularity;
use crate::error::Result;
use crate::grammar::ir::regex::{Code, Regexes, Rx, Shortest};
use crate::grammar::ir::rules::{Expr, ExprId, Rules, TokenName};
use crate::limits::{Limit, Limits};

define_index_type! {
    pub(super) struct NodeId = u32;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Text(Rx),
    /// With whether it is negated.
    Token(TokenName, bool),
    /// An index into the graph's bodies.
    Rule(usize),
    Seq(Rc<[NodeId]>),
    Alt(Rc<[NodeId]>),
    Repeat {
        item: NodeId,
        min: u32,
        max: Option<u32>,
    },
}

/// How the texts of a node can start.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Start {
    /// Whether it matches the empty text.
    pub(super) is_nullable: bool,
    /// A bit for each symbol that may come first. All that are not ASCII share one.
    pub(super) symbols: u128,
}

pub(super) struct Graph {
    /// Only for its regular expressions, its limits and its fuel.
    pub(super) arena: Rules,
    nodes: IndexSet<Node, FxBuildHasher>,
    bodies: Vec<NodeId>,
    pub(super) starts: IndexVec<NodeId, Start>,
    pub(super) regularity: IndexVec<NodeId, Regularity>,
}

impl Graph {
    pub(super) const NOTHING: NodeId = NodeId::from_raw_unchecked(0);
    pub(super) const EMPTY: NodeId = NodeId::from_raw_unchecked(1);

    pub(super) fn new(limits: Limits) -> Self {
        let mut graph = Self {
            arena: Rules::new(limits),
            nodes: IndexSet::default(),
            bodies: Vec::new(),
            starts: IndexVec::new(),
            regularity: IndexVec::new(),
        };
        graph.add(Node::Text(Rx::NOTHING));
        graph.add(Node::Text(Rx::EMPTY));
        graph
    }

    /// Allows as much work again as at the start.
    pub(super) fn refuel(&mut self) {
        self.arena.fuel = self.arena.limits.fuel(Limit::CompileWork);
    }

    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// The nodes that `id` is made of; for a rule, its body.
    pub(super) fn parts(&self, id: NodeId) -> Rc<[NodeId]> {
        match *self.node(id) {
            Node::Text(_) | Node::Token(..) => Rc::default(),
            Node::Rule(rule) => Rc::new([self.bodies[rule]]),
            Node::Seq(ref parts) | Node::Alt(ref parts) => Rc::clone(parts),
            Node::Repeat { item, .. } => Rc::new([item]),
        }
    }

    /// The nodes that `start` leads to, each after one that it is a part of.
    pub(super) fn reachable(&mut self, start: NodeId) -> Result<IndexSet<NodeId, FxBuildHasher>> {
        let (mut found, mut next) = (IndexSet::from_iter([start]), 0);
        while let Some(&id) = found.get_index(next) {
            let parts = self.parts(id);
            self.arena.spend(2 + parts.len())?;
            found.extend(parts.iter().copied());
            next += 1;
        }
        Ok(found)
    }

    /// A short text that only `wide` matches. It gives up after this share of the work limit.
    pub(super) fn excess(&mut self, wide: Rx, narrow: Rx, share: u64) -> Result<Shortest> {
        self.arena.spend(4)?;
        let Rules { regexes, fuel, limits, .. } = &mut self.arena;
        let difference = regexes.minus(wide, narrow);
        regexes.try_shortest(difference, limits.get(Limit::CompileWork) / share, fuel)
    }

    /// Adds a grammar over characters, and gives its start.
    pub(super) fn import(&mut self, rules: &Rules) -> Result<NodeId> {
        let mut done = FxHashMap::default();
        self.import_with(rules, |regexes, rx| {
            regexes.import(&rules.regexes, rx, &mut done, Code::Same)
        })
    }

    /// Adds a grammar with other terminals. Guards and entries in any order are loosened, so the result
    /// may match more.
    pub(super) fn import_with(
        &mut self,
        rules: &Rules,
        mut terminal: impl FnMut(&mut Regexes, Rx) -> Rx,
    ) -> Result<NodeId> {
        let (first_rule, first_node) = (self.bodies.len(), self.nodes.len());
        self.bodies.resize(first_rule + rules.rules().len(), Self::NOTHING);
        let (productive, mut copies) = (rules.productive_from(0), Vec::<NodeId>::new());
        for (id, expr) in (0..).map(ExprId).zip(rules.exprs()) {
            self.arena.spend(8)?;
            let copy = |part: &ExprId| copies[part.0 as usize];
            copies.push(match expr {
                _ if !productive[id.0 as usize] => Self::NOTHING,
                Expr::Text(Rx::EMPTY) | Expr::Fresh => Self::EMPTY,
                Expr::Text(rx) => {
                    let rx = terminal(&mut self.arena.regexes, *rx);
                    self.add(Node::Text(rx))
                }
                Expr::Token(token) => self.add(Node::Token(token.name.clone(), token.negated)),
                Expr::Rule(rule) => self.add(Node::Rule(first_rule + rule.0 as usize)),
                Expr::Seq(parts) => self.seq(parts.iter().map(copy)),
                Expr::Alt(choices) => self.alt(choices.iter().map(copy)),
                Expr::Repeat { item, min, max } => self.repeat(copy(item), *min, *max),
                Expr::Guarded { container, .. } => copy(container),
                Expr::Unordered(_) => {
                    let any = self.alt(rules.parts(id).iter().map(copy));
                    self.repeat(any, 0, None)
                }
            });
        }
        for (index, rule) in (first_rule..).zip(rules.rules()) {
            self.bodies[index] = self.without_left_recursion(index, copies[rule.body.0 as usize]);
        }
        self.mark_starts(first_node)?;
        let start = copies[rules.start.0 as usize];
        self.mark_regular(start)?;
        Ok(start)
    }

    /// Rewrites `r ::= r a | b` as `b a*`. That is how llguidance compiles a repetition, and only a repetition
    /// can be seen to hold another.
    fn without_left_recursion(&mut self, rule: usize, body: NodeId) -> NodeId {
        let Node::Alt(choices) = self.node(body).clone() else { return body };
        let (mut starts, mut rounds) = (Vec::new(), Vec::new());
        for &choice in choices.iter() {
            match self.node(choice).clone() {
                Node::Seq(parts) if *self.node(parts[0]) == Node::Rule(rule) => {
                    rounds.push(self.seq(parts[1..].iter().copied()));
                }
                _ => starts.push(choice),
            }
        }
        let (start, round) = (self.alt(starts), self.alt(rounds));
        if start == round {
            return self.repeat(round, 1, None);
        }
        let rounds = self.repeat(round, 0, None);
        self.seq([start, rounds])
    }

    /// Works out how the nodes from `first` on can start, now that the rules have their bodies.
    fn mark_starts(&mut self, first: usize) -> Result<()> {
        let mut users = FxHashMap::<_, Vec<_>>::default();
        let nodes = (first..self.nodes.len()).rev().map(NodeId::new);
        let mut pending = IndexSet::<_, FxBuildHasher>::from_iter(nodes);
        for &id in &pending {
            self.parts(id).iter().for_each(|&part| users.entry(part).or_default().push(id));
        }
        while let Some(id) = pending.pop() {
            self.arena.spend(1 + self.parts(id).len() / 8)?;
            let start = self.start_by_parts(id);
            if std::mem::replace(&mut self.starts[id], start) != start {
                pending.extend(users.get(&id).into_iter().flatten().copied());
            }
        }
        Ok(())
    }

    /// How the node can start, by what is known of its parts.
    fn start_by_parts(&self, id: NodeId) -> Start {
        let parts = self.parts(id);
        let mut starts = parts.iter().map(|&part| self.starts[part]);
        match *self.node(id) {
            Node::Text(rx) => {
                let facts = self.arena.regexes.facts(rx);
                Start { is_nullable: facts.nullable, symbols: facts.first_symbols() }
            }
            Node::Seq(_) => {
                let mut symbols = 0;
                let is_nullable = starts.all(|start| {
                    symbols |= start.symbols;
                    start.is_nullable
                });
                Start { is_nullable, symbols }
            }
            ref node => {
                let is_nullable = matches!(node, Node::Repeat { min: 0, .. });
                starts.fold(Start { is_nullable, symbols: 0 }, |all, one| Start {
                    is_nullable: all.is_nullable || one.is_nullable,
                    symbols: all.symbols | one.symbols,
                })
            }
        }
    }

    fn add(&mut self, node: Node) -> NodeId {
        let (index, is_new) = self.nodes.insert_full(node);
        let id = NodeId::new(index);
        if is_new {
            self.starts.push(self.start_by_parts(id));
            self.regularity.push(Regularity::Unseen);
        }
        id
    }

    pub(super) fn seq(&mut self, parts: impl IntoIterator<Item = NodeId>) -> NodeId {
        let parts = Vec::from_iter(parts.into_iter().filter(|&part| part != Self::EMPTY));
        self.arena.fuel.charge(parts.len());
        match parts[..] {
            [] => Self::EMPTY,
            [only] => only,
            _ if parts.contains(&Self::NOTHING) => Self::NOTHING,
            _ => self.add(Node::Seq(parts.into())),
        }
    }

    fn alt(&mut self, choices: impl IntoIterator<Item = NodeId>) -> NodeId {
        let choices = Vec::from_iter(choices.into_iter().filter(|&one| one != Self::NOTHING));
        match choices[..] {
            [] => Self::NOTHING,
            [only] => only,
            _ => self.add(Node::Alt(choices.into())),
        }
    }

    pub(super) fn repeat(&mut self, item: NodeId, min: u32, max: Option<u32>) -> NodeId {
        if item == Self::EMPTY || max == Some(0) || item == Self::NOTHING && min == 0 {
            Self::EMPTY
        } else if item == Self::NOTHING || (min, max) == (1, Some(1)) {
            item
        } else {
            self.add(Node::Repeat { item, min, max })
        }
    }
}
