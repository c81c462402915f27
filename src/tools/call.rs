//! A call that a model made.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Result;
use crate::json::Json;

/// A call that a model made. Its arguments satisfy the tool's schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the tool's result to this call. It is random where the format has none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object, with every digit that the model wrote.
    pub arguments: Json,
    /// The namespace that the tool is in, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The text that `arguments` was read from, which is also what has been streamed.
    #[serde(skip)]
    written: Option<Box<str>>,
}

/// How the arguments were spelled doesn't count.
impl PartialEq for ToolCall {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.name, &self.arguments, &self.namespace)
            == (&other.id, &other.name, &other.arguments, &other.namespace)
    }
}

impl ToolCall {
    /// A call, such as one from an earlier conversation.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self::exact(id.into(), name.into(), arguments.into())
    }

    pub(crate) fn exact(id: String, name: String, arguments: Json) -> Self {
        Self { id, name, arguments, namespace: None, written: None }
    }

    /// A call with arguments in JSON text, unless that is malformed.
    pub(super) fn parse(id: String, name: &str, arguments: &str) -> Option<Self> {
        let call = Self::exact(id, name.into(), Json::parse_output(arguments).ok()?);
        Some(Self { written: Some(arguments.into()), ..call })
    }

    /// The arguments as JSON text on one line. Unless they have been changed, this is the very text that
    /// a stream gives in pieces, with the model's own escapes.
    pub fn arguments_json(&self) -> String {
        let text = self.arguments.to_string();
        let rewritten = |written| Json::parse_output(written).map(|json| json.to_string());
        match self.written.as_deref() {
            Some(written) if written != text && rewritten(written).is_ok_and(|it| it == text) => {
                written.into()
            }
            _ => text,
        }
    }

    /// The arguments as a Rust type, such as the one that the tool was made from.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`](crate::ErrorKind::InvalidArgument) if `T` refuses them.
    pub fn arguments_as<T: DeserializeOwned>(&self) -> Result<T> {
        self.arguments.deserialize_as().map_err(|error| {
            let (name, tool) = (std::any::type_name::<T>(), &self.name);
            let message = format!("`{name}` refuses the arguments of {tool:?}: {error}");
            error.restated(message)
        })
    }

    /// The name as the model knows it, after its namespace.
    #[cfg(feature = "chat")]
    pub(crate) fn full_name(&self) -> String {
        super::list::full_name(self.namespace.as_deref(), &self.name)
    }
}
