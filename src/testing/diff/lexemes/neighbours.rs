//! Which lexemes a grammar allows after one another, and which at the same point.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::FIRST_SYMBOL;
use crate::error::Result;
use crate::testing::diff::graph::{Graph, Node, NodeId};

/// Lexemes, by their indexes in the alphabet.
pub(super) type Lexemes = BTreeSet<usize>;

#[derive(Default)]
pub(super) struct Neighbours {
    /// Those that a text can start with.
    pub(super) first: Lexemes,
    /// For each lexeme that the grammar uses, those that may come next.
    pub(super) after: FxHashMap<usize, Lexemes>,
    /// For each such lexeme, some that are allowed wherever it is.
    pub(super) beside: FxHashMap<usize, Lexemes>,
}

/// The lexemes that are allowed at the end of a node: in some of its uses, and in all of them.
#[derive(Clone, Default, PartialEq)]
struct Next {
    sometimes: Lexemes,
    always: Lexemes,
}

impl Next {
    fn add(&mut self, lexemes: &Lexemes) {
        self.sometimes.extend(lexemes);
        self.always.extend(lexemes);
    }
}

/// For each node, the lexemes that it can start with.
fn firsts(graph: &mut Graph, nodes: &[NodeId]) -> Result<FxHashMap<NodeId, Lexemes>> {
    let mut firsts = FxHashMap::from_iter(nodes.iter().map(|&id| (id, Lexemes::new())));
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &id in nodes.iter().rev() {
            let mut first = Lexemes::new();
            if let Node::Text(rx) = *graph.node(id)
                && let Some(set) = graph.arena.regexes.as_set(rx)
            {
                let symbols = set.ranges().iter().flat_map(|&(low, high)| low..=high);
                first.extend(symbols.map(|symbol| (symbol - FIRST_SYMBOL) as usize));
            }
            for &part in graph.parts(id).iter() {
                graph.arena.spend(2 + firsts[&part].len())?;
                first.extend(&firsts[&part]);
                if matches!(graph.node(id), Node::Seq(_)) && !graph.starts[part].is_nullable {
                    break;
                }
            }
            has_grown |= first.len() > firsts[&id].len();
            firsts.insert(id, first);
        }
    }
    Ok(firsts)
}

impl Neighbours {
    /// `start` is a grammar over symbols.
    pub(super) fn of(graph: &mut Graph, start: NodeId) -> Result<Self> {
        let nodes = Vec::from_iter(graph.reachable(start)?);
        let firsts = firsts(graph, &nodes)?;
        let mut found = Self { first: firsts[&start].clone(), ..Self::default() };
        found.note_point(&firsts[&start], &firsts[&start]);
        let mut nexts = FxHashMap::from_iter([(start, Next::default())]);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &id in &nodes {
                // Each node comes after one that it is a part of, so its entry is there.
                let mut next = nexts.get(&id).cloned().unwrap_or_default();
                // The lexemes that can come next within this node.
                let mut inner = Lexemes::new();
                match *graph.node(id) {
                    Node::Text(_) => firsts[&id].iter().for_each(|&lexeme| {
                        found.after.entry(lexeme).or_default().extend(&next.sometimes);
                    }),
                    // A repetition comes from left recursion, so it can go on or end after each round.
                    Node::Repeat { .. } => {
                        inner.clone_from(&firsts[&id]);
                        next.add(&inner);
                    }
                    _ => {}
                }
                for &part in graph.parts(id).iter().rev() {
                    graph.arena.spend(8 + next.sometimes.len() * (4 + inner.len() / 4))?;
                    found.note_point(&inner, &next.always);
                    let both = nexts.get(&part).map_or(next.clone(), |known| Next {
                        sometimes: &known.sometimes | &next.sometimes,
                        always: &known.always & &next.always,
                    });
                    has_changed |= nexts.insert(part, both.clone()) != Some(both);
                    if let Node::Seq(_) = graph.node(id) {
                        if !graph.starts[part].is_nullable {
                            (next, inner) = Default::default();
                        }
                        next.add(&firsts[&part]);
                        inner.extend(&firsts[&part]);
                    }
                }
            }
        }
        Ok(found)
    }

    /// Notes a point in a rule where each of `lexemes` can come, and `allowed` are allowed too.
    fn note_point(&mut self, lexemes: &Lexemes, allowed: &Lexemes) {
        for &lexeme in lexemes {
            let beside = self.beside.entry(lexeme).or_insert_with(|| allowed.clone());
            beside.retain(|other| allowed.contains(other));
        }
    }
}
