//! Arrays and objects.

use rustc_hash::FxHashMap;

use super::phrases::shown;
use super::{AT_THE_END, Check, Checker, Open, Tail};
use crate::grammar::front::schema::algebra::{Source, Step};
use crate::grammar::front::schema::keywords::Keyword;
use crate::json::{Json, Map};

impl<'a> Checker<'a> {
    pub(super) fn containers(&mut self, check: &mut Check<'a, '_>) -> Step<()> {
        match check.value {
            Json::Array(items) => self.array(check, items),
            Json::Object(fields) => self.object(check, fields),
            _ => Ok(()),
        }
    }

    /// This comes last, since it needs to know what the other keywords have evaluated.
    pub(super) fn unevaluated(&mut self, check: &mut Check<'a, '_>) -> Step<()> {
        let keyword = if check.value.is_array() {
            Keyword::UnevaluatedItems
        } else {
            Keyword::UnevaluatedProperties
        };
        let Some(source) = self.algebra.inner(&check.schema, keyword)? else { return Ok(()) };
        for index in 0..check.value.children().count() {
            if !check.found.evaluated.contains(&index) {
                self.entry(check, keyword, source, index)?;
            }
        }
        Ok(())
    }

    /// Applies a keyword's subschema to one entry.
    fn entry(
        &mut self,
        check: &mut Check<'a, '_>,
        keyword: Keyword,
        source: Source,
        index: usize,
    ) -> Step<()> {
        check.found.evaluated.insert(index);
        if *self.algebra.documents.value(source.node) != false {
            let found = self.apply_to_entry(check, source, index)?;
            check.found.extend(found);
            return Ok(());
        }
        let entry = match check.value {
            Json::Object(fields) => {
                format!("the key {}", shown(&fields.keys()[index].as_str().into()))
            }
            _ => format!("item {index}"),
        };
        self.refuse(
            check,
            keyword,
            Some(index),
            format!("{entry} is not allowed by {}", keyword.name()),
        );
        Ok(())
    }

    fn array(&mut self, check: &mut Check<'a, '_>, items: &[Json]) -> Step<()> {
        self.count(check, [Keyword::MinItems, Keyword::MaxItems], items.len())?;
        let (first, others) = check.schema.item_keywords();
        let (prefix, rest) =
            (self.algebra.list(&check.schema, first)?, self.algebra.inner(&check.schema, others)?);
        for index in 0..items.len() {
            if let Some((keyword, source)) =
                prefix.get(index).map(|&it| (first, it)).or(rest.map(|it| (others, it)))
            {
                self.entry(check, keyword, source, index)?;
            }
        }
        let is_last_whole = check.open.depth <= 1 && check.open.tail == Tail::Whole;
        let whole = &items[..items.len().saturating_sub((!is_last_whole).into())];
        if check.schema.keywords.get(Keyword::UniqueItems).is_some_and(|flag| *flag == true) {
            let mut seen = FxHashMap::default();
            for (index, item) in whole.iter().enumerate() {
                let meaning = self.meaning(item);
                self.algebra.spend(meaning.len())?;
                if let Some(earlier) = seen.insert(meaning, index) {
                    let message =
                        format!("item {index} repeats item {earlier}, against uniqueItems");
                    self.refuse(check, Keyword::UniqueItems, Some(index), message);
                }
            }
        }
        self.contains(check, whole.len())
    }

    /// Looks at the first `len` items.
    fn contains(&mut self, check: &mut Check<'a, '_>, len: usize) -> Step<()> {
        let Some(source) = self.algebra.inner(&check.schema, Keyword::Contains)? else {
            return Ok(());
        };
        let mut count = 0;
        for index in 0..len {
            let found = self.apply_to_entry(check, source, index)?;
            if found.faults.is_empty() {
                count += 1;
                check.found.extend(found);
                check.found.evaluated.extend(check.schema.contains_evaluates().then_some(index));
            }
        }
        if count == 0 && check.is_whole() && !check.schema.keywords.has(Keyword::MinContains) {
            self.refuse_plainly(check, Keyword::Contains, AT_THE_END);
        }
        self.count(check, [Keyword::MinContains, Keyword::MaxContains], count)
    }

    fn object(&mut self, check: &mut Check<'a, '_>, fields: &Map) -> Step<()> {
        self.count(check, [Keyword::MinProperties, Keyword::MaxProperties], fields.len())?;
        let declared = FxHashMap::from_iter(self.algebra.map(&check.schema, Keyword::Properties)?);
        let patterns = self.algebra.map(&check.schema, Keyword::PatternProperties)?;
        let names = self.algebra.inner(&check.schema, Keyword::PropertyNames)?;
        let others = self.algebra.inner(&check.schema, Keyword::AdditionalProperties)?;
        self.algebra.spend(declared.len() + fields.len() * (1 + patterns.len()))?;
        for (index, key) in fields.keys().enumerate() {
            let mut sources =
                Vec::from_iter(declared.get(key.as_str()).map(|&it| (Keyword::Properties, it)));
            for &(pattern, source) in &patterns {
                let keys = self.algebra.pattern(pattern)?.maybe;
                sources.extend(
                    self.algebra
                        .matches(keys, key)?
                        .then_some((Keyword::PatternProperties, source)),
                );
            }
            if sources.is_empty() {
                sources.extend(others.map(|it| (Keyword::AdditionalProperties, it)));
            }
            sources
                .into_iter()
                .try_for_each(|(keyword, source)| self.entry(check, keyword, source, index))?;
            let key = Json::from(key.as_str());
            if let Some(names) = names
                && let Some(fault) = self.apply(names, &key, Open::NONE)?.faults.first()
            {
                let message =
                    format!("the key {} breaks propertyNames: {}", shown(&key), fault.message);
                self.refuse(check, Keyword::PropertyNames, Some(index), message);
            }
        }
        for name in missing(check, check.schema.keywords.get(Keyword::Required)) {
            self.refuse(
                check,
                Keyword::Required,
                AT_THE_END,
                format!("the required key {name} is missing"),
            );
        }
        self.dependencies(check, fields)
    }

    fn dependencies(&mut self, check: &mut Check<'a, '_>, fields: &Map) -> Step<()> {
        for keyword in
            [Keyword::Dependencies, Keyword::DependentRequired, Keyword::DependentSchemas]
        {
            for (key, source) in self.algebra.map(&check.schema, keyword)? {
                let demand = self.algebra.documents.value(source.node);
                if fields.contains_key(key) && demand.is_array() {
                    for name in missing(check, Some(demand)) {
                        let message = format!(
                            "the key {name} is missing, which {} demands with {}",
                            keyword.name(),
                            shown(&key.into())
                        );
                        self.refuse(check, keyword, AT_THE_END, message);
                    }
                } else if fields.contains_key(key) {
                    let found = self.apply(source, check.value, check.open)?;
                    check.found.extend(found);
                }
            }
        }
        Ok(())
    }
}

/// Those of some names that a finished object lacks.
fn missing(check: &Check<'_, '_>, names: Option<&Json>) -> Vec<String> {
    let names = names.filter(|_| check.is_whole()).into_iter().flat_map(Json::children);
    names
        .filter(|name| name.as_str().is_some_and(|it| check.value.get(it).is_none()))
        .map(shown)
        .collect()
}
