//! Writes texts of one grammar that put each of its parts to the test, for another grammar to be tried on.
//!
//! A *probe* is a short text for one part, inside a short *context*: the text before and after it. A part gets
//! a context for each use of the nearest shared rule that it is in, since the other grammar may differ in just one
//! of those places. A regular part also gets the texts that set it apart from similar parts of the other grammar.
//! That is how `[a-z]{1,40}` deep in a recursion meets `[a-z]{1,39}`, which random samples would seldom do.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::{Graph, Node, NodeId};
use super::within_limits;
use crate::error::Result;
use crate::grammar::ir::regex::{Rx, Shortest};

/// In bytes.
const LONGEST_TEXT: usize = 4_096;

/// Each probe counts as so much work, beside its length, because both matchers will have to read it.
const WORK_PER_PROBE: usize = 500;
const WORK_PER_BYTE: usize = 8;

/// One question about regular parts may take this share of the work limit.
const REGEX_SHARE: u64 = 128;

/// One use of a node in another: that node, and the position among its parts.
type Edge = (NodeId, usize);

/// A node in a context. Shorter contexts come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    length: usize,
    node: NodeId,
    edge: Edge,
    /// The last use of a shared node on the way here.
    reference: Edge,
    before: String,
    after: String,
}

struct Prober<'g> {
    graph: &'g mut Graph,
    /// For each node, those that it is a part of.
    users: FxHashMap<NodeId, Vec<NodeId>>,
    /// A shortest text for each node that has a short one.
    shortest: FxHashMap<NodeId, Rc<str>>,
    /// The expressions of the other grammar's regular parts.
    others: IndexSet<Rx, FxBuildHasher>,
    /// The numbers of rounds to try for a repetition, beside its own bounds.
    counts: BTreeSet<u32>,
    /// The results of [`Prober::distinctive_texts`].
    distinctive: FxHashMap<Rx, Rc<[String]>>,
    /// By their length.
    probes: BTreeSet<(usize, String)>,
}

/// Texts of `own` that `other` may lack, the shortest first. It gives as many as the work limit allows.
pub(super) fn probes(graph: &mut Graph, own: NodeId, other: NodeId) -> Result<Vec<String>> {
    let (users, shortest, others, distinctive, probes) = Default::default();
    let counts = BTreeSet::from([1, 2, 3]);
    let mut prober = Prober { graph, users, shortest, others, counts, distinctive, probes };
    within_limits(prober.run(own, other))?;
    Ok(prober.probes.into_iter().map(|(_, text)| text).collect())
}

