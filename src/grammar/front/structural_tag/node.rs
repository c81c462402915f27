//! Reads the fields of one part of a structural tag, with errors that point at the field.

use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::ir::rules::TokenName;
use crate::json::Json;

/// A value in the tag, and where it is.
#[derive(Clone)]
pub(super) struct Node<'a> {
    pub(super) json: &'a Json,
    pub(super) pointer: String,
}

impl<'a> Node<'a> {
    pub(super) fn place(&self) -> Place {
        Place::in_json(&self.pointer)
    }

    pub(super) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message).at(self.place())
    }

    pub(super) fn must_be(&self, what: &str) -> Error {
        self.error(ErrorKind::InvalidGrammar, format!("this must be {what}"))
    }

    /// The field or item with this name. `null` counts as absent.
    pub(super) fn get(&self, name: &str) -> Option<Self> {
        let step = format!("/{name}");
        let json = self.json.pointer(&step).filter(|json| !json.is_null())?;
        Some(Self { json, pointer: self.pointer.clone() + &step })
    }

    pub(super) fn field(&self, name: &str) -> Result<Self> {
        self.get(name)
            .ok_or_else(|| self.error(ErrorKind::InvalidGrammar, format!("`{name}` is missing")))
    }

    pub(super) fn items(&self) -> Result<Vec<Self>> {
        let items = self.json.as_array().ok_or_else(|| self.must_be("a list"))?;
        (0..items.len()).map(|index| self.field(&index.to_string())).collect()
    }

    /// The items of a field, which are none if it is absent.
    pub(super) fn list(&self, name: &str) -> Result<Vec<Self>> {
        self.get(name).map_or(Ok(Vec::new()), |list| list.items())
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        self.json.as_str().ok_or_else(|| self.must_be("a string"))
    }

    /// A string that free text is searched for.
    pub(super) fn word(&self) -> Result<&'a str> {
        self.text()
            .ok()
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.must_be("a string that is not empty"))
    }

    pub(super) fn words(&self, name: &str) -> Result<Vec<&'a str>> {
        self.list(name)?.iter().map(Self::word).collect()
    }

    pub(super) fn count(&self) -> Result<u32> {
        let count = self.json.as_u64().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| self.must_be("a whole number from 0 to 4294967295"))
    }

    /// An upper bound, which is none if the field is absent or -1.
    pub(super) fn bound(&self, name: &str) -> Result<Option<u32>> {
        self.get(name).filter(|bound| *bound.json != -1).map(|bound| bound.count()).transpose()
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.get(name).map_or(Ok(default), |flag| {
            flag.json.as_bool().ok_or_else(|| flag.must_be("true or false"))
        })
    }

    /// A token by its id or its text, or a `token` format that has one of those.
    pub(super) fn token(&self) -> Result<TokenName> {
        let name = if self.json.is_object() { self.field("token")? } else { self.clone() };
        match name.json {
            Json::String(text) => Ok(TokenName::Text(text.clone())),
            _ => name.count().map(TokenName::Id).map_err(|_| name.must_be("a token's id or text")),
        }
    }

    pub(super) fn tokens(&self, name: &str) -> Result<Vec<TokenName>> {
        self.list(name)?.iter().map(Self::token).collect()
    }

    /// An error about the schema or grammar in this field, placed in the whole tag.
    pub(super) fn relocated(&self, error: Error) -> Error {
        let (message, place) = self.relocate(error.message(), error.place());
        error.restated(message).at(place)
    }

    pub(super) fn relocate(&self, message: &str, place: Option<&Place>) -> (String, Place) {
        match place {
            Some(Place::Json { pointer }) if pointer.is_empty() || pointer.starts_with('/') => {
                (message.to_owned(), Place::in_json(format!("{}{pointer}", self.pointer)))
            }
            Some(place) => (format!("at {place}: {message}"), self.place()),
            None => (message.to_owned(), self.place()),
        }
    }
}
