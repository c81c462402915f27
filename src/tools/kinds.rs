//! Tells an unquoted string from the other types.
//!
//! Without quotes, `7` could be a number or a string. It is read as a number if that argument can
//! be any number at all, and so the grammar never lets such an argument be the string `7`. The
//! same goes for the other types. [`Kinds`] is what the grammar and the parser both decide this by.
//!
//! Three cases go by more than the type. If the schema lists the string `None`, that text is the
//! string, and null is written only as `null`. If it lists the string `1` and doesn't allow that number,
//! the text is the string. And if the schema has several *shapes*, such as the
//! branches of a `oneOf`, each has its own words and numbers; see `parse/doubts.rs`.

use std::collections::{BTreeSet, HashMap};

use super::layout::Tags;
use crate::error::Result;
use crate::grammar::front::schema::{self, Arguments, Input, Notation, Values};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, Rules};
use crate::json::Json;
use crate::json::WORDS;
use crate::limits::{Limit, Limits};
use crate::quotes::Sources;

/// Which types other than string an argument can have, in any of the schema's shapes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kinds {
    /// For each word, whether JSON's spelling stands for it, and whether Python's does.
    words: [[bool; 2]; WORDS.len()],
    number: bool,
    pub(super) array: bool,
    pub(super) object: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct KindsByName {
    pub(super) declared: HashMap<String, Kinds>,
    pub(super) others: Kinds,
    /// For each shape, the kinds of its declared arguments that can be strings. It has none if the
    /// format has quotes or says the type.
    shapes: Vec<HashMap<String, InShape>>,
    /// What its quotes were taken from, for the parser to compile the schema again.
    pub(super) sources: Sources,
}

#[derive(Clone, Debug)]
struct InShape {
    kinds: Kinds,
    /// The listed strings that look like numbers which the argument can't be.
    numerals: BTreeSet<String>,
}

impl InShape {
    fn is_string(&self, text: &str) -> bool {
        self.kinds.scalar(text).is_none() || self.numerals.contains(text)
    }
}

impl KindsByName {
    pub(super) fn of(shapes: &[Arguments], rules: &mut Rules, tags: &Tags) -> Result<Self> {
        let mut kinds = Self::default();
        for shape in shapes {
            let mut of_strings = HashMap::new();
            for argument in &shape.declared {
                let (name, values) = (&argument.name, &argument.values);
                let mut own = Kinds::of(values);
                if tags.is_untyped() && values.strings != Rx::NOTHING {
                    own.give_up_listed(values.strings, rules)?;
                    let numerals = spare_numerals(values, rules)?;
                    of_strings.insert(name.clone(), InShape { kinds: own, numerals });
                }
                kinds.declared.entry(name.clone()).or_default().add(own);
            }
            kinds.shapes.push(of_strings);
            shape.others.iter().for_each(|(_, values)| kinds.others.add(Kinds::of(values)));
        }
        Ok(kinds)
    }

    pub(super) fn of_schema(schema: &Json, tags: &Tags, sources: &Sources) -> Result<Self> {
        // The grammar has been compiled from this schema, under whatever limits it needed.
        let limits =
            Limit::ALL.iter().fold(Limits::default(), |all, &one| all.with(one, u32::MAX.into()));
        let input = Input { schema, documents: &[], options: &super::argument_options(sources) };
        let rules = &mut Rules::new(limits);
        let shapes = schema::arguments_into(rules, input, Notation::Json, &mut Vec::new())?;
        Ok(Self { sources: sources.clone(), ..Self::of(&shapes, rules, tags)? })
    }

    pub(super) fn get(&self, name: &str) -> Kinds {
        self.declared.get(name).copied().unwrap_or(self.others)
    }

    pub(super) fn shape_count(&self) -> usize {
        self.shapes.len()
    }

    /// An argument's kinds in one shape. Lists and objects are those of all shapes, since the
    /// parser must know at a value's start how to find its end.
    pub(super) fn in_shape(&self, shape: usize, name: &str) -> Kinds {
        let all = self.get(name);
        self.shapes[shape].get(name).map_or(all, |own| Kinds {
            words: own.kinds.words,
            number: own.kinds.number,
            ..all
        })
    }

    /// The strings of an argument in one shape that look like numbers, and are read as strings all the same.
    pub(super) fn numerals(&self, shape: usize, name: &str) -> impl Iterator<Item = &str> {
        self.shapes[shape].get(name).into_iter().flat_map(|own| &own.numerals).map(String::as_str)
    }

    /// Whether this shape would take this word or number for a string.
    pub(super) fn is_string_in(&self, shape: usize, name: &str, text: &str) -> bool {
        self.shapes[shape].get(name).is_some_and(|own| own.is_string(text))
    }

