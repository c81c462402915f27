//! Proves that one context-free grammar accepts all that another does, by matching up their parts.
//!
//! A node *covers* another if it matches all its texts. In general that is undecidable, so this looks only for a
//! simulation: each alternative of the narrow node must be covered, a sequence piece by piece, and regular parts
//! by their expressions. Names and the order of alternatives play no part, and `false` means only "not shown".
//!
//! A pair of nodes that comes up again while it is being checked is taken to hold. That is an induction on the
//! derivations of the narrow node, so every recursive call must be about a smaller part of such a derivation.
//! The steps that go only into the wide node are therefore taken in a loop, in [`Simulation::wholes`].

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::{Graph, Node, NodeId};
use crate::error::Result;
use crate::grammar::ir::regex::{Rx, Shortest};
use crate::limits::deeper;

/// Comparing two regular parts may take this share of the work limit.
const REGEX_SHARE: u64 = 16;

/// The most parts of a sequence that are matched with one part of another, unless they are all that is left.
const LONGEST_PIECE: usize = 12;

/// Repetitions with higher counts are not taken apart.
const HIGHEST_UNROLLED: u32 = 16;

/// A sequence is flattened only until it has so many parts.
const LONGEST_FLAT: usize = 512;

/// How many times in a row a sequence is unfolded, at most.
const MOST_UNFOLDINGS: usize = 3;

enum State {
    /// The flag says whether an inner pair has relied on this one.
    Busy(bool),
    Done(bool),
}

pub(super) struct Simulation<'g> {
    graph: &'g mut Graph,
    pairs: FxHashMap<(NodeId, NodeId), State>,
    /// The pairs that were found to hold, in order. That may rest on a busy pair.
    successes: Vec<(NodeId, NodeId)>,
    wholes: FxHashMap<NodeId, Rc<Wholes>>,
    /// Whether sequences that can't be matched up are tried again, flattened.
    flattens: bool,
    /// How often the sequences of the pairs that are being checked may still be unfolded.
    unfoldings_left: usize,
}

/// The nodes that can make up a whole text of some node, itself included.
struct Wholes {
    nodes: Vec<NodeId>,
    /// The texts of those that are regular, and the empty one.
    regular: Rx,
    /// Alternatives mostly keep their order, so the next search starts where the last one succeeded.
    last_fit: Cell<usize>,
}

/// Two sequences that are being matched up, and the pairs of positions that have been tried.
struct Alignment<'a> {
    narrow: &'a [NodeId],
    wide: &'a [NodeId],
    tried: FxHashSet<(usize, usize)>,
}

impl<'g> Simulation<'g> {
    /// Whether `wide` can be shown to match all that `narrow` does.
    pub(super) fn proves(graph: &'g mut Graph, narrow: NodeId, wide: NodeId) -> Result<bool> {
        Self::new(graph).is_covered(narrow, wide)
    }

    /// The same, but a sequence that is not covered as it stands is also flattened and [unfolded](Self::unfold).
    /// That shows that `a (b c)` covers `(a b) c`, and that `a b | a c` covers `a (b | c)`. It can take long to fail.
    pub(super) fn proves_by_unfolding(
        graph: &mut Graph,
        narrow: NodeId,
        wide: NodeId,
    ) -> Result<bool> {
        (0..=MOST_UNFOLDINGS).try_fold(false, |is_proven, unfoldings_left| {
            let mut simulation =
                Simulation { flattens: true, unfoldings_left, ..Simulation::new(graph) };
            Ok(is_proven || simulation.is_covered(narrow, wide)?)
        })
    }

    fn new(graph: &'g mut Graph) -> Self {
        let (pairs, wholes) = Default::default();
        Self { graph, pairs, successes: Vec::new(), wholes, flattens: false, unfoldings_left: 0 }
    }

    fn is_covered(&mut self, narrow: NodeId, wide: NodeId) -> Result<bool> {
        self.graph.arena.spend(4)?;
        if self.graph.starts[narrow].is_nullable && !self.graph.starts[wide].is_nullable {
            return Ok(false);
        } else if [wide, Graph::NOTHING, Graph::EMPTY].contains(&narrow) {
            return Ok(true);
        }
        let pair = (narrow, wide);
        match self.pairs.get_mut(&pair) {
            Some(State::Done(holds)) => return Ok(*holds),
            Some(State::Busy(is_relied_on)) => {
                *is_relied_on = true;
                return Ok(true);
            }
            None => _ = self.pairs.insert(pair, State::Busy(false)),
        }
        self.graph.arena.spend(24)?;
        let successes_before = self.successes.len();
        let holds = deeper(|| self.check(narrow, wide))?;
        let state = self.pairs.insert(pair, State::Done(holds));
        if holds {
            self.successes.push(pair);
        } else if let Some(State::Busy(true)) = state {
            for pair in self.successes.drain(successes_before..) {
                self.pairs.remove(&pair);
            }
        }
        Ok(holds)
    }

