//! The keywords for strings.

use super::Schema;
use crate::grammar::front::pattern;
use crate::grammar::front::schema::algebra::{Algebra, Language, Step, Strings};
use crate::grammar::front::schema::formats;
use crate::grammar::front::schema::keywords::{Draft, Keyword};
use crate::grammar::ir::regex::CharSet;
use crate::json::Json;

impl<'a> Algebra<'a> {
    pub(super) fn read_strings(&mut self, schema: &Schema<'a>) -> Step<Strings<'a>> {
        let mut parts = Vec::new();
        if let Some(pattern) = self.typed(schema, Keyword::Pattern, "a string", Json::as_str)? {
            parts.push(self.pattern(pattern)?);
        }
        if let Some(name) = self.typed(schema, Keyword::Format, "a string", Json::as_str)? {
            parts.extend(self.format(name));
        }
        parts.extend(self.content(schema).map(|(_, language)| language));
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
        let pattern::Found { sure, maybe } = pattern::search(self.rules, pattern)?;
        let language = Language { sure, maybe, brief: sure };
        self.memory.patterns.insert(pattern, language);
        Ok(language)
    }

    /// The strings that draft 7's content keywords allow, and the first of those keywords.
    pub(super) fn content(&mut self, schema: &Schema<'a>) -> Option<(Keyword, Language)> {
        let is = |keyword, name| schema.keywords.get(keyword).is_some_and(|value| value == name);
        let base64 = is(Keyword::ContentEncoding, "base64");
        let json = is(Keyword::ContentMediaType, "application/json");
        if schema.draft != Draft::Seven || !base64 && !json {
            return None;
        }
        let keyword = if base64 { Keyword::ContentEncoding } else { Keyword::ContentMediaType };
        Some((keyword, formats::content(&mut self.rules.regexes, base64, json)?))
    }

    pub(super) fn format(&mut self, name: &'a str) -> Option<Language> {
        let known = self.memory.formats.entry(name);
        let language = *known
            .or_insert_with(|| formats::format(&mut self.rules.regexes, name, self.plain_numbers));
        if language.is_none() {
            let message =
                format!("the format `{}` is unknown, and is not enforced", name.escape_debug());
            self.warn(message, |this| this.place(this.keyword_ref));
        }
        language
    }
}
