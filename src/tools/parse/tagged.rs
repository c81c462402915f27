//! Turns arguments that are written one by one into a JSON object, as they arrive.

use std::sync::Arc;

use super::doubts::{Doubt, settle};
use super::input::{Cursor, Input, Stall, Step};
use super::value::ValueReader;
use crate::json::Json;
use crate::tools::kinds::{Kinds, KindsByName};
use crate::tools::layout::{Notation, StringForm, Tags};

#[derive(Clone, Debug)]
pub(super) struct TaggedReader {
    kinds: Arc<KindsByName>,
    /// The name of the latest argument.
    name: Option<String>,
    state: State,
    doubts: Vec<Doubt>,
    /// The JSON from the first doubt on, which is kept back until the arguments end.
    held: String,
}

#[derive(Clone, Debug)]
enum State {
    BetweenArguments,
    Name,
    /// At the start of a value, which is a string or has one of these types.
    Value(Kinds),
    /// In a string that is written as it is, with this after it.
    Raw {
        close: String,
    },
    Nested(ValueReader),
    AfterValue,
}

impl TaggedReader {
    pub(super) fn new(kinds: Arc<KindsByName>) -> Self {
        Self {
            kinds,
            name: None,
            state: State::BetweenArguments,
            doubts: Vec::new(),
            held: String::new(),
        }
    }

    /// Reads to the end of the arguments. After a stall, another call goes on where this stopped.
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        tags: &Tags,
        notation: &Notation,
        schema: &Json,
        json: &mut String,
    ) -> Step<()> {
        json.push_str(&std::mem::take(&mut self.held));
        json.extend(json.is_empty().then_some('{'));
        let step = self.read_arguments(input, tags, notation, json);
        match (self.doubts.first(), step) {
            (None, _) => {}
            (Some(first), Err(_)) => self.held = json.split_off(first.range.start),
            (Some(_), Ok(())) => {
                if let Some(settled) = settle(json, &self.doubts, &self.kinds, schema) {
                    *json = settled;
                }
            }
        }
        step
    }

    fn read_arguments(
        &mut self,
        input: &mut Input,
        tags: &Tags,
        notation: &Notation,
        json: &mut String,
    ) -> Step<()> {
        loop {
            self.state = match &mut self.state {
                State::BetweenArguments => {
                    let separator = if self.name.is_some() { &*tags.separator } else { "" };
                    let lead = [separator, &tags.before].concat();
                    if !has_argument(input.cursor(), &lead, tags)? {
                        json.push('}');
                        return Ok(());
                    }
                    input.at += lead.len();
                    State::Name
                }
                State::Name => self.read_name(input, tags, json)?,
                State::Value(kinds) => {
                    let (from, start) = (input.at, json.len());
                    let state = begin_value(input, tags, notation, *kinds, json)?;
                    let (name, text) =
                        (self.name.as_deref().unwrap_or_default(), &input.text[from..input.at]);
                    if matches!(state, State::AfterValue) && self.kinds.may_be_string(name, text) {
                        let range = start..json.len();
                        self.doubts.push(Doubt { name: name.into(), text: text.into(), range });
                    }
                    state
                }
                State::Raw { close } => {
                    input.copy_raw(&tags.value_ends(close), json)?;
                    input.expect(close)?;
                    json.push('"');
                    State::AfterValue
                }
                State::Nested(reader) => {
                    reader.read(input, notation, json)?;
                    State::AfterValue
                }
                State::AfterValue => {
                    input.expect(&tags.after(self.name.as_deref().unwrap_or_default()))?;
                    State::BetweenArguments
                }
            };
        }
    }

    fn read_name(&mut self, input: &mut Input, tags: &Tags, json: &mut String) -> Step<State> {
        let cursor = input.cursor();
        let (name, true) = cursor.until(&[&tags.name_end]) else { return Err(cursor.ran_out()) };
        let between = cursor.skip(name.len()).longest(tags.betweens.iter().map(String::as_str))?;
        let between = between.ok_or(Stall::Malformed)?;
        json.extend(self.name.is_some().then_some(','));
        json.push_str(&format!("{}:", serde_json::Value::from(name)));
        let kinds = self.kinds.get(name).after(between, tags);
        self.name = Some(name.into());
        input.at += name.len() + between.len();
        Ok(State::Value(kinds))
    }
}

/// Whether an argument comes next, which would begin with `lead`.
fn has_argument(cursor: Cursor<'_>, lead: &str, tags: &Tags) -> Step<bool> {
    let closings = tags.closings.iter().map(String::as_str);
    Ok(cursor.longest([lead].into_iter().chain(closings))? == Some(lead))
}

fn begin_value(
    input: &mut Input,
    tags: &Tags,
    notation: &Notation,
    kinds: Kinds,
    json: &mut String,
) -> Step<State> {
    let first = input.peek()?;
    let mut raw: Option<(&str, &str)> = None;
    let mut is_quoted = false;
    for form in &tags.strings {
        match form {
            StringForm::Raw { open, close } => {
                let is_longer = open.len() > raw.map_or(0, |(other, _)| other.len());
                if is_longer && input.cursor().begins(open)? {
                    raw = Some((open, close));
                }
            }
            StringForm::Quoted => is_quoted = input.cursor().longest(notation.quotes())?.is_some(),
        }
    }
    if let Some((open, close)) = raw {
        input.at += open.len();
        json.push('"');
        return Ok(State::Raw { close: close.into() });
    }
    if is_quoted || kinds.array && first == '[' || kinds.object && first == '{' {
        return Ok(State::Nested(ValueReader::default()));
    }
    let (text, has_ended) = input.cursor().until(&tags.value_ends(""));
    if !has_ended && kinds.may_be_scalar(text) {
        return Err(input.cursor().ran_out());
    }
    if let Some(scalar) = kinds.scalar(text).filter(|_| has_ended) {
        json.push_str(scalar);
        input.at += text.len();
        return Ok(State::AfterValue);
    }
    json.push('"');
    Ok(State::Raw { close: String::new() })
}
