//! From a list of items to messages.
//!
//! A response lists the model's reasoning, its text and each of its calls as items of their own. A chat
//! template expects all of one turn in one message.

use super::fields::Field;
use super::{ApiError, Result};
use crate::chat::Message;
use crate::json::{Json, object};

/// Each message comes with its position in `list`.
pub(super) fn read_messages<'a>(
    list: &Field<'_>,
    messages: impl Iterator<Item = (usize, &'a Json)>,
) -> Result<Vec<Message>> {
    let read = |(index, message)| {
        Message::read(message)
            .map_err(|error| ApiError::from_library(&format!("{}/{index}", list.pointer), &error))
    };
    let messages: Vec<_> = messages.map(read).collect::<Result<_>>()?;
    if messages.is_empty() { Err(list.invalid("there are no messages")) } else { Ok(messages) }
}

/// Reads the `input` of a request for a response.
pub(super) fn read(input: &Field<'_>) -> Result<Vec<Message>> {
    if let Ok(text) = input.text() {
        return Ok(vec![Message::user(text)]);
    }
    // Each with the position of its first item.
    let mut messages: Vec<(usize, Json)> = Vec::new();
    for (index, field) in input.items()?.enumerate() {
        let mut item = field.value.clone();
        let (key, part) = match item["type"].as_str() {
            Some("reasoning") => ("reasoning_content", reasoning_text(&item).into()),
            Some("function_call" | "custom_tool_call") => ("tool_calls", vec![item].into()),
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
                (Json::Array(calls), mut more) if key == "tool_calls" => calls.push(more[0].take()),
                (empty, part) => *empty = part,
            },
            None => messages.push((index, object! {"role": "assistant", key: part})),
        }
    }
    read_messages(input, messages.iter().map(|(index, message)| (*index, message)))
}

/// A turn has its reasoning, then its text, and then its calls.
fn can_follow(key: &str, turn: &Json) -> bool {
    turn["role"] == "assistant"
        && match key {
            "tool_calls" => turn[key].is_null() || turn[key].is_array(),
            "content" => turn["content"].is_null() && turn["tool_calls"].is_null(),
            _ => false,
        }
}

fn reasoning_text(item: &Json) -> String {
    let text = |key: &str| -> String {
        let parts = item[key].as_array().into_iter().flatten();
        parts.filter_map(|part| part["text"].as_str()).collect()
    };
    Some(text("content")).filter(|text| !text.is_empty()).unwrap_or_else(|| text("summary"))
}