    /// Whether the texts of `narrow` other than the empty one are covered.
    fn check(&mut self, narrow: NodeId, wide: NodeId) -> Result<bool> {
        let regex = self.graph.known_regex(narrow)?;
        if let Some((narrow, wide)) = regex.zip(self.graph.known_regex(wide)?) {
            match self.graph.excess(narrow, wide, REGEX_SHARE)? {
                Shortest::TooHard => {}
                excess => return Ok(excess == Shortest::Nothing),
            }
        }
        if self.graph.starts[narrow].symbols & !self.graph.starts[wide].symbols != 0 {
            return Ok(false);
        } else if let Node::Rule(_) | Node::Alt(_) | Node::Repeat { max: Some(1), .. } =
            self.graph.node(narrow)
        {
            let parts = self.graph.parts(narrow);
            return parts
                .iter()
                .try_fold(true, |all, &part| Ok(all && self.is_covered(part, wide)?));
        }
        let wholes = self.wholes(wide)?;
        if let Some(regex) = regex
            && self.graph.excess(regex, wholes.regular, REGEX_SHARE)? == Shortest::Nothing
        {
            return Ok(true);
        }
        let first = wholes.last_fit.get();
        for index in (first..wholes.nodes.len()).chain(0..first) {
            self.graph.arena.spend(1)?;
            if self.fits(narrow, wholes.nodes[index])? {
                wholes.last_fit.set(index);
                return Ok(true);
            }
        }
        if self.unfoldings_left == 0 {
            return Ok(false);
        }
        self.unfoldings_left -= 1;
        let holds = self.unfold(narrow, wide);
        self.unfoldings_left += 1;
        holds
    }

