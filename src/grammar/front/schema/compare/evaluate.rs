//! Whether a value satisfies a term.

use rustc_hash::FxHashSet;

use super::solve::Solver;
use super::terms::{Entries, Literal, Term, Texts};
use super::values::{Value, ValueId};
use crate::grammar::front::schema::algebra::Step;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Truth {
    Yes,
    No,
    /// It depends on this atom, which is not known exactly.
    Maybe(Literal),
}

impl Truth {
    fn and(self, other: Self) -> Self {
        if self == Self::Yes || other == Self::No { other } else { self }
    }

    fn negated_if(self, is_negated: bool) -> Self {
        match self {
            Self::Yes if is_negated => Self::No,
            Self::No if is_negated => Self::Yes,
            other => other,
        }
    }

    /// Whether at least `min` of some statements hold.
    fn at_least(min: usize, each: &[Self]) -> Self {
        let count = |truth| each.iter().filter(|&&one| one == truth).count();
        match each.iter().find(|one| matches!(one, Self::Maybe(_))) {
            Some(&doubt) if count(Self::Yes) < min && each.len() - count(Self::No) >= min => doubt,
            _ => (count(Self::Yes) >= min).into(),
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl Solver<'_> {
    pub(super) fn holds(&mut self, literal: Literal, value: ValueId) -> Step<Truth> {
        let term = literal.negated_if(literal.is_negated());
        let truth = match self.truths.get(&(term, value)) {
            Some(&known) => known,
            None => {
                let truth = self.nested(|this| this.evaluate(term, value))?;
                self.truths.insert((term, value), truth);
                truth
            }
        };
        Ok(truth.negated_if(literal.is_negated()))
    }

    pub(super) fn all_hold(&mut self, parts: &[Literal], value: ValueId) -> Step<Truth> {
        let mut truth = Truth::Yes;
        for &part in parts {
            self.algebra.spend(1)?;
            truth = truth.and(self.holds(part, value)?);
            if truth == Truth::No {
                break;
            }
        }
        Ok(truth)
    }

    fn evaluate(&mut self, term: Literal, id: ValueId) -> Step<Truth> {
        if let Some(parts) = self.terms.parts(term) {
            return self.all_hold(&parts, id);
        }
        Ok(match (self.terms.get(term).clone(), self.values.get(id).clone()) {
            (Term::Opaque(_), _) => Truth::Maybe(term),
            (Term::Is(kind), value) => (value.kind() == kind).into(),
            (Term::InRange(range), Value::Number(number)) => range.contains(*number).into(),
            (Term::Numbers(all), Value::Number(number)) => {
                all.binary_search(&number).is_ok().into()
            }
            (Term::Matches(texts), Value::String(text)) => self.is_among(&texts, &text, term)?,
            (Term::MinLength(min), Value::String(text)) => {
                (text.chars().count() >= min as usize).into()
            }
            (Term::Item(at, item), Value::Array(items)) if at < items.len() => {
                self.holds(item, items[at])?
            }
            (Term::Items { from, item, min }, Value::Array(items)) => {
                self.algebra.spend(items.len())?;
                let each = items.iter().skip(from).map(|&one| self.holds(item, one));
                Truth::at_least(min as usize, &each.collect::<Step<Vec<_>>>()?)
            }
            (Term::HasRepeat, Value::Array(items)) => {
                self.algebra.spend(items.len())?;
                (FxHashSet::from_iter(items.iter()).len() < items.len()).into()
            }
            (Term::Key(name, inner), object) => match object.get(&name) {
                Some(value) => self.holds(inner, value)?,
                None => Truth::No,
            },
            (Term::SomeKey(wanted), Value::Object(entries)) => {
                let each = entries.iter().map(|(key, it)| self.is_entry(&wanted, key, *it, term));
                Truth::at_least(1, &each.collect::<Step<Vec<_>>>()?)
            }
            (Term::MinKeys(min), Value::Object(entries)) => (entries.len() >= min as usize).into(),
            _ => Truth::No,
        })
    }

    /// Whether a key and its value are among the entries that `atom` wants.
    pub(super) fn is_entry(
        &mut self,
        wanted: &Entries,
        key: &str,
        value: ValueId,
        atom: Literal,
    ) -> Step<Truth> {
        if wanted.except.binary_search_by(|name| (**name).cmp(key)).is_ok() {
            return Ok(Truth::No);
        }
        Ok(match self.is_among(&wanted.keys, key, atom)? {
            Truth::No => Truth::No,
            truth => truth.and(self.holds(wanted.value, value)?),
        })
    }

    fn is_among(&mut self, texts: &Texts, text: &str, atom: Literal) -> Step<Truth> {
        self.algebra.spend(1 + text.len())?;
        Ok(if self.algebra.matches(texts.language.sure, text)? {
            Truth::Yes
        } else if texts.inexact.is_some() && self.algebra.matches(texts.language.maybe, text)? {
            Truth::Maybe(atom)
        } else {
            Truth::No
        })
    }
}
