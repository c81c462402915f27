//! Takes a JSON object apart, field by field.
//!
//! A value stays text until it is asked for. So a schema reaches the library with every digit, and at any
//! depth, while all else is parsed by serde_json, which refuses deep nesting.

use std::fmt::{self, Display};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{ApiError, Result};

/// A value in the request.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) pointer: String,
    pub(super) text: &'a str,
}

/// The fields of an object that have not been taken yet. One that is `null` counts as absent.
pub(super) struct Fields<'a> {
    pointer: String,
    entries: IndexMap<String, &'a RawValue>,
}

impl<'a> Field<'a> {
    pub(super) fn root(text: &'a str) -> Self {
        Self { pointer: String::new(), text }
    }

    pub(super) fn parse<T: Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text).map_err(|error| {
            if self.pointer.is_empty() {
                return ApiError::at("", "invalid_json", format!("can't read the body: {error}"));
            }
            // The line and the column count from the start of the value, so they would mislead.
            let message = error.to_string();
            self.invalid(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        })
    }

    pub(super) fn fields(&self) -> Result<Fields<'a>> {
        let Entries(mut entries) = self.parse()?;
        entries.retain(|_, value| value.get() != "null");
        Ok(Fields { pointer: self.pointer.clone(), entries })
    }

    pub(super) fn items(&self) -> Result<impl Iterator<Item = Field<'a>>> {
        let items = self.parse::<Vec<&RawValue>>()?.into_iter().enumerate();
        Ok(items.map(|(index, item)| Field {
            pointer: format!("{}/{index}", self.pointer),
            text: item.get(),
        }))
    }

    pub(super) fn is_string(&self) -> bool {
        self.text.starts_with('"')
    }

    /// A list of strings, or one string.
    pub(super) fn strings(&self) -> Result<Vec<String>> {
        if self.is_string() { Ok(vec![self.parse()?]) } else { self.parse() }
    }

    pub(super) fn invalid(&self, message: impl Display) -> ApiError {
        ApiError::at(&self.pointer, "invalid_value", message)
    }

    pub(super) fn unsupported(&self, message: impl Display) -> ApiError {
        ApiError::at(&self.pointer, "unsupported_parameter", message)
    }
}

impl<'a> Fields<'a> {
    fn pointer_to(&self, name: &str) -> String {
        format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1"))
    }

    /// Leaves the field where it is.
    pub(super) fn peek(&self, name: &str) -> Option<Field<'a>> {
        let text = self.entries.get(name)?.get();
        Some(Field { pointer: self.pointer_to(name), text })
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Field<'a>> {
        let field = self.peek(name);
        self.entries.shift_remove(name);
        field
    }

    pub(super) fn value<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        self.take(name).map(|field| field.parse()).transpose()
    }

    /// Whether the field is there and `true`.
    pub(super) fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.value(name)?.unwrap_or(false))
    }

    pub(super) fn required(&mut self, name: &str) -> Result<Field<'a>> {
        self.take(name).ok_or_else(|| {
            ApiError::at(&self.pointer_to(name), "missing_required_parameter", "this is required")
        })
    }

    /// Takes a setting that has several names. They must not disagree.
    pub(super) fn take_any(&mut self, names: &[&str]) -> Result<Option<Field<'a>>> {
        let mut found = names.iter().filter_map(|name| self.take(name));
        let Some(first) = found.next() else { return Ok(None) };
        match found.find(|other| other.text != first.text) {
            Some(other) => Err(other.invalid(format!("this contradicts {}", first.pointer))),
            None => Ok(Some(first)),
        }
    }

    /// Takes fields that have no bearing on the answer.
    pub(super) fn skip(&mut self, names: &[&str]) {
        self.entries.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Refuses a field unless it has one of the values, given as JSON, that ask for nothing.
    pub(super) fn refuse_unless(&mut self, name: &str, idle: &[&str], why: &str) -> Result<()> {
        let Some(field) = self.take(name) else { return Ok(()) };
        let value = field.parse::<serde_json::Value>()?.to_string();
        if idle.contains(&&*value) { Ok(()) } else { Err(field.unsupported(why)) }
    }

    /// Refuses the first field that nothing has taken.
    pub(super) fn finish(self) -> Result<()> {
        let Some(name) = self.entries.keys().next() else { return Ok(()) };
        let message = "this field is not known here, and is refused so that it isn't ignored";
        Err(ApiError::at(&self.pointer_to(name), "unknown_parameter", message))
    }
}

/// An object whose keys all differ. serde's own maps would drop the earlier of two values.
struct Entries<'a>(IndexMap<String, &'a RawValue>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(IndexMap::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<String, _>()? {
            if self.0.contains_key(&name) {
                return Err(de::Error::custom(format!("the field {name:?} comes twice")));
            }
            self.0.insert(name, value);
        }
        Ok(self)
    }
}
