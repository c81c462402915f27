//! The members of `enum` and `type`, and the branches of `anyOf` and `oneOf`, that no value takes.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::phrases::shown;
use super::{Checker, Open};
use crate::error::{Place, Result, Warning};
use crate::grammar::front::schema::algebra::{Source, Step};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::front::schema::read::types::standard_name;
use crate::json::Json;

impl Checker<'_> {
    /// It looks only at the subschemas that some value reaches.
    pub(crate) fn members_left(&mut self, values: &[Json]) -> Result<Vec<Warning>> {
        let mut reached = IndexMap::<_, Vec<_>>::new();
        for value in values {
            for visit in self.check(value, Open::NONE)?.visits {
                reached.entry(visit.source).or_default().extend(value.pointer(&visit.pointer));
            }
        }
        let mut left = Vec::new();
        for &source in reached.keys() {
            self.afresh(|this| this.note_members(source, &reached, &mut left))?;
        }
        Ok(left)
    }

    fn note_members(
        &mut self,
        source: Source,
        reached: &IndexMap<Source, Vec<&Json>>,
        left: &mut Vec<Warning>,
    ) -> Step<()> {
        let (schema, parts) = (self.algebra.open(source)?, &reached[&source]);
        let pointer = self.algebra.documents.pointer(source.node);
        let mut note = |keyword: Keyword, index: usize, message: String| {
            left.push(Warning::new(
                message,
                Some(Place::in_json(format!("{pointer}/{}/{index}", keyword.name()))),
            ));
        };
        if let Some(members) = schema.keywords.get(Keyword::Enum) {
            let mut taken = FxHashSet::from_iter(parts.iter().map(|part| self.meaning(part)));
            for (index, member) in members.children().enumerate() {
                // The keywords beside it may rule a member out.
                if taken.insert(self.meaning(member)) && self.apply_alone(source, member)? {
                    note(Keyword::Enum, index, format!("no text has the value {}", shown(member)));
                }
            }
        } else if !schema.keywords.has(Keyword::Const) {
            let names = schema.keywords.get(Keyword::Type).into_iter().flat_map(Json::children);
            for (index, name) in
                names.enumerate().filter_map(|(at, it)| Some((at, standard_name(it.as_str()?)?)))
            {
                if !parts.iter().any(|part| self.has_type(part, name)) {
                    note(Keyword::Type, index, format!("no text has a value of the type {name}"));
                }
            }
        }
        for keyword in [Keyword::AnyOf, Keyword::OneOf] {
            for (index, branch) in self.algebra.list(&schema, keyword)?.into_iter().enumerate() {
                if !reached.contains_key(&branch)
                    && *self.algebra.documents.value(branch.node) != false
                {
                    note(
                        keyword,
                        index,
                        format!("no text takes this branch of {}", keyword.name()),
                    );
                }
            }
        }
        Ok(())
    }

    /// Whether a subschema allows a member of its own `enum`. Each check goes through the whole list, so a long
    /// list is taken on trust.
    fn apply_alone(&mut self, source: Source, member: &Json) -> Step<bool> {
        let is_long = self.algebra.documents.value(source.node)["enum"]
            .as_array()
            .is_some_and(|it| it.len() > 500);
        Ok(is_long || self.apply(source, member, Open::NONE)?.faults.is_empty())
    }

    fn has_type(&self, value: &Json, name: &str) -> bool {
        match name {
            "null" => value.is_null(),
            "boolean" => value.is_boolean(),
            "integer" => self.algebra.nearest_decimal(value).is_some_and(Decimal::is_whole),
            "number" => value.is_number(),
            "string" => value.is_string(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => true,
        }
    }
}
