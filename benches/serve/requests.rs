//! The mix of requests, each with how to judge its answer.

use serde_json::{Value, json};

use crate::server::{CHAT, COMPLETIONS, RESPONSES};

pub const MAX_BODY: usize = 100_000;

pub struct Case {
    pub kind: &'static str,
    pub path: &'static str,
    pub body: Value,
    pub expected: Expected,
}

pub enum Expected {
    /// JSON for this schema, at this pointer in the response or in its events.
    Json(Value, &'static str),
    /// A text that matches this pattern, likewise.
    Text(String, &'static str),
    Status(u16),
    /// The client leaves, once the response has begun or else at once.
    Nothing {
        waits: bool,
    },
}

const CONTENT: &str = "/choices/0/message/content";
const DELTA: &str = "/choices/0/delta/content";

fn chat(mut more: Value) -> Value {
    more["messages"] = json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Pick one."}]);
    more
}

fn format_of(schema: &Value) -> Value {
    json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}})
}

fn object(key: &str, value: Value) -> Value {
    json!({"type": "object", "properties": {key: value}, "required": [key], "additionalProperties": false})
}

/// Nearly every number has a grammar of its own.
fn schema(number: usize) -> Value {
    match number / 20 % 5 {
        0 => object(
            "n",
            json!({"type": "integer", "minimum": number, "maximum": number + 90, "multipleOf": 7}),
        ),
        1 => {
            json!({"type": "array", "items": {"enum": [1, 2, "x", number]}, "uniqueItems": true, "minItems": 2})
        }
        2 => object("id", json!({"type": "string", "pattern": format!("^[A-Z]{{2}}{number}$")})),
        3 => json!({"oneOf": [{"enum": [1, 2, 3]}, {"enum": [2, 3, format!("v{number}")]}]}),
        _ => object(&format!("k{number}"), json!({"type": "string", "maxLength": 6})),
    }
}

pub fn case(number: usize) -> Case {
    use Expected::{Json, Nothing, Status, Text};
    let (schema, pattern) = (schema(number), format!("[a-f]{{2}}{number}"));
    let format = format_of(&schema);
    let arguments = object("n", json!({"type": "integer", "minimum": 1, "maximum": 9}));
    let tools = json!([{"type": "function", "function": {"name": "f", "parameters": arguments}}]);
    let story = object("story", json!({"type": "string", "minLength": 12}));
    let (kind, path, body, expected) = match number % 20 {
        0..=2 => ("schema", CHAT, chat(json!({"response_format": format})), Json(schema, CONTENT)),
        3 | 4 => (
            "schema, streamed",
            CHAT,
            chat(json!({"response_format": format, "stream": true})),
            Json(schema, DELTA),
        ),
        5 => {
            let body = json!({"input": "Pick one.", "instructions": "Be brief.", "text": {"format": {"type": "json_schema", "schema": schema}}});
            ("responses", RESPONSES, body, Json(schema, "/output/0/content/0/text"))
        }
        6 => {
            let body = chat(
                json!({"tools": tools, "tool_choice": "required", "parallel_tool_calls": false}),
            );
            (
                "tool call",
                CHAT,
                body,
                Json(arguments, "/choices/0/message/tool_calls/0/function/arguments"),
            )
        }
        7 => (
            "tight budget",
            CHAT,
            chat(json!({"json_schema": story, "max_tokens": 10})),
            Json(story, CONTENT),
        ),
        8 | 9 => {
            let body = json!({"prompt": format!("Code {number}:"), "structured_outputs": {"regex": pattern}});
            ("regex, completions", COMPLETIONS, body, Text(pattern, "/choices/0/text"))
        }
        10 => {
            let body = chat(
                json!({"grammar": format!("root ::= [a-f] [a-f] \"{number}\""), "thinking_token_budget": 2}),
            );
            ("GBNF, reasoning", CHAT, body, Text(pattern, CONTENT))
        }
        11 | 12 => {
            let body = chat(
                json!({"structured_outputs": {"choice": ["yes", "no"]}, "n": 2, "logprobs": true, "top_logprobs": 2}),
            );
            ("choice, n, logprobs", CHAT, body, Text("yes|no".into(), "/choices/1/message/content"))
        }
        13 | 14 => (
            "free text",
            CHAT,
            chat(json!({"max_tokens": 3, "stop": "\n"})),
            Text("[^\\n]*".into(), CONTENT),
        ),
        15 | 16 => {
            let waits = number % 20 == 15;
            (
                "disconnect",
                CHAT,
                chat(json!({"json_schema": story, "stream": waits})),
                Nothing { waits },
            )
        }
        _ => {
            let (body, status) = bad_input(number);
            ("bad input", CHAT, body, Status(status))
        }
    };
    Case { kind, path, body, expected }
}

fn bad_input(number: usize) -> (Value, u16) {
    let more = match number % 9 {
        0 => return (json!("not an object"), 400),
        1 => return (chat(json!({"user": "x".repeat(MAX_BODY)})), 413),
        2 => {
            return (json!({"messages": [{"role": "user", "content": "word ".repeat(2000)}]}), 400);
        }
        3 => json!({"response_format": format_of(&json!({"$ref": format!("#/missing/{number}")}))}),
        4 => {
            json!({"response_format": format_of(&json!({"type": "integer", "minimum": number, "maximum": 0}))})
        }
        5 => json!({"grammar": "root ::= (", "stream": true}),
        6 => {
            json!({"json_schema": {"type": "array", "minItems": 50}, "max_tokens": 2, "stream": true})
        }
        7 => json!({"guided_everything": true}),
        _ => json!({"temperature": -1}),
    };
    (chat(more), 400)
}
