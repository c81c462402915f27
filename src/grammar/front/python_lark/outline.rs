//! A context-free grammar over Lark's terminals, and what each of its parts can start with.

use std::rc::Rc;

use index_vec::{IndexVec, define_index_type, index_vec};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::syntax::{ItemId, Name};
use crate::error::{Place, Result};
use crate::grammar::front::pattern::Term;
use crate::grammar::ir::marks::MarkKind;
use crate::limits::{Fuel, deeper};

define_index_type! {
    pub(super) struct PartId = u32;
}

define_index_type! {
    pub(super) struct TerminalId = u32;
}

define_index_type! {
    /// A set of terminals in [`Starts`].
    pub(super) struct FirstId = u32;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Empty,
    Terminal(TerminalId),
    /// Any number of ignored terminals.
    Ignored,
    /// An index into [`Outline::rules`].
    Rule(usize),
    Pair(PartId, PartId),
    /// With no choices, it matches nothing.
    Alt(Vec<PartId>),
    /// `max` is at least 2.
    Repeat {
        item: PartId,
        min: u32,
        max: Option<u32>,
    },
    /// The same as `part`, which was written as `item`. Only rules that keep marks have these.
    Marked {
        part: PartId,
        kind: MarkKind,
        item: ItemId,
    },
}

pub(super) struct Terminal {
    /// `None` for a string or pattern that is written in a rule.
    pub(super) name: Option<String>,
    pub(super) place: Place,
    pub(super) term: Term,
}

pub(super) struct Rule {
    pub(super) name: Name,
    pub(super) body: PartId,
    /// It is written in the main grammar, and is no instance of a template.
    pub(super) is_own: bool,
}

#[derive(Default)]
pub(super) struct Outline {
    pub(super) parts: IndexSet<Part, FxBuildHasher>,
    /// The start rule comes first.
    pub(super) rules: Vec<Rule>,
    pub(super) terminals: IndexVec<TerminalId, Terminal>,
    pub(super) ignored: Vec<TerminalId>,
    /// What a whole text matches.
    pub(super) start: Option<PartId>,
}

impl Outline {
    pub(super) fn add(&mut self, part: Part) -> PartId {
        PartId::new(self.parts.insert_full(part).0)
    }

    pub(super) fn part(&self, id: PartId) -> &Part {
        &self.parts[id.index()]
    }
}

/// For each part, whether it matches the empty text, and the terminals that can come first in it.
pub(super) struct Starts {
    of_part: IndexVec<PartId, (bool, FirstId)>,
    sets: IndexSet<Rc<[TerminalId]>, FxBuildHasher>,
}

impl Starts {
    pub(super) fn of(outline: &Outline, start: PartId, fuel: &mut Fuel) -> Result<Self> {
        let mut starts = Self {
            of_part: index_vec![(false, FirstId::new(0)); outline.parts.len()],
            sets: IndexSet::from_iter([Rc::from([])]),
        };
        // Each pass works from the leaves up, so only recursion makes another pass necessary.
        loop {
            let before = starts.of_part.clone();
            starts.update(outline, start, &mut index_vec![false; before.len()], fuel)?;
            if starts.of_part == before {
                return Ok(starts);
            }
        }
    }

    pub(super) fn is_nullable(&self, part: PartId) -> bool {
        self.of_part[part].0
    }

    pub(super) fn first(&self, part: PartId) -> FirstId {
        self.of_part[part].1
    }

    pub(super) fn terminals(&self, set: FirstId) -> Rc<[TerminalId]> {
        Rc::clone(&self.sets[set.index()])
    }

    fn update(
        &mut self,
        outline: &Outline,
        id: PartId,
        visited: &mut IndexVec<PartId, bool>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        if std::mem::replace(&mut visited[id], true) {
            return Ok(());
        }
        let mut inner = match *outline.part(id) {
            Part::Rule(rule) => vec![outline.rules[rule].body],
            Part::Pair(first, second) => vec![first, second],
            Part::Alt(ref choices) => choices.clone(),
            Part::Repeat { item: part, .. } | Part::Marked { part, .. } => vec![part],
            Part::Empty | Part::Terminal(_) | Part::Ignored => Vec::new(),
        };
        inner.iter().try_for_each(|&part| deeper(|| self.update(outline, part, visited, fuel)))?;
        let mut terminals = Vec::new();
        let is_nullable = match *outline.part(id) {
            Part::Terminal(terminal) => {
                terminals.push(terminal);
                false
            }
            Part::Ignored => {
                terminals.extend(&outline.ignored);
                true
            }
            Part::Pair(first, _) if !self.is_nullable(first) => {
                inner.truncate(1);
                false
            }
            Part::Pair(_, second) => self.is_nullable(second),
            Part::Empty | Part::Repeat { min: 0, .. } => true,
            _ => inner.iter().any(|&part| self.is_nullable(part)),
        };
        fuel.spend(2 + inner.len())?;
        let first = if let [only] = inner[..] {
            self.first(only)
        } else {
            for part in inner {
                let more = &self.sets[self.first(part).index()];
                fuel.spend(more.len() / 2)?;
                terminals.extend_from_slice(more);
            }
            terminals.sort();
            terminals.dedup();
            FirstId::new(self.sets.insert_full(terminals.into()).0)
        };
        self.of_part[id] = (is_nullable, first);
        Ok(())
    }
}
