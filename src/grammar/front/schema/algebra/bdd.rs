//! What a formula means, as a binary decision diagram over the subschemas in it.
//!
//! Negating a recursive schema nests formulas ever deeper, though a schema has only so many parts
//! and they have only so many Boolean combinations. Equal diagrams show when a new formula is an
//! old one, which ends the recursion.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Algebra, Formula, Id};
use crate::limits::deeper;

/// Diagrams can grow exponentially. Past this many steps, formulas are left as they are.
const MAX_STEPS: usize = 200_000;

/// A node's index times two, plus one if it is negated. Node 0 is the constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Diagram(u32);

impl Diagram {
    const TRUE: Self = Self(0);
    const FALSE: Self = Self(1);

    fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Default)]
pub(super) struct Bdd {
    /// A subschema, with what holds if it does and if it doesn't. The former is never negated.
    nodes: IndexSet<(Id, Diagram, Diagram), FxBuildHasher>,
    conjunctions: FxHashMap<(Diagram, Diagram), Diagram>,
    of_formula: FxHashMap<Id, Diagram>,
    first_formula: FxHashMap<Diagram, Id>,
}

impl Bdd {
    fn node(&mut self, atom: Id, yes: Diagram, no: Diagram) -> Diagram {
        if yes == no {
            return yes;
        }
        let negate = yes.is_negated();
        let (index, _) =
            self.nodes.insert_full((atom, yes.negated_if(negate), no.negated_if(negate)));
        Diagram(2 * (index as u32 + 1)).negated_if(negate)
    }

    fn and(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        match (a, b) {
            (Diagram::FALSE, _) | (_, Diagram::FALSE) => return Some(Diagram::FALSE),
            (Diagram::TRUE, only) | (only, Diagram::TRUE) => return Some(only),
            _ if self.conjunctions.len() > MAX_STEPS => return None,
            _ => {}
        }
        if let Some(&known) = self.conjunctions.get(&(a, b)) {
            return Some(known);
        }
        let node = |diagram: Diagram| self.nodes[diagram.0 as usize / 2 - 1];
        let atom = node(a).0.max(node(b).0);
        let [(a_yes, a_no), (b_yes, b_no)] = [a, b].map(|diagram| match node(diagram) {
            (own, ..) if own != atom => (diagram, diagram),
            (_, yes, no) => {
                (yes.negated_if(diagram.is_negated()), no.negated_if(diagram.is_negated()))
            }
        });
        let (yes, no) = deeper(|| self.and(a_yes, b_yes).zip(self.and(a_no, b_no)))?;
        let both = self.node(atom, yes, no);
        self.conjunctions.insert((a, b), both);
        Some(both)
    }
}

impl Algebra<'_> {
    /// The first formula met that means the same as `id`.
    pub(super) fn first_alike(&mut self, id: Id) -> Id {
        match self.meaning(id) {
            None => id,
            Some(Diagram::FALSE) => Id::NONE,
            Some(meaning) => self.bdd.first_formula[&meaning],
        }
    }

    fn meaning(&mut self, id: Id) -> Option<Diagram> {
        if let Some(&known) = self.bdd.of_formula.get(&id) {
            return Some(known);
        }
        let meaning = deeper(|| match self.formula(id).clone() {
            Formula::Not(inner) => Some(self.meaning(inner)?.negated_if(true)),
            Formula::All(parts) => parts.iter().try_fold(Diagram::TRUE, |all, &part| {
                let part = self.meaning(part)?;
                self.bdd.and(all, part)
            }),
            _ => Some(self.bdd.node(id, Diagram::TRUE, Diagram::FALSE)),
        })?;
        self.bdd.of_formula.insert(id, meaning);
        self.bdd.first_formula.entry(meaning).or_insert(id);
        Some(meaning)
    }
}
