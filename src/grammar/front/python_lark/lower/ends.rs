//! The gaps that each part of a grammar can end in, given the gap that it starts at.

use std::rc::Rc;

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::Result;
use crate::grammar::front::pattern::first_match::{EdgesId, FirstMatch, Gap};
use crate::grammar::front::pattern::nfa::{Nfa, NodeId};
use crate::grammar::front::python_lark::outline::{
    FirstId, Outline, Part, PartId, Starts, TerminalId,
};
use crate::grammar::ir::regex::CharSet;
use crate::limits::{Fuel, deeper};

/// A sorted set.
pub(super) type Gaps = Rc<[Gap]>;

/// The gaps known so far for one part and class of gaps.
#[derive(Default)]
struct Entry {
    ends: Gaps,
    /// The entries that were worked out from this one, and must be again if it grows.
    users: IndexSet<usize, FxBuildHasher>,
}

pub(super) struct Ends<'a> {
    outline: &'a Outline,
    pub(super) starts: Starts,
    pub(super) matches: FirstMatch,
    patterns: IndexVec<TerminalId, NodeId>,
    of_attempt: FxHashMap<EdgesId, Gaps>,
    /// A class is named by the first of its gaps that was met.
    class_of: FxHashMap<(FirstId, Gap), Gap>,
    classes: FxHashMap<(FirstId, Vec<EdgesId>), Gap>,
    entries: IndexMap<(PartId, Gap), Entry, FxBuildHasher>,
    outdated: IndexSet<usize, FxBuildHasher>,
}

impl<'a> Ends<'a> {
    pub(super) fn new(outline: &'a Outline, start: PartId, fuel: &mut Fuel) -> Result<Self> {
        let mut nfa = Nfa::new(CharSet::default());
        let patterns = outline.terminals.iter().map(|terminal| {
            nfa.add(&terminal.term, fuel).map_err(|error| error.at(terminal.place.clone()))
        });
        Ok(Self {
            outline,
            patterns: patterns.collect::<Result<_>>()?,
            starts: Starts::of(outline, start, fuel)?,
            matches: FirstMatch::new(nfa, fuel)?,
            of_attempt: FxHashMap::default(),
            class_of: FxHashMap::default(),
            classes: FxHashMap::default(),
            entries: IndexMap::default(),
            outdated: IndexSet::default(),
        })
    }

    pub(super) fn attempt(
        &mut self,
        terminal: TerminalId,
        gap: Gap,
        fuel: &mut Fuel,
    ) -> Result<EdgesId> {
        self.matches.attempt(self.patterns[terminal], gap, fuel)
    }

    /// The gap that stands for all gaps from which `part` matches the same as from `gap`.
    pub(super) fn class(&mut self, part: PartId, gap: Gap, fuel: &mut Fuel) -> Result<Gap> {
        let first = self.starts.first(part);
        if let Some(&known) = self.class_of.get(&(first, gap)) {
            return Ok(known);
        }
        let terminals = self.starts.terminals(first);
        let attempts = terminals.iter().map(|&terminal| self.attempt(terminal, gap, fuel));
        let attempts = attempts.collect::<Result<_>>()?;
        let class = *self.classes.entry((first, attempts)).or_insert(gap);
        self.class_of.insert((first, gap), class);
        Ok(class)
    }

    pub(super) fn of_terminal(
        &mut self,
        terminal: TerminalId,
        gap: Gap,
        fuel: &mut Fuel,
    ) -> Result<Gaps> {
        let attempt = self.attempt(terminal, gap, fuel)?;
        if let Some(known) = self.of_attempt.get(&attempt) {
            return Ok(Rc::clone(known));
        }
        let place = &self.outline.terminals[terminal].place;
        let ends = self.matches.ends(attempt, fuel).map_err(|error| error.at(place.clone()))?;
        Ok(Rc::clone(self.of_attempt.entry(attempt).or_insert(ends.into())))
    }

    /// The gaps that the texts of `part`, other than the empty one, can end in. A repetition's
    /// count is not looked at, so there may be some too many.
    pub(super) fn of(&mut self, part: PartId, from: Gap, fuel: &mut Fuel) -> Result<Gaps> {
        let index = self.entry(part, from, fuel)?;
        while !self.outdated.is_empty() {
            // An entry is made before those of its parts, so this order updates the parts first.
            self.outdated.sort_unstable();
            for outdated in std::mem::take(&mut self.outdated).into_iter().rev() {
                self.update(outdated, fuel)?;
            }
        }
        Ok(Rc::clone(&self.entries[index].ends))
    }

    fn entry(&mut self, part: PartId, from: Gap, fuel: &mut Fuel) -> Result<usize> {
        let key = (part, self.class(part, from, fuel)?);
        if let Some(index) = self.entries.get_index_of(&key) {
            return Ok(index);
        }
        fuel.spend(16)?;
        let (index, _) = self.entries.insert_full(key, Entry::default());
        deeper(|| self.update(index, fuel))?;
        Ok(index)
    }

    /// What is known so far of `part` from any of `gaps`, for the entry `user`.
    fn known(
        &mut self,
        user: usize,
        part: PartId,
        gaps: &[Gap],
        fuel: &mut Fuel,
    ) -> Result<Vec<Gap>> {
        fuel.spend(1 + gaps.len() / 2)?;
        let mut classes = IndexSet::<_, FxBuildHasher>::default();
        for &gap in gaps {
            classes.insert(self.class(part, gap, fuel)?);
        }
        let mut ends = Vec::new();
        for class in classes {
            let index = self.entry(part, class, fuel)?;
            self.entries[index].users.insert(user);
            ends.extend_from_slice(&self.entries[index].ends);
            fuel.spend(2 + self.entries[index].ends.len() / 8)?;
        }
        Ok(ends)
    }

    fn update(&mut self, index: usize, fuel: &mut Fuel) -> Result<()> {
        let Some((&(part, from), _)) = self.entries.get_index(index) else { return Ok(()) };
        let mut ends = Vec::new();
        match *self.outline.part(part) {
            Part::Empty => {}
            Part::Terminal(id) => ends.extend_from_slice(&self.of_terminal(id, from, fuel)?),
            Part::Rule(rule) => {
                ends = self.known(index, self.outline.rules[rule].body, &[from], fuel)?
            }
            Part::Marked { part, .. } => ends = self.known(index, part, &[from], fuel)?,
            Part::Alt(ref choices) => {
                for &choice in choices {
                    ends.extend(self.known(index, choice, &[from], fuel)?);
                }
            }
            Part::Pair(first, second) => {
                let mut between = self.known(index, first, &[from], fuel)?;
                if self.starts.is_nullable(second) {
                    ends.clone_from(&between);
                }
                between.extend(self.starts.is_nullable(first).then_some(from));
                ends.extend(self.known(index, second, &between, fuel)?);
            }
            Part::Repeat { item, .. } => {
                ends = self.known(index, item, &[from], fuel)?;
                ends.extend(self.known(index, part, &ends, fuel)?);
            }
            Part::Ignored => {
                for &id in &self.outline.ignored {
                    ends.extend_from_slice(&self.of_terminal(id, from, fuel)?);
                }
                ends.extend(self.known(index, part, &ends, fuel)?);
            }
        }
        ends.sort();
        ends.dedup();
        let entry = &mut self.entries[index];
        if ends.len() > entry.ends.len() {
            entry.ends = ends.into();
            self.outdated.extend(&entry.users);
        }
        Ok(())
    }
}
