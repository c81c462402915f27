//! `unevaluatedProperties` and `unevaluatedItems`.
//!
//! What counts as evaluated depends on which subschemas the value satisfies, so the set is split
//! into a case for each combination that can occur. Satisfying more only evaluates more, so a case
//! needn't rule the other subschemas out.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::applicators::objects;
use super::references::REFERENCES;
use super::{Schema, Source};
use crate::grammar::front::schema::algebra::{
    Algebra, Array, Id, KeyRule, Language, Object, Property, Set, Step,
};
use crate::grammar::front::schema::keywords::Keyword;

/// The keys or items that some keywords evaluate.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Evaluated<'a> {
    pub(super) all: bool,
    pub(super) names: IndexSet<&'a str, FxBuildHasher>,
    pub(super) patterns: IndexSet<&'a str, FxBuildHasher>,
    pub(super) prefix: usize,
    pub(super) contained: IndexSet<Id, FxBuildHasher>,
}

impl Evaluated<'_> {
    fn extend(&mut self, other: &Self) {
        self.all |= other.all;
        self.names.extend(&other.names);
        self.patterns.extend(&other.patterns);
        self.prefix = self.prefix.max(other.prefix);
        self.contained.extend(&other.contained);
    }
}

/// When a subschema's keywords count as evaluated: the value must be in the formula, and have all
/// of the keys.
type Condition<'a> = (Id, Vec<&'a str>);

struct Survey<'a> {
    keyword: Keyword,
    found: IndexMap<Condition<'a>, Evaluated<'a>, FxBuildHasher>,
    visited: FxHashSet<(Source, Condition<'a>)>,
}

impl<'a> Algebra<'a> {
    pub(super) fn apply_unevaluated(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        mut set: Set<'a>,
    ) -> Step<Set<'a>> {
        let found = self.evaluated_when(schema, keyword)?;
        let others = self.subschema(schema, keyword)?.unwrap_or(Id::ANY);
        let mut affected = Set::default();
        if keyword == Keyword::UnevaluatedItems {
            affected.arrays = std::mem::take(&mut set.arrays);
        } else {
            affected.objects = std::mem::take(&mut set.objects);
        }

