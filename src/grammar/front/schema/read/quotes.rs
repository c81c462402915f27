//! `x-quote`, which allows only the strings and numbers that a source has.

use std::rc::Rc;

use super::Schema;
use crate::error::{ErrorKind, Place, Result};
use crate::grammar::front::schema::algebra::{Algebra, Numbers, Set, Spelling, Step, Strings};
use crate::grammar::front::schema::decimal::Decimal;
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::no_source;
use crate::limits::Limit;
use crate::quotes::{self, SOURCE, Sources};

impl<'a> Algebra<'a> {
    /// The members of a subschema's own set that its `x-quote` allows.
    pub(super) fn keep_quotes(&mut self, schema: &Schema<'a>, mut set: Set<'a>) -> Step<Set<'a>> {
        let Some(value) = self.keyword(schema, Keyword::Quote).filter(|it| **it != false) else {
            return Ok(set);
        };
        let expected = "`true`, the name of a source, or a list of names";
        let names = quotes::names_in(value).ok_or_else(|| self.malformed(expected))?;
        let (has_strings, has_numbers) = (!set.strings.is_empty(), !set.numbers.is_empty());
        if !has_strings && !has_numbers && set.arrays.len() + set.objects.len() > 0 {
            let error = self.error(ErrorKind::InvalidGrammar, "is only for strings and numbers");
            return Err(error.with_hint("put it on the items or the properties").into());
        } else if schema.source.node != NodeId::ROOT
            && self.documents.value(schema.source.node).get(SOURCE).is_some()
        {
            let error = self.error(ErrorKind::InvalidGrammar, "has an `x-source` beside it");
            return Err(error.with_hint("sources go at the schema's root").into());
        }
        let sources = self.sources_named(names)?;
        if has_strings {
            let regexes = &mut self.rules.regexes;
            let quotes = match &sources {
                Some(sources) => regexes.members(sources.index()),
                None => regexes.minus(self.anything, Rx::EMPTY),
            };
            set.strings = self.intersect_strings(&set.strings, &Strings::of(quotes.into()))?;
        }
        if let Some(sources) = sources.filter(|_| has_numbers) {
            let written = self.numbers_of(&sources)?;
            set.numbers = self.intersect_numbers(&set.numbers, &written)?;
        }
        if set.is_empty() {
            self.emptied_by.insert(schema.source, self.keyword_ref);
        }
        Ok(set)
    }

    /// With no names, all sources. `None` if a request is yet to give them.
    fn sources_named(&mut self, names: Vec<&'a str>) -> Step<Option<Rc<Sources>>> {
        if let Some(known) = self.memory.sources.get(&names) {
            return Ok(Some(Rc::clone(known)));
        }
        let sources = if names.is_empty() {
            self.all_sources()?
        } else {
            let Some(all) = self.sources_named(Vec::new())? else { return Ok(None) };
            let known = Vec::from_iter(all.iter().map(|(name, _)| name));
            self.spend(known.len() * names.len())?;
            if let Some(name) = names.iter().find(|name| !known.contains(name)) {
                let predicate = format!("names {name:?}, which is not a source");
                let hint = format!("the sources include {:?}", &known[..known.len().min(8)]);
                let error = self.error(ErrorKind::InvalidGrammar, &predicate);
                return Err(error.with_hint(hint).into());
            }
            let some = all.named(&names);
            // Each set of names has an index of its own.
            self.spend(some.bytes())?;
            some
        };
        if sources.is_empty() {
            let place = self.place(self.keyword_ref);
            if !self.rules.may_lack_sources {
                return Err(no_source(place).into());
            }
            self.rules.unsourced.get_or_insert(place);
            return Ok(None);
        }
        Ok(Some(Rc::clone(self.memory.sources.entry(names).or_insert(sources.into()))))
    }

    fn all_sources(&mut self) -> Step<Sources> {
        let place = Place::in_json(format!("{}/{SOURCE}", self.documents.pointer(NodeId::ROOT)));
        let Some(own) = self.documents.value(NodeId::ROOT).get(SOURCE) else {
            self.check(Limit::QuotedBytes, self.given_sources.bytes())?;
            self.rules.given_sources = self.given_sources.clone();
            return Ok(self.given_sources.clone());
        };
        let own = Sources::read(own).filter(|own| !own.is_empty()).ok_or_else(|| {
            let message = "`x-source` must be a text, or a list or an object of one or more texts";
            crate::Error::new(ErrorKind::InvalidGrammar, message).at(place.clone())
        })?;
        self.rules
            .limits
            .check(Limit::QuotedBytes, own.bytes())
            .map_err(|it| it.at(place.clone()))?;
        if self.has_own_sources {
            self.warn("the schema has `x-source`, so no other source is used".into(), |_| place);
        }
        Ok(own)
    }

    fn numbers_of(&mut self, sources: &Rc<Sources>) -> Step<Rc<Numbers>> {
        self.pads_numbers = true;
        if let Some(known) = self.memory.quoted_numbers.get(&Rc::as_ptr(sources)) {
            return Ok(Rc::clone(known));
        }
        let mut numbers = Numbers::default();
        for (_, text) in sources.iter() {
            quotes::numbers::for_each(text, |_, numeral| -> Result<()> {
                // A reader that makes a float of it must get it back.
                let is_exact =
                    |it: &Decimal| it.is_whole() || Decimal::of_float(it.to_float()) == *it;
                let number = Decimal::parse(numeral).filter(|it| it.to_float().is_finite());
                let is_new =
                    number.filter(is_exact).map(|it| numbers.points.insert(it, Spelling::Any));
                self.rules.spend(if is_new == Some(None) { 48 } else { 2 })
            })?;
        }
        let known = self.memory.quoted_numbers.entry(Rc::as_ptr(sources));
        Ok(Rc::clone(known.or_insert(numbers.into())))
    }
}
