//! A JSON value that keeps every digit of its numbers, and may nest to any depth.

mod access;
mod convert;
mod number;
mod parse;
pub(crate) mod partial;
mod serialize;

use std::ops::{Deref, DerefMut};

use indexmap::IndexMap;

pub use self::access::{Key, pointer_to};
pub(crate) use self::access::{push_key, unescape_key};
pub use self::number::Number;
pub(crate) use self::parse::split_json;
use crate::limits::deeper;

/// JSON's words, each with Python's, which templates write and models copy.
pub(crate) const WORDS: [(&str, &str); 3] =
    [("null", "None"), ("true", "True"), ("false", "False")];

/// A JSON value, with the shape and the methods of a `serde_json::Value`.
///
/// Unlike that, it never rounds a number, and no depth of nesting overflows the stack. `Display`
/// writes it on one line, and `{:#}` with indentation. Converting it to a `Value` rounds.
///
/// ```
/// let mut order: tokenmask::Json = r#"{"id": 100000000000000000001}"#.parse()?;
/// order["city"] = "Oslo".into();
/// assert_eq!(order["city"], "Oslo");
/// assert_eq!(order.to_string(), r#"{"id":100000000000000000001,"city":"Oslo"}"#);
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// serde_json writes and reads it with every digit. Other formats round to 64 bits, and so does
/// reading under `flatten` or in an enum with no outer tag, where serde buffers the input.
/// serde_json's reader refuses an object that starts with its own private key,
/// `$serde_json::private::RawValue`. To [`Json::parse`] that is a key like any other.
#[derive(Default)]
#[expect(missing_docs, reason = "the variants are JSON's own types")]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(Map),
}

/// An object's fields, in order. If a text repeats a key, the last value counts.
#[derive(Clone, Debug, Default)]
pub struct Map {
    fields: IndexMap<String, Json>,
    repeated_key: Option<Box<str>>,
}

/// A [`Json`] object with these fields. `serde_json::json!` would round the values.
macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::Json::from_iter([$(($key, $crate::Json::from($value))),*])
    };
}
pub(crate) use object;

impl Map {
    /// The first key that the object's source had twice.
    pub(crate) fn repeated_key(&self) -> Option<&str> {
        self.repeated_key.as_deref()
    }

    /// Adds a field that has been read.
    fn push(&mut self, key: String, value: Json) {
        if let (index, Some(_)) = self.fields.insert_full(key, value)
            && self.repeated_key().is_none()
        {
            self.repeated_key = Some(self.fields.keys()[index].as_str().into());
        }
    }
}

impl Deref for Map {
    type Target = IndexMap<String, Json>;

    fn deref(&self) -> &Self::Target {
        &self.fields
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.fields
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a String, &'a Json);
    type IntoIter = indexmap::map::Iter<'a, String, Json>;

    fn into_iter(self) -> Self::IntoIter {
        self.fields.iter()
    }
}

impl Clone for Json {
    fn clone(&self) -> Self {
        match self {
            Self::Null => Self::Null,
            Self::Bool(truth) => Self::Bool(*truth),
            Self::Number(number) => Self::Number(number.clone()),
            Self::String(text) => Self::String(text.clone()),
            Self::Array(items) => deeper(|| Self::Array(items.clone())),
            Self::Object(fields) => deeper(|| Self::Object(fields.clone())),
        }
    }
}

/// The order of keys doesn't count.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => deeper(|| a == b),
            (Self::Object(a), Self::Object(b)) => deeper(|| a.fields == b.fields),
            _ => false,
        }
    }
}

impl Drop for Json {
    fn drop(&mut self) {
        match self {
            Self::Array(items) => deeper(|| items.clear()),
            Self::Object(fields) => deeper(|| fields.clear()),
            _ => {}
        }
    }
}
