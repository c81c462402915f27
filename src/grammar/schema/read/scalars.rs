//! The keywords for numbers and strings.

use std::ops::Bound::{self, Excluded, Included};

use serde_json::Value;

use super::Schema;
use crate::grammar::regex::CharSet;
use crate::grammar::schema::algebra::{Algebra, Language, Numbers, Range, Spelling, Step, Strings};
use crate::grammar::schema::decimal::Decimal;
use crate::grammar::schema::keywords::{Draft, Keyword};
use crate::grammar::schema::{formats, pattern};

fn decimal(value: &Value) -> Option<Decimal> {
    Decimal::of_json(value.as_number()?)
}

impl<'a> Algebra<'a> {
    pub(super) fn read_numbers(
        &mut self,
        schema: &Schema<'a>,
        spelling: Spelling,
    ) -> Step<Numbers> {
        let step = (spelling != Spelling::Any).then_some(Decimal::ONE);
        let mut range = Range { step, spelling, ..Range::ALL };
        for low in self.read_bounds(schema, Keyword::Minimum, Keyword::ExclusiveMinimum)? {
            range.raise(low);
        }
        for high in self.read_bounds(schema, Keyword::Maximum, Keyword::ExclusiveMaximum)? {
            range.lower(high);
        }
        let positive = |value| decimal(value).filter(|&step| step > Decimal::ZERO);
        if let Some(step) = self.typed(schema, Keyword::MultipleOf, "a number above 0", positive)? {
            range.step = Some(self.common_step(range.step, step)?);
        }
        Ok(Numbers::of(range))
    }

    /// Draft 4's exclusive keyword is a flag on the other; later ones have a number of their own.
    fn read_bounds(
        &mut self,
        schema: &Schema<'a>,
        inclusive: Keyword,
        exclusive: Keyword,
    ) -> Step<[Bound<Decimal>; 2]> {
        let limit = self.typed(schema, inclusive, "a number", decimal)?;
        let open = match schema.keywords.get(exclusive) {
            Some(&Value::Bool(is_open)) => limit.filter(|_| is_open),
            _ => self.typed(schema, exclusive, "a number", decimal)?,
        };
        Ok([limit.map(Included), open.map(Excluded)].map(|bound| bound.unwrap_or(Bound::Unbounded)))
    }

    pub(super) fn read_strings(&mut self, schema: &Schema<'a>) -> Step<Strings<'a>> {
        let mut parts = Vec::new();
        if let Some(pattern) = self.typed(schema, Keyword::Pattern, "a string", Value::as_str)? {
            parts.push(self.pattern(pattern)?);
        }
        if let Some(name) = self.typed(schema, Keyword::Format, "a string", Value::as_str)? {
            parts.extend(self.format(name));
        }
        if schema.draft == Draft::Seven {
            let is =
                |keyword, name| schema.keywords.get(keyword).is_some_and(|value| value == name);
            let base64 = is(Keyword::ContentEncoding, "base64");
            let json = is(Keyword::ContentMediaType, "application/json");
            if base64 || json {
                parts.extend(formats::content(&mut self.rules.regexes, base64, json));
            }
        }
        let (min, max) = self.bounds(schema, Keyword::MinLength, Keyword::MaxLength)?;
        let regexes = &mut self.rules.regexes;
        if (min, max) != (0, None) {
            let any = regexes.set(CharSet::any());
            parts.push(regexes.repeat(any, min, max).into());
        }
        let all = parts.into_iter().reduce(|all, part| all.and(part, regexes));
        Ok(Strings::of(all.unwrap_or(self.anything.into())))
    }

    pub(super) fn pattern(&mut self, pattern: &'a str) -> Step<Language> {
        if let Some(&known) = self.memory.patterns.get(pattern) {
            return Ok(known);
        }
        let language = pattern::search(&mut self.rules.regexes, pattern, &self.rules.limits)?;
        self.memory.patterns.insert(pattern, language);
        Ok(language)
    }

    fn format(&mut self, name: &'a str) -> Option<Language> {
        let known = self.memory.formats.entry(name);
        let language = *known.or_insert_with(|| formats::format(&mut self.rules.regexes, name));
        if language.is_none() {
            let message =
                format!("the format `{}` is unknown, and is not enforced", name.escape_debug());
            self.warn(message, |this| this.place(this.spot));
        }
        language
    }
}
