//! From a list of items to messages.
//!
//! A response lists the model's reasoning, its text and each of its calls as items of their own. A chat
//! template expects all of one turn in one message.

use super::fields::Field;
use super::{ApiError, Reading, Result};
use crate::chat::{INVALID_JSON, Message};
use crate::json::{Json, object};

/// A message or an item, with the place in the body that it comes from.
pub(super) struct Item {
    pub(super) pointer: String,
    pub(super) json: Json,
}

impl Item {
    /// The id of the stored item that this one stands for, if it does.
    pub(super) fn reference(&self) -> Option<&str> {
        let Self { json, .. } = self;
        let is_bare = json["type"].is_null() && json["role"].is_null();
        json["id"].as_str().filter(|_| is_bare || json["type"] == "item_reference")
    }
}

impl Reading<'_> {
    /// Reads the field `messages`.
    pub(super) fn read_message_list(&mut self) -> Result<()> {
        let list = self.fields.required("messages")?;
        self.read_messages(&list, list.items()?)
    }

    /// Reads the `input` of a request for a response.
    pub(super) fn read_input(&mut self) -> Result<()> {
        let input = self.fields.required("input")?;
        let own = match input.text() {
            Ok(text) => {
                let json = object! {"role": "user", "content": text};
                vec![Item { pointer: input.pointer.clone(), json }]
            }
            Err(_) => {
                let items = input.items()?;
                items
                    .map(|Field { pointer, value }| Item { pointer, json: value.clone() })
                    .collect()
            }
        };
        let items = self.recall(own)?;
        self.read_store(&items)?;
        let messages = join_turns(items)?;
        let fields =
            messages.iter().map(|it| Field { pointer: it.pointer.clone(), value: &it.json });
        self.read_messages(&input, fields)
    }

    fn read_messages<'a>(
        &mut self,
        list: &Field<'_>,
        messages: impl Iterator<Item = Field<'a>>,
    ) -> Result<()> {
        let read = |Field { pointer, value }| {
            let message =
                Message::read(value).map_err(|it| ApiError::from_library(&pointer, &it))?;
            if message.has_invalid_arguments() {
                let warning = format!(
                    "arguments that are not JSON are shown to the model as the text of `{INVALID_JSON}`"
                );
                self.reply.warn(&pointer, &warning);
            }
            Ok(message)
        };
        self.options.messages = messages.map(read).collect::<Result<_>>()?;
        if self.options.messages.is_empty() {
            Err(list.invalid("there are no messages"))
        } else {
            Ok(())
        }
    }
}

/// Each message gets the place of its first item.
fn join_turns(items: Vec<Item>) -> Result<Vec<Item>> {
    let mut messages: Vec<Item> = Vec::new();
    for Item { pointer, json: mut item } in items {
        let (key, part) = match item["type"].as_str() {
            Some("reasoning") => ("reasoning_content", reasoning_text(&item).into()),
            Some("function_call" | "custom_tool_call") => ("tool_calls", vec![item].into()),
            Some("function_call_output" | "custom_tool_call_output") => {
                messages.push(Item { pointer, json: item });
                continue;
            }
            None | Some("message")
                if item["role"] == "assistant" && item["tool_calls"].is_null() =>
            {
                ("content", item["content"].take())
            }
            None | Some("message") => {
                messages.push(Item { pointer, json: item });
                continue;
            }
            Some(kind) => {
                let message = format!("an item of the type {kind:?} can't be read");
                return Err(ApiError::at(&pointer, "unsupported_parameter", message));
            }
        };
        match messages.last_mut().filter(|turn| can_follow(key, &turn.json)) {
            Some(turn) => match (&mut turn.json[key], part) {
                (Json::Array(calls), mut more) if key == "tool_calls" => calls.push(more[0].take()),
                (empty, part) => *empty = part,
            },
            None => messages.push(Item { pointer, json: object! {"role": "assistant", key: part} }),
        }
    }
    Ok(messages)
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
