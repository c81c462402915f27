//! Turns a finite automaton into a regular expression.
//!
//! The automaton is first minimised and numbered in a fixed order. Deterministic automata for the
//! same texts therefore give the same expression, and share their masks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::error::Result;
use crate::grammar::ir::regex::{Regexes, Rx};
use crate::grammar::ir::rules::Rules;
use crate::limits::Fuel;

/// A label, whose meaning the caller gives, and the state that it leads to.
pub(crate) type Edge = (u32, usize);

/// An automaton that starts in state 0.
#[derive(Default)]
pub(crate) struct Graph {
    accepts: Vec<bool>,
    edges: Vec<Vec<Edge>>,
}

impl Graph {
    pub(crate) fn len(&self) -> usize {
        self.edges.len()
    }

    pub(crate) fn push(&mut self, accepts: bool, edges: Vec<Edge>) {
        self.accepts.push(accepts);
        self.edges.push(edges);
    }

    /// The texts that it accepts. `spell` gives the texts of a sorted list of labels.
    pub(crate) fn into_regex(
        mut self,
        rules: &mut Rules,
        mut spell: impl FnMut(&mut Regexes, &[u32]) -> Rx,
    ) -> Result<Rx> {
        let mut sources = vec![Vec::new(); self.len()];
        for (source, edges) in self.edges.iter().enumerate() {
            edges.iter().for_each(|&(_, target)| sources[target].push(source));
        }
        sources.iter_mut().for_each(Vec::dedup);
        self.remove_dead_ends(&sources);
        let blocks = self.equivalent_states(&sources, &mut rules.fuel)?;

        // One state for each block, in breadth-first order. State 0 is a new start, and 1 a new end.
        let mut kept = IndexMap::<_, _, FxBuildHasher>::from_iter([(blocks[0], 0)]);
        let mut paths = Paths::default();
        paths.add(0, 2, Rx::EMPTY);
        let mut index = 0;
        while let Some((_, &state)) = kept.get_index(index) {
            let mut labels: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
            for &(label, target) in &self.edges[state] {
                let entry = kept.entry(blocks[target]);
                labels.entry(entry.index()).or_default().push(label);
                entry.or_insert(target);
            }
            rules.spend(8 + self.edges[state].len())?;
            for (target, labels) in labels {
                paths.add(index + 2, target + 2, spell(&mut rules.regexes, &labels));
            }
            if self.accepts[state] {
                paths.add(index + 2, 1, Rx::EMPTY);
            }
            index += 1;
        }
        paths.eliminate_states(rules)
    }

    /// Removes the edges to states from which nothing is accepted.
    fn remove_dead_ends(&mut self, sources: &[Vec<usize>]) {
        let mut is_live = self.accepts.clone();
        let mut pending: Vec<_> = (0..self.len()).filter(|&state| is_live[state]).collect();
        while let Some(state) = pending.pop() {
            let is_new = |&&source: &&usize| !std::mem::replace(&mut is_live[source], true);
            pending.extend(sources[state].iter().filter(is_new));
        }
        for edges in &mut self.edges {
            edges.retain(|&(_, target)| is_live[target]);
            edges.sort_unstable();
        }
    }

    /// A block number for each state, which is the same for states that behave the same.
    ///
    /// This is partition refinement. Each round looks only at the states that have an edge to one
    /// that has just changed its block, so that a long chain takes linear time.
    fn equivalent_states(&self, sources: &[Vec<usize>], fuel: &mut Fuel) -> Result<Vec<usize>> {
        let (mut blocks, mut sizes) = (vec![0; self.len()], vec![self.len()]);
        let mut unsettled: IndexSet<usize, FxBuildHasher> = (0..self.len()).collect();
        while !unsettled.is_empty() {
            let mut groups = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
            for state in unsettled.drain(..) {
                fuel.spend(4 + self.edges[state].len() / 4)?;
                let edges =
                    self.edges[state].iter().map(|&(label, target)| (label, blocks[target]));
                let behaviour = (blocks[state], self.accepts[state], edges.collect::<Vec<_>>());
                groups.entry(behaviour).or_default().push(state);
            }
            // If all of a block's states are here, its largest group is left to keep the number.
            groups.sort_by_cached_key(|_, states| states.len());
            for ((block, ..), states) in groups {
                if states.len() < sizes[block] {
                    sizes[block] -= states.len();
                    for &state in &states {
                        fuel.spend(sources[state].len() / 4)?;
                        blocks[state] = sizes.len();
                        unsettled.extend(&sources[state]);
                    }
                    sizes.push(states.len());
                }
            }
        }
        Ok(blocks)
    }
}

/// An automaton with regular expressions on its edges, which starts in state 0 and ends in 1.
#[derive(Default)]
struct Paths {
    /// For each state and target, the choices of text that lead there.
    targets: Vec<BTreeMap<usize, Vec<Rx>>>,
    sources: Vec<BTreeSet<usize>>,
}

impl Paths {
    fn add(&mut self, source: usize, target: usize, rx: Rx) {
        let len = self.targets.len().max(source.max(target) + 1);
        self.targets.resize_with(len, BTreeMap::new);
        self.sources.resize_with(len, BTreeSet::new);
        self.targets[source].entry(target).or_default().push(rx);
        self.sources[target].insert(source);
    }

    fn take(&mut self, source: usize, target: usize, regexes: &mut Regexes) -> Rx {
        self.sources[target].remove(&source);
        regexes.alt(&self.targets[source].remove(&target).unwrap_or_default())
    }

    /// The number of paths through `state`, which become edges when it is removed.
    fn cost(&self, state: usize) -> usize {
        let loops = usize::from(self.sources[state].contains(&state));
        (self.sources[state].len() - loops) * (self.targets[state].len() - loops)
    }

    /// Removes one state after another, the cheapest first, until one edge is left.
    fn eliminate_states(mut self, rules: &mut Rules) -> Result<Rx> {
        let mut queue: BinaryHeap<_> =
            (2..self.targets.len()).map(|state| (Reverse(self.cost(state)), state)).collect();
        while let Some((Reverse(cost), state)) = queue.pop() {
            if cost != self.cost(state) {
                continue;
            }
            rules.spend(cost.saturating_mul(8))?;
            let regexes = &mut rules.regexes;
            let round = self.take(state, state, regexes);
            let rounds = regexes.repeat(round, 0, None);
            let targets: Vec<_> = self.targets[state].keys().copied().collect();
            let exits: Vec<_> = targets.iter().map(|&to| self.take(state, to, regexes)).collect();
            let sources = self.sources[state].clone();
            for &source in &sources {
                let entry = self.take(source, state, regexes);
                for (&target, &exit) in targets.iter().zip(&exits) {
                    let path = match entry == round {
                        true => [regexes.repeat(round, 1, None), exit, Rx::EMPTY],
                        false => [entry, rounds, exit],
                    };
                    self.add(source, target, regexes.seq(&path));
                }
            }
            let changed = sources.into_iter().chain(targets).filter(|&other| other >= 2);
            queue.extend(changed.map(|other| (Reverse(self.cost(other)), other)));
        }
        Ok(self.take(0, 1, &mut rules.regexes))
    }
}
