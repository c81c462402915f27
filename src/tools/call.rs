//! A call that a model made.

use serde::ser::{Error, Serialize, SerializeStruct, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::grammar::front::json::Scan;

/// A call that a model made. Its arguments satisfy the tool's schema.
///
/// serde_json writes it with the numbers of [`ToolCall::arguments_json`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the tool's result to this call. It is random where the format has none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object. A `Value` rounds numbers to 64 bits; [`ToolCall::arguments_json`] doesn't.
    pub arguments: Value,
    /// The arguments as they were written, if `arguments` may have rounded a number.
    written: Option<String>,
}

impl ToolCall {
    /// A call, such as one from an earlier conversation.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, written: None }
    }

    /// A call with arguments in JSON text, unless that is malformed.
    pub(super) fn parse(id: String, name: &str, arguments: &str) -> Option<Self> {
        let mut call = Self::new(id, name, serde_json::from_str(arguments).ok()?);
        if !Scan::of(arguments).inexact.is_empty() {
            // A JSON string has no raw line break, so this only takes the layout onto one line.
            call.written =
                Some(arguments.lines().flat_map(|line| line.split('\r')).map(trim).collect());
        }
        Some(call)
    }

    /// The arguments as JSON text on one line, with every digit that the model wrote. Deserialise
    /// this, not [`ToolCall::arguments`], to get a `u128`.
    pub fn arguments_json(&self) -> String {
        self.exact_arguments().map_or_else(|| self.arguments.to_string(), str::to_owned)
    }

    /// The arguments as written, unless the caller has changed them since.
    fn exact_arguments(&self) -> Option<&str> {
        let is_current =
            |text: &&str| serde_json::from_str(text).is_ok_and(|old: Value| old == self.arguments);
        self.written.as_deref().filter(is_current)
    }
}

fn trim(line: &str) -> &str {
    line.trim_matches([' ', '\t'])
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Other formats than JSON would take the raw text for a struct.
        let is_json = std::any::type_name::<S::Error>().starts_with("serde_json::");
        let mut call = serializer.serialize_struct("ToolCall", 3)?;
        call.serialize_field("id", &self.id)?;
        call.serialize_field("name", &self.name)?;
        match self.exact_arguments() {
            Some(text) if is_json => {
                let raw: &RawValue = serde_json::from_str(text).map_err(S::Error::custom)?;
                call.serialize_field("arguments", raw)?;
            }
            _ => call.serialize_field("arguments", &self.arguments)?,
        }
        call.end()
    }
}
