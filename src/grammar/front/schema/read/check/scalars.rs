//! Types, listed values, numbers and strings.

use std::cmp::Ordering;

use super::{AT_THE_END, Check, Checker};
use crate::grammar::front::schema::algebra::{Set, Spelling, Step};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::ir::regex::Rx;
use crate::json::Json;
use crate::limits::deeper;

impl<'a> Checker<'a> {
    pub(super) fn has_right_type(&mut self, check: &mut Check<'a, '_>) -> Step<bool> {
        let types = self.algebra.types(&check.schema)?;
        let is_right = match check.value {
            Json::Null => types.words & Set::NULL != 0,
            Json::Bool(_) => types.words & Set::TRUE != 0,
            Json::Number(_) => {
                let is_whole =
                    self.algebra.nearest_decimal(check.value).is_some_and(Decimal::is_whole);
                types.numbers.is_some_and(|spelling| spelling == Spelling::Any || is_whole)
            }
            Json::String(_) => types.strings,
            Json::Array(_) => types.arrays,
            Json::Object(_) => types.objects,
        };
        if !is_right {
            self.refuse_plainly(check, Keyword::Type, None);
        }
        Ok(is_right)
    }

    pub(super) fn scalars(&mut self, check: &mut Check<'a, '_>) -> Step<()> {
        for keyword in [Keyword::Const, Keyword::Enum] {
            let members = match check.schema.keywords.get(keyword) {
                Some(Json::Array(members)) if keyword == Keyword::Enum => &members[..],
                Some(only) => std::slice::from_ref(only),
                None => continue,
            };
            self.algebra.spend(members.len())?;
            if !members.iter().any(|member| self.may_become(check, member)) {
                self.refuse_plainly(check, keyword, None);
            }
        }
        if let Some(number) = self.algebra.nearest_decimal(check.value) {
            self.number(check, number)?;
        } else if let Some(text) = check.value.as_str() {
            self.string(check, text)?;
        }
        if check.found.faults.is_empty() && !self.is_quote(check)? {
            self.refuse_plainly(check, Keyword::Quote, AT_THE_END);
        }
        Ok(())
    }

    fn may_become(&self, check: &Check<'a, '_>, member: &Json) -> bool {
        match (check.value, member) {
            (Json::String(start), Json::String(whole)) if !check.is_whole() => {
                whole.starts_with(start)
            }
            (Json::Array(_), Json::Array(_)) | (Json::Object(_), Json::Object(_))
                if !check.is_whole() =>
            {
                true
            }
            (value, member) => self.is_same(value, member),
        }
    }

    pub(super) fn is_same(&self, one: &Json, other: &Json) -> bool {
        one == other
            || !one.is_string() && !other.is_string() && self.meaning(one) == self.meaning(other)
    }

    /// A text that is the same for equal values, such as `1` and `1.0`.
    pub(super) fn meaning(&self, value: &Json) -> String {
        deeper(|| match value {
            Json::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|it| self.meaning(it))).join(","))
            }
            Json::Object(fields) => {
                let mut entries = Vec::from_iter(
                    fields.iter().map(|(key, it)| format!("{key:?}:{}", self.meaning(it))),
                );
                entries.sort_unstable();
                format!("{{{}}}", entries.join(","))
            }
            _ => self
                .algebra
                .nearest_decimal(value)
                .map_or_else(|| value.to_string(), |it| it.to_string()),
        })
    }

    fn number(&mut self, check: &mut Check<'a, '_>, number: Decimal) -> Step<()> {
        for (inclusive, exclusive, outside) in [
            (Keyword::Minimum, Keyword::ExclusiveMinimum, Ordering::Less),
            (Keyword::Maximum, Keyword::ExclusiveMaximum, Ordering::Greater),
        ] {
            // Draft 4's exclusive keyword is a flag on the other.
            let is_flagged = check.schema.keywords.get(exclusive).is_some_and(|flag| *flag == true);
            for (holder, keyword) in [
                (inclusive, if is_flagged { exclusive } else { inclusive }),
                (exclusive, exclusive),
            ] {
                let Some(bound) = check.schema.keywords.get(holder) else { continue };
                let side = self.algebra.nearest_decimal(bound).map(|bound| number.cmp(&bound));
                if side == Some(outside) || keyword == exclusive && side == Some(Ordering::Equal) {
                    self.refuse(check, keyword, AT_THE_END, super::phrase(keyword.name(), bound));
                }
            }
        }
        if self
            .algebra
            .read_divisor(&check.schema)?
            .is_some_and(|step| !number.is_multiple_of(step))
        {
            self.refuse_plainly(check, Keyword::MultipleOf, AT_THE_END);
        }
        Ok(())
    }

    fn string(&mut self, check: &mut Check<'a, '_>, text: &str) -> Step<()> {
        self.count(check, [Keyword::MinLength, Keyword::MaxLength], text.chars().count())?;
        for keyword in [Keyword::Pattern, Keyword::Format] {
            let language =
                match self.algebra.typed(&check.schema, keyword, "a string", Json::as_str)? {
                    Some(pattern) if keyword == Keyword::Pattern => {
                        Some(self.algebra.pattern(pattern)?)
                    }
                    name => name.and_then(|name| self.algebra.format(name)),
                };
            if let Some(language) = language
                && !self.may_match(language.sure, text, check.is_whole())?
            {
                self.refuse_plainly(check, keyword, AT_THE_END);
            }
        }
        Ok(())
    }

    /// Checks a length against its two bounds.
    pub(super) fn count(
        &mut self,
        check: &mut Check<'a, '_>,
        [lower, upper]: [Keyword; 2],
        count: usize,
    ) -> Step<()> {
        let (min, max) = self.algebra.bounds(&check.schema, lower, upper)?;
        if let Some(max) = max.map(|max| max as usize).filter(|&max| count > max) {
            self.refuse_plainly(check, upper, Some(max));
        } else if count < min as usize && check.is_whole() {
            self.refuse_plainly(check, lower, AT_THE_END);
        }
        Ok(())
    }

    fn may_match(&mut self, mut rx: Rx, text: &str, is_whole: bool) -> Step<bool> {
        let rules = &mut *self.algebra.rules;
        for symbol in text.chars() {
            rx = rules.regexes.derive(rx, symbol.into(), &mut rules.fuel)?;
        }
        Ok(if is_whole {
            rules.regexes.is_nullable(rx)
        } else {
            !rules.regexes.is_empty(rx, &mut rules.fuel)?
        })
    }

    /// Whether any `x-quote` allows the value.
    fn is_quote(&mut self, check: &Check<'a, '_>) -> Step<bool> {
        if check.schema.keywords.get(Keyword::Quote).is_none_or(|flag| *flag == false) {
            return Ok(true);
        }
        let quotes =
            self.algebra.keep_quotes(&check.schema, Set::everything(self.algebra.anything))?;
        match (check.value.as_str(), self.algebra.nearest_decimal(check.value)) {
            (Some(text), _) => self.may_match(quotes.strings.open.sure, text, check.is_whole()),
            (_, Some(number)) => {
                Ok(quotes.numbers.points.is_empty() || quotes.numbers.points.contains_key(&number))
            }
            _ => Ok(true),
        }
    }
}
