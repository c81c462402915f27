//! The messages of a conversation.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::read::{INVALID_JSON, read_message};
use crate::error::{Error, ErrorKind};
use crate::json::{Json, object};
use crate::tools::ToolCall;

/// The fields in which clients and templates keep a message's reasoning.
pub(super) const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "thinking"];

/// One turn of a conversation.
///
/// It deserialises from a message in the form of OpenAI (Chat Completions or Responses), Anthropic,
/// Gemini or Ollama, and its `tool_calls` may be serialised [`ToolCall`]s. Other fields, such as
/// `reasoning_content`, are passed on to the chat template.
///
/// It serialises in the form of OpenAI's Chat Completions, and reads back as the same message. One
/// that holds several results has no such form, and is written as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// At least one. Some vendors put several tools' results in one message, and each is an entry.
    pub(super) entries: Vec<Entry>,
    /// What it was read from, if it has several entries.
    source: Option<Json>,
}

/// One item of a chat template's `messages`: a JSON object in OpenAI's form, in which `content` is
/// a string and a call's `arguments` are an object.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry(pub(super) Json);

impl Message {
    /// A message with any role that the template knows.
    pub fn new(role: &str, content: impl Into<String>) -> Self {
        Self::of(Entry::new(role, content))
    }

    fn of(entry: Entry) -> Self {
        Self { entries: vec![entry], source: None }
    }

    /// Reads a message in any of the forms that it deserialises from.
    pub(crate) fn read(source: &Json) -> Result<Self, Error> {
        let fields = source.as_object().ok_or_else(|| "a message must be a JSON object".to_owned());
        let entries = fields.cloned().and_then(read_message);
        let entries = entries.map_err(|cause| Error::new(ErrorKind::InvalidArgument, cause))?;
        Ok(Self { source: (entries.len() > 1).then(|| source.clone()), entries })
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
        let mut entry = Entry::new("assistant", content);
        if !calls.is_empty() {
            let calls = calls.iter().map(|call| {
                let function =
                    object! {"name": call.full_name(), "arguments": call.arguments.clone()};
                object! {"id": call.id.as_str(), "type": "function", "function": function}
            });
            entry.0["tool_calls"] = calls.collect();
        }
        Self::of(entry)
    }

    /// What a tool gave back.
    pub fn tool_result(call: &ToolCall, content: impl Into<String>) -> Self {
        let (name, id) = (call.full_name(), call.id.as_str());
        Self::of(Entry(
            object! {"role": "tool", "name": name, "tool_call_id": id, "content": content.into()},
        ))
    }

    pub(crate) fn with_reasoning(mut self, reasoning: &str) -> Self {
        if let Some(entry) = self.entries.last_mut() {
            entry.0["reasoning_content"] = reasoning.into();
        }
        self
    }

    /// The text and the reasoning, if this is the model's turn and has no calls.
    pub(crate) fn as_answer(&self) -> Option<(&str, Option<&str>)> {
        match &self.entries[..] {
            [entry] if entry.standard_role() == "assistant" && !entry.has_calls() => {
                Some((entry.content(), entry.reasoning()))
            }
            _ => None,
        }
    }

    /// Whether one of its calls came with arguments that are not JSON.
    pub(crate) fn has_invalid_arguments(&self) -> bool {
        let mut calls =
            self.entries.iter().filter_map(|it| it.0["tool_calls"].as_array()).flatten();
        calls.any(|call| call["function"]["arguments"][INVALID_JSON].is_string())
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(Entry::content)
    }

    /// What the user or a tool says in it.
    pub(crate) fn texts_for_the_model(&self) -> impl Iterator<Item = &str> {
        let is_given = |entry: &&Entry| ["user", "tool"].contains(&entry.standard_role());
        self.entries.iter().filter(is_given).map(Entry::content)
    }

    pub(crate) fn role(&self) -> &str {
        self.entries.last().map_or("", Entry::role)
    }

    /// Adds a paragraph to a conversation's system message, or as one.
    pub(crate) fn add_to_system(messages: &mut Vec<Self>, paragraph: String) {
        match messages.first_mut().filter(|first| ["system", "developer"].contains(&first.role())) {
            Some(first) => first.append(&paragraph),
            None => messages.insert(0, Self::system(paragraph)),
        }
    }

    pub(crate) fn append(&mut self, paragraph: &str) {
        if let Some(entry) = self.entries.last_mut() {
            entry.append(paragraph);
        }
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [entry] = &self.entries[..] else { return self.source.serialize(serializer) };
        let mut entry = entry.clone();
        for arguments in entry.arguments_mut() {
            *arguments = arguments.to_string().into();
        }
        entry.0.serialize(serializer)
    }
}

impl Entry {
    pub(super) fn new(role: &str, content: impl Into<String>) -> Self {
        Self(object! {"role": role, "content": content.into()})
    }

    pub(super) fn role(&self) -> &str {
        self.0["role"].as_str().unwrap_or_default()
    }

    /// The role, with other vendors' names replaced by the ones that every template uses.
    pub(super) fn standard_role(&self) -> &str {
        match self.role() {
            "developer" => "system",
            "function" | "ipython" => "tool",
            "model" => "assistant",
            role => role,
        }
    }

    pub(super) fn content(&self) -> &str {
        self.0["content"].as_str().unwrap_or_default()
    }

    pub(super) fn reasoning(&self) -> Option<&str> {
        let fields = REASONING_FIELDS.into_iter();
        fields.filter_map(|field| self.0[field].as_str()).find(|text| !text.trim().is_empty())
    }

    pub(super) fn set_content(&mut self, content: impl Into<String>) {
        self.0["content"] = content.into().into();
    }

    pub(super) fn has_text(&self) -> bool {
        !self.content().trim().is_empty()
    }

    pub(super) fn append(&mut self, paragraph: &str) {
        match &mut self.0["content"] {
            Json::String(text) => text.extend(["\n\n", paragraph]),
            other => *other = paragraph.into(),
        }
    }

    pub(super) fn has_calls(&self) -> bool {
        self.0["tool_calls"].is_array()
    }

    pub(super) fn calls(&self) -> Vec<ToolCall> {
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        let calls = self.0["tool_calls"].as_array().into_iter().flatten();
        let calls = calls.map(|call| {
            let function = &call["function"];
            ToolCall::exact(
                text(&call["id"]),
                text(&function["name"]),
                function["arguments"].clone(),
            )
        });
        calls.collect()
    }

    /// The `arguments` of each call.
    pub(super) fn arguments_mut(&mut self) -> impl Iterator<Item = &mut Json> {
        let calls = self.0.get_mut("tool_calls").and_then(Json::as_array_mut);
        calls.into_iter().flatten().map(|call| &mut call["function"]["arguments"])
    }
}
