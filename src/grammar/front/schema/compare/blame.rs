//! Finds the keyword by which a schema refuses an example.
//!
//! Under `anyOf` a value fails every branch, but usually only one branch has changed. So parts that the other
//! schema doesn't have are preferred, and then those that get furthest into the value.

use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Truth;
use super::merge::Merged;
use super::solve::Solver;
use super::terms::{Entries, Literal, Name, Term, Terms};
use super::values::{Value, ValueId};
use crate::error::{Place, Warning};
use crate::grammar::front::schema::algebra::Step;
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::{Json, pointer_to};
use crate::limits::{Limit, deeper};

#[derive(Clone, Default)]
struct Fault {
    /// The innermost keyword, with the index of its subschema's pointer.
    keyword: Option<(usize, Keyword)>,
    /// The way to the part of the value that it refuses, from the inside out.
    path: Vec<Name>,
    missing_key: Option<Name>,
}

pub(super) struct Blame<'s, 'a> {
    solver: &'s mut Solver<'a>,
    written: &'s Terms,
    merged: &'s Merged,
    /// The merged terms of the other schema.
    shared: FxHashSet<usize>,
    faults: FxHashMap<(Literal, ValueId), Fault>,
    depth: usize,
}

impl<'s, 'a> Blame<'s, 'a> {
    pub(super) fn new(
        solver: &'s mut Solver<'a>,
        written: &'s Terms,
        merged: &'s Merged,
        other: Literal,
    ) -> Self {
        let (mut shared, mut pending) = (FxHashSet::default(), vec![merged.of(other)]);
        while let Some(literal) = pending.pop() {
            if shared.insert(literal.index()) {
                pending.extend(solver.terms.get(literal).inner());
                pending.extend(solver.terms.parts(literal).unwrap_or_default().iter());
            }
        }
        Self { solver, written, merged, shared, faults: FxHashMap::default(), depth: 0 }
    }

    pub(super) fn explain(mut self, root: Literal, value: ValueId) -> Step<Warning> {
        let Fault { keyword, path, missing_key } = self.fault(root, value)?;
        let Some((subschema, keyword)) = keyword else {
            return Ok(Warning::new("the schema allows no value", None));
        };
        let pointer = path.iter().rev().fold(String::new(), |all, step| pointer_to(&all, step));
        let (name, pointer) = (keyword.name(), pointer.escape_debug());
        let message = match missing_key.map(|key| Json::from(&*key)) {
            Some(key) if path.is_empty() => format!("`{name}` needs the key {key}"),
            Some(key) => format!("`{name}` needs the key {key} in {pointer}"),
            None if path.is_empty() => format!("`{name}` refuses the value"),
            None => format!("`{name}` refuses the value at {pointer}"),
        };
        let place = Place::in_json(pointer_to(&self.written.pointers[subschema], name));
        Ok(Warning::new(message, Some(place)))
    }

    /// Why a written literal doesn't hold.
    fn fault(&mut self, literal: Literal, value: ValueId) -> Step<Fault> {
        if !self.faults.contains_key(&(literal, value)) {
            self.solver.algebra.check(Limit::Nesting, self.depth / 8)?;
            self.depth += 1;
            let fault = deeper(|| self.find_fault(literal, value))?;
            self.depth -= 1;
            self.faults.insert((literal, value), fault);
        }
        let fault = &self.faults[&(literal, value)];
        self.solver.algebra.spend(4 + fault.path.len() / 4)?;
        Ok(fault.clone())
    }

    fn find_fault(&mut self, literal: Literal, value: ValueId) -> Step<Fault> {
        let is_negated = literal.is_negated();
        match self.written.get(literal) {
            // The value satisfies a keyword that it should fail. The `not` or `oneOf` around that is to blame.
            Term::Keyword(..) if is_negated => Ok(Fault::default()),
            &Term::Keyword(subschema, keyword, inner) => {
                let fault = self.fault(inner, value)?;
                let is_listing = matches!(keyword, Keyword::Enum | Keyword::Const);
                let fault = if is_listing { Fault::default() } else { fault };
                Ok(Fault { keyword: fault.keyword.or(Some((subschema, keyword))), ..fault })
            }
            Term::Key(name, _) if !is_negated => {
                Ok(Fault { missing_key: Some(name.clone()), ..Fault::default() })
            }
            term => match self.written.parts(literal) {
                Some(parts) => self.worst_fault(&parts, is_negated, value),
                None if is_negated => self.inner_fault(literal, term, value),
                None => Ok(Fault::default()),
            },
        }
    }

    fn worst_fault(&mut self, parts: &[Literal], is_negated: bool, value: ValueId) -> Step<Fault> {
        let mut faults = Vec::new();
        for part in parts.iter().rev().map(|part| part.negated_if(is_negated)) {
            let merged = self.merged.of(part);
            if self.solver.holds(merged, value)? == Truth::No {
                faults.push((!self.shared.contains(&merged.index()), self.fault(part, value)?));
            }
        }
        let rank = |(is_own, it): &(bool, Fault)| {
            (it.keyword.is_some(), *is_own, it.path.len(), it.missing_key.is_some())
        };
        Ok(faults.into_iter().max_by_key(rank).map(|(_, fault)| fault).unwrap_or_default())
    }

    /// Goes into the item or key whose existence an atom denies.
    fn inner_fault(&mut self, literal: Literal, atom: &Term, value: ValueId) -> Step<Fault> {
        let Some(inner) = atom.inner() else { return Ok(Fault::default()) };
        let (merged, mut steps) = (self.merged.of(inner), Vec::new());
        let item = |(at, &item): (usize, &ValueId)| (Name::from(at.to_string()), item);
        match (atom, self.solver.values.get(value).clone()) {
            (Term::Key(name, _), object) => {
                steps.extend(object.get(name).map(|it| (name.clone(), it)))
            }
            (&Term::Item(at, _), Value::Array(items)) => {
                steps.extend(items.iter().enumerate().nth(at).map(item))
            }
            (&Term::Items { from, min: 1, .. }, Value::Array(items)) => {
                steps.extend(items.iter().enumerate().skip(from).map(item));
            }
            (Term::SomeKey(wanted), Value::Object(entries)) => {
                let keys = Entries { value: Literal::TRUE, ..wanted.clone() };
                for (key, part) in entries.iter() {
                    if self.solver.is_entry(&keys, key, *part, literal)? == Truth::Yes {
                        steps.push((key.clone(), *part));
                    }
                }
            }
            _ => {}
        }
        for (step, part) in steps {
            if self.solver.holds(merged, part)? == Truth::Yes {
                let mut fault = self.fault(!inner, part)?;
                fault.path.push(step);
                return Ok(fault);
            }
        }
        Ok(Fault::default())
    }
}
