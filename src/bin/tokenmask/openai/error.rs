//! Errors in OpenAI's form.

use std::fmt::Display;

use serde_json::{Value, json};
use tokenmask::{Error, ErrorKind, Place};

#[derive(Debug)]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// A word for programs to branch on. It holds nothing of the request.
    pub code: &'static str,
    pub message: String,
    /// The JSON pointer of the fault in the request. It is empty if there is no one place.
    pointer: String,
}

impl ApiError {
    pub fn new(status: u16, code: &'static str, message: impl Display) -> Self {
        Self { status, code, message: message.to_string(), pointer: String::new() }
    }

    /// A fault in the request.
    pub(super) fn at(pointer: &str, code: &'static str, message: impl Display) -> Self {
        let (pointer, message) = locate(pointer, None, message);
        Self { status: 400, code, message, pointer }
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
        let cause = match (error.limit(), error.hint()) {
            (Some(limit), _) => {
                format!("{} (the flag `--limit {limit}=N` raises it)", error.message())
            }
            (None, Some(hint)) => format!("{} ({hint})", error.message()),
            (None, None) => error.message().into(),
        };
        let (pointer, message) = locate(pointer, error.place(), cause);
        Self { status, code, message, pointer }
    }

    pub fn body(&self) -> Value {
        let kind = match self.status {
            401 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let param = Some(as_param(&self.pointer)).filter(|param| !param.is_empty());
        json!({"error": {"message": self.message, "type": kind, "param": param, "code": self.code}})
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
        _ => [if at > 0 { "." } else { "" }, &key.replace("~1", "/").replace("~0", "~")].concat(),
    };
    pointer.split('/').skip(1).enumerate().map(step).collect()
}
