//! One turn of a conversation.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, json};

use crate::grammar::ToolCall;

/// One turn of a conversation. It deserialises from an OpenAI-style message, and passes unknown
/// fields, such as `reasoning_content`, on to the chat template.
#[derive(Clone, Debug, PartialEq)]
pub struct Message(pub(super) Value);

impl Message {
    /// A message with any role that the template knows.
    pub fn new(role: &str, content: impl Into<String>) -> Self {
        Self(json!({"role": role, "content": content.into()}))
    }

    /// Instructions for the whole conversation.
    pub fn system(content: impl Into<String>) -> Self {
        Self::new("system", content)
    }

    /// The user's turn.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new("user", content)
    }

    /// The model's turn.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self::new("assistant", content)
    }

    /// The model's turn, in which it called tools.
    pub fn tool_calls(content: impl Into<String>, calls: &[ToolCall]) -> Self {
        let mut message = Self::assistant(content);
        if !calls.is_empty() {
            let calls = calls.iter().map(|ToolCall { id, name, arguments, .. }| {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            message.0["tool_calls"] = calls.collect();
        }
        message
    }

    /// What a tool gave back.
    pub fn tool_result(call: &ToolCall, content: impl Into<String>) -> Self {
        Self(
            json!({"role": "tool", "name": call.name, "tool_call_id": call.id, "content": content.into()}),
        )
    }

    pub(crate) fn role(&self) -> &str {
        self.0["role"].as_str().unwrap_or_default()
    }

    pub(super) fn content(&self) -> &str {
        self.0["content"].as_str().unwrap_or_default()
    }

    pub(super) fn calls(&self) -> Vec<ToolCall> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let calls = self.0["tool_calls"].as_array().into_iter().flatten();
        let calls = calls.map(|call| {
            let function = &call["function"];
            ToolCall::new(text(&call["id"]), text(&function["name"]), function["arguments"].clone())
        });
        calls.collect()
    }

    pub(crate) fn append(&mut self, paragraph: &str) {
        self.0["content"] = format!("{}\n\n{paragraph}", self.content()).into();
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(deserializer)?;
        normalise(&mut fields).map_err(de::Error::custom)?;
        Ok(Self(fields.into()))
    }
}

/// Templates expect content as a string and arguments as an object; OpenAI's API has neither.
fn normalise(fields: &mut Map<String, Value>) -> Result<(), String> {
    // Templates test whether these are present, not whether they hold anything.
    fields.retain(|_, value| {
        !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
    });
    if !fields.get("role").is_some_and(Value::is_string) {
        return Err("a message needs a `role`".into());
    }
    let content = match fields.get("content") {
        None => Some(String::new()),
        Some(Value::Array(parts)) => parts.iter().map(|part| part["text"].as_str()).collect(),
        Some(content) => content.as_str().map(str::to_owned),
    };
    let content =
        content.ok_or("a message's `content` must be a string or a list of text parts")?;
    fields.insert("content".into(), content.into());

    for call in fields.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(arguments) = call.pointer_mut("/function/arguments")
            && let Some(text) = arguments.as_str()
        {
            let text = if text.trim().is_empty() { "{}" } else { text };
            *arguments = serde_json::from_str(text)
                .map_err(|error| format!("a tool call's `arguments` are not JSON: {error}"))?;
        }
    }
    Ok(())
}
