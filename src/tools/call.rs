//! A call that a model made.

use serde::ser::{Error, Serialize, SerializeStruct, Serializer};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::ErrorKind;
use crate::grammar::front::json::Scan;

/// A call that a model made. Its arguments satisfy the tool's schema.
///
/// serde_json writes and reads it with the numbers of [`ToolCall::arguments_json`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the tool's result to this call. It is random where the format has none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The namespace that the tool is in, if any.
    pub namespace: Option<String>,
    /// A JSON object. A `Value` rounds numbers to 64 bits; [`ToolCall::arguments_json`] doesn't.
    pub arguments: Value,
    /// The arguments as they were written, if `arguments` may have rounded a number.
    written: Option<String>,
}

impl ToolCall {
    /// A call, such as one from an earlier conversation.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), namespace: None, arguments, written: None }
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

    /// The arguments as a Rust type, such as the one that the tool was made from.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if `T` refuses them.
    pub fn arguments_as<T: de::DeserializeOwned>(&self) -> crate::Result<T> {
        serde_json::from_str(&self.arguments_json()).map_err(|error| {
            let (name, tool) = (std::any::type_name::<T>(), &self.name);
            let message = format!("`{name}` refuses the arguments of {tool:?}: {error}");
            crate::Error::new(ErrorKind::InvalidArgument, message)
        })
    }

    /// The name as the model knows it, after its namespace.
    #[cfg(feature = "chat")]
    pub(crate) fn full_name(&self) -> String {
        super::list::full_name(self.namespace.as_deref(), &self.name)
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
        let fields = 3 + usize::from(self.namespace.is_some());
        let mut call = serializer.serialize_struct("ToolCall", fields)?;
        call.serialize_field("id", &self.id)?;
        call.serialize_field("name", &self.name)?;
        match self.exact_arguments() {
            Some(text) if is_json => {
                let raw: &RawValue = serde_json::from_str(text).map_err(S::Error::custom)?;
                call.serialize_field("arguments", raw)?;
            }
            _ => call.serialize_field("arguments", &self.arguments)?,
        }
        if let Some(namespace) = &self.namespace {
            call.serialize_field("namespace", namespace)?;
        }
        call.end()
    }
}

#[derive(Deserialize)]
#[serde(rename = "ToolCall")]
struct Stored<Arguments> {
    id: String,
    name: String,
    arguments: Arguments,
    #[serde(default)]
    namespace: Option<String>,
}

impl<'de> Deserialize<'de> for ToolCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only serde_json's own deserialisers have the raw text. serde's buffer, which is behind
        // `flatten` and tagged enums, has not.
        let own_name = std::any::type_name::<D>().trim_start_matches("&mut ");
        if !own_name.starts_with("serde_json::de::") {
            let Stored { id, name, arguments, namespace } = Stored::deserialize(deserializer)?;
            return Ok(Self { namespace, ..Self::new(id, name, arguments) });
        }
        let stored = Stored::<Box<RawValue>>::deserialize(deserializer)?;
        let call = Self::parse(stored.id, &stored.name, stored.arguments.get());
        let call = call.ok_or_else(|| de::Error::custom("a call's arguments can't be read"))?;
        Ok(Self { namespace: stored.namespace, ..call })
    }
}
