//! The stream of `/v1/responses`.
//!
//! Each item of the output is added, filled and declared done before the next one begins.

use std::mem;

use serde_json::{Value, json};

use super::response::{Item, Kind, response};
use super::stream::{StreamEvent, Writer};
use super::{Reply, finish_reason, logprobs};
use crate::json::{Json, object};
use crate::turn::{Event, Generation, ScoredToken};

#[derive(Default)]
pub(super) struct ResponseEvents {
    /// The last one is open.
    items: Vec<Item>,
    /// These go out with the next text.
    scores: Vec<ScoredToken>,
    events_sent: usize,
    unsent: Vec<StreamEvent>,
}

impl ResponseEvents {
    fn send(&mut self, kind: &str, event: impl Into<Json>) {
        let mut event = event.into();
        (event["type"], event["sequence_number"]) = (kind.into(), self.events_sent.into());
        self.events_sent += 1;
        self.unsent.push(StreamEvent { name: Some(kind.into()), data: event.to_string() });
    }

    /// Sends an event about the open item.
    fn send_for_item(&mut self, kind: &str, mut event: Value) {
        let Some(item) = self.items.last() else { return };
        event["output_index"] = (self.items.len() - 1).into();
        if event["item"].is_null() {
            event["item_id"] = item.id.as_str().into();
            if !matches!(item.kind, Kind::Call { .. }) {
                event["content_index"] = 0.into();
            }
        }
        self.send(&format!("response.{kind}"), event);
    }

    fn open(&mut self, kind: Kind, reply: &Reply) {
        self.close("completed", reply);
        let item = Item::new(kind, self.items.len(), reply);
        let added = json!({"item": item.to_json("in_progress", reply)});
        let part = (!matches!(item.kind, Kind::Call { .. })).then(|| item.part(reply));
        self.items.push(item);
        self.send_for_item("output_item.added", added);
        if let Some(part) = part {
            self.send_for_item("content_part.added", json!({"part": part}));
        }
    }

    fn open_unless_open(&mut self, kind: Kind, reply: &Reply) {
        if self.items.last().is_none_or(|item| item.kind != kind) {
            self.open(kind, reply);
        }
    }

    fn append(&mut self, piece: &str, reply: &Reply) {
        let Some(item) = self.items.last_mut() else { return };
        item.text += piece;
        let (scores, mut event) = (mem::take(&mut self.scores), json!({"delta": piece}));
        let kind = match item.kind {
            Kind::Reasoning => "reasoning_text.delta",
            Kind::Message => {
                event["logprobs"] = logprobs::list(&scores, reply);
                item.scores.extend(scores);
                "output_text.delta"
            }
            Kind::Call { is_custom: false, .. } => "function_call_arguments.delta",
            // Its text is known only once its JSON is whole.
            Kind::Call { is_custom: true, .. } => return,
        };
        self.send_for_item(kind, event);
    }

    fn close(&mut self, status: &str, reply: &Reply) {
        let Some(item) = self.items.last() else { return };
        let part = || ("content_part.done", json!({"part": item.part(reply)}));
        let mut events = match &item.kind {
            Kind::Reasoning => vec![("reasoning_text.done", json!({"text": item.text})), part()],
            Kind::Message => {
                let logprobs = logprobs::list(&item.scores, reply);
                vec![("output_text.done", json!({"text": item.text, "logprobs": logprobs})), part()]
            }
            Kind::Call { is_custom: false, name, .. } => {
                vec![(
                    "function_call_arguments.done",
                    json!({"name": name, "arguments": item.text}),
                )]
            }
            Kind::Call { is_custom: true, .. } => vec![
                ("custom_tool_call_input.delta", json!({"delta": item.custom_input()})),
                ("custom_tool_call_input.done", json!({"input": item.custom_input()})),
            ],
        };
        events.push(("output_item.done", json!({"item": item.to_json(status, reply)})));
        events.into_iter().for_each(|(kind, event)| self.send_for_item(kind, event));
    }
}

impl Writer for ResponseEvents {
    fn begin(&mut self, reply: &Reply) -> Vec<StreamEvent> {
        let response = response(&[], None, reply);
        self.send("response.created", object! {"response": response.clone()});
        self.send("response.in_progress", object! {"response": response.clone()});
        mem::take(&mut self.unsent)
    }

    fn push(&mut self, _: usize, event: Event, reply: &Reply) -> Vec<StreamEvent> {
        match event {
            Event::Reasoning(piece) => {
                self.open_unless_open(Kind::Reasoning, reply);
                self.append(&piece, reply);
            }
            Event::Text(piece) => {
                self.open_unless_open(Kind::Message, reply);
                self.append(&piece, reply);
            }
            Event::ToolCall { id, name, namespace, .. } => {
                self.open(Kind::call(id, name, namespace, reply), reply);
            }
            Event::ToolArguments { json, .. } => self.append(&json, reply),
            Event::Score(score) => self.scores.push(score),
            _ => {}
        }
        mem::take(&mut self.unsent)
    }

    fn end_choice(&mut self, _: usize, generation: &Generation, reply: &Reply) -> Vec<StreamEvent> {
        if self.items.iter().all(|item| item.kind == Kind::Reasoning) {
            self.open(Kind::Message, reply);
        }
        if let Some(message) = self.items.last_mut().filter(|item| item.kind == Kind::Message) {
            message.scores.append(&mut self.scores);
        }
        let status = if finish_reason(generation) == "length" { "incomplete" } else { "completed" };
        self.close(status, reply);
        let response = response(&self.items, Some(generation), reply);
        self.send(&format!("response.{status}"), object! {"response": response});
        mem::take(&mut self.unsent)
    }

    /// The API's reference has the error's fields in the event itself, and its clients look under `error`.
    fn fail(&mut self, mut event: Value) -> Vec<StreamEvent> {
        for name in ["code", "message", "param"] {
            event[name] = event["error"][name].clone();
        }
        self.send("error", event);
        mem::take(&mut self.unsent)
    }
}
