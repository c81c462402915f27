//! Arguments written one by one between tags, with strings unquoted.
//!
//! Without quotes, `7` could be a number or a string. It is read as a number if that argument can
//! be any number at all, and so the grammar never lets such an argument be the string `7`. The
//! same goes for the other types. [`Kinds`] is what both sides decide this by.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::format::Tags;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::front::json::{Json, split_json};
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{self, Arguments, Input, Values};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Member, Rules, Unordered};
use crate::limits::{Limit, Limits};

/// JSON's words, each with Python's, which templates write and models copy.
const WORDS: [(&str, &str); 3] = [("null", "None"), ("true", "True"), ("false", "False")];

/// Which types other than string an argument can have, in any of the schema's shapes.
#[derive(Clone, Copy, Default)]
struct Kinds {
    words: [bool; WORDS.len()],
    number: bool,
    array: bool,
    object: bool,
}

#[derive(Default)]
struct KindsByName {
    declared: HashMap<String, Kinds>,
    others: Kinds,
}

impl KindsByName {
    fn of(shapes: &[Arguments]) -> Self {
        let mut kinds = Self::default();
        for shape in shapes {
            for argument in &shape.declared {
                kinds.declared.entry(argument.name.clone()).or_default().add(&argument.values);
            }
            shape.others.iter().for_each(|(_, values)| kinds.others.add(values));
        }
        kinds
    }

    fn get(&self, name: &str) -> Kinds {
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

    fn words(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        WORDS.into_iter().zip(self.words).filter_map(|(word, has)| has.then_some(word))
    }

    /// The texts that [`Kinds::read`] doesn't take for strings.
    fn lookalikes(self) -> String {
        let words = self.words().flat_map(|(json, python)| [json, python]);
        let number = self.number.then_some(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?");
        let containers = self
            .array
            .then_some(r"\[(?s:.*)")
            .into_iter()
            .chain(self.object.then_some(r"\{(?s:.*)"));
        words.chain(number).chain(containers).collect::<Vec<_>>().join("|")
    }

    /// Reads a value and the tag after it. Gives the value as JSON text, and what follows.
    fn read<'a>(self, text: &'a str, after: &str) -> Option<(String, &'a str)> {
        if self.array && text.starts_with('[') || self.object && text.starts_with('{') {
            let (json, rest) = split_json(text)?;
            return Some((json.to_owned(), rest.strip_prefix(after)?));
        }
        let (raw, rest) = text.split_once(after)?;
        let json = match self.words().find(|&(json, python)| raw == json || raw == python) {
            Some((json, _)) => json.to_owned(),
            None if self.number && raw.parse::<Number>().is_ok() => raw.to_owned(),
            None => Value::from(raw).to_string(),
        };
        Some((json, rest))
    }
}

/// Reads the arguments that `text` starts with. Gives them as a JSON object, and what follows.
pub(super) fn read<'a>(
    mut text: &'a str,
    tags: Tags<'_>,
    parameters: Json<'_>,
) -> Option<(String, &'a str)> {
    // The grammar has been compiled from this schema, under whatever limits it needed.
    let limits =
        Limit::ALL.iter().fold(Limits::default(), |all, &limit| all.with(limit, u32::MAX.into()));
    let input = Input { schema: parameters, documents: &[], options: &super::argument_options() };
    let shapes = schema::arguments_into(&mut Rules::new(limits), input, &mut Vec::new());
    let kinds = KindsByName::of(&shapes.ok()?);
    let mut entries = Vec::new();
    while let Some(rest) = text.strip_prefix(tags.before) {
        let (name, rest) = rest.split_once(tags.between)?;
        let (value, rest) = kinds.get(name).read(rest, tags.after)?;
        entries.push(format!("{}:{value}", Value::from(name)));
        text = rest;
    }
    Some((format!("{{{}}}", entries.join(",")), text))
}

pub(super) fn lower(
    markers: &mut Markers<'_>,
    tags: Tags<'_>,
    input: Input<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    let shapes = schema::arguments_into(markers.rules, input, warnings)?;
    let mut lowering = TagLowering {
        before: markers.exact(tags.before)?,
        between: markers.exact(tags.between)?,
        after: markers.exact(tags.after)?,
        names: markers.ending_at(tags.between),
        strings: markers.ending_at(tags.after),
        kinds: KindsByName::of(&shapes),
        tags,
        rules: markers.rules,
    };
    let shapes: Vec<_> = shapes.iter().map(|shape| lowering.shape(shape)).collect::<Result<_>>()?;
    Ok(markers.rules.alt(shapes))
}

struct TagLowering<'a> {
    rules: &'a mut Rules,
    tags: Tags<'a>,
    before: ExprId,
    between: ExprId,
    after: ExprId,
    /// The names and the strings that their closing tags can end.
    names: Rx,
    strings: Rx,
    kinds: KindsByName,
}

impl TagLowering<'_> {
    fn shape(&mut self, shape: &Arguments) -> Result<ExprId> {
        let mut members = Vec::new();
        for argument in &shape.declared {
            self.rules.spend(argument.name.len())?;
            if !self.rules.matches(self.names, &argument.name)? {
                let message = format!(
                    "the argument {:?} holds {:?}, which ends a name in this format",
                    argument.name, self.tags.between
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let name = self.rules.literal(&argument.name);
            match self.entry(name, &argument.values, self.kinds.get(&argument.name))? {
                Rules::NOTHING if argument.required => return Ok(Rules::NOTHING),
                Rules::NOTHING => {}
                entry => members.push(Member { entry, required: argument.required }),
            }
        }
        let mut others = Vec::new();
        for (names, values) in &shape.others {
            let regexes = &mut self.rules.regexes;
            let declared: Vec<_> =
                self.kinds.declared.keys().map(|name| regexes.literal(name)).collect();
            let (names, declared) = (regexes.and(&[*names, self.names]), regexes.alt(&declared));
            let names = regexes.minus(names, declared);
            let name = self.rules.text(names);
            others.push(self.entry(name, values, self.kinds.others)?);
        }

        let other = Some(self.rules.alt(others)).filter(|&other| other != Rules::NOTHING);
        if members.is_empty() {
            return Ok(self.rules.repeat(other.unwrap_or(Rules::NOTHING), shape.min, shape.max));
        }
        let (separator, place) = (Rules::EMPTY, Place::in_json(""));
        let entries =
            Unordered { members, other, separator, min: shape.min, max: shape.max, place };
        Ok(self.rules.add(Expr::Unordered(Box::new(entries))))
    }

    fn entry(&mut self, name: ExprId, values: &Values, kinds: Kinds) -> Result<ExprId> {
        let regexes = &mut self.rules.regexes;
        let mut strings = regexes.and(&[values.strings, self.strings]);
        let lookalikes = kinds.lookalikes();
        if !lookalikes.is_empty() && strings != Rx::NOTHING {
            let lookalikes = regexes.parse(&lookalikes, &mut self.rules.fuel)?;
            strings = regexes.minus(strings, lookalikes);
        }
        let mut ways =
            vec![self.rules.text(strings), values.numbers, values.arrays, values.objects];
        for (json, python) in WORDS.into_iter().filter(|(json, _)| values.words.contains(json)) {
            ways.extend([self.rules.literal(json), self.rules.literal(python)]);
        }
        let value = self.rules.alt(ways);
        Ok(self.rules.seq([self.before, name, self.between, value, self.after]))
    }
}
