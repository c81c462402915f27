//! Terms for `unevaluatedProperties` and `unevaluatedItems`.
//!
//! A *case* is a condition, such as that a branch of `anyOf` holds, with what is then evaluated. Each named key
//! must suit the keyword unless one of the cases that evaluate it holds. Patterns and `contains` add up over the
//! cases that hold together, so for those each combination is written out.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Parts, Schema, TermReader};
use crate::grammar::front::schema::algebra::{Formula, Id, Step};
use crate::grammar::front::schema::compare::terms::{Literal, Name, Term};
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::front::schema::read::unevaluated::Evaluated;
use crate::limits::deeper;

type Case<'a> = (Literal, Evaluated<'a>);

impl<'a> TermReader<'a, '_> {
    pub(super) fn unevaluated(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        for keyword in [Keyword::UnevaluatedItems, Keyword::UnevaluatedProperties] {
            let Some(others) = self.inner(schema, keyword)? else { continue };
            let mut cases = Vec::new();
            for ((formula, keys), evaluated) in self.algebra.evaluated_when(schema, keyword)? {
                let mut condition = vec![self.formula(formula)?];
                condition.extend(keys.into_iter().map(|key| self.present(key)));
                cases.push((self.terms.all(condition), evaluated));
            }
            let demand = match keyword {
                Keyword::UnevaluatedItems => self.unevaluated_items(&cases, others)?,
                _ => self.unevaluated_keys(&cases, others)?,
            };
            let evaluates_all = cases.iter().filter(|case| case.1.all).map(|case| case.0);
            parts.push((keyword, self.terms.any(evaluates_all.chain([demand]))));
        }
        Ok(())
    }

    fn formula(&mut self, id: Id) -> Step<Literal> {
        self.algebra.spend(4)?;
        deeper(|| match self.algebra.formula(id).clone() {
            Formula::Source(source) => self.subschema(source),
            Formula::Not(inner) => Ok(!self.formula(inner)?),
            Formula::Equal(value) => self.one_of_values(std::slice::from_ref(value.0)),
            Formula::All(parts) => {
                let parts =
                    parts.iter().map(|&part| self.formula(part)).collect::<Step<Vec<_>>>()?;
                Ok(self.terms.all(parts))
            }
        })
    }

    /// Each combination of the cases that have any `things`: the condition that all of them hold, and their things.
    fn combinations<T: Copy>(
        &mut self,
        cases: &[Case<'a>],
        things: impl Fn(&Evaluated<'a>) -> Vec<T>,
    ) -> Step<Vec<(Literal, Vec<T>)>> {
        let mut all = vec![(Literal::TRUE, Vec::new())];
        for (condition, more) in cases.iter().map(|case| (case.0, things(&case.1))) {
            for index in 0..if more.is_empty() { 0 } else { all.len() } {
                self.algebra.spend(64 + all[index].1.len())?;
                let both = self.terms.all([all[index].0, condition]);
                let joined = (both, [&all[index].1[..], &more].concat());
                if condition == Literal::TRUE { all[index] = joined } else { all.push(joined) }
            }
        }
        Ok(all)
    }

    fn unevaluated_items(&mut self, cases: &[Case<'a>], others: Literal) -> Step<Literal> {
        let mut ways = Vec::new();
        for (holds, contained) in
            self.combinations(cases, |it| Vec::from_iter(it.contained.clone()))?
        {
            let mut allowed = vec![others];
            for item in contained {
                allowed.push(self.formula(item)?);
            }
            let allowed = self.terms.any(allowed);
            self.algebra.spend(16 * cases.len())?;
            let has_prefix = |(index, case): &(usize, &Case<'a>)| *index == 0 || case.1.prefix > 0;
            for (_, (condition, evaluated)) in cases.iter().enumerate().filter(has_prefix) {
                let rest = self.all_items(evaluated.prefix, allowed);
                ways.push(self.terms.all([holds, *condition, rest]));
            }
        }
        Ok(self.terms.any(ways))
    }

    fn unevaluated_keys(&mut self, cases: &[Case<'a>], others: Literal) -> Step<Literal> {
        let names = BTreeSet::from_iter(cases.iter().flat_map(|case| &case.1.names));
        let names: Rc<[Name]> = names.into_iter().map(|&name| name.into()).collect();
        let mut demands = Vec::new();
        for name in names.iter() {
            self.algebra.spend(16 + cases.len())?;
            let mut ways = vec![!self.terms.add(Term::Key(name.clone(), !others))];
            for (condition, evaluated) in cases {
                let is_evaluated = self.evaluates(evaluated, name)?;
                ways.push(self.terms.all([*condition, is_evaluated]));
            }
            demands.push(self.terms.any(ways));
        }
        let mut ways = Vec::new();
        for (holds, patterns) in
            self.combinations(cases, |it| Vec::from_iter(it.patterns.clone()))?
        {
            let keys = self.unmatched(&patterns)?;
            let rest = self.all_keys(keys, &names, others);
            ways.push(self.terms.all([holds, rest]));
        }
        demands.push(self.terms.any(ways));
        Ok(self.terms.all(demands))
    }

    /// Whether a key is among those that are evaluated.
    fn evaluates(&mut self, evaluated: &Evaluated<'a>, name: &str) -> Step<Literal> {
        let mut ways = vec![Literal::FALSE.negated_if(evaluated.names.contains(name))];
        for pattern in &evaluated.patterns {
            self.algebra.spend(1 + name.len())?;
            let keys = self.pattern(pattern)?;
            if self.algebra.matches(keys.language.sure, name)? {
                ways.push(Literal::TRUE);
            } else if let Some(words) = keys.inexact
                && self.algebra.matches(keys.language.maybe, name)?
            {
                ways.push(
                    self.terms.add(Term::Opaque(format!("{words} for the key {name:?}").into())),
                );
            }
        }
        Ok(self.terms.any(ways))
    }
}
