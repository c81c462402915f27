//! Takes a JSON object apart, field by field. Each part knows its place in the body.

use std::fmt::Display;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::{ApiError, Result};
use crate::json::Json;

/// A value in the body.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) pointer: String,
    pub(super) value: &'a Json,
}

/// The fields of an object that have not been taken yet. One that is `null` counts as absent.
pub(super) struct Fields<'a> {
    pointer: String,
    entries: IndexMap<&'a str, &'a Json>,
}

impl<'a> Field<'a> {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.value.deserialize_as().map_err(|error| self.invalid(error.message()))
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.invalid("expected a string"))
    }

    pub(super) fn fields(&self) -> Result<Fields<'a>> {
        let object =
            self.value.as_object().ok_or_else(|| self.invalid("expected a JSON object"))?;
        if let Some(name) = object.repeated_key() {
            return Err(self.invalid(format!("the field {name:?} comes twice")));
        }
        let entries = object.iter().filter(|(_, value)| !value.is_null());
        Ok(Fields {
            pointer: self.pointer.clone(),
            entries: entries.map(|(k, v)| (&**k, v)).collect(),
        })
    }

    pub(super) fn items(&self) -> Result<impl Iterator<Item = Field<'a>>> {
        let items = self.value.as_array().ok_or_else(|| self.invalid("expected a list"))?;
        Ok((0..)
            .zip(items)
            .map(|(at, value)| Field { pointer: format!("{}/{at}", self.pointer), value }))
    }

    /// A list of strings, or one string.
    pub(super) fn strings(&self) -> Result<Vec<String>> {
        let strings = self.text().map(|only| vec![only.into()]).or_else(|_| self.parse());
        strings.map_err(|_| self.invalid("expected a string, or a list of them"))
    }

    /// llama-server's and vLLM's clients send -1 for no limit.
    pub(super) fn count_or_none(&self) -> Result<Option<usize>> {
        match self.parse::<i64>()? {
            -1 => Ok(None),
            count => usize::try_from(count).map(Some).map_err(|_| self.invalid("this is negative")),
        }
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
        crate::json::pointer_to(&self.pointer, name)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Field<'a>> {
        self.entries.shift_remove(name).map(|value| Field { pointer: self.pointer_to(name), value })
    }

    /// Takes the fields that pass a test, and gives their names.
    pub(super) fn take_where(&mut self, test: impl Fn(&str, &Json) -> bool) -> Vec<&'a str> {
        self.entries.extract_if(.., |name, value| test(name, value)).map(|(name, _)| name).collect()
    }

    pub(super) fn value<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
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
        match found.find(|other| other.value != first.value) {
            Some(other) => Err(other.invalid(format!("this contradicts {}", first.pointer))),
            None => Ok(Some(first)),
        }
    }

    /// Takes fields that have no bearing on the answer.
    pub(super) fn skip(&mut self, names: &[&str]) {
        self.take_where(|name, _| names.contains(&name));
    }

    /// Refuses a field unless it has one of the values, given as JSON, that ask for nothing.
    pub(super) fn refuse_unless(&mut self, name: &str, idle: &[&str], why: &str) -> Result<()> {
        let field = self.take(name).filter(|field| !idle.contains(&&*field.value.to_string()));
        field.map_or(Ok(()), |field| Err(field.unsupported(why)))
    }

    /// Refuses the first field that nothing has taken.
    pub(super) fn finish(&self) -> Result<()> {
        let Some(name) = self.entries.keys().next() else { return Ok(()) };
        let message = "this field is not known here, and is refused so that it isn't ignored";
        Err(ApiError::at(&self.pointer_to(name), "unknown_parameter", message))
    }
}
