//! A finished automaton as an expression. It is how a Lark lexeme, which only llguidance can
//! read, comes into an arena. Its symbols are bytes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{CharSet, Node, Regexes, Rx, UNBOUNDED};

/// How a lexeme behaves in llguidance's lexer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Role {
    /// Which of the nested grammars it belongs to. The outermost is 0.
    pub(crate) class: usize,
    /// It ends as soon as it can, and ends all others with it.
    pub(crate) is_lazy: bool,
    /// It is `%ignore`d.
    pub(crate) is_skip: bool,
}

#[derive(Debug)]
pub(crate) struct Table {
    role: Role,
    /// For each state, disjoint sets of bytes with their targets. State 0 is the start.
    edges: Vec<Vec<(CharSet, usize)>>,
    /// For each state, the fewest bytes to a match.
    distances: Vec<u32>,
}

/// What is left to match from one state of a [`Table`].
#[derive(Clone, Debug)]
pub(crate) struct TableState(Arc<Table>, usize);

impl TableState {
    pub(crate) fn role(&self) -> Role {
        self.0.role
    }

    /// The fewest bytes to a match.
    pub(crate) fn distance(&self) -> u32 {
        self.0.distances[self.1]
    }

    /// The greatest distance of any state of the table that has a match. It is unbounded if some state
    /// gets closer only by bytes that `can_write` refuses.
    pub(super) fn longest_distance(&self, can_write: impl Fn(u8) -> bool) -> u32 {
        let is_writable = |set: &CharSet| set.example().is_some_and(|byte| can_write(byte as u8));
        let needs = |(edges, &distance): (&Vec<(CharSet, usize)>, &u32)| {
            let mut closer = edges.iter().filter(|(_, next)| self.0.distances[*next] < distance);
            match distance {
                0 | UNBOUNDED => 0,
                _ if closer.any(|(set, _)| is_writable(set)) => distance,
                _ => UNBOUNDED,
            }
        };
        self.0.edges.iter().zip(&self.0.distances).map(needs).max().unwrap_or(0)
    }

    /// Disjoint sets of bytes, each with the state that it leads to.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (&CharSet, Self)> {
        self.0.edges[self.1].iter().map(|(set, next)| (set, Self(Arc::clone(&self.0), *next)))
    }

    pub(super) fn sets(&self) -> impl Iterator<Item = &CharSet> {
        self.0.edges[self.1].iter().map(|(set, _)| set)
    }

    pub(crate) fn after(&self, symbol: u32) -> Option<Self> {
        let (_, target) = self.0.edges[self.1].iter().find(|(set, _)| set.contains(symbol))?;
        Some(Self(Arc::clone(&self.0), *target))
    }
}

impl PartialEq for TableState {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

impl Eq for TableState {}

impl Hash for TableState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (Arc::as_ptr(&self.0), self.1).hash(hasher);
    }
}

impl Regexes {
    /// `states` says of each state whether it accepts, and gives its edges.
    pub(crate) fn table(&mut self, role: Role, states: Vec<(bool, Vec<(CharSet, usize)>)>) -> Rx {
        let mut sources = vec![Vec::new(); states.len()];
        for (source, (_, edges)) in states.iter().enumerate() {
            edges.iter().for_each(|&(_, target)| sources[target].push(source));
            self.list_words += 8 + edges.len() * 16;
        }
        let mut distances: Vec<_> =
            states.iter().map(|&(accepts, _)| if accepts { 0 } else { u32::MAX }).collect();
        let mut queue: std::collections::VecDeque<_> =
            (0..states.len()).filter(|&state| states[state].0).collect();
        while let Some(state) = queue.pop_front() {
            for &source in &sources[state] {
                if distances[source] == u32::MAX {
                    distances[source] = distances[state] + 1;
                    queue.push_back(source);
                }
            }
        }
        let edges = states.into_iter().map(|(_, edges)| edges).collect();
        self.intern(Node::Table(TableState(Arc::new(Table { role, edges, distances }), 0)))
    }
}
