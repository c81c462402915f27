//! The keywords that apply other schemas to the same value.

use std::rc::Rc;

use super::Schema;
use crate::grammar::front::schema::algebra::{Algebra, Id, KeywordRef, Object, Set, Step};
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::Json;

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
                let keyword_ref = KeywordRef { node: schema.source.node, keyword: Some(keyword) };
                self.emptied_by.entry(schema.source).or_insert(keyword_ref);
            }
        }
        Ok(set)
    }

    fn apply(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        value: &'a Json,
        set: Set<'a>,
    ) -> Step<Set<'a>> {
        // Keys come in the order in which the schema's text mentions them.
        let leads = schema.keywords.precedes(keyword, Keyword::Properties);
        match keyword {
            Keyword::Const | Keyword::Enum => {
                let values = match value {
                    _ if keyword == Keyword::Const => std::slice::from_ref(value),
                    Json::Array(values) => values,
                    _ => return Err(self.malformed("an array")),
                };
                let listed = self.set_of_values(values)?;
                self.intersect(&set, &listed)
            }
            Keyword::AllOf => self.apply_all_of(schema, set, leads),
            Keyword::AnyOf => {
                let branches = self.subschemas(schema, keyword)?.into_iter();
                let branches = branches.map(|branch| self.combine(set.clone(), branch, leads));
                let mut branches = branches.collect::<Step<Vec<_>>>()?;
                self.unite_all(&mut branches)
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
                Ok(Set { objects: self.apply_dependencies(schema, keyword, set.objects)?, ..set })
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

    /// Parts that split the set, such as `oneOf`, are read last, and restricted to what is known by
    /// then. For example, if only a sibling keyword requires the tag, a `oneOf` read by itself
    /// would have branches that all overlap.
    fn apply_all_of(
        &mut self,
        schema: &Schema<'a>,
        mut set: Set<'a>,
        leads: bool,
    ) -> Step<Set<'a>> {
        let (mut narrowing, mut splitting) = (Vec::new(), Vec::new());
        for source in self.list(schema, Keyword::AllOf)? {
            let (id, part) = (self.schema(source)?, self.open(source)?);
            let splits =
                [Keyword::OneOf, Keyword::If, Keyword::Not].map(|one| part.keywords.has(one));
            if splits.contains(&true) { splitting.push(part) } else { narrowing.push(id) }
        }
        if leads {
            narrowing.reverse();
        }
        self.keyword(schema, Keyword::AllOf);
        for id in narrowing {
            set = self.combine(set, id, leads)?;
        }
        for part in splitting {
            let own = self.read_own(&part)?;
            let both = self.intersect(&set, &own)?;
            set = self.nested(|this| this.apply_all(&part, both))?;
        }
        Ok(set)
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
}

pub(super) fn objects(objects: Vec<Rc<Object<'_>>>) -> Set<'_> {
    Set { objects, ..Set::default() }
}
