//! From one subschema's keywords to its set of values.

mod applicators;
pub(super) mod check;
mod containers;
mod dependencies;
mod lint;
mod numbers;
mod quotes;
mod references;
mod strings;
pub(super) mod terms;
mod types;
mod unevaluated;

use super::algebra::{Algebra, Id, KeywordRef, Scope, Set, Source, Step};
use super::document::{self, NodeId};
use super::keywords::{Draft, Keyword, Keywords};
use crate::error::ErrorKind;
use crate::json::Json;
use crate::limits::Limit;

/// A subschema that is being read.
struct Schema<'a> {
    source: Source,
    draft: Draft,
    keywords: Keywords<'a>,
}

impl<'a> Algebra<'a> {
    /// The formula for the whole schema.
    pub(super) fn root(&mut self) -> Step<Id> {
        self.schema(Source { node: NodeId::ROOT, scope: Scope::default() })
    }

    /// The formula for a subschema. A bare `$ref` or `not` is looked through, so that two ways to
    /// one definition give one formula.
    pub(super) fn schema(&mut self, source: Source) -> Step<Id> {
        let outer = self.keyword_ref;
        let mut chain: Vec<(Source, bool)> = Vec::new();
        let (mut at, mut negated) = (source, false);
        let end = loop {
            if let Some(&known) = self.memory.schemas.get(&at) {
                break known;
            }
            if chain.iter().rev().take(64).any(|&(earlier, _)| earlier == at) {
                return Err(self.cycle().into());
            }
            self.check(Limit::Nesting, chain.len())?;
            chain.push((at, negated));
            let schema = self.open(at)?;
            self.lint(&schema);
            let only = |keyword| schema.keywords.len() == 1 && schema.keywords.has(keyword);
            if only(Keyword::Not) {
                negated = !negated;
                at = self.inner(&schema, Keyword::Not)?.unwrap_or(at);
            } else if only(Keyword::Ref) {
                at = self.follow(&schema, Keyword::Ref)?.unwrap_or(at);
            } else if schema.keywords.len() > 0 {
                break self.source(at);
            } else {
                break if *self.documents.value(at.node) == false { Id::NONE } else { Id::ANY };
            }
        };
        self.keyword_ref = outer;
        let mut id = end;
        for (link, was_negated) in chain.into_iter().rev() {
            id = if was_negated == negated { end } else { self.not(end) };
            self.memory.schemas.insert(link, id);
        }
        Ok(id)
    }

    fn open(&mut self, source: Source) -> Step<Schema<'a>> {
        self.keyword_ref = KeywordRef { node: source.node, keyword: None };
        let draft = self.documents.draft(source.node);
        let keywords = match self.documents.value(source.node) {
            Json::Object(fields) => {
                self.spend(fields.len())?;
                Keywords::of(fields, draft)
            }
            Json::Bool(_) => Keywords::none(),
            other => {
                let mut error =
                    self.error(ErrorKind::InvalidGrammar, "must be an object or a boolean");
                if let Some(name) = other.as_str().and_then(types::standard_name) {
                    error = error.with_hint(format!(r#"write {{"type": "{name}"}}"#));
                }
                return Err(error.into());
            }
        };
        Ok(Schema { source, draft, keywords })
    }

    /// The set of values that one subschema allows. This is the algebra's reader.
    pub(super) fn read(&mut self, source: Source) -> Step<Set<'a>> {
        let schema = self.open(source)?;
        let own = self.read_own(&schema)?;
        self.apply_all(&schema, own)
    }

    /// The set allowed by the subschema's own keywords, leaving out `allOf`, `$ref` and the others
    /// that apply another schema to the same value.
    fn read_own(&mut self, schema: &Schema<'a>) -> Step<Set<'a>> {
        let types = self.types(schema)?;
        let mut set = Set { words: types.words, ..Set::default() };
        if let Some(spelling) = types.numbers {
            set.numbers = self.read_numbers(schema, spelling)?;
        }
        if types.strings {
            set.strings = self.read_strings(schema)?;
        }
        if types.arrays {
            set.arrays.push(self.read_array(schema)?.into());
        }
        if types.objects {
            set.objects.push(self.read_object(schema)?.into());
        }
        self.keep_quotes(schema, set)
    }

    /// A keyword's value. If it is there, later errors point at it.
    fn keyword(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Option<&'a Json> {
        let value = schema.keywords.get(keyword)?;
        self.keyword_ref = KeywordRef { node: schema.source.node, keyword: Some(keyword) };
        Some(value)
    }

    /// A keyword's value as `convert` reads it, which must succeed.
    fn typed<T>(
        &mut self,
        schema: &Schema<'a>,
        keyword: Keyword,
        expected: &str,
        convert: impl FnOnce(&'a Json) -> Option<T>,
    ) -> Step<Option<T>> {
        let value = self.keyword(schema, keyword);
        value.map(|value| convert(value).ok_or_else(|| self.malformed(expected))).transpose()
    }

    /// A lower and an upper bound on a count.
    fn bounds(
        &mut self,
        schema: &Schema<'a>,
        min: Keyword,
        max: Keyword,
    ) -> Step<(u32, Option<u32>)> {
        let count = |value: &Json| match value {
            Json::String(text) if schema.is_from_gemini() => {
                text.parse().ok().map(|n: u64| n as f64)
            }
            _ => value.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0),
        };
        let expected = "a whole number, not below 0";
        let least = self.typed(schema, min, expected, count)?.unwrap_or(0.0);
        self.check(Limit::Repetition, least as usize)?;
        // An upper bound past 2³¹ can't be reached, so it counts as none.
        let most = self.typed(schema, max, expected, count)?.filter(|&n| n < f64::from(i32::MAX));
        Ok((least as u32, most.map(|most| most as u32)))
    }

    /// The subschema at `step` in `parent`.
    fn part(&mut self, parent: Source, step: document::Step<'a>, value: &'a Json) -> Step<Source> {
        let node = self.documents.child(parent.node, step, value);
        self.enter(parent, node)
    }

    /// The value of a keyword, as a place of its own.
    fn inner(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Option<Source>> {
        let step = document::Step::Key(keyword.name());
        self.keyword(schema, keyword).map(|value| self.part(schema.source, step, value)).transpose()
    }

    fn subschema(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Option<Id>> {
        self.inner(schema, keyword)?.map(|source| self.schema(source)).transpose()
    }

    /// The members of a keyword that holds an array of subschemas.
    fn list(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Vec<Source>> {
        let items = self.typed(schema, keyword, "an array of schemas", Json::as_array)?;
        let Some((items, list)) = items.zip(self.inner(schema, keyword)?) else {
            return Ok(Vec::new());
        };
        let each = items.iter().enumerate();
        each.map(|(index, item)| self.part(list, document::Step::Index(index), item)).collect()
    }

    fn subschemas(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Vec<Id>> {
        self.list(schema, keyword)?.into_iter().map(|source| self.schema(source)).collect()
    }

    /// The members of a keyword that holds an object.
    fn map(&mut self, schema: &Schema<'a>, keyword: Keyword) -> Step<Vec<(&'a str, Source)>> {
        let fields = self.typed(schema, keyword, "an object", Json::as_object)?;
        let Some((fields, map)) = fields.zip(self.inner(schema, keyword)?) else {
            return Ok(Vec::new());
        };
        let each = fields.iter().map(|(name, value)| (name.as_str(), value));
        each.map(|(name, value)| Ok((name, self.part(map, document::Step::Key(name), value)?)))
            .collect()
    }
}
