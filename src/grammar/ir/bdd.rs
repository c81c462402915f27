//! Binary decision diagrams: Boolean formulas in a form where equal functions have equal ids.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::Result;
use crate::limits::{Fuel, deeper};

/// A formula in some [`Bdd`]: a node's index times two, plus one if it is negated. Node 0 is the
/// constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Diagram(u32);

impl Diagram {
    pub(crate) const TRUE: Self = Self(0);
    pub(crate) const FALSE: Self = Self(1);

    pub(crate) fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }
}

impl std::ops::Not for Diagram {
    type Output = Self;

    fn not(self) -> Self {
        self.negated_if(true)
    }
}

/// An arena of diagrams over numbered variables. The highest variable is tested first.
#[derive(Default)]
pub(crate) struct Bdd {
    /// A variable, with what holds if it is true and if it is false. The former is never negated.
    nodes: IndexSet<(u32, Diagram, Diagram), FxBuildHasher>,
    conjunctions: FxHashMap<(Diagram, Diagram), Diagram>,
}

impl Bdd {
    pub(crate) fn variable(&mut self, variable: u32) -> Diagram {
        self.node(variable, Diagram::TRUE, Diagram::FALSE)
    }

    /// The first variable tested, with what is left if it is true and if it is false. `None` for a
    /// constant.
    pub(crate) fn branches(&self, diagram: Diagram) -> Option<(u32, Diagram, Diagram)> {
        let (variable, yes, no) = self.nodes[(diagram.0 as usize / 2).checked_sub(1)?];
        Some((variable, yes.negated_if(diagram.is_negated()), no.negated_if(diagram.is_negated())))
    }

    /// Diagrams can grow exponentially, so each new step takes fuel.
    pub(crate) fn and(&mut self, a: Diagram, b: Diagram, fuel: &mut Fuel) -> Result<Diagram> {
        let (Some(a_node), Some(b_node)) = (self.branches(a), self.branches(b)) else {
            return Ok(if a == Diagram::TRUE || b == Diagram::FALSE { b } else { a });
        };
        if let Some(&known) = self.conjunctions.get(&(a, b)) {
            return Ok(known);
        }
        fuel.spend(Self::WORK_PER_STEP)?;
        let variable = a_node.0.max(b_node.0);
        let [(a_yes, a_no), (b_yes, b_no)] =
            [(a, a_node), (b, b_node)].map(|(whole, (own, yes, no))| {
                if own == variable { (yes, no) } else { (whole, whole) }
            });
        let yes = deeper(|| self.and(a_yes, b_yes, fuel))?;
        let no = deeper(|| self.and(a_no, b_no, fuel))?;
        let both = self.node(variable, yes, no);
        self.conjunctions.insert((a, b), both);
        Ok(both)
    }

    pub(crate) const WORK_PER_STEP: usize = 6;

    pub(crate) fn or(&mut self, a: Diagram, b: Diagram, fuel: &mut Fuel) -> Result<Diagram> {
        Ok(!self.and(!a, !b, fuel)?)
    }

    /// Holds if any of `parts` does. Joining them by halves keeps a long list from taking
    /// quadratic time.
    pub(crate) fn any(&mut self, parts: &[Diagram], fuel: &mut Fuel) -> Result<Diagram> {
        match parts {
            [] => Ok(Diagram::FALSE),
            [only] => Ok(*only),
            _ => {
                let (first, second) = parts.split_at(parts.len() / 2);
                let (first, second) = (self.any(first, fuel)?, self.any(second, fuel)?);
                self.or(first, second, fuel)
            }
        }
    }

    fn node(&mut self, variable: u32, yes: Diagram, no: Diagram) -> Diagram {
        if yes == no {
            return yes;
        }
        let negate = yes.is_negated();
        let (index, _) =
            self.nodes.insert_full((variable, yes.negated_if(negate), no.negated_if(negate)));
        Diagram(2 * (index as u32 + 1)).negated_if(negate)
    }
}
