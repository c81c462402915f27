//! The stream of `/v1/messages`.
//!
//! Each block of the content is started, filled and stopped before the next one begins.

use std::mem;

use serde_json::{Value, json};

use super::Reply;
use super::message::{self, Prefill, after, call_block, text_block, thinking_block};
use super::stream::{StreamEvent, Writer};
use crate::json::{Json, Map, object};
use crate::turn::{Event, Generation};

#[derive(Default)]
pub(super) struct MessageEvents {
    /// The type of each block so far. The last one is open.
    blocks: Vec<Json>,
    /// What the turn has yet to repeat.
    prefill: Prefill,
    has_started: bool,
    unsent: Vec<StreamEvent>,
}

impl MessageEvents {
    fn send(&mut self, kind: &str, event: impl Into<Json>) {
        let mut event = event.into();
        event["type"] = kind.into();
        self.unsent.push(StreamEvent { name: Some(kind.into()), data: event.to_string() });
    }

    /// Some clients take the size of the input from here alone, so this waits for an event that may have it.
    fn start(&mut self, prompt_tokens: usize, reply: &Reply) {
        if !mem::replace(&mut self.has_started, true) {
            let usage = json!({"input_tokens": prompt_tokens, "output_tokens": 0});
            self.send("message_start", json!({"message": message::empty(usage, reply)}));
        }
    }

    fn open(&mut self, block: Json) {
        self.close();
        let index = self.blocks.len();
        self.blocks.push(block["type"].clone());
        self.send("content_block_start", object! {"index": index, "content_block": block});
    }

    fn close(&mut self) {
        if let Some(index) = self.blocks.len().checked_sub(1) {
            self.send("content_block_stop", json!({"index": index}));
        }
    }

    fn append(&mut self, delta: Value) {
        let index = self.blocks.len().saturating_sub(1);
        self.send("content_block_delta", json!({"index": index, "delta": delta}));
    }

    /// Adds to a block like `empty`, whose text is in the field that is named like its type.
    fn write(&mut self, empty: Json, piece: &str) {
        if piece.is_empty() {
            return;
        }
        let kind = empty["type"].as_str().unwrap_or_default().to_owned();
        if self.blocks.last().is_none_or(|open| *open != kind) {
            self.open(empty);
        }
        self.append(json!({"type": format!("{kind}_delta"), kind: piece}));
    }
}

impl Writer for MessageEvents {
    fn begin(&mut self, reply: &Reply) -> Vec<StreamEvent> {
        self.prefill = reply.prefill.clone();
        Vec::new()
    }

    fn push(&mut self, _: usize, event: Event, reply: &Reply) -> Vec<StreamEvent> {
        self.start(if let Event::Prompt { total, .. } = event { total } else { 0 }, reply);
        match event {
            Event::Reasoning(piece) => {
                let new = after(&mut self.prefill.reasoning, &piece);
                self.write(thinking_block(""), new);
            }
            Event::Text(piece) => {
                let new = after(&mut self.prefill.text, &piece);
                self.write(text_block(""), new);
            }
            Event::ToolCall { id, name, namespace, .. } => {
                self.open(call_block(&id, &name, namespace.as_deref(), Map::default().into()));
            }
            Event::ToolArguments { json, .. } => {
                self.append(json!({"type": "input_json_delta", "partial_json": json}));
            }
            _ => {}
        }
        mem::take(&mut self.unsent)
    }

    fn end_choice(&mut self, _: usize, generation: &Generation, reply: &Reply) -> Vec<StreamEvent> {
        self.start(generation.prompt_tokens, reply);
        if self.blocks.iter().all(|kind| *kind == "thinking") {
            self.open(text_block(""));
        }
        self.close();
        let delta = Value::from_iter(message::ending(generation, reply));
        let mut event = json!({"delta": delta, "usage": message::usage(generation)});
        if !generation.warnings.is_empty() {
            reply.add_warnings_to(&mut event);
        }
        self.send("message_delta", event);
        self.send("message_stop", json!({}));
        mem::take(&mut self.unsent)
    }

    fn fail(&mut self, error: Value) -> Vec<StreamEvent> {
        self.send("error", error);
        mem::take(&mut self.unsent)
    }
}
