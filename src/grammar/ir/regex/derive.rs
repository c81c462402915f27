//! Brzozowski derivatives: what is left of an expression after one symbol.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{CharSet, Multiple, Node, Regexes, Rx, SetId};
use crate::error::Result;
use crate::limits::{Fuel, deeper};

/// Disjoint sets of symbols. An expression treats the members of each alike, and refuses all
/// symbols that are in none.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    /// The same number for the same sets, counted from zero.
    pub(crate) id: usize,
    pub(crate) sets: Arc<[SetId]>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Partitions {
    /// Partitions, keyed by the character sets that an expression can test its first symbol
    /// against.
    by_heads: IndexMap<Box<[SetId]>, Arc<[SetId]>, FxBuildHasher>,
    /// For each expression, the last walk that met it.
    visited: Vec<u64>,
    walk: u64,
    heads: Vec<SetId>,
    pending: Vec<Rx>,
}

impl Regexes {
    /// The rests of the matches of `rx` that start with `symbol`. The result may match nothing
    /// without being [`Rx::NOTHING`]: see [`Regexes::is_empty`].
    pub(crate) fn derive(&mut self, rx: Rx, symbol: u32, fuel: &mut Fuel) -> Result<Rx> {
        if !self.facts(rx).can_start_with(symbol) {
            return Ok(Rx::NOTHING);
        }
        let (head, rest) = self.head_and_rest(rx);
        if let Some(set) = self.as_set(head) {
            return Ok(if set.contains(symbol) { rest } else { Rx::NOTHING });
        }
        if let Some(&known) = self.derivatives.get(&(rx, symbol)) {
            return Ok(known);
        }
        self.spend(fuel, 2)?;
        let derivative = deeper(|| self.derive_anew(rx, symbol, fuel))?;
        self.derivatives.insert((rx, symbol), derivative);
        Ok(derivative)
    }

    fn derive_anew(&mut self, rx: Rx, symbol: u32, fuel: &mut Fuel) -> Result<Rx> {
        Ok(match self.node(rx).clone() {
            Node::Nothing | Node::Empty | Node::Set(_) => Rx::NOTHING,
            Node::Concat(head, rest) if !self.is_nullable(head) => {
                let head = self.derive(head, symbol, fuel)?;
                self.concat(head, rest)
            }
            Node::Concat(..) => {
                // One loop over a run of optional parts; recursion would rebuild the choices at
                // each level.
                let mut choices = Vec::new();
                let mut tail = rx;
                while let Node::Concat(head, rest) = *self.node(tail)
                    && self.is_nullable(head)
                {
                    self.spend(fuel, 1)?;
                    let head = self.derive(head, symbol, fuel)?;
                    choices.push(self.concat(head, rest));
                    tail = rest;
                }
                choices.push(self.derive(tail, symbol, fuel)?);
                self.alt_with_counts(&choices)
            }
            Node::Alt(choices) => {
                let choices = self.derive_each(&choices, symbol, fuel)?;
                self.alt_with_counts(&choices)
            }
            Node::And(parts) => match self.derive_each(&parts, symbol, fuel)? {
                live if live.len() == parts.len() => self.and(&live),
                _ => Rx::NOTHING,
            },
            Node::Repeat { item, min, max } => match self.derive(item, symbol, fuel)? {
                Rx::NOTHING => Rx::NOTHING,
                head => {
                    let rest = self.repeat(item, min.saturating_sub(1), max.map(|max| max - 1));
                    self.concat(head, rest)
                }
            },
            Node::Minus(from, what) => {
                let (from, what) =
                    (self.derive(from, symbol, fuel)?, self.derive(what, symbol, fuel)?);
                self.minus(from, what)
            }
            Node::Table(state) => {
                state.after(symbol).map_or(Rx::NOTHING, |next| self.intern(Node::Table(next)))
            }
            Node::Indexed(indexed) => self.derive_indexed(&indexed, symbol, fuel)?,
            Node::Multiple(multiple) => {
                multiple.after(symbol).map_or(Rx::NOTHING, |next| self.intern(Node::Multiple(next)))
            }
        })
    }

