//! Gives one id to the terms that are built alike, wherever they were written.
//!
//! Without recursion, that takes one pass which leaves the places out. Links are handled by partition refinement:
//! at first all are taken to be the same, and each further pass tells apart those whose targets came out different.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::terms::{Entries, Literal, Term, Terms};
use crate::error::Result;
use crate::limits::Fuel;

/// For each term as it was written, the merged one.
pub(super) struct Merged(Vec<Literal>);

impl Merged {
    pub(super) fn of(&self, written: Literal) -> Literal {
        self.0[written.index()].negated_if(written.is_negated())
    }
}

pub(super) fn merge(written: &Terms, fuel: &mut Fuel) -> Result<(Terms, Merged)> {
    let mut classes = vec![0; written.links.len()];
    let mut count = classes.len().min(1);
    loop {
        let (mut terms, merged) = copy(written, &classes, fuel)?;
        let mut finer = IndexSet::<_, FxBuildHasher>::default();
        for (class, &target) in classes.iter_mut().zip(&written.links) {
            *class = finer.insert_full((*class, merged.of(target))).0;
        }
        // Classes are numbered by their first link, so if none was split, each has kept its number.
        if finer.len() == count {
            terms.links = finer.into_iter().map(|(_, target)| target).collect();
            return Ok((terms, merged));
        }
        count = finer.len();
    }
}

/// The terms with no places, and with one link for each class of links.
fn copy(written: &Terms, classes: &[usize], fuel: &mut Fuel) -> Result<(Terms, Merged)> {
    let (mut terms, mut merged) = (Terms::default(), Merged(Vec::new()));
    for term in written.iter() {
        fuel.spend(4)?;
        let mut term = term.clone();
        if let Term::Item(_, inner)
        | Term::Items { item: inner, .. }
        | Term::Key(_, inner)
        | Term::SomeKey(Entries { value: inner, .. }) = &mut term
        {
            *inner = merged.of(*inner);
        }
        let copy = match term {
            Term::All(parts) => {
                fuel.spend(parts.len())?;
                terms.all(parts.iter().map(|&part| merged.of(part)))
            }
            Term::Link(link) => terms.add(Term::Link(classes[link])),
            Term::Keyword(.., inner) => merged.of(inner),
            atom => terms.add(atom),
        };
        merged.0.push(copy);
    }
    Ok((terms, merged))
}