        let mut cases = vec![(affected, Evaluated::default())];
        for ((formula, keys), more) in found {
            for index in 0..cases.len() {
                let (values, before) = &cases[index];
                self.spend(16 + before.names.len() + more.names.len())?;
                let mut evaluated = before.clone();
                evaluated.extend(&more);
                if formula == Id::ANY && keys.is_empty() {
                    cases[index].1 = evaluated;
                } else if !before.all && evaluated != *before {
                    let mut values = self.restrict(values.clone(), formula)?;
                    for &key in &keys {
                        let having =
                            Object::with_property(key.into(), Property::implied(Id::ANY, true));
                        values = self.intersect(&values, &objects(vec![Rc::new(having)]))?;
                    }
                    if !values.is_empty() {
                        cases.push((values, evaluated));
                    }
                }
            }
        }
        for (mut values, evaluated) in cases {
            if !evaluated.all {
                let closed = self.closing(&evaluated, others)?;
                values = self.intersect(&values, &closed)?;
            }
            self.unite(&mut set, &values)?;
        }
        set.objects = self.without_subsumed(set.objects, usize::MAX)?.0;
        Ok(set)
    }

    /// What counts as evaluated for `keyword` under each condition. The first condition always holds.
    pub(super) fn evaluated_when(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
    ) -> Step<IndexMap<Condition<'a>, Evaluated<'a>, FxBuildHasher>> {
        let mut survey =
            Survey { keyword, found: IndexMap::default(), visited: FxHashSet::default() };
        self.survey(schema, &(Id::ANY, Vec::new()), &mut survey)?;
        Ok(survey.found)
    }

    /// The arrays and objects in which all that is not evaluated is in `others`.
    fn closing(&mut self, evaluated: &Evaluated<'a>, others: Id) -> Step<Set<'a>> {
        let rest = evaluated.contained.iter().fold(others, |rest, &item| self.or(rest, item));
        let array = Array { prefix: vec![Id::ANY; evaluated.prefix], rest, ..Array::default() };
        let mut keys = Language::from(self.anything);
        for pattern in &evaluated.patterns {
            keys = keys.minus(self.pattern(pattern)?, &mut self.rules.regexes);
        }
        let exempt = |&name: &&'a str| (name.into(), Property::implied(Id::ANY, false));
        let mut object = Object {
            properties: evaluated.names.iter().map(exempt).collect(),
            ..Object::default()
        };
        self.add_rule(&mut object, KeyRule { keys, value: others });
        Ok(Set { arrays: vec![Rc::new(array)], ..objects(vec![Rc::new(object)]) })
    }

    /// Notes what `schema`, and those that it applies to the same value, evaluate.
    fn survey(
        &mut self,
        schema: &Schema<'a>,
        when: &Condition<'a>,
        survey: &mut Survey<'a>,
    ) -> Step<()> {
        let own = self.evaluated_by(schema, survey.keyword)?;
        survey.found.entry(when.clone()).or_default().extend(&own);
        for (source, formula, key) in self.applied_by(schema)? {
            let keys = key.into_iter().filter(|key| !when.1.contains(key)).chain(when.1.clone());
            let when = (self.and(when.0, formula), keys.collect());
            if survey.visited.insert((source, when.clone())) {
                let inner = self.open(source)?;
                if inner.keywords.has(survey.keyword) {
                    survey.found.entry(when).or_default().all = true;
                } else {
                    self.nested(|this| this.survey(&inner, &when, survey))?;
                }
            }
        }
        Ok(())
    }

    fn evaluated_by(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Evaluated<'a>> {
        let mut own = Evaluated::default();
        if keyword == Keyword::UnevaluatedItems {
            let (first, others) = schema.item_keywords();
            own.all = schema.keywords.has(others);
            own.prefix = self.list(schema, first)?.len();
            if schema.contains_evaluates() {
                own.contained.extend(self.subschema(schema, Keyword::Contains)?);
            }
        } else {
            own.all = schema.keywords.has(Keyword::AdditionalProperties);
            own.names.extend(self.map(schema, Keyword::Properties)?.iter().map(|entry| entry.0));
            let patterns = self.map(schema, Keyword::PatternProperties)?;
            own.patterns.extend(patterns.iter().map(|entry| entry.0));
        }
        Ok(own)
    }

    /// Each subschema that `schema` applies to the same value, with the formula and the key that
    /// make it count.
    fn applied_by(&mut self, schema: &Schema<'a>) -> Step<Vec<(Source, Id, Option<&'a str>)>> {
        let mut always = self.list(schema, Keyword::AllOf)?;
        for keyword in REFERENCES {
            always.extend(self.follow(schema, keyword)?);
        }
        let mut applied: Vec<_> =
            always.into_iter().map(|source| (source, Id::ANY, None)).collect();
        for keyword in [Keyword::AnyOf, Keyword::OneOf] {
            for branch in self.list(schema, keyword)? {
                applied.push((branch, self.schema(branch)?, None));
            }
        }
        if let Some(condition) = self.inner(schema, Keyword::If)? {
            let holds = self.schema(condition)?;
            let fails = self.not(holds);
            applied.push((condition, holds, None));
            applied.extend(self.inner(schema, Keyword::Then)?.map(|then| (then, holds, None)));
            applied.extend(self.inner(schema, Keyword::Else)?.map(|other| (other, fails, None)));
        }
        for keyword in [Keyword::DependentSchemas, Keyword::Dependencies] {
            for (key, source) in self.map(schema, keyword)? {
                if !self.documents.value(source.node).is_array() {
                    applied.push((source, Id::ANY, Some(key)));
                }
            }
        }
        Ok(applied)
    }
}
