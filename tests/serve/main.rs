//! `tokenmask serve`, over HTTP. `scripts/checks/clients` runs the tests with real clients.
//!
//! The model has random weights, so only the constraint can make its output valid.

mod browsers;
mod chat;
mod completions;
mod constraints;
mod messages;
mod monitoring;
mod one_path;
mod operation;
mod questions;
mod refusals;
mod responses;
mod server;
mod stored;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};

use self::server::Server;

fn start(flags: &[&str]) -> Server {
    let mut command = server::command(&support::tiny_model_path("full"), &["--ctx-size", "2048"]);
    // Random weights have no plausible values, so a request must ask for repairs.
    Server::start(command.arg("--no-repair").args(flags))
}

fn merged(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// A chat request with these fields too.
fn ask(more: Value) -> Value {
    merged(
        json!({"model": "any", "seed": 1, "messages": [{"role": "user", "content": "Hi."}]}),
        more,
    )
}

/// Its texts are short, so the budget never has a say.
fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "code": {"type": "string", "pattern": "^[A-Z]{3}$"},
            "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}, "minItems": 2, "uniqueItems": true},
            "size": {"type": "integer", "minimum": 10, "maximum": 99, "multipleOf": 7},
        },
        "required": ["code", "tags", "size"],
        "additionalProperties": false,
    })
}

fn format_of(schema: Value) -> Value {
    json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}})
}

fn tool(name: &str) -> Value {
    json!({"type": "function", "function": {"name": name, "parameters": schema()}})
}

fn regex(pattern: &str) -> Value {
    json!({"regex": pattern})
}

fn content(response: &Value) -> &str {
    response["choices"][0]["message"]["content"].as_str().unwrap()
}

#[track_caller]
fn assert_valid(schema: &Value, text: &str) {
    let value = text.parse().unwrap_or_else(|error| panic!("{error}: {text}"));
    assert!(jsonschema::is_valid(schema, &value), "{text} breaks {schema}");
}
