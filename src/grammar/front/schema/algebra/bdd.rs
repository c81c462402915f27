//! What a formula means, as a binary decision diagram over the subschemas in it.
//!
//! Negating a recursive schema nests formulas ever deeper, though a schema has only so many parts
//! and they have only so many Boolean combinations. Equal diagrams show when a new formula is an
//! old one, which ends the recursion.

use rustc_hash::FxHashMap;

use super::{Algebra, Formula, Id};
use crate::grammar::ir::bdd::{Bdd, Diagram};
use crate::limits::{Fuel, Limit, deeper};

/// Diagrams can grow exponentially. Past this many steps, formulas are left as they are.
const MAX_STEPS: usize = 200_000;

pub(super) struct Meanings {
    diagrams: Bdd,
    fuel: Fuel,
    of_formula: FxHashMap<Id, Diagram>,
    first_formula: FxHashMap<Diagram, Id>,
}

impl Default for Meanings {
    fn default() -> Self {
        let work = (MAX_STEPS * Bdd::WORK_PER_STEP) as u64;
        Self {
            diagrams: Bdd::default(),
            fuel: Fuel::new(Limit::CompileWork, work),
            of_formula: FxHashMap::default(),
            first_formula: FxHashMap::default(),
        }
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
            Formula::Not(inner) => Some(!self.meaning(inner)?),
            Formula::All(parts) => parts.iter().try_fold(Diagram::TRUE, |all, &part| {
                let part = self.meaning(part)?;
                self.bdd.diagrams.and(all, part, &mut self.bdd.fuel).ok()
            }),
            _ => Some(self.bdd.diagrams.variable(id.0)),
        })?;
        self.bdd.of_formula.insert(id, meaning);
        self.bdd.first_formula.entry(meaning).or_insert(id);
        Some(meaning)
    }
}