impl Prober<'_> {
    fn run(&mut self, own: NodeId, other: NodeId) -> Result<()> {
        self.survey(other)?;
        self.find_shortest(own)?;
        let (before, after, edge) = (String::new(), String::new(), (Graph::NOTHING, 0));
        let start = Visit { length: 0, node: own, edge, reference: edge, before, after };
        let (mut queue, mut seen) = (BinaryHeap::from([Reverse(start)]), FxHashSet::default());
        while let Some(Reverse(visit)) = queue.pop() {
            if seen.insert((visit.reference, visit.edge)) && self.probe(&visit)? {
                queue.extend(self.inner_visits(&visit)?.into_iter().map(Reverse));
            }
        }
        Ok(())
    }

    /// Notes the other grammar's regular parts, and the counts just past the bounds of its other repetitions.
    fn survey(&mut self, other: NodeId) -> Result<()> {
        for id in self.graph.reachable(other)? {
            match (self.graph.known_regex(id)?, self.graph.node(id)) {
                (Some(rx), _) => _ = self.others.insert(rx),
                (None, &Node::Repeat { max: Some(max), .. }) => {
                    self.counts.insert(max.saturating_add(1));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn find_shortest(&mut self, start: NodeId) -> Result<()> {
        let mut pending = self.graph.reachable(start)?;
        for &id in &pending {
            self.graph
                .parts(id)
                .iter()
                .for_each(|&part| self.users.entry(part).or_default().push(id));
        }
        while let Some(id) = pending.pop() {
            let Some(text) = self.text_from_parts(id)? else { continue };
            self.graph.arena.spend(text.len() / 8)?;
            if text.len() < self.shortest.get(&id).map_or(LONGEST_TEXT, |known| known.len()) {
                self.shortest.insert(id, text.into());
                pending.extend(self.users.get(&id).into_iter().flatten().copied());
            }
        }
        Ok(())
    }

    /// The shortest text that the known texts of a node's parts give.
    fn text_from_parts(&mut self, id: NodeId) -> Result<Option<String>> {
        let parts = self.graph.parts(id);
        self.graph.arena.spend(2 + parts.len())?;
        Ok(match *self.graph.node(id) {
            Node::Text(rx) => self.excess(rx, Rx::NOTHING)?,
            Node::Repeat { item, min, .. } => self.repeated(item, min),
            Node::Seq(_) => self.joined(&parts),
            _ => {
                let texts = parts.iter().filter_map(|part| self.shortest.get(part));
                texts.min_by_key(|text| text.len()).map(|text| text.to_string())
            }
        })
    }

    fn joined(&self, parts: &[NodeId]) -> Option<String> {
        parts.iter().try_fold(String::new(), |text, part| {
            Some(text + self.shortest.get(part)?).filter(|text| text.len() < LONGEST_TEXT)
        })
    }

    fn repeated(&self, item: NodeId, count: u32) -> Option<String> {
        let text = if count == 0 { "" } else { self.shortest.get(&item)? };
        let count = count as usize;
        (text.len().saturating_mul(count) < LONGEST_TEXT).then(|| text.repeat(count))
    }

    fn excess(&mut self, wide: Rx, narrow: Rx) -> Result<Option<String>> {
        Ok(match self.graph.excess(wide, narrow, REGEX_SHARE)? {
            Shortest::Found(text) if text.len() < LONGEST_TEXT => Some(text),
            _ => None,
        })
    }

    /// Adds the probes for a node in one context, and says whether its parts need theirs.
    fn probe(&mut self, visit: &Visit) -> Result<bool> {
        let Some(shortest) = self.shortest.get(&visit.node).cloned() else { return Ok(false) };
        let (mut texts, regex) = (vec![shortest.to_string()], self.graph.known_regex(visit.node)?);
        if let Some(rx) = regex {
            texts.extend_from_slice(&self.distinctive_texts(rx, &shortest)?);
        } else if let Node::Repeat { item, min, max } = *self.graph.node(visit.node) {
            let allowed = self.counts.range(min..=max.unwrap_or(u32::MAX)).copied();
            let counts = allowed.chain(max).chain(max.is_none().then_some(min.saturating_add(1)));
            texts.extend(counts.filter_map(|count| self.repeated(item, count)));
        }
        for text in texts {
            let text = [&*visit.before, &text, &visit.after].concat();
            let length = text.len();
            let is_new = self.probes.insert((length, text));
            let work =
                if is_new { WORK_PER_PROBE + WORK_PER_BYTE * length } else { 4 + length / 8 };
            self.graph.arena.spend(work)?;
        }
        Ok(regex.is_none_or(|rx| !self.others.contains(&rx)))
    }

    /// For each regular part of the other grammar that matches `shortest` too, a text that only `rx` matches.
    fn distinctive_texts(&mut self, rx: Rx, shortest: &str) -> Result<Rc<[String]>> {
        if let Some(known) = self.distinctive.get(&rx) {
            return Ok(Rc::clone(known));
        }
        let (mut texts, first) = (BTreeSet::new(), shortest.chars().next().map(u32::from));
        self.graph.arena.spend(self.others.len() / 8)?;
        for index in 0..self.others.len() {
            let (other, facts) =
                (self.others[index], self.graph.arena.regexes.facts(self.others[index]));
            if first.is_none_or(|first| facts.can_start_with(first))
                && self.graph.arena.matches(other, shortest)?
            {
                texts.extend(self.excess(rx, other)?);
            }
        }
        Ok(Rc::clone(self.distinctive.entry(rx).or_insert(texts.into_iter().collect())))
    }

    /// Each of a node's parts, with the others written out around it.
    fn inner_visits(&mut self, outer: &Visit) -> Result<Vec<Visit>> {
        let (parts, mut visits) = (self.graph.parts(outer.node), Vec::new());
        for (position, &node) in parts.iter().enumerate() {
            let around = match *self.graph.node(outer.node) {
                Node::Seq(_) => {
                    self.joined(&parts[..position]).zip(self.joined(&parts[position + 1..]))
                }
                Node::Repeat { min, .. } => {
                    Some(String::new()).zip(self.repeated(node, min.saturating_sub(1)))
                }
                _ => Some(Default::default()),
            };
            let Some((before, after)) = around else { continue };
            let (before, after) = (outer.before.clone() + &before, after + &outer.after);
            let (length, edge) = (before.len() + after.len(), (outer.node, position));
            self.graph.arena.spend(32 + length / 2 + parts.len() / 8)?;
            let is_shared = self.users.get(&node).is_some_and(|users| users.len() > 1);
            let reference = if is_shared { edge } else { outer.reference };
            if length < LONGEST_TEXT {
                visits.push(Visit { length, node, edge, reference, before, after });
            }
        }
        Ok(visits)
    }
}
