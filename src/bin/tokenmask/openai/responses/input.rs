//! From a list of items to messages.
//!
//! A response lists the model's reasoning, its text and each of its calls as items of their own. A chat
//! template expects all of one turn in one message.

use serde_json::{Value, json};
use tokenmask::llama::Message;

use crate::openai::fields::Field;
use crate::openai::{Result, chat};

pub(super) fn read(input: &Field<'_>) -> Result<Vec<Message>> {
    if input.is_string() {
        return Ok(vec![Message::user(input.parse::<String>()?)]);
    }
    // Each with the position of its first item.
    let mut messages: Vec<(usize, Value)> = Vec::new();
    for (index, field) in input.items()?.enumerate() {
        let mut item: Value = field.parse()?;
        let (key, part) = match item["type"].as_str() {
            Some("reasoning") => ("reasoning_content", reasoning_text(&item).into()),
            Some("function_call" | "custom_tool_call") => ("tool_calls", json!([item])),
            Some("function_call_output" | "custom_tool_call_output") => {
                messages.push((index, item));
                continue;
            }
            None | Some("message")
                if item["role"] == "assistant" && item["tool_calls"].is_null() =>
            {
                ("content", item["content"].take())
            }
            None | Some("message") => {
                messages.push((index, item));
                continue;
            }
            Some(kind) => {
                return Err(
                    field.unsupported(format!("an item of the type {kind:?} can't be read"))
                );
            }
        };
        match messages.last_mut().filter(|(_, turn)| can_follow(key, turn)) {
            Some((_, turn)) => match (&mut turn[key], part) {
                (Value::Array(calls), Value::Array(more)) => calls.extend(more),
                (empty, part) => *empty = part,
            },
            None => messages.push((index, json!({"role": "assistant", key: part}))),
        }
    }
    chat::read_messages(input, messages.iter().map(|(index, message)| (*index, message)))
}

/// A turn has its reasoning, then its text, and then its calls.
fn can_follow(key: &str, turn: &Value) -> bool {
    turn["role"] == "assistant"
        && match key {
            "tool_calls" => turn[key].is_null() || turn[key].is_array(),
            "content" => turn["content"].is_null() && turn["tool_calls"].is_null(),
            _ => false,
        }
}

fn reasoning_text(item: &Value) -> String {
    let text = |key: &str| -> String {
        let parts = item[key].as_array().into_iter().flatten();
        parts.filter_map(|part| part["text"].as_str()).collect()
    };
    Some(text("content")).filter(|text| !text.is_empty()).unwrap_or_else(|| text("summary"))
}