    /// Whether some shape would take this word or number for a string.
    pub(super) fn may_be_string(&self, name: &str, text: &str) -> bool {
        (0..self.shapes.len()).any(|shape| self.is_string_in(shape, name, text))
    }
}

/// The listed strings that no allowed number is written as.
fn spare_numerals(values: &Values, rules: &mut Rules) -> Result<BTreeSet<String>> {
    let mut spare = BTreeSet::from_iter(values.numerals.iter().cloned());
    let mut pending = vec![values.numbers];
    while let Some(numbers) = pending.pop().filter(|_| !spare.is_empty()) {
        match *rules.expr(numbers) {
            Expr::Text(rx) => {
                for text in &values.numerals {
                    if rules.matches(rx, text)? {
                        spare.remove(text);
                    }
                }
            }
            Expr::Alt(_) | Expr::Rule(_) => pending.extend(rules.parts(numbers)),
            // Any of them might be one of these numbers.
            _ => spare.clear(),
        }
    }
    Ok(spare)
}

impl Kinds {
    fn of(values: &Values) -> Self {
        Self {
            words: WORDS.map(|(word, _)| [values.words.contains(&word); 2]),
            number: values.numbers != Rules::NOTHING,
            array: values.arrays != Rules::NOTHING,
            object: values.objects != Rules::NOTHING,
        }
    }

    fn add(&mut self, other: Self) {
        for (has, other) in self.words.as_flattened_mut().iter_mut().zip(other.words.as_flattened())
        {
            *has |= other;
        }
        self.number |= other.number;
        self.array |= other.array;
        self.object |= other.object;
    }

    /// Leaves one spelling of a word to the string with that text, if `strings` lists it. They are
    /// taken to list it if they lack the same text with another last letter, which free text has.
    fn give_up_listed(&mut self, strings: Rx, rules: &mut Rules) -> Result<()> {
        for (has, (json, python)) in self.words.iter_mut().zip(WORDS) {
            let mut is_listed = |text: &str| -> Result<bool> {
                let other = format!("{}q", &text[..text.len() - 1]);
                Ok(rules.matches(strings, text)? && !rules.matches(strings, &other)?)
            };
            if has[0] && is_listed(python)? {
                has[1] = false;
            } else if has[0] && is_listed(json)? {
                has[0] = false;
            }
        }
        Ok(())
    }

    /// Those of the types that are written after `between`. A format may say the type there.
    pub(super) fn after(self, between: &str, tags: &Tags) -> Self {
        let [_, number, boolean, null, array, object] =
            tags.betweens.each_ref().map(|own| own == between);
        let [has_null, has_true, has_false] = self.words;
        let only_if = |is_here: bool, has: [bool; 2]| has.map(|has| has && is_here);
        Self {
            words: [
                only_if(null, has_null),
                only_if(boolean, has_true),
                only_if(boolean, has_false),
            ],
            number: self.number && number,
            array: self.array && array,
            object: self.object && object,
        }
    }

    /// Each text that stands for a word, after JSON's spelling of that word.
    fn words(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = WORDS.into_iter().flat_map(|(json, python)| [(json, json), (json, python)]);
        all.zip(self.words.into_iter().flatten()).filter_map(|(word, has)| has.then_some(word))
    }

    pub(super) fn spellings_of(self, word: &str) -> impl Iterator<Item = &'static str> {
        self.words().filter_map(move |(json, text)| (json == word).then_some(text))
    }

    /// A pattern for the unquoted texts that are not taken for strings.
    pub(super) fn lookalikes(self) -> String {
        let words = self.words().map(|(_, text)| text);
        let number = self.number.then_some(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?");
        let containers = [self.array.then_some(r"\[(?s:.*)"), self.object.then_some(r"\{(?s:.*)")];
        words.chain(number).chain(containers.into_iter().flatten()).collect::<Vec<_>>().join("|")
    }

    /// The JSON for an unquoted text that is a word or a number.
    pub(super) fn scalar(self, text: &str) -> Option<&str> {
        let word = self.words().find(|&(_, spelling)| text == spelling);
        let is_number = || {
            self.number
                && is_numeric(text)
                && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        };
        word.map(|(json, _)| json).or_else(|| is_number().then_some(text))
    }

    /// Whether an unquoted text that starts so could still be a word or a number.
    pub(super) fn may_be_scalar(self, start: &str) -> bool {
        self.words().any(|(_, spelling)| spelling.starts_with(start))
            || self.number && is_numeric(start)
    }
}

fn is_numeric(text: &str) -> bool {
    text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte))
}