    /// Whether a sequence has a part such that each way of writing that part out gives a covered sequence.
    fn unfold(&mut self, narrow: NodeId, wide: NodeId) -> Result<bool> {
        let parts = match self.graph.node(narrow) {
            Node::Seq(parts) => Rc::clone(parts),
            _ => Rc::new([narrow]),
        };
        for (at, &part) in parts.iter().enumerate() {
            let Some(ways) = self.ways(part) else { continue };
            let is_covered = ways.into_iter().try_fold(true, |all, way| -> Result<bool> {
                let unfolded = self.graph.seq([&parts[..at], &way, &parts[at + 1..]].concat());
                Ok(all && self.is_covered(unfolded, wide)?)
            })?;
            if is_covered {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The sequences that a node stands for. `None` for a terminal.
    fn ways(&mut self, mut id: NodeId) -> Option<Vec<Vec<NodeId>>> {
        if let Node::Rule(_) = self.graph.node(id) {
            id = self.graph.parts(id)[0];
        }
        let ways: Vec<Vec<NodeId>> = match self.graph.node(id).clone() {
            Node::Text(_) | Node::Token(..) => return None,
            Node::Alt(choices) => choices.iter().map(|&choice| vec![choice]).collect(),
            Node::Repeat { item, min, max } => {
                let rest = self.graph.repeat(item, min.saturating_sub(1), max.map(|max| max - 1));
                (min == 0).then(Vec::new).into_iter().chain([vec![item, rest]]).collect()
            }
            Node::Rule(_) | Node::Seq(_) => vec![self.graph.parts(id).to_vec()],
        };
        let flat = |part: NodeId| match self.graph.node(part) {
            Node::Seq(parts) => parts.to_vec(),
            _ => vec![part],
        };
        Some(ways.into_iter().map(|way| way.into_iter().flat_map(flat).collect()).collect())
    }

    fn wholes(&mut self, wide: NodeId) -> Result<Rc<Wholes>> {
        if let Some(known) = self.wholes.get(&wide) {
            return Ok(Rc::clone(known));
        }
        let (mut found, mut next) = (IndexSet::<_, FxBuildHasher>::from_iter([wide]), 0);
        while let Some(&id) = found.get_index(next) {
            let parts = self.graph.parts(id);
            self.graph.arena.spend(1 + parts.len())?;
            let needed = Vec::from_iter(
                parts.iter().copied().filter(|&it| !self.graph.starts[it].is_nullable),
            );
            match self.graph.node(id) {
                Node::Seq(_) | Node::Repeat { min: 2.., .. } if needed.is_empty() => {
                    found.extend(&*parts)
                }
                Node::Seq(_) if needed.len() == 1 => found.extend(needed),
                Node::Seq(_) | Node::Repeat { min: 2.., .. } => {}
                _ => found.extend(&*parts),
            }
            next += 1;
        }
        let mut choices = vec![Rx::EMPTY];
        for &whole in &found {
            choices.extend(self.graph.known_regex(whole)?);
        }
        let regular = self.graph.arena.regexes.alt(&choices);
        let wholes = Wholes { nodes: Vec::from_iter(found), regular, last_fit: Cell::new(0) };
        Ok(Rc::clone(self.wholes.entry(wide).or_insert(wholes.into())))
    }

    /// Whether a sequence or a repetition is covered by another, part by part.
    fn fits(&mut self, narrow: NodeId, wide: NodeId) -> Result<bool> {
        match (self.graph.node(narrow).clone(), self.graph.node(wide).clone()) {
            _ if narrow == wide => Ok(true),
            (Node::Seq(parts), Node::Seq(others)) if !self.flattens => self.align(&parts, &others),
            (Node::Seq(parts), Node::Seq(others)) => {
                let (flat, flat_others) = (self.flattened(&parts)?, self.flattened(&others)?);
                let is_new = *flat != *parts || *flat_others != *others;
                Ok(self.align(&parts, &others)? || is_new && self.align(&flat, &flat_others)?)
            }
            (Node::Seq(parts), Node::Repeat { min, max, .. }) => {
                if max.is_none() && self.align(&parts, &[wide, wide])? {
                    return Ok(true);
                }
                let unrolled = self.unrolled(wide).filter(|_| min > 1 || max.is_some());
                unrolled.map_or(Ok(false), |others| self.align(&parts, &others))
            }
            (Node::Repeat { .. }, Node::Seq(others)) => {
                self.unrolled(narrow).map_or(Ok(false), |parts| self.align(&parts, &others))
            }
            (
                Node::Repeat { item, min, max },
                Node::Repeat { item: other, min: least, max: most },
            ) => {
                let has_enough = min.max(1) >= least || self.graph.starts[other].is_nullable;
                let has_room = most.is_none_or(|most| max.is_some_and(|max| max <= most));
                Ok(has_enough && has_room && self.is_covered(item, other)?
                    || most.is_none() && self.is_covered(item, wide)?)
            }
            _ => Ok(false),
        }
    }

    /// The same sequence, with each part that is a sequence written out, unless that part is regular.
    fn flattened(&mut self, parts: &[NodeId]) -> Result<Vec<NodeId>> {
        let (mut flat, mut pending) = (Vec::new(), Vec::from_iter(parts.iter().rev().copied()));
        while let Some(part) = pending.pop() {
            self.graph.arena.spend(2)?;
            if matches!(self.graph.node(part), Node::Seq(_) | Node::Rule(_))
                && flat.len() + pending.len() < LONGEST_FLAT
                && self.graph.known_regex(part)?.is_none()
            {
                pending.extend(self.graph.parts(part).iter().rev());
            } else {
                flat.push(part);
            }
        }
        Ok(flat)
    }

    /// A repetition that has at least one round, as that round and the rest.
    fn unrolled(&mut self, id: NodeId) -> Option<[NodeId; 2]> {
        let Node::Repeat { item, min, max } = *self.graph.node(id) else { return None };
        let is_worth_it = max != Some(1) && max.unwrap_or(min) <= HIGHEST_UNROLLED;
        let rest = (min.saturating_sub(1), max.map(|max| max - 1));
        is_worth_it.then(|| [item, self.graph.repeat(item, rest.0, rest.1)])
    }

    fn align(&mut self, narrow: &[NodeId], wide: &[NodeId]) -> Result<bool> {
        self.align_from(&mut Alignment { narrow, wide, tried: FxHashSet::default() }, 0, 0)
    }

    /// Whether the sequences can be cut into pieces from these positions on, so that each narrow piece is covered.
    fn align_from(
        &mut self,
        alignment: &mut Alignment<'_>,
        at: usize,
        other_at: usize,
    ) -> Result<bool> {
        let (narrow, wide) = (&alignment.narrow[at..], &alignment.wide[other_at..]);
        if narrow.is_empty() || wide.is_empty() {
            let is_rest_empty = narrow.iter().all(|&part| part == Graph::EMPTY);
            return Ok(
                is_rest_empty && wide.iter().all(|&part| self.graph.starts[part].is_nullable)
            );
        } else if !alignment.tried.insert((at, other_at)) {
            return Ok(false);
        }
        let lengths =
            |all: usize| (2..all.min(LONGEST_PIECE)).chain(Some(all).filter(|&all| all > 1));
        let cuts =
            [(1, 1), (0, 1), (self.regular_run(narrow)?, self.regular_run(wide)?)].into_iter();
        let cuts = cuts.chain(lengths(narrow.len()).map(|length| (length, 1)));
        for (length, other_length) in cuts.chain(lengths(wide.len()).map(|length| (1, length))) {
            // The whole sequence is no smaller part. `wholes` has the cases where one part matches all of it.
            if other_length == 0 || length == alignment.narrow.len() {
                continue;
            }
            let piece = self.graph.seq(narrow[..length].iter().copied());
            let other = self.graph.seq(wide[..other_length].iter().copied());
            if self.is_covered(piece, other)?
                && deeper(|| self.align_from(alignment, at + length, other_at + other_length))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How many of the first parts are regular. Two such runs may be cut differently, as `"ab" "c"` and `"a" "bc"` are.
    fn regular_run(&mut self, parts: &[NodeId]) -> Result<usize> {
        for (index, &part) in parts.iter().enumerate() {
            self.graph.arena.spend(1)?;
            if self.graph.known_regex(part)?.is_none() {
                return Ok(index);
            }
        }
        Ok(parts.len())
    }
}
