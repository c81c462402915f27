//! Errors, in OpenAI's form and in Anthropic's.

use std::fmt::Display;

use serde_json::{Value, json};

use super::Form;
use crate::error::{Error, ErrorKind, Place};

/// Why a body gets no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}{}", hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default())]
#[non_exhaustive]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// A word for programs to branch on. It holds nothing of the request.
    pub code: &'static str,
    /// The place and the cause, in words.
    pub message: String,
    /// What to change, if that is known.
    pub hint: Option<String>,
    /// The JSON pointer of the fault in the body. It is empty if there is no one place.
    pub pointer: String,
    /// The crate's own error, if that is the cause.
    pub cause: Option<Error>,
}

impl ApiError {
    /// An error that has no place in the body.
    pub fn new(status: u16, code: &'static str, message: impl Display) -> Self {
        Self { status, ..Self::at("", code, message) }
    }

    /// A fault in the body.
    pub(super) fn at(pointer: &str, code: &'static str, message: impl Display) -> Self {
        let (pointer, message) = locate(pointer, None, message);
        Self { status: 400, code, message, hint: None, pointer, cause: None }
    }

    /// The library's error about the part of the request that is at `pointer`.
    pub(super) fn from_library(pointer: &str, error: &Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::InvalidGrammar => (400, "invalid_grammar"),
            ErrorKind::Unsupported => (400, "unsupported_constraint"),
            ErrorKind::Unsatisfiable | ErrorKind::DeadEnd => (400, "unsatisfiable_constraint"),
            ErrorKind::Limit => (400, "limit_exceeded"),
            ErrorKind::Budget => (400, "too_few_tokens"),
            ErrorKind::ContextFull => (400, "context_length_exceeded"),
            ErrorKind::Template => (400, "invalid_messages"),
            ErrorKind::InvalidArgument | ErrorKind::Vocabulary | ErrorKind::Sampling => {
                (400, "invalid_value")
            }
            _ => (500, "internal_error"),
        };
        let (pointer, mut message) = locate(pointer, error.place(), error.message());
        if error.kind() == ErrorKind::ContextFull {
            // LiteLLM knows a full context only by these words.
            message += "; the request exceeds the available context size";
        }
        Self {
            status,
            code,
            message,
            hint: error.hint().map(str::to_owned),
            pointer,
            cause: Some(error.clone()),
        }
    }

    /// The error in OpenAI's form.
    pub fn body(&self) -> Value {
        let kind = match self.status {
            401 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let param = Some(as_param(&self.pointer)).filter(|param| !param.is_empty());
        json!({"error": {"message": self.to_string(), "type": kind, "param": param, "code": self.code}})
    }

    /// The error as the clients of a form expect it. Anthropic's gets OpenAI's `param` and `code` too.
    pub fn body_for(&self, form: Form) -> Value {
        let mut body = self.body();
        if form != Form::Messages {
            return body;
        }
        body["type"] = "error".into();
        let error = &mut body["error"];
        match self.status {
            404 => error["type"] = "not_found_error".into(),
            408 => error["type"] = "timeout_error".into(),
            413 => error["type"] = "request_too_large".into(),
            500.. => error["type"] = "api_error".into(),
            // Agents shorten their conversation when they see these words.
            _ if self.code == "context_length_exceeded" => {
                error["message"] = format!("prompt is too long: {self}").into();
            }
            _ => {}
        }
        body
    }
}

/// Gives the pointer of `place`, which is inside the part at `pointer`, and a message that starts
/// with where that is.
pub(super) fn locate(
    pointer: &str,
    place: Option<&Place>,
    message: impl Display,
) -> (String, String) {
    let (pointer, detail) = match place {
        Some(Place::Json { pointer: inner, .. }) if inner.is_empty() || inner.starts_with('/') => {
            (format!("{pointer}{inner}"), String::new())
        }
        Some(place) => (pointer.to_owned(), place.to_string()),
        None => (pointer.to_owned(), String::new()),
    };
    let message = match (&*pointer, &*detail) {
        ("", "") => message.to_string(),
        (only, "") | ("", only) => format!("at {only}: {message}"),
        _ => format!("at {pointer}, {detail}: {message}"),
    };
    (pointer, message)
}

/// OpenAI writes `/tools/0/name` as `tools[0].name`.
fn as_param(pointer: &str) -> String {
    let step = |(at, key): (usize, &str)| match key.parse::<usize>() {
        Ok(_) if at > 0 => format!("[{key}]"),
        _ => [if at > 0 { "." } else { "" }, &crate::json::unescape_key(key)].concat(),
    };
    pointer.split('/').skip(1).enumerate().map(step).collect()
}
