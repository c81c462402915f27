//! Tells an unquoted string from the other types.
//!
//! Without quotes, `7` could be a number or a string. It is read as a number if that argument can
//! be any number at all, and so the grammar never lets such an argument be the string `7`. The
//! same goes for the other types. [`Kinds`] is what the grammar and the parser both decide this by.

use std::collections::HashMap;

use super::layout::Tags;
use crate::error::Result;
use crate::grammar::front::schema::{self, Arguments, Input, Notation, Values};
use crate::grammar::ir::rules::Rules;
use crate::json::Json;
use crate::json::WORDS;
use crate::limits::{Limit, Limits};

/// Which types other than string an argument can have, in any of the schema's shapes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kinds {
    words: [bool; WORDS.len()],
    number: bool,
    pub(super) array: bool,
    pub(super) object: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct KindsByName {
    pub(super) declared: HashMap<String, Kinds>,
    pub(super) others: Kinds,
}

impl KindsByName {
    pub(super) fn of(shapes: &[Arguments]) -> Self {
        let mut kinds = Self::default();
        for shape in shapes {
            for argument in &shape.declared {
                kinds.declared.entry(argument.name.clone()).or_default().add(&argument.values);
            }
            shape.others.iter().for_each(|(_, values)| kinds.others.add(values));
        }
        kinds
    }

    pub(super) fn of_schema(schema: &Json) -> Result<Self> {
        // The grammar has been compiled from this schema, under whatever limits it needed.
        let limits =
            Limit::ALL.iter().fold(Limits::default(), |all, &one| all.with(one, u32::MAX.into()));
        let input = Input { schema, documents: &[], options: &super::argument_options() };
        let rules = &mut Rules::new(limits);
        Ok(Self::of(&schema::arguments_into(rules, input, Notation::Json, &mut Vec::new())?))
    }

    pub(super) fn get(&self, name: &str) -> Kinds {
        self.declared.get(name).copied().unwrap_or(self.others)
    }
}

impl Kinds {
    fn add(&mut self, values: &Values) {
        for (has, (word, _)) in self.words.iter_mut().zip(WORDS) {
            *has |= values.words.contains(&word);
        }
        self.number |= values.numbers != Rules::NOTHING;
        self.array |= values.arrays != Rules::NOTHING;
        self.object |= values.objects != Rules::NOTHING;
    }

    /// Those of the types that are written after `between`. A format may say the type there.
    pub(super) fn after(self, between: &str, tags: &Tags) -> Self {
        let [_, number, boolean, null, array, object] =
            tags.betweens.each_ref().map(|own| own == between);
        let [has_null, has_true, has_false] = self.words;
        Self {
            words: [has_null && null, has_true && boolean, has_false && boolean],
            number: self.number && number,
            array: self.array && array,
            object: self.object && object,
        }
    }

    fn words(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        WORDS.into_iter().zip(self.words).filter_map(|(word, has)| has.then_some(word))
    }

    /// A pattern for the unquoted texts that are not taken for strings.
    pub(super) fn lookalikes(self) -> String {
        let words = self.words().flat_map(|(json, python)| [json, python]);
        let number = self.number.then_some(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?");
        let containers = [self.array.then_some(r"\[(?s:.*)"), self.object.then_some(r"\{(?s:.*)")];
        words.chain(number).chain(containers.into_iter().flatten()).collect::<Vec<_>>().join("|")
    }

    /// The JSON for an unquoted text that is a word or a number.
    pub(super) fn scalar(self, text: &str) -> Option<&str> {
        let word = self.words().find(|&(json, python)| text == json || text == python);
        let is_number = || {
            self.number
                && is_numeric(text)
                && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        };
        word.map(|(json, _)| json).or_else(|| is_number().then_some(text))
    }

    /// Whether an unquoted text that starts so could still be a word or a number.
    pub(super) fn may_be_scalar(self, start: &str) -> bool {
        self.words().any(|(json, python)| json.starts_with(start) || python.starts_with(start))
            || self.number && is_numeric(start)
    }
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte))
}
