//! What a response needs to know of its request, and the parts that all responses share.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tokenmask::llama::{Finish, Generation};
use tokenmask::{ErrorKind, Grammar, ToolCall, Vocabulary, Warning};

use super::error::locate;
use super::{ApiError, Endpoint, Result, Setup, chat, completions, responses};
use crate::exact;

pub struct Reply {
    pub endpoint: Endpoint,
    pub is_stream: bool,
    pub streams_usage: bool,
    pub warnings: Vec<String>,
    /// The random part of the response's id, and of its items' ids.
    pub(super) serial: String,
    pub(super) created: u64,
    pub(super) model: String,
    pub(super) vocabulary: Vocabulary,
    pub(super) choices_per_prompt: usize,
    pub(super) has_scores: bool,
    /// The prompts, if each choice is to start with its own.
    pub(super) echoes: Vec<String>,
    /// The request's fields that the response repeats, as JSON text.
    pub(super) repeated: Vec<(&'static str, String)>,
    /// The namespaces and names of the tools that take one text.
    pub(super) custom_tools: Vec<(Option<String>, String)>,
    /// While this is held, the library finds the grammar and doesn't compile it again.
    pub(super) compiled_tools: Option<Grammar>,
    /// Where the request has its token limit and its constraint. Each is empty if it has none.
    pub(super) limit_pointer: String,
    pub(super) constraint_pointer: String,
}

/// The random part of an id.
pub fn random_serial() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(24).collect()
}

pub fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

/// An output that the budget overruled is valid, but clients must not take it for the model's own.
pub fn finish_reason(generation: &Generation) -> &'static str {
    if generation.finish != Finish::Stop || generation.overruled_at.is_some() {
        "length"
    } else if generation.tool_calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    }
}

impl Reply {
    pub(super) fn new(endpoint: Endpoint, setup: &Setup) -> Self {
        Self {
            endpoint,
            is_stream: false,
            streams_usage: false,
            warnings: Vec::new(),
            serial: random_serial(),
            created: seconds_now(),
            model: setup.name.clone(),
            vocabulary: setup.model.vocabulary().clone(),
            choices_per_prompt: 1,
            has_scores: false,
            echoes: Vec::new(),
            repeated: Vec::new(),
            custom_tools: Vec::new(),
            compiled_tools: None,
            limit_pointer: String::new(),
            constraint_pointer: String::new(),
        }
    }

    pub(super) fn warn(&mut self, pointer: &str, message: &str) {
        self.warnings.push(locate(pointer, None, message).1);
    }

