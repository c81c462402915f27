//! The keywords that apply other schemas to the same value.

use std::rc::Rc;

use serde_json::Value;

use super::Schema;
use crate::grammar::schema::algebra::{Algebra, Id, Object, Property, Set, Spot, Step};
use crate::grammar::schema::keywords::Keyword;

/// In the order of application: what narrows the set comes before what splits it.
const APPLICATORS: [Keyword; 15] = [
    Keyword::Const,
    Keyword::Enum,
    Keyword::Ref,
    Keyword::DynamicRef,
    Keyword::RecursiveRef,
    Keyword::AllOf,
    Keyword::AnyOf,
    Keyword::OneOf,
    Keyword::If,
    Keyword::Dependencies,
    Keyword::DependentRequired,
    Keyword::DependentSchemas,
    Keyword::Not,
    Keyword::UnevaluatedItems,
    Keyword::UnevaluatedProperties,
];

impl<'a> Algebra<'a> {
    /// Narrows `set`, which is what the schema's other keywords allow.
    pub(super) fn apply_all(&mut self, schema: &Schema<'a>, mut set: Set<'a>) -> Step<Set<'a>> {
        for keyword in APPLICATORS {
            if set.is_empty() {
                break;
            }
            let Some(value) = self.keyword(schema, keyword) else { continue };
            set = self.apply(schema, keyword, value, set)?;
            if set.is_empty() {
                let spot = Spot { site: schema.source.site, keyword: Some(keyword) };
                self.emptied_by.insert(schema.source, spot);
            }
        }
        Ok(set)
    }

    fn apply(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        value: &'a Value,
        set: Set<'a>,
    ) -> Step<Set<'a>> {
        // Keys come in the order in which the schema's text mentions them.
        let leads = schema.keywords.precedes(keyword, Keyword::Properties);
        match keyword {
            Keyword::Const | Keyword::Enum => {
                let values = match value {
                    _ if keyword == Keyword::Const => std::slice::from_ref(value),
                    Value::Array(values) => values,
                    _ => return Err(self.malformed("an array")),
                };
                let listed = self.set_of_values(values)?;
                self.intersect(&set, &listed)
            }
            Keyword::AllOf => {
                let mut parts = self.subschemas(schema, keyword)?;
                if leads {
                    parts.reverse();
                }
                parts.into_iter().try_fold(set, |set, part| self.combine(set, part, leads))
            }
            Keyword::AnyOf => {
                let mut any = Set::default();
                for branch in self.subschemas(schema, keyword)? {
                    let branch = self.combine(set.clone(), branch, leads)?;
                    self.unite(&mut any, &branch)?;
                }
                Ok(any)
            }
            Keyword::OneOf => {
                let (mut candidates, mut branches) = (Vec::new(), Vec::new());
                for branch in self.subschemas(schema, keyword)? {
                    candidates.push(self.combine(set.clone(), branch, leads)?);
                    branches.push(self.set(branch)?);
                }
                self.exactly_one(&candidates, &branches)
            }
            Keyword::Not => {
                let inner = self.subschema(schema, keyword)?.unwrap_or(Id::NONE);
                let negated = self.not(inner);
                self.restrict(set, negated)
            }
            Keyword::If => self.apply_condition(schema, set),
            Keyword::Dependencies | Keyword::DependentRequired | Keyword::DependentSchemas => {
                self.apply_dependencies(schema, keyword, set)
            }
            Keyword::UnevaluatedItems | Keyword::UnevaluatedProperties => {
                self.apply_unevaluated(schema, keyword, set)
            }
            _ => {
                let target = self.follow(schema, keyword)?;
                let target = target.map_or(Ok(Id::ANY), |target| self.schema(target))?;
                self.combine(set, target, leads)
            }
        }
    }

    /// Intersects. The keys of `id` come first if it `leads`.
    fn combine(&mut self, set: Set<'a>, id: Id, leads: bool) -> Step<Set<'a>> {
        if leads && self.positive_source(id).is_some() {
            let other = self.set(id)?;
            self.intersect(&other, &set)
        } else {
            self.restrict(set, id)
        }
    }

    fn apply_condition(&mut self, schema: &Schema<'a>, set: Set<'a>) -> Step<Set<'a>> {
        let then = self.subschema(schema, Keyword::Then)?.unwrap_or(Id::ANY);
        let otherwise = self.subschema(schema, Keyword::Else)?.unwrap_or(Id::ANY);
        if then == otherwise {
            return self.restrict(set, then);
        }
        let holds = self.subschema(schema, Keyword::If)?.unwrap_or(Id::ANY);
        let fails = self.not(holds);
        let mut either = Set::default();
        for steps in [[holds, then], [otherwise, fails]] {
            let case = steps.into_iter().try_fold(set.clone(), |set, id| self.restrict(set, id))?;
            self.unite(&mut either, &case)?;
        }
        Ok(either)
    }

    fn apply_dependencies(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        mut set: Set<'a>,
    ) -> Step<Set<'a>> {
        for (name, source) in self.map(schema, keyword)? {
            let having = |value, required| {
                Object::with_property(name.into(), Property::implied(value, required))
            };
            let mut present = having(Id::ANY, true);
            let mut demand = Id::ANY;
            match self.documents.value(source.site) {
                names @ Value::Array(_) => self.require(&mut present, names)?,
                _ => demand = self.schema(source)?,
            }
            let mut cases = self.restrict(objects(vec![Rc::new(present)]), demand)?;
            cases.objects.insert(0, Rc::new(having(Id::NONE, false)));
            set.objects = self.intersect(&objects(set.objects), &cases)?.objects;
        }
        Ok(set)
    }
}

pub(super) fn objects(objects: Vec<Rc<Object<'_>>>) -> Set<'_> {
    Set { objects, ..Set::default() }
}
