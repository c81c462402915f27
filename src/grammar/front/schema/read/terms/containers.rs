//! Terms for the keywords of arrays and objects.

use std::rc::Rc;

use super::{Parts, Schema, TermReader};
use crate::grammar::front::schema::algebra::{Language, Step};
use crate::grammar::front::schema::compare::terms::{Entries, Kind, Literal, Name, Term, Texts};
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::Json;

impl<'a> TermReader<'a, '_> {
    /// A lower and an upper bound on a count. `at_least` makes the atom for a lower one.
    pub(super) fn bounds(
        &mut self,
        schema: &Schema<'a>,
        [lower, upper]: [Keyword; 2],
        kind: Kind,
        at_least: impl Fn(u32) -> Term,
        parts: &mut Parts,
    ) -> Step<()> {
        let (min, max) = self.algebra.bounds(schema, lower, upper)?;
        if min > 0 {
            let has_enough = self.terms.add(at_least(min));
            parts.push((lower, self.terms.only_for(kind, has_enough)));
        }
        if let Some(max) = max {
            parts.push((upper, !self.terms.add(at_least(max + 1))));
        } else if schema.keywords.has(upper) {
            // The bound is so high that a grammar leaves it out. Some huge values are still past it.
            let words = format!("`{}: {}`", upper.name(), schema.text_of(upper));
            let huge = self.terms.add(at_least(i32::MAX.unsigned_abs()));
            let is_past = self.terms.add(Term::Opaque(words.into()));
            parts.push((upper, !self.terms.all([huge, is_past])));
        }
        Ok(())
    }

    pub(super) fn arrays(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        let (first, others) = schema.item_keywords();
        let prefix = self.list(schema, first)?;
        for (at, &item) in prefix.iter().enumerate() {
            parts.push((first, !self.terms.add(Term::Item(at, !item))));
        }
        if let Some(item) = self.inner(schema, others)? {
            parts.push((others, self.all_items(prefix.len(), item)));
        }
        let counting = |item| move |min| Term::Items { from: 0, item, min };
        let lengths = [Keyword::MinItems, Keyword::MaxItems];
        self.bounds(schema, lengths, Kind::Array, counting(Literal::TRUE), parts)?;
        if let Some(item) = self.inner(schema, Keyword::Contains)? {
            let counts = [Keyword::MinContains, Keyword::MaxContains];
            self.bounds(schema, counts, Kind::Array, counting(item), parts)?;
            if !schema.keywords.has(Keyword::MinContains) {
                let has_one = self.terms.add(counting(item)(1));
                parts.push((Keyword::Contains, self.terms.only_for(Kind::Array, has_one)));
            }
        }
        let keyword = Keyword::UniqueItems;
        if self.algebra.typed(schema, keyword, "true or false", Json::as_bool)? == Some(true) {
            parts.push((keyword, !self.terms.add(Term::HasRepeat)));
        }
        Ok(())
    }

    /// That each item from a position on is in a set.
    pub(super) fn all_items(&mut self, from: usize, item: Literal) -> Literal {
        match item {
            Literal::TRUE => item,
            _ => !self.terms.add(Term::Items { from, item: !item, min: 1 }),
        }
    }

    /// That each of these keys has a value in a set.
    pub(super) fn all_keys(&mut self, keys: Texts, except: &Rc<[Name]>, value: Literal) -> Literal {
        let wrong = Entries { keys, except: Rc::clone(except), value: !value };
        if value == Literal::TRUE { value } else { !self.terms.add(Term::SomeKey(wrong)) }
    }

    /// The keys that match none of the patterns.
    pub(super) fn unmatched(&mut self, patterns: &[&'a str]) -> Step<Texts> {
        let (mut keys, mut inexact) = (Language::from(self.algebra.anything), Vec::new());
        for pattern in patterns {
            let matched = self.pattern(pattern)?;
            keys = keys.minus(matched.language, &mut self.algebra.rules.regexes);
            inexact.extend(matched.inexact);
        }
        inexact.sort_unstable();
        Ok(Texts::new(keys, || format!("the keys outside {}", inexact.join(" and "))))
    }

    pub(super) fn objects(&mut self, schema: &Schema<'a>, parts: &mut Parts) -> Step<()> {
        let (mut names, mut patterns, none) = (Vec::new(), Vec::new(), Rc::from([]));
        for (name, source) in self.algebra.map(schema, Keyword::Properties)? {
            let value = self.subschema(source)?;
            parts.push((Keyword::Properties, !self.terms.add(Term::Key(name.into(), !value))));
            names.push(Name::from(name));
        }
        for (pattern, source) in self.algebra.map(schema, Keyword::PatternProperties)? {
            let (keys, value) = (self.pattern(pattern)?, self.subschema(source)?);
            parts.push((Keyword::PatternProperties, self.all_keys(keys, &none, value)));
            patterns.push(pattern);
        }
        if let Some(value) = self.inner(schema, Keyword::AdditionalProperties)? {
            names.sort_unstable();
            let keys = self.unmatched(&patterns)?;
            parts.push((Keyword::AdditionalProperties, self.all_keys(keys, &names.into(), value)));
        }
        if let Some(refused) = self.refused_names(schema)? {
            parts.push((Keyword::PropertyNames, self.all_keys(refused, &none, Literal::FALSE)));
        }
        if let Some(names) = self.algebra.keyword(schema, Keyword::Required) {
            let present = self.all_present(names)?;
            parts.push((Keyword::Required, self.terms.only_for(Kind::Object, present)));
        }
        let counts = [Keyword::MinProperties, Keyword::MaxProperties];
        self.bounds(schema, counts, Kind::Object, Term::MinKeys, parts)?;
        for keyword in
            [Keyword::Dependencies, Keyword::DependentRequired, Keyword::DependentSchemas]
        {
            for (name, source) in self.algebra.map(schema, keyword)? {
                let demand = match self.algebra.documents.value(source.node) {
                    names @ Json::Array(_) => self.all_present(names)?,
                    _ => self.subschema(source)?,
                };
                let is_present = self.present(name);
                parts.push((keyword, self.terms.any([!is_present, demand])));
            }
        }
        Ok(())
    }

    /// The keys that `propertyNames` refuses.
    fn refused_names(&mut self, schema: &Schema<'a>) -> Step<Option<Texts>> {
        let Some(names) = self.algebra.subschema(schema, Keyword::PropertyNames)? else {
            return Ok(None);
        };
        let allowed = self.algebra.set(names)?;
        let regexes = &mut self.algebra.rules.regexes;
        let allowed = allowed.strings.language(regexes);
        let refused = Language::from(self.algebra.anything).minus(allowed, regexes);
        Ok(Some(Texts::new(refused, || {
            let text = schema.text_of(Keyword::PropertyNames);
            // With a reference or a quote in it, the same text may mean something else in the other schema.
            match text.contains("\"$") || text.contains(Keyword::Quote.name()) {
                true => format!("`propertyNames: {text}` in the {} schema", self.side),
                false => format!("`propertyNames: {text}`"),
            }
        })))
    }

    pub(super) fn present(&mut self, name: &str) -> Literal {
        self.terms.add(Term::Key(name.into(), Literal::TRUE))
    }

    fn all_present(&mut self, names: &Json) -> Step<Literal> {
        let names = names.as_array().and_then(|all| all.iter().map(Json::as_str).collect());
        let names: Vec<_> =
            names.ok_or_else(|| self.algebra.malformed("an array of the names of properties"))?;
        self.algebra.spend(8 * names.len())?;
        let each = Vec::from_iter(names.into_iter().map(|name| self.present(name)));
        Ok(self.terms.all(each))
    }
}
