//! Terms for types, listed values, numbers and strings.

use std::ops::Bound::{Excluded, Included};

use super::{Parts, Schema, TermReader, Types};
use crate::error::ErrorKind;
use crate::grammar::front::schema::algebra::{Language, Number, Range, Set, Spelling, Step, Stop};
use crate::grammar::front::schema::compare::terms::{Kind, Literal, Term, Texts};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::front::schema::formats;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::front::schema::read::numbers::closed;
use crate::json::Json;
use crate::limits::deeper;

/// `None` for what can't be enforced.
fn if_supported<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Err(Stop::Failed(error)) if error.kind() == ErrorKind::Unsupported => Ok(None),
        other => other.map(Some),
    }
}

impl<'a> TermReader<'a, '_> {
    pub(super) fn of_types(&mut self, types: Types) -> Literal {
        let is_allowed = |kind| match kind {
            Kind::Null => types.words & Set::NULL != 0,
            Kind::True | Kind::False => types.words & Set::TRUE != 0,
            Kind::Number => types.numbers == Some(Spelling::Any),
            Kind::String => types.strings,
            Kind::Array => types.arrays,
            Kind::Object => types.objects,
        };
        let kinds = Kind::ALL.into_iter().filter(|&kind| is_allowed(kind));
        let mut choices = Vec::from_iter(kinds.map(|kind| self.terms.add(Term::Is(kind))));
        if choices.len() == Kind::ALL.len() {
            return Literal::TRUE;
        } else if types.numbers > Some(Spelling::Any) {
            choices.push(self.in_range(Range { step: Some(Decimal::ONE), ..Range::ALL }));
        }
        self.terms.any(choices)
    }

    fn in_range(&mut self, range: Range) -> Literal {
        self.terms.add(Term::InRange(range.into()))
    }

    /// An unknown part of the range `around` a number that is not known exactly.
    fn near(&mut self, around: Range, meaning: String) -> Literal {
        let around = self.in_range(Range { approximation: None, ..around });
        let unknown = self.terms.add(Term::Opaque(meaning.into()));
        self.terms.all([around, unknown])
    }

    pub(super) fn one_of_values(&mut self, values: &'a [Json]) -> Step<Literal> {
        let (mut choices, mut numbers, mut strings) = (Vec::new(), Vec::new(), Vec::new());
        for value in values {
            self.algebra.spend(16)?;
            match value {
                Json::Null => choices.push(self.terms.add(Term::Is(Kind::Null))),
                Json::Bool(true) => choices.push(self.terms.add(Term::Is(Kind::True))),
                Json::Bool(false) => choices.push(self.terms.add(Term::Is(Kind::False))),
                Json::Number(_) => match self.algebra.number(value)? {
                    Number::Exact(number) => numbers.push(number),
                    Number::Within(range) => {
                        choices.push(self.near(*range, format!("the number {value}")))
                    }
                },
                Json::String(text) => strings.push(text.as_str()),
                Json::Array(items) => {
                    let items =
                        items.iter().map(|item| self.equal_to(item)).collect::<Step<_>>()?;
                    choices.push(self.terms.array_of(items));
                }
                Json::Object(fields) => {
                    let each = fields
                        .iter()
                        .map(|(key, it)| Ok((key.as_str().into(), self.equal_to(it)?)));
                    let entries = each.collect::<Step<_>>()?;
                    choices.push(self.terms.object_of(entries));
                }
            }
        }
        if !numbers.is_empty() {
            numbers.sort_unstable();
            numbers.dedup();
            choices.push(self.terms.add(Term::Numbers(numbers.into())));
        }
        if !strings.is_empty() {
            let language = self.algebra.rules.literals(strings.into_iter())?.into();
            choices.push(self.terms.add(Term::Matches(Texts { language, inexact: None })));
        }
        Ok(self.terms.any(choices))
    }

    fn equal_to(&mut self, value: &'a Json) -> Step<Literal> {
        deeper(|| self.one_of_values(std::slice::from_ref(value)))
    }

    pub(super) fn numbers(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        for keywords in [
            [Keyword::Minimum, Keyword::ExclusiveMinimum],
            [Keyword::Maximum, Keyword::ExclusiveMaximum],
        ] {
            let is_low = keywords[0] == Keyword::Minimum;
            let bounds = self.algebra.read_bounds(schema, keywords[0], keywords[1])?;
            let present = keywords.into_iter().filter(|&keyword| schema.keywords.has(keyword));
            for (keyword, (number, is_open)) in present.zip(bounds) {
                let (bound, unsure) = match number {
                    Number::Exact(number) if is_open => (Excluded(number), Literal::FALSE),
                    Number::Exact(number) => (Included(number), Literal::FALSE),
                    Number::Within(around) => {
                        let inner = closed(if is_low { around.high } else { around.low });
                        let words = format!("`{}: {}`", keyword.name(), schema.text_of(keyword));
                        let words = if is_open { words + " with an open end" } else { words };
                        (inner, self.near(*around, words))
                    }
                };
                let mut range = Range::ALL;
                *(if is_low { &mut range.low } else { &mut range.high }) = bound;
                let sure = self.in_range(range);
                let within = self.terms.any([sure, unsure]);
                parts.push((keyword, self.terms.only_for(Kind::Number, within)));
            }
        }
        let multiples = match if_supported(self.algebra.read_divisor(schema))? {
            Some(None) => return Ok(()),
            Some(step) => self.in_range(Range { step, ..Range::ALL }),
            None => {
                let words = format!("`multipleOf: {}`", schema.text_of(Keyword::MultipleOf));
                self.terms.add(Term::Opaque(words.into()))
            }
        };
        parts.push((Keyword::MultipleOf, self.terms.only_for(Kind::Number, multiples)));
        Ok(())
    }

    pub(super) fn strings(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        let mut sets = Vec::new();
        if let Some(pattern) =
            self.algebra.typed(schema, Keyword::Pattern, "a string", Json::as_str)?
        {
            sets.push((Keyword::Pattern, self.pattern(pattern)?));
        }
        if let Some(name) = self.algebra.typed(schema, Keyword::Format, "a string", Json::as_str)?
            && let Some(language) = self.algebra.format(name)
        {
            let draft = self.algebra.documents.oldest_draft(schema.source.node);
            let texts = if draft >= formats::first_draft(name) {
                Texts::new(language, || format!("the format `{name}`"))
            } else {
                // Some validators assert it, as our grammars do, and others take any string.
                let language = Language { maybe: self.algebra.anything, ..language };
                Texts::new(language, || {
                    format!("the format `{name}` in a draft that doesn't define it")
                })
            };
            sets.push((Keyword::Format, texts));
        }
        if let Some((keyword, language)) = self.algebra.content(schema) {
            sets.push((keyword, Texts::new(language, || format!("`{}`", keyword.name()))));
        }
        for (keyword, texts) in sets {
            let matches = self.terms.add(Term::Matches(texts));
            parts.push((keyword, self.terms.only_for(Kind::String, matches)));
        }
        let keywords = [Keyword::MinLength, Keyword::MaxLength];
        self.bounds(schema, keywords, Kind::String, Term::MinLength, parts)
    }

    /// Of a pattern that can't be enforced, such as one with a back-reference, nothing is known.
    pub(super) fn pattern(&mut self, pattern: &'a str) -> Step<Texts> {
        let unknown = Language { maybe: self.algebra.anything, ..Language::default() };
        let language = if_supported(self.algebra.pattern(pattern))?.unwrap_or(unknown);
        Ok(Texts::new(language, || format!("the pattern {}", Json::from(pattern))))
    }

    pub(super) fn quotes(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        if schema.keywords.get(Keyword::Quote).is_none_or(|value| *value == false) {
            return Ok(());
        }
        let names = schema.text_of(Keyword::Quote);
        if !self.quotes.contains_key(&names) {
            let set = self.algebra.keep_quotes(schema, Set::everything(self.algebra.anything))?;
            let quoted = if self.algebra.rules.unsourced.take().is_some() {
                self.terms.add(Term::Opaque(format!("`x-quote: {names}` with no source").into()))
            } else {
                let text = Term::Matches(Texts { language: set.strings.open, inexact: None });
                let number = Term::Numbers(set.numbers.points.into_keys().collect());
                let either = [text, number].map(|term| self.terms.add(term));
                self.terms.any(either)
            };
            let both = [Kind::String, Kind::Number].map(|kind| self.terms.only_for(kind, quoted));
            self.quotes.insert(names.clone(), self.terms.all(both));
        }
        parts.push((Keyword::Quote, self.quotes[&names]));
        Ok(())
    }
}

impl Schema<'_> {
    /// A keyword's value, as JSON text.
    pub(super) fn text_of(&self, keyword: Keyword) -> String {
        self.keywords.get(keyword).map(Json::to_string).unwrap_or_default()
    }
}