    /// Adds the library's warnings about the part of the request that is at `pointer`.
    pub(super) fn add_warnings<'a>(
        &mut self,
        pointer: &str,
        warnings: impl IntoIterator<Item = &'a Warning>,
    ) {
        let placed = |warning: &Warning| locate(pointer, warning.place(), warning.message()).1;
        self.warnings.extend(warnings.into_iter().map(placed));
    }

    /// Takes the result of one of the job's requests. An error here is that of the whole response.
    pub fn check(&self, result: tokenmask::Result<Generation>) -> Result<Generation> {
        let generation = result.map_err(|error| {
            let pointer = match (error.kind(), self.endpoint) {
                _ if error.place().is_some() && self.compiled_tools.is_some() => "",
                (ErrorKind::Budget, _) => &self.limit_pointer,
                (ErrorKind::ContextFull | ErrorKind::Template, Endpoint::Chat) => "/messages",
                (ErrorKind::ContextFull | ErrorKind::Template, Endpoint::Responses) => "/input",
                (ErrorKind::ContextFull, Endpoint::Completions) => "/prompt",
                (ErrorKind::Limit | ErrorKind::DeadEnd | ErrorKind::Unsupported, _) => {
                    &self.constraint_pointer
                }
                _ => "",
            };
            ApiError::from_library(pointer, &error)
        })?;
        match generation.finish {
            Finish::Stop | Finish::Overruled | Finish::Length => Ok(generation),
            Finish::StopString => Err(ApiError::at(
                "/stop",
                "conflicting_constraints",
                "a stop string ended the answer where it doesn't match its constraint",
            )),
            _ => Err(ApiError::new(499, "cancelled", "the request was cancelled")),
        }
    }

    /// The whole response as JSON text, from the [checked](Self::check) results in their order.
    pub fn body(&self, generations: &[Generation]) -> String {
        if let (Endpoint::Responses, [only]) = (self.endpoint, generations) {
            return responses::body(only, self);
        }
        // Log-probabilities make a choice large, so only one at a time is held as a `Value`.
        let choice = |(index, generation): (usize, &Generation)| {
            let mut choice = match self.endpoint {
                Endpoint::Completions => completions::choice(index, generation, self),
                _ => chat::choice(generation, self),
            };
            choice["index"] = index.into();
            choice["finish_reason"] = finish_reason(generation).into();
            choice["overruled_at"] = self.overruled_at(index, generation).into();
            choice.to_string()
        };
        let choices = Vec::from_iter(generations.iter().enumerate().map(choice)).join(",");
        let mut response = self.envelope();
        response["usage"] = self.usage(generations);
        self.add_warnings_to(&mut response);
        with_fields(&response, [("choices", &*format!("[{choices}]"))])
    }

    /// The fields that a completion shares with each of its chunks.
    pub fn envelope(&self) -> Value {
        let (prefix, object) = match self.endpoint {
            Endpoint::Completions => ("cmpl", "text_completion"),
            _ if self.is_stream => ("chatcmpl", "chat.completion.chunk"),
            _ => ("chatcmpl", "chat.completion"),
        };
        let id = format!("{prefix}-{}", self.serial);
        json!({"id": id, "object": object, "created": self.created, "model": self.model})
    }

    pub fn add_warnings_to(&self, response: &mut Value) {
        if !self.warnings.is_empty() {
            response["warnings"] = self.warnings.as_slice().into();
        }
    }

    /// A prompt counts once, however many choices it has.
    pub fn usage(&self, generations: &[Generation]) -> Value {
        let (mut prompt, mut cached) = (0, 0);
        for choices in generations.chunks(self.choices_per_prompt) {
            prompt += choices[0].prompt_tokens;
            cached += choices.iter().map(|one| one.reused_tokens).min().unwrap_or(0);
        }
        let output: usize = generations.iter().map(|one| one.tokens.len()).sum();
        let reasoning: usize = generations.iter().map(|one| one.reasoning_tokens).sum();
        let (before, after) = match self.endpoint {
            Endpoint::Responses => ("input", "output"),
            _ => ("prompt", "completion"),
        };
        json!({
            format!("{before}_tokens"): prompt,
            format!("{after}_tokens"): output,
            "total_tokens": prompt + output,
            format!("{before}_tokens_details"): {"cached_tokens": cached, "cache_write_tokens": prompt - cached},
            format!("{after}_tokens_details"): {"reasoning_tokens": reasoning},
        })
    }

    /// What the text of a choice starts with.
    pub fn echo(&self, choice: usize) -> &str {
        self.echoes.get(choice / self.choices_per_prompt).map_or("", String::as_str)
    }

    pub fn overruled_at(&self, choice: usize, generation: &Generation) -> Option<usize> {
        generation.overruled_at.map(|offset| self.echo(choice).len() + offset)
    }

    pub fn is_custom(&self, namespace: Option<&str>, name: &str) -> bool {
        self.custom_tools.iter().any(|(space, own)| space.as_deref() == namespace && own == name)
    }

    /// A call, as a chat completion has it.
    pub fn chat_call(&self, call: &ToolCall) -> Value {
        let (kind, mut inner) = if self.is_custom(call.namespace.as_deref(), &call.name) {
            ("custom", json!({"name": call.name, "input": call.arguments["input"]}))
        } else {
            ("function", json!({"name": call.name, "arguments": call.arguments_json()}))
        };
        if let Some(namespace) = &call.namespace {
            inner["namespace"] = namespace.as_str().into();
        }
        json!({"id": call.id, "type": kind, kind: inner})
    }
}

/// An object as text, with more fields whose values are JSON text.
pub fn with_fields<'a>(
    object: &Value,
    more: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let own = object.as_object().into_iter().flatten();
    let own: Vec<_> = own.map(|(name, value)| (name.as_str(), value.to_string())).collect();
    let mut fields: Vec<_> = own.iter().map(|(name, text)| (*name, text.as_str())).collect();
    for field in more {
        fields.push(field);
    }
    exact::object(fields)
}