    /// The derivatives that aren't [`Rx::NOTHING`].
    fn derive_each(&mut self, parts: &[Rx], symbol: u32, fuel: &mut Fuel) -> Result<Vec<Rx>> {
        self.spend(fuel, parts.len() / 4)?;
        let all = parts.iter().map(|&part| self.derive(part, symbol, fuel));
        all.filter(|part| !matches!(part, Ok(Rx::NOTHING))).collect()
    }

    pub(crate) fn partition(&mut self, rx: Rx) -> Partition {
        let heads = self.heads(rx);
        let id = self.partitions.by_heads.get_index_of(&heads[..]).unwrap_or_else(|| {
            let sets: Vec<_> = heads.iter().map(|&id| self.char_set(id)).collect();
            let work: usize = sets.iter().map(|set| set.ranges().len()).sum();
            let parts = CharSet::partition(&sets);
            self.unbilled_work += work;
            self.list_words += heads.len() + parts.len() + 16;
            let parts = parts.into_iter().map(|part| self.intern_set(part)).collect();
            self.partitions.by_heads.insert_full(heads[..].into(), parts).0
        });
        self.partitions.heads = heads;
        Partition { id, sets: self.partitions.by_heads[id].clone() }
    }

    /// The sets that the first symbol can be tested against, sorted.
    fn heads(&mut self, rx: Rx) -> Vec<SetId> {
        let mut heads = std::mem::take(&mut self.partitions.heads);
        let mut pending = std::mem::take(&mut self.partitions.pending);
        heads.clear();
        pending.push(rx);
        self.partitions.walk += 1;
        self.partitions.visited.resize(self.len(), 0);
        while let Some(rx) = pending.pop() {
            let walk = self.partitions.walk;
            if std::mem::replace(&mut self.partitions.visited[rx.0 as usize], walk) == walk {
                continue;
            }
            self.unbilled_work += 1;
            match *self.node(rx) {
                Node::Nothing | Node::Empty => {}
                Node::Set(id) => heads.push(id),
                Node::Concat(head, rest) if self.is_nullable(head) => pending.extend([head, rest]),
                Node::Concat(head, _) | Node::Repeat { item: head, .. } => pending.push(head),
                Node::Alt(ref parts) | Node::And(ref parts) => pending.extend_from_slice(parts),
                Node::Minus(from, what) => pending.extend([from, what]),
                Node::Table(ref state) => {
                    let sets: Vec<_> = state.sets().cloned().collect();
                    heads.extend(sets.into_iter().map(|set| self.intern_set(set)));
                }
                Node::Indexed(ref indexed) => {
                    self.first_characters(&indexed.clone(), &mut pending);
                    self.partitions.visited.resize(self.len(), 0);
                }
                Node::Multiple(_) => {
                    for symbol in Multiple::SYMBOLS.chars().map(u32::from) {
                        heads.push(self.intern_set(CharSet::new([(symbol, symbol)])));
                    }
                }
            }
        }
        self.partitions.pending = pending;
        heads.sort_unstable();
        heads.dedup();
        heads
    }

    /// The edges out of `rx` as an automaton's state: disjoint sets, each with a different
    /// target that matches something.
    pub(crate) fn transitions(&mut self, rx: Rx, fuel: &mut Fuel) -> Result<Vec<(CharSet, Rx)>> {
        let mut edges: IndexMap<Rx, CharSet, FxBuildHasher> = IndexMap::default();
        for &id in self.partition(rx).sets.iter() {
            let target = self.derive(rx, self.char_set(id).ranges()[0].0, fuel)?;
            if !self.is_empty(target, fuel)? {
                let set = edges.entry(target).or_default();
                *set = set.union(self.char_set(id));
                self.spend(fuel, 2 + set.ranges().len() / 8)?;
            }
        }
        Ok(edges.into_iter().map(|(target, set)| (set, target)).collect())
    }

    pub(crate) fn matches(&mut self, rx: Rx, text: &str, fuel: &mut Fuel) -> Result<bool> {
        let rest = text.chars().try_fold(rx, |rx, c| self.derive(rx, c as u32, fuel))?;
        Ok(self.is_nullable(rest))
    }
}
